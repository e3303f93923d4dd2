//! Reading one set.

use super::{ANY_ORDER, reply_set, set};
use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] = &[SCARD, SISMEMBER, SMISMEMBER, SMEMBERS];

const SCARD: Spec = Spec::new("scard", scard)
    .arity(2)
    .flags(&[Flag::ReadOnly, Flag::Fast])
    .key_at(1, KeyUse::INSPECT)
    .doc("1.0.0", "key", "Counts the members of a set.");

fn scard(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    out.count(set(cx, args.key()?)?.len());
    Ok(())
}

const SISMEMBER: Spec = Spec::new("sismember", sismember)
    .arity(3)
    .flags(&[Flag::ReadOnly, Flag::Fast])
    .key_at(1, KeyUse::INSPECT)
    .doc("1.0.0", "key member", "Says whether a set has a member.");

fn sismember(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    out.int(set(cx, args.key()?)?.contains(args.bytes()?.into()).into());
    Ok(())
}

const SMISMEMBER: Spec = Spec::new("smismember", smismember)
    .arity(-3)
    .flags(&[Flag::ReadOnly, Flag::Fast])
    .key_at(1, KeyUse::READ)
    .doc("6.2.0", "key member...", "Says of each member whether a set has it.");

fn smismember(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let set = set(cx, args.key()?)?;
    out.array(args.len());
    args.rest().iter().for_each(|&text| out.int(set.contains(text.into()).into()));
    Ok(())
}

const SMEMBERS: Spec = Spec::new("smembers", smembers)
    .arity(2)
    .flags(&[Flag::ReadOnly])
    .key_at(1, KeyUse::READ)
    .tips(ANY_ORDER)
    .doc("1.0.0", "key", "Gives all the members of a set.");

fn smembers(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    reply_set(out, set(cx, args.key()?)?);
    Ok(())
}
