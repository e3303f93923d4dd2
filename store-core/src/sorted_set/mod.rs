//! Sorted sets: distinct members in order of score, and of their bytes where scores are equal.
//!
//! A small one is a single block in its key's entry. A large one is a tree of such blocks with an
//! index of its members. Ranges of any kind are first turned into ranks. No score is ever a NaN.
//!
//! ```
//! use store_core::{Element, Keyspace, SortedSetLimits};
//!
//! let keyspace = Keyspace::new(1);
//! let (key, mut access) = (keyspace.key(b"board"), keyspace.access());
//! access.lock(&[key]);
//! let mut slot = access.slot(0, key);
//!
//! let mut board = slot.edit_sorted_set()?;
//! for (name, points) in [("ann", 30.0), ("bob", 10.0), ("cy", 20.0)] {
//!     board.update(name.as_bytes().into(), SortedSetLimits::default(), |_| Some(points));
//! }
//! let board = board.view();
//! let best: Vec<_> = board.range(board.ranks_by_score(25.0..)).collect();
//! assert_eq!(best, [(Element::Bytes(b"ann"), 30.0)]);
//! # Ok::<(), store_core::WrongType>(())
//! ```

mod block;
mod build;
mod index;
mod large;
mod leaves;
mod merge;
#[cfg(test)]
mod tests;
mod tree;
mod write;

use std::cmp::Ordering;
use std::ops::{Bound, Range, RangeBounds};

use block::{Block, BlockIter, Seat};
pub use build::SortedSetBuilder;
pub use large::LargeSortedSet;
pub(crate) use leaves::LentLeaves;
use tree::Spot;
pub use write::{NewSortedSet, SortedSetLimits, SortedSetMut};

use crate::{Element, Entry, Object, Packing, Slot, Value, WrongType, short};

/// A member with its score.
pub type Scored<'a> = (Element<'a>, f64);

/// A stored sorted set. The default is an empty one, which can stand for a missing key.
#[derive(Debug, Clone, Copy)]
pub struct SortedSet<'a>(Form<'a>);

#[derive(Debug, Clone, Copy)]
enum Form<'a> {
    Packed(Block<'a>),
    Large(&'a LargeSortedSet),
}

impl Default for SortedSet<'_> {
    fn default() -> Self {
        Self(Form::Packed(Block::new(block::EMPTY)))
    }
}

impl Entry {
    /// The value, as a sorted set.
    #[inline]
    pub fn sorted_set(&self) -> Result<SortedSet<'_>, WrongType> {
        Ok(SortedSet(match self.value() {
            Value::Packed(Packing::SortedSet, bytes) => Form::Packed(Block::new(bytes)),
            Value::Object(Object::SortedSet(set)) => Form::Large(set),
            _ => return Err(WrongType),
        }))
    }
}

impl Slot<'_> {
    /// The value, as a sorted set, if there is one.
    #[inline]
    pub fn sorted_set(&self) -> Result<Option<SortedSet<'_>>, WrongType> {
        self.entry().map(Entry::sorted_set).transpose()
    }
}

impl<'a> SortedSet<'a> {
    /// The number of members.
    #[inline]
    pub fn len(self) -> usize {
        match self.0 {
            Form::Packed(block) => block.len(),
            Form::Large(set) => set.tree.len(),
        }
    }

    /// Whether it has no member, which no stored set does.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// Whether it has stayed within its [`SortedSetLimits`].
    pub fn is_packed(self) -> bool {
        matches!(self.0, Form::Packed(_))
    }

    /// The score of a member.
    #[inline]
    pub fn score(self, member: Element<'_>) -> Option<f64> {
        match self.0 {
            Form::Packed(block) => block.find(member).map(|seat| block.score(seat.index)),
            Form::Large(set) => set.find(set.hash(member), member).map(|found| found.score),
        }
    }

    /// The scores of a few members, whose cache misses overlap.
    #[inline]
    pub fn scores<const N: usize>(self, members: [Element<'_>; N]) -> [Option<f64>; N] {
        if let Form::Large(set) = self.0 {
            set.prefetch(members);
        }
        members.map(|member| self.score(member))
    }

    /// The number of members before this one, and its score.
    #[inline]
    pub fn rank(self, member: Element<'_>) -> Option<(usize, f64)> {
        match self.0 {
            Form::Packed(block) => block.find(member).map(|at| (at.index, block.score(at.index))),
            Form::Large(set) => set
                .find(set.hash(member), member)
                .map(|found| (set.rank(member, found), found.score)),
        }
    }

    /// The ranks of the members whose scores are in `scores`.
    #[inline]
    pub fn ranks_by_score(self, scores: impl RangeBounds<f64>) -> Range<usize> {
        let start = match scores.start_bound() {
            Bound::Included(&min) => Some(self.after_scores(None, |score| score < min)),
            Bound::Excluded(&min) => Some(self.after_scores(None, |score| score <= min)),
            Bound::Unbounded => None,
        };
        let end = match scores.end_bound() {
            Bound::Included(&max) => self.after_scores(start, |score| score <= max).rank(),
            Bound::Excluded(&max) => self.after_scores(start, |score| score < max).rank(),
            Bound::Unbounded => self.len(),
        };
        let start = start.map_or(0, Border::rank);
        start..end.max(start)
    }

    /// The ranks of the members whose bytes are between `min` and `max`. This means something only
    /// if the order of the set is that of its members' bytes, as when all scores are equal.
    pub fn ranks_by_text(self, min: Bound<&[u8]>, max: Bound<&[u8]>) -> Range<usize> {
        let start = match min {
            Bound::Included(min) => Some(self.after_texts(None, min, Ordering::is_lt)),
            Bound::Excluded(min) => Some(self.after_texts(None, min, Ordering::is_le)),
            Bound::Unbounded => None,
        };
        let end = match max {
            Bound::Included(max) => self.after_texts(start, max, Ordering::is_le).rank(),
            Bound::Excluded(max) => self.after_texts(start, max, Ordering::is_lt).rank(),
            Bound::Unbounded => self.len(),
        };
        let start = start.map_or(0, Border::rank);
        start..end.max(start)
    }

    /// All members, in order.
    #[inline]
    pub fn iter(self) -> SortedSetIter<'a> {
        self.range(0..self.len())
    }

    /// The members at `ranks`, which must not pass the end, in order.
    #[inline]
    pub fn range(self, ranks: Range<usize>) -> SortedSetIter<'a> {
        SortedSetIter { set: self, ranks, in_block: Block::new(block::EMPTY).iter_from(0) }
    }

    /// Calls `visit` with the members at `ranks`, in order or in reverse.
    #[inline]
    pub fn visit(
        self,
        mut ranks: Range<usize>,
        is_reversed: bool,
        mut visit: impl FnMut(Element<'a>, f64),
    ) {
        if !is_reversed {
            return self.range(ranks).for_each(|(member, score)| visit(member, score));
        }
        while !ranks.is_empty() {
            let (block, first_rank) = self.block_with(ranks.end - 1);
            let start = ranks.start.max(first_rank);
            block.visit_backwards(start - first_rank..ranks.end - first_rank, &mut visit);
            ranks.end = start;
        }
    }

    /// Visits about `count` members from `cursor` on, or all of a packed set, and gives the next
    /// cursor. From 0 back to 0, every member that stays in the set throughout is visited.
    pub fn scan(self, cursor: u64, count: usize, visit: impl FnMut(Element<'a>, f64)) -> u64 {
        match self.0 {
            Form::Packed(block) => {
                self.visit(0..block.len(), false, visit);
                0
            }
            Form::Large(set) => set.scan(cursor as u32, count.max(1), visit).map_or(0, u64::from),
        }
    }

    /// The block that holds `rank`, and the rank at which it starts.
    #[inline]
    fn block_with(self, rank: usize) -> (Block<'a>, usize) {
        match self.0 {
            Form::Packed(block) => (block, 0),
            Form::Large(set) => set.block_at(set.tree.by_rank(rank)),
        }
    }

    #[inline]
    fn after_scores(self, near: Option<Border<'a>>, is_low: impl Fn(f64) -> bool) -> Border<'a> {
        self.border(near, |set| set.tree.by_score(&is_low), |block| block.count_scores(&is_low))
    }

    fn after_texts(
        self,
        near: Option<Border<'a>>,
        limit: &[u8],
        is_low: impl Fn(Ordering) -> bool,
    ) -> Border<'a> {
        let is_low = |member| is_low(compare_text(member, limit));
        let descend = |set: &'a LargeSortedSet| {
            set.tree.by_leaf(|leaf| set.leaves.peek(leaf).members().next().is_some_and(is_low))
        };
        self.border(near, descend, |block| block.advance(Seat::default(), |_, it| is_low(it)).index)
    }

    /// Finds where the low members end. The end of a range is often in the block of its start, so
    /// the block of `near` is tried first.
    #[inline(always)]
    fn border(
        self,
        near: Option<Border<'a>>,
        descend: impl FnOnce(&'a LargeSortedSet) -> Spot,
        count_low: impl Fn(Block<'a>) -> usize,
    ) -> Border<'a> {
        let within = |(block, first_rank)| Border { block, first_rank, index: count_low(block) };
        match self.0 {
            Form::Packed(block) => within((block, 0)),
            Form::Large(set) => near
                .map(|near| within((near.block, near.first_rank)))
                .filter(|border| border.index < border.block.len())
                .unwrap_or_else(|| within(set.block_at(descend(set)))),
        }
    }
}

/// A place between two members.
#[derive(Clone, Copy)]
struct Border<'a> {
    block: Block<'a>,
    first_rank: usize,
    /// How many members of the block are before it.
    index: usize,
}

impl Border<'_> {
    #[inline]
    fn rank(self) -> usize {
        self.first_rank + self.index
    }
}

/// Members of a sorted set with their scores, in order.
#[derive(Debug, Clone)]
pub struct SortedSetIter<'a> {
    set: SortedSet<'a>,
    ranks: Range<usize>,
    in_block: BlockIter<'a>,
}

impl<'a> Iterator for SortedSetIter<'a> {
    type Item = Scored<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Scored<'a>> {
        let rank = self.ranks.next()?;
        if self.in_block.is_done() {
            let (block, first_rank) = self.set.block_with(rank);
            self.in_block = block.iter_from(rank - first_rank);
        }
        self.in_block.next()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.ranks.size_hint()
    }
}

impl ExactSizeIterator for SortedSetIter<'_> {}

/// The order that a sorted set has.
#[inline]
pub fn compare_scored(&(a, a_score): &Scored<'_>, &(b, b_score): &Scored<'_>) -> Ordering {
    match a_score.partial_cmp(&b_score) {
        Some(order) if order.is_ne() => order,
        _ if a == b => Ordering::Equal,
        _ => b.with_text(|b| compare_text(a, b)),
    }
}

/// Like [`compare_scored`], for members that are dear to reach: only a tie of `scores` reads them.
#[inline]
fn compare_by_scores<'a>(scores: [f64; 2], members: impl FnOnce() -> [Scored<'a>; 2]) -> Ordering {
    scores[0].partial_cmp(&scores[1]).filter(|order| order.is_ne()).unwrap_or_else(|| {
        let [a, b] = members();
        compare_scored(&a, &b)
    })
}

/// Puts members in the order that a sorted set has.
pub fn sort_scored(members: &mut [Scored<'_>]) {
    members.sort_unstable_by(compare_scored);
}

#[inline(always)]
fn compare_text(member: Element<'_>, text: &[u8]) -> Ordering {
    member.with_text(|member| short::compare(member, text))
}
