//! Going through a table in small steps, in the order of its memory, to look at how keys are used.
//!
//! A point of a sweep is a fraction of the way through, so one point serves tables of any size.
//! Unlike a scan it hashes nothing, and it may miss or repeat a key if the table changes meanwhile.

use std::ops::Range;

use super::{Hasher, Place, Table};
use crate::Entry;

const POINT_BITS: u32 = 32;
/// The point at which a sweep has been through a whole table.
pub const SWEEP_END: u64 = 1 << POINT_BITS;
/// One step ends at the first segment after it has looked in this many groups of buckets.
const STEP_GROUPS: usize = 256;
/// Looking over the deadlines of a segment's groups costs as much as looking in this many.
const SEGMENT_COST_GROUPS: usize = 4;

impl Table {
    /// How many entries a whole sweep has to look at, leaving aside their neighbours.
    pub fn sweep_len(&self, only_expiring: bool) -> usize {
        match (only_expiring, self.deadlines.count) {
            (false, _) => self.len,
            (true, 0) => 0,
            (true, expiring) => expiring + self.with_expiring_fields(),
        }
    }

    /// Visits the entries between two `points`, or as many as take a short time, and gives the
    /// point that it reached. Where few keys expire, it passes over the others in large strides.
    #[inline]
    pub fn sweep(
        &mut self,
        points: Range<u64>,
        only_expiring: bool,
        mut visit: impl FnMut(Place, &Entry),
    ) -> u64 {
        // Scaled by this, the high bits of a point are a segment, and the low a point within that.
        let count = self.segments.len() as u64;
        let (start, end) = (points.start * count, points.end * count);
        let (mut index, mut cost) = ((start >> POINT_BITS) as usize, 0);
        loop {
            if only_expiring {
                index = self.earliest.next_marked(index).unwrap_or(self.segments.len());
            }
            let base = (index as u64) << POINT_BITS;
            if base >= end {
                return points.end;
            } else if cost >= STEP_GROUPS {
                return (base / count).max(points.start + 1);
            }
            let segment = &mut self.segments[index];
            let groups = segment.group_count() as u64;
            let [first, last] = [start, end].map(|point| {
                (point.saturating_sub(base).min(SWEEP_END) * groups).div_ceil(SWEEP_END) as usize
            });
            cost += SEGMENT_COST_GROUPS
                + segment.sweep(first..last, only_expiring, |within, entry| {
                    visit(Place::new(index, within), entry);
                });
            if only_expiring {
                self.earliest.set(index, segment.earliest());
            }
            index += 1;
        }
    }

    /// Removes the entry that is now at a `place` from an earlier sweep, if it `is_still_chosen`.
    #[inline]
    pub fn remove_if(
        &mut self,
        place: Place,
        hasher: &Hasher,
        is_still_chosen: impl FnOnce(&Entry) -> bool,
    ) -> Option<Entry> {
        let entry = self.segments.get(place.segment())?.try_get(place.within)?;
        let hash = is_still_chosen(entry).then(|| hasher.hash(entry.key()))?;

        Some(self.remove(hash, place, hasher))
    }
}
