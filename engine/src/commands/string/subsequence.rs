//! The longest common subsequence of two strings, in one bit for each pair of their bytes.
//!
//! In the textbook table, a cell holds the answer for a prefix of `a` (its row) and one of `b` (its
//! column), and exceeds its left neighbour by 0 or 1. So a word holds 64 cells of a row, with a
//! clear bit where the row rises, and one addition gives the word below (Hyyrö's recurrence).

use std::collections::TryReserveError;

const STRIP_COLUMNS: usize = u64::BITS as usize;

/// The length of the longest common subsequence, which needs no table.
pub fn common_len(a: &[u8], b: &[u8]) -> usize {
    sweep(a, b, |_| {})
}

/// Computes the table in strips of 64 columns, each from the top down, and gives its last cell.
fn sweep(a: &[u8], b: &[u8], mut keep: impl FnMut(u64)) -> usize {
    let (mut carries, mut columns_of) = (vec![false; a.len()], [0u64; 256]);
    let mut len = 0;
    for strip in b.chunks(STRIP_COLUMNS) {
        for (column, &byte) in strip.iter().enumerate() {
            columns_of[usize::from(byte)] |= 1 << column;
        }
        let mut row = u64::MAX;
        for (&byte, carry) in a.iter().zip(&mut carries) {
            let matches = columns_of[usize::from(byte)];
            let sum;
            (sum, *carry) = row.carrying_add(row & matches, *carry);
            row = sum | (row & !matches);
            keep(row);
        }
        len += row.count_zeros() as usize;
        strip.iter().for_each(|&byte| columns_of[usize::from(byte)] = 0);
    }
    len
}

/// Bytes of the subsequence that are neighbours in both strings.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Run {
    pub start_in_a: usize,
    pub start_in_b: usize,
    pub len: usize,
}

/// The whole table, from which the subsequence itself can be read.
pub struct Table<'a> {
    a: &'a [u8],
    b: &'a [u8],
    words: Vec<u64>,
    pub common_len: usize,
}

impl<'a> Table<'a> {
    pub fn new(a: &'a [u8], b: &'a [u8]) -> Result<Self, TryReserveError> {
        let mut words = Vec::new();
        words.try_reserve_exact(a.len().saturating_mul(b.len().div_ceil(STRIP_COLUMNS)))?;
        let common_len = sweep(a, b, |word| words.push(word));
        Ok(Self { a, b, words, common_len })
    }

    /// The runs, last first. Of equally long subsequences it finds Redis's, by dropping a byte of
    /// `b` rather than of `a` wherever that loses nothing.
    pub fn runs(&self) -> impl Iterator<Item = Run> {
        let (mut a, mut b) = (self.a, self.b);
        std::iter::from_fn(move || {
            while a.last()? != b.last()? {
                let shortened = if self.rises(a.len() - 1, b.len() - 1) { &mut a } else { &mut b };
                shortened.split_off_last();
            }
            let len = a.iter().rev().zip(b.iter().rev()).take_while(|(x, y)| x == y).count();
            (a, b) = (&a[..a.len() - len], &b[..b.len() - len]);
            Some(Run { start_in_a: a.len(), start_in_b: b.len(), len })
        })
    }

    fn rises(&self, row: usize, column: usize) -> bool {
        self.words[column / STRIP_COLUMNS * self.a.len() + row] >> (column % STRIP_COLUMNS) & 1 == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The pairs of offsets that the textbook table gives, last first.
    fn model(a: &[u8], b: &[u8]) -> Vec<(usize, usize)> {
        let mut cells = vec![vec![0; b.len() + 1]; a.len() + 1];
        for (i, j) in (0..a.len()).flat_map(|i| (0..b.len()).map(move |j| (i, j))) {
            let diagonal = cells[i][j] + usize::from(a[i] == b[j]);
            cells[i + 1][j + 1] = diagonal.max(cells[i][j + 1]).max(cells[i + 1][j]);
        }
        let (mut i, mut j, mut pairs) = (a.len(), b.len(), Vec::new());
        while i > 0 && j > 0 {
            if a[i - 1] == b[j - 1] {
                (i, j) = (i - 1, j - 1);
                pairs.push((i, j));
            } else if cells[i - 1][j] > cells[i][j - 1] {
                i -= 1;
            } else {
                j -= 1;
            }
        }
        pairs
    }

    #[test]
    fn agrees_with_the_textbook_table() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let letters = rng.u8(1..40);
            let mut text = || (0..rng.usize(..200)).map(|_| rng.u8(..letters)).collect::<Vec<_>>();
            let (a, b) = (text(), text());
            let (table, expected) = (Table::new(&a, &b).unwrap(), model(&a, &b));
            let pairs = table.runs().flat_map(|run| {
                (0..run.len).rev().map(move |i| (run.start_in_a + i, run.start_in_b + i))
            });
            assert_eq!(pairs.collect::<Vec<_>>(), expected);
            assert_eq!((table.common_len, common_len(&a, &b)), (expected.len(), expected.len()));
        }
    }
}
