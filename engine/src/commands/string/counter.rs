//! Strings as numbers.

use resp_proto::parse_int;
use store_core::Slot;

use super::write::Write;
use crate::commands::deadline::Lifetime;
use crate::commands::prelude::*;
use crate::long_double::LongDouble;

pub const COMMANDS: &[Spec] = &[INCR, DECR, INCRBY, DECRBY, INCRBYFLOAT];

pub const OVERFLOW: CmdError = CmdError::new("ERR increment or decrement would overflow");
const STEP_OVERFLOW: CmdError = CmdError::new("ERR decrement would overflow");
pub const NOT_FINITE: CmdError = CmdError::new("ERR increment would produce NaN or Infinity");
pub const NOT_FLOAT: CmdError = CmdError::new("ERR value is not a valid float");

/// The integer that a key holds, or 0 if it is missing.
#[inline(always)]
pub fn stored_int(slot: &Slot<'_>) -> Result<i64, CmdError> {
    slot.string()?.map_or(Some(0), |text| parse_int(&text)).ok_or(CmdError::NOT_INT)
}

/// The float that a key holds, or 0 if it is missing.
pub fn stored_float(slot: &Slot<'_>) -> Result<LongDouble, CmdError> {
    slot.string()?.map_or(Some(LongDouble::ZERO), |text| LongDouble::parse(&text)).ok_or(NOT_FLOAT)
}

/// What every command that adds to a number has in common.
pub const fn counter(spec: Spec) -> Spec {
    spec.flags(&[Flag::Write, Flag::DenyOom, Flag::Fast]).key_at(1, KeyUse::READ_WRITE)
}

const INCR: Spec = counter(Spec::new("incr", |cx, mut args, out| add(cx, args.key()?, 1, out)))
    .arity(2)
    .doc("1.0.0", "key", "Adds one to an integer, which starts at 0.");

const DECR: Spec = counter(Spec::new("decr", |cx, mut args, out| add(cx, args.key()?, -1, out)))
    .arity(2)
    .doc("1.0.0", "key", "Takes one from an integer, which starts at 0.");

const INCRBY: Spec = counter(Spec::new("incrby", incrby)).arity(3).doc(
    "1.0.0",
    "key increment:int",
    "Adds to an integer, which starts at 0.",
);

fn incrby(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    add(cx, args.key()?, args.int()?, out)
}

const DECRBY: Spec = counter(Spec::new("decrby", decrby)).arity(3).doc(
    "1.0.0",
    "key decrement:int",
    "Takes from an integer, which starts at 0.",
);

fn decrby(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    add(cx, args.key()?, args.int()?.checked_neg().ok_or(STEP_OVERFLOW)?, out)
}

#[inline]
fn add(cx: &mut Cx<'_>, key: Key<'_>, step: i64, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let mut slot = cx.slot(key);
    let new = stored_int(&slot)?.checked_add(step).ok_or(OVERFLOW)?;
    let mut digits = itoa::Buffer::new();
    let digits = digits.format(new).as_bytes();
    slot.set_string(digits, slot.deadline());
    cx.changed(key, Event::IncrBy);
    out.int_text(digits);
    Ok(())
}

const INCRBYFLOAT: Spec = counter(Spec::new("incrbyfloat", incrbyfloat)).arity(3).doc(
    "2.6.0",
    "key increment:float",
    "Adds to a floating-point number, which starts at 0.",
);

fn incrbyfloat(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let key = args.key()?;
    let mut slot = cx.slot(key);
    // Here WRONGTYPE outranks a bad step; INCRBY has it the other way.
    let old = stored_float(&slot)?;
    let step = LongDouble::parse(args.bytes()?).ok_or(NOT_FLOAT)?;
    let new = old.checked_add(step).ok_or(NOT_FINITE)?.to_text();
    // The journal gets the result, as a replica's floats may be of another width.
    let write = Write { key, value: &new, lifetime: Lifetime::Unchanged };
    let has_changed = write.apply_with(&mut slot, Slot::set_float_string);
    write.record(cx, has_changed, Event::IncrByFloat);
    out.bulk(new);
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::transcript::check;

    #[test]
    fn counting_keeps_the_deadline() {
        check(
            r"
            a> SET n 9 PX 5      | +OK
            a> INCR n            | :10
            a> DECRBY n 12       | :-2
            a> INCRBYFLOAT n 0.5 | $4 -1.5
            journal              | ...; INCR n; DECRBY n 12; SET n -1.5 KEEPTTL
            clock +6ms
            a> DECR n            | :-1
            ",
        );
    }

    #[test]
    fn integers_are_canonical_and_do_not_wrap() {
        check(
            r"
            a> MSET n 9223372036854775807 s 01 | +OK
            a> INCRBY n 1                      | -ERR increment or decrement would overflow
            a> DECRBY m -9223372036854775808   | -ERR decrement would overflow
            a> INCR s                          | -ERR value is not an integer or out of range
            a> INCRBY m +1                     | -ERR value is not an integer or out of range
            journal                            | SELECT 0; MSET n 9223372036854775807 s 01
            ",
        );
    }

    #[test]
    fn floats_are_long_doubles() {
        check(
            r"
            a> INCRBYFLOAT n 0.1 | $3 0.1
            a> INCRBYFLOAT n 0.2 | $3 0.3
            a> INCRBYFLOAT n inf | -ERR increment would produce NaN or Infinity
            a> INCRBYFLOAT n nan | -ERR value is not a valid float
            a> INCRBYFLOAT n 0.7 | $1 1
            a> INCR n            | :2
            ",
        );
    }
}
