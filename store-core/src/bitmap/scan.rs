//! Counting and finding bits in a range.

use std::ops::Range;

use crate::prefetch;
use crate::simd::vectorised;

/// How many of `bits`, which must be within `bytes`, are set.
#[inline]
pub fn count(bytes: &[u8], bits: Range<usize>) -> usize {
    if bits.is_empty() {
        return 0;
    }
    let bytes = &bytes[bits.start / 8..bits.end.div_ceil(8)];
    let before = bytes[0] & !from_bit(bits.start);
    let after = bytes[bytes.len() - 1] & from_bit(bits.end - 1) >> 1;
    count_ones(bytes) - u16::from_ne_bytes([before, after]).count_ones() as usize
}

/// The first of `bits`, which must be within `bytes`, that equals `bit`.
#[inline]
pub fn position(bytes: &[u8], bits: Range<usize>, bit: bool) -> Option<usize> {
    if bits.is_empty() {
        return None;
    }
    let other = if bit { 0 } else { u8::MAX };
    let mut at = bits.start / 8;
    let mut matches = (bytes[at] ^ other) & from_bit(bits.start);
    if matches == 0 {
        at += 1 + first_unlike(&bytes[at + 1..bits.end.div_ceil(8)], other)?;
        matches = bytes[at] ^ other;
    }
    Some(at * 8 + matches.leading_zeros() as usize).filter(|&found| found < bits.end)
}

/// Selects the bit at `offset` and the later ones of its byte.
#[inline]
fn from_bit(offset: usize) -> u8 {
    u8::MAX >> (offset % 8)
}

vectorised! {
    fn first_unlike(bytes: &[u8], usual: u8) -> Option<usize> {
        let at = usual_prefix::<256>(bytes, usual);
        let at = at + usual_prefix::<16>(&bytes[at..], usual);
        Some(at + bytes[at..].iter().position(|&byte| byte != usual)?)
    }
}

/// The length of the leading blocks that hold only `usual`.
#[inline(always)]
fn usual_prefix<const BLOCK: usize>(bytes: &[u8], usual: u8) -> usize {
    let mut len = 0;
    for block in bytes.as_chunks::<BLOCK>().0 {
        let mut differences = 0;
        for byte in block {
            differences |= byte ^ usual;
        }
        if differences != 0 {
            break;
        }
        len += BLOCK;
    }
    len
}

/// The words that are added side by side: a cache line. More make the reads jump about, and slower.
const LANES: usize = 8;
/// How far ahead a long bitmap is loaded.
const PREFETCH_BYTES: usize = 2048;
type Word = [u8; 8];

vectorised! {
    fn count_ones(bytes: &[u8]) -> usize {
        let (words, last_bytes) = bytes.as_chunks::<8>();
        let (blocks, last_words) = words.as_chunks::<{ 16 * LANES }>();
        let mut total = count_words(last_words);
        if multiversion::target::target_cfg_f!(target_feature = "avx512vpopcntdq") {
            for block in blocks {
                prefetch_ahead(block);
                total += count_words(block);
            }
        } else if !blocks.is_empty() {
            total += count_blocks(blocks);
        }
        for byte in last_bytes {
            total += u64::from(byte.count_ones());
        }
        total as usize
    }
}

#[inline(always)]
fn count_words(words: &[Word]) -> u64 {
    let mut total = 0;
    for word in words {
        total += u64::from(u64::from_ne_bytes(*word).count_ones());
    }
    total
}

#[inline(always)]
fn prefetch_ahead(block: &[Word]) {
    for line in (0..size_of_val(block)).step_by(64) {
        prefetch::for_read(block.as_ptr().wrapping_byte_add(PREFETCH_BYTES + line));
    }
}

/// The Harley-Seal method, for processors that cannot count the bits of a vector: adding words bit
/// by bit leaves one word of carries to count for every sixteen.
#[inline(always)]
fn count_blocks(blocks: &[[Word; 16 * LANES]]) -> u64 {
    let ([mut ones, mut twos, mut fours, mut eights], mut total) = ([[0; LANES]; 4], 0);
    for block in blocks {
        prefetch_ahead(block);
        for lane in 0..LANES {
            let mut rows = [0; 16];
            for (row, word) in rows.iter_mut().enumerate() {
                *word = u64::from_ne_bytes(block[row * LANES + lane]);
            }
            let carries: [_; 8] = add_pairs(&mut ones[lane], &rows);
            let carries: [_; 4] = add_pairs(&mut twos[lane], &carries);
            let [low, high] = add_pairs(&mut fours[lane], &carries);
            total += u64::from(add(&mut eights[lane], low, high).count_ones());
        }
    }
    for digit in [&eights, &fours, &twos, &ones] {
        total *= 2;
        for lane in digit {
            total += u64::from(lane.count_ones());
        }
    }
    total
}

#[inline(always)]
fn add_pairs<const PAIRS: usize>(sum: &mut u64, words: &[u64]) -> [u64; PAIRS] {
    let mut carries = [0; PAIRS];
    for pair in 0..PAIRS {
        carries[pair] = add(sum, words[2 * pair], words[2 * pair + 1]);
    }
    carries
}

/// Adds `a` and `b` to `sum` at each bit, and gives the carries.
#[inline(always)]
fn add(sum: &mut u64, a: u64, b: u64) -> u64 {
    let odd = a ^ b;
    let carries = a & b | odd & *sum;
    *sum ^= odd;
    carries
}
