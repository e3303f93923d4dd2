//! Items in the order of their keys, in bounded chunks that clones share. It is quickest at its two
//! ends, which is where streams grow and shrink.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::defrag::{Defragment, Progress, Walk};
use crate::size_class::{COUNTS_BYTES, size_class};
use crate::{prefetch, sharing};

const CHUNK_ITEMS: usize = if cfg!(test) { 8 } else { 256 };
const PREFETCHED_ITEMS: usize = 10;

/// An item that carries its own key.
pub trait Keyed: Clone {
    type Key: Ord + Copy + std::fmt::Debug;

    fn key(&self) -> Self::Key;

    /// For an item that stands for many entries.
    fn weight(&self) -> Weight {
        Weight::default()
    }
}

/// What some items hold. Each chunk knows its own, so that a trim need not read the items.
#[derive(Debug, Clone, Copy, Default)]
pub struct Weight {
    pub entries: usize,
    pub bytes: usize,
}

impl Weight {
    pub fn plus(self, other: Self) -> Self {
        Self { entries: self.entries + other.entries, bytes: self.bytes + other.bytes }
    }

    fn minus(self, other: Self) -> Self {
        Self { entries: self.entries - other.entries, bytes: self.bytes - other.bytes }
    }

    fn of<'a, T: Keyed + 'a>(items: impl Iterator<Item = &'a T>) -> Self {
        items.map(T::weight).fold(Self::default(), Self::plus)
    }
}

/// Invariant: no chunk is empty, and no two items have one key.
#[derive(Debug, Clone)]
pub struct Sorted<T: Keyed> {
    chunks: VecDeque<Chunk<T>>,
    len: usize,
}

#[derive(Debug, Clone)]
struct Chunk<T: Keyed> {
    last: T::Key,
    weight: Weight,
    items: Arc<VecDeque<T>>,
}

impl<T: Keyed> Chunk<T> {
    fn of(items: VecDeque<T>) -> Self {
        let weight = Weight::of(items.iter());
        Self { last: items[items.len() - 1].key(), weight, items: Arc::new(items) }
    }
}

#[inline]
fn unshare<T: Clone>(items: &mut Arc<VecDeque<T>>) -> &mut VecDeque<T> {
    sharing::note_write(items, || items.len() * size_of::<T>());
    Arc::make_mut(items)
}

impl<T: Keyed> Default for Sorted<T> {
    fn default() -> Self {
        Self { chunks: VecDeque::new(), len: 0 }
    }
}

/// Reading.
impl<T: Keyed> Sorted<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    /// Each chunk's last key, number of items and weight.
    pub fn chunks(&self) -> impl ExactSizeIterator<Item = (T::Key, usize, Weight)> {
        self.chunks.iter().map(|chunk| (chunk.last, chunk.items.len(), chunk.weight))
    }

    pub fn first(&self) -> Option<&T> {
        self.chunks.front()?.items.front()
    }

    pub fn last(&self) -> Option<&T> {
        self.chunks.back()?.items.back()
    }

    /// The first item whose key is at least `key`.
    #[inline]
    pub fn ceiling(&self, key: T::Key) -> Option<&T> {
        self.seek(key).map(|(chunk, at)| &self.chunks[chunk].items[at])
    }

    pub fn get(&self, key: T::Key) -> Option<&T> {
        self.ceiling(key).filter(|item| item.key() == key)
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.chunks.iter().flat_map(|chunk| chunk.items.iter())
    }

    /// The items from [`Self::ceiling`] on.
    pub fn iter_from(&self, key: T::Key) -> impl Iterator<Item = &T> {
        let (chunk, mut at) = self.seek(key).unwrap_or((self.chunks.len(), 0));
        let chunks = self.chunks.range(chunk..);
        chunks.flat_map(move |chunk| chunk.items.range(std::mem::take(&mut at)..))
    }

    /// The greatest item whose key is less than `key`.
    pub fn below(&self, key: T::Key) -> Option<&T> {
        match self.seek(key) {
            None => self.last(),
            Some((chunk, 0)) => self.chunks[chunk.checked_sub(1)?].items.back(),
            Some((chunk, at)) => self.chunks[chunk].items.get(at - 1),
        }
    }

    /// Starts to load what a search for its first item reads at that `depth`, from 0 to 2.
    #[inline]
    pub fn prefetch(&self, depth: usize) {
        let Some(chunk) = self.chunks.front() else { return };
        match depth {
            0 => prefetch::for_read(chunk),
            1 => prefetch::all_of(&*chunk.items),
            _ => {
                let items = chunk.items.as_slices().0;
                prefetch::bytes(&items[..items.len().min(PREFETCHED_ITEMS)]);
            }
        }
    }

    /// What the chunks take, without anything that the items point to.
    pub fn heap_bytes(&self) -> usize {
        let shell = size_class(COUNTS_BYTES + size_of::<VecDeque<T>>());
        let chunks = self.chunks.iter().map(|chunk| shell + deque_bytes(&chunk.items));
        deque_bytes(&self.chunks) + chunks.sum::<usize>()
    }

    /// The chunk of [`Self::ceiling`], and its place there.
    #[inline]
    fn seek(&self, key: T::Key) -> Option<(usize, usize)> {
        if self.chunks.back()?.last < key {
            return None;
        }
        if key <= self.chunks[0].items[0].key() {
            return Some((0, 0));
        }
        let chunk = self.chunks.partition_point(|chunk| chunk.last < key);
        Some((chunk, self.chunks[chunk].items.partition_point(|item| item.key() < key)))
    }
}

/// Writing.
impl<T: Keyed> Sorted<T> {
    /// Changes the item that has this key, but not its key.
    #[inline]
    pub fn update(&mut self, key: T::Key, change: impl FnOnce(&mut T)) {
        let (chunk, at) = self.seek(key).expect("the item is here");
        let Chunk { weight, items, .. } = &mut self.chunks[chunk];
        let item = &mut unshare(items)[at];
        *weight = weight.minus(item.weight());
        change(item);
        *weight = weight.plus(item.weight());
    }

    /// Adds an item whose key is not here yet.
    #[inline]
    pub fn insert(&mut self, item: T) {
        self.len += 1;
        match (self.seek(item.key()), self.chunks.back_mut()) {
            (Some((chunk, at)), _) => self.insert_at(chunk, at, item),
            (None, Some(chunk)) if chunk.items.len() < CHUNK_ITEMS => {
                chunk.last = item.key();
                chunk.weight = chunk.weight.plus(item.weight());
                unshare(&mut chunk.items).push_back(item);
            }
            (None, _) => {
                self.chunks.reserve_exact(self.chunks.is_empty().into());
                self.chunks.push_back(Chunk::of([item].into()));
            }
        }
    }

    fn insert_at(&mut self, chunk: usize, at: usize, item: T) {
        const HALF: usize = CHUNK_ITEMS / 2;
        let Chunk { weight, items, .. } = &mut self.chunks[chunk];
        *weight = weight.plus(item.weight());
        let items = unshare(items);
        debug_assert!(items[at].key() != item.key());
        if items.len() < CHUNK_ITEMS {
            return items.insert(at, item);
        }
        let mut lower: VecDeque<T> = items.drain(..HALF).collect();
        match at.checked_sub(HALF) {
            Some(at) => items.insert(at, item),
            None => lower.insert(at, item),
        }
        *weight = weight.minus(Weight::of(lower.iter()));
        self.chunks.insert(chunk, Chunk::of(lower));
    }

    #[inline]
    pub fn remove(&mut self, key: T::Key) -> Option<T> {
        let is_match = |&(chunk, at): &(usize, usize)| self.chunks[chunk].items[at].key() == key;
        let (index, at) = self.seek(key).filter(is_match)?;
        let chunk = &mut self.chunks[index];
        let items = unshare(&mut chunk.items);
        chunk.weight = chunk.weight.minus(items[at].weight());
        let item = items.remove(at);
        self.len -= 1;
        if let Some(last) = items.back() {
            chunk.last = last.key();
            if give_back_room(items) {
                self.merge_with_previous(index);
            }
        } else {
            self.chunks.remove(index);
            give_back_room(&mut self.chunks);
        }
        item
    }

    pub fn pop_last(&mut self) -> Option<T> {
        self.remove(self.chunks.back()?.last)
    }

    /// Removes the first `count` items. Gives the chunks that went whole, for the caller to drop.
    pub fn remove_first(&mut self, mut count: usize) -> Self {
        let mut removed = Self::default();
        while let Some(chunk) = self.chunks.pop_front_if(|chunk| chunk.items.len() <= count) {
            count -= chunk.items.len();
            removed.len += chunk.items.len();
            removed.chunks.push_back(chunk);
        }
        if count > 0 {
            let Chunk { weight, items, .. } = &mut self.chunks[0];
            *weight = weight.minus(Weight::of(items.range(..count)));
            let items = unshare(items);
            items.drain(..count);
            give_back_room(items);
        }
        self.len -= removed.len + count;
        give_back_room(&mut self.chunks);
        removed
    }

    fn merge_with_previous(&mut self, index: usize) {
        let Some(previous) = index.checked_sub(1) else { return };
        if self.chunks[previous].items.len() + self.chunks[index].items.len() <= CHUNK_ITEMS / 2 {
            let both = self.chunks.range(previous..=index).flat_map(|chunk| chunk.items.iter());
            self.chunks[index] = Chunk::of(both.cloned().collect());
            self.chunks.remove(previous);
        }
    }
}

/// Shrinks a deque that is mostly empty, and says whether it did.
#[inline]
pub fn give_back_room<T>(deque: &mut VecDeque<T>) -> bool {
    const KEPT_ITEMS: usize = CHUNK_ITEMS / 8;
    let is_sparse = deque.capacity() > KEPT_ITEMS && deque.len() <= deque.capacity() / 4;
    if is_sparse {
        deque.shrink_to(deque.capacity().min(deque.len().next_power_of_two() * 2));
    }
    is_sparse
}

pub fn deque_bytes<T>(deque: &VecDeque<T>) -> usize {
    match deque.capacity() {
        0 => 0,
        items => size_class(items * size_of::<T>()),
    }
}

impl<T: Keyed + Defragment> Defragment for Sorted<T> {
    fn defragment(&mut self, walk: &mut Walk<'_>) -> Progress {
        walk.each(&mut self.chunks, |chunk, walk| {
            walk.shared(&mut chunk.items, |items, walk| {
                walk.all(&mut *items)?;
                walk.block(items);
                Progress::Continue(())
            })
        })?;
        walk.block(&mut self.chunks);
        Progress::Continue(())
    }
}
