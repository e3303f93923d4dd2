//! LZF, in which strings are compressed.
//!
//! ```text
//! 000LLLLL bytes              L + 1 bytes as they are
//! LLLDDDDD DDDDDDDD           L + 2 bytes from D + 1 bytes back, for L from 1 to 6
//! 111DDDDD LLLLLLLL DDDDDDDD  L + 9 bytes from D + 1 bytes back
//! ```
//!
//! Nothing marks a start or an end, so pieces that were compressed apart can be joined.

use store_core::short;

use super::error::{Fault, Result, require};

const MAX_LITERALS: usize = 32;
const MAX_DISTANCE: usize = 1 << 13;
const MAX_MATCH: usize = 264;
/// The format allows three, which would save a byte at best.
const MIN_MATCH: usize = 4;
const TABLE_BITS: u32 = 12;
const DAMAGE: &str = "a compressed string is invalid";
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

        let kept = out.len();
        out.resize(kept + input.len() + input.len() / MAX_LITERALS + 1, 0);
        let mut room = &mut out[kept..];

        let word_at = |at: usize| input.get(at..)?.first_chunk::<MIN_MATCH>().copied();
        let (mut at, mut written, mut misses) = (0, 0, 0);
        while let Some(word) = word_at(at) {
            let hash = u32::from_le_bytes(word).wrapping_mul(0x9e37_79b1) >> (32 - TABLE_BITS);
            let last = std::mem::replace(&mut seen[hash as usize], start + at as u32);
            // What an earlier input left there comes out as far past `at`.
            let from = last.wrapping_sub(start) as usize;
            if from >= at || at - from > MAX_DISTANCE || word_at(from) != Some(word) {
                // Ever longer strides pass quickly over what does not compress.
                (at, misses) = (at + 1 + misses / 16, misses + 1);
                continue;
            }
            let distance = at - from;
            loop {
                let len = match_len(&input[at - distance..], &input[at..]);
                room =
                    put_match(distance, len, put_literals(&input[written..], at - written, room));
                (at, written, misses) = (at + len, at + len, 0);
                // Among rising ids or times, the same repeat goes on after one byte that differs.
                let goes_on = |word| word_at(at + 1 - distance) == Some(word);
                if len == MAX_MATCH || !word_at(at + 1).is_some_and(goes_on) {
                    break;
                }
                at += 1;
            }
        }
        let unused = put_literals(&input[written..], input.len() - written, room).len();
        out.truncate(out.len() - unused);
    }
}

/// How far `later` repeats `earlier`, which it is known to for [`MIN_MATCH`] bytes.
#[inline(always)]
fn match_len(earlier: &[u8], later: &[u8]) -> usize {
    let (mut len, later) = (MIN_MATCH, &later[..later.len().min(MAX_MATCH)]);
    while let (Some(a), Some(b)) = (earlier[len..].first_chunk(), later[len..].first_chunk()) {
        match u64::from_le_bytes(*a) ^ u64::from_le_bytes(*b) {
            0 => len += 8,
            difference => return len + difference.trailing_zeros() as usize / 8,
        }
    }
    len + earlier[len..].iter().zip(&later[len..]).take_while(|(a, b)| a == b).count()
}

/// Writes at the start of `room`, and gives the rest, as the next two do.
#[inline(always)]
fn put<const N: usize>(bytes: [u8; N], room: &mut [u8]) -> &mut [u8] {
    let (place, rest) = room.split_at_mut(N);
    place.copy_from_slice(&bytes);
    rest
}

#[inline(always)]
fn put_match(distance: usize, len: usize, room: &mut [u8]) -> &mut [u8] {
    let [high, low] = (distance as u16 - 1).to_be_bytes();
    match len - 2 {
        short @ ..7 => put([(short as u8) << 5 | high, low], room),
        long => put([7 << 5 | high, (long - 7) as u8, low], room),
    }
}

/// For the first `count` bytes of `input`.
#[inline(always)]
fn put_literals<'r>(mut input: &[u8], mut count: usize, mut room: &'r mut [u8]) -> &'r mut [u8] {
    while count > 0 {
        let len = count.min(MAX_LITERALS);
        room = put([len as u8 - 1], room);
        copy_literals(input, room, len);
        (input, count, room) = (&input[len..], count - len, &mut room[len..]);
    }
    room
}

/// Copies `len` bytes, and usually more after them, since a copy of a fixed size needs no call.
#[inline(always)]
fn copy_literals(from: &[u8], to: &mut [u8], len: usize) {
    match (from.first_chunk::<MAX_LITERALS>(), to.first_chunk_mut()) {
        (Some(from), Some(to)) => *to = *from,
        _ => short::copy(&from[..len], &mut to[..len]),
    }
}

/// Fills the empty `out` with what `input` stands for, which is said to be `len` bytes.
pub fn decompress(mut input: &[u8], len: usize, out: &mut Vec<u8>) -> Result<()> {
    let mut at = 0;
    while !input.is_empty() {
        // Room grows with what has come and been made of it, never with what is claimed.
        let room = len.min((at + input.len()).saturating_mul(4).saturating_add(MAX_MATCH));
        out.reserve_exact(room.saturating_sub(out.len()));
        out.resize(room, 0);
        let last_start = if room == len { len } else { room - MAX_MATCH };
        (input, at) = expand(input, out, at, last_start)?;
    }
    require(at == len, DAMAGE)
}

/// Writes to `out` from `at` on, until `input` ends or `last_start` is passed. Gives the rest of
/// `input`, and how far it has written.
fn expand<'i>(
    mut input: &'i [u8],
    out: &mut [u8],
    mut at: usize,
    last_start: usize,
) -> Result<(&'i [u8], usize)> {
    /// A repeat up to this long is copied as literals are.
    const STEP: usize = 16;

    let len = out.len();
    while let [control, rest @ ..] = input
        && at <= last_start
    {
        let (high, code) = (usize::from(control & 31), usize::from(control >> 5));
        let (count, low, rest) = match (code, rest) {
            (0, _) => {
                let count = high + 1;
                require(count <= rest.len() && at + count <= len, DAMAGE)?;
                copy_literals(rest, &mut out[at..], count);
                (input, at) = (&rest[count..], at + count);
                continue;
            }
            (7, [more, low, rest @ ..]) => (9 + usize::from(*more), low, rest),
            (..7, [low, rest @ ..]) => (2 + code, low, rest),
            _ => return Err(Fault::Damaged(DAMAGE)),
        };
        let (distance, end) = ((high << 8 | usize::from(*low)) + 1, at + count);
        require(distance <= at && end <= len, DAMAGE)?;
        let from = at - distance;
        if count <= STEP.min(distance) && at + STEP <= len {
            out.copy_within(from..from + STEP, at);
        } else if distance == 1 {
            let byte = out[from];
            out[at..end].fill(byte);
        } else {
            // A repeat may overlap itself, and then each copy doubles what the next can take.
            while at < end {
                let step = (at - from).min(end - at);
                out.copy_within(from..from + step, at);
                at += step;
            }
        }
        (input, at) = (rest, end);
    }
    Ok((input, at))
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
    fn input_that_is_cut_short_or_has_another_length_is_refused() {
        let input: Vec<u8> = (0..300).flat_map(|id| format!("id:{id:06},").into_bytes()).collect();
        let (mut packed, mut back) = (Vec::new(), Vec::new());
        Compressor::default().compress(&input, &mut packed);
        decompress(&packed, input.len(), &mut back).unwrap();
        assert!(back == input && packed.len() < input.len() * 6 / 10);
        let is_refused = |packed, len| decompress(packed, len, &mut Vec::new()).is_err();
        assert!((0..packed.len()).all(|cut| is_refused(&packed[..cut], input.len())));
        assert!((0..input.len() + 40).all(|len| is_refused(&packed, len) != (len == input.len())));
    }

    #[test]
    fn a_claimed_length_reserves_nothing() {
        let mut out = Vec::new();
        assert!(decompress(b"\x00a\xe0\xff\x00", 1 << 40, &mut out).is_err());
        assert!(out.capacity() < 1000);
    }
}
