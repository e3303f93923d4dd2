//! The entries that a group has delivered and nobody has acknowledged, by id and by age.
//!
//! Nearly all of them are delivered once, in the order of their ids, so that one list is in both
//! orders. Only the others pay for a second index.

use std::ops::RangeInclusive;

use itertools::Itertools;

use super::sorted::{Keyed, Sorted};
use super::{ConsumerId, StreamId};
use crate::Millis;

/// An entry that awaits its acknowledgement.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Pending {
    /// The entry, which may have been removed since.
    pub id: StreamId,
    /// Who has it, unless it was handed back.
    pub owner: Option<ConsumerId>,
    /// When it was last delivered; 0 if it was handed back.
    pub delivered: Millis,
    /// How often it has been delivered.
    pub deliveries: i64,
    /// Orders the deliveries of one millisecond.
    turn: u32,
}

impl Pending {
    /// Whether it has waited for `ms`. One that was handed back has waited long enough.
    pub fn has_idled(&self, ms: i64, now: Millis) -> bool {
        self.owner.is_none() || (now.0 - self.delivered.0).max(0) >= ms
    }

    #[inline]
    fn age(&self) -> Age {
        let time = if self.owner.is_some() { self.delivered } else { Millis(i64::MIN) };
        Age { time, turn: self.turn, id: self.id }
    }
}

/// The lesser has waited longer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Age {
    time: Millis,
    turn: u32,
    id: StreamId,
}

impl Keyed for Age {
    type Key = Self;

    fn key(&self) -> Self {
        *self
    }
}

impl Keyed for Pending {
    type Key = StreamId;

    #[inline]
    fn key(&self) -> StreamId {
        self.id
    }
}

#[derive(Debug, Clone, Default)]
pub struct PendingList {
    /// Invariant: ages rise along it, as ids do.
    in_order: Sorted<Pending>,
    others: Sorted<Pending>,
    others_by_age: Sorted<Age>,
    turns: u32,
}

impl PendingList {
    pub fn len(&self) -> usize {
        self.in_order.len() + self.others.len()
    }

    pub fn heap_bytes(&self) -> usize {
        self.in_order.heap_bytes() + self.others.heap_bytes() + self.others_by_age.heap_bytes()
    }

    #[inline]
    pub fn prefetch(&self, depth: usize) {
        self.in_order.prefetch(depth);
        self.others.prefetch(depth);
        self.others_by_age.prefetch(depth);
    }

    pub fn get(&self, id: StreamId) -> Option<&Pending> {
        self.in_order.get(id).or_else(|| self.others.get(id))
    }

    pub fn ids(&self) -> Option<RangeInclusive<StreamId>> {
        let lists = || [&self.in_order, &self.others].into_iter();
        let first = lists().filter_map(Sorted::first).map(Pending::key).min()?;
        Some(first..=lists().filter_map(Sorted::last).map(Pending::key).max()?)
    }

    pub fn iter_from(&self, first: StreamId) -> impl Iterator<Item = &Pending> {
        self.in_order.iter_from(first).merge_by(self.others.iter_from(first), |a, b| a.id < b.id)
    }

    pub fn oldest_first(&self) -> impl Iterator<Item = &Pending> {
        let others = self.others_by_age.iter().filter_map(|age| self.others.get(age.id));
        self.in_order.iter().merge_by(others, |a, b| a.age() < b.age())
    }

    /// Adds an id that is not here yet.
    #[inline]
    pub fn insert(
        &mut self,
        id: StreamId,
        owner: Option<ConsumerId>,
        delivered: Millis,
        deliveries: i64,
    ) {
        // When this wraps, deliveries that tie in time may be offered in another order.
        self.turns = self.turns.wrapping_add(1);
        let pending = Pending { id, owner, delivered, deliveries, turn: self.turns };
        if self.in_order.last().is_none_or(|last| last.id < id && last.age() < pending.age()) {
            self.in_order.insert(pending);
        } else {
            self.others.insert(pending);
            self.others_by_age.insert(pending.age());
        }
    }

    #[inline]
    pub fn remove(&mut self, id: StreamId) -> Option<Pending> {
        self.in_order.remove(id).or_else(|| {
            let pending = self.others.remove(id)?;
            self.others_by_age.remove(pending.age());
            Some(pending)
        })
    }
}
