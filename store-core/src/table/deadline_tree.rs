//! Finds the segment with the earliest deadline, without an index entry for each key.

use crate::Millis;

/// A tournament tree: node 1 is the root, the second half are the leaves, one for each segment,
/// and each inner node is the earlier of its two children. Empty while nothing has a deadline.
#[derive(Default)]
pub struct DeadlineTree(Box<[Millis]>);

impl DeadlineTree {
    pub fn earliest(&self) -> Millis {
        self.0.get(1).copied().unwrap_or(Millis::NEVER)
    }

    /// The segment with the earliest deadline, if that is due.
    pub fn first_due(&self, now: Millis) -> Option<usize> {
        self.earliest().is_due(now).then(|| {
            let mut node = 1;
            while node < self.leaves() {
                node = 2 * node + usize::from(self.0[2 * node] != self.0[node]);
            }
            node - self.leaves()
        })
    }

    /// The first segment, from `from` on, that may have a deadline.
    pub fn next_marked(&self, from: usize) -> Option<usize> {
        let mut node = self.leaves() + from;
        while *self.0.get(node)? == Millis::NEVER {
            // The subtree to the right of this one, unless this one reaches the end.
            node = (node + 1) >> (node + 1).trailing_zeros();
            if node == 1 {
                return None;
            }
        }
        while node < self.leaves() {
            node = 2 * node + usize::from(self.0[2 * node] == Millis::NEVER);
        }
        Some(node - self.leaves())
    }

    /// Moves a segment's deadline earlier, and never later.
    #[inline]
    pub fn lower(&mut self, segment: usize, deadline: Millis) {
        if self.0.get(self.leaves() + segment).is_none_or(|&known| deadline < known) {
            self.set(segment, deadline);
        }
    }

    pub fn set(&mut self, segment: usize, deadline: Millis) {
        if segment >= self.leaves() {
            if deadline == Millis::NEVER {
                return;
            }
            self.grow((segment + 1).next_power_of_two());
        }
        let mut node = self.leaves() + segment;
        self.0[node] = deadline;
        while node > 1 {
            node /= 2;
            self.replay(node);
        }
    }

    fn grow(&mut self, leaves: usize) {
        let old = std::mem::replace(&mut self.0, vec![Millis::NEVER; 2 * leaves].into());
        let old_leaves = &old[old.len() / 2..];
        self.0[leaves..][..old_leaves.len()].copy_from_slice(old_leaves);
        (1..leaves).rev().for_each(|node| self.replay(node));
    }

    fn replay(&mut self, node: usize) {
        self.0[node] = self.0[2 * node].min(self.0[2 * node + 1]);
    }

    fn leaves(&self) -> usize {
        self.0.len() / 2
    }
}
