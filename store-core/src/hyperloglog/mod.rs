//! HyperLogLog: counts distinct elements in 12 KB at most, with a standard error of 0.81%. A
//! sketch is a string, and has the same bytes as Redis's:
//!
//! ```text
//! "HYLL" | 0 for dense, 1 for sparse | 3 unused bytes | cached count | registers
//! ```
//!
//! The count takes eight bytes, low one first, and its top bit says that it is stale. Anyone can
//! write a string, so nothing here trusts the bytes.
//!
//! ```
//! use store_core::Keyspace;
//!
//! let keyspace = Keyspace::new(1);
//! let (key, mut access) = (keyspace.key(b"visitors"), keyspace.access());
//! access.lock(&[key]);
//! let mut slot = access.slot(0, key);
//! slot.add_to_sketch(&[b"ann", b"bob", b"ann"], 3000)?;
//! assert_eq!(slot.sketch()?.unwrap().count()?, 2);
//! # Ok::<(), store_core::hyperloglog::SketchError>(())
//! ```

mod dense;
mod estimate;
mod sparse;
mod union;
mod write;

pub use sparse::Run;
pub use union::Union;

use crate::murmur::murmur64a;
use crate::{Entry, Slot, WrongType};

const INDEX_BITS: u32 = 14;
/// How many registers a sketch has.
pub const REGISTERS: usize = 1 << INDEX_BITS;
/// The most that an element can put in a register.
const MAX_RANK: u8 = (64 - INDEX_BITS + 1) as u8;

const MAGIC: &[u8] = b"HYLL";
const ENCODING_AT: usize = 4;
const COUNT_AT: usize = 8;
const HEADER_BYTES: usize = 16;
/// The length of every dense sketch.
pub(crate) const DENSE_BYTES: usize = HEADER_BYTES + dense::BYTES;
const DENSE: u8 = 0;
const SPARSE: u8 = 1;
/// In the header's last byte.
const STALE: u8 = 0x80;

/// Why a value cannot be used as a sketch.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum SketchError {
    /// It is no string.
    #[error(transparent)]
    WrongType(#[from] WrongType),
    /// Its header or length is wrong.
    #[error("the string is not a HyperLogLog")]
    NotASketch,
    /// Its runs do not add up to the number of registers.
    #[error("the HyperLogLog is corrupt")]
    Corrupt,
}

/// A string with a sketch's header.
#[derive(Debug, Clone, Copy)]
pub struct Sketch<'a> {
    header: &'a [u8; HEADER_BYTES],
    body: Body<'a>,
}

#[derive(Debug, Clone, Copy)]
enum Body<'a> {
    Dense(&'a dense::Registers),
    Sparse(&'a [u8]),
}

impl<'a> Sketch<'a> {
    /// Checks the header. Sparse registers are checked as they are read.
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Result<Self, SketchError> {
        let (header, body) = bytes.split_first_chunk().ok_or(SketchError::NotASketch)?;
        let body = match (header.starts_with(MAGIC), header[ENCODING_AT], body.try_into()) {
            (true, DENSE, Ok(registers)) => Body::Dense(registers),
            (true, SPARSE, _) => Body::Sparse(body),
            _ => return Err(SketchError::NotASketch),
        };
        Ok(Self { header, body })
    }

    /// The runs of equal registers, if the sketch is sparse.
    pub fn runs(self) -> Option<impl Iterator<Item = Run> + 'a> {
        match self.body {
            Body::Sparse(bytes) => Some(sparse::runs(bytes)),
            Body::Dense(_) => None,
        }
    }

    /// The count that [`Slot::cache_sketch_count`] left, if no register has changed since.
    #[inline]
    pub fn cached_count(self) -> Option<i64> {
        Some(i64::from_le_bytes(*self.header.last_chunk()?)).filter(|&count| count >= 0)
    }

    /// Estimates the number of distinct elements from the registers.
    pub fn count(self) -> Result<i64, SketchError> {
        match self.body {
            Body::Sparse(bytes) => Ok(sparse::tally(bytes)?.count()),
            Body::Dense(_) => {
                let mut union = Union::default();
                union.add(self).map(|()| union.count())
            }
        }
    }
}

impl Entry {
    /// The value, as a sketch.
    #[inline]
    pub fn sketch(&self) -> Result<Sketch<'_>, SketchError> {
        Sketch::new(self.string()?.bytes())
    }
}

impl Slot<'_> {
    /// The value, as a sketch, if there is one.
    #[inline]
    pub fn sketch(&self) -> Result<Option<Sketch<'_>>, SketchError> {
        self.entry().map(Entry::sketch).transpose()
    }
}

/// The register that `element` falls in, and the value that it raises it to.
#[inline]
fn observe(element: &[u8]) -> (usize, u8) {
    const SEED: u64 = 0xadc8_3b19;
    let hash = murmur64a(element, SEED);
    let rank = (hash >> INDEX_BITS).trailing_zeros() as u8 + 1;
    (hash as usize % REGISTERS, rank.min(MAX_RANK))
}

#[cfg(test)]
mod tests;
