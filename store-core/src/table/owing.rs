//! Which entries a table still owes to a snapshot: a bit for each slot, kept beside the table and
//! only while the snapshot runs.

use std::collections::VecDeque;
use std::sync::Arc;

use ahash::AHashSet;

use super::segment::{self, Segment};
use super::{Place, Table};
use crate::snapshot::{Handed, Handover};
use crate::{DbIndex, Entry, Saved};

/// The walk copies about this much under one hold of the lock.
const STEP_BYTES: usize = if cfg!(test) { 500 } else { 64 * 1024 };

pub struct Owing {
    /// The table's database when the snapshot began.
    db: DbIndex,
    epoch: u64,
    handover: Arc<Handover>,
    /// For each segment, a byte for each bucket. A segment without bytes owes every entry, and a
    /// bucket past the last byte owes none.
    marks: Vec<Option<Box<[u8]>>>,
    /// The segments before this one owe nothing.
    next_segment: usize,
    /// The addresses of owed entries that are on their way to a rebuilt segment.
    moving: AHashSet<usize>,
}

impl Owing {
    fn marks_mut(&mut self, segment: usize) -> &mut Option<Box<[u8]>> {
        if segment >= self.marks.len() {
            self.marks.resize(segment + 1, None);
        }
        &mut self.marks[segment]
    }

    /// Says whether the entry at `place` was owed, which from now on it is not.
    #[inline]
    fn settle(&mut self, index: usize, segment: &Segment, place: segment::Place) -> bool {
        if index < self.next_segment {
            return false;
        }
        let all_owed = || vec![u8::MAX; segment.bucket_count()].into();
        let marks = self.marks_mut(index).get_or_insert_with(all_owed);
        let Some(mark) = marks.get_mut(place.bucket()) else { return false };
        let was_owed = *mark & 1 << place.slot() != 0;
        *mark &= !(1 << place.slot());
        was_owed
    }
}

fn address(entry: &Entry) -> usize {
    entry.key().as_ptr().addr()
}

impl Table {
    /// Owes every entry to the snapshot of `epoch`.
    pub fn start_owing(&mut self, db: DbIndex, epoch: u64, handover: &Arc<Handover>) {
        self.owing = (self.len > 0).then(|| {
            let (handover, (marks, moving)) = (handover.clone(), Default::default());
            Box::new(Owing { db, epoch, handover, marks, next_segment: 0, moving })
        });
    }

    /// Whether a running snapshot may still need something from here.
    pub fn is_owing(&self) -> bool {
        self.owing.as_ref().is_some_and(|owing| owing.handover.is_open(owing.epoch))
    }

    /// One step of the snapshot's walk.
    pub fn hand_over_some(&mut self, out: &mut VecDeque<Handed>) {
        let Some(owing) = &mut self.owing else { return };
        let index = owing.next_segment;
        let Some(segment) = self.segments.get_mut(index) else { return self.owing = None };
        let (mut bytes, buckets) = (0, segment.bucket_count());
        let marks = owing.marks_mut(index).take();
        let mut marks = marks.unwrap_or_else(|| vec![u8::MAX; buckets].into());
        let first = marks.iter().position(|&mark| mark != 0).unwrap_or(marks.len());
        for bucket in first..marks.len() {
            segment.prefetch_values_ahead(first, bucket);
            let mark = std::mem::take(&mut marks[bucket]);
            for entry in segment.chosen_mut(bucket, mark) {
                let saved = Saved::of(entry, &owing.handover);
                bytes += match &saved {
                    Saved::Whole(entry) => entry.heap_bytes(),
                    Saved::Collection(_) => STEP_BYTES,
                };
                out.push_back(Handed { db: owing.db, saved, retained_bytes: 0 });
            }
            if bytes >= STEP_BYTES {
                return owing.marks[index] = Some(marks);
            }
        }
        owing.marks[index] = Some(Box::default());
        owing.next_segment += 1;
    }

    /// Hands over the entry at `place` if it is owed. It is about to change.
    #[inline(always)]
    pub(super) fn before_write(&mut self, place: Place) {
        if self.owing.is_some() {
            self.hand_over(place);
        }
    }

    #[cold]
    fn hand_over(&mut self, place: Place) {
        let segment = &mut self.segments[place.segment()];
        let Some(owing) = self.owing.as_mut().filter(|it| it.handover.is_open(it.epoch)) else {
            return self.owing = None;
        };
        if owing.settle(place.segment(), segment, place.within) {
            let saved = Saved::of(segment.get_mut(place.within), &owing.handover);
            owing.handover.push(owing.epoch, owing.db, saved);
        }
    }

    /// The entry at `place` is newer than any snapshot.
    #[inline(always)]
    pub(super) fn after_insert(&mut self, place: Place) {
        if let Some(owing) = &mut self.owing {
            owing.settle(place.segment(), &self.segments[place.segment()], place.within);
        }
    }

    /// Remembers which entries of a segment are owed, before they are moved out of it.
    pub(super) fn before_drain(&mut self, index: usize) {
        let Some(owing) = &mut self.owing else { return };
        let (segment, marks) = (&mut self.segments[index], owing.marks_mut(index).take());
        for bucket in 0..marks.as_ref().map_or(segment.bucket_count(), |marks| marks.len()) {
            let mark = marks.as_ref().map_or(u8::MAX, |marks| marks[bucket]);
            owing.moving.extend(segment.chosen_mut(bucket, mark).map(|entry| address(entry)));
        }
    }

    /// Marks the owed entries of a segment that was just built.
    pub(super) fn after_install(&mut self, index: usize) {
        let Some(owing) = &mut self.owing else { return };
        let mut marks = Box::default();
        if !owing.moving.is_empty() {
            marks = self.segments[index].choose(|entry| owing.moving.remove(&address(entry)));
            owing.next_segment = owing.next_segment.min(index);
        }
        if owing.moving.is_empty() {
            owing.moving = AHashSet::new();
        }
        *owing.marks_mut(index) = Some(marks);
    }
}
