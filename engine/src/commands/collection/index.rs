//! Positions in an ordered collection, which count from the end when negative.

use std::ops::Range;

/// The part of `first..=last` that falls among `len` elements; `0..0` if none does.
#[inline]
pub fn index_range(first: i64, last: i64, len: usize) -> Range<usize> {
    let len = len as i64;
    let place = |index: i64| if index < 0 { index + len } else { index };
    let (start, end) = (place(first).max(0), place(last).min(len - 1) + 1);
    if start < end { start as usize..end as usize } else { 0..0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_the_indexes_that_exist() {
        assert_eq!(index_range(0, -1, 5), 0..5);
        assert_eq!(index_range(-2, 3, 5), 3..4);
        assert_eq!(index_range(i64::MIN, i64::MAX, 5), 0..5);
        for (first, last, len) in [(5, 9, 5), (3, 2, 5), (0, -6, 5), (0, i64::MIN, 5), (0, -1, 0)] {
            assert_eq!(index_range(first, last, len), 0..0);
        }
    }
}
