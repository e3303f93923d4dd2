//! Streams: a log of entries under rising ids, and the groups that read it.
//!
//! ```
//! use store_core::stream::{NodeLimits, Stream, StreamId, TokenLimits};
//!
//! let mut stream = Stream::new(TokenLimits { seconds: 100, tokens: 100 });
//! let id = StreamId { ms: 5, seq: 0 };
//! stream.log.add(id, &[[b"colour", b"red"]], NodeLimits { entries: 100, bytes: 4096 });
//!
//! let group = stream.groups.create(b"painters").unwrap();
//! assert_eq!(group.lag(&stream.log), Some(1));
//! group.read_new(&stream.log, 10, |_, entry| assert_eq!(entry.id, id));
//! assert_eq!(group.lag(&stream.log), Some(0));
//! ```

mod block;
mod consumers;
mod group;
mod id;
mod lag;
mod log;
mod node_size;
mod pending;
mod producers;
mod sorted;
mod trim;

use std::collections::BTreeMap;

pub use block::StreamEntry;
pub use consumers::{Consumer, ConsumerId, Consumers};
pub use group::{Group, Groups};
pub use id::StreamId;
pub use log::{Garbage, Log};
pub use node_size::NodeLimits;
pub use pending::Pending;
pub use producers::{Producers, TokenCounts, TokenLimits};
pub use trim::{Deletion, References, Threshold, Trim, Trimmed};

use crate::size_class::size_class;
use crate::{Entry, Object, Slot, Value, ValueMut, WrongType};

/// Freeing more than about this many belongs in the background. Redis draws the same line.
const HEAVY_ALLOCATIONS: usize = 64;

/// A stream. Unlike other collections, it goes on existing when it is empty.
#[derive(Debug, Clone)]
pub struct Stream {
    /// The entries.
    pub log: Log,
    /// Those who read them.
    pub groups: Groups,
    /// Those who add them idempotently.
    pub producers: Producers,
}

impl Stream {
    /// An empty stream.
    pub fn new(limits: TokenLimits) -> Self {
        Self { log: Log::default(), groups: Groups::default(), producers: Producers::new(limits) }
    }

    /// The memory that it takes in a box.
    pub fn heap_bytes(&self) -> usize {
        size_class(size_of::<Self>())
            + self.log.heap_bytes()
            + self.groups.heap_bytes()
            + self.producers.heap_bytes()
    }

    pub(crate) fn is_heavy(&self) -> bool {
        self.log.block_count() + self.groups.iter().len() > HEAVY_ALLOCATIONS
            || self.log.block_bytes() > 1 << 20
            || self.groups.iter().any(|(_, group)| group.is_heavy())
            || self.producers.is_heavy()
    }
}

/// An estimate, since a B-tree does not tell: nodes of eleven pairs, about two thirds full.
fn map_bytes<K, V>(map: &BTreeMap<K, V>) -> usize {
    map.len().div_ceil(7) * size_class(16 + 11 * (size_of::<K>() + size_of::<V>()))
}

impl Entry {
    /// The value, as a stream.
    #[inline]
    pub fn stream(&self) -> Result<&Stream, WrongType> {
        match self.value() {
            Value::Object(Object::Stream(stream)) => Ok(stream),
            _ => Err(WrongType),
        }
    }
}

impl Slot<'_> {
    /// The value, as a stream to change, if there is one.
    #[inline]
    pub fn stream_mut(&mut self) -> Result<Option<&mut Stream>, WrongType> {
        match self.value_mut() {
            Some(ValueMut::Object(Object::Stream(stream))) => Ok(Some(stream)),
            Some(_) => Err(WrongType),
            None => Ok(None),
        }
    }

    /// Stores an empty stream, unless the key exists.
    #[inline]
    pub fn create_stream(&mut self, limits: TokenLimits) {
        if !self.exists() {
            self.set_object(Object::Stream(Box::new(Stream::new(limits))), None);
        }
    }
}

#[cfg(test)]
mod tests;
