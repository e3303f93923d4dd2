//! Fields as numbers. Counting keeps a field's deadline.

use store_core::{Element, FieldDeadline};

use super::hash_to_write;
use super::write::adding;
use crate::commands::prelude::*;
use crate::commands::string::{NOT_FINITE, NOT_FLOAT, OVERFLOW};
use crate::long_double::LongDouble;

pub const COMMANDS: &[Spec] = &[HINCRBY, HINCRBYFLOAT];

const VALUE_NOT_INT: CmdError = CmdError::new("ERR hash value is not an integer");
const VALUE_NOT_FLOAT: CmdError = CmdError::new("ERR hash value is not a float");
const STEP_NOT_FINITE: CmdError = CmdError::new("ERR value is NaN or Infinity");

const HINCRBY: Spec = adding(Spec::new("hincrby", hincrby), 4, KeyUse::READ_WRITE)
    .members(2, 2)
    .doc("2.0.0", "key field increment:int", "Adds to the integer in a field, which starts at 0.");

fn hincrby(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (key, name, step) = (args.key()?, args.bytes()?, args.int()?);
    let mut sum = Ok(step);
    hash_to_write(cx, key, &[name])?.update(name.into(), FieldDeadline::Keep, |old| {
        match old {
            Some(Element::Int(old)) => sum = old.checked_add(step).ok_or(OVERFLOW),
            Some(Element::Bytes(_)) => sum = Err(VALUE_NOT_INT),
            None => {}
        }
        sum.as_ref().ok().map(|&sum| Element::Int(sum))
    });
    out.int(sum?);
    cx.changed_fields(key, Event::HIncrBy, [name]);
    Ok(())
}

const HINCRBYFLOAT: Spec =
    adding(Spec::new("hincrbyfloat", hincrbyfloat), 4, KeyUse::READ_WRITE).members(2, 2).doc(
        "2.6.0",
        "key field increment:float",
        "Adds to the floating-point number in a field, which starts at 0.",
    );

fn hincrbyfloat(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (key, name) = (args.key()?, args.bytes()?);
    let step = LongDouble::parse(args.bytes()?).ok_or(NOT_FLOAT)?;
    if !step.is_finite() {
        return Err(STEP_NOT_FINITE);
    }
    let mut hash = hash_to_write(cx, key, &[name])?;
    let old = match hash.get(name.into()) {
        Some(field) => field.value.with_text(LongDouble::parse).ok_or(VALUE_NOT_FLOAT)?,
        None => LongDouble::ZERO,
    };
    let sum = old.checked_add(step).ok_or(NOT_FINITE)?.to_text();
    hash.set_all(&[[name, &sum]], FieldDeadline::Keep);
    cx.changed_fields(key, Event::HIncrByFloat, [name]);
    // The journal gets the result, as a replica's floats may be of another width.
    cx.effect(effect!["HSETEX", key, "KEEPTTL", "FIELDS", 1, name, &sum[..]]);
    out.bulk(sum);
    Ok(())
}
