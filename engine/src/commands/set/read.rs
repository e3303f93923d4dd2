//! Reading one set.

use super::{reply_set, set};
use crate::commands::collection::{
    ScanOptions, empty_scan, read_cursor, reply_element, reply_scan,
};
use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] = &[SCARD, SISMEMBER, SMISMEMBER, SMEMBERS, SSCAN];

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
    .members(2, 1)
    .doc("1.0.0", "key member", "Says whether a set has a member.");

fn sismember(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    out.int(set(cx, args.key()?)?.contains(args.bytes()?.into()).into());
    Ok(())
}

const SMISMEMBER: Spec = Spec::new("smismember", smismember)
    .arity(-3)
    .flags(&[Flag::ReadOnly, Flag::Fast])
    .key_at(1, KeyUse::READ)
    .members(2, 1)
    .doc("6.2.0", "key member...", "Says of each member whether a set has it.");

fn smismember(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let set = set(cx, args.key()?)?;
    out.array(args.len());
    args.rest().iter().for_each(|&text| out.int(set.contains(text.into()).into()));
    Ok(())
}

const SMEMBERS: Spec = Spec::new("smembers", smembers)
    .arity(2)
    .flags(&[Flag::ReadOnly, Flag::Brief])
    .key_at(1, KeyUse::READ)
    .tips(tips::ANY_ORDER)
    .doc("1.0.0", "key", "Gives all the members of a set.");

fn smembers(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    reply_set(out, set(cx, args.key()?)?);
    Ok(())
}

const SSCAN: Spec = Spec::new("sscan", sscan)
    .arity(-3)
    .flags(&[Flag::ReadOnly])
    .key_at(1, KeyUse::READ)
    .tips(tips::VARIES)
    .doc(
        "2.8.0",
        "key cursor:int [MATCH pattern:pattern] [COUNT count:int]",
        "Goes through the members of a set, a few at a time.",
    );

fn sscan(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (key, cursor) = (args.key()?, read_cursor(&mut args)?);
    let set = set(cx, key)?;
    if set.is_empty() {
        empty_scan(out);
        return Ok(());
    }
    let options = ScanOptions::read(args, |_| Ok(false))?;
    let scan =
        |count, visit: &mut dyn FnMut(_, _)| set.scan(cursor, count, |member| visit(member, ()));
    reply_scan(out, &options, 1, scan, |out, member, ()| reply_element(out, member));
    Ok(())
}
