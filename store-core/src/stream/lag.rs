//! How far a group has got. That follows from counts for as long as no entry ahead of the group was
//! deleted, and is otherwise unknown until it has caught up.

use super::{Group, Log, StreamEntry, StreamId};

impl Group {
    /// Shows `deliver` up to `count` entries that are new to the group, and moves past them.
    #[inline]
    pub fn read_new<'a>(
        &mut self,
        log: &'a Log,
        count: usize,
        mut deliver: impl FnMut(&mut Self, StreamEntry<'a>),
    ) {
        let next = self.last_delivered_id.next();
        let Some(next) = next.filter(|&next| next <= log.last_id()) else { return };
        let first_id = log.first_id();
        log.entries_from(next).take(count).for_each(|entry| {
            self.entries_read = match self.exact_count(log) {
                Some(read) if self.last_delivered_id >= first_id => Some(read.saturating_add(1)),
                _ => log.added_through(entry.id, first_id),
            };
            self.last_delivered_id = entry.id;
            deliver(self, entry);
        });
    }

    /// How many entries the group has yet to read, if that can be known.
    pub fn lag(&self, log: &Log) -> Option<i64> {
        let first_id = log.first_id();
        if log.is_empty() || self.last_delivered_id.max(log.max_deleted_id) < first_id {
            return Some(log.len() as i64);
        }
        let read = self.exact_count(log);
        let read = read.or_else(|| log.added_through(self.last_delivered_id, first_id))?;
        Some(log.entries_added.wrapping_sub(read) as i64)
    }

    /// `entries_read`, unless something was deleted from where the group is onwards.
    #[inline]
    fn exact_count(&self, log: &Log) -> Option<u64> {
        let deleted = log.max_deleted_id;
        self.entries_read.filter(|_| deleted == StreamId::MIN || deleted < self.last_delivered_id)
    }
}

impl Log {
    /// How many entries were added up to `id`, if it is at an end of a log that is not empty.
    pub fn added_through(&self, id: StreamId, first_id: StreamId) -> Option<u64> {
        if id != StreamId::MIN && id < self.max_deleted_id {
            None
        } else if id == self.last_id() {
            Some(self.entries_added)
        } else if id <= first_id && self.max_deleted_id < first_id {
            Some(self.entries_added - self.len() as u64 + u64::from(id == first_id))
        } else {
            None
        }
    }
}
