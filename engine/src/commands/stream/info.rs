//! `XINFO`: the state of a stream, its groups and their consumers.

use store_core::stream::{Consumer, Group, Log, Pending, Stream, StreamId};

use super::pending::owner_name;
use super::{no_group, reply_each, reply_entries, reply_entry, reply_id, stream_of};
use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] = &[XINFO];

const XINFO: Spec = Spec::container("xinfo", &[STREAM, GROUPS, CONSUMERS, HELP]).doc(
    "5.0.0",
    "",
    "Describes a stream, its groups and their consumers.",
);

const fn describing(spec: Spec) -> Spec {
    spec.flags(&[Flag::ReadOnly]).key_at(2, KeyUse::READ)
}

fn existing<'s>(cx: &'s mut Cx<'_>, key: Key<'s>) -> Result<&'s Stream, CmdError> {
    stream_of(cx.read(key))?.ok_or(CmdError::NO_SUCH_KEY)
}

/// Writes the name of a map's next value, which the caller goes on to write.
#[inline(always)]
fn named<'o>(out: &'o mut ReplyBuf, name: &str) -> &'o mut ReplyBuf {
    out.bulk(name);
    out
}

const STREAM: Spec = describing(Spec::new("stream", stream)).arity(-3).doc(
    "5.0.0",
    "key [FULL [COUNT count:int]]",
    "Describes a stream; in full, with its first entries, its groups and what they have pending.",
);

fn stream(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    const DEFAULT_COUNT: usize = 10;

    let now = cx.now();
    let Stream { log, groups, producers } = existing(cx, args.key()?)?;
    let (is_full, mut count) = (args.flag("FULL"), DEFAULT_COUNT);
    if is_full && args.len() == 2 && args.flag("COUNT") {
        count = match args.int()? {
            0 => usize::MAX,
            count => count.try_into().unwrap_or(DEFAULT_COUNT),
        };
    }
    args.end().map_err(|_| args.bad_subcommand())?;

    out.map(if is_full { 15 } else { 16 });
    named(out, "length").count(log.len());
    named(out, "radix-tree-keys").count(log.block_count());
    named(out, "radix-tree-nodes").count(log.node_count());
    reply_id(named(out, "last-generated-id"), log.last_id());
    reply_id(named(out, "max-deleted-entry-id"), log.max_deleted_id);
    named(out, "entries-added").int(log.entries_added as i64);
    reply_id(named(out, "recorded-first-entry-id"), log.first_id());
    let (limits, counts) = (producers.limits(), producers.counts(now));
    named(out, "idmp-duration").int(limits.seconds.into());
    named(out, "idmp-maxsize").int(limits.tokens.into());
    named(out, "pids-tracked").count(counts.producers);
    named(out, "iids-tracked").count(counts.tokens);
    named(out, "iids-added").int(counts.recorded as i64);
    named(out, "iids-duplicates").int(counts.repeats as i64);
    let mut entries = log.entries_from(StreamId::MIN);
    if is_full {
        reply_entries(named(out, "entries"), entries.take(count));
        named(out, "groups").array(groups.iter().len());
        groups.iter().for_each(|(name, group)| reply_full_group(out, name, group, log, count));
        return Ok(());
    }
    named(out, "groups").count(groups.iter().len());
    for (name, entry) in [("first-entry", entries.next()), ("last-entry", log.last())] {
        match entry {
            Some(entry) => reply_entry(named(out, name), entry, 0),
            None => named(out, name).null(),
        }
    }
    Ok(())
}

fn reply_full_group(out: &mut ReplyBuf, name: &[u8], group: &Group, log: &Log, count: usize) {
    let reply_pending = |out: &mut ReplyBuf, pending: Pending, names_owner: bool| {
        out.array(3 + usize::from(names_owner));
        reply_id(out, pending.id);
        if names_owner {
            out.bulk(owner_name(group, pending));
        }
        out.int(pending.delivered.0);
        out.int(pending.deliveries);
    };
    out.map(8);
    named(out, "name").bulk(name);
    reply_progress(out, group, log);
    named(out, "pel-count").count(group.pending_count());
    named(out, "nacked-count").count(group.handed_back_count());
    let pending = group.pending_from(StreamId::MIN).take(count);
    reply_each(named(out, "pending"), pending, |out, it| reply_pending(out, it, true));
    reply_each(named(out, "consumers"), group.consumers.iter(), |out, consumer: &Consumer| {
        out.map(5);
        named(out, "name").bulk(consumer.name());
        named(out, "seen-time").int(consumer.seen.0);
        named(out, "active-time").int(consumer.active.map_or(-1, |time| time.0));
        named(out, "pel-count").count(consumer.pending_count());
        let pending = group.pending_of(consumer, StreamId::MIN).take(count);
        reply_each(named(out, "pending"), pending, |out, it| reply_pending(out, it, false));
    });
}

/// Three pairs of a map.
fn reply_progress(out: &mut ReplyBuf, group: &Group, log: &Log) {
    reply_id(named(out, "last-delivered-id"), group.last_delivered_id);
    let read = group.entries_read.map(|read| read as i64);
    for (name, count) in [("entries-read", read), ("lag", group.lag(log))] {
        match count {
            Some(count) => named(out, name).int(count),
            None => named(out, name).null(),
        }
    }
}

/// It names no group, but any word will do to prefetch the only one.
const GROUPS: Spec = describing(Spec::new("groups", groups)).arity(3).members(2, 1).doc(
    "5.0.0",
    "key",
    "Describes the groups of a stream, and how far behind each is.",
);

fn groups(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let stream = existing(cx, args.key()?)?;
    out.array(stream.groups.iter().len());
    stream.groups.iter().for_each(|(name, group)| {
        out.map(6);
        named(out, "name").bulk(name);
        named(out, "consumers").count(group.consumers.iter().len());
        named(out, "pending").count(group.pending_count());
        reply_progress(out, group, &stream.log);
    });
    Ok(())
}

const CONSUMERS: Spec = describing(Spec::new("consumers", consumers))
    .arity(4)
    .flags(&[Flag::Brief])
    .members(3, 1)
    .tips(tips::VARIES)
    .doc("5.0.0", "key group", "Describes the consumers of a group.");

fn consumers(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (key, name, now) = (args.key()?, args.bytes()?, cx.now());
    let group = existing(cx, key)?.groups.get(name).ok_or_else(|| no_group(key, name))?;
    out.array(group.consumers.iter().len());
    group.consumers.iter().for_each(|consumer| {
        out.map(4);
        named(out, "name").bulk(consumer.name());
        named(out, "pending").count(consumer.pending_count());
        named(out, "idle").int(now.0 - consumer.seen.0);
        named(out, "inactive").int(consumer.active.map_or(-1, |time| now.0 - time.0));
    });
    Ok(())
}
