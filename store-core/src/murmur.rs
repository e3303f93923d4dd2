//! Austin Appleby's MurmurHash64A, for stored formats that are defined by it. It has no secret, so
//! it must not index a table.

const MULTIPLIER: u64 = 0xc6a4_a793_5bd1_e995;

/// The hash of `bytes`, the same on machines of either byte order.
#[inline]
pub fn murmur64a(bytes: &[u8], seed: u64) -> u64 {
    let spread = |word: u64| word.wrapping_mul(MULTIPLIER);
    let fold = |word: u64| word ^ word >> 47;
    let (words, tail) = bytes.as_chunks();
    let mut hash = seed ^ spread(bytes.len() as u64);
    for word in words {
        hash = spread(hash ^ spread(fold(spread(u64::from_le_bytes(*word)))));
    }
    if !tail.is_empty() {
        hash = spread(hash ^ tail.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)));
    }
    fold(spread(fold(hash)))
}
