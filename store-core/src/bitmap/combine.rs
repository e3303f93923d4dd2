//! Logic between whole bitmaps.

use std::cmp::Reverse;
use std::ops::Range;

use crate::simd::vectorised;

/// This much of the result stays in the nearest cache while every source is folded into it.
const CHUNK_BYTES: usize = 4096;

/// Which bits are set in the result of combining bitmaps.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    /// Those set in all.
    And,
    /// Those set in any.
    Or,
    /// Those set in an odd number.
    Xor,
    /// Those not set in the first.
    Not,
    /// Those set in the first and in no other.
    Diff,
    /// Those set in another and not in the first.
    Diff1,
    /// Those set in the first and in another.
    AndOr,
    /// Those set in exactly one.
    One,
}

impl Operation {
    /// Overwrites all of `result`. A source that is shorter counts as padded with zeros. `others`
    /// are reordered.
    pub fn combine(self, first: &[u8], others: &mut [&[u8]], result: &mut [u8]) {
        // Longest first, so that a source costs nothing beyond its end.
        others.sort_unstable_by_key(|other| Reverse(other.len()));
        for (index, chunk) in result.chunks_mut(CHUNK_BYTES).enumerate() {
            let start = index * CHUNK_BYTES;
            // One that has ended stands for all that have.
            let unended = others.partition_point(|other| other.len() > start);
            combine_chunk(self, first, &others[..others.len().min(unended + 1)], start, chunk);
        }
    }
}

vectorised! {
    fn combine_chunk(
        operation: Operation,
        first: &[u8],
        others: &[&[u8]],
        start: usize,
        result: &mut [u8],
    ) {
        let range = start..start + result.len();
        let first = part(first, &range);
        match operation {
            Operation::And => fold(result, first, others, &range, |a, b| a & b),
            Operation::Or => fold(result, first, others, &range, |a, b| a | b),
            Operation::Xor => fold(result, first, others, &range, |a, b| a ^ b),
            Operation::Not => write(result, first, &[], |a, _| !a),
            Operation::Diff => fold(result, first, others, &range, |a, b| a & !b),
            Operation::Diff1 => {
                fold(result, &[], others, &range, |a, b| a | b);
                update(result, first, |any, first| any & !first);
            }
            Operation::AndOr => {
                fold(result, &[], others, &range, |a, b| a | b);
                update(result, first, |any, first| any & first);
            }
            Operation::One => exactly_one(result, first, others, &range),
        }
    }
}

#[inline(always)]
fn part<'a>(source: &'a [u8], range: &Range<usize>) -> &'a [u8] {
    &source[range.start.min(source.len())..range.end.min(source.len())]
}

#[inline(always)]
fn fold(
    result: &mut [u8],
    first: &[u8],
    others: &[&[u8]],
    range: &Range<usize>,
    logic: impl Fn(u8, u8) -> u8 + Copy,
) {
    let Some((second, later)) = others.split_first() else {
        return write(result, first, &[], |a, _| a);
    };
    write(result, first, part(second, range), logic);
    for other in later {
        update(result, part(other, range), logic);
    }
}

#[inline(always)]
fn exactly_one(result: &mut [u8], first: &[u8], others: &[&[u8]], range: &Range<usize>) {
    let mut several = [0; CHUNK_BYTES];
    write(result, first, &[], |a, _| a);
    for other in others {
        for ((any, several), byte) in result.iter_mut().zip(&mut several).zip(part(other, range)) {
            *several |= *any & byte;
            *any |= byte;
        }
    }
    update(result, &several[..result.len()], |any, several| any & !several);
}

#[inline(always)]
fn write(result: &mut [u8], a: &[u8], b: &[u8], logic: impl Fn(u8, u8) -> u8) {
    let (both, either) = (a.len().min(b.len()), a.len().max(b.len()));
    for ((byte, a), b) in result.iter_mut().zip(a).zip(b) {
        *byte = logic(*a, *b);
    }
    for (byte, a) in result[both..].iter_mut().zip(&a[both..]) {
        *byte = logic(*a, 0);
    }
    for (byte, b) in result[both..].iter_mut().zip(&b[both..]) {
        *byte = logic(0, *b);
    }
    for byte in &mut result[either..] {
        *byte = logic(0, 0);
    }
}

#[inline(always)]
fn update(result: &mut [u8], source: &[u8], logic: impl Fn(u8, u8) -> u8) {
    for (byte, source) in result.iter_mut().zip(source) {
        *byte = logic(*byte, *source);
    }
    for byte in &mut result[source.len()..] {
        *byte = logic(*byte, 0);
    }
}
