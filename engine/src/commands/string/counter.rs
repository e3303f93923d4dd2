//! Strings as numbers.

use resp_proto::parse_int;

use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] = &[INCR, DECR, INCRBY, DECRBY];

const OVERFLOW: CmdError = CmdError::new("ERR increment or decrement would overflow");
const STEP_OVERFLOW: CmdError = CmdError::new("ERR decrement would overflow");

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
    let old = slot.string()?.map_or(Some(0), |text| parse_int(&text)).ok_or(CmdError::NOT_INT)?;
    let new = old.checked_add(step).ok_or(OVERFLOW)?;
    slot.set_string(itoa::Buffer::new().format(new).as_bytes(), slot.deadline());
    cx.changed(key, Event::IncrBy);
    out.int(new);
    Ok(())
}
