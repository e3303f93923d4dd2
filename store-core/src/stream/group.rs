//! Consumer groups: each hands every entry to one of its members, and remembers who has what.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::pending::{Pending, PendingList};
use super::{Consumer, ConsumerId, Consumers, StreamId, map_bytes};
use crate::size_class::size_class;
use crate::{Millis, prefetch};

/// One group. Invariant: each consumer lists exactly the pending ids that it owns.
#[derive(Debug, Clone, Default)]
pub struct Group {
    /// The entries after this one are new to the group.
    pub last_delivered_id: StreamId,
    /// How many entries had been added to the stream up to that one, if that is known.
    pub entries_read: Option<u64>,
    /// Its members.
    pub consumers: Consumers,
    pending: PendingList,
    handed_back: usize,
}

impl Group {
    /// How many entries are pending.
    pub fn pending_count(&self) -> usize {
        self.pending.len()
    }

    /// How many of those have no owner.
    pub fn handed_back_count(&self) -> usize {
        self.handed_back
    }

    /// The least and the greatest pending id.
    pub fn pending_ids(&self) -> Option<RangeInclusive<StreamId>> {
        self.pending.ids()
    }

    /// What is known of `id`, if it is pending.
    pub fn pending(&self, id: StreamId) -> Option<Pending> {
        self.pending.get(id).copied()
    }

    /// The pending entries whose id is at least `first`.
    pub fn pending_from(&self, first: StreamId) -> impl Iterator<Item = Pending> {
        self.pending.iter_from(first).copied()
    }

    /// Like [`Self::pending_from`], for one of this group's consumers.
    pub fn pending_of(&self, owner: &Consumer, first: StreamId) -> impl Iterator<Item = Pending> {
        owner.pending_ids_from(first).filter_map(|id| self.pending(id))
    }

    /// The pending entries: those that were handed back, then the others by time of delivery.
    pub fn pending_oldest_first(&self) -> impl Iterator<Item = Pending> {
        self.pending.oldest_first().copied()
    }

    /// Makes `id` pending with `owner`, whoever had it before.
    #[inline]
    pub fn assign(&mut self, id: StreamId, owner: ConsumerId, delivered: Millis, deliveries: i64) {
        self.acknowledge(id);
        self.pending.insert(id, Some(owner), delivered, deliveries);
        self.consumers[owner].pending.insert(id);
    }

    /// Makes `id` pending with nobody, so that anyone may claim it at once.
    pub fn hand_back(&mut self, id: StreamId, deliveries: i64) {
        self.acknowledge(id);
        self.pending.insert(id, None, Millis(0), deliveries);
        self.handed_back += 1;
    }

    /// Makes `id` no longer pending, and says whether it was.
    #[inline]
    pub fn acknowledge(&mut self, id: StreamId) -> bool {
        let Some(pending) = self.pending.remove(id) else { return false };
        match pending.owner {
            Some(owner) => _ = self.consumers[owner].pending.remove(id),
            None => self.handed_back -= 1,
        }
        true
    }

    /// Removes a consumer and its pending entries, and says how many those were.
    pub fn remove_consumer(&mut self, name: &[u8]) -> Option<usize> {
        let consumer = self.consumers.remove(name)?;
        for &id in consumer.pending.iter() {
            self.pending.remove(id);
        }
        Some(consumer.pending_count())
    }

    /// Starts to load the parts of some `groups`, each step for all of them at once.
    pub(crate) fn prefetch_all(groups: &[&Self]) {
        groups.iter().for_each(|&group| prefetch::all_of(group));
        for depth in 0..3 {
            for group in groups {
                group.pending.prefetch(depth);
                group.consumers.prefetch(depth);
            }
        }
    }

    /// Whether freeing this could pause a client, and so belongs in the background.
    pub fn is_heavy(&self) -> bool {
        self.pending.len() / 64 + self.consumers.iter().len() > super::HEAVY_ALLOCATIONS
    }
}

/// A stream's groups, by name.
#[derive(Debug, Clone, Default)]
pub struct Groups(BTreeMap<Box<[u8]>, Box<Group>>);

impl Groups {
    /// The group of this name.
    pub fn get(&self, name: &[u8]) -> Option<&Group> {
        self.0.get(name).map(Box::as_ref)
    }

    /// The group of this name, to change.
    #[inline]
    pub fn get_mut(&mut self, name: &[u8]) -> Option<&mut Group> {
        self.0.get_mut(name).map(Box::as_mut)
    }

    /// All of them, in the order of their names.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&[u8], &Group)> {
        self.0.iter().map(|(name, group)| (&**name, &**group))
    }

    /// The group that a command most likely means by `name`. If there is only one, its name is
    /// not read, and only starts to load.
    #[inline]
    pub(crate) fn likely(&self, name: &[u8]) -> Option<&Group> {
        if self.0.len() > 1 {
            return self.get(name);
        }
        let (name, group) = self.0.first_key_value()?;
        prefetch::for_read(name.as_ptr());
        Some(group)
    }

    /// Adds a group that has read nothing, unless the name is taken.
    pub fn create(&mut self, name: &[u8]) -> Option<&mut Group> {
        (!self.0.contains_key(name)).then(|| self.0.entry(name.into()).or_default().as_mut())
    }

    /// Takes out the group of this name.
    pub fn remove(&mut self, name: &[u8]) -> Option<Box<Group>> {
        self.0.remove(name)
    }

    /// Whether any group has yet to read `id`, or to acknowledge it.
    pub(super) fn await_ack_of(&self, id: StreamId) -> bool {
        self.0.values().any(|group| id > group.last_delivered_id || group.pending(id).is_some())
    }

    /// Takes `id` out of every pending list, and says whether it was in any.
    pub(super) fn forget(&mut self, id: StreamId) -> bool {
        self.0.values_mut().fold(false, |was_pending, group| group.acknowledge(id) | was_pending)
    }

    pub(super) fn heap_bytes(&self) -> usize {
        let each = |(name, group): (&[u8], &Group)| {
            size_class(name.len())
                + size_class(size_of::<Group>())
                + group.pending.heap_bytes()
                + group.consumers.heap_bytes()
        };
        map_bytes(&self.0) + self.iter().map(each).sum::<usize>()
    }
}
