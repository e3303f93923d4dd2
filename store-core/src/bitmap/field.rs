//! Integers of any width at any offset, high bit first.

use std::ops::RangeInclusive;

/// What becomes of a value that its field cannot hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Overflow {
    /// Its low bits are kept.
    Wrap,
    /// The nearest value that fits is kept.
    Saturate,
    /// Nothing is written.
    Fail,
}

/// The type of an integer in a bitmap. All of its values fit an `i64`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Field {
    bits: usize,
    is_signed: bool,
}

impl Field {
    /// A signed field has 1 to 64 bits, and an unsigned one 1 to 63.
    #[inline]
    pub fn new(bits: usize, is_signed: bool) -> Option<Self> {
        (1..=63 + usize::from(is_signed)).contains(&bits).then_some(Self { bits, is_signed })
    }

    /// Its width.
    #[inline]
    pub fn bits(self) -> usize {
        self.bits
    }

    /// The values that it can hold.
    #[inline]
    pub fn range(self) -> RangeInclusive<i64> {
        let max = i64::MAX >> (63 + usize::from(self.is_signed) - self.bits);
        if self.is_signed { !max..=max } else { 0..=max }
    }

    /// What to store for `value`, if anything.
    #[inline]
    pub fn fit(self, value: i128, overflow: Overflow) -> Option<i64> {
        let (min, max) = self.range().into_inner();
        let nearest = value.clamp(min.into(), max.into());
        match overflow {
            Overflow::Wrap => Some(self.value_of((value as u64) << (64 - self.bits))),
            Overflow::Saturate => Some(nearest as i64),
            Overflow::Fail => (nearest == value).then_some(nearest as i64),
        }
    }

    /// The value that starts at bit `offset`.
    #[inline]
    pub fn get(self, bytes: &[u8], offset: usize) -> i64 {
        let window = read_window(bytes.get(offset / 8..).unwrap_or_default());
        self.value_of((window << (offset % 8) >> 64) as u64)
    }

    /// Writes the low bits of `value` from bit `offset` on. The field must be within `bytes`.
    #[inline]
    pub fn set(self, bytes: &mut [u8], offset: usize, value: i64) {
        let bytes = &mut bytes[offset / 8..(offset + self.bits).div_ceil(8)];
        let place = |value: i64| (value as u128) << (128 - self.bits) >> (offset % 8);
        let (mut kept, mut written) = (!place(-1), place(value));
        for byte in bytes {
            (kept, written) = (kept.rotate_left(8), written.rotate_left(8));
            *byte = *byte & kept as u8 | written as u8;
        }
    }

    /// The value in the high bits of `word`.
    #[inline]
    fn value_of(self, word: u64) -> i64 {
        let spare = 64 - self.bits;
        if self.is_signed { word.cast_signed() >> spare } else { (word >> spare).cast_signed() }
    }
}

/// The first sixteen bytes, padded with zeros.
#[inline]
fn read_window(bytes: &[u8]) -> u128 {
    u128::from_be_bytes(bytes.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; 16];
        padded[..bytes.len()].copy_from_slice(bytes);
        padded
    }))
}
