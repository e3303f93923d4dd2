//! Linear hashing: how the range of hashes is divided among a number of segments, and when that
//! number changes. Finding a segment takes arithmetic and no directory.
//!
//! Segments are the leaves of a complete binary tree. Numbering its nodes from 1 at the root, `n`
//! segments are what is left after splitting nodes `1..n`. A split leaves the lower half where the
//! whole was, and appends the upper half; a merge undoes the last split.

/// The segment, of `count`, for a hash whose first bits are the top bits of `hash`.
#[inline]
pub fn segment_of(hash: u64, count: usize) -> usize {
    let levels = (count | 1).ilog2() + 1;
    let deep = ((1 << 63 | hash >> 1) >> (63 - levels)) as usize;
    // If the parent has not split, it stands for both its children, as its lower child does.
    index_of_node(deep & !usize::from(deep / 2 >= count))
}

/// The segment that splits to make `count` segments one more.
pub fn next_to_split(count: usize) -> usize {
    index_of_node(count)
}

/// How many leading bits the hashes of segment `index` share, among `count` segments.
pub fn depth_of(index: usize, count: usize) -> u32 {
    let mut node = 2 * index + 1;
    while node < count {
        node *= 2;
    }
    node.ilog2()
}

/// A lower child (an even node) has its parent's index; an upper one has its parent's number.
#[inline]
fn index_of_node(node: usize) -> usize {
    node >> (node.trailing_zeros() + 1)
}

/// The mean length of a segment above which one splits.
///
/// The mean alone will not do. A client that copies or deletes in the order of a scan works through
/// the hashes from one end, so segments at that end must be kept short whatever the mean is.
#[derive(Clone, Copy)]
pub struct MeanLen(pub usize);

impl MeanLen {
    /// Whether `count` segments with `len` items split before one of `target_len` takes another.
    #[inline]
    pub fn should_split(self, len: usize, count: usize, target_len: usize) -> bool {
        len >= count * self.0 || target_len > 4 * self.0
    }

    /// How many merges should follow a removal. They are few enough to be quick.
    #[inline]
    pub fn merges(self, len: usize, count: usize, len_of: impl Fn(usize) -> usize) -> usize {
        /// A merge costs about as much as moving this many items, even if it moves none.
        const OVERHEAD: usize = 8;

        let (mut left, mut budget) = (count, 2 * self.0);
        while len < (left - 1) * (self.0 / 3) {
            // What earlier merges of this turn added to the pair is already paid for.
            let cost = OVERHEAD + len_of(left - 1) + len_of(next_to_split(left - 1));
            let Some(rest) = budget.checked_sub(cost) else { break };
            (left, budget) = (left - 1, rest);
        }
        count - left
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn segments_are_the_ranges_that_splitting_in_turn_makes() {
        // Each range is its first hash and its depth.
        let mut ranges = vec![(0u64, 0)];
        for count in 1..70 {
            for (index, &(start, depth)) in ranges.iter().enumerate() {
                let ends = [start, start | u64::MAX >> depth];
                assert_eq!(ends.map(|hash| segment_of(hash, count)), [index; 2]);
                assert_eq!(depth_of(index, count), depth);
            }
            let (start, depth) = &mut ranges[next_to_split(count)];
            *depth += 1;
            let upper = (*start | 1 << (64 - *depth), *depth);
            ranges.push(upper);
        }
    }
}
