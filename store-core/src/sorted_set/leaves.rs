//! The leaves of a large set, by number. The tree and the member index both point here.

use std::sync::Arc;

use super::block::{self, Block, Storage};
use super::{Scored, compare_by_scores};
use crate::defrag::{Defragment, Progress, Walk};
use crate::size_class::{COUNTS_BYTES, size_class};
use crate::snapshot::Chunk;
use crate::{prefetch, sharing};

/// Leaves are listed in pages, so that the list grows without being copied, and is lent
/// to a snapshot by the page. The first write to a lent page counts a reference to each leaf.
const PAGE_LEAVES: usize = if cfg!(test) { 16 } else { 256 };
const PREFETCH_MAX_BYTES: usize = 1024;

pub type LeafId = u32;

/// A block that is shared with copies of the set until one of them writes to it.
#[derive(Debug, Clone)]
pub struct Leaf {
    room: Arc<[u8]>,
    used: usize,
}

/// Numbers are dense: the last leaf takes the number of one that is removed.
#[derive(Debug, Clone, Default)]
pub struct Leaves {
    /// A page that is empty here is in `lent`.
    pages: Vec<Vec<Leaf>>,
    /// Pages that were shared with a snapshot, and have not been written to since. Keeping them
    /// apart spares all other writes a second reference count.
    lent: Box<[Option<Arc<Vec<Leaf>>>]>,
    len: usize,
    leaves_bytes: usize,
}

impl Leaves {
    /// Every leaf's number, in ascending order.
    pub fn ids(&self) -> std::ops::Range<LeafId> {
        0..self.len as LeafId
    }

    /// A leaf to search, which would otherwise meet its cache lines one by one.
    #[inline]
    pub fn block(&self, id: LeafId) -> Block<'_> {
        self.prefetch(id);
        self.peek(id)
    }

    #[inline]
    pub fn prefetch(&self, id: LeafId) {
        let bytes = self.bytes(id);
        prefetch::bytes(&bytes[..bytes.len().min(PREFETCH_MAX_BYTES)]);
    }

    /// Like [`Self::block`], for a leaf that is loaded or of which only the start is needed.
    #[inline(always)]
    pub fn peek(&self, id: LeafId) -> Block<'_> {
        Block::new(self.bytes(id))
    }

    #[inline(always)]
    fn bytes(&self, id: LeafId) -> &[u8] {
        let (page, index) = (id as usize / PAGE_LEAVES, id as usize % PAGE_LEAVES);
        self.pages[page].get(index).unwrap_or_else(|| &self.lent_page(page)[index]).bytes()
    }

    #[inline]
    fn lent_page(&self, page: usize) -> &[Leaf] {
        self.lent[page].as_ref().expect("a page is owned or lent")
    }

    /// Makes a page this set's own again, if it was lent.
    #[inline]
    fn own(&mut self, page: usize) {
        #[cold]
        fn take_back(leaves: &mut Leaves, page: usize) {
            if let Some(lent) = leaves.lent.get_mut(page).and_then(Option::take) {
                leaves.pages[page] = own_page(lent);
            }
        }
        if self.pages[page].is_empty() {
            take_back(self, page);
        }
    }

    /// Shares every leaf, at the cost of a pointer for each page.
    pub fn lend(&mut self) -> LentLeaves {
        let mut earlier = std::mem::take(&mut self.lent).into_iter();
        let lend =
            |page| earlier.next().flatten().unwrap_or_else(|| Arc::new(std::mem::take(page)));
        let pages: Vec<_> = self.pages.iter_mut().map(lend).collect();
        self.lent = pages.iter().cloned().map(Some).collect();
        LentLeaves(pages)
    }

    #[inline]
    pub fn edit(&mut self, id: LeafId) -> LeafMut<'_> {
        let id = id as usize;
        self.own(id / PAGE_LEAVES);
        let leaf = &mut self.pages[id / PAGE_LEAVES][id % PAGE_LEAVES];
        LeafMut { leaf, total_bytes: &mut self.leaves_bytes }
    }

    /// Adds an empty leaf.
    pub fn add(&mut self) -> LeafId {
        if self.len.is_multiple_of(PAGE_LEAVES) {
            self.pages.reserve_exact(1);
            self.pages.push(Vec::new());
        }
        let leaf = Leaf { room: block::EMPTY.into(), used: block::EMPTY.len() };
        self.leaves_bytes += leaf.heap_bytes();
        self.own(self.len / PAGE_LEAVES);
        self.pages[self.len / PAGE_LEAVES].push(leaf);
        self.len += 1;
        LeafId::try_from(self.len - 1).expect("memory runs out before leaf numbers do")
    }

    /// Frees a leaf. If another takes its number, gives the number that that one had.
    pub fn remove(&mut self, id: LeafId) -> Option<LeafId> {
        self.len -= 1;
        self.own(self.len / PAGE_LEAVES);
        let page = &mut self.pages[self.len / PAGE_LEAVES];
        let mut leaf = page.pop().expect("no page is empty");
        if page.is_empty() {
            self.pages.pop();
        } else if page.len() * 4 < page.capacity() {
            page.shrink_to(page.len() * 2);
        }
        let moved = Some(self.len as LeafId).filter(|&last| last != id);
        if moved.is_some() {
            std::mem::swap(self.edit(id).leaf, &mut leaf);
        }
        self.leaves_bytes -= leaf.heap_bytes();
        moved
    }

    pub fn heap_bytes(&self) -> usize {
        let lent = self.lent.iter().flatten().map(|page| &**page);
        let listed: usize = self.pages.iter().chain(lent).map(Vec::capacity).sum();
        self.leaves_bytes
            + listed * size_of::<Leaf>()
            + self.pages.capacity() * size_of::<Vec<Leaf>>()
    }
}

/// The leaves that a set had at one time.
pub struct LentLeaves(Vec<Arc<Vec<Leaf>>>);

impl LentLeaves {
    /// The leaves, in the order of their members unless there comes to be `no_time` for sorting.
    pub fn into_leaves(self, no_time: impl Fn() -> bool) -> Vec<Leaf> {
        let mut leaves = Vec::with_capacity(self.0.iter().map(|page| page.len()).sum());
        let mut scores = Vec::new();
        for page in self.0 {
            let start = leaves.len();
            leaves.append(&mut own_page(page));
            if scores.len() == start && !no_time() {
                scores.extend(leaves[start..].iter().map(|leaf| leaf.first().1));
            }
        }
        if scores.len() < leaves.len() {
            return leaves;
        }
        let mut leaves: Vec<_> = scores.into_iter().zip(leaves).collect();

        leaves.sort_unstable_by(|(a_score, a), (b_score, b)| {
            compare_by_scores([*a_score, *b_score], || [a.first(), b.first()])
        });
        leaves.into_iter().map(|(_, leaf)| leaf).collect()
    }
}

fn own_page(page: Arc<Vec<Leaf>>) -> Vec<Leaf> {
    Arc::try_unwrap(page).unwrap_or_else(|shared| {
        // Counting is atomic, and would otherwise wait for each leaf in turn.
        for leaf in shared.iter() {
            prefetch::for_write(leaf.room.as_ptr().wrapping_sub(COUNTS_BYTES));
        }
        shared.to_vec()
    })
}

impl Chunk for Leaf {
    #[inline]
    fn unshared_bytes(&self) -> Option<usize> {
        (Arc::strong_count(&self.room) == 1).then_some(self.room.len())
    }

    #[inline]
    fn prefetch(&self) {
        prefetch::bytes(&self.room[..self.used.min(PREFETCH_MAX_BYTES)]);
    }
}

impl Leaf {
    #[inline]
    pub fn members(&self) -> impl Iterator<Item = Scored<'_>> {
        Block::new(self.bytes()).iter_from(0)
    }

    fn first(&self) -> Scored<'_> {
        self.members().next().expect("no leaf is empty")
    }

    #[inline]
    fn bytes(&self) -> &[u8] {
        &self.room[..self.used]
    }

    fn heap_bytes(&self) -> usize {
        size_class(COUNTS_BYTES + self.room.len())
    }
}

pub struct LeafMut<'a> {
    leaf: &'a mut Leaf,
    total_bytes: &'a mut usize,
}

impl Storage for LeafMut<'_> {
    #[inline]
    fn bytes_mut(&mut self) -> &mut [u8] {
        &mut sharing::bytes_mut(&mut self.leaf.room)[..self.leaf.used]
    }

    #[inline]
    fn resize(&mut self, len: usize) -> &mut [u8] {
        let Leaf { room, used } = &*self.leaf;
        let fitting = size_class(COUNTS_BYTES + len) - COUNTS_BYTES;
        // One spare size class keeps a leaf at the edge of one from moving at every write.
        if len > room.len() || fitting + fitting / 3 < room.len() {
            sharing::note_write(room, || room.len());
            let kept = &room[..len.min(*used)];
            let mut room: Arc<[u8]> = std::iter::repeat_n(0, fitting).collect();
            Arc::make_mut(&mut room)[..kept.len()].copy_from_slice(kept);
            *self.total_bytes -= self.leaf.heap_bytes();
            self.leaf.room = room;
            *self.total_bytes += self.leaf.heap_bytes();
        }
        self.leaf.used = len;
        self.bytes_mut()
    }

    #[inline]
    fn block(&self) -> Block<'_> {
        Block::new(self.leaf.bytes())
    }
}

impl Defragment for Leaves {
    fn defragment(&mut self, walk: &mut Walk<'_>) -> Progress {
        walk.each(&mut self.pages, |page, walk| {
            walk.blocks(page.iter_mut().map(|leaf| &mut leaf.room))?;
            walk.block(page);
            Progress::Continue(())
        })?;
        walk.block(&mut self.pages);
        Progress::Continue(())
    }
}
