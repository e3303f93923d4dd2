//! LZF, in which strings are compressed.
//!
//! ```text
//! 000LLLLL bytes              L + 1 bytes as they are
//! LLLDDDDD DDDDDDDD           L + 2 bytes from D + 1 bytes back, for L from 1 to 6
//! 111DDDDD LLLLLLLL DDDDDDDD  L + 9 bytes from D + 1 bytes back
//! ```
//!
//! Nothing marks a start or an end, so pieces that were compressed apart can be joined.

use super::error::{Fault, Result, require};

const MAX_LITERALS: usize = 32;
const MAX_DISTANCE: usize = 1 << 13;
const MAX_MATCH: usize = 264;
/// The format allows three, which would save a byte at best.
const MIN_MATCH: usize = 4;
const TABLE_BITS: u32 = 12;
/// The most that [`Compressor::compress`] takes at once.
pub const MAX_PIECE_BYTES: usize = 1 << 20;

/// Finds repeats by a table that is not cleared between calls, since that would cost more than
/// compressing a short value. Its output depends on its input alone.
#[derive(Debug, Default)]
pub struct Compressor {
    /// Where four bytes were last seen, counting all inputs so far. Allocated at first use.
    seen: Option<Box<[u32; 1 << TABLE_BITS]>>,
    /// Where the last input ended.
    end: u32,
}

impl Compressor {
    /// Appends the compressed form of `input` to `out`.
    pub fn compress(&mut self, input: &[u8], out: &mut Vec<u8>) {
        assert!(input.len() <= MAX_PIECE_BYTES);
        if self.end > u32::MAX / 2 {
            *self = Self::default();
        }
        let seen = self.seen.get_or_insert_with(|| Box::new([0; _]));
        let start = self.end + 1;
        self.end = start + input.len() as u32;

        let (mut at, mut written, mut misses) = (0, 0, 0);
        while let Some(word) = input.get(at..).and_then(<[u8]>::first_chunk::<MIN_MATCH>) {
            let hash = u32::from_le_bytes(*word).wrapping_mul(0x9e37_79b1) >> (32 - TABLE_BITS);
            let last = std::mem::replace(&mut seen[hash as usize], start + at as u32);
            // What an earlier input left there comes out as far past `at`.
            let from = last.wrapping_sub(start) as usize;
            if from >= at || at - from > MAX_DISTANCE || input[from..].first_chunk() != Some(word) {
                // Ever longer strides pass quickly over what does not compress.
                (at, misses) = (at + 1 + misses / 16, misses + 1);
                continue;
            }
            let len = common_len(&input[from..], &input[at..input.len().min(at + MAX_MATCH)]);
            put_literals(&input[written..at], out);
            let [high, low] = ((at - from - 1) as u16).to_be_bytes();
            match len - 2 {
                short @ ..7 => out.extend_from_slice(&[(short as u8) << 5 | high, low]),
                long => out.extend_from_slice(&[7 << 5 | high, (long - 7) as u8, low]),
            }
            (at, written, misses) = (at + len, at + len, 0);
        }
        put_literals(&input[written..], out);
    }
}

#[inline]
fn common_len(a: &[u8], b: &[u8]) -> usize {
    let words = a.as_chunks::<8>().0.iter().zip(b.as_chunks().0);
    let len = 8 * words.take_while(|(a, b)| a == b).count();
    len + a[len..].iter().zip(&b[len..]).take_while(|(a, b)| a == b).count()
}

#[inline]
fn put_literals(bytes: &[u8], out: &mut Vec<u8>) {
    for run in bytes.chunks(MAX_LITERALS) {
        out.push(run.len() as u8 - 1);
        out.extend_from_slice(run);
    }
}

/// Fills the empty `out` with what `input` stands for, which is said to be `len` bytes.
pub fn decompress(mut input: &[u8], len: usize, out: &mut Vec<u8>) -> Result<()> {
    const DAMAGE: &str = "a compressed string is invalid";
    while let [control, rest @ ..] = input {
        let (high, code) = (usize::from(control & 31), usize::from(control >> 5));
        let (count, low, rest) = match (code, rest) {
            (0, _) => {
                let (run, rest) = rest.split_at_checked(high + 1).ok_or(Fault::Damaged(DAMAGE))?;
                out.extend_from_slice(run);
                input = rest;
                continue;
            }
            (7, [more, low, rest @ ..]) => (9 + usize::from(*more), low, rest),
            (..7, [low, rest @ ..]) => (2 + code, low, rest),
            _ => return Err(Fault::Damaged(DAMAGE)),
        };
        let (distance, end) = ((high << 8 | usize::from(*low)) + 1, out.len() + count);
        require(distance <= out.len() && end <= len, DAMAGE)?;
        let from = out.len() - distance;
        if distance == 1 {
            out.resize(end, out[from]);
        }
        // A repeat may overlap itself, and then each copy doubles what the next can take.
        while out.len() < end {
            out.extend_from_within(from..out.len().min(from + end - out.len()));
        }
        input = rest;
    }
    require(out.len() == len, DAMAGE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_come_back_and_compress_alike_whatever_came_before() {
        let (mut rng, mut used) = (fastrand::Rng::with_seed(1), Compressor::default());
        for round in 0..500 {
            let (len, letters) = (rng.usize(..2 << (round % 14)), 1 + rng.u8(..3).pow(7));
            let mut input: Vec<_> = (0..len).map(|_| rng.u8(..letters)).collect();
            input.extend_from_within(..rng.usize(..=len));
            if round == 250 {
                used.end = u32::MAX / 2;
            }
            let [mut packed, mut afresh, mut back] = Default::default();
            used.compress(&input, &mut packed);
            Compressor::default().compress(&input, &mut afresh);
            decompress(&packed, input.len(), &mut back).unwrap();
            assert!(back == input && packed == afresh, "round {round}");
            assert!(letters > 1 || packed.len() < 10 + input.len() / 80);
        }
    }

    #[test]
    fn a_claimed_length_reserves_nothing() {
        let mut out = Vec::new();
        assert!(decompress(b"\x00a\xe0\xff\x00", 1 << 40, &mut out).is_err());
        assert!(out.capacity() < 1000);
    }
}
