//! Changing the inside of a list.

use store_core::End;

use super::{end_by_sign, list_mut, place};
use crate::commands::collection::{index_range, negatable, shrank};
use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] = &[LSET, LINSERT, LREM, LTRIM];

const BAD_INDEX: CmdError = CmdError::new("ERR index out of range");

const LSET: Spec = Spec::new("lset", lset)
    .arity(4)
    .flags(&[Flag::Write, Flag::DenyOom, Flag::Brief])
    .key_at(1, KeyUse::UPDATE)
    .doc("1.0.0", "key index:int element", "Replaces the element at an index of a list.");

fn lset(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let key = args.key()?;
    let mut list = list_mut(cx, key)?;
    let len @ 1.. = list.view().len() else { return Err(CmdError::NO_SUCH_KEY) };
    if !list.set(place(args.int()?, len), args.bytes()?) {
        return Err(BAD_INDEX);
    }
    cx.changed(key, Event::LSet);
    out.ok();
    Ok(())
}

const LINSERT: Spec = Spec::new("linsert", linsert)
    .arity(5)
    .flags(&[Flag::Write, Flag::DenyOom])
    .key_at(1, KeyUse::INSERT)
    .doc(
        "2.2.0",
        "key (BEFORE | AFTER) pivot element",
        "Adds an element to a list, beside the first that equals a pivot.",
    );

fn linsert(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let key = args.key()?;
    let side =
        args.one_of(&[("BEFORE", End::Head), ("AFTER", End::Tail)]).ok_or(CmdError::SYNTAX)?;
    let (pivot, text) = (args.bytes()?, args.bytes()?);
    let mut list = list_mut(cx, key)?;
    let len = list.view().len();
    if list.insert(pivot, side, text) {
        cx.changed(key, Event::LInsert);
        out.count(len + 1);
    } else {
        out.int(if len == 0 { 0 } else { -1 });
    }
    Ok(())
}

const LREM: Spec =
    Spec::new("lrem", lrem).arity(4).flags(&[Flag::Write]).key_at(1, KeyUse::REMOVE).doc(
        "1.0.0",
        "key count:int element",
        "Removes copies of an element from a list: the first, the last or all.",
    );

fn lrem(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (key, count, text) = (args.key()?, negatable(&mut args)?, args.bytes()?);
    let limit = if count == 0 { usize::MAX } else { count.unsigned_abs() as usize };
    let mut list = list_mut(cx, key)?;
    let len = list.view().len();
    let removed = list.remove_copies(text, end_by_sign(count), limit);
    if removed > 0 {
        shrank(cx, key, Event::LRem, removed, removed == len);
    }
    out.count(removed);
    Ok(())
}

const LTRIM: Spec = Spec::new("ltrim", ltrim)
    .arity(4)
    .flags(&[Flag::Write, Flag::Brief])
    .key_at(1, KeyUse::REMOVE)
    .doc(
        "1.0.0",
        "key start:int stop:int",
        "Keeps only a list's elements from one index through another.",
    );

fn ltrim(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (key, first, last) = (args.key()?, args.int()?, args.int()?);
    let mut list = list_mut(cx, key)?;
    if let len @ 1.. = list.view().len() {
        let kept = index_range(first, last, len);
        list.trim(kept.clone());
        // Watchers and subscribers hear of it even if nothing went.
        shrank(cx, key, Event::LTrim, len - kept.len(), kept.is_empty());
    }
    out.ok();
    Ok(())
}
