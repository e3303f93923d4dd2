//! Set commands.

mod algebra;
mod members;
mod random;
mod read;
#[cfg(test)]
mod tests;

use store_core::{Set, SetEncoding, SetLimits, SetMut};

use super::collection::reply_element;
use crate::Group;
use crate::commands::prelude::*;

pub const FILES: &[(Group, &[Spec])] = &[
    (Group::Set, algebra::COMMANDS),
    (Group::Set, members::COMMANDS),
    (Group::Set, random::COMMANDS),
    (Group::Set, read::COMMANDS),
];

/// What `OBJECT ENCODING` calls a set.
pub(crate) fn encoding(set: Set<'_>) -> &'static str {
    match set.encoding() {
        SetEncoding::IntSet => "intset",
        SetEncoding::Listpack => "listpack",
        SetEncoding::HashTable => "hashtable",
    }
}

#[inline]
fn limits(cx: &Cx<'_>) -> SetLimits {
    cx.settings().set_limits()
}

/// Looks a set up to change it.
#[inline(always)]
fn set_mut<'s>(cx: &'s mut Cx<'_>, key: Key<'s>) -> Result<SetMut<'s>, CmdError> {
    let limits = limits(cx);
    Ok(cx.slot(key).edit_set(limits)?)
}

/// Looks a set up to read it. A missing one is empty.
#[inline(always)]
fn set<'s>(cx: &'s mut Cx<'_>, key: Key<'s>) -> Result<Set<'s>, CmdError> {
    Ok(cx.read(key).map_or(Ok(Set::default()), |entry| entry.set())?)
}

#[inline]
fn reply_set(out: &mut ReplyBuf, set: Set<'_>) {
    out.set(set.len());
    set.iter().for_each(|member| reply_element(out, member));
}
