//! The table behind large hashes and sets: records packed end to end, in the order of their hashes.
//!
//! ```text
//! table    pages, each for an aligned range of hashes; clones share them
//! page     up to 64 segments, which divide its range evenly
//! segment  one allocation, and one cache line that says where each of its 16 buckets ends
//! bucket   two or three records
//! ```
//!
//! A record costs no pointer and no allocation, and a lookup reads one line of the index and then
//! the bucket. Pages split and merge by their own load, not by the table's as the keyspace's
//! segments do: deleting in scan order leaves one end of the range as dense as ever, and packed
//! segments must stay short there too.

mod build;
mod loose;
mod page;
mod record;
mod segment;

use arrayvec::ArrayVec;
pub(crate) use build::TableBuilder;
use page::PAGE_SEGMENTS;
pub(crate) use page::Page;
pub use record::Record;
use segment::{SEGMENT_MAX_LEN, Span};

use crate::defrag::{Defragment, Progress, Walk};
use crate::table::Hasher;
use crate::{Element, Millis};

/// A cursor is a hash without these low bits, so clients can keep it in a floating-point number.
const CURSOR_SHIFT: u32 = 12;
/// The buckets that a step of a scan may look at for each record that it was asked for.
const SCAN_BUCKETS_PER_RECORD: usize = 64;

/// Records with distinct names, in no order that a user could predict.
#[derive(Debug, Clone)]
pub struct RecordTable {
    /// Each table has its own key, or copying one into another would fill it from one end.
    hasher: Hasher,
    /// In order, and covering every hash.
    pages: Vec<Page>,
    /// For each of 2^n equal ranges of hashes, the first page that holds any of it.
    guide: Box<[u32]>,
    len: usize,
    /// How many records have a deadline, and a time that none of those precedes.
    expiring: usize,
    earliest: Millis,
}

/// Where a record is or would be, until the table next changes.
#[derive(Debug, Clone, Copy)]
pub struct Place {
    hash: u64,
    page: usize,
    span: Span,
}

/// A lookup whose index line is on its way.
#[derive(Clone, Copy)]
pub(crate) struct Lookup<'a> {
    page: &'a Page,
    hash: u64,
}

impl Lookup<'_> {
    /// Reads the index line, and starts to load the bucket.
    #[inline]
    pub fn prefetch_bucket(self) {
        self.page.prefetch(self.hash);
    }
}

impl Default for RecordTable {
    fn default() -> Self {
        Self::with_hasher(Hasher::default())
    }
}

/// Reading.
impl RecordTable {
    fn with_hasher(hasher: Hasher) -> Self {
        let (pages, guide) = (vec![Page::empty()], [0].into());
        Self { hasher, pages, guide, len: 0, expiring: 0, earliest: Millis::NEVER }
    }

    pub(crate) fn into_pages(self) -> Vec<Page> {
        self.pages
    }

    /// How many records there are.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The record called `name`.
    #[inline]
    pub fn get(&self, name: Element<'_>) -> Option<Record<'_>> {
        self.at(self.find(name))
    }

    /// Whether a record is called `name`.
    #[inline]
    pub fn contains(&self, name: Element<'_>) -> bool {
        self.find(name).span.is_record()
    }

    /// Looks `name` up, once for a read and a write.
    #[inline]
    pub fn find(&self, name: Element<'_>) -> Place {
        let hash = record::hash_of(name, &self.hasher);
        let page = self.page_of(hash);
        Place { hash, page, span: self.pages[page].find(hash, name) }
    }

    /// The record at `place`, if there is one.
    #[inline]
    pub fn at(&self, place: Place) -> Option<Record<'_>> {
        place.span.is_record().then(|| self.pages[place.page].record(place.span))
    }

    /// Starts to load the index line of `name`, so that the misses of several lookups overlap.
    #[inline(always)]
    pub(crate) fn start_lookup(&self, name: Element<'_>) -> Lookup<'_> {
        let hash = record::hash_of(name, &self.hasher);
        let page = &self.pages[self.page_of(hash)];
        page.prefetch_index(hash);
        Lookup { page, hash }
    }

    /// Says for each of `names` whether a record has it. The lookups go in step, so that their
    /// cache misses overlap.
    #[inline]
    pub fn contains_each<const N: usize>(&self, names: &[Element<'_>], answers: &mut [bool; N]) {
        let mut lookups = [Lookup { page: &self.pages[0], hash: 0 }; N];
        let lookups = &mut lookups[..names.len()];
        lookups.iter_mut().zip(names).for_each(|(lookup, &name)| *lookup = self.start_lookup(name));
        lookups.iter().for_each(|lookup| lookup.prefetch_bucket());
        for ((answer, &name), Lookup { page, hash }) in answers.iter_mut().zip(names).zip(lookups) {
            *answer = page.find(*hash, name).is_record();
        }
    }

    /// Every record.
    pub fn iter(&self) -> impl Iterator<Item = Record<'_>> + Clone {
        self.pages.iter().flat_map(Page::records)
    }

    /// Visits about `count` records and gives the cursor to go on from. A scan starts and ends at
    /// 0, and visits at least once each record that is there from its first step to its last.
    pub fn scan<'a>(&'a self, cursor: u64, count: usize, mut visit: impl FnMut(Record<'a>)) -> u64 {
        let (mut hash, mut visited) = (cursor << CURSOR_SHIFT, 0);
        for _ in 0..count.max(1).saturating_mul(SCAN_BUCKETS_PER_RECORD) {
            let (records, next) = self.pages[self.page_of(hash)].bucket(hash);
            visited += records.map(&mut visit).count();
            hash = next;
            if hash == 0 || visited >= count {
                break;
            }
        }
        hash >> CURSOR_SHIFT
    }

    /// A record, each as likely as any other.
    #[inline]
    pub fn random(&self, rng: &mut fastrand::Rng) -> Option<Record<'_>> {
        let (page, span) = self.random_span(rng)?;
        Some(self.pages[page].record(span))
    }

    /// A time that no deadline precedes, if any record has one.
    #[inline]
    pub fn earliest(&self) -> Option<Millis> {
        (self.expiring > 0).then_some(self.earliest)
    }

    /// The bytes that the table has allocated.
    pub fn heap_bytes(&self) -> usize {
        let index = self.pages.capacity() * size_of::<Page>() + size_of_val(&*self.guide);
        index + self.pages.iter().map(Page::heap_bytes).sum::<usize>()
    }

    /// Whether freeing the table could pause a client.
    pub fn is_heavy(&self) -> bool {
        self.pages.len() > 16 || self.heap_bytes() > 1 << 20
    }

    /// Draws among all the ranks that any segment could have, until one of them is filled.
    #[inline]
    fn random_span(&self, rng: &mut fastrand::Rng) -> Option<(usize, Span)> {
        let ranks = Some(self.len.min(SEGMENT_MAX_LEN)).filter(|&ranks| ranks > 0)?;
        loop {
            let page = rng.usize(..self.pages.len());
            let segment = rng.usize(..self.pages[page].segment_count());
            if let Some(span) = self.pages[page].nth(segment, rng.usize(..ranks)) {
                return Some((page, span));
            }
        }
    }

    #[inline]
    fn page_of(&self, hash: u64) -> usize {
        let range = ((u128::from(hash) * self.guide.len() as u128) >> u64::BITS) as usize;
        let first = self.guide[range] as usize;
        if self.pages[first].holds(hash) {
            return first;
        }
        first + self.pages[first + 1..].partition_point(|page| page.start() <= hash)
    }
}

/// Writing.
impl RecordTable {
    /// Adds a record unless one has its name. Says whether it did.
    #[inline]
    pub fn add(&mut self, record: Record<'_>) -> bool {
        let place = self.find(record.name);
        if !place.span.is_record() {
            self.put(place, record);
        }
        !place.span.is_record()
    }

    /// Adds `records` until one has a name that is taken. Says whether none had. The lookups go in
    /// step, so that their cache misses overlap.
    fn add_all<'a>(&mut self, mut records: impl Iterator<Item = Record<'a>>) -> bool {
        const STEP: usize = 16;
        loop {
            let step: ArrayVec<_, STEP> = records.by_ref().take(STEP).collect();
            let lookups: ArrayVec<_, STEP> =
                step.iter().map(|it| self.start_lookup(it.name)).collect();
            lookups.into_iter().for_each(Lookup::prefetch_bucket);
            let are_new = step.iter().all(|&record| self.add(record));
            if !are_new || !step.is_full() {
                return are_new;
            }
        }
    }

    /// Stores `record` at the place that [`Self::find`] gave for its name, over any that is there.
    #[inline]
    pub fn put(&mut self, place: Place, record: Record<'_>) {
        self.note_deadline(place, record.deadline);
        self.len += usize::from(!place.span.is_record());
        self.pages[place.page].put(place.hash, place.span, record);
        self.grow(place);
    }

    /// Changes the deadline of the record at `place`, which has a value, without copying a long one.
    pub fn set_deadline(&mut self, place: Place, deadline: Option<Millis>) {
        self.note_deadline(place, deadline);
        self.pages[place.page].set_deadline(place.span, deadline);
        self.grow(place);
    }

    /// Removes the record called `name`. Says whether there was one.
    #[inline]
    pub fn remove(&mut self, name: Element<'_>) -> bool {
        self.remove_at(self.find(name))
    }

    /// Removes the record at `place`. Says whether there was one.
    #[inline]
    pub fn remove_at(&mut self, place: Place) -> bool {
        if place.span.is_record() {
            self.note_deadline(place, None);
            self.len -= 1;
            self.pages[place.page].remove(place.span);
            self.shrink(place.page);
        }
        place.span.is_record()
    }

    /// Removes a record, each as likely as any other, after showing it to `read`.
    #[inline]
    pub fn remove_random<R>(
        &mut self,
        rng: &mut fastrand::Rng,
        read: impl FnOnce(Record<'_>) -> R,
    ) -> Option<R> {
        let (page, span) = self.random_span(rng)?;
        let result = read(self.pages[page].record(span));
        // Only growing needs the hash.
        self.remove_at(Place { hash: 0, page, span });
        Some(result)
    }

    /// Removes the records that are due, until it has looked at `budget` records. Some are left
    /// for another call if [`Self::earliest`] is still due.
    pub fn remove_due(
        &mut self,
        now: Millis,
        budget: &mut usize,
        mut removed: impl FnMut(Element<'_>),
    ) {
        let mut index = 0;
        while index < self.pages.len() && *budget > 0 {
            if !self.pages[index].earliest().is_due(now) {
                index += 1;
                continue;
            }
            self.pages[index].remove_due(now, budget, |name| {
                (self.len, self.expiring) = (self.len - 1, self.expiring - 1);
                removed(name);
            });
            index = self.shrink(index);
        }
        self.earliest = self.pages.iter().map(Page::earliest).min().unwrap_or(Millis::NEVER);
    }

    #[inline]
    fn note_deadline(&mut self, place: Place, new: Option<Millis>) {
        if self.expiring > 0 && self.at(place).is_some_and(|old| old.deadline.is_some()) {
            self.expiring -= 1;
        }
        if let Some(new) = new {
            self.expiring += 1;
            self.earliest = self.earliest.min(new);
            self.pages[place.page].note_deadline(place.span.segment(), new);
        }
    }

    /// Doubles the segments around `place` for as long as its own is overfull.
    #[inline]
    fn grow(&mut self, place: Place) {
        let mut index = place.page;
        while self.pages[index].is_overfull_at(place.hash) {
            let segments = 2 * self.pages[index].segment_count();
            self.rebuild(index..index + 1, segments);
            index = self.page_of(place.hash);
        }
    }

    /// Halves the segments around a page for as long as they are sparse. Gives its new index.
    #[inline]
    fn shrink(&mut self, mut index: usize) -> usize {
        while self.pages[index].is_sparse() {
            let page = &self.pages[index];
            let pages = match self.pages.len() {
                1 => 0..1,
                _ if page.is_upper_half() => index - 1..index + 1,
                _ => index..index + 2,
            };
            let group = &self.pages[pages.clone()];
            if !group.iter().all(|other| other.depth() == page.depth() && other.can_halve()) {
                break;
            }
            index = pages.start;
            self.rebuild(pages, group.len() * page.segment_count() / 2);
        }
        index
    }

    /// Spreads the records of one page, or of two that were split apart, over `segments`.
    #[cold]
    fn rebuild(&mut self, pages: std::ops::Range<usize>, segments: usize) {
        let rebuilt = Page::rebuild(&self.pages[pages.clone()], segments, &self.hasher);
        debug_assert_eq!(rebuilt.len(), segments.div_ceil(PAGE_SEGMENTS));
        self.pages.splice(pages, rebuilt);
        self.pages.shrink_to(2 * self.pages.len());
        self.refresh_guide();
    }

    fn refresh_guide(&mut self) {
        // With one range for the narrowest page, no lookup has to search.
        let narrowest = self.pages.iter().map(Page::depth).max().unwrap_or(0);
        let ranges = (1 << narrowest).min(2 * self.pages.len().next_power_of_two());
        let mut page = 0;
        let first_page = |range: usize| {
            let start = (((range as u128) << u64::BITS) >> ranges.ilog2()) as u64;
            while !self.pages[page].holds(start) {
                page += 1;
            }
            page as u32
        };
        self.guide = (0..ranges).map(first_page).collect();
    }
}

impl Defragment for RecordTable {
    fn defragment(&mut self, walk: &mut Walk<'_>) -> Progress {
        walk.all(&mut self.pages)?;
        walk.block(&mut self.pages);
        walk.block(&mut self.guide);
        Progress::Continue(())
    }
}

#[cfg(test)]
mod tests;
