//! Counting and finding bits.

use std::ops::Range;

use store_core::bitmap;

use crate::commands::prelude::*;
use crate::commands::string::{byte_range, clamped_range};

pub const COMMANDS: &[Spec] = &[BITCOUNT, BITPOS];

const BAD_BIT: CmdError = CmdError::new("ERR The bit argument must be 1 or 0.");

const BITCOUNT: Spec = Spec::new("bitcount", bitcount)
    .arity(-2)
    .flags(&[Flag::ReadOnly])
    .key_at(1, KeyUse::READ)
    .doc("2.6.0", "key [start:int end:int [BYTE | BIT]]", "Counts the set bits of a string.");

fn bitcount(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let key = args.key()?;
    let (first, last) = match args.len() {
        0 => (0, -1),
        2 | 3 => (args.int()?, args.int()?),
        _ => return Err(CmdError::SYNTAX),
    };
    let unit_bits = unit_bits(args)?;
    let slot = cx.slot_to_read(key);
    let count = slot.string()?.map_or(0, |bytes| {
        let units = byte_range(first, last, bytes.len() * (8 / unit_bits));
        bitmap::count(&bytes, in_bits(units, unit_bits))
    });
    out.count(count);
    Ok(())
}

const BITPOS: Spec =
    Spec::new("bitpos", bitpos).arity(-3).flags(&[Flag::ReadOnly]).key_at(1, KeyUse::READ).doc(
        "2.8.7",
        "key bit:int [start:int [end:int [BYTE | BIT]]]",
        "Finds the first set or clear bit of a string.",
    );

fn bitpos(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let key = args.key()?;
    let bit = bool::try_from(args.int()?).map_err(|_| BAD_BIT)?;
    if args.len() > 3 {
        return Err(CmdError::SYNTAX);
    }
    let first = if args.is_empty() { 0 } else { args.int()? };
    let last = (!args.is_empty()).then(|| args.int());
    // A bad unit outranks a bad end.
    let (unit_bits, last) = (unit_bits(args)?, last.transpose()?);
    let slot = cx.slot_to_read(key);
    let found = slot.string()?.map_or((!bit).then_some(0), |bytes| {
        let units = clamped_range(first, last.unwrap_or(-1), bytes.len() * (8 / unit_bits));
        let bits = in_bits(units, unit_bits);
        // With no end given, the zeros past the string count.
        let padding = (!bit && last.is_none() && !bits.is_empty()).then_some(bits.end);
        bitmap::position(&bytes, bits, bit).or(padding)
    });
    out.int(found.map_or(-1, |offset| offset as i64));
    Ok(())
}

/// Reads the unit of a range, which is the last argument if there is one.
fn unit_bits(mut args: Args<'_>) -> Result<usize, CmdError> {
    let bits = args.one_of(&[("BYTE", 8), ("BIT", 1)]).unwrap_or(8);
    args.end().map(|()| bits)
}

fn in_bits(units: Range<usize>, unit_bits: usize) -> Range<usize> {
    units.start * unit_bits..units.end * unit_bits
}

#[cfg(test)]
mod tests {
    use crate::transcript::check;

    #[test]
    fn ranges_are_in_bytes_or_bits_and_are_clamped() {
        check(
            r#"
            a> SET k "\x01\xff\xf0"   | +OK
            a> BITCOUNT k             | :13
            a> BITCOUNT k -2 99       | :12
            a> BITCOUNT k 7 -7 BIT    | :11
            a> BITCOUNT k -10 -20     | :0
            a> BITPOS k 1 -10 -20     | :7
            a> BITPOS k 0 7 -1 BIT    | :20
            a> BITCOUNT k 0           | -ERR syntax error
            a> BITPOS k 1 0 end unit  | -ERR syntax error
            a> BITPOS k 2             | -ERR The bit argument must be 1 or 0.
            "#,
        );
    }

    #[test]
    fn a_clear_bit_is_found_past_the_string_only_without_an_end() {
        check(
            r#"
            a> SET k "\xff"       | +OK
            a> BITPOS k 0         | :8
            a> BITPOS k 0 0 -1    | :-1
            a> BITPOS k 0 1       | :-1
            a> BITPOS none 0 5 2  | :0
            a> BITPOS none 1      | :-1
            "#,
        );
    }
}
