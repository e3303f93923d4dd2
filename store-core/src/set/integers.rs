//! A set of integers in its entry's own bytes: a width from 1 to 8, and then the members in
//! ascending order, each in that many little-endian bytes.

use std::ops::Range;

use crate::pack::int_width;

const HEADER_BYTES: usize = 1;

#[derive(Debug, Clone, Copy)]
pub struct Integers<'a> {
    width: usize,
    values: &'a [u8],
}

/// Evaluates `$body` with `$values` as a slice of arrays, whose fixed size makes reads plain loads.
macro_rules! with_arrays {
    ($set:expr, |$values:ident| $body:expr) => {
        with_arrays!($set, $values, $body, 1 2 3 4 5 6 7 8)
    };
    ($set:expr, $values:ident, $body:expr, $($width:literal)*) => {
        match $set.width {
            $($width => {
                let $values = $set.values.as_chunks::<$width>().0;
                $body
            })*
            _ => unreachable!("an integer takes 1 to 8 bytes"),
        }
    };
}

impl<'a> Integers<'a> {
    pub const EMPTY: Self = Self { width: 1, values: &[] };

    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { width: bytes[0].into(), values: &bytes[HEADER_BYTES..] }
    }

    #[inline]
    pub fn len(self) -> usize {
        with_arrays!(self, |values| values.len())
    }

    #[inline]
    pub fn get(self, index: usize) -> i64 {
        with_arrays!(self, |values| read(&values[index]))
    }

    #[inline]
    pub fn iter(self) -> impl Iterator<Item = i64> + Clone {
        (0..self.len()).map(move |index| self.get(index))
    }

    /// The index at which `value` is, or else would be.
    #[inline]
    pub fn search(self, value: i64) -> Result<usize, usize> {
        with_arrays!(self, |values| values.binary_search_by_key(&value, read))
    }

    /// Whether `value` can join without the others being widened.
    #[inline]
    pub fn can_hold(self, value: i64) -> bool {
        usize::from(int_width(value)) <= self.width
    }

    /// Where the member at `index` is among the entry's bytes.
    #[inline]
    pub fn range_of(self, index: usize) -> Range<usize> {
        let start = HEADER_BYTES + index * self.width;
        start..start + self.width
    }
}

/// The bytes of an empty set that can hold `value`.
#[inline]
pub fn header(value: i64) -> [u8; HEADER_BYTES] {
    [int_width(value)]
}

/// The bytes of a set of these ascending `values`.
pub fn pack(values: &[i64]) -> Vec<u8> {
    let width = values.iter().copied().map(int_width).max().map_or(1, usize::from);
    let mut bytes = vec![width as u8; HEADER_BYTES + values.len() * width];
    for (place, &value) in bytes[HEADER_BYTES..].chunks_exact_mut(width).zip(values) {
        write(value, place);
    }
    bytes
}

/// Fills `place` with a `value` that fits it.
#[inline]
pub fn write(value: i64, place: &mut [u8]) {
    place.copy_from_slice(&value.to_le_bytes()[..place.len()]);
}

#[inline(always)]
fn read<const WIDTH: usize>(bytes: &[u8; WIDTH]) -> i64 {
    let mut wide = [0; 8];
    wide[8 - WIDTH..].copy_from_slice(bytes);
    i64::from_le_bytes(wide) >> (64 - 8 * WIDTH)
}
