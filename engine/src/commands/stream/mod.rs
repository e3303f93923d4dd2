//! Stream commands.

mod add;
mod claim;
mod delete;
mod group;
mod idempotence;
mod ids;
mod info;
mod pending;
mod range;
mod read;
mod trim;
mod visit;

use resp_proto::ReplyBuf;
use store_core::stream::{self, Log, Stream, StreamEntry, StreamId};
use store_core::{Entry, Key, Slot};

use super::collection::reply_element;
use crate::error::until_nul;
use crate::{CmdError, Flag, Group, Spec};

pub const FILES: &[(Group, &[Spec])] = &[
    (Group::Stream, add::COMMANDS),
    (Group::Stream, claim::COMMANDS),
    (Group::Stream, delete::COMMANDS),
    (Group::Stream, group::COMMANDS),
    (Group::Stream, idempotence::COMMANDS),
    (Group::Stream, info::COMMANDS),
    (Group::Stream, pending::COMMANDS),
    (Group::Stream, range::COMMANDS),
    (Group::Stream, read::COMMANDS),
    (Group::Stream, trim::COMMANDS),
];

const FAST_WRITE: &[Flag] = &[Flag::Write, Flag::Fast];
const FAST_ADD: &[Flag] = &[Flag::Write, Flag::DenyOom, Flag::Fast];

/// The stream of a key that was looked up to be read.
#[inline]
fn stream_of(entry: Option<&Entry>) -> Result<Option<&Stream>, CmdError> {
    Ok(entry.map(Entry::stream).transpose()?)
}

/// A group to change, with the log that it reads.
#[inline]
fn group_of<'s>(
    slot: &'s mut Slot<'_>,
    name: &[u8],
) -> Result<Option<(&'s mut stream::Group, &'s Log)>, CmdError> {
    Ok(slot.stream_mut()?.and_then(|stream| Some((stream.groups.get_mut(name)?, &stream.log))))
}

/// The error of a command that does not say which of the two is missing.
fn no_key_or_group(key: Key<'_>, group: &[u8], context: &str) -> CmdError {
    let (key, group) = (until_nul(key.name()), until_nul(group));
    let words = [b"NOGROUP No such key '", key, b"' or consumer group '", group, b"'"];
    [&words.concat(), context.as_bytes()].concat().into()
}

/// The error of a command that has found the stream.
fn no_group(key: Key<'_>, group: &[u8]) -> CmdError {
    let (key, group) = (until_nul(key.name()), until_nul(group));
    [b"NOGROUP No such consumer group '", group, b"' for key name '", key, b"'"].concat().into()
}

#[inline]
fn reply_id(out: &mut ReplyBuf, id: StreamId) {
    id.with_text(|text| out.bulk(text));
}

/// Replies with an entry, in an array that has `extra` more replies to come.
#[inline]
fn reply_entry(out: &mut ReplyBuf, entry: StreamEntry<'_>, extra: usize) {
    if out.overflowed() {
        return;
    }
    out.array(2 + extra);
    reply_id(out, entry.id);
    out.array(2 * entry.field_count());
    for (name, value) in entry.fields() {
        reply_element(out, name);
        reply_element(out, value);
    }
}

/// Replies with an array whose length is known only once `reply` has written each of the `items`.
#[inline]
fn reply_each<T>(
    out: &mut ReplyBuf,
    items: impl Iterator<Item = T>,
    mut reply: impl FnMut(&mut ReplyBuf, T),
) {
    let start = out.mark();
    let count = items.map(|item| reply(out, item)).fold(0, |count, ()| count + 1);
    out.array_at(start, count);
}

#[inline]
fn reply_entries<'a>(out: &mut ReplyBuf, entries: impl Iterator<Item = StreamEntry<'a>>) {
    reply_each(out, entries, |out, entry| reply_entry(out, entry, 0));
}

#[cfg(test)]
mod tests;
