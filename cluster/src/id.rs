//! The names of nodes and shards.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

/// Forty small letters and digits that name a node for life, or a shard: a master and its replicas.
#[derive(Clone, Copy, Eq)]
pub struct NodeId(pub(crate) [u8; 40]);

impl NodeId {
    /// Reads an id.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let id: [u8; 40] = text.try_into().ok()?;
        id.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'z')).then_some(Self(id))
    }

    pub(crate) fn random(rng: &mut fastrand::Rng) -> Self {
        Self(std::array::from_fn(|_| rng.digit(16) as u8))
    }

    /// The id as text.
    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0).expect("an id is ASCII")
    }

    /// Ids are compared for every message, and comparing bytes would take a call.
    #[inline]
    fn word(&self, index: usize) -> u64 {
        u64::from_be_bytes(self.0.as_chunks().0[index])
    }
}

impl PartialEq for NodeId {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        (0..5).fold(0, |unlike, index| unlike | (self.word(index) ^ other.word(index))) == 0
    }
}

impl Hash for NodeId {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64((0..5).fold(0u64, |sum, index| sum.rotate_left(13) ^ self.word(index)));
    }
}

/// By their bytes, as Redis orders them.
impl Ord for NodeId {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let mut orders = (0..5).map(|index| self.word(index).cmp(&other.word(index)));
        orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    }
}

impl PartialOrd for NodeId {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.as_str()[..8])
    }
}
