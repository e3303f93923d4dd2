//! The ids that order a stream's entries.

use std::fmt;

/// A time in milliseconds, and a number that tells the entries of that millisecond apart.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct StreamId {
    /// The time, if the server chose the id.
    pub ms: u64,
    /// The number within it.
    pub seq: u64,
}

impl StreamId {
    /// `0-0`, which no entry has.
    pub const MIN: Self = Self { ms: 0, seq: 0 };
    /// The greatest id.
    pub const MAX: Self = Self { ms: u64::MAX, seq: u64::MAX };

    /// The id right after this one.
    #[inline]
    pub fn next(self) -> Option<Self> {
        self.to_bits().checked_add(1).map(Self::from_bits)
    }

    /// The id right before this one.
    pub fn previous(self) -> Option<Self> {
        self.to_bits().checked_sub(1).map(Self::from_bits)
    }

    /// Calls `read` with the id as `ms-seq`.
    #[inline]
    pub fn with_text<R>(self, read: impl FnOnce(&[u8]) -> R) -> R {
        let (mut text, mut digits) = ([b'-'; 41], itoa::Buffer::new());
        let ms = digits.format(self.ms).as_bytes();
        text[..ms.len()].copy_from_slice(ms);
        let seq_at = ms.len() + 1;
        let seq = digits.format(self.seq).as_bytes();
        text[seq_at..][..seq.len()].copy_from_slice(seq);
        read(&text[..seq_at + seq.len()])
    }

    #[inline]
    pub(super) fn to_bits(self) -> u128 {
        u128::from(self.ms) << 64 | u128::from(self.seq)
    }

    #[inline]
    pub(super) fn from_bits(bits: u128) -> Self {
        Self { ms: (bits >> 64) as u64, seq: bits as u64 }
    }
}

impl fmt::Debug for StreamId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.ms, self.seq)
    }
}
