//! A scalable Bloom filter (Almeida and others, 2007). When the newest layer has taken its
//! capacity, a larger one with half its error rate follows, so the rates add up to the one asked for.
//!
//! ```text
//! header      items: u64 | layers: u32 | flags: u32 | expansion: u32, all little-endian; then
//! each layer  bytes: u64 | bits: u64 | items: u64 | error rate: f64 | bits per item: f64
//!             | hashes: u32 | capacity: u64 | log2 of bits, or 0: u8
//! ```

use bytes::{Buf, BufMut};

use super::{Cells, Filter, FilterError, locate, next_layer, piece};
use crate::Object;
use crate::defrag::{Defragment, Progress, Walk};
use crate::murmur::murmur64a;

const HEADER_BYTES: usize = 20;
const LAYER_HEADER_BYTES: usize = 53;

/// Flags: sizes are not rounded to powers of two; hashes have 64 bits; the filter does not grow.
const UNROUNDED: u32 = 1;
const WIDE_HASHES: u32 = 4;
const FIXED: u32 = 8;

const SEED: u64 = 0xc6a4_a793_5bd1_e995;
/// Headers hold results computed from these 15 digits, so the exact constants will not do.
#[expect(clippy::approx_constant)]
const LN_2: f64 = 0.693_147_180_559_945;
const LN_2_SQUARED: f64 = 0.480_453_013_918_201;
/// What the smallest error rate that a double can hold calls for.
const MAX_HASHES: u32 = 1075;
/// Keeps every sum over the layers within a signed 64-bit integer.
const MAX_CAPACITY: u64 = 1 << 52;

/// A Bloom filter.
#[derive(Debug, Clone)]
pub struct Bloom {
    /// Oldest first, and never empty.
    layers: Vec<BloomLayer>,
    flags: u32,
    expansion: u32,
}

/// One plain Bloom filter within a scalable one.
#[derive(Debug, Clone)]
pub struct BloomLayer {
    /// How many items it is sized for.
    pub capacity: u64,
    /// How many it has taken.
    pub items: u64,
    /// Its share of false positives when full.
    pub error_rate: f64,
    /// How many bits each item sets.
    pub hashes: u32,
    bits_per_item: f64,
    /// If not 0, only two to this power of the bits are used, as in filters from older servers.
    bits_log2: u8,
    cells: Cells,
}

/// An item's bits are the first of these, plus multiples of the second.
type Hashes = (u64, u64);

#[inline]
fn hashes_of(item: &[u8]) -> Hashes {
    let first = murmur64a(item, SEED);
    (first, murmur64a(item, first))
}

fn hash_count(bits_per_item: f64) -> u32 {
    (LN_2 * bits_per_item).ceil() as u32
}

impl BloomLayer {
    /// The size of its bit array.
    pub fn bytes(&self) -> usize {
        self.cells.len()
    }

    /// The byte and the mask of each of an item's bits.
    #[inline]
    fn bits(&self, (first, step): Hashes) -> impl Iterator<Item = (usize, u8)> + use<> {
        let bits = if self.bits_log2 == 0 { self.bytes() as u64 * 8 } else { 1 << self.bits_log2 };
        (0..u64::from(self.hashes)).map(move |round| {
            let bit = first.wrapping_add(round.wrapping_mul(step)) % bits;
            ((bit / 8) as usize, 1 << (bit % 8))
        })
    }

    #[inline]
    fn contains(&self, hashes: Hashes) -> bool {
        self.bits(hashes).all(|(at, mask)| self.cells.get(at) & mask != 0)
    }

    fn is_sound(&self) -> bool {
        let bits = self.bytes() as u64 * 8;
        (1..=MAX_CAPACITY).contains(&self.capacity)
            && self.items <= MAX_CAPACITY
            && (self.error_rate > 0.0 && self.error_rate < 1.0)
            && (1..=MAX_HASHES).contains(&self.hashes)
            && self.hashes == hash_count(self.bits_per_item)
            && bits.checked_ilog2().is_some_and(|most| u32::from(self.bits_log2) <= most)
    }
}

impl Bloom {
    /// An empty filter that is wrong about at most `error_rate` of absent items. Past `capacity`
    /// items it adds a layer that is `expansion` times as large as the last, if it `scales`.
    pub fn new(
        capacity: u64,
        error_rate: f64,
        expansion: u32,
        scales: bool,
    ) -> Result<Self, FilterError> {
        let scales = scales && expansion > 0;
        let flags = UNROUNDED | WIDE_HASHES | if scales { 0 } else { FIXED };
        let mut filter = Self { layers: Vec::new(), flags, expansion };
        filter.grow(capacity, if scales { error_rate / 2.0 } else { error_rate })?;
        Ok(filter)
    }

    /// Adds `item`, and says whether it was certainly new. An error changes nothing.
    #[inline]
    pub fn add(&mut self, item: &[u8]) -> Result<bool, FilterError> {
        let hashes = hashes_of(item);
        if self.has(hashes) {
            return Ok(false);
        }
        let &BloomLayer { items, capacity, error_rate, .. } = self.layers.last().expect("a layer");
        if items >= capacity {
            let expansion = self.expansion().ok_or(FilterError::Full)?;
            self.grow(capacity.saturating_mul(expansion.into()), error_rate / 2.0)?;
        }
        let newest = self.layers.last_mut().expect("a layer");
        for (at, mask) in newest.bits(hashes) {
            // Reading is cheaper than making sure that the chunk is not shared.
            if newest.cells.get(at) & mask == 0 {
                *newest.cells.get_mut(at) |= mask;
            }
        }
        newest.items += 1;
        Ok(true)
    }

    /// How many items were found to be new.
    pub fn items(&self) -> u64 {
        self.layers.iter().map(|layer| layer.items).sum()
    }

    /// How much larger each layer is than the last, if the filter grows.
    pub fn expansion(&self) -> Option<u32> {
        (self.flags & FIXED == 0).then_some(self.expansion)
    }

    /// Its layers, oldest first.
    pub fn layers(&self) -> &[BloomLayer] {
        &self.layers
    }

    /// The memory that it has allocated.
    pub fn heap_bytes(&self) -> usize {
        self.layers.capacity() * size_of::<BloomLayer>()
            + self.cells().map(Cells::heap_bytes).sum::<usize>()
    }

    fn cells(&self) -> impl ExactSizeIterator<Item = &Cells> + Clone {
        self.layers.iter().map(|layer| &layer.cells)
    }

    /// The newest layers hold the most items, so they are asked first.
    #[inline]
    fn has(&self, hashes: Hashes) -> bool {
        self.layers.iter().rev().any(|layer| layer.contains(hashes))
    }

    #[cold]
    fn grow(&mut self, capacity: u64, error_rate: f64) -> Result<(), FilterError> {
        if error_rate <= 0.0 {
            return Err(FilterError::Invalid);
        }
        let bits_per_item = -error_rate.ln() / LN_2_SQUARED;
        let words = ((capacity as f64 * bits_per_item) as u64).max(1).div_ceil(64);
        let cells = next_layer(self.cells(), words * 8)?;
        let (items, hashes, bits_log2) = (0, hash_count(bits_per_item), 0);
        self.push(BloomLayer {
            capacity,
            items,
            error_rate,
            hashes,
            bits_per_item,
            bits_log2,
            cells,
        })
    }

    fn push(&mut self, layer: BloomLayer) -> Result<(), FilterError> {
        if !layer.is_sound() {
            return Err(FilterError::Invalid);
        }
        self.layers.reserve_exact(1);
        self.layers.push(layer);
        Ok(())
    }
}

impl Filter for Bloom {
    #[inline]
    fn contains(&self, item: &[u8]) -> bool {
        self.has(hashes_of(item))
    }

    fn header(&self) -> Vec<u8> {
        let mut out = Vec::with_capacity(HEADER_BYTES + self.layers.len() * LAYER_HEADER_BYTES);
        out.put_u64_le(self.items());
        out.put_u32_le(self.layers.len() as u32);
        out.put_u32_le(self.flags);
        out.put_u32_le(self.expansion);
        for layer in &self.layers {
            out.put_u64_le(layer.bytes() as u64);
            out.put_u64_le(layer.bytes() as u64 * 8);
            out.put_u64_le(layer.items);
            out.put_f64_le(layer.error_rate);
            out.put_f64_le(layer.bits_per_item);
            out.put_u32_le(layer.hashes);
            out.put_u64_le(layer.capacity);
            out.put_u8(layer.bits_log2);
        }
        out
    }

    fn from_header(header: &[u8]) -> Result<Self, FilterError> {
        let require = |holds: bool| holds.then_some(()).ok_or(FilterError::Invalid);
        let (mut head, rest) = header.split_at_checked(HEADER_BYTES).ok_or(FilterError::Invalid)?;
        let (items, layer_count) = (head.get_u64_le(), head.get_u32_le() as usize);
        let (flags, expansion) = (head.get_u32_le(), head.get_u32_le());
        let (layers, excess) = rest.as_chunks::<LAYER_HEADER_BYTES>();
        require(layer_count > 0 && layers.len() == layer_count && excess.is_empty())?;
        require(flags & !(UNROUNDED | FIXED) == WIDE_HASHES)?;

        let mut filter = Self { layers: Vec::new(), flags, expansion };
        for mut fields in layers.iter().map(|layer| &layer[..]) {
            let (bytes, bits) = (fields.get_u64_le(), fields.get_u64_le());
            require(bytes.checked_mul(8) == Some(bits))?;
            filter.push(BloomLayer {
                items: fields.get_u64_le(),
                error_rate: fields.get_f64_le(),
                bits_per_item: fields.get_f64_le(),
                hashes: fields.get_u32_le(),
                capacity: fields.get_u64_le(),
                bits_log2: fields.get_u8(),
                cells: next_layer(filter.cells(), bytes)?,
            })?;
        }
        require(filter.items() == items)?;
        Ok(filter)
    }

    fn piece(&self, offset: usize) -> Vec<u8> {
        piece(self.cells(), offset)
    }

    fn load_piece(&mut self, offset: usize, piece: &[u8]) -> Result<(), FilterError> {
        let (layer, start) = locate(self.cells(), offset, piece.len())?;
        self.layers[layer].cells.write(start, piece);
        Ok(())
    }

    #[inline]
    fn within(object: &Object) -> Option<&Self> {
        if let Object::Bloom(filter) = object { Some(filter) } else { None }
    }

    #[inline]
    fn within_mut(object: &mut Object) -> Option<&mut Self> {
        if let Object::Bloom(filter) = object { Some(filter) } else { None }
    }
}

impl From<Bloom> for Object {
    fn from(filter: Bloom) -> Self {
        Self::Bloom(filter)
    }
}

impl Defragment for Bloom {
    fn defragment(&mut self, walk: &mut Walk<'_>) -> Progress {
        walk.all(self.layers.iter_mut().map(|layer| &mut layer.cells))?;
        walk.block(&mut self.layers);
        Progress::Continue(())
    }
}
