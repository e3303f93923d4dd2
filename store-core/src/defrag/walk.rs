//! One step of a walk over nested structures, which can stop at any depth and go on from there.

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;

use super::census::Census;
use super::{Block, Extent, PageOf, Round};
use crate::size_class::size_class;

/// The effort of one step, where looking at an item is 1. Tests stop and go on often.
const STEP_EFFORT: usize = if cfg!(test) { 20 } else { 4096 };
const MOVE_EFFORT: usize = 8;
/// A move may write to memory that the system has yet to supply.
const MOVED_BYTES_PER_EFFORT: usize = 64;

/// `Break` when the step is over, and the walk is not.
pub type Progress = ControlFlow<()>;

/// A structure that owns blocks.
pub trait Defragment {
    /// Shows each block to `walk`. It makes at most one call that can break, and before anything
    /// else, since the next step starts again from the top.
    fn defragment(&mut self, walk: &mut Walk<'_>) -> Progress;
}

impl<T: Defragment + Default> Defragment for Option<Arc<T>> {
    fn defragment(&mut self, walk: &mut Walk<'_>) -> Progress {
        walk.each(self, |shared, walk| walk.shared(shared, T::defragment))
    }
}

/// What the walk that moves has met.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Moves {
    /// Blocks that it moved.
    pub blocks_moved: u64,
    /// Blocks that it left where they were.
    pub blocks_left: u64,
    /// Keys of which it moved some block.
    pub keys_moved: u64,
    /// Keys of which it moved none.
    pub keys_left: u64,
}

pub struct Walk<'a> {
    round: &'a mut Round,
    page_of: PageOf<'a>,
    effort: usize,
}

impl<'a> Walk<'a> {
    pub(super) fn new(round: &'a mut Round, page_of: PageOf<'a>) -> Self {
        Self { round, page_of, effort: 0 }
    }

    /// Visits `items`, from the one that the last step stopped in or before.
    #[inline]
    pub fn each<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut visit: impl FnMut(T, &mut Self) -> Progress,
    ) -> Progress {
        let first = self.round.path.pop().unwrap_or(0);
        for (index, item) in (first..).zip(items.into_iter().skip(first)) {
            if visit(item, self).is_break() {
                self.round.path.push(index);
                return Break(());
            }
            // If the item has changed since the last step, the rest of the path led nowhere.
            self.round.path.clear();
            self.effort += 1;
            if self.effort >= STEP_EFFORT {
                self.round.path.push(index + 1);
                return Break(());
            }
        }
        self.round.path.clear();
        Continue(())
    }

    /// Visits each of several structures.
    #[inline]
    pub fn all<'b, T: Defragment + ?Sized + 'b>(
        &mut self,
        parts: impl IntoIterator<Item = &'b mut T>,
    ) -> Progress {
        self.each(parts, T::defragment)
    }

    /// Visits each of several blocks whose contents own nothing.
    pub fn blocks<'b, B: Block + 'b>(
        &mut self,
        blocks: impl IntoIterator<Item = &'b mut B>,
    ) -> Progress {
        self.each(blocks, |block, walk| {
            walk.block(block);
            Continue(())
        })
    }

    /// Visits the contents of `shared`, unless something else has it too, and then its own block.
    pub fn shared<T: ?Sized>(
        &mut self,
        shared: &mut Arc<T>,
        visit: impl FnOnce(&mut T, &mut Self) -> Progress,
    ) -> Progress
    where
        Arc<T>: Block,
    {
        if let Some(contents) = Arc::get_mut(shared) {
            visit(contents, self)?;
        }
        self.block(shared);
        Continue(())
    }

    /// Counts a block or, on the second walk, moves it if it lies in a sparse page.
    #[inline]
    pub fn block(&mut self, block: &mut impl Block) {
        let Round { census, is_moving, moves, .. } = &mut *self.round;
        if !*is_moving {
            return tally(census, Census::add, block, self.page_of);
        }
        if places(block, self.page_of).any(|(page, _)| census.is_sparse(page)) {
            // The allocator fills other sparse pages first, and what lies in those must then stay.
            tally(census, Census::subtract, block, self.page_of);
            let has_moved = block.relocate();
            tally(census, Census::add, block, self.page_of);
            if has_moved {
                let bytes: usize = block.extents().map(|extent| extent.bytes).sum();
                self.effort += MOVE_EFFORT + bytes / MOVED_BYTES_PER_EFFORT;
                moves.blocks_moved += 1;
                return;
            }
        }
        moves.blocks_left += 1;
    }

    /// Visits the blocks of one key, and counts it.
    #[inline]
    pub fn key(&mut self, visit: impl FnOnce(&mut Self) -> Progress) -> Progress {
        let moved_before = self.round.moves.blocks_moved;
        let progress = visit(self);
        let Round { is_moving, is_key_moved, moves, .. } = &mut *self.round;
        *is_key_moved |= moves.blocks_moved > moved_before;
        if *is_moving && progress.is_continue() {
            match std::mem::take(is_key_moved) {
                true => moves.keys_moved += 1,
                false => moves.keys_left += 1,
            }
        }
        progress
    }
}

/// The page of each of a block's allocations, and what that takes of it.
#[inline]
fn places(block: &impl Block, page_of: PageOf<'_>) -> impl Iterator<Item = (Extent, usize)> {
    let allocated = block.extents().filter(|extent| extent.bytes > 0);
    allocated.filter_map(move |extent| Some((page_of(extent)?, size_class(extent.bytes))))
}

#[inline]
fn tally(
    census: &mut Census,
    change: impl Fn(&mut Census, Extent, usize),
    block: &impl Block,
    page_of: PageOf<'_>,
) {
    places(block, page_of).for_each(|(page, bytes)| change(census, page, bytes));
}
