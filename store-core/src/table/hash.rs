//! The keyed hash, and which of its bits decide what.

/// The bits of a [`Hash::position`].
pub const POSITION_BITS: u32 = 38;
/// The most bits that can choose a shard.
pub const SHARD_BITS: u32 = 14;

/// Seeded at random, so that nobody can prepare keys that collide.
#[derive(Debug, Clone, Default)]
pub struct Hasher(ahash::RandomState);

impl Hasher {
    #[cfg(test)]
    pub fn seeded(seed: u64) -> Self {
        Self(ahash::RandomState::with_seeds(seed, 1, 2, 3))
    }

    #[inline]
    pub fn hash(&self, key: &[u8]) -> Hash {
        use std::hash::{BuildHasher, Hasher};
        let mut hasher = self.0.build_hasher();
        hasher.write(key);
        Hash(hasher.finish())
    }
}

/// `position (38 bits) | unused (4) | shard (14) | tag (8)`
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Hash(u64);

impl Hash {
    /// The whole hash, for tables that divide it in their own way.
    #[inline]
    pub fn bits(self) -> u64 {
        self.0
    }

    /// A table keeps its keys in order of position, a bucket at a time, whatever its size. That is
    /// what lets a scan's cursor outlive any growing and shrinking.
    #[inline]
    pub fn position(self) -> u64 {
        self.0 >> (u64::BITS - POSITION_BITS)
    }

    /// The bits from which the keyspace takes a shard.
    #[inline]
    pub fn shard_bits(self) -> usize {
        (self.0 >> 8) as usize & ((1 << SHARD_BITS) - 1)
    }

    /// The same hash to a table, in another shard.
    #[inline]
    pub fn with_shard_bits(self, bits: u16) -> Self {
        const MASK: u64 = ((1 << SHARD_BITS) - 1) << 8;
        Self(self.0 & !MASK | u64::from(bits) << 8 & MASK)
    }

    /// Tells most keys of a bucket apart without a look at their entries. Zero marks a free slot.
    #[inline]
    pub fn tag(self) -> u8 {
        (self.0 as u8).max(1)
    }
}
