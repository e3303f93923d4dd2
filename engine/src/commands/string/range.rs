//! Parts of a string.

use std::ops::Range;

use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] = &[STRLEN, GETRANGE, SUBSTR, SETRANGE, APPEND];

const BAD_OFFSET: CmdError = CmdError::new("ERR offset is out of range");
const TOO_LONG: CmdError =
    CmdError::new("ERR string exceeds maximum allowed size (proto-max-bulk-len)");

const STRLEN: Spec = Spec::new("strlen", strlen)
    .arity(2)
    .flags(&[Flag::ReadOnly, Flag::Fast])
    .key_at(1, KeyUse::INSPECT)
    .doc("2.2.0", "key", "Gives a string's length in bytes.");

fn strlen(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    out.count(cx.slot_to_read(args.key()?).string()?.map_or(0, |value| value.len()));
    Ok(())
}

const GETRANGE: Spec = Spec::new("getrange", getrange)
    .arity(4)
    .flags(&[Flag::ReadOnly, Flag::Brief])
    .key_at(1, KeyUse::READ)
    .doc(
        "2.4.0",
        "key start:int end:int",
        "Gives a string's bytes from one offset through another.",
    );

const SUBSTR: Spec = Spec::new("substr", getrange)
    .arity(4)
    .flags(&[Flag::ReadOnly, Flag::Brief])
    .key_at(1, KeyUse::READ)
    .doc("1.0.0", "key start:int end:int", "Is the old name of GETRANGE.");

fn getrange(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (key, first, last) = (args.key()?, args.int()?, args.int()?);
    let slot = cx.slot_to_read(key);
    let value = slot.string()?;
    let bytes = value.as_deref().unwrap_or_default();
    let range = byte_range(first, last, bytes.len());
    // Sharing makes the next edit copy the whole string, which only a large part is worth.
    match value.filter(|_| range.len() > bytes.len() / 2).and_then(|value| value.share()) {
        Some(shared) => out.bulk_shared(&shared.slice(range)),
        None => out.bulk(&bytes[range]),
    }
    Ok(())
}

/// Like [`clamped_range`], but empty if both offsets count from the end and are out of order.
pub fn byte_range(first: i64, last: i64, len: usize) -> Range<usize> {
    if last < first && first < 0 { 0..0 } else { clamped_range(first, last, len) }
}

/// Negative offsets count from the end. One before the start means the first byte, even as `last`.
pub fn clamped_range(first: i64, last: i64, len: usize) -> Range<usize> {
    let place = |offset: i64| if offset < 0 { (offset + len as i64).max(0) } else { offset };
    let end = place(last).saturating_add(1).min(len as i64);
    place(first).min(end) as usize..end as usize
}

const SETRANGE: Spec = Spec::new("setrange", setrange)
    .arity(4)
    .flags(&[Flag::Write, Flag::DenyOom])
    .key_at(1, KeyUse::UPDATE)
    .doc("2.2.0", "key offset:int value", "Overwrites part of a string, padding it with zeros.");

fn setrange(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (key, limit_bytes) = (args.key()?, cx.settings().proto_max_bulk_len);
    let offset = usize::try_from(args.int()?).map_err(|_| BAD_OFFSET)?;
    let part = args.bytes()?;
    let mut slot = cx.slot(key);
    let mut len = slot.string()?.map_or(0, |value| value.len());
    if !part.is_empty() {
        len = write_at(&mut slot, offset, part, limit_bytes)?;
        cx.changed(key, Event::SetRange);
    }
    out.count(len);
    Ok(())
}

const APPEND: Spec = Spec::new("append", append)
    .arity(3)
    .flags(&[Flag::Write, Flag::DenyOom, Flag::Fast])
    .key_at(1, KeyUse::INSERT)
    .doc("2.0.0", "key value", "Adds bytes to the end of a string, which starts empty.");

fn append(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (key, part, limit_bytes) = (args.key()?, args.bytes()?, cx.settings().proto_max_bulk_len);
    let mut slot = cx.slot(key);
    let len = match slot.string()?.map(|value| value.len()) {
        Some(end) => write_at(&mut slot, end, part, limit_bytes)?,
        None => {
            slot.set_string(part, None);
            part.len()
        }
    };
    cx.changed(key, Event::Append);
    out.count(len);
    Ok(())
}

/// Writes `part` into the string, and gives the string's new length.
fn write_at(
    slot: &mut store_core::Slot<'_>,
    offset: usize,
    part: &[u8],
    limit_bytes: usize,
) -> Result<usize, CmdError> {
    let end = offset.checked_add(part.len()).filter(|&end| end <= limit_bytes).ok_or(TOO_LONG)?;
    let bytes = slot.edit_string(end)?;
    bytes[offset..end].copy_from_slice(part);
    Ok(bytes.len())
}

#[cfg(test)]
mod tests {
    use crate::transcript::check;

    #[test]
    fn offsets_are_clamped() {
        check(
            r"
            a> SET k hello                                         | +OK
            a> GETRANGE k 1 -2                                     | $3 ell
            a> SUBSTR k 0 -100                                     | $1 h
            a> GETRANGE k -100 -200                                | $0
            a> GETRANGE k 3 1                                      | $0
            a> GETRANGE k 5 9                                      | $0
            a> GETRANGE none 0 -1                                  | $0
            a> GETRANGE k -9223372036854775808 9223372036854775807 | $5 hello
            ",
        );
    }

    #[test]
    fn edits_pad_with_zeros_and_keep_the_deadline() {
        check(
            r"
            a> SETRANGE k 5 ''    | :0
            journal |
            a> SET k a PX 5       | +OK
            a> SETRANGE k 2 c     | :3
            a> APPEND k d         | :4
            a> GET k              | $4 a\x00cd
            a> SETRANGE k 99999 z | :100000
            a> GETRANGE k 2 -1    | $99998 cd\x00...\x00z
            clock +6ms
            a> STRLEN k           | :0
            a> APPEND k new       | :3
            ",
        );
    }

    #[test]
    fn a_string_cannot_outgrow_proto_max_bulk_len() {
        check(
            r"
            a> CONFIG SET proto-max-bulk-len 1mb | +OK
            a> SETRANGE k 1048575 z              | :1048576
            a> APPEND k z                        | -ERR string exceeds maximum allowed size...
            a> SETRANGE j 9223372036854775807 z  | -ERR string exceeds maximum allowed size...
            a> SETRANGE j -1 z                   | -ERR offset is out of range
            journal                              | SELECT 0; SETRANGE k 1048575 z
            ",
        );
    }
}
