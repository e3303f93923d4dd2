//! Bitmap commands, which work on strings.

mod bit;
mod bitfield;
mod bitop;
mod scan;

use resp_proto::parse_int;
use store_core::{Slot, WrongType};

use crate::{CmdError, Cx, Group, Spec};

pub const FILES: &[(Group, &[Spec])] = &[
    (Group::Bitmap, bit::COMMANDS),
    (Group::Bitmap, bitfield::COMMANDS),
    (Group::Bitmap, bitop::COMMANDS),
    (Group::Bitmap, scan::COMMANDS),
];

const BAD_OFFSET: CmdError = CmdError::new("ERR bit offset is not an integer or out of range");

/// The offset of a bit, from a `word` that counts steps of `unit_bits`. It lies within the longest
/// string that is allowed.
#[inline]
fn bit_offset(cx: &Cx<'_>, word: &[u8], unit_bits: usize) -> Result<usize, CmdError> {
    parse_int(word)
        .and_then(|steps| usize::try_from(steps.checked_mul(unit_bits as i64)?).ok())
        .filter(|offset| offset / 8 < cx.settings().proto_max_bulk_len)
        .ok_or(BAD_OFFSET)
}

/// The string, padded to hold `bits`, and whether that made it longer.
#[inline]
fn edit_bits<'s>(slot: &'s mut Slot<'_>, bits: usize) -> Result<(&'s mut [u8], bool), WrongType> {
    let grows = slot.string()?.map_or(0, |old| old.len()) < bits.div_ceil(8);
    Ok((slot.edit_string(bits.div_ceil(8))?, grows))
}
