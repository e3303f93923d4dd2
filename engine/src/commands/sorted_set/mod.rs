//! Sorted set commands.

mod add;
mod algebra;
mod bounds;
mod combine;
mod lookup;
mod pop;
mod range;
mod remove;
mod sample;

pub use add::{AddOptions, add_members};
pub use bounds::part_of;
use resp_proto::Protocol;
use store_core::{Element, Entry, NewSortedSet, SortedSet, SortedSetLimits, SortedSetMut};

use super::collection::{reply_element, shrank};
use super::prelude::*;
use crate::Group;
use crate::number::reply_double;

pub const FILES: &[(Group, &[Spec])] = &[
    (Group::SortedSet, add::COMMANDS),
    (Group::SortedSet, algebra::COMMANDS),
    (Group::SortedSet, lookup::COMMANDS),
    (Group::SortedSet, pop::COMMANDS),
    (Group::SortedSet, range::COMMANDS),
    (Group::SortedSet, remove::COMMANDS),
    (Group::SortedSet, sample::COMMANDS),
];

/// For [`Spec::members`]: the command searches a set, but names no member of it.
const NO_MEMBER: usize = usize::MAX / 2;

/// What `OBJECT ENCODING` calls `set`.
pub fn encoding(set: SortedSet<'_>) -> &'static str {
    if set.is_packed() { "listpack" } else { "skiplist" }
}

#[inline]
pub fn limits(cx: &Cx<'_>) -> SortedSetLimits {
    cx.settings().sorted_set_limits()
}

/// Looks a sorted set up to read it. A missing one is empty.
#[inline]
pub fn read<'s>(cx: &'s mut Cx<'_>, key: Key<'s>) -> Result<SortedSet<'s>, CmdError> {
    Ok(cx.read(key).map(Entry::sorted_set).transpose()?.unwrap_or_default())
}

/// Puts a command's result in place of whatever `key` holds, and replies with its size.
pub fn store(cx: &mut Cx<'_>, key: Key<'_>, set: NewSortedSet, event: Event, out: &mut ReplyBuf) {
    let (mut slot, len) = (cx.slot(key), set.count());
    let existed = slot.exists();
    slot.set_sorted_set(set);
    if len > 0 || existed {
        cx.changed(key, if len > 0 { event } else { Event::Del });
    }
    out.count(len);
}

/// Lets `remove` take members from the set at `key` and count them, and records what it did.
#[inline]
fn remove_with(
    cx: &mut Cx<'_>,
    key: Key<'_>,
    event: Event,
    remove: impl FnOnce(&mut SortedSetMut<'_, '_>) -> usize,
) -> Result<usize, CmdError> {
    let mut slot = cx.slot(key);
    let removed = remove(&mut slot.edit_sorted_set()?);
    let is_gone = !slot.exists();
    if removed > 0 {
        shrank(cx, key, event, removed, is_gone);
    }
    Ok(removed)
}

/// How a list of members appears in a reply.
#[derive(Clone, Copy, PartialEq)]
enum Listing {
    Members,
    /// Each member is followed by its score.
    Flat,
    /// Each member is in an array with its score.
    Pairs,
    /// Like `Flat`, in an array that the caller has opened.
    Bare,
}

impl Listing {
    /// What `WITHSCORES`, or its absence, means in the client's protocol.
    #[inline]
    fn new(has_scores: bool, out: &ReplyBuf) -> Self {
        match (has_scores, out.protocol()) {
            (false, _) => Self::Members,
            (true, Protocol::Resp2) => Self::Flat,
            (true, Protocol::Resp3) => Self::Pairs,
        }
    }

    #[inline]
    fn open(self, out: &mut ReplyBuf, members: usize) {
        match self {
            Self::Members | Self::Pairs => out.array(members),
            Self::Flat => out.array(members * 2),
            Self::Bare => {}
        }
    }

    #[inline(always)]
    fn add(self, out: &mut ReplyBuf, member: Element<'_>, score: f64) {
        if self == Self::Pairs {
            out.array(2);
        }
        reply_element(out, member);
        if self != Self::Members {
            reply_double(out, score);
        }
    }

    /// Replies with the members of `set` at `ranks`.
    fn reply(
        self,
        out: &mut ReplyBuf,
        set: SortedSet<'_>,
        ranks: std::ops::Range<usize>,
        is_reversed: bool,
    ) {
        self.open(out, ranks.len());
        set.visit(ranks, is_reversed, |member, score| self.add(out, member, score));
    }
}
