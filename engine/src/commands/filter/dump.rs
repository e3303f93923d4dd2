//! Copying a filter in pieces. Each piece goes with a position: 1 for the header, and for cells,
//! one more than the offset of their end. That position also asks for the next piece.

use resp_proto::parse_int;
use store_core::{Bloom, Cuckoo, Filter, FilterError};

use super::{EXISTS_ALREADY, Kind, NOT_FOUND, filter, reading, writing};
use crate::commands::prelude::*;

pub const BLOOM_COMMANDS: &[Spec] = &[
    dumping(Spec::new("bf.scandump", bf_scandump), "Gives the next piece of a Bloom filter."),
    loading(Spec::new("bf.loadchunk", bf_loadchunk), "Stores a piece that BF.SCANDUMP gave."),
];

pub const CUCKOO_COMMANDS: &[Spec] = &[
    dumping(Spec::new("cf.scandump", cf_scandump), "Gives the next piece of a cuckoo filter."),
    loading(Spec::new("cf.loadchunk", cf_loadchunk), "Stores a piece that CF.SCANDUMP gave."),
];

const HEADER: i64 = 1;
const BAD_DATA: CmdError = CmdError::new("ERR received bad data");
const BAD_POSITION: CmdError = CmdError::new("Invalid position");

const fn dumping(spec: Spec, summary: &'static str) -> Spec {
    reading(spec, 3).doc("1.0.0", "key iterator:int", summary)
}

const fn loading(spec: Spec, summary: &'static str) -> Spec {
    writing(spec, 4).flags(&[Flag::DenyOom]).doc("1.0.0", "key iterator:int data", summary)
}

fn bf_scandump(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let filter = filter::<Bloom>(cx, args.key()?)?;
    let position =
        parse_int(args.bytes()?).ok_or(CmdError::new("Second argument must be numeric"))?;
    let (position, piece) = piece_after(filter, position).unwrap_or_default();
    out.array(2);
    out.int(position);
    out.bulk(piece);
    Ok(())
}

/// As in Redis, a filter with no items has no pieces, not even a header.
fn cf_scandump(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let key = args.key()?;
    let position = parse_int(args.bytes()?).filter(|&at| at >= 0).ok_or(BAD_POSITION)?;
    let filter = filter::<Cuckoo>(cx, key)?;
    let (position, piece) = piece_after(filter, position).filter(|_| filter.items() > 0).unzip();
    out.array(2);
    out.int(position.unwrap_or(0));
    out.bulk_or_null(piece);
    Ok(())
}

fn piece_after(filter: &impl Filter, position: i64) -> Option<(i64, Vec<u8>)> {
    if position == 0 {
        return Some((HEADER, filter.header()));
    }
    let piece = filter.piece(offset(position, 0)?);
    (!piece.is_empty()).then(|| (position + piece.len() as i64, piece))
}

/// The offset of the `len` cells that end at `position`.
fn offset(position: i64, len: usize) -> Option<usize> {
    usize::try_from(position).ok()?.checked_sub(len + 1)
}

fn bf_loadchunk(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let key = args.key()?;
    let position =
        parse_int(args.bytes()?).ok_or(CmdError::new("ERR Second argument must be numeric"))?;
    let piece = args.bytes()?;
    load(cx, key, position, out, |old: Option<&mut Bloom>| {
        let Some(filter) = old else {
            return Bloom::from_header(piece).map(Some).map_err(|_| BAD_DATA);
        };
        match filter.load_piece(offset(position, piece.len()).ok_or(BAD_DATA)?, piece) {
            Ok(()) => Ok(None),
            Err(FilterError::PieceTooLong) => {
                Err(CmdError::new("ERR invalid chunk - Too big for current filter"))
            }
            Err(_) => Err(CmdError::new("ERR invalid offset - no link found")),
        }
    })
}

fn cf_loadchunk(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let key = args.key()?;
    let position = parse_int(args.bytes()?).filter(|&at| at != 0).ok_or(BAD_POSITION)?;
    let piece = args.bytes()?;
    load(cx, key, position, out, |old: Option<&mut Cuckoo>| match old {
        None if piece.len() != Cuckoo::HEADER_BYTES => Err(CmdError::new("Invalid header")),
        None => Cuckoo::from_header(piece)
            .map(Some)
            .map_err(|_| CmdError::new("Couldn't create filter!")),
        Some(_) if position == HEADER => Err(EXISTS_ALREADY),
        Some(filter) => offset(position, piece.len())
            .filter(|_| !piece.is_empty())
            .and_then(|offset| filter.load_piece(offset, piece).ok())
            .map(|()| None)
            .ok_or(CmdError::new("Couldn't load chunk!")),
    })
}

/// Lets `apply` change the filter or, if there is none and a header has come, give one.
fn load<F: Kind>(
    cx: &mut Cx<'_>,
    key: Key<'_>,
    position: i64,
    out: &mut ReplyBuf,
    apply: impl FnOnce(Option<&mut F>) -> Result<Option<F>, CmdError>,
) -> Result<(), CmdError> {
    let mut slot = cx.slot(key);
    let old = slot.edit_filter()?;
    if old.is_none() && position != HEADER {
        return Err(NOT_FOUND);
    }
    if let Some(new) = apply(old)? {
        slot.set_filter(new);
    }
    cx.changed(key, Event::Filter);
    out.ok();
    Ok(())
}
