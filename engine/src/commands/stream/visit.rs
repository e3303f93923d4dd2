//! What reading or claiming did to a group, as commands that redo it at any time.

use smallvec::SmallVec;
use store_core::stream::{ConsumerId, Group, StreamId};

use super::ids::Ids;
use crate::commands::prelude::*;

/// One command's work for one consumer. It makes the changes, so that none goes unrecorded.
pub struct Visit<'a> {
    name: &'a [u8],
    pub consumer: ConsumerId,
    is_new: bool,
    position_before: StreamId,
    /// The time that is put on deliveries.
    pub time: Millis,
    /// Each delivered id, and its count of deliveries.
    delivered: SmallVec<[(StreamId, i64); 16]>,
    dropped: Ids,
}

/// Where a group is in its stream.
pub type Position = (StreamId, Option<u64>);

pub fn position(group: &Group) -> Position {
    (group.last_delivered_id, group.entries_read)
}

impl<'a> Visit<'a> {
    /// Finds or creates the consumer.
    #[inline]
    pub fn begin(group: &mut Group, name: &'a [u8], now: Millis) -> Self {
        let (consumer, is_new) = group.consumers.greet(name, now);
        Self {
            name,
            consumer,
            is_new,
            position_before: group.last_delivered_id,
            time: now,
            delivered: SmallVec::new(),
            dropped: Ids::new(),
        }
    }

    /// Makes `id` pending with the consumer.
    #[inline]
    pub fn deliver(&mut self, group: &mut Group, id: StreamId, deliveries: i64) {
        group.assign(id, self.consumer, self.time, deliveries);
        self.delivered.push((id, deliveries));
    }

    /// Notes that the consumer is active, if it has been given anything so far.
    #[inline]
    pub fn note_activity(&self, group: &mut Group, now: Millis) {
        if !self.delivered.is_empty() {
            group.consumers[self.consumer].active = Some(now);
        }
    }

    /// Takes an id whose entry is gone out of the pending list.
    pub fn drop_pending(&mut self, group: &mut Group, id: StreamId) {
        if group.acknowledge(id) {
            self.dropped.push(id);
        }
    }

    pub fn dropped(&self) -> &[StreamId] {
        &self.dropped
    }

    /// Records it all, now that the group is at `position`.
    #[inline]
    pub fn end(&self, cx: &mut Cx<'_>, key: Key<'_>, group: &[u8], position: Position) {
        let (last_id, entries_read) = position;
        let has_moved = last_id != self.position_before;
        if self.is_new {
            cx.changed(key, Event::XGroupCreateConsumer);
            cx.effect(effect!["XGROUP", "CREATECONSUMER", key, group, self.name]);
        }
        if has_moved || !self.delivered.is_empty() || !self.dropped.is_empty() {
            cx.changed(key, Event::XBookkeeping);
        }
        for run in self.delivered.chunk_by(|a, b| a.1 == b.1) {
            let ids = run.iter().map(|&(id, _)| id.into());
            let options = effect!["TIME", self.time, "RETRYCOUNT", run[0].1, "FORCE", "JUSTID"];
            let claim = effect!["XCLAIM", key, group, self.name, "0"];
            cx.effect(claim.into_iter().chain(ids).chain(options));
        }
        if !self.dropped.is_empty() {
            let ids = self.dropped.iter().map(|&id| id.into());
            cx.effect(effect!["XACK", key, group].into_iter().chain(ids));
        }
        if has_moved {
            let read = entries_read.map_or(-1, |read| read.min(i64::MAX as u64) as i64);
            cx.effect(effect!["XGROUP", "SETID", key, group, last_id, "ENTRIESREAD", read]);
        }
    }
}
