//! Geospatial commands, which work on sorted sets.

mod place;
mod query;
mod search;

use store_core::geo::Point;

use super::prelude::*;
use super::string::NOT_FLOAT;
use crate::Group;
use crate::number::{parse_double, reply_double};

pub const FILES: &[(Group, &[Spec])] =
    &[(Group::Geo, place::COMMANDS), (Group::Geo, search::COMMANDS)];

const BAD_UNIT: CmdError = CmdError::new("ERR unsupported unit provided. please use M, KM, FT, MI");

/// Reads a longitude and a latitude.
#[inline]
fn read_point(args: &mut Args<'_>) -> Result<Point, CmdError> {
    let mut degrees = || parse_double(args.bytes()?).ok_or(NOT_FLOAT);
    let (longitude, latitude) = (degrees()?, degrees()?);
    Point::new(longitude, latitude).ok_or_else(|| {
        format!("ERR invalid longitude,latitude pair {longitude:.6},{latitude:.6}").into()
    })
}

/// Reads a unit of length, and gives it in metres.
fn read_unit(args: &mut Args<'_>) -> Result<f64, CmdError> {
    args.one_of(&[("M", 1.0), ("KM", 1000.0), ("FT", 0.3048), ("MI", 1609.34)]).ok_or(BAD_UNIT)
}

fn reply_point(out: &mut ReplyBuf, point: Point) {
    out.array(2);
    point.coordinates().into_iter().for_each(|degrees| reply_double(out, degrees));
}

/// A distance has four decimals, and is a string in either protocol.
fn reply_distance(out: &mut ReplyBuf, distance: f64) {
    // The longest, half the equator in feet, has eight digits before its point.
    let mut text = *b"00000000.0000";
    let mut rest = (distance * 10_000.0).round_ties_even() as u64;
    for digit in text.iter_mut().rev().filter(|digit| **digit != b'.') {
        *digit += (rest % 10) as u8;
        rest /= 10;
    }
    let zeros = text[..7].iter().take_while(|&&digit| digit == b'0').count();
    out.bulk(&text[zeros..]);
}
