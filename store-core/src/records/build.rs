//! Building a whole table. Its first records are put in the order of their hashes and written once,
//! where adding them one by one would move each several times.

use super::loose::Loose;
use super::page::{PAGE_SEGMENTS, Page};
use super::segment::{SEGMENT_MAX_BYTES, SEGMENT_MAX_LEN};
use super::{Record, RecordTable, record};
use crate::Repeated;

/// The low bits of a key number a waiting record, and the others are those of its hash.
const NUMBER_BITS: u32 = if cfg!(test) { 9 } else { 16 };
/// Records that wait are held twice for a moment, so any that come after these go in a few at a time.
const FIRST_BYTES: usize = 4 << 20;
const LATER_BYTES: usize = 4096;

/// A table that is being built.
#[derive(Debug, Default)]
pub struct TableBuilder {
    table: RecordTable,
    waiting: Loose,
    keys: Vec<u64>,
}

impl TableBuilder {
    /// Adds a record. A repeat is reported here or by [`Self::finish`].
    #[inline]
    pub fn push(&mut self, record: Record<'_>) -> Result<(), Repeated> {
        let hash = record::hash_of(record.name, &self.table.hasher);
        self.keys.push(hash >> NUMBER_BITS << NUMBER_BITS | self.keys.len() as u64);
        self.waiting.push(hash, record);
        let max_bytes = if self.table.is_empty() { FIRST_BYTES } else { LATER_BYTES };
        if self.keys.len() >> NUMBER_BITS > 0 || self.waiting.bytes() > max_bytes {
            self.place_waiting()?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<RecordTable, Repeated> {
        self.place_waiting().map(|()| self.table)
    }

    #[inline(never)]
    fn place_waiting(&mut self) -> Result<(), Repeated> {
        if self.table.is_empty() {
            self.lay_out()?;
        } else if !self.table.add_all((0..self.keys.len()).map(|it| self.waiting.record(it))) {
            return Err(Repeated);
        }
        self.waiting.clear();
        self.keys.clear();
        Ok(())
    }

    fn lay_out(&mut self) -> Result<(), Repeated> {
        self.keys.sort_unstable();
        let name_of = |&key: &u64| self.waiting.record(number_of(key)).name;
        for alike in self.keys.chunk_by(|a, b| (a ^ b) >> NUMBER_BITS == 0) {
            for at in 1..alike.len() {
                if alike[..at].iter().map(name_of).any(|name| name == name_of(&alike[at])) {
                    return Err(Repeated);
                }
            }
        }
        let mut pages = Vec::new();
        self.add_pages(&self.keys, 0, 0, &mut pages);
        let table = &mut self.table;
        table.earliest = pages.iter().map(Page::earliest).fold(table.earliest, Ord::min);
        (table.len, table.expiring) = (self.keys.len(), self.waiting.expiring());
        table.pages = pages;
        table.refresh_guide();
        Ok(())
    }

    /// Adds the fewest segments that hold `keys`, which share their first `depth` bits with `start`.
    fn add_pages(&self, keys: &[u64], start: u64, depth: u32, pages: &mut Vec<Page>) {
        let is_enough = |&segment_bits: &u32| {
            let mut segments =
                keys.chunk_by(|a, b| (a ^ b).leading_zeros() >= depth + segment_bits);
            keys.len() <= SEGMENT_MAX_LEN << segment_bits
                && segments.all(|keys| {
                    let bytes = keys.iter().map(|&key| self.waiting.size_of(number_of(key)));
                    keys.len() <= SEGMENT_MAX_LEN && bytes.sum::<usize>() <= SEGMENT_MAX_BYTES
                })
        };
        let most = PAGE_SEGMENTS.ilog2();
        if let Some(segment_bits) = (if depth == 0 { 0 } else { most }..=most).find(is_enough) {
            let records = keys.iter().map(|&key| (key, number_of(key)));
            return pages.extend(self.waiting.to_pages(start, depth, 1 << segment_bits, records));
        }
        let middle = start | 1 << (u64::BITS - 1 - depth);
        let (lower, upper) = keys.split_at(keys.partition_point(|&key| key < middle));
        self.add_pages(lower, start, depth + 1, pages);
        self.add_pages(upper, middle, depth + 1, pages);
    }
}

#[inline]
fn number_of(key: u64) -> usize {
    (key % (1 << NUMBER_BITS)) as usize
}

impl<'a> FromIterator<Record<'a>> for RecordTable {
    /// # Panics
    /// If two records have one name.
    fn from_iter<I: IntoIterator<Item = Record<'a>>>(records: I) -> Self {
        let mut table = TableBuilder::default();
        let pushed = records.into_iter().try_for_each(|record| table.push(record));
        pushed.and_then(|()| table.finish()).expect("the names are distinct")
    }
}
