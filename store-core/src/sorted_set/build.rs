//! Building a whole sorted set, a member at a time.
//!
//! Members go straight into leaves, which are merged unless they came in order, rising or falling.
//! The tree and the index are then built over those same leaves, so a huge set is not held twice.

use arrayvec::ArrayVec;

use super::block::Storage;
use super::large::{LEAF_FULL_BYTES, LEAF_MAX_MEMBERS, tree_over};
use super::leaves::Leaves;
use super::merge::merge;
use super::write::PACKED_MAX_BYTES;
use super::{LargeSortedSet, NewSortedSet, Scored, SortedSetLimits, sort_scored};
use crate::build::{STAGED_FIRST_BYTES, require_distinct};
use crate::{Element, Elements, NewValue, Object, Repeated};

/// A sorted set that is being built.
#[derive(Debug)]
pub struct SortedSetBuilder {
    limits: SortedSetLimits,
    is_outgrown: bool,
    /// The members that are in no leaf yet, and their scores.
    staged: Vec<u8>,
    scores: Vec<f64>,
    leaves: Leaves,
    len: usize,
}

impl SortedSetBuilder {
    /// An empty set.
    pub fn new(limits: SortedSetLimits) -> Self {
        let (staged, leaves) = (Vec::with_capacity(STAGED_FIRST_BYTES), Leaves::default());
        let scores = Vec::with_capacity(LEAF_MAX_MEMBERS);
        Self { limits, is_outgrown: false, staged, scores, leaves, len: 0 }
    }

    /// Adds a member, whose score must not be a NaN. Any order will do, but a sorted one is quickest.
    #[inline]
    pub fn push(&mut self, member: Element<'_>, score: f64) {
        self.len += 1;
        self.is_outgrown = self.is_outgrown
            || !self.limits.allow_count(self.len)
            || !self.limits.allow_member(member)
            || self.staged.len() + member.packed_len() >= PACKED_MAX_BYTES;
        member.append_to(&mut self.staged);
        self.scores.push(score);
        let fills_leaf =
            self.scores.len() >= LEAF_MAX_MEMBERS || self.staged.len() >= LEAF_FULL_BYTES;
        if self.is_outgrown && fills_leaf {
            self.make_leaves();
        }
    }

    /// The set, unless it has no member.
    pub fn finish(mut self) -> Result<Option<NewValue<'static>>, Repeated> {
        if self.is_outgrown {
            self.make_leaves();
            let tree = tree_over(&self.leaves).or_else(|| {
                self.len = 0;
                merge(std::mem::take(&mut self.leaves), |member, score| self.push(member, score));
                self.make_leaves();
                tree_over(&self.leaves)
            });
            // Leaves that are in order can only overlap in a member that both have.
            let set = LargeSortedSet::over(tree.ok_or(Repeated)?, self.leaves)?;
            return Ok(Some(NewValue::object(Object::SortedSet(Box::new(set)))));
        }
        require_distinct(Elements(&self.staged), self.len)?;
        let mut members: Vec<_> = Elements(&self.staged).zip(self.scores).collect();
        sort_scored(&mut members);
        Ok(NewSortedSet::new(&members, self.limits).into_value())
    }

    fn make_leaves(&mut self) {
        let mut staged = Elements(&self.staged).zip(self.scores.drain(..)).peekable();
        while staged.peek().is_some() {
            let (mut members, mut bytes) = (ArrayVec::<Scored<'_>, LEAF_MAX_MEMBERS>::new(), 0);
            while let Some(next) = staged.next_if(|_| !members.is_full() && bytes < LEAF_FULL_BYTES)
            {
                bytes += next.0.packed_len();
                members.push(next);
            }
            sort_scored(&mut members);
            let leaf = self.leaves.add();
            self.leaves.edit(leaf).assign(members.iter().copied());
        }
        drop(staged);
        self.staged.clear();
    }
}
