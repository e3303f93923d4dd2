//! From the caller's *positions*, which number its writes, to offsets in the stream.

const MAX_CHECKPOINTS: usize = 4096;

/// Each is the first position of a stretch of the stream, and the offset where the stretch ends.
/// Old stretches are merged, so an old position may map to a later offset, but never an earlier one.
#[derive(Default)]
pub struct Checkpoints(Vec<(u64, u64)>);

impl Checkpoints {
    pub fn note(&mut self, position: u64, end: u64) {
        if self.0.len() == MAX_CHECKPOINTS {
            const MERGED: usize = MAX_CHECKPOINTS / 4;
            for index in 0..MERGED {
                self.0[index] = (self.0[2 * index].0, self.0[2 * index + 1].1);
            }
            self.0.drain(MERGED..2 * MERGED);
        }
        self.0.push((position, end));
    }

    /// The first position that a replica at `offset` may lack.
    #[inline]
    pub fn first_beyond(&self, offset: u64) -> Option<u64> {
        let reached = self.0.partition_point(|&(_, end)| end <= offset);
        self.0.get(reached).map(|&(first, _)| first)
    }

    /// An offset at which a replica has every write up to `position`.
    pub fn offset_of(&self, position: u64) -> u64 {
        let reached = self.0.partition_point(|&(first, _)| first <= position);
        self.0[..reached].last().map_or(0, |&(_, end)| end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn recent_positions_map_exactly_and_none_maps_too_early() {
        let mut checkpoints = Checkpoints::default();
        (1..=20_000).for_each(|n| checkpoints.note(2 * n, 10 * n));
        assert!(checkpoints.0.len() <= MAX_CHECKPOINTS);
        assert!((0..=40_000).all(|at| checkpoints.offset_of(at) >= at / 2 * 10));
        assert!((38_000..=40_000).all(|at| checkpoints.offset_of(at) == at / 2 * 10));
    }
}
