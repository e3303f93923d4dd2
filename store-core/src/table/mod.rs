//! The keys of one database in one shard: a hash table that never rehashes more than a segment.

mod bucket;
mod bulk;
mod deadline_tree;
mod hash;
mod owing;
mod pieces;
mod segment;
mod sweep;
mod tally;

use deadline_tree::DeadlineTree;
pub use hash::{Hash, Hasher, POSITION_BITS, SHARD_BITS};
use owing::Owing;
use segment::Segment;
pub use sweep::SWEEP_END;
pub use tally::LengthClass;
use tally::Tally;

use crate::defrag::{Defragment, Progress, Walk};
use crate::linear::{self, MeanLen};
use crate::{Entry, ExpiredFields, Millis, Stamp};

/// Tests use small segments, so that short runs split and merge often.
const MEAN_LEN: MeanLen = MeanLen(if cfg!(test) { 24 } else { 768 });
/// The fields of hashes that one step of expiry looks at.
const EXPIRY_STEP_FIELDS: usize = 2048;

/// Something that was removed for being due.
#[derive(Debug)]
pub enum Expired {
    /// A key, with its value.
    Key(Entry),
    /// Fields of a hash.
    Fields(ExpiredFields),
}

/// Where an entry is, until the next insert or removal.
#[derive(Debug, Clone, Copy)]
pub struct Place {
    segment: u32,
    within: segment::Place,
}

impl Place {
    #[inline(always)]
    fn new(segment: usize, within: segment::Place) -> Self {
        Self { segment: segment as u32, within }
    }

    #[inline(always)]
    fn segment(self) -> usize {
        self.segment as usize
    }
}

/// The path of a search that is still to come, for loading it ahead of time.
#[derive(Clone, Copy, Default)]
pub struct Probe<'a> {
    segment: usize,
    within: segment::Probe<'a>,
}

impl<'a> Probe<'a> {
    #[inline]
    pub fn prefetch_buckets(self) {
        self.within.prefetch_buckets();
    }

    /// The entry that the search will most likely find, and its place.
    #[inline]
    pub fn likely_entry(self) -> Option<(&'a Entry, Place)> {
        self.within.likely_entry().map(|(entry, place)| (entry, Place::new(self.segment, place)))
    }
}

/// The fields that most commands use come first, to share a cache line with the shard's lock.
#[derive(Default)]
#[repr(C)]
pub struct Table {
    segments: Vec<Segment>,
    len: usize,
    owing: Option<Box<Owing>>,
    deadlines: DeadlineTotals,
    earliest: DeadlineTree,
    tally: Tally,
}

/// How many keys have a deadline, and enough to work out the mean of those deadlines.
#[derive(Default)]
struct DeadlineTotals {
    count: usize,
    wrapping_sum: i64,
}

impl DeadlineTotals {
    /// Later deadlines count as this one (in 2109), which keeps a sum of lifetimes in range.
    const FAR: i64 = 1 << 42;

    #[inline]
    fn replace(&mut self, old: Option<Millis>, new: Option<Millis>) {
        let term = |deadline: Option<Millis>| deadline.map_or(0, |at| at.0.clamp(0, Self::FAR));
        self.count = self.count + usize::from(new.is_some()) - usize::from(old.is_some());
        self.wrapping_sum = self.wrapping_sum.wrapping_add(term(new) - term(old));
    }
}

impl Table {
    pub fn len(&self) -> usize {
        self.len
    }

    /// How many keys have a deadline, and the sum of the milliseconds that they have left.
    pub fn expiring(&self, now: Millis) -> (usize, i64) {
        let DeadlineTotals { count, wrapping_sum } = self.deadlines;
        (count, wrapping_sum.wrapping_sub(now.0.wrapping_mul(count as i64)))
    }

    /// How many hashes have a field with a deadline.
    pub fn with_expiring_fields(&self) -> usize {
        self.tally.count(LengthClass::EXPIRING_FIELDS)
    }

    /// The classes of length that have keys, in no order, and how many.
    pub fn lengths(&self) -> impl Iterator<Item = (LengthClass, usize)> {
        self.tally.lengths()
    }

    /// Moves a key between classes. Whoever changes an entry's type or length must call it.
    #[inline(always)]
    pub fn recount(&mut self, from: LengthClass, to: LengthClass) {
        self.tally.shift(from, to);
    }

    /// Like [`Self::find`], but looks first at a place where the key may be.
    #[inline(always)]
    pub fn find_from(&self, guess: Option<Place>, hash: Hash, key: &[u8]) -> Option<Place> {
        if let Some(place) = guess
            && let Some(segment) = self.segments.get(place.segment())
            && segment.has_at(place.within, key)
        {
            return guess;
        }
        self.find(hash, key)
    }

    #[inline(never)]
    pub fn find(&self, hash: Hash, key: &[u8]) -> Option<Place> {
        let segment = self.segment_of(hash.position());
        Some(Place::new(segment, self.segments.get(segment)?.find(hash, key)?))
    }

    #[inline(always)]
    pub fn get(&self, place: Place) -> &Entry {
        self.segments[place.segment()].get(place.within)
    }

    /// Its memory, without that of its entries.
    pub fn own_bytes(&self) -> usize {
        self.segments.iter().map(|segment| segment.own_bytes()).sum()
    }

    /// The table's own memory for each entry in the segment of `place`.
    pub fn bytes_per_entry(&self, place: Place) -> usize {
        self.segments[place.segment()].bytes_per_entry()
    }

    /// For changes to anything but deadlines, which go through [`Self::update`].
    #[inline(always)]
    pub fn get_mut(&mut self, place: Place) -> &mut Entry {
        self.before_write(place);
        self.segments[place.segment()].get_mut(place.within)
    }

    /// Records a use, which to a snapshot is no change.
    #[inline(always)]
    pub fn restamp(&mut self, place: Place, change: impl FnOnce(Stamp) -> Stamp) {
        let entry = self.segments[place.segment()].get_mut(place.within);
        entry.set_stamp(change(entry.stamp()));
    }

    /// Changes an entry in any way but its key.
    #[inline(always)]
    pub fn update<R>(&mut self, place: Place, change: impl FnOnce(&mut Entry) -> R) -> R {
        let entry = self.get_mut(place);
        let (old, old_field) = (entry.deadline(), entry.field_deadline());
        let result = change(entry);
        let (new, new_field) = (entry.deadline(), entry.field_deadline());
        self.note_deadline(place, old, new);
        self.note_field_deadline(place, old_field, new_field);
        result
    }

    /// Adds an entry whose key is not here.
    pub fn insert(&mut self, hash: Hash, entry: Entry, hasher: &Hasher) -> Place {
        self.insert_as(LengthClass::of(&entry), hash, entry, hasher)
    }

    /// Like [`Self::insert`], but counts it under `class`, as for a value that is yet to be written.
    pub fn insert_as(
        &mut self,
        class: LengthClass,
        hash: Hash,
        entry: Entry,
        hasher: &Hasher,
    ) -> Place {
        self.tally.add(class, 1);
        let mut segment = self.segment_of(hash.position());
        let target_len = self.segments.get(segment).map_or(0, Segment::len);
        if MEAN_LEN.should_split(self.len, self.segments.len(), target_len) {
            self.split(hasher);
            segment = self.segment_of(hash.position());
        }
        if self.segments[segment].is_full() {
            self.resize(segment, hasher);
        }
        let (deadline, field_deadline) = (entry.deadline(), entry.field_deadline());
        let place = Place::new(segment, self.segments[segment].insert(hash, entry));
        self.len += 1;
        self.after_insert(place);
        self.note_deadline(place, None, deadline);
        self.note_field_deadline(place, None, field_deadline);
        place
    }

    pub fn remove(&mut self, hash: Hash, place: Place, hasher: &Hasher) -> Entry {
        self.remove_as(LengthClass::of(self.get(place)), hash, place, hasher)
    }

    /// Like [`Self::remove`], for an entry that is counted under `class`, whatever it shows.
    #[inline(never)]
    pub fn remove_as(
        &mut self,
        class: LengthClass,
        hash: Hash,
        place: Place,
        hasher: &Hasher,
    ) -> Entry {
        let entry = self.take(class, hash, place);
        self.shrink(place.segment(), hasher);
        entry
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.segments.iter().flat_map(Segment::entries)
    }

    /// An entry, each about as likely as any other.
    pub fn random(&self, rng: &mut fastrand::Rng) -> Option<&Entry> {
        let first = self.segment_of(rng.u64(..1 << POSITION_BITS));
        let (earlier, later) = self.segments.split_at_checked(first)?;
        later.iter().chain(earlier).find_map(|segment| segment.random(rng))
    }

    /// Visits about `count` entries, from position `from` on, and gives the position to go on
    /// from, if any. A key that is there from the first call to the last is visited exactly once.
    pub fn scan<'a>(
        &'a self,
        from: u64,
        count: usize,
        hasher: &Hasher,
        visit: impl FnMut(&'a Entry),
    ) -> Option<u64> {
        let next = self.segments.get(self.segment_of(from))?.scan(from, count, hasher, visit);
        (next >> POSITION_BITS == 0).then_some(next)
    }

    /// A time that no deadline here precedes.
    pub fn earliest(&self) -> Millis {
        self.earliest.earliest()
    }

    /// Removes the due entries, and some due fields, of the segment that has the earliest.
    pub fn remove_some_due(
        &mut self,
        now: Millis,
        hasher: &Hasher,
        mut removed: impl FnMut(Expired),
    ) {
        let Some(segment) = self.earliest.first_due(now) else { return };
        let mut budget = EXPIRY_STEP_FIELDS;
        for within in self.segments[segment].find_due(now) {
            let place = Place::new(segment, within);
            let is_key_due = self.get(place).is_due(now);
            if !is_key_due && budget > 0 {
                let old = LengthClass::of(self.get(place));
                let fields = self.update(place, |entry| entry.expire_fields(now, &mut budget));
                self.tally.shift(old, LengthClass::of(self.get(place)));
                fields.map(Expired::Fields).into_iter().for_each(&mut removed);
            }
            let entry = self.get(place);
            if is_key_due || entry.is_empty_hash() {
                let entry = self.take(LengthClass::of(entry), hasher.hash(entry.key()), place);
                is_key_due.then(|| removed(Expired::Key(entry)));
            } else if let Some(next) = entry.next_deadline() {
                self.segments[segment].note_deadline(within, next);
            }
        }
        self.earliest.set(segment, self.segments[segment].earliest());
        self.shrink(segment, hasher);
    }

    /// Starts to load what [`Self::probe`] reads first.
    #[inline]
    pub fn prefetch_segment(&self, hash: Hash) {
        if let Some(segment) = self.segments.get(self.segment_of(hash.position())) {
            crate::prefetch::all_of(segment);
        }
    }

    #[inline]
    pub fn probe(&self, hash: Hash) -> Option<Probe<'_>> {
        let segment = self.segment_of(hash.position());
        Some(Probe { segment, within: self.segments.get(segment)?.probe(hash) })
    }

    /// Removes an entry, and leaves the others in their places.
    #[inline]
    fn take(&mut self, class: LengthClass, hash: Hash, place: Place) -> Entry {
        self.tally.add(class, -1);
        self.before_write(place);
        let entry = self.segments[place.segment()].remove(hash, place.within);
        self.len -= 1;
        self.deadlines.replace(entry.deadline(), None);
        self.note_field_deadline(place, entry.field_deadline(), None);
        entry
    }

    #[inline(always)]
    fn note_deadline(&mut self, place: Place, old: Option<Millis>, new: Option<Millis>) {
        if old == new {
            return;
        }
        self.deadlines.replace(old, new);
        self.lower_earliest(place, old, new);
    }

    #[inline(always)]
    fn note_field_deadline(&mut self, place: Place, old: Option<Millis>, new: Option<Millis>) {
        if old != new {
            let class = |deadline: Option<Millis>| {
                deadline.map_or(LengthClass::NONE, |_| LengthClass::EXPIRING_FIELDS)
            };
            self.tally.shift(class(old), class(new));
            self.lower_earliest(place, old, new);
        }
    }

    /// The recorded times are only lower bounds, so putting a deadline off needs no change.
    #[inline(always)]
    fn lower_earliest(&mut self, place: Place, old: Option<Millis>, new: Option<Millis>) {
        if let Some(new) = new.filter(|&new| old.is_none_or(|old| new < old)) {
            self.segments[place.segment()].note_deadline(place.within, new);
            self.earliest.lower(place.segment(), new);
        }
    }

    #[inline]
    fn segment_of(&self, position: u64) -> usize {
        linear::segment_of(position << (u64::BITS - POSITION_BITS), self.segments.len())
    }

    #[cold]
    fn resize(&mut self, index: usize, hasher: &Hasher) {
        let entries = self.drain(index, hasher);
        self.install(index, self.segments[index].depth(), entries);
    }

    #[cold]
    fn split(&mut self, hasher: &Hasher) {
        let node = self.segments.len();
        if node == 0 {
            self.segments.reserve_exact(1);
            return self.install(0, 0, Vec::new());
        }
        let (index, depth) = (linear::next_to_split(node), node.ilog2() + 1);
        let is_lower = |(hash, _): &(Hash, _)| hash.position() >> (POSITION_BITS - depth) & 1 == 0;
        let mut upper = self.drain(index, hasher);
        let mut lower = Vec::with_capacity(upper.len());
        lower.extend(upper.extract_if(.., |entry| is_lower(entry)));
        self.install(index, depth, lower);
        self.install(node, depth, upper);
    }

    #[inline]
    fn shrink(&mut self, index: usize, hasher: &Hasher) {
        if self.segments[index].is_sparse() {
            self.resize(index, hasher);
        }
        for _ in 0..MEAN_LEN.merges(self.len, self.segments.len(), |at| self.segments[at].len()) {
            self.merge(hasher);
        }
    }

    /// Undoes the last split.
    #[cold]
    fn merge(&mut self, hasher: &Hasher) {
        let node = self.segments.len() - 1;
        let mut upper = self.drain(node, hasher);
        self.segments.pop();
        self.earliest.set(node, Millis::NEVER);
        let mut entries = self.drain(linear::next_to_split(node), hasher);
        entries.append(&mut upper);
        self.install(linear::next_to_split(node), node.ilog2(), entries);
        if node < self.segments.capacity() / 4 {
            self.segments.shrink_to(2 * node);
        }
    }

    /// Empties a segment, whose entries must then be installed.
    fn drain(&mut self, index: usize, hasher: &Hasher) -> Vec<(Hash, Entry)> {
        self.before_drain(index);
        self.segments[index].drain(hasher)
    }

    /// Builds the segment at `index`, which is in the table or just past its end.
    fn install(&mut self, index: usize, depth: u32, entries: Vec<(Hash, Entry)>) {
        let segment = Segment::build(depth, entries);
        self.earliest.set(index, segment.earliest());
        match self.segments.get_mut(index) {
            Some(old) => *old = segment,
            None => self.segments.push(segment),
        }
        self.after_install(index);
    }
}

impl Defragment for Table {
    fn defragment(&mut self, walk: &mut Walk<'_>) -> Progress {
        walk.all(&mut self.segments)?;
        walk.block(&mut self.segments);
        Progress::Continue(())
    }
}

#[cfg(test)]
mod tests;
