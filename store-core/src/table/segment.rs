//! A small open-addressed table for one range of positions: the unit in which tables are resized.
//!
//! It is rebuilt a little larger at a time, not twice as large, so it is always
//! nearly full. It holds some hundreds of entries, so a rebuild takes microseconds.

use std::num::NonZeroU32;
use std::ops::Range;

use super::bucket::{Bucket, SLOTS};
use super::hash::{Hash, Hasher, POSITION_BITS};
use super::pieces::Pieces;
use crate::defrag::{Defragment, Progress, Walk};
use crate::{Entry, Millis, prefetch, short};

/// Entries per bucket above which a segment grows, and below which it shrinks.
const FULL_LOAD: usize = 6;
const SPARSE_LOAD: usize = 3;
/// A rebuilt segment has room for at least this fraction more.
const SLACK_DIVISOR: usize = 8;
/// Buckets that share one earliest deadline.
const GROUP_BUCKETS: usize = 2;
/// How many buckets ahead a pass over all entries prefetches.
const PREFETCH_BUCKETS: usize = 6;

/// Where an entry is, until the next insert or removal.
#[derive(Debug, Clone, Copy)]
pub struct Place(NonZeroU32);

/// It is one small number, so that a place in a table, or none, fits a register.
impl Place {
    #[inline(always)]
    fn new(bucket: usize, slot: usize) -> Self {
        Self(NonZeroU32::MIN | (bucket << 4 | slot << 1) as u32)
    }

    #[inline(always)]
    pub fn bucket(self) -> usize {
        self.0.get() as usize >> 4
    }

    #[inline(always)]
    pub fn slot(self) -> usize {
        self.0.get() as usize >> 1 & 7
    }
}

/// The buckets that a search will look in.
#[derive(Clone, Copy, Default)]
pub struct Probe<'a> {
    buckets: &'a [Bucket],
    /// The index of the first of those.
    home: u32,
    tag: u8,
}

impl<'a> Probe<'a> {
    /// Starts to load the first bucket, and the one that the search may run on to.
    #[inline]
    pub fn prefetch_buckets(self) {
        prefetch::for_read(self.buckets.as_ptr());
        prefetch::for_read(self.buckets.as_ptr().wrapping_add(1));
    }

    /// The entry that the search will most likely find, and its place.
    #[inline]
    pub fn likely_entry(self) -> Option<(&'a Entry, Place)> {
        for (bucket, index) in self.buckets.iter().zip(self.home as usize..).take(4) {
            if let Some(slot) = bucket.tagged(self.tag).next() {
                return Some((bucket.get(slot)?, Place::new(index, slot)));
            }
            if !bucket.has_overflowed() {
                break;
            }
        }
        None
    }
}

pub struct Segment {
    buckets: Pieces,
    len: u32,
    /// The low bits of a position, which differ within this segment.
    width: u32,
    /// For each group of buckets, a time that no deadline there precedes. Empty until one is set.
    earliest: Box<[Millis]>,
}

impl Segment {
    /// An empty segment for about `len` entries, whose positions agree in their first `depth` bits.
    pub fn with_room_for(depth: u32, len: usize) -> Self {
        let room = len + len / SLACK_DIVISOR + 1;
        Self {
            buckets: Pieces::with_room_for(room.div_ceil(FULL_LOAD)),
            len: 0,
            width: POSITION_BITS - depth,
            earliest: Box::default(),
        }
    }

    /// Such a segment, with its `entries`.
    pub fn build(depth: u32, entries: Vec<(Hash, Entry)>) -> Self {
        let mut segment = Self::with_room_for(depth, entries.len());
        for (hash, entry) in entries {
            let deadline = entry.next_deadline();
            let place = segment.insert(hash, entry);
            if let Some(deadline) = deadline {
                segment.note_deadline(place, deadline);
            }
        }
        segment
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len as usize
    }

    #[inline]
    pub fn bucket_count(&self) -> usize {
        self.buckets.len()
    }

    pub fn depth(&self) -> u32 {
        POSITION_BITS - self.width
    }

    /// Its memory, divided among its entries, of which it must have one.
    pub fn bytes_per_entry(&self) -> usize {
        (self.own_bytes() + self.len as usize / 2) / self.len as usize
    }

    /// Its memory, without that of its entries.
    pub fn own_bytes(&self) -> usize {
        size_of::<Self>() + self.buckets.heap_bytes() + size_of_val(&*self.earliest)
    }

    /// Takes out every entry, with its hash, and frees the buckets for the next segment to use.
    pub fn drain(&mut self, hasher: &Hasher) -> Vec<(Hash, Entry)> {
        let mut entries = Vec::with_capacity(self.len as usize);
        for index in 0..self.buckets.len() {
            self.prefetch_ahead_of(index);
            for entry in self.buckets[index].take_all() {
                entries.push((hasher.hash(entry.key()), entry));
            }
        }
        (self.len, self.buckets) = (0, Pieces::default());
        entries
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.len as usize >= self.buckets.len() * FULL_LOAD
    }

    #[inline]
    pub fn is_sparse(&self) -> bool {
        (self.len as usize) < (self.buckets.len() - 1) * SPARSE_LOAD
    }

    #[inline(always)]
    pub fn find(&self, hash: Hash, key: &[u8]) -> Option<Place> {
        self.find_by(hash, |entry| short::same(entry.key(), key))
    }

    /// Whether a search for `hash` would have any key to compare.
    #[inline]
    pub fn has_tag_of(&self, hash: Hash) -> bool {
        self.find_by(hash, |_| true).is_some()
    }

    #[inline(always)]
    fn find_by(&self, hash: Hash, is_wanted: impl Fn(&Entry) -> bool) -> Option<Place> {
        let mut index = self.home(hash.position());
        for _ in 0..self.buckets.len() {
            let bucket = &self.buckets[index];
            for slot in bucket.tagged(hash.tag()) {
                if bucket.get(slot).is_some_and(&is_wanted) {
                    return Some(Place::new(index, slot));
                }
            }
            if !bucket.has_overflowed() {
                break;
            }
            index = self.after(index);
        }
        None
    }

    /// Whether `key` is at `place`, which may be out of date or of another segment.
    #[inline(always)]
    pub fn has_at(&self, place: Place, key: &[u8]) -> bool {
        self.try_get(place).is_some_and(|entry| short::same(entry.key(), key))
    }

    /// The entry at a place that may be out of date.
    #[inline(always)]
    pub fn try_get(&self, place: Place) -> Option<&Entry> {
        self.buckets.get(place.bucket())?.get(place.slot())
    }

    #[inline(always)]
    pub fn get(&self, place: Place) -> &Entry {
        self.buckets[place.bucket()].get(place.slot()).expect("a place holds an entry")
    }

    #[inline(always)]
    pub fn get_mut(&mut self, place: Place) -> &mut Entry {
        self.buckets[place.bucket()].get_mut(place.slot()).expect("a place holds an entry")
    }

    /// Adds an entry whose key is not here to a segment that is not full.
    #[inline(always)]
    pub fn insert(&mut self, hash: Hash, entry: Entry) -> Place {
        self.len += 1;
        let mut index = self.home(hash.position());
        loop {
            let bucket = &mut self.buckets[index];
            if let Some(slot) = bucket.free_slot() {
                bucket.put(slot, hash.tag(), entry);
                return Place::new(index, slot);
            }
            bucket.add_overflow();
            index = self.after(index);
        }
    }

    #[inline]
    pub fn remove(&mut self, hash: Hash, place: Place) -> Entry {
        self.len -= 1;
        let mut index = self.home(hash.position());
        while index != place.bucket() {
            self.buckets[index].remove_overflow();
            index = self.after(index);
        }
        self.buckets[index].take(place.slot()).expect("a place holds an entry")
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        (0..self.buckets.len()).flat_map(|index| {
            self.prefetch_ahead_of(index);
            self.buckets[index].entries()
        })
    }

    /// An entry, each as likely as any other.
    pub fn random(&self, rng: &mut fastrand::Rng) -> Option<&Entry> {
        let draw = || self.buckets[rng.usize(..self.buckets.len())].get(rng.usize(..SLOTS));
        std::iter::repeat_with(draw).take_while(|_| self.len > 0).flatten().next()
    }

    /// For each bucket, a bit for each slot whose entry `is_chosen`.
    pub fn choose(&self, mut is_chosen: impl FnMut(&Entry) -> bool) -> Box<[u8]> {
        let bits_of = |index| {
            let bucket: &Bucket = &self.buckets[index];
            let chosen = (0..SLOTS).filter(|&slot| bucket.get(slot).is_some_and(&mut is_chosen));
            chosen.map(|slot| 1 << slot).sum::<u8>()
        };
        (0..self.buckets.len()).map(bits_of).collect()
    }

    /// The entries of one bucket whose slots have their bit in `chosen`.
    #[inline]
    pub fn chosen_mut(&mut self, bucket: usize, chosen: u8) -> impl Iterator<Item = &mut Entry> {
        let slots = self.buckets[bucket].slots_mut().enumerate();
        slots.filter_map(move |(slot, entry)| entry.filter(|_| chosen & 1 << slot != 0))
    }

    /// Starts to load the whole entries that a pass from bucket `first`, now at `index`, meets next.
    #[inline]
    pub fn prefetch_values_ahead(&self, first: usize, index: usize) {
        const AHEAD: usize = PREFETCH_BUCKETS / 2;
        self.buckets.get(index + 3 * AHEAD).inspect(|&bucket| prefetch::for_read(bucket));
        let from = if index == first { first } else { index + AHEAD };
        self.entries_in(from..self.buckets.len().min(index + AHEAD + 1)).for_each(Entry::prefetch);
    }

    /// Visits the entries whose positions run from `from` to the position returned: about
    /// `count` of them, or fewer where the segment ends.
    pub fn scan<'a>(
        &'a self,
        from: u64,
        count: usize,
        hasher: &Hasher,
        mut visit: impl FnMut(&'a Entry),
    ) -> u64 {
        let (first, total) = (self.home(from), self.buckets.len());
        let end = total.min(first + count.div_ceil(FULL_LOAD).clamp(1, total));
        let start_of_segment = from >> self.width << self.width;
        let to = start_of_segment + ((end as u64) << self.width).div_ceil(total as u64);
        self.entries_in(first..end).for_each(Entry::prefetch);
        for index in first..first + total {
            let bucket = &self.buckets[if index < total { index } else { index - total }];
            for entry in bucket.entries() {
                if (from..to).contains(&hasher.hash(entry.key()).position()) {
                    visit(entry);
                }
            }
            if index + 1 >= end && !bucket.has_overflowed() {
                break;
            }
        }
        to
    }

    /// Records that the entry at `place` falls due at `deadline`.
    #[inline]
    pub fn note_deadline(&mut self, place: Place, deadline: Millis) {
        if self.earliest.is_empty() {
            self.earliest = vec![Millis::NEVER; self.buckets.len().div_ceil(GROUP_BUCKETS)].into();
        }
        let earliest = &mut self.earliest[place.bucket() / GROUP_BUCKETS];
        *earliest = deadline.min(*earliest);
    }

    /// A time that no deadline here precedes.
    pub fn earliest(&self) -> Millis {
        self.earliest.iter().copied().min().unwrap_or(Millis::NEVER)
    }

    /// Finds every entry that is due or has a field that is, looking only in the groups that may
    /// hold one. It forgets their deadlines, so the caller must note those of any that it keeps.
    pub fn find_due(&mut self, now: Millis) -> Vec<Place> {
        let mut due = Vec::new();
        for group in 0..self.earliest.len() {
            if !self.earliest[group].is_due(now) {
                continue;
            }
            let buckets =
                group * GROUP_BUCKETS..self.buckets.len().min((group + 1) * GROUP_BUCKETS);
            let entries = self.entries_in(buckets.clone());
            entries
                .filter(|entry| entry.has_deadline() || entry.may_have_field_deadline())
                .for_each(Entry::prefetch);
            let mut earliest = Millis::NEVER;
            for place in
                buckets.flat_map(|bucket| (0..SLOTS).map(move |slot| Place::new(bucket, slot)))
            {
                match self.buckets[place.bucket()].get(place.slot()).and_then(Entry::next_deadline)
                {
                    Some(deadline) if deadline.is_due(now) => due.push(place),
                    Some(deadline) => earliest = earliest.min(deadline),
                    None => {}
                }
            }
            self.earliest[group] = earliest;
        }
        due
    }

    pub fn group_count(&self) -> usize {
        self.buckets.len().div_ceil(GROUP_BUCKETS)
    }

    /// Visits the entries of some `groups` of buckets, and says how many groups it looked in. If it
    /// is to visit `only_expiring` keys, it makes the deadlines that it knows of those groups exact.
    #[inline]
    pub fn sweep(
        &mut self,
        groups: Range<usize>,
        only_expiring: bool,
        mut visit: impl FnMut(Place, &Entry),
    ) -> usize {
        let (buckets, earliest) = (&self.buckets, &mut self.earliest);
        let buckets_of =
            |group| group * GROUP_BUCKETS..buckets.len().min((group + 1) * GROUP_BUCKETS);
        let is_wanted = |entry: &Entry| !only_expiring || entry.has_deadline();
        let may_have_any = |earliest: &[Millis], group: usize| {
            !only_expiring || earliest.get(group).is_some_and(|&at| at != Millis::NEVER)
        };
        let mut looked_in = 0;
        for group in groups.clone().filter(|&group| may_have_any(earliest, group)) {
            let entries = buckets_of(group).flat_map(|index| buckets[index].entries());
            entries.filter(|entry| is_wanted(entry)).for_each(Entry::prefetch_header);
            looked_in += 1;
        }
        for group in groups {
            if !may_have_any(earliest, group) {
                continue;
            }
            let mut first = Millis::NEVER;
            for index in buckets_of(group) {
                let bucket = &buckets[index];
                for (slot, entry) in (0..SLOTS).filter_map(|slot| Some((slot, bucket.get(slot)?))) {
                    if only_expiring {
                        first = first.min(entry.next_deadline().unwrap_or(Millis::NEVER));
                    }
                    if is_wanted(entry) {
                        visit(Place::new(index, slot), entry);
                    }
                }
            }
            if only_expiring {
                earliest[group] = first;
            }
        }
        looked_in
    }

    /// The buckets in which a search for `hash` will look, as far as they are adjacent.
    #[inline]
    pub fn probe(&self, hash: Hash) -> Probe<'_> {
        let home = self.home(hash.position());
        Probe { buckets: self.buckets.run_from(home), home: home as u32, tag: hash.tag() }
    }

    fn entries_in(&self, buckets: Range<usize>) -> impl Iterator<Item = &Entry> {
        buckets.flat_map(|index| self.buckets[index].entries())
    }

    #[inline]
    fn prefetch_ahead_of(&self, index: usize) {
        let from = if index == 0 { 0 } else { index + PREFETCH_BUCKETS };
        for ahead in from..self.buckets.len().min(index + PREFETCH_BUCKETS + 1) {
            self.buckets[ahead].entries().for_each(Entry::prefetch_key);
        }
    }

    /// The bucket where `position` belongs. It rises with the position.
    #[inline]
    fn home(&self, position: u64) -> usize {
        let fraction = position << (u64::BITS - self.width);
        ((u128::from(fraction) * self.buckets.len() as u128) >> u64::BITS) as usize
    }

    #[inline]
    fn after(&self, index: usize) -> usize {
        if index + 1 == self.buckets.len() { 0 } else { index + 1 }
    }
}

impl Defragment for Segment {
    fn defragment(&mut self, walk: &mut Walk<'_>) -> Progress {
        self.buckets.defragment(walk)?;
        walk.block(&mut self.earliest);
        Progress::Continue(())
    }
}
