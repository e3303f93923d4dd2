//! Setting and deleting fields.

use smallvec::SmallVec;
use store_core::FieldDeadline;

use super::fields_clause::closing_fields;
use super::hash_to_write;
use crate::EffectWord;
use crate::commands::collection::reply_element;
use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] = &[HSET, HMSET, HSETNX, HDEL, HGETDEL];

/// What every command that can add a field has in common.
pub const fn adding(spec: Spec, arity: i32, usage: KeyUse) -> Spec {
    changing(spec, arity, usage).flags(&[Flag::DenyOom])
}

/// What every command that changes a hash has in common.
pub const fn changing(spec: Spec, arity: i32, usage: KeyUse) -> Spec {
    spec.arity(arity).flags(&[Flag::Write, Flag::Fast]).key_at(1, usage)
}

/// Records the deletion of the fields called `names`, whatever command it was that deleted them.
pub fn record_deletion<'a>(
    cx: &mut Cx<'_>,
    key: Key<'a>,
    names: impl Iterator<Item = &'a [u8]> + Clone,
) {
    let is_emptied = cx.peek(key).is_none();
    announce_deletion(cx, key, names.clone(), is_emptied);
    cx.effect(effect!["HDEL", key].into_iter().chain(names.map(EffectWord::from)));
}

#[inline]
fn announce_deletion<'a>(
    cx: &mut Cx<'_>,
    key: Key<'_>,
    names: impl Iterator<Item = &'a [u8]>,
    is_emptied: bool,
) {
    cx.changed_fields(key, Event::HDel, names);
    if is_emptied {
        cx.changed_elements(key, Event::Del, 0);
    }
}

/// The fields that a command has deleted.
type Deleted<'a> = SmallVec<[&'a [u8]; 16]>;

const HSET: Spec = adding(Spec::new("hset", hset), -4, KeyUse::UPDATE).members(2, 2).doc(
    "2.0.0",
    "key (field value)...",
    "Sets fields, clearing their deadlines, and counts the new ones.",
);

fn hset(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    set_pairs(cx, args).map(|added| out.count(added))
}

const HMSET: Spec = adding(Spec::new("hmset", hmset), -4, KeyUse::UPDATE).members(2, 2).doc(
    "2.0.0",
    "key (field value)...",
    "Sets fields as HSET does, and answers OK.",
);

fn hmset(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    set_pairs(cx, args).map(|_| out.ok())
}

fn set_pairs(cx: &mut Cx<'_>, mut args: Args<'_>) -> Result<usize, CmdError> {
    let key = args.key()?;
    let (pairs, []) = args.rest().as_chunks() else { return Err(args.wrong_arity()) };
    let added = hash_to_write(cx, key, args.rest())?.set_all(pairs, FieldDeadline::Set(None));
    cx.changed_fields(key, Event::HSet, pairs.iter().map(|&[name, _]| name));
    Ok(added)
}

const HSETNX: Spec = adding(Spec::new("hsetnx", hsetnx), 4, KeyUse::INSERT).members(2, 2).doc(
    "2.0.0",
    "key field value",
    "Sets a field unless it exists.",
);

fn hsetnx(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (key, name, value) = (args.key()?, args.bytes()?, args.bytes()?);
    let mut is_new = false;
    hash_to_write(cx, key, &[name])?.update(name.into(), FieldDeadline::Keep, |old| {
        is_new = old.is_none();
        is_new.then(|| value.into())
    });
    if is_new {
        cx.changed_fields(key, Event::HSet, [name]);
    }
    out.int(is_new.into());
    Ok(())
}

const HDEL: Spec = changing(Spec::new("hdel", hdel), -3, KeyUse::REMOVE).members(2, 1).doc(
    "2.0.0",
    "key field...",
    "Deletes fields, and the key with the last of them.",
);

fn hdel(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (key, names) = (args.key()?, args.rest());
    let mut hash = hash_to_write(cx, key, names)?;
    let mut deleted = Deleted::new();
    deleted
        .extend(names.iter().copied().filter(|&name| hash.remove(name.into(), |_| ()).is_some()));
    if !deleted.is_empty() {
        let is_emptied = !hash.exists();
        announce_deletion(cx, key, deleted.iter().copied(), is_emptied);
    }
    out.count(deleted.len());
    Ok(())
}

const HGETDEL: Spec = changing(Spec::new("hgetdel", hgetdel), -5, KeyUse::TAKE).members(4, 1).doc(
    "8.0.0",
    "key (FIELDS numfields:int field...)",
    "Gives the value of each field, or null, and deletes it.",
);

fn hgetdel(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let key = args.key()?;
    let mut hash = hash_to_write(cx, key, args.rest())?;
    let (names, mut deleted) = (closing_fields(args)?, Deleted::new());
    out.array(names.len());
    for &name in names {
        match hash.remove(name.into(), |value| reply_element(out, value)) {
            Some(()) => deleted.push(name),
            None => out.null(),
        }
    }
    if !deleted.is_empty() {
        record_deletion(cx, key, deleted.iter().copied());
    }
    Ok(())
}
