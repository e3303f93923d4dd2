//! The members of a group.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use super::sorted::{Keyed, Sorted};
use super::{StreamId, map_bytes};
use crate::size_class::{COUNTS_BYTES, size_class};
use crate::{Millis, prefetch};

/// Stands for a consumer within its group, until that consumer is removed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ConsumerId(NonZeroU32);

impl ConsumerId {
    fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

/// A member of a group.
#[derive(Debug, Clone)]
pub struct Consumer {
    name: Arc<[u8]>,
    /// When it last asked for entries.
    pub seen: Millis,
    /// When it last got one that it must acknowledge.
    pub active: Option<Millis>,
    pub(super) pending: Sorted<StreamId>,
}

impl Consumer {
    /// Its name.
    pub fn name(&self) -> &[u8] {
        &self.name
    }

    /// The ids of its pending entries that are at least `first`.
    pub fn pending_ids_from(&self, first: StreamId) -> impl Iterator<Item = StreamId> {
        self.pending.iter_from(first).copied()
    }

    /// How many pending entries it has.
    pub fn pending_count(&self) -> usize {
        self.pending.len()
    }
}

impl Keyed for StreamId {
    type Key = Self;

    #[inline]
    fn key(&self) -> Self {
        *self
    }
}

/// Consumers by name and by [`ConsumerId`].
#[derive(Debug, Clone, Default)]
pub struct Consumers {
    by_name: BTreeMap<Arc<[u8]>, ConsumerId>,
    slots: Vec<Option<Box<Consumer>>>,
    free: Vec<ConsumerId>,
}

impl Consumers {
    /// The consumer of this name.
    #[inline]
    pub fn find(&self, name: &[u8]) -> Option<ConsumerId> {
        self.by_name.get(name).copied()
    }

    /// All of them, in the order of their names.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Consumer> {
        self.by_name.values().map(|&id| &self[id])
    }

    /// Notes that the consumer of this name was seen `now`. Also says whether it is new.
    #[inline]
    pub fn greet(&mut self, name: &[u8], now: Millis) -> (ConsumerId, bool) {
        let Some(id) = self.find(name) else { return (self.add(name.into(), now), true) };
        self[id].seen = now;
        (id, false)
    }

    fn add(&mut self, name: Arc<[u8]>, seen: Millis) -> ConsumerId {
        let id = self.free.pop().unwrap_or_else(|| {
            self.slots.push(None);
            let number = u32::try_from(self.slots.len()).ok().and_then(NonZeroU32::new);
            ConsumerId(number.expect("memory runs out before the numbers do"))
        });
        self.by_name.insert(name.clone(), id);
        let consumer = Consumer { name, seen, active: None, pending: Sorted::default() };
        self.slots[id.index()] = Some(Box::new(consumer));
        id
    }

    pub(super) fn remove(&mut self, name: &[u8]) -> Option<Box<Consumer>> {
        let id = self.by_name.remove(name)?;
        let consumer = self.slots[id.index()].take();
        self.free.push(id);
        if self.by_name.is_empty() {
            *self = Self::default();
        }
        consumer
    }

    /// Starts to load what is that `depth` of pointers away, on the way to the first consumer.
    #[inline]
    pub(super) fn prefetch(&self, depth: usize) {
        if depth == 0 {
            return prefetch::bytes(&self.slots[..self.slots.len().min(1)]);
        }
        let Some(Some(consumer)) = self.slots.first() else { return };
        if depth == 1 {
            prefetch::all_of(&**consumer);
            self.by_name.keys().next().inspect(|name| prefetch::for_read(name.as_ptr()));
        } else {
            consumer.pending.prefetch(depth - 2);
        }
    }

    pub(super) fn heap_bytes(&self) -> usize {
        let each = |consumer: &Consumer| {
            size_class(size_of::<Consumer>())
                + size_class(COUNTS_BYTES + consumer.name.len())
                + consumer.pending.heap_bytes()
        };
        map_bytes(&self.by_name)
            + self.slots.capacity() * size_of::<usize>()
            + self.free.capacity() * size_of::<ConsumerId>()
            + self.iter().map(each).sum::<usize>()
    }
}

impl Index<ConsumerId> for Consumers {
    type Output = Consumer;

    #[inline]
    fn index(&self, id: ConsumerId) -> &Consumer {
        self.slots[id.index()].as_ref().expect("the consumer has not been removed")
    }
}

impl IndexMut<ConsumerId> for Consumers {
    #[inline]
    fn index_mut(&mut self, id: ConsumerId) -> &mut Consumer {
        self.slots[id.index()].as_mut().expect("the consumer has not been removed")
    }
}
