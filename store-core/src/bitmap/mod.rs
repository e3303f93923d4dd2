//! Bytes as an array of bits. Bit 0 is the high bit of the first byte, and all bits past the end
//! read as zero.
//!
//! ```
//! use store_core::bitmap;
//!
//! let mut seen = [0; 4];
//! bitmap::replace(&mut seen, 9, true);
//! assert_eq!(bitmap::count(&seen, 0..32), 1);
//! assert_eq!(bitmap::position(&seen, 0..32, true), Some(9));
//! ```

mod combine;
mod field;
mod scan;

pub use combine::Operation;
pub use field::{Field, Overflow};
pub use scan::{count, position};

/// The bit at `offset`.
#[inline]
pub fn get(bytes: &[u8], offset: usize) -> bool {
    bytes.get(offset / 8).is_some_and(|byte| byte & mask(offset) != 0)
}

/// Sets the bit at `offset`, which must be within `bytes`, and gives what it was.
#[inline]
pub fn replace(bytes: &mut [u8], offset: usize, bit: bool) -> bool {
    let old = get(bytes, offset);
    bytes[offset / 8] ^= mask(offset) * u8::from(old != bit);
    old
}

#[inline]
fn mask(offset: usize) -> u8 {
    0x80 >> (offset % 8)
}

#[cfg(test)]
mod tests;
