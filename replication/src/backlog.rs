//! The end of the stream, kept once for all replicas.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

const BLOCK_BYTES: usize = 16 * 1024;

pub struct Backlog {
    /// All but the last are full.
    blocks: VecDeque<Vec<u8>>,
    start: u64,
    end: u64,
}

impl Backlog {
    pub fn starting_at(offset: u64) -> Self {
        Self { blocks: VecDeque::new(), start: offset, end: offset }
    }

    /// The offsets from which a replica can go on.
    pub fn span(&self) -> RangeInclusive<u64> {
        self.start..=self.end
    }

    pub fn append(&mut self, mut bytes: &[u8]) {
        self.end += bytes.len() as u64;
        while !bytes.is_empty() {
            match self.blocks.back_mut().filter(|block| block.len() < BLOCK_BYTES) {
                Some(block) => {
                    let (fitting, rest) =
                        bytes.split_at(bytes.len().min(BLOCK_BYTES - block.len()));
                    block.extend_from_slice(fitting);
                    bytes = rest;
                }
                None => self.blocks.push_back(Vec::with_capacity(BLOCK_BYTES)),
            }
        }
    }

    /// Frees the blocks that end by `offset`.
    pub fn trim(&mut self, offset: u64) {
        while self.start + BLOCK_BYTES as u64 <= offset.min(self.end) {
            self.blocks.pop_front();
            self.start += BLOCK_BYTES as u64;
        }
    }

    /// Adds up to `max_bytes` from `offset` on to `out`, and says how many.
    pub fn copy(&self, offset: u64, out: &mut Vec<u8>, max_bytes: usize) -> usize {
        let skipped = (offset - self.start) as usize;
        let (mut from, mut copied) = (skipped % BLOCK_BYTES, 0);
        for block in self.blocks.range(skipped / BLOCK_BYTES..) {
            let len = (block.len() - from).min(max_bytes - copied);
            out.extend_from_slice(&block[from..][..len]);
            (from, copied) = (0, copied + len);
            if copied == max_bytes {
                break;
            }
        }
        copied
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn acts_like_the_end_of_one_long_buffer() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut backlog, mut model) = (Backlog::starting_at(5), vec![0; 5]);
        for _ in 0..200 {
            let len = [0, 1, BLOCK_BYTES, rng.usize(..3 * BLOCK_BYTES)][rng.usize(..4)];
            let from = model.len();
            model.resize(from + len, 0);
            rng.fill(&mut model[from..]);
            backlog.append(&model[from..]);
            let kept = rng.u64(backlog.span());
            backlog.trim(kept);
            assert!(kept - backlog.span().start() < BLOCK_BYTES as u64);

            let (offset, max_bytes, mut out) =
                (rng.u64(backlog.span()), rng.usize(..50_000), vec![]);
            assert_eq!(backlog.copy(offset, &mut out, max_bytes), out.len());
            let rest = &model[offset as usize..];
            assert!(out == rest[..max_bytes.min(rest.len())]);
        }
    }
}
