//! An array of buckets, allocated in pieces of one size.
//!
//! All segments grow together. As single allocations they would move through the allocator's size
//! classes and leave each class half empty, which measured 5 bytes a key; a piece that one segment
//! frees is just what the next one needs.

use std::ops::{Index, IndexMut};

use super::bucket::Bucket;
use crate::Entry;
use crate::defrag::{Defragment, Progress, Walk};
use crate::size_class::size_class;

const PIECE_BUCKETS: usize = 16;
/// For an array that would otherwise be one allocation, as the table of a slot often is.
const SMALL_PIECE_BUCKETS: usize = 8;

#[derive(Default)]
pub struct Pieces {
    /// Only the last may be short, and only in a small array.
    pieces: Box<[Box<[Bucket]>]>,
    len: u32,
    /// A whole piece has two to this power of buckets.
    piece_bits: u32,
}

impl Pieces {
    /// At least `wanted` empty buckets.
    pub fn with_room_for(wanted: usize) -> Self {
        let len = size_class(wanted * size_of::<Bucket>()) / size_of::<Bucket>();
        let len = len.min(wanted.next_multiple_of(PIECE_BUCKETS));
        let step = if len <= PIECE_BUCKETS { SMALL_PIECE_BUCKETS } else { PIECE_BUCKETS };
        let piece = |start| (start..len.min(start + step)).map(|_| Bucket::default()).collect();
        let pieces = (0..len).step_by(step).map(piece).collect();
        Self { pieces, len: len as u32, piece_bits: step.ilog2() }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len as usize
    }

    pub fn heap_bytes(&self) -> usize {
        self.len() * size_of::<Bucket>() + size_of_val(&*self.pieces)
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<&Bucket> {
        let (piece, within) = self.split(index);
        self.pieces.get(piece)?.get(within)
    }

    /// The bucket at `index`, and those that follow it in memory.
    #[inline(always)]
    pub fn run_from(&self, index: usize) -> &[Bucket] {
        let (piece, within) = self.split(index);
        &self.pieces[piece][within..]
    }

    #[inline(always)]
    fn split(&self, index: usize) -> (usize, usize) {
        let piece = index >> self.piece_bits;
        (piece, index - (piece << self.piece_bits))
    }
}

impl Index<usize> for Pieces {
    type Output = Bucket;

    #[inline(always)]
    fn index(&self, index: usize) -> &Bucket {
        let (piece, within) = self.split(index);
        &self.pieces[piece][within]
    }
}

impl IndexMut<usize> for Pieces {
    #[inline(always)]
    fn index_mut(&mut self, index: usize) -> &mut Bucket {
        let (piece, within) = self.split(index);
        &mut self.pieces[piece][within]
    }
}

impl Defragment for Pieces {
    fn defragment(&mut self, walk: &mut Walk<'_>) -> Progress {
        walk.each(&mut self.pieces, |piece, walk| {
            piece.iter().flat_map(Bucket::entries).for_each(Entry::prefetch);
            walk.each(&mut *piece, |bucket, walk| walk.all(bucket.slots_mut().flatten()))?;
            walk.block(piece);
            Progress::Continue(())
        })?;
        walk.block(&mut self.pieces);
        Progress::Continue(())
    }
}
