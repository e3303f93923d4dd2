//! A piece of a large list: a run of packed elements with room on both sides, in one shared buffer.
//!
//! ```text
//! buffer  marks | room | run | room
//! ```
//!
//! Elements have consecutive numbers, which wrap, and there is a mark for every `STRIDE`th that
//! says where it starts. Numbers and marks both count from a moving origin, so work at the head
//! leaves the marks as they are.

use std::ops::Range;
use std::sync::Arc;

use super::limits::surplus;
use super::{End, run};
use crate::build::STAGED_FIRST_BYTES;
use crate::defrag::{Defragment, Progress, Walk};
use crate::size_class::{COUNTS_BYTES, size_class};
use crate::{Element, Elements, sharing};

const STRIDE: usize = 32;
const MARKS: usize = 32;
const MARKS_BYTES: usize = 2 * MARKS;
const OVERHEAD_BYTES: usize = COUNTS_BYTES + MARKS_BYTES;

const MAX_LEN: usize = STRIDE * MARKS;
/// A chunk has no more than this, unless it has only one element.
const MAX_RUN_BYTES: usize = 32 * 1024 - OVERHEAD_BYTES;
const NEARLY_MAX_LEN: usize = MAX_LEN - MAX_LEN / 4;
const NEARLY_MAX_RUN_BYTES: usize = MAX_RUN_BYTES - MAX_RUN_BYTES / 16;

#[derive(Debug, Clone)]
pub struct Chunk {
    /// Of its first element in the list, from an origin that the list chooses.
    pub position: i64,
    buffer: Arc<[u8]>,
    start: usize,
    run_bytes: usize,
    len: u16,
    surplus: u16,
    first_number: u16,
    /// What a mark for the first element would say.
    first_mark: u16,
}

impl Chunk {
    /// A chunk of `runs`, end to end.
    pub fn of(runs: &[&[u8]]) -> Self {
        let mut chunk = Self::blank(runs.iter().map(|run| run.len()).sum());
        let mut rest = chunk.run_mut();
        for run in runs {
            rest.split_off_mut(..run.len()).expect("there is room for all").copy_from_slice(run);
        }
        chunk.recount();
        chunk
    }

    pub fn of_one(element: Element<'_>) -> Self {
        let mut chunk = Self::blank(element.packed_len());
        element.write(chunk.run_mut());
        chunk.recount();
        chunk
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len.into()
    }

    #[inline]
    pub fn run(&self) -> &[u8] {
        &self.buffer[self.start..][..self.run_bytes]
    }

    #[inline]
    pub fn heap_bytes(&self) -> usize {
        COUNTS_BYTES + self.buffer.len()
    }

    /// What its elements would take in a listpack.
    #[inline]
    pub fn listpack_bytes(&self) -> usize {
        self.run_bytes + usize::from(self.surplus)
    }

    /// Where in the run element `index` starts.
    #[inline]
    pub fn offset(&self, index: usize) -> usize {
        let past_mark = self.number(index) % STRIDE;
        if index == self.len() {
            self.run_bytes
        } else if past_mark >= index {
            run::skip(self.run(), index)
        } else {
            let marked = self.mark(index).wrapping_sub(self.first_mark).into();
            run::span(self.run(), marked, past_mark).end
        }
    }

    /// Whether it can hold that many more elements and bytes.
    #[inline]
    pub fn can_hold(&self, len: usize, bytes: usize) -> bool {
        fits(self.len() + len, self.run_bytes + bytes)
    }

    /// Whether to push an element of `bytes` here.
    #[inline]
    pub fn wants(&self, end: End, bytes: usize) -> bool {
        !is_nearly_full(self.len(), self.run_bytes + bytes)
            || (self.can_hold(1, bytes) && bytes <= self.room(end))
    }

    /// Whether the two together would still leave room, and so are better as one.
    pub fn should_merge(&self, next: &Self) -> bool {
        self.can_hold(next.len() + MAX_LEN / 4, next.run_bytes + MAX_RUN_BYTES / 4)
    }

    /// Adds an element that it [can hold](Self::can_hold). If that takes a larger buffer, this may
    /// have up to `spare_bytes` for later ones.
    #[inline]
    pub fn insert(&mut self, index: usize, element: Element<'_>, spare_bytes: usize) {
        let (at, bytes) = (if index == 0 { 0 } else { self.offset(index) }, element.packed_len());
        element.write(self.splice(at..at, bytes, spare_bytes));
        self.len += 1;
        self.surplus += surplus(element) as u16;
        if index == 0 {
            self.first_number = self.first_number.wrapping_sub(1);
            self.first_mark = self.first_mark.wrapping_sub(bytes as u16);
        } else if index + 1 < self.len() {
            return self.recount();
        }
        if self.number(index).is_multiple_of(STRIDE) {
            self.set_mark(index, self.first_mark.wrapping_add(at as u16));
        }
    }

    /// Replaces an element, unless the new one is too large to share the chunk.
    #[inline]
    pub fn replace(&mut self, index: usize, element: Element<'_>) -> bool {
        let at = self.offset(index);
        let (old, _) = Element::read(&self.run()[at..]);
        let (old_bytes, old_surplus, bytes) =
            (old.packed_len(), surplus(old), element.packed_len());
        if self.run_bytes - old_bytes + bytes > MAX_RUN_BYTES {
            return false;
        }
        element.write(self.splice(at..at + old_bytes, bytes, 0));
        self.surplus = self.surplus - old_surplus as u16 + surplus(element) as u16;
        if bytes != old_bytes {
            let next_marked = index + STRIDE - self.number(index) % STRIDE;
            let growth = bytes.wrapping_sub(old_bytes) as u16;
            for later in (next_marked..self.len()).step_by(STRIDE) {
                self.set_mark(later, self.mark(later).wrapping_add(growth));
            }
            self.shrink_if_sparse();
        }
        true
    }

    /// Removes `count` elements at `end`, showing each to `see` from the head's side.
    #[inline]
    pub fn cut(&mut self, end: End, count: usize, mut see: impl FnMut(Element<'_>)) {
        let at = if end == End::Head { 0 } else { self.offset(self.len() - count) };
        let (mut cut, mut cut_surplus) = (Elements(&self.run()[at..]), 0);
        for element in cut.by_ref().take(count) {
            cut_surplus += surplus(element);
            see(element);
        }
        let bytes = self.run_bytes - at - cut.0.len();
        if end == End::Head {
            self.start += bytes;
            self.first_number = self.first_number.wrapping_add(count as u16);
            self.first_mark = self.first_mark.wrapping_add(bytes as u16);
        }
        self.run_bytes -= bytes;
        self.len -= count as u16;
        self.surplus -= cut_surplus as u16;
        self.shrink_if_sparse();
    }

    /// Removes up to `limit` copies of `element` from `index` on, and says how many.
    pub fn remove_copies(&mut self, index: usize, element: Element<'_>, limit: usize) -> usize {
        let is_copy = |other| element.is(other);
        let from = self.offset(index);
        // Looking first leaves a chunk without a copy shared.
        let Some(skipped) = Elements(&self.run()[from..]).position(is_copy) else { return 0 };
        let at = self.offset(index + skipped);
        let (removed, kept_bytes) = run::squeeze(&mut self.run_mut()[at..], element, limit);
        self.run_bytes = at + kept_bytes;
        self.recount();
        self.shrink();
        removed
    }

    /// Gives back the room that it has no use for.
    pub fn shrink(&mut self) {
        let heap_bytes = size_class(OVERHEAD_BYTES + self.run_bytes);
        if heap_bytes < self.heap_bytes() && self.len > 0 {
            self.move_to(heap_bytes, MARKS_BYTES);
        }
    }

    #[inline]
    fn shrink_if_sparse(&mut self) {
        if (OVERHEAD_BYTES + self.run_bytes) * 3 < self.heap_bytes() {
            self.shrink();
        }
    }

    /// A chunk whose run is yet to be written and counted.
    fn blank(run_bytes: usize) -> Self {
        Self {
            position: 0,
            buffer: new_buffer(size_class(OVERHEAD_BYTES + run_bytes)),
            start: MARKS_BYTES,
            run_bytes,
            len: 0,
            surplus: 0,
            first_number: 0,
            first_mark: 0,
        }
    }

    #[inline]
    fn run_mut(&mut self) -> &mut [u8] {
        &mut sharing::bytes_mut(&mut self.buffer)[self.start..][..self.run_bytes]
    }

    #[inline]
    fn room(&self, end: End) -> usize {
        match end {
            End::Head => self.start - MARKS_BYTES,
            End::Tail => self.buffer.len() - self.start - self.run_bytes,
        }
    }

    /// Makes `range` of the run `bytes` long by moving the shorter side, and gives those bytes.
    #[inline]
    fn splice(&mut self, range: Range<usize>, bytes: usize, spare_bytes: usize) -> &mut [u8] {
        let (before, after) = (range.start, self.run_bytes - range.end);
        let side = if before < after { End::Head } else { End::Tail };
        if bytes > range.len() + self.room(side) {
            self.make_room(side, bytes - range.len(), spare_bytes);
        }
        let (buffer, start) = (sharing::bytes_mut(&mut self.buffer), self.start);
        let (moved, to) = match side {
            End::Head => {
                self.start = start + range.len() - bytes;
                (start..start + before, self.start)
            }
            End::Tail => (start + range.end..start + self.run_bytes, start + before + bytes),
        };
        if !moved.is_empty() && moved.start != to {
            buffer.copy_within(moved, to);
        }
        self.run_bytes = before + bytes + after;
        &mut buffer[self.start + before..][..bytes]
    }

    /// Slides the run, or moves it to a larger buffer, so that `end` has `bytes` of room.
    #[cold]
    fn make_room(&mut self, end: End, bytes: usize, spare_bytes: usize) {
        let needed = self.run_bytes + bytes;
        // The next size class is at most a quarter larger, which elements like these can fill.
        let useful = (needed / (self.len() + 1) * (MAX_LEN * 4 / 5)).min(MAX_RUN_BYTES);
        // With less to spare than this, pushes would spend their time sliding.
        let wanted = needed + spare_bytes.min(needed).max(needed / 32);
        let heap_bytes = size_class(OVERHEAD_BYTES + wanted.min(useful).max(needed));
        let is_sliding = heap_bytes <= self.heap_bytes();
        let spare = heap_bytes.max(self.heap_bytes()) - OVERHEAD_BYTES - needed;
        // The other end is in use too if it has come to sliding.
        let other_room = if is_sliding { spare / 8 } else { 0 };
        let head_room = if end == End::Head { bytes + spare - other_room } else { other_room };
        if is_sliding {
            let run = self.start..self.start + self.run_bytes;
            self.start = MARKS_BYTES + head_room;
            sharing::bytes_mut(&mut self.buffer).copy_within(run, self.start);
        } else {
            self.move_to(heap_bytes, MARKS_BYTES + head_room);
        }
    }

    fn move_to(&mut self, heap_bytes: usize, start: usize) {
        let mut buffer = new_buffer(heap_bytes);
        let bytes = Arc::make_mut(&mut buffer);
        bytes[..MARKS_BYTES].copy_from_slice(&self.buffer[..MARKS_BYTES]);
        bytes[start..][..self.run_bytes].copy_from_slice(self.run());
        (self.buffer, self.start) = (buffer, start);
    }

    /// Works out the length, the surplus and the marks from the run.
    fn recount(&mut self) {
        let (mut census, mut rest) = (Census::default(), self.run());
        while !rest.is_empty() {
            let (element, after) = Element::read(rest);
            census.add(self.run_bytes - rest.len(), element);
            rest = after;
        }
        self.set_census(census);
    }

    fn set_census(&mut self, Census { len, surplus, marks }: Census) {
        sharing::bytes_mut(&mut self.buffer)[..MARKS_BYTES].copy_from_slice(marks.as_flattened());
        (self.len, self.surplus) = (len as u16, surplus as u16);
        (self.first_number, self.first_mark) = (0, 0);
    }

    #[inline]
    fn number(&self, index: usize) -> usize {
        (usize::from(self.first_number) + index) % MAX_LEN
    }

    /// The last mark at or before `index`.
    #[inline]
    fn mark(&self, index: usize) -> u16 {
        u16::from_le_bytes(self.buffer.as_chunks().0[self.number(index) / STRIDE])
    }

    fn set_mark(&mut self, index: usize, mark: u16) {
        let place = self.number(index) / STRIDE;
        sharing::bytes_mut(&mut self.buffer).as_chunks_mut().0[place] = mark.to_le_bytes();
    }
}

#[inline(always)]
fn fits(len: usize, run_bytes: usize) -> bool {
    len <= MAX_LEN && run_bytes <= MAX_RUN_BYTES
}

/// Such a chunk only uses up the room that it has, so a list that is only pushed to wastes none.
#[inline(always)]
fn is_nearly_full(len: usize, run_bytes: usize) -> bool {
    len > NEARLY_MAX_LEN || run_bytes > NEARLY_MAX_RUN_BYTES
}

/// What a chunk knows of its run, taken an element at a time.
#[derive(Debug, Default)]
struct Census {
    len: usize,
    surplus: usize,
    marks: [[u8; 2]; MARKS],
}

impl Census {
    #[inline(always)]
    fn add(&mut self, offset: usize, element: Element<'_>) {
        if self.len.is_multiple_of(STRIDE) {
            std::hint::cold_path();
            self.marks[self.len / STRIDE] = (offset as u16).to_le_bytes();
        }
        self.len += 1;
        self.surplus += surplus(element);
    }
}

/// The elements of a chunk that is yet to be allocated.
#[derive(Debug, Default)]
pub struct Draft {
    /// The run, and then what it may grow into before the next mark without a second thought.
    room: Vec<u8>,
    run_bytes: usize,
    census: Census,
}

impl Draft {
    #[inline]
    pub fn len(&self) -> usize {
        self.census.len
    }

    pub fn listpack_bytes(&self) -> usize {
        self.run_bytes + self.census.surplus
    }

    pub fn run(&self) -> &[u8] {
        &self.room[..self.run_bytes]
    }

    pub fn into_run(mut self) -> Vec<u8> {
        self.room.truncate(self.run_bytes);
        self.room
    }

    /// Adds an element, unless it had better start another chunk. Says whether it did.
    #[inline(always)]
    pub fn try_push(&mut self, element: Element<'_>) -> bool {
        // With an arm for each kind, each is compiled without the other's branches.
        match element {
            Element::Bytes(bytes) => self.try_push_known(Element::Bytes(bytes)),
            Element::Int(value) => self.try_push_known(Element::Int(value)),
        }
    }

    #[inline(always)]
    fn try_push_known(&mut self, element: Element<'_>) -> bool {
        let (offset, end) = (self.run_bytes, self.run_bytes + element.packed_len());
        let is_usual = end <= self.room.len() && !self.len().is_multiple_of(STRIDE);
        if !is_usual && !self.make_room(end) {
            return false;
        }
        self.census.add(offset, element);
        self.run_bytes = end;
        element.write(&mut self.room[offset..]);
        true
    }

    /// Says whether the run may grow to `end`.
    #[cold]
    fn make_room(&mut self, end: usize) -> bool {
        let bytes = match is_nearly_full(self.len(), end) {
            true => size_class(OVERHEAD_BYTES + self.run_bytes) - OVERHEAD_BYTES,
            false if end <= self.room.len() => return true,
            false => (2 * end).clamp(STAGED_FIRST_BYTES, NEARLY_MAX_RUN_BYTES),
        };
        self.room.resize(bytes, 0);
        end <= bytes && fits(self.len() + 1, end)
    }

    /// Makes the chunk, unless there is no element, and starts afresh.
    pub fn take(&mut self) -> Option<Chunk> {
        (self.len() > 0).then(|| {
            let mut chunk = Chunk::blank(self.run_bytes);
            chunk.run_mut().copy_from_slice(self.run());
            chunk.set_census(std::mem::take(&mut self.census));
            self.room.truncate(NEARLY_MAX_RUN_BYTES);
            self.run_bytes = 0;
            chunk
        })
    }
}

fn new_buffer(heap_bytes: usize) -> Arc<[u8]> {
    std::iter::repeat_n(0, heap_bytes - COUNTS_BYTES).collect()
}

impl Defragment for Chunk {
    fn defragment(&mut self, walk: &mut Walk<'_>) -> Progress {
        walk.block(&mut self.buffer);
        Progress::Continue(())
    }
}
