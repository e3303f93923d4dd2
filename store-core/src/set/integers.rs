//! A set of integers in its entry's own bytes: a width from 1 to 8, and then the members in
//! ascending order, each in that many little-endian bytes.

use std::ops::Range;

use super::limits::as_int;
use crate::Element;
use crate::pack::{int_width, read_int};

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
        read_int(&self.values[index * self.width..][..self.width])
    }

    #[inline]
    pub fn iter(self) -> impl Iterator<Item = i64> + Clone {
        self.values.chunks_exact(self.width).map(read_int)
    }

    /// The index at which `value` is, or else would be.
    #[inline(always)]
    pub fn search(self, value: i64) -> Result<usize, usize> {
        with_arrays!(self, |values| values.binary_search_by_key(&value, |bytes| read_int(bytes)))
    }

    /// Says for each of `members` whether the set has it.
    pub fn contains_each(self, members: &[Element<'_>], answers: &mut [bool]) {
        // Neighbours from another such set are close in value, and need only a part of this one.
        let wanted = || members.iter().filter_map(as_int);
        let (Some(least), Some(most)) = (wanted().min(), wanted().max()) else {
            return answers.fill(false);
        };
        let (Ok(start) | Err(start)) = self.search(least);
        let end = self.search(most).map_or_else(|after| after, |at| at + 1);
        let part = Self { values: &self.values[start * self.width..end * self.width], ..self };
        for (answer, member) in answers.iter_mut().zip(members) {
            *answer = as_int(member).is_some_and(|value| part.search(value).is_ok());
        }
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
