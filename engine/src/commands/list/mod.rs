//! List commands.

mod blocking;
mod edit;
mod pop;
mod push;
mod read;
#[cfg(test)]
mod tests;

use store_core::{End, List, ListMut};

use crate::Group;
use crate::commands::prelude::*;

pub const FILES: &[(Group, &[Spec])] = &[
    (Group::List, blocking::COMMANDS),
    (Group::List, edit::COMMANDS),
    (Group::List, pop::COMMANDS),
    (Group::List, push::COMMANDS),
    (Group::List, read::COMMANDS),
];

/// What `OBJECT ENCODING` calls a list.
pub(crate) fn encoding(list: List<'_>) -> &'static str {
    if list.is_compact() { "listpack" } else { "quicklist" }
}

/// Looks a list up to change it.
#[inline(always)]
pub(crate) fn list_mut<'s>(cx: &'s mut Cx<'_>, key: Key<'s>) -> Result<ListMut<'s>, CmdError> {
    let limits = cx.settings().list_limits();
    Ok(cx.slot(key).edit_list(limits)?)
}

/// Looks a list up to read it. A missing one is empty.
#[inline(always)]
fn list<'s>(cx: &'s mut Cx<'_>, key: Key<'s>) -> Result<List<'s>, CmdError> {
    Ok(cx.read(key).map_or(Ok(List::default()), |entry| entry.list())?)
}

/// The place of `index`, which counts from the tail if negative. It may be past the tail.
#[inline]
fn place(index: i64, len: usize) -> usize {
    let place = if index < 0 { index + len as i64 } else { index };
    place.try_into().unwrap_or(len)
}

/// The end that a signed count starts from.
fn end_by_sign(count: i64) -> End {
    if count < 0 { End::Tail } else { End::Head }
}
