//! A stream's entries, and what it remembers of those that are gone.

use smallvec::SmallVec;

use super::block::{Block, Field, StreamEntry, Verdict};
use super::sorted::{Keyed, Sorted, Weight};
use super::{NodeLimits, StreamId};
use crate::defrag::{Defragment, Progress, Walk};
use crate::{Element, Millis};

/// Entries in the order of their ids.
#[derive(Debug, Clone, Default)]
pub struct Log {
    /// Every block but the last.
    full: Sorted<Block>,
    /// Kept apart, so that adding an entry searches nothing and a short stream has no index.
    tail: Option<Block>,
    len: usize,
    block_bytes: usize,
    last_id: StreamId,
    /// The greatest id that was deleted by name. Trimming leaves it alone.
    pub max_deleted_id: StreamId,
    /// How many entries were ever added.
    pub entries_added: u64,
}

/// Blocks that have left a stream. Dropping this frees them.
#[derive(Debug, Default)]
pub struct Garbage {
    chunks: Sorted<Block>,
    blocks: Vec<Block>,
}

impl Garbage {
    /// Whether freeing this could pause a client, and so belongs in the background.
    pub fn is_heavy(&self) -> bool {
        self.chunks.len() + self.blocks.len() > super::HEAVY_ALLOCATIONS
    }
}

/// Reading.
impl Log {
    /// How many entries there are.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The id that a new entry must exceed, though the entry that had it may be gone.
    pub fn last_id(&self) -> StreamId {
        self.last_id
    }

    /// The id for an entry that is added at `now`, unless the ids have run out.
    #[inline]
    pub fn next_id(&self, now: Millis) -> Option<StreamId> {
        Some(self.last_id.next()?.max(StreamId { ms: now.0 as u64, seq: 0 }))
    }

    /// The id of the first entry, or `0-0`.
    pub fn first_id(&self) -> StreamId {
        self.entries_from(StreamId::MIN).next().map_or(StreamId::MIN, |entry| entry.id)
    }

    /// The last entry.
    pub fn last(&self) -> Option<StreamEntry<'_>> {
        self.blocks_back(StreamId::MAX).find_map(Block::last)
    }

    /// The entry with this id.
    pub fn get(&self, id: StreamId) -> Option<StreamEntry<'_>> {
        self.block_for(id)?.entries_from(id).next().filter(|entry| entry.id == id)
    }

    /// The entries whose id is at least `first`.
    #[inline]
    pub fn entries_from(&self, first: StreamId) -> impl Iterator<Item = StreamEntry<'_>> {
        self.blocks_from(first).flat_map(move |block| block.entries_from(first))
    }

    /// The entries whose id is at most `last`, from the greatest down.
    pub fn entries_back_from(&self, last: StreamId) -> impl Iterator<Item = StreamEntry<'_>> {
        self.blocks_back(last).flat_map(move |block| {
            // A block can only be read forwards.
            let mut entries = Vec::with_capacity(block.len());
            entries.extend(block.entries_from(StreamId::MIN).take_while(|entry| entry.id <= last));
            entries.into_iter().rev()
        })
    }

    /// Each block that has entries: how many, and those.
    pub fn blocks(&self) -> impl Iterator<Item = (usize, impl Iterator<Item = StreamEntry<'_>>)> {
        let blocks = self.blocks_from(StreamId::MIN).filter(|block| block.len() > 0);
        blocks.map(|block| (block.len(), block.entries_from(StreamId::MIN)))
    }

    /// How many blocks hold the entries.
    pub fn block_count(&self) -> usize {
        self.full.len() + usize::from(self.tail.is_some())
    }

    /// How many nodes the tree of blocks has: the blocks, the chunks that list them, and a root.
    pub fn node_count(&self) -> usize {
        self.block_count() + self.full.chunks().len() + 1
    }

    /// Starts to load the last block, which is all that a short stream has.
    #[inline]
    pub(crate) fn prefetch(&self) {
        self.tail.iter().for_each(Block::prefetch);
    }

    pub(super) fn block_bytes(&self) -> usize {
        self.block_bytes
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.block_bytes + self.full.heap_bytes()
    }

    #[inline]
    fn blocks_from(&self, first: StreamId) -> impl Iterator<Item = &Block> {
        self.full.iter_from(first).chain(self.tail.iter().filter(move |tail| tail.key() >= first))
    }

    /// The first block that reaches as far as `id`.
    #[inline]
    pub(super) fn block_for(&self, id: StreamId) -> Option<&Block> {
        self.full.ceiling(id).or(self.tail.as_ref().filter(|tail| tail.key() >= id))
    }

    fn blocks_back(&self, last: StreamId) -> impl Iterator<Item = &Block> {
        let first = self.block_for(last).or(self.tail.as_ref());
        std::iter::successors(first, |block| self.full.below(block.key()))
    }
}

/// Writing.
impl Log {
    /// Adds an entry, as names and values.
    ///
    /// # Panics
    /// If `id` does not exceed [`Self::last_id`], or the fields hold over [`Self::MAX_ENTRY_BYTES`].
    pub fn add(&mut self, id: StreamId, fields: &[[&[u8]; 2]], limits: NodeLimits) {
        let text_bytes = Self::text_bytes(fields);
        assert!(text_bytes <= Self::MAX_ENTRY_BYTES);
        let mut elements = SmallVec::<[Field<'_>; 8]>::new();
        elements.extend(fields.iter().map(|&[name, value]| [name.into(), Element::from(value)]));
        let has_room = self.tail.as_ref().is_some_and(|tail| tail.has_room(text_bytes, limits));
        self.append(id, &elements, (!has_room).then_some(&elements));
    }

    /// Adds an entry to the last block, or with a `model` to a new one, whose entries can share
    /// the model's names. The caller keeps a block within a quarter over [`Self::MAX_ENTRY_BYTES`].
    ///
    /// # Panics
    /// If `id` does not exceed [`Self::last_id`].
    #[inline]
    pub fn append(&mut self, id: StreamId, fields: &[Field<'_>], model: Option<&[Field<'_>]>) {
        assert!(id > self.last_id);
        match (&mut self.tail, model) {
            (Some(tail), None) => {
                self.block_bytes -= tail.heap_bytes();
                tail.push(id, fields);
                self.block_bytes += tail.heap_bytes();
            }
            _ => self.start_block(id, fields, model.unwrap_or(fields)),
        }
        self.last_id = id;
        self.len += 1;
        self.entries_added = self.entries_added.saturating_add(1);
    }

    /// The most that [`Self::text_bytes`] may be.
    pub const MAX_ENTRY_BYTES: usize = super::node_size::MAX_BYTES;

    /// The length of all the names and values.
    #[inline]
    pub fn text_bytes(fields: &[[&[u8]; 2]]) -> usize {
        fields.iter().map(|[name, value]| name.len() + value.len()).sum()
    }

    fn start_block(&mut self, id: StreamId, fields: &[Field<'_>], model: &[Field<'_>]) {
        /// The next block will probably be as large as the last, unless that had a huge entry.
        const MAX_GUESSED_BYTES: usize = 4096;
        let mut guessed_bytes = 0;
        if let Some(mut block) = self.tail.take() {
            self.block_bytes -= block.heap_bytes();
            block.shrink_to_fit();
            self.block_bytes += block.heap_bytes();
            guessed_bytes = block.heap_bytes().min(MAX_GUESSED_BYTES);
            self.full.insert(block);
        }
        let block = Block::new(id, fields, model, guessed_bytes);
        self.block_bytes += self.tail.insert(block).heap_bytes();
    }

    /// Removes the entry with this id, and says whether there was one.
    pub fn delete(&mut self, id: StreamId) -> bool {
        let (len, judge) = (self.len, |other: StreamId| match other.cmp(&id) {
            std::cmp::Ordering::Less => Verdict::Keep,
            std::cmp::Ordering::Equal => Verdict::Remove,
            std::cmp::Ordering::Greater => Verdict::Stop,
        });
        let Some(key) = self.block_for(id).map(Block::key) else { return false };
        let left = self.sift_block(key, judge);
        if self.len == len {
            return false;
        }
        if left == 0 {
            self.take_block(key);
        }
        self.max_deleted_id = self.max_deleted_id.max(id);
        true
    }

    /// Sets the id that a new entry must exceed.
    ///
    /// # Panics
    /// If an entry has a greater one.
    pub fn set_last_id(&mut self, id: StreamId) {
        while let Some(tail) = self.tail.as_mut().filter(|tail| tail.key() > id) {
            if tail.len() == 0 {
                let key = tail.key();
                self.take_block(key);
            } else {
                tail.drop_removed_end();
                assert!(tail.key() <= id, "an entry is past the last id");
            }
        }
        self.last_id = id;
    }

    /// Applies [`Block::sift`] to the block that has this key, and says how many entries it keeps.
    #[inline]
    pub(super) fn sift_block(
        &mut self,
        key: StreamId,
        judge: impl FnMut(StreamId) -> Verdict,
    ) -> usize {
        let mut left = 0;
        let sift = |block: &mut Block| {
            self.len -= block.len();
            block.sift(judge);
            left = block.len();
        };
        match &mut self.tail {
            Some(tail) if tail.key() == key => sift(tail),
            _ => self.full.update(key, sift),
        }
        self.len += left;
        left
    }

    pub(super) fn discard_block(&mut self, key: StreamId, garbage: &mut Garbage) {
        garbage.blocks.push(self.take_block(key));
    }

    /// Removes blocks from the start for as long as `can_go` agrees. That is shown the last id and
    /// the number of entries of a whole chunk of blocks at a time, and then of single ones.
    #[inline]
    pub(super) fn discard_while(
        &mut self,
        mut can_go: impl FnMut(StreamId, usize) -> bool,
    ) -> Garbage {
        let (mut count, mut weight, mut through) = (0, Weight::default(), StreamId::MIN);
        for (key, blocks, more) in self.full.chunks().take_while(|it| can_go(it.0, it.2.entries)) {
            (count, weight, through) = (count + blocks, weight.plus(more), key);
        }
        let rest = self.blocks_from(through).skip(usize::from(count > 0));
        for block in rest.take_while(|block| can_go(block.key(), block.len())) {
            (count, weight) = (count + 1, weight.plus(block.weight()));
        }
        let mut garbage = Garbage::default();
        if count > 0 {
            if count == self.block_count() {
                garbage.blocks.extend(self.tail.take());
            }
            garbage.chunks = self.full.remove_first(count.min(self.full.len()));
            self.len -= weight.entries;
            self.block_bytes -= weight.bytes;
        }
        garbage
    }

    fn take_block(&mut self, key: StreamId) -> Block {
        let block = self.full.remove(key);
        let block = block.or_else(|| std::mem::replace(&mut self.tail, self.full.pop_last()));
        let block = block.expect("the block is here");
        self.len -= block.len();
        self.block_bytes -= block.heap_bytes();
        block
    }
}

impl Defragment for Log {
    fn defragment(&mut self, walk: &mut Walk<'_>) -> Progress {
        let tail = self.tail.iter_mut().map(|tail| tail as &mut dyn Defragment);
        walk.all([&mut self.full as _].into_iter().chain(tail))
    }
}
