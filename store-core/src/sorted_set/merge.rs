//! Putting in order the members of leaves that are each in order, but overlap.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use super::leaves::Leaves;
use super::{Scored, compare_by_scores};
use crate::Element;

/// What is left of a leaf: each score, and then its member.
struct Run {
    bytes: Vec<u8>,
    at: usize,
    /// The score at `at`, kept at hand so that only a tie reads the bytes.
    score: f64,
}

impl Run {
    #[inline]
    fn first(&self) -> Scored<'_> {
        (Element::read(&self.bytes[self.at + size_of::<f64>()..]).0, self.score)
    }
}

fn score_at(bytes: &[u8]) -> Option<f64> {
    bytes.first_chunk().copied().map(f64::from_ne_bytes)
}

impl Ord for Run {
    /// Reversed, so that a heap has the least on top.
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        compare_by_scores([other.score, self.score], || [other.first(), self.first()])
    }
}

impl PartialOrd for Run {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Run {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Run {}

/// Visits the members in order, and frees each leaf once it has been visited.
pub fn merge(mut leaves: Leaves, mut visit: impl FnMut(Element<'_>, f64)) {
    let ids = leaves.ids();
    let take_leaf = |leaf| {
        let block = leaves.peek(leaf);
        let mut bytes =
            Vec::with_capacity(block.len() * size_of::<f64>() + block.members().0.len());
        for (member, score) in block.iter_from(0) {
            bytes.extend(score.to_ne_bytes());
            member.append_to(&mut bytes);
        }
        leaves.remove(leaf);
        Run { score: score_at(&bytes).expect("no leaf is empty"), bytes, at: 0 }
    };
    let mut runs: BinaryHeap<_> = ids.rev().map(take_leaf).collect();
    while let Some(mut run) = runs.peek_mut() {
        let (member, score) = run.first();
        visit(member, score);
        run.at += size_of::<f64>() + member.packed_len();
        match score_at(&run.bytes[run.at..]) {
            Some(score) => run.score = score,
            None => drop(PeekMut::pop(run)),
        }
    }
}
