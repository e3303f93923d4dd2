//! A large list: a deque of chunks that know their positions, so an index is a binary search.

use std::collections::{VecDeque, vec_deque};
use std::ops::Range;

use super::End;
use super::chunk::Chunk;
use crate::defrag::{Defragment, Progress, Walk};
use crate::value::HEAVY_BYTES;
use crate::{Element, Reclaimer};

/// A list outside its entry. A clone shares its chunks.
///
/// Invariant: no chunk is empty, and each one's position is where the one before it ends.
#[derive(Debug, Clone, Default)]
pub struct ChunkedList {
    chunks: VecDeque<Chunk>,
    totals: Totals,
    pub(super) is_compact: bool,
}

/// Sums over the chunks.
#[derive(Debug, Clone, Copy, Default)]
struct Totals {
    len: usize,
    listpack_bytes: usize,
    heap_bytes: usize,
}

impl Totals {
    #[inline]
    fn add(&mut self, chunk: &Chunk) {
        self.len += chunk.len();
        self.listpack_bytes += chunk.listpack_bytes();
        self.heap_bytes += chunk.heap_bytes();
    }

    #[inline]
    fn subtract(&mut self, chunk: &Chunk) {
        self.len -= chunk.len();
        self.listpack_bytes -= chunk.listpack_bytes();
        self.heap_bytes -= chunk.heap_bytes();
    }
}

impl ChunkedList {
    /// What it has allocated, shared or not.
    pub fn heap_bytes(&self) -> usize {
        self.totals.heap_bytes + self.chunks.capacity() * size_of::<Chunk>()
    }

    pub(crate) fn is_heavy(&self) -> bool {
        self.totals.heap_bytes > HEAVY_BYTES
    }

    /// A compact list of the elements of a packed one.
    pub(super) fn of(run: &[u8]) -> Self {
        let chunks = VecDeque::with_capacity(1);
        let mut list = Self { chunks, totals: Totals::default(), is_compact: true };
        if !run.is_empty() {
            list.add_chunk(0, Chunk::of(&[run]));
        }
        list
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.totals.len
    }

    #[inline]
    pub(super) fn listpack_bytes(&self) -> usize {
        self.totals.listpack_bytes
    }

    pub(super) fn chunks(&self) -> vec_deque::Iter<'_, Chunk> {
        self.chunks.iter()
    }

    pub(super) fn runs(&self) -> impl Iterator<Item = &[u8]> {
        self.chunks.iter().map(Chunk::run)
    }

    /// The rest of the chunk that holds `index`, and the chunks after it.
    #[inline]
    pub(super) fn rest_from(&self, index: usize) -> (&[u8], vec_deque::Iter<'_, Chunk>) {
        let (at, index) = self.locate(index);
        let chunk = &self.chunks[at];
        (&chunk.run()[chunk.offset(index)..], self.chunks.range(at + 1..))
    }

    #[inline]
    pub(super) fn push(&mut self, end: End, element: Element<'_>) {
        let at = self.outermost(end);
        if !self.chunks.get(at).is_some_and(|chunk| chunk.wants(end, element.packed_len())) {
            return self.push_chunk(end, Chunk::of_one(element));
        }
        // A long list can afford to grow its end chunks in large steps.
        let spare_bytes = self.totals.heap_bytes / 32;
        self.edit(at, |chunk| {
            chunk.position -= i64::from(end == End::Head);
            chunk.insert(if end == End::Head { 0 } else { chunk.len() }, element, spare_bytes);
        });
    }

    /// Adds an element before the one at `index`.
    pub(super) fn insert(&mut self, index: usize, element: Element<'_>) {
        let (at, index) = self.locate(index);
        if self.chunks[at].can_hold(1, element.packed_len()) {
            self.edit(at, |chunk| chunk.insert(index, element, 0));
            self.renumber(at..at + 1);
        } else {
            self.split(at, index..index, element);
        }
    }

    #[inline]
    pub(super) fn set(&mut self, index: usize, element: Element<'_>) {
        let (at, index) = self.locate(index);
        if !self.edit(at, |chunk| chunk.replace(index, element)) {
            self.split(at, index..index + 1, element);
        }
    }

    /// Removes the element at `end`, once `see` has seen it.
    #[inline]
    pub(super) fn pop(&mut self, end: End, see: impl FnMut(Element<'_>)) {
        self.cut_chunk(end, 1, see);
    }

    /// Removes `count` elements at `end`.
    pub(super) fn cut(&mut self, end: End, mut count: usize, reclaimer: &Reclaimer) {
        if count >= self.chunks[self.outermost(end)].len() {
            let len = self.len();
            let whole = match end {
                End::Head => 0..self.locate(count).0,
                End::Tail => self.locate(len - count - 1).0 + 1..self.chunks.len(),
            };
            let mut gone = Self { chunks: self.take_chunks(whole), ..Self::default() };
            for chunk in &gone.chunks {
                self.totals.subtract(chunk);
                gone.totals.add(chunk);
            }
            count -= gone.len();
            if gone.is_heavy() {
                reclaimer.free(gone, 0);
            }
        }
        if count > 0 {
            self.cut_chunk(end, count, |_| ());
        }
    }

    /// Removes up to `limit` copies of `element` from `index` on, and says how many.
    pub(super) fn remove_copies(
        &mut self,
        index: usize,
        element: Element<'_>,
        limit: usize,
    ) -> usize {
        let (first, mut index) = self.locate(index);
        let (mut at, mut removed) = (first, 0);
        while at < self.chunks.len() && removed < limit {
            removed += self.edit(at, |chunk| chunk.remove_copies(index, element, limit - removed));
            (at, index) = (at + 1, 0);
        }
        self.settle(first..at);
        removed
    }

    /// The chunk that holds `index`, and the index within it.
    #[inline]
    fn locate(&self, index: usize) -> (usize, usize) {
        let (first, last) = (&self.chunks[0], self.chunks.len() - 1);
        let position = first.position + index as i64;
        let at = if index < first.len() {
            0
        } else if position >= self.chunks[last].position {
            last
        } else {
            self.chunks.partition_point(|chunk| chunk.position <= position) - 1
        };
        (at, (position - self.chunks[at].position) as usize)
    }

    #[inline]
    fn outermost(&self, end: End) -> usize {
        if end == End::Head { 0 } else { self.chunks.len().saturating_sub(1) }
    }

    #[inline(always)]
    fn edit<R>(&mut self, at: usize, change: impl FnOnce(&mut Chunk) -> R) -> R {
        let chunk = &mut self.chunks[at];
        self.totals.subtract(chunk);
        let result = change(chunk);
        self.totals.add(chunk);
        result
    }

    fn add_chunk(&mut self, at: usize, chunk: Chunk) {
        self.totals.add(&chunk);
        self.chunks.insert(at, chunk);
    }

    #[cold]
    pub(super) fn push_chunk(&mut self, end: End, chunk: Chunk) {
        if !self.chunks.is_empty() {
            self.edit(self.outermost(end), Chunk::shrink);
        }
        let at = if end == End::Head { 0 } else { self.chunks.len() };
        self.chunks.reserve_exact(self.chunks.is_empty().into());
        self.add_chunk(at, chunk);
        self.renumber(at..at + 1);
    }

    /// Removes `count` elements of the chunk at `end`.
    #[inline]
    fn cut_chunk(&mut self, end: End, count: usize, see: impl FnMut(Element<'_>)) {
        let at = self.outermost(end);
        let left = self.edit(at, |chunk| {
            chunk.position += if end == End::Head { count as i64 } else { 0 };
            chunk.cut(end, count, see);
            chunk.len()
        });
        if left == 0 {
            self.drop_chunks(at..at + 1);
        }
    }

    /// Takes out chunks at one end, by moving either them or the others, whichever are fewer.
    fn take_chunks(&mut self, range: Range<usize>) -> VecDeque<Chunk> {
        if range.len() <= self.chunks.len() / 2 {
            let taken = self.chunks.drain(range).collect();
            self.shrink_deque();
            return taken;
        }
        let kept = if range.start == 0 { range.end..self.chunks.len() } else { 0..range.start };
        let kept = self.chunks.drain(kept).collect();
        std::mem::replace(&mut self.chunks, kept)
    }

    #[cold]
    fn drop_chunks(&mut self, range: Range<usize>) {
        self.chunks.drain(range).for_each(|chunk| self.totals.subtract(&chunk));
        self.shrink_deque();
    }

    fn shrink_deque(&mut self) {
        if self.chunks.len() < self.chunks.capacity() / 4 {
            self.chunks.shrink_to(self.chunks.len() * 2);
        }
    }

    /// Puts `element` in place of `range` of a chunk that has no room for it.
    #[cold]
    fn split(&mut self, at: usize, range: Range<usize>, element: Element<'_>) {
        let chunk = &self.chunks[at];
        let before = Chunk::of(&[&chunk.run()[..chunk.offset(range.start)]]);
        let after = Chunk::of(&[&chunk.run()[chunk.offset(range.end)..]]);
        self.edit(at, |chunk| *chunk = before);
        self.add_chunk(at + 1, Chunk::of_one(element));
        self.add_chunk(at + 2, after);
        self.settle(at..at + 3);
    }

    /// Restores the invariant once `changed` chunks have new lengths, and merges small neighbours.
    fn settle(&mut self, changed: Range<usize>) {
        let range = changed.start.saturating_sub(1)..self.chunks.len().min(changed.end + 1);
        let mut kept_end = range.start;
        for at in range.clone() {
            let chunk = &self.chunks[at];
            if chunk.len() == 0 {
                continue;
            }
            if kept_end > range.start && self.chunks[kept_end - 1].should_merge(chunk) {
                let both = Chunk::of(&[self.chunks[kept_end - 1].run(), chunk.run()]);
                self.edit(kept_end - 1, |chunk| *chunk = both);
            } else {
                self.chunks.swap(kept_end, at);
                kept_end += 1;
            }
        }
        self.drop_chunks(kept_end..range.end);
        self.renumber(range.start..kept_end);
    }

    /// Gives new positions to the `changed` chunks, and to those on whichever side has fewer.
    fn renumber(&mut self, changed: Range<usize>) {
        if changed.start < self.chunks.len() - changed.end {
            let mut position = self.chunks[changed.end].position;
            for chunk in self.chunks.range_mut(..changed.end).rev() {
                position -= chunk.len() as i64;
                chunk.position = position;
            }
        } else {
            let before = changed.start.checked_sub(1).map(|at| &self.chunks[at]);
            let mut position = before.map_or(0, |chunk| chunk.position + chunk.len() as i64);
            for chunk in self.chunks.range_mut(changed.start..) {
                chunk.position = position;
                position += chunk.len() as i64;
            }
        }
    }
}

impl Defragment for ChunkedList {
    fn defragment(&mut self, walk: &mut Walk<'_>) -> Progress {
        walk.all(&mut self.chunks)?;
        walk.block(&mut self.chunks);
        Progress::Continue(())
    }
}
