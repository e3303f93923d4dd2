//! Encoding a stream, in the layout that the reading side describes.

use std::io::{Result, Write};

use store_core::Millis;
use store_core::stream::{Group, Producers, Stream, StreamEntry, StreamId};

use super::output::Output;
use super::value::RecordWriter;
use crate::rdb::format::{kind, stream_flag};
use crate::rdb::{Version, listpack};

/// Longer names are not shared, since a reader limits how far a node may multiply them.
const SHARED_NAMES_MAX_BYTES: usize = 16 << 10;

pub fn write(record: &mut RecordWriter<'_, impl Write>, stream: &Stream) -> Result<()> {
    let kind = match Version::needed_by_stream(stream) {
        Version::NEWEST => kind::STREAM_5,
        Version::IDEMPOTENT_IDS => kind::STREAM_4,
        _ => kind::STREAM_3,
    };
    record.start(kind)?;
    let (out, log) = (&mut record.out, &stream.log);
    out.count(log.blocks().count())?;
    for (len, entries) in log.blocks() {
        let base = pack_node(len, entries, record.listpack.start());
        out.count(size_of::<StreamId>())?;
        out.raw_id(base)?;
        out.blob(record.listpack.finish())?;
    }
    out.count(log.len())?;
    [log.last_id(), log.first_id(), log.max_deleted_id]
        .into_iter()
        .try_for_each(|id| out.id(id))?;
    out.number(log.entries_added)?;
    out.count(stream.groups.iter().len())?;
    for (name, group) in stream.groups.iter() {
        out.string(name)?;
        write_group(out, group)?;
        if kind == kind::STREAM_5 {
            let mut handed_back = group.pending_oldest_first().take(group.handed_back_count());
            out.count(group.handed_back_count())?;
            handed_back.try_for_each(|pending| out.raw_id(pending.id))?;
        }
    }
    if kind >= kind::STREAM_4 { write_tokens(out, &stream.producers) } else { Ok(()) }
}

/// Packs a block's `len` entries, and gives the id from which theirs are counted.
fn pack_node<'a>(
    len: usize,
    entries: impl Iterator<Item = StreamEntry<'a>>,
    node: &mut listpack::Builder,
) -> StreamId {
    let mut entries = entries.peekable();
    let first = *entries.peek().expect("the block has entries");
    let names = |entry: StreamEntry<'a>| entry.fields().map(|(name, _)| name);
    let can_share = names(first).map(|it| it.packed_len()).sum::<usize>() <= SHARED_NAMES_MAX_BYTES;
    let shared_count = if can_share { first.field_count() } else { 0 };
    [len, 0, shared_count].into_iter().for_each(|count| node.push_int(count as i64));
    names(first).take(shared_count).for_each(|name| node.push(name));
    node.push_int(0);

    for entry in entries {
        let count = entry.field_count() as i64;
        let shares_names = can_share && entry.has_names_of(&first);
        node.push_int(if shares_names { stream_flag::SHARES_NAMES } else { 0 });
        node.push_int(entry.id.ms.wrapping_sub(first.id.ms) as i64);
        node.push_int(entry.id.seq.wrapping_sub(first.id.seq) as i64);
        if !shares_names {
            node.push_int(count);
        }
        for (name, value) in entry.fields() {
            if !shares_names {
                node.push(name);
            }
            node.push(value);
        }
        node.push_int(if shares_names { 3 + count } else { 4 + 2 * count });
    }
    first.id
}

fn write_group(out: &mut Output<'_, impl Write>, group: &Group) -> Result<()> {
    out.id(group.last_delivered_id)?;
    out.number(group.entries_read.unwrap_or(u64::MAX))?;
    out.count(group.pending_count())?;
    for pending in group.pending_from(StreamId::MIN) {
        out.raw_id(pending.id)?;
        out.time(pending.delivered)?;
        out.number(pending.deliveries as u64)?;
    }
    out.count(group.consumers.iter().len())?;
    for consumer in group.consumers.iter() {
        out.string(consumer.name())?;
        out.time(consumer.seen)?;
        out.time(consumer.active.unwrap_or(Millis(-1)))?;
        out.count(consumer.pending_count())?;
        consumer.pending_ids_from(StreamId::MIN).try_for_each(|id| out.raw_id(id))?;
    }
    Ok(())
}

fn write_tokens(out: &mut Output<'_, impl Write>, producers: &Producers) -> Result<()> {
    out.number(producers.limits().seconds.into())?;
    out.number(producers.limits().tokens.into())?;
    out.count(producers.iter().count())?;
    for (producer, tokens) in producers.iter() {
        out.string(producer)?;
        out.count(tokens.len())?;
        for (token, id) in tokens {
            out.string(token)?;
            out.id(id)?;
        }
    }
    let totals = producers.counts(Millis(0));
    out.number(totals.recorded)?;
    out.number(totals.repeats)
}
