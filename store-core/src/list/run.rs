//! Runs of packed elements, which both a packed list and a chunk hold.

use std::ops::Range;

use crate::Element;

/// How many bytes the first `count` elements take.
#[inline]
pub fn skip(run: &[u8], count: usize) -> usize {
    run.len() - (0..count).fold(run, |rest, _| Element::read(rest).1).len()
}

/// Where `count` elements are, from the byte `start` on.
#[inline]
pub fn span(run: &[u8], start: usize, count: usize) -> Range<usize> {
    start..start + skip(&run[start..], count)
}

/// Closes up `run` over its first `limit` copies of `element`. Gives how many went, and how many
/// bytes remain.
pub fn squeeze(run: &mut [u8], element: Element<'_>, limit: usize) -> (usize, usize) {
    let (mut removed, mut kept_bytes, mut unmoved, mut at) = (0, 0, 0, 0);
    while at < run.len() && removed < limit {
        let (other, rest) = Element::read(&run[at..]);
        let next = run.len() - rest.len();
        if element.is(other) {
            run.copy_within(unmoved..at, kept_bytes);
            kept_bytes += at - unmoved;
            unmoved = next;
            removed += 1;
        }
        at = next;
    }
    run.copy_within(unmoved.., kept_bytes);
    (removed, kept_bytes + run.len() - unmoved)
}
