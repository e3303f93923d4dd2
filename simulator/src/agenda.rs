//! The fake clock, and what is due on it. Items due at the same time keep their order.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use crate::Millis;

pub struct Agenda<I> {
    now: Millis,
    added: u64,
    entries: BinaryHeap<Entry<I>>,
}

struct Entry<I> {
    due: Millis,
    serial: u64,
    item: I,
}

impl<I> Agenda<I> {
    pub fn new() -> Self {
        Self { now: 0, added: 0, entries: BinaryHeap::new() }
    }

    pub fn now(&self) -> Millis {
        self.now
    }

    pub fn add(&mut self, due: Millis, item: I) {
        self.added += 1;
        self.entries.push(Entry { due: due.max(self.now), serial: self.added, item });
    }

    /// Moves the clock to the next item, or to `limit` if none is due by then.
    pub fn advance(&mut self, limit: Millis) -> Option<I> {
        if self.entries.peek().is_none_or(|entry| entry.due > limit) {
            self.now = self.now.max(limit);
            return None;
        }
        let entry = self.entries.pop()?;
        self.now = entry.due;
        Some(entry.item)
    }
}

impl<I> Ord for Entry<I> {
    /// The heap yields its greatest entry, so the earliest is the greatest.
    fn cmp(&self, other: &Self) -> Ordering {
        (other.due, other.serial).cmp(&(self.due, self.serial))
    }
}

impl<I> PartialOrd for Entry<I> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<I> PartialEq for Entry<I> {
    fn eq(&self, other: &Self) -> bool {
        self.serial == other.serial
    }
}

impl<I> Eq for Entry<I> {}
