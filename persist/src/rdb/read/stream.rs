//! Decoding a stream.
//!
//! ```text
//! stream    nodes | length | last id | first id | greatest deleted id | ever added | groups | tokens
//! node      its base id, as a string | a listpack: live | deleted | count | name... | 0 | entry...
//! entry     flags | steps from the base id (2) | (value... or count | (name value)...) | its length
//! group     name | last delivered id | entries read | pending entries | consumers | ids handed back
//! consumer  name | seen | active | its pending ids
//! tokens    seconds | most | (producer | (token | id)...)... | ever recorded | repeats
//! ```

use store_core::stream::{ConsumerId, Group, Log, Producers, Stream, StreamId, TokenLimits};
use store_core::{Element, Millis};

use super::source::{Slice, Source};
use crate::rdb::error::{Fault, Result, require};
use crate::rdb::format::{kind, stream_flag};
use crate::rdb::packed::{Packing, Unpacker};

/// Room for the largest entry and its framing.
const MAX_NODE_BYTES: usize = Log::MAX_ENTRY_BYTES / 4 * 5;
/// Entries that share long names take far more work to load than they have bytes. No more is done
/// than this much for each byte; with Redis's default node size it is under a tenth of that.
const MAX_WORK_PER_BYTE: usize = 4096;
/// What `XCFGSET` allows.
const MAX_TOKEN_LIMITS: TokenLimits = TokenLimits { seconds: 86_400, tokens: 10_000 };

pub fn read(
    source: &mut impl Source,
    kind: u8,
    token_limits: TokenLimits,
    scratch: &mut Vec<u8>,
) -> Result<Stream> {
    let mut stream = Stream::new(token_limits);
    let log = &mut stream.log;
    for _ in 0..source.number()? {
        let base = source.name(scratch)?;
        require(base.len() == 16, "a stream's node has no id")?;
        let base = Slice::new(base, 0).raw_id()?;
        read_node(source.name(scratch)?, base, log)?;
    }
    require(source.number()? == log.len() as u64, "a stream's length is wrong")?;
    let last_id = source.id()?;
    require(last_id >= log.last_id(), "a stream has an entry past its last id")?;
    log.set_last_id(last_id);
    if kind >= kind::STREAM_2 {
        let _first_id = source.id()?;
        log.max_deleted_id = source.id()?;
        log.entries_added = source.number()?;
        require(log.entries_added >= log.len() as u64, "a stream has more than was added to it")?;
    }
    for _ in 0..source.number()? {
        let group = stream.groups.create(source.name(scratch)?);
        let group = group.ok_or(Fault::Damaged("a stream's group is repeated"))?;
        read_position(source, kind, &stream.log, group)?;
        read_members(source, kind, group, scratch)?;
    }
    if kind >= kind::STREAM_4 {
        read_tokens(source, &mut stream.producers, scratch)?;
    }
    Ok(stream)
}

fn read_node(bytes: &[u8], base: StreamId, log: &mut Log) -> Result<()> {
    const DAMAGE: &str = "a stream's node is invalid";
    require(bytes.len() <= MAX_NODE_BYTES, DAMAGE)?;
    let mut node = Unpacker::new(Packing::Listpack, bytes)?;
    let (live, deleted) = (node.int()?, node.int()?);
    let (mut model, mut fields, mut name_bytes) = (Vec::new(), Vec::new(), 0);
    for _ in 0..node.int()? {
        let name = node.element()?;
        name_bytes += name.packed_len();
        model.push([name, Element::Int(0)]);
    }
    require(live >= 0 && deleted >= 0 && node.int()? == 0, DAMAGE)?;
    require(name_bytes.saturating_mul(live as usize) / MAX_WORK_PER_BYTE <= bytes.len(), DAMAGE)?;

    let mut loaded = 0;
    for _ in 0..live.saturating_add(deleted) {
        let flags = node.int()?;
        let ms = base.ms.wrapping_add_signed(node.int()?);
        let id = StreamId { ms, seq: base.seq.wrapping_add_signed(node.int()?) };
        fields.clear();
        let elements = if flags & stream_flag::SHARES_NAMES != 0 {
            for &[name, _] in &model {
                fields.push([name, node.element()?]);
            }
            3 + fields.len()
        } else {
            for _ in 0..node.int()? {
                fields.push([node.element()?, node.element()?]);
            }
            4 + 2 * fields.len()
        };
        require(node.int()? == elements as i64 && !fields.is_empty(), DAMAGE)?;
        if flags & stream_flag::DELETED == 0 {
            require(id > log.last_id(), "a stream's ids are out of order")?;
            require(loaded < live, DAMAGE)?;
            log.append(id, &fields, (loaded == 0).then_some(&model));
            loaded += 1;
        }
    }
    require(loaded == live, DAMAGE)?;
    node.end()
}

fn read_position(source: &mut impl Source, kind: u8, log: &Log, group: &mut Group) -> Result<()> {
    const UNKNOWN: u64 = u64::MAX;
    group.last_delivered_id = source.id()?;
    group.entries_read = match kind {
        kind::STREAM_1 if log.is_empty() => Some(0),
        kind::STREAM_1 => log.added_through(group.last_delivered_id, log.first_id()),
        _ => Some(source.number()?).filter(|&read| read != UNKNOWN),
    };
    Ok(())
}

/// A pending entry, until it is known who has it.
struct Delivery {
    id: StreamId,
    time: Millis,
    count: i64,
    is_claimed: bool,
    owner: Option<ConsumerId>,
}

fn read_members(
    source: &mut impl Source,
    kind: u8,
    group: &mut Group,
    scratch: &mut Vec<u8>,
) -> Result<()> {
    let mut deliveries: Vec<Delivery> = Vec::new();
    for _ in 0..source.number()? {
        let (id, time, count) = (source.raw_id()?, time(source)?, source.number()? as i64);
        let is_in_order = deliveries.last().is_none_or(|last| last.id < id);
        require(is_in_order, "a group's pending ids are out of order")?;
        deliveries.push(Delivery { id, time, count, is_claimed: false, owner: None });
    }
    for _ in 0..source.number()? {
        let (name, seen) = (source.name(scratch)?, time(source)?);
        let (consumer, is_new) = group.consumers.greet(name, seen);
        require(is_new, "a group's consumer is repeated")?;
        let active = if kind >= kind::STREAM_3 { source.time()? } else { seen };
        group.consumers[consumer].active = Some(active).filter(|active| active.0 >= 0);
        for _ in 0..source.number()? {
            claim(&mut deliveries, source.raw_id()?)?.owner = Some(consumer);
        }
    }
    for delivery in &deliveries {
        if let Some(owner) = delivery.owner {
            group.assign(delivery.id, owner, delivery.time, delivery.count);
        }
    }
    for _ in 0..if kind >= kind::STREAM_5 { source.number()? } else { 0 } {
        let delivery = claim(&mut deliveries, source.raw_id()?)?;
        group.hand_back(delivery.id, delivery.count);
    }
    require(group.pending_count() == deliveries.len(), "a pending entry has no consumer")
}

fn claim(deliveries: &mut [Delivery], id: StreamId) -> Result<&mut Delivery> {
    let found = deliveries.binary_search_by_key(&id, |delivery| delivery.id);
    let delivery = &mut deliveries[found.or(Err(Fault::Damaged("a claimed id is not pending")))?];
    require(!std::mem::replace(&mut delivery.is_claimed, true), "a pending id is claimed twice")?;
    Ok(delivery)
}

fn read_tokens(
    source: &mut impl Source,
    producers: &mut Producers,
    scratch: &mut Vec<u8>,
) -> Result<()> {
    let mut limit = |most: u32| -> Result<u32> {
        let limit = source.number()?;
        require((1..=most.into()).contains(&limit), "a limit on idempotent ids is out of range")?;
        Ok(limit as u32)
    };
    let (seconds, tokens) = (limit(MAX_TOKEN_LIMITS.seconds)?, limit(MAX_TOKEN_LIMITS.tokens)?);
    producers.reset(TokenLimits { seconds, tokens });
    for _ in 0..source.number()? {
        let producer = source.owned_string()?;
        for _ in 0..source.number()? {
            let (token, id) = (source.name(scratch)?, source.id()?);
            let is_new = producers.find(&producer, token, Millis(0)).is_none();
            require(is_new, "an idempotent id is repeated")?;
            producers.record(&producer, token, id);
        }
    }
    producers.set_totals(source.number()?, source.number()?);
    Ok(())
}

fn time(source: &mut impl Source) -> Result<Millis> {
    let time = source.time()?;
    require(time.0 >= 0, "a time in a stream's group is negative")?;
    Ok(time)
}
