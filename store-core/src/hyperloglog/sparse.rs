//! The sparse encoding: runs of equal registers, each stored as its length less one.
//!
//! ```text
//! 00llllll           up to 64 zeros
//! 01llllll llllllll  up to 16,384 zeros
//! 1vvvvvll           up to 4 registers of the value v + 1
//! ```
//!
//! The same registers can be written in many ways. Runs are split and joined exactly where Redis
//! would, so the bytes agree.

use smallvec::SmallVec;

use super::estimate::{Tally, weight};
use super::{REGISTERS, SketchError};

/// The most that a register can hold in this encoding.
pub const MAX_VALUE: u8 = 32;
const MAX_SHORT_ZEROS: usize = 64;
const MAX_VALUES: usize = 4;
/// How many attempts are made to join runs, from the one before a change on.
const JOIN_ATTEMPTS: usize = 5;

/// Neighbouring registers of one value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Run {
    /// What each holds.
    pub value: u8,
    /// How many there are.
    pub len: usize,
    /// Whether the run takes two bytes.
    pub is_wide: bool,
}

impl Run {
    fn new(value: u8, len: usize) -> Self {
        Self { value, len, is_wide: len > MAX_SHORT_ZEROS }
    }

    /// The run at the start of `bytes`. A missing second byte reads as zero, as in Redis.
    #[inline(always)]
    fn read(bytes: &[u8]) -> Option<Self> {
        let byte = *bytes.first()?;
        let (value, len, is_wide) = match byte {
            0x80.. => ((byte >> 2 & 31) + 1, usize::from(byte & 3), false),
            0x40.. => {
                let low = bytes.get(1).copied().unwrap_or(0);
                (0, u16::from_be_bytes([byte & 63, low]).into(), true)
            }
            _ => (0, byte.into(), false),
        };
        Some(Self { value, len: len + 1, is_wide })
    }

    #[inline]
    fn size_bytes(self) -> usize {
        1 + usize::from(self.is_wide)
    }

    /// The first byte, and the second of a wide run.
    fn encode(self) -> [u8; 2] {
        let [high, low] = (self.len as u16 - 1).to_be_bytes();
        match self.value {
            0 if self.is_wide => [0x40 | high, low],
            0 => [low, 0],
            value => [0x80 | (value - 1) << 2 | low, 0],
        }
    }
}

#[inline]
pub fn runs(mut bytes: &[u8]) -> impl Iterator<Item = Run> {
    std::iter::from_fn(move || {
        let run = Run::read(bytes)?;
        bytes = bytes.get(run.size_bytes()..).unwrap_or_default();
        Some(run)
    })
}

/// Visits the index and value of each register that is not zero.
#[inline]
pub fn for_each_set(bytes: &[u8], mut visit: impl FnMut(usize, u8)) -> Result<(), SketchError> {
    let mut first = 0;
    for Run { value, len, .. } in runs(bytes) {
        if first + len > REGISTERS {
            return Err(SketchError::Corrupt);
        }
        if value > 0 {
            (first..first + len).for_each(|index| visit(index, value));
        }
        first += len;
    }
    if first == REGISTERS { Ok(()) } else { Err(SketchError::Corrupt) }
}

pub fn tally(bytes: &[u8]) -> Result<Tally, SketchError> {
    let mut tally = Tally::default();
    for_each_set(bytes, |_, value| {
        tally.used += 1;
        tally.weight += weight(value.into());
    })?;
    Ok(tally)
}

/// A register and the run that holds it.
pub struct Place {
    run: Run,
    /// How many of the run's registers come before it.
    offset: usize,
    at: usize,
    /// Where the run before starts, or 0.
    previous_at: usize,
}

impl Place {
    #[inline]
    pub fn find(bytes: &[u8], index: usize) -> Result<Self, SketchError> {
        let (mut previous_at, mut at, mut offset) = skip_words(bytes, index);
        for run in runs(&bytes[at..]) {
            if offset < run.len {
                return Ok(Self { run, offset, at, previous_at });
            }
            (previous_at, at, offset) = (at, at + run.size_bytes(), offset - run.len);
        }
        Err(SketchError::Corrupt)
    }

    pub fn value(&self) -> u8 {
        self.run.value
    }

    /// Sets the register, in runs that start at `start` of `bytes`, unless they would have to grow
    /// past `max_bytes`. Says whether it did.
    pub fn set(self, bytes: &mut Vec<u8>, start: usize, value: u8, max_bytes: usize) -> bool {
        let Self { run, offset, .. } = self;
        let mut split = SmallVec::<[u8; 8]>::new();
        for (value, len) in [(run.value, offset), (value, 1), (run.value, run.len - offset - 1)] {
            if len > 0 {
                let part = Run::new(value, len);
                split.extend(part.encode().into_iter().take(part.size_bytes()));
            }
        }
        let at = start + self.at;
        let old = at..bytes.len().min(at + run.size_bytes());
        if split.len() > old.len() && bytes.len() + split.len() - old.len() > max_bytes {
            return false;
        }
        bytes.splice(old, split);
        join(bytes, start + self.previous_at);
        true
    }
}

fn join(bytes: &mut Vec<u8>, mut at: usize) {
    for _ in 0..JOIN_ATTEMPTS {
        let mut later = runs(&bytes[at..]);
        let (Some(run), Some(next)) = (later.next(), later.next()) else { return };
        drop(later);
        if run.value > 0 && run.value == next.value && run.len + next.len <= MAX_VALUES {
            [bytes[at], _] = Run::new(run.value, run.len + next.len).encode();
            bytes.remove(at + 1);
        } else {
            at += run.size_bytes();
        }
    }
}

/// Passes the runs before register `index` eight bytes at a time, with no branch on their kinds.
/// Gives where the last of those starts, where it ends, and how many registers are left to pass.
#[inline]
fn skip_words(bytes: &[u8], index: usize) -> (usize, usize, usize) {
    const ONES: u64 = 0x0101_0101_0101_0101;
    const EVEN_BYTES: u64 = 0x00ff_00ff_00ff_00ff;
    let widen = |word: u64| (word & EVEN_BYTES) + (word >> 8 & EVEN_BYTES);
    let sum = |pairs: u64| (pairs.wrapping_mul(0x0001_0001_0001_0001) >> 48) as usize;

    // The masks select whole bytes: the first and the second ones of wide runs.
    let (mut at, mut left, mut last_firsts, mut last_seconds) = (0, index, 0, 0);
    while let Some(&[ref word @ .., following]) = bytes[at..].first_chunk::<9>() {
        let (word, spilled) = (u64::from_le_bytes(*word), last_firsts >> 56);
        let values = (word >> 7 & ONES) * 0xff;
        // A second byte may look like a first, so in a row of such bytes every other one is a first.
        // Adding one to the start of a row clears it, which picks out rows that start at even bytes.
        let alike = ((word >> 6 & ONES) * 0xff) & !values & !spilled;
        let even_rows = alike & !alike.wrapping_add(alike & !(alike << 8) & EVEN_BYTES & ONES);
        let firsts = alike & !(even_rows ^ EVEN_BYTES);
        let seconds = firsts << 8 | spilled;

        let lengths = word & !(values & (ONES * 0xfc)) & (ONES * 63);
        let narrow = (lengths & !firsts).wrapping_add(ONES) & !seconds;
        let low = (word >> 8 | u64::from(following) << 56) & firsts;
        let registers = sum(widen(narrow) + widen(low)) + (sum(widen(lengths & firsts)) << 8);
        if registers > left {
            break;
        }
        (at, left, last_firsts, last_seconds) = (at + 8, left - registers, firsts, seconds);
    }
    let previous_at = at.saturating_sub(1 + (last_seconds >> 63) as usize);
    (previous_at, at + (last_firsts >> 63) as usize, left)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn skipping_words_finds_what_reading_each_run_finds() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let byte = |_| if rng.bool() { rng.u8(0x40..0x42) } else { rng.u8(..) };
            let bytes: Vec<u8> = (0..43).map(byte).collect();
            let (mut previous_at, mut at, mut first) = (0, 0, 0);
            for run in runs(&bytes) {
                for offset in [0, run.len - 1] {
                    let it = Place::find(&bytes, first + offset).unwrap();
                    let found = (it.run, it.offset, it.at, it.previous_at);
                    assert_eq!(found, (run, offset, at, previous_at));
                }
                (previous_at, at, first) = (at, at + run.size_bytes(), first + run.len);
            }
            assert!(Place::find(&bytes, first).is_err());
        }
    }
}
