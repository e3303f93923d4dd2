//! Storing places, and asking about them by name.

use smallvec::SmallVec;
use store_core::geo::Point;

use super::{read_point, read_unit, reply_distance, reply_point};
use crate::commands::prelude::*;
use crate::commands::sorted_set::{AddOptions, add_members, read};

pub const COMMANDS: &[Spec] = &[GEOADD, GEOPOS, GEOHASH, GEODIST];

const GEOADD: Spec = Spec::new("geoadd", geoadd)
    .arity(-5)
    .flags(&[Flag::Write, Flag::DenyOom, Flag::Brief])
    .key_at(1, KeyUse::UPDATE)
    .doc(
        "3.2.0",
        "key [NX | XX] [CH] (longitude:float latitude:float member)...",
        "Gives members of a sorted set their places, adding those that are new.",
    );

fn geoadd(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (key, mut options) = (args.key()?, AddOptions::default());
    loop {
        if args.flag("NX") {
            options.only_new = true;
        } else if args.flag("XX") {
            options.only_existing = true;
        } else if args.flag("CH") {
            options.counts_changes = true;
        } else {
            break;
        }
    }
    if args.is_empty() || !args.len().is_multiple_of(3) || options.only_new && options.only_existing
    {
        return Err(CmdError::SYNTAX);
    }
    let mut members = SmallVec::<[_; 8]>::new();
    while !args.is_empty() {
        let score = read_point(&mut args)?.score();
        members.push((args.bytes()?, score));
    }
    add_members(cx, key, options, &members, out)
}

const GEOPOS: Spec = Spec::new("geopos", geopos)
    .arity(-2)
    .flags(&[Flag::ReadOnly, Flag::Brief])
    .key_at(1, KeyUse::READ)
    .doc("3.2.0", "key [member...]", "Gives the longitude and latitude of members.");

fn geopos(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    reply_for_each(cx, args, out, reply_point, ReplyBuf::null_array)
}

const GEOHASH: Spec = Spec::new("geohash", geohash)
    .arity(-2)
    .flags(&[Flag::ReadOnly, Flag::Brief])
    .key_at(1, KeyUse::READ)
    .doc("3.2.0", "key [member...]", "Gives the places of members as standard geohashes.");

fn geohash(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    reply_for_each(cx, args, out, |out, point| out.bulk(point.geohash()), ReplyBuf::null)
}

fn reply_for_each(
    cx: &mut Cx<'_>,
    mut args: Args<'_>,
    out: &mut ReplyBuf,
    present: impl Fn(&mut ReplyBuf, Point),
    missing: impl Fn(&mut ReplyBuf),
) -> Result<(), CmdError> {
    let set = read(cx, args.key()?)?;
    out.array(args.len());
    for &member in args.rest() {
        match set.score(member.into()) {
            Some(score) => present(out, Point::from_score(score)),
            None => missing(out),
        }
    }
    Ok(())
}

const GEODIST: Spec = Spec::new("geodist", geodist)
    .arity(-4)
    .flags(&[Flag::ReadOnly, Flag::Brief])
    .key_at(1, KeyUse::READ)
    .doc(
        "3.2.0",
        "key member1 member2 [M | KM | FT | MI]",
        "Gives the distance between two members.",
    );

fn geodist(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (key, members) = (args.key()?, [args.bytes()?, args.bytes()?]);
    let unit_metres = match args.len() {
        0 => 1.0,
        1 => read_unit(&mut args)?,
        _ => return Err(CmdError::SYNTAX),
    };
    let set = read(cx, key)?;
    match set.scores(members.map(Into::into)).map(|score| score.map(Point::from_score)) {
        [Some(from), Some(to)] => reply_distance(out, from.distance(to) / unit_metres),
        _ => out.null(),
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::transcript::check;

    #[test]
    fn places_read_back_as_in_redis() {
        check(
            r"
            a> GEOADD g 13.361389 38.115556 P 15.087269 37.502669 C | :2
            a> ZSCORE g P       | $16 3479099956230698
            a> GEOPOS g P none  | *2 *2 $18 13.361389338970184 $16 38.1155563954963 *-1
            a> GEOHASH g P none | *2 $11 sqc8b49rny0 $-1
            a> GEODIST g P C    | $11 166274.1516
            a> GEODIST g P C km | $8 166.2742
            a> GEODIST g P P    | $6 0.0000
            a> GEODIST g P none | $-1
            a> GEODIST g P C yd | -ERR unsupported unit provided. please use M, KM, FT, MI
            ",
        );
    }

    #[test]
    fn one_bad_place_stops_them_all_and_options_act_as_in_zadd() {
        check(
            r"
            a> GEOADD g 1 1 a 0 86 b       | -ERR invalid longitude,latitude pair 0.000000,86.000000
            a> GEOADD g XX 1 1 a           | :0
            a> GEOADD g NX XX 1 1 a        | -ERR syntax error
            a> GEOADD g 1 1 a              | :1
            a> GEOADD g NX CH 2 2 a        | :0
            a> GEOADD g XX CH 2 2 a 3 3 b  | :1
            journal                        | SELECT 0; GEOADD g 1 1 a; GEOADD g XX CH 2 2 a 3 3 b
            ",
        );
    }
}
