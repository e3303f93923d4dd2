//! One table of a cuckoo filter: a power of two of buckets, whose cells each hold a one-byte
//! fingerprint, or 0.

use std::ops::Range;

use crate::defrag::{Defragment, Progress, Walk};
use crate::filter::Cells;
use crate::murmur::murmur64a;

const VACANT: u8 = 0;

/// All that a filter knows of an item: its fingerprint, and a number whose low bits name one of its
/// two buckets. The other follows from those, so a stored fingerprint can move without its item.
#[derive(Debug, Clone, Copy)]
pub struct Mark {
    fingerprint: u8,
    home: u64,
}

impl Mark {
    #[inline]
    pub fn of(item: &[u8]) -> Self {
        let hash = murmur64a(item, 0);
        Self { fingerprint: (hash % 255) as u8 + 1, home: hash }
    }

    /// The same mark, naming its other bucket.
    #[inline]
    fn flipped(self) -> Self {
        Self { home: self.home ^ (u64::from(self.fingerprint) * 0x5bd1_e995), ..self }
    }
}

#[derive(Debug, Clone)]
pub struct Layer {
    cells: Cells,
    bucket_size: usize,
    bucket_mask: u64,
    occupied: usize,
}

impl Layer {
    pub fn new(cells: Cells, bucket_size: usize) -> Self {
        let bucket_mask = (cells.len() / bucket_size - 1) as u64;
        Self { cells, bucket_size, bucket_mask, occupied: 0 }
    }

    pub fn cells(&self) -> &Cells {
        &self.cells
    }

    pub fn buckets(&self) -> u64 {
        self.bucket_mask + 1
    }

    pub fn is_empty(&self) -> bool {
        self.occupied == 0
    }

    /// A cell that holds `mark`.
    #[inline]
    pub fn find(&self, mark: Mark) -> Option<usize> {
        self.find_in_either(mark, mark.fingerprint)
    }

    /// How many cells hold `mark`. As in Redis, a bucket that is both of its buckets counts twice.
    pub fn count(&self, mark: Mark) -> usize {
        let buckets = [mark, mark.flipped()].map(|mark| self.cells.runs(self.bucket(mark)));
        buckets.into_iter().flatten().flatten().filter(|&&cell| cell == mark.fingerprint).count()
    }

    /// Stores `mark` if one of its buckets has room.
    #[inline]
    pub fn place(&mut self, mark: Mark) -> bool {
        self.find_in_either(mark, VACANT).map(|at| self.fill(at, mark)).is_some()
    }

    /// Stores `mark`, whose buckets are full, by moving at most `max_moves` others each to its other
    /// bucket. Move `n` takes cell `n` of its bucket, so the moves can be retraced if they fail.
    pub fn displace(&mut self, mut mark: Mark, max_moves: usize) -> bool {
        for step in 0..max_moves {
            mark = self.swap(mark, step).flipped();
            if let Some(at) = self.find_in(mark, VACANT) {
                self.fill(at, mark);
                return true;
            }
        }
        (0..max_moves).rfold(mark, |mark, step| self.swap(mark.flipped(), step));
        false
    }

    /// Empties a cell that is occupied.
    pub fn vacate(&mut self, at: usize) {
        *self.cells.get_mut(at) = VACANT;
        self.occupied -= 1;
    }

    /// Moves what it can of the cells in `range` to `older` layers. Those have no more buckets than
    /// this one, so a bucket's number here says enough of the hash to find its bucket there.
    pub fn drain_into(&mut self, older: &mut [Self], mut range: Range<usize>) {
        while let Some(at) = self.cells.next_nonzero(range.clone()) {
            let mark =
                Mark { fingerprint: self.cells.get(at), home: (at / self.bucket_size) as u64 };
            if older.iter_mut().any(|layer| layer.place(mark)) {
                self.vacate(at);
            }
            range.start = at + 1;
        }
    }

    /// Overwrites the cells from `start` on.
    pub fn load(&mut self, start: usize, cells: &[u8]) {
        let occupied = |run: &[u8]| run.iter().filter(|&&cell| cell != VACANT).count();
        self.occupied -= self.cells.runs(start..start + cells.len()).map(occupied).sum::<usize>();
        self.occupied += occupied(cells);
        self.cells.write(start, cells);
    }

    #[inline]
    fn bucket(&self, mark: Mark) -> Range<usize> {
        let start = (mark.home & self.bucket_mask) as usize * self.bucket_size;
        start..start + self.bucket_size
    }

    #[inline]
    fn find_in(&self, mark: Mark, wanted: u8) -> Option<usize> {
        let bucket = self.bucket(mark);
        Some(bucket.start + self.cells.runs(bucket).flatten().position(|&cell| cell == wanted)?)
    }

    #[inline]
    fn find_in_either(&self, mark: Mark, wanted: u8) -> Option<usize> {
        self.find_in(mark, wanted).or_else(|| self.find_in(mark.flipped(), wanted))
    }

    #[inline]
    fn fill(&mut self, at: usize, mark: Mark) {
        *self.cells.get_mut(at) = mark.fingerprint;
        self.occupied += 1;
    }

    /// Puts `mark` in a cell of the bucket that it names, and gives what was there.
    fn swap(&mut self, mark: Mark, step: usize) -> Mark {
        let cell = self.cells.get_mut(self.bucket(mark).start + step % self.bucket_size);
        Mark { fingerprint: std::mem::replace(cell, mark.fingerprint), ..mark }
    }
}

impl Defragment for Layer {
    fn defragment(&mut self, walk: &mut Walk<'_>) -> Progress {
        self.cells.defragment(walk)
    }
}
