//! Single bits.

use store_core::bitmap;

use super::{bit_offset, edit_bits};
use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] = &[GETBIT, SETBIT];

const BAD_BIT: CmdError = CmdError::new("ERR bit is not an integer or out of range");

const GETBIT: Spec = Spec::new("getbit", getbit)
    .arity(3)
    .flags(&[Flag::ReadOnly, Flag::Fast])
    .key_at(1, KeyUse::READ)
    .doc("2.2.0", "key offset:int", "Gives one bit of a string.");

fn getbit(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (key, offset) = (args.key()?, bit_offset(cx, args.bytes()?, 1)?);
    let bit = cx.slot_to_read(key).string()?.is_some_and(|bytes| bitmap::get(&bytes, offset));
    out.int(bit.into());
    Ok(())
}

const SETBIT: Spec = Spec::new("setbit", setbit)
    .arity(4)
    .flags(&[Flag::Write, Flag::DenyOom, Flag::Brief])
    .key_at(1, KeyUse::READ_WRITE)
    .doc("2.2.0", "key offset:int value:int", "Sets one bit of a string, and gives what it was.");

fn setbit(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (key, offset) = (args.key()?, bit_offset(cx, args.bytes()?, 1)?);
    let bit = args.one_of(&[("0", false), ("1", true)]).ok_or(BAD_BIT)?;
    let mut slot = cx.slot(key);
    let (bytes, has_grown) = edit_bits(&mut slot, offset + 1)?;
    let old = bitmap::replace(bytes, offset, bit);
    if has_grown || old != bit {
        cx.changed(key, Event::SetBit);
    }
    out.int(old.into());
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::transcript::check;

    #[test]
    fn only_a_new_bit_or_length_is_journalled() {
        check(
            r"
            a> SETBIT k 9 0   | :0
            a> SETBIT k 1 1   | :0
            a> SETBIT k 1 1   | :1
            a> GET k          | $2 @\x00
            a> GETBIT k 1     | :1
            a> GETBIT k 99999 | :0
            a> SETBIT k 1 2   | -ERR bit is not an integer or out of range
            journal           | SELECT 0; SETBIT k 9 0; SETBIT k 1 1
            ",
        );
    }

    #[test]
    fn an_offset_lies_within_proto_max_bulk_len() {
        check(
            r"
            a> CONFIG SET proto-max-bulk-len 1mb | +OK
            a> SETBIT k 8388607 1                | :0
            a> SETBIT k 8388608 1                | -ERR bit offset is not an integer or out of range
            a> GETBIT k -1                       | -ERR bit offset is not an integer or out of range
            a> BITFIELD k SET u8 #1048576 1      | -ERR bit offset is not an integer or out of range
            a> BITFIELD k SET i64 #288230376151711744 1 | -ERR bit offset is not an integer...
            a> STRLEN k                          | :1048576
            ",
        );
    }
}
