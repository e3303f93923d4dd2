//! Reading fields by name, and whole hashes.

use store_core::{Element, Field, HashRef, Reach};

use super::hash_to_read;
use crate::commands::collection::{reply_element, reply_element_or_null};
use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] = &[HGET, HMGET, HEXISTS, HSTRLEN, HLEN, HGETALL, HKEYS, HVALS];

/// What every quick read of a hash has in common.
pub const fn reading(spec: Spec, arity: i32, usage: KeyUse) -> Spec {
    spec.arity(arity).flags(&[Flag::ReadOnly, Flag::Fast]).key_at(1, usage)
}

/// The value of the field that the arguments, a key and a name, refer to.
#[inline(always)]
fn named_value<'s>(
    cx: &'s mut Cx<'_>,
    mut args: Args<'s>,
) -> Result<Option<Element<'s>>, CmdError> {
    let hash = hash_to_read(cx, args.key()?, Reach::Named(args.rest()))?;
    Ok(value_of(hash, args.bytes()?))
}

#[inline(always)]
fn value_of<'a>(hash: Option<HashRef<'a>>, name: &[u8]) -> Option<Element<'a>> {
    Some(hash?.get(name.into())?.value)
}

const HGET: Spec = reading(Spec::new("hget", hget), 3, KeyUse::READ).members(2, 1).doc(
    "2.0.0",
    "key field",
    "Gives the value of a field, or null.",
);

fn hget(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    reply_element_or_null(out, named_value(cx, args)?);
    Ok(())
}

const HMGET: Spec = reading(Spec::new("hmget", hmget), -3, KeyUse::READ).members(2, 1).doc(
    "2.0.0",
    "key field...",
    "Gives the value of each field, or null.",
);

fn hmget(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let hash = hash_to_read(cx, args.key()?, Reach::Named(args.rest()))?;
    out.array(args.len());
    args.rest().iter().for_each(|name| reply_element_or_null(out, value_of(hash, name)));
    Ok(())
}

const HEXISTS: Spec = reading(Spec::new("hexists", hexists), 3, KeyUse::INSPECT).members(2, 1).doc(
    "2.0.0",
    "key field",
    "Tells whether a field exists.",
);

fn hexists(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    out.int(named_value(cx, args)?.is_some().into());
    Ok(())
}

const HSTRLEN: Spec = reading(Spec::new("hstrlen", hstrlen), 3, KeyUse::INSPECT).members(2, 1).doc(
    "3.2.0",
    "key field",
    "Gives the length of a field's value, or 0.",
);

fn hstrlen(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    out.count(named_value(cx, args)?.map_or(0, |value| value.with_text(<[u8]>::len)));
    Ok(())
}

const HLEN: Spec =
    reading(Spec::new("hlen", hlen), 2, KeyUse::INSPECT).doc("2.0.0", "key", "Counts the fields.");

fn hlen(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    out.count(hash_to_read(cx, args.key()?, Reach::Named(&[]))?.map_or(0, HashRef::len));
    Ok(())
}

const fn listing(spec: Spec, summary: &'static str) -> Spec {
    spec.arity(2)
        .flags(&[Flag::ReadOnly, Flag::Brief])
        .key_at(1, KeyUse::READ)
        .members(2, 1)
        .tips(tips::ANY_ORDER)
        .doc("2.0.0", "key", summary)
}

const HGETALL: Spec = listing(Spec::new("hgetall", hgetall), "Lists every field with its value.");

fn hgetall(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    list(cx, args, out, ReplyBuf::map, |out, field| {
        reply_element(out, field.name);
        reply_element(out, field.value);
    })
}

const HKEYS: Spec = listing(Spec::new("hkeys", hkeys), "Lists the name of every field.");

fn hkeys(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    list(cx, args, out, ReplyBuf::array, |out, field| reply_element(out, field.name))
}

const HVALS: Spec = listing(Spec::new("hvals", hvals), "Lists the value of every field.");

fn hvals(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    list(cx, args, out, ReplyBuf::array, |out, field| reply_element(out, field.value))
}

#[inline(always)]
fn list(
    cx: &mut Cx<'_>,
    mut args: Args<'_>,
    out: &mut ReplyBuf,
    header: impl FnOnce(&mut ReplyBuf, usize),
    reply: impl Fn(&mut ReplyBuf, Field<'_>),
) -> Result<(), CmdError> {
    let hash = hash_to_read(cx, args.key()?, Reach::All)?;
    header(out, hash.map_or(0, HashRef::len));
    if let Some(hash) = hash {
        hash.iter().for_each(|field| reply(out, field));
    }
    Ok(())
}
