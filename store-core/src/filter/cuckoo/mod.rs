//! A cuckoo filter (Fan and others, 2014), which can count and delete. It adds a layer when an item
//! finds no room, and drops the newest once deletions have made room for its items in the others.
//!
//! ```text
//! header  items: u64 | buckets of the first layer: u64 | deletions: u64 | layers: u64
//!         | bucket size: u16 | most moves: u16 | expansion: u16, all little-endian
//! ```

mod layer;

use bytes::{Buf, BufMut};
use layer::{Layer, Mark};

use super::{Cells, Filter, FilterError, locate, next_layer, piece};
use crate::defrag::{Defragment, Progress, Walk};
use crate::value::HEAVY_BYTES;
use crate::{Object, Reclaimer};

/// Counts that a header may claim. They stop here, so that a saved filter can always be loaded.
const MAX_COUNT: u64 = 1 << 56;
/// How many cells one deletion compacts.
const WINDOW_CELLS: usize = 256;

/// The choices that are fixed for the life of a cuckoo filter.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CuckooShape {
    /// Cells in a bucket, 1 to 255. More fill the filter further, and give more false positives.
    pub bucket_size: u16,
    /// How many items an insertion moves before it gives up; at least 1.
    pub max_moves: u16,
    /// How much larger each layer is than the last, or 0 for a filter that does not grow.
    pub expansion: u16,
}

/// A cuckoo filter.
#[derive(Debug, Clone)]
pub struct Cuckoo {
    /// Oldest first, and never empty.
    layers: Vec<Layer>,
    shape: CuckooShape,
    items: u64,
    deletions: u64,
}

impl Cuckoo {
    /// The length of its [`Filter::header`].
    pub const HEADER_BYTES: usize = 38;

    /// An empty filter of about `capacity` cells, which must make two buckets. The number of
    /// buckets and the expansion are rounded up to powers of two.
    pub fn new(capacity: u64, mut shape: CuckooShape) -> Result<Self, FilterError> {
        let buckets = capacity.checked_div(shape.bucket_size.into()).filter(|&count| count >= 2);
        if shape.expansion > 0 {
            shape.expansion =
                shape.expansion.checked_next_power_of_two().ok_or(FilterError::Invalid)?;
        }
        let buckets = buckets.ok_or(FilterError::Invalid)?.checked_next_power_of_two();
        Self::with_buckets(buckets.ok_or(FilterError::TooLarge)?, shape)
    }

    /// Adds `item`, even if it is there already. An error changes nothing.
    #[inline]
    pub fn add(&mut self, item: &[u8]) -> Result<(), FilterError> {
        let (mark, max_moves) = (Mark::of(item), self.shape.max_moves.into());
        let is_stored = self.layers.iter_mut().rev().any(|layer| layer.place(mark))
            || self.newest().displace(mark, max_moves);
        if !is_stored {
            self.grow()?;
            self.newest().place(mark);
        }
        self.items = MAX_COUNT.min(self.items + 1);
        Ok(())
    }

    /// How often `item` was added and not deleted, or more.
    pub fn count(&self, item: &[u8]) -> usize {
        let mark = Mark::of(item);
        self.layers.iter().map(|layer| layer.count(mark)).sum()
    }

    /// Deletes one copy of `item`, and says whether there was one. Deleting an item that was never
    /// added can take another's place, which the filter then denies.
    pub fn delete(&mut self, item: &[u8], reclaimer: &Reclaimer) -> bool {
        let mark = Mark::of(item);
        // Newest first: items that look alike in a large layer also do in a smaller one, so if this
        // takes another's cell, the cell that it leaves behind serves that other.
        let mut layers = self.layers.iter_mut().rev();
        if layers.find_map(|layer| layer.find(mark).map(|at| layer.vacate(at))).is_none() {
            return false;
        }
        self.items = self.items.saturating_sub(1);
        self.deletions = MAX_COUNT.min(self.deletions + 1);
        if self.layers.len() > 1 {
            self.compact_a_little(reclaimer);
        }
        true
    }

    /// Moves every item that it can to an older layer, and drops the layers that this empties.
    pub fn compact(&mut self, reclaimer: &Reclaimer) {
        let mut layers = &mut self.layers[..];
        while let [older @ .., newest] = layers
            && !older.is_empty()
        {
            newest.drain_into(older, 0..newest.cells().len());
            layers = older;
        }
        self.drop_empty_layers(reclaimer);
        self.deletions = 0;
    }

    /// How many items it holds, counting repeats.
    pub fn items(&self) -> u64 {
        self.items
    }

    /// How many items were deleted since it was last compacted.
    pub fn deletions(&self) -> u64 {
        self.deletions
    }

    /// Its shape, after rounding.
    pub fn shape(&self) -> CuckooShape {
        self.shape
    }

    /// How many buckets the first layer has.
    pub fn buckets(&self) -> u64 {
        self.layers[0].buckets()
    }

    /// How many layers it has.
    pub fn layer_count(&self) -> usize {
        self.layers.len()
    }

    /// How many cells it has, of a byte each.
    pub fn cell_count(&self) -> usize {
        self.cells().map(Cells::len).sum()
    }

    /// The memory that it has allocated.
    pub fn heap_bytes(&self) -> usize {
        self.layers.capacity() * size_of::<Layer>()
            + self.cells().map(Cells::heap_bytes).sum::<usize>()
    }

    fn with_buckets(buckets: u64, shape: CuckooShape) -> Result<Self, FilterError> {
        let is_sound = buckets.is_power_of_two()
            && (1..=255).contains(&shape.bucket_size)
            && shape.max_moves > 0
            && (shape.expansion == 0 || shape.expansion.is_power_of_two());
        if !is_sound {
            return Err(FilterError::Invalid);
        }
        let mut filter = Self { layers: Vec::new(), shape, items: 0, deletions: 0 };
        filter.push_layer(buckets)?;
        Ok(filter)
    }

    fn cells(&self) -> impl ExactSizeIterator<Item = &Cells> + Clone {
        self.layers.iter().map(Layer::cells)
    }

    fn newest(&mut self) -> &mut Layer {
        self.layers.last_mut().expect("a filter has a layer")
    }

    #[cold]
    fn grow(&mut self) -> Result<(), FilterError> {
        match self.newest().buckets() * u64::from(self.shape.expansion) {
            0 => Err(FilterError::Full),
            buckets => self.push_layer(buckets),
        }
    }

    fn push_layer(&mut self, buckets: u64) -> Result<(), FilterError> {
        let bucket_size = self.shape.bucket_size;
        let cells = next_layer(self.cells(), buckets.saturating_mul(bucket_size.into()))?;
        self.layers.reserve_exact(1);
        self.layers.push(Layer::new(cells, bucket_size.into()));
        Ok(())
    }

    /// Once deletions pass a tenth of the items, each one drains a window of the newest layer, until
    /// a whole pass fails to empty it. The count of deletions says which window is next, so a copy
    /// made from a dump goes on in step with the original.
    fn compact_a_little(&mut self, reclaimer: &Reclaimer) {
        let (newest, older) = self.layers.split_last_mut().expect("a filter has a layer");
        let cells = newest.cells().len();
        let window = (self.deletions - 1) % cells.div_ceil(WINDOW_CELLS) as u64;
        if (self.deletions - window) * 10 <= self.items {
            return;
        }
        let start = window as usize * WINDOW_CELLS;
        newest.drain_into(older, start..cells.min(start + WINDOW_CELLS));
        let has_failed = start + WINDOW_CELLS >= cells && !newest.is_empty();
        self.drop_empty_layers(reclaimer);
        if has_failed || self.layers.len() == 1 {
            self.deletions = 0;
        }
    }

    fn drop_empty_layers(&mut self, reclaimer: &Reclaimer) {
        let kept = self.layers.iter().rposition(|layer| !layer.is_empty()).unwrap_or(0) + 1;
        for layer in self.layers.drain(kept..) {
            if layer.cells().heap_bytes() > HEAVY_BYTES {
                reclaimer.free(layer, 1);
            }
        }
        self.layers.shrink_to_fit();
    }
}

impl Filter for Cuckoo {
    #[inline]
    fn contains(&self, item: &[u8]) -> bool {
        let mark = Mark::of(item);
        self.layers.iter().rev().any(|layer| layer.find(mark).is_some())
    }

    fn header(&self) -> Vec<u8> {
        let CuckooShape { bucket_size, max_moves, expansion } = self.shape;
        let mut out = Vec::with_capacity(Self::HEADER_BYTES);
        for count in [self.items, self.buckets(), self.deletions, self.layers.len() as u64] {
            out.put_u64_le(count);
        }
        for choice in [bucket_size, max_moves, expansion] {
            out.put_u16_le(choice);
        }
        out
    }

    fn from_header(mut header: &[u8]) -> Result<Self, FilterError> {
        if header.len() != Self::HEADER_BYTES {
            return Err(FilterError::Invalid);
        }
        let [items, buckets, deletions, layers] = std::array::from_fn(|_| header.get_u64_le());
        let [bucket_size, max_moves, expansion] = std::array::from_fn(|_| header.get_u16_le());
        if layers == 0 || items.max(deletions) > MAX_COUNT {
            return Err(FilterError::Invalid);
        }
        let shape = CuckooShape { bucket_size, max_moves, expansion };
        let mut filter = Self { items, deletions, ..Self::with_buckets(buckets, shape)? };
        (1..layers).try_for_each(|_| filter.grow())?;
        Ok(filter)
    }

    fn piece(&self, offset: usize) -> Vec<u8> {
        piece(self.cells(), offset)
    }

    fn load_piece(&mut self, offset: usize, piece: &[u8]) -> Result<(), FilterError> {
        let (layer, start) = locate(self.cells(), offset, piece.len())?;
        self.layers[layer].load(start, piece);
        Ok(())
    }

    #[inline]
    fn within(object: &Object) -> Option<&Self> {
        if let Object::Cuckoo(filter) = object { Some(filter) } else { None }
    }

    #[inline]
    fn within_mut(object: &mut Object) -> Option<&mut Self> {
        if let Object::Cuckoo(filter) = object { Some(filter) } else { None }
    }
}

impl From<Cuckoo> for Object {
    fn from(filter: Cuckoo) -> Self {
        Self::Cuckoo(filter)
    }
}

impl Defragment for Cuckoo {
    fn defragment(&mut self, walk: &mut Walk<'_>) -> Progress {
        walk.all(&mut self.layers)?;
        walk.block(&mut self.layers);
        Progress::Continue(())
    }
}
