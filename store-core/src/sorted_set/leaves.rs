//! The leaves of a large set, by number. The tree and the member index both point here.

use std::sync::Arc;

use super::block::{self, Block, Storage};
use crate::prefetch;
use crate::size_class::size_class;

/// Leaves are listed in pages, so that the list grows without being copied.
const PAGE_LEAVES: usize = 1024;
/// The reference counts before a leaf's bytes.
const COUNTS_BYTES: usize = 2 * size_of::<usize>();
const PREFETCH_MAX_BYTES: usize = 1024;

pub type LeafId = u32;

/// A block that is shared with copies of the set until one of them writes to it.
#[derive(Debug, Clone)]
struct Leaf {
    room: Arc<[u8]>,
    used: usize,
}

/// Numbers are dense: the last leaf takes the number of one that is removed.
#[derive(Debug, Clone, Default)]
pub struct Leaves {
    pages: Vec<Vec<Leaf>>,
    len: usize,
    leaves_bytes: usize,
}

impl Leaves {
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
    #[inline]
    pub fn peek(&self, id: LeafId) -> Block<'_> {
        Block::new(self.bytes(id))
    }

    #[inline]
    fn bytes(&self, id: LeafId) -> &[u8] {
        let leaf = &self.pages[id as usize / PAGE_LEAVES][id as usize % PAGE_LEAVES];
        &leaf.room[..leaf.used]
    }

    #[inline]
    pub fn edit(&mut self, id: LeafId) -> LeafMut<'_> {
        let id = id as usize;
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
        self.pages[self.len / PAGE_LEAVES].push(leaf);
        self.len += 1;
        LeafId::try_from(self.len - 1).expect("memory runs out before leaf numbers do")
    }

    /// Frees a leaf. If another takes its number, gives the number that that one had.
    pub fn remove(&mut self, id: LeafId) -> Option<LeafId> {
        self.len -= 1;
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
        let listed: usize = self.pages.iter().map(Vec::capacity).sum();
        self.leaves_bytes
            + listed * size_of::<Leaf>()
            + self.pages.capacity() * size_of::<Vec<Leaf>>()
    }
}

impl Leaf {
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
        &mut Arc::make_mut(&mut self.leaf.room)[..self.leaf.used]
    }

    #[inline]
    fn resize(&mut self, len: usize) -> &mut [u8] {
        let Leaf { room, used } = &*self.leaf;
        let fitting = size_class(COUNTS_BYTES + len) - COUNTS_BYTES;
        // One spare size class keeps a leaf at the edge of one from moving at every write.
        if len > room.len() || fitting + fitting / 3 < room.len() {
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
        Block::new(&self.leaf.room[..self.leaf.used])
    }
}
