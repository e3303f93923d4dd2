//! A large sorted set: leaves of members in order, a tree over the leaves, and an index of which
//! leaf holds each member. This file keeps the three in step.

use std::ops::Range;

use arrayvec::ArrayVec;

use super::block::{Block, Seat, Storage};
use super::index::Index;
use super::leaves::{LeafId, Leaves, LentLeaves};
use super::tree::{Bound, Spot, Tree};
use super::{Scored, compare_scored};
use crate::defrag::{Defragment, Progress, Walk};
use crate::{Element, Repeated};

/// A leaf is searched from its start, and a write moves or copies its bytes.
pub(super) const LEAF_MAX_MEMBERS: usize = if cfg!(test) { 8 } else { 48 };
/// A leaf takes no more members once it is this large.
pub(super) const LEAF_FULL_BYTES: usize = 2048;

/// A sorted set that is too large to pack. A clone shares its leaves.
#[derive(Debug, Clone)]
pub struct LargeSortedSet {
    pub(super) tree: Tree,
    pub(super) leaves: Leaves,
    index: Index,
}

/// Where a member is.
#[derive(Clone, Copy)]
pub(super) struct Found {
    leaf: LeafId,
    seat: Seat,
    pub score: f64,
}

impl LargeSortedSet {
    /// The bytes that it has allocated, shared or not.
    pub fn heap_bytes(&self) -> usize {
        size_of::<Self>()
            + self.tree.heap_bytes()
            + self.leaves.heap_bytes()
            + self.index.heap_bytes()
    }

    /// Whether freeing it could pause a client.
    pub(crate) fn is_heavy(&self) -> bool {
        self.tree.len() > 4096 || self.leaves.heap_bytes() > 1 << 20
    }

    /// The number of members and the leaves as they are now, without the index that a clone copies.
    pub(crate) fn lend(&mut self) -> (usize, LentLeaves) {
        (self.tree.len(), self.leaves.lend())
    }

    #[inline]
    pub(super) fn hash(&self, member: Element<'_>) -> u32 {
        self.index.hash(member)
    }

    /// Starts to load a member's place in the index, and gives what [`Self::prefetch_leaf`] needs.
    #[inline]
    pub(crate) fn start_lookup(&self, member: Element<'_>) -> u32 {
        let hash = self.hash(member);
        self.index.prefetch(hash);
        hash
    }

    /// Starts to load the leaf that most likely holds the member.
    #[inline]
    pub(crate) fn prefetch_leaf(&self, hash: u32) {
        if let Some(leaf) = self.index.candidates(hash).next() {
            self.leaves.prefetch(leaf);
        }
    }

    #[inline]
    pub(super) fn find(&self, hash: u32, member: Element<'_>) -> Option<Found> {
        self.index.candidates(hash).find_map(|leaf| {
            let block = self.leaves.block(leaf);
            block.find(member).map(|seat| Found { leaf, seat, score: block.score(seat.index) })
        })
    }

    #[inline]
    pub(super) fn prefetch<const N: usize>(&self, members: [Element<'_>; N]) {
        let hashes = members.map(|member| self.hash(member));
        hashes.iter().for_each(|&hash| self.index.prefetch(hash));
        for leaf in hashes.iter().filter_map(|&hash| self.index.candidates(hash).next()) {
            self.leaves.block(leaf);
        }
    }

    #[inline]
    pub(super) fn rank(&self, member: Element<'_>, found: Found) -> usize {
        self.spot_of(member, found.score).first_rank + found.seat.index
    }

    /// The leaf at `spot`, and the rank at which it starts.
    #[inline]
    pub(super) fn block_at(&self, spot: Spot) -> (Block<'_>, usize) {
        (self.leaves.block(spot.leaf), spot.first_rank)
    }

    /// Visits about `count` members in order of hash, from `start`. Gives the hash to go on from.
    pub(super) fn scan<'a>(
        &'a self,
        start: u32,
        count: usize,
        mut visit: impl FnMut(Element<'a>, f64),
    ) -> Option<u32> {
        let mut last_hash = None;
        for (seen, (hash, leaf)) in self.index.links_from(start).enumerate() {
            if last_hash != Some(hash) && seen >= count {
                return Some(hash);
            }
            last_hash = Some(hash);
            // Members that share a hash and a leaf are each visited for each of their links.
            let members = self.leaves.block(leaf).iter_from(0);
            for (member, score) in members.filter(|(member, _)| self.hash(*member) == hash) {
                visit(member, score);
            }
        }
        None
    }

    #[inline]
    fn spot_of(&self, member: Element<'_>, score: f64) -> Spot {
        member.with_text(|text| self.tree.by_member(score, text))
    }
}

/// Writing.
impl LargeSortedSet {
    /// A set of `members`, which are distinct and in order.
    pub(super) fn of(members: &[Scored<'_>]) -> Self {
        let mut leaves = Leaves::default();
        let mut set =
            Self { tree: Tree::new(leaves.add()), leaves, index: Index::new(members.len()) };
        let mut start = 0;
        while start < members.len() {
            let mut bytes = 0;
            let fits = |(member, _): &&Scored<'_>| {
                let has_room = bytes < LEAF_FULL_BYTES;
                bytes += member.packed_len();
                has_room
            };
            let count = members[start..].iter().take(LEAF_MAX_MEMBERS).take_while(fits).count();
            let last = set.tree.by_rank(start);
            set.tree.recount(&last, count as isize);
            let leaf = if start == 0 { last.leaf } else { set.leaves.add() };
            if start > 0 {
                set.tree.split(
                    &last,
                    bound_between(members[start - 1], members[start]),
                    count,
                    leaf,
                );
            }
            set.leaves.edit(leaf).assign(members[start..][..count].iter().copied());
            for hash in set.hashes_in(leaf, Seat::default(), count) {
                set.index.insert(hash, leaf);
            }
            start += count;
        }
        set
    }

    /// A set that is made of `leaves`, which the `tree` is [over](tree_over).
    pub(super) fn over(tree: Tree, leaves: Leaves) -> Result<Self, Repeated> {
        Ok(Self { index: Index::of(&leaves, tree.len())?, tree, leaves })
    }

    /// Adds a member that is not in the set.
    #[inline]
    pub(super) fn insert(&mut self, hash: u32, member: Element<'_>, score: f64) {
        let leaf = self.place(member, score);
        self.index.insert(hash, leaf);
    }

    #[inline]
    pub(super) fn rescore(&mut self, hash: u32, member: Element<'_>, found: Found, score: f64) {
        let mut leaf = self.leaves.edit(found.leaf);
        if leaf.block().can_overwrite(found.seat.index, score, false) {
            return leaf.overwrite(found.seat.index, score);
        }
        self.remove(hash, member, found);
        self.insert(hash, member, score);
    }

    #[inline]
    pub(super) fn remove(&mut self, hash: u32, member: Element<'_>, found: Found) {
        self.index.remove(hash, found.leaf);
        self.cut(&self.spot_of(member, found.score), found.seat, 1);
    }

    pub(super) fn remove_ranks(&mut self, mut ranks: Range<usize>) {
        while !ranks.is_empty() {
            let spot = self.tree.by_rank(ranks.start);
            let block = self.leaves.block(spot.leaf);
            let seat = block.seat(ranks.start - spot.first_rank);
            let count = ranks.len().min(block.len() - seat.index);
            for hash in self.hashes_in(spot.leaf, seat, count) {
                self.index.remove(hash, spot.leaf);
            }
            self.cut(&spot, seat, count);
            ranks.end -= count;
        }
    }

    /// Puts a member in its leaf, and gives that.
    #[inline]
    fn place(&mut self, member: Element<'_>, score: f64) -> LeafId {
        member.with_text(|text| {
            loop {
                let spot = self.tree.by_member(score, text);
                let block = self.leaves.block(spot.leaf);
                let seat = block.seat_for(score, text);
                if block.len() < LEAF_MAX_MEMBERS && block.size_bytes() < LEAF_FULL_BYTES {
                    self.leaves.edit(spot.leaf).insert(seat, member, score);
                    self.tree.recount(&spot, 1);
                    return spot.leaf;
                }
                self.split(&spot, seat, (member, score));
            }
        })
    }

    /// Makes room for `new`, whose seat is in a full leaf. It is the caller that then fills a leaf
    /// which this leaves empty.
    #[cold]
    fn split(&mut self, spot: &Spot, seat: Seat, new: Scored<'_>) {
        let block = self.leaves.block(spot.leaf);
        // Rising scores, such as times, leave full leaves behind them and move no member.
        let is_at_edge = block.len() == 1 || spot.first_rank + seat.index == self.tree.len();
        let kept = if is_at_edge { seat.index } else { block.len() / 2 };
        let member_at = |index| block.iter_from(index).next();
        let last_kept = kept.checked_sub(1).and_then(member_at);
        let bound = bound_between(last_kept.unwrap_or(new), member_at(kept).unwrap_or(new));
        let (start, count) = (block.seat(kept), block.len() - kept);

        let right = self.leaves.add();
        self.append(right, spot.leaf, start);
        self.leaves.edit(spot.leaf).remove(start, count);
        self.tree.split(spot, bound, count, right);
    }

    /// Takes members that are no longer in the index out of their leaf.
    #[inline]
    fn cut(&mut self, spot: &Spot, start: Seat, count: usize) {
        let mut leaf = self.leaves.edit(spot.leaf);
        leaf.remove(start, count);
        let is_sparse = leaf.block().len() <= LEAF_MAX_MEMBERS / 4;
        self.tree.recount(spot, -(count as isize));
        if is_sparse {
            self.tidy(spot);
        }
    }

    fn tidy(&mut self, spot: &Spot) {
        let mut merged = None;
        let gone = self.tree.tidy(spot, |left, right| {
            let [a, b] = [left, right].map(|leaf| self.leaves.peek(leaf));
            let fits = a.len() + b.len() <= LEAF_MAX_MEMBERS * 3 / 4
                && a.size_bytes() + b.size_bytes() <= LEAF_FULL_BYTES * 3 / 4;
            merged = fits.then_some(left);
            fits
        });
        let Some(gone) = gone else { return };
        if let Some(left) = merged {
            self.append(left, gone, Seat::default());
        }
        if let Some(old_number) = self.leaves.remove(gone) {
            let (first, score) =
                self.leaves.block(gone).iter_from(0).next().expect("no leaf is empty");
            self.tree.renumber(&self.spot_of(first, score), gone);
            for hash in self.hashes_in(gone, Seat::default(), LEAF_MAX_MEMBERS) {
                self.index.relink(hash, old_number, gone);
            }
        }
    }

    /// Copies the members of `source` from `start` on to the end of `target`, and indexes them there.
    fn append(&mut self, target: LeafId, source: LeafId, start: Seat) {
        let hashes = self.hashes_in(source, start, LEAF_MAX_MEMBERS);
        let moved = self.leaves.block(source).iter_from(start.index);
        let mut joined = Vec::new();
        joined.assign(self.leaves.block(target).iter_from(0).chain(moved));
        self.leaves.edit(target).resize(joined.len()).copy_from_slice(&joined);
        for hash in hashes {
            self.index.relink(hash, source, target);
        }
    }

    /// The hashes of up to `count` members of a leaf. Their places in the index start to load.
    #[inline]
    fn hashes_in(
        &self,
        leaf: LeafId,
        start: Seat,
        count: usize,
    ) -> ArrayVec<u32, LEAF_MAX_MEMBERS> {
        let members = self.leaves.peek(leaf).members_from(start).take(count);
        members.map(|member| self.start_lookup(member)).collect()
    }
}

/// A tree of `leaves`, if they follow one another without overlapping, forwards or backwards.
pub(super) fn tree_over(leaves: &Leaves) -> Option<Tree> {
    let (first_of, last) = (|leaf| leaves.peek(leaf).iter_from(0).next(), leaves.ids().last()?);
    let is_falling = compare_scored(&first_of(0)?, &first_of(last)?).is_gt();
    let mut order = leaves.ids().map(|nth| if is_falling { last - nth } else { nth });
    let first = order.next()?;
    let (mut tree, mut before) = (Tree::new(first), leaves.peek(first));
    tree.recount(&tree.by_rank(0), before.len() as isize);
    for leaf in order {
        let block = leaves.peek(leaf);
        let (left, right) = (before.iter_from(before.len() - 1).next()?, first_of(leaf)?);
        if compare_scored(&left, &right).is_ge() {
            return None;
        }
        let last = tree.by_rank(tree.len());
        tree.recount(&last, block.len() as isize);
        tree.split(&last, bound_between(left, right), block.len(), leaf);
        before = block;
    }
    Some(tree)
}

/// The shortest bound that is above `left` and not above `right`.
fn bound_between((left, left_score): Scored<'_>, (right, score): Scored<'_>) -> Bound {
    if left_score < score {
        return Bound { score, text: Box::default() };
    }
    left.with_text(|left| {
        right.with_text(|right| {
            let shared = left.iter().zip(right).take_while(|(a, b)| a == b).count();
            Bound { score, text: right[..=shared].into() }
        })
    })
}

impl Defragment for LargeSortedSet {
    fn defragment(&mut self, walk: &mut Walk<'_>) -> Progress {
        walk.all::<dyn Defragment>([
            &mut self.leaves as _,
            &mut self.tree as _,
            &mut self.index as _,
        ])
    }
}
