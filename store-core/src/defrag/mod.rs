//! Defragmentation: moving what is left in the allocator's sparse pages, so that it can free them.
//!
//! A [`Round`] walks the keyspace twice, a small step at a time. The first walk adds up the live
//! bytes in each page; the second allocates anew whatever lies in a sparse one. So it needs to know
//! only where pages lie, and nothing of the allocator's own books.
//!
//! No value changes, and no block that a snapshot, a copy or a reply shares is moved. Writes between
//! two steps can make a walk miss a block or meet it twice, which costs some gain and nothing else.

mod block;
mod census;
#[cfg(test)]
mod tests;
mod walk;

pub(crate) use block::Block;
pub use block::Extent;
use census::Census;
pub use walk::Moves;
pub(crate) use walk::{Defragment, Progress, Walk};

use crate::Keyspace;

/// Gives the page that a block lies in, unless moving it would free nothing.
pub type PageOf<'a> = &'a dyn Fn(Extent) -> Option<Extent>;

/// One survey of a keyspace and, if that finds enough to gain, one walk that moves blocks.
pub struct Round {
    census: Census,
    worthwhile_bytes: usize,
    is_moving: bool,
    shard: usize,
    /// Where the last step stopped in its shard: an index at each level, the outermost last.
    path: Vec<usize>,
    /// Whether a block has moved of the key that the last step stopped in.
    is_key_moved: bool,
    moves: Moves,
}

impl Round {
    /// A round that moves nothing unless it could free `worthwhile_bytes` of a heap of `heap_bytes`.
    pub fn new(heap_bytes: usize, worthwhile_bytes: usize) -> Self {
        Self {
            census: Census::with_room_for(heap_bytes),
            worthwhile_bytes,
            is_moving: false,
            shard: 0,
            path: Vec::new(),
            is_key_moved: false,
            moves: Moves::default(),
        }
    }

    /// Locks one shard, and looks at a few thousand items there or moves a few hundred kilobytes.
    /// Says whether there is more to do.
    pub fn step(&mut self, keyspace: &Keyspace, page_of: PageOf<'_>) -> bool {
        let Some(shard) = keyspace.shards().nth(self.shard) else {
            let goes_on = !self.is_moving && self.census.spare_bytes() >= self.worthwhile_bytes;
            if goes_on {
                (self.is_moving, self.shard) = (true, 0);
            }
            return goes_on;
        };
        let mut access = keyspace.access();
        access.lock_shard(shard);
        let tables = access.tables_mut(shard).map(|(_, table)| table);
        if Walk::new(self, page_of).all(tables).is_continue() {
            self.shard += 1;
        }
        true
    }

    /// What has been moved and left since the last call.
    pub fn take_moves(&mut self) -> Moves {
        std::mem::take(&mut self.moves)
    }
}
