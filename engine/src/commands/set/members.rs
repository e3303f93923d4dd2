//! Adding, removing and moving named members.

use super::set_mut;
use crate::commands::collection::shrank;
use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] = &[SADD, SREM, SMOVE];

const SADD: Spec = Spec::new("sadd", sadd)
    .arity(-3)
    .flags(&[Flag::Write, Flag::DenyOom, Flag::Fast])
    .key_at(1, KeyUse::INSERT)
    .members(2, 1)
    .doc("1.0.0", "key member...", "Adds members to a set, and counts those that were new.");

fn sadd(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let key = args.key()?;
    let added = set_mut(cx, key)?.add(args.rest());
    if added > 0 {
        cx.changed_elements(key, Event::SAdd, added);
    }
    out.count(added);
    Ok(())
}

const SREM: Spec = Spec::new("srem", srem)
    .arity(-3)
    .flags(&[Flag::Write, Flag::Fast])
    .key_at(1, KeyUse::REMOVE)
    .members(2, 1)
    .doc("1.0.0", "key member...", "Removes members from a set, and counts those that it had.");

fn srem(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let key = args.key()?;
    let mut set = set_mut(cx, key)?;
    let len = set.view().len();
    let removed = args.rest().iter().filter(|&&text| set.remove(text.into())).count();
    if removed > 0 {
        shrank(cx, key, Event::SRem, removed, removed == len);
    }
    out.count(removed);
    Ok(())
}

const SMOVE: Spec = Spec::new("smove", smove)
    .arity(4)
    .flags(&[Flag::Write, Flag::Fast])
    .key_at(1, KeyUse::TAKE)
    .key_at(2, KeyUse::INSERT)
    .doc("1.0.0", "source:key destination:key member", "Moves a member from one set to another.");

fn smove(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (source, destination, text) = (args.key()?, args.key()?, args.bytes()?);
    let destination_type = cx.slot(destination).set().map(drop);
    let mut set = set_mut(cx, source)?;
    let len = set.view().len();
    // A missing source outranks a destination of the wrong type.
    if len > 0 {
        destination_type?;
    }
    if source == destination {
        out.int(set.view().contains(text.into()).into());
    } else if set.remove(text.into()) {
        shrank(cx, source, Event::SRem, 1, len == 1);
        if set_mut(cx, destination).expect("its type was checked").add(&[text]) > 0 {
            cx.changed(destination, Event::SAdd);
        }
        out.int(1);
    } else {
        out.int(0);
    }
    Ok(())
}
