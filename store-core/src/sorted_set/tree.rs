//! The order of a large set's leaves: a B+ tree whose branches count the members below each child,
//! so that one descent finds a leaf by score or by rank, and the rank at which it starts.

use arrayvec::ArrayVec;

use super::leaves::LeafId;
use crate::defrag::{Defragment, Progress, Walk};
use crate::size_class::size_class;
use crate::{prefetch, short};

const FANOUT: usize = if cfg!(test) { 8 } else { 32 };
/// Each level takes several times as many splits as the one below, so this is never reached.
const MAX_DEPTH: usize = 16;

/// What divides a child from those before it: all of its members are at or above this.
#[derive(Debug, Clone, Default)]
pub struct Bound {
    pub score: f64,
    /// Empty unless members of this score lie on both sides.
    pub text: Box<[u8]>,
}

#[derive(Debug, Clone)]
enum Node {
    Leaf(LeafId),
    Branch(Box<Branch>),
}

/// Children by column, so that a search reads few cache lines. The first child's bound is unused.
#[derive(Debug, Clone, Default)]
#[repr(C)]
struct Branch {
    scores: ArrayVec<f64, FANOUT>,
    counts: ArrayVec<usize, FANOUT>,
    children: ArrayVec<Node, FANOUT>,
    texts: ArrayVec<Box<[u8]>, FANOUT>,
}

struct Child {
    bound: Bound,
    count: usize,
    node: Node,
}

/// A leaf and the way to it, good until the tree changes shape.
#[derive(Debug)]
pub struct Spot {
    pub leaf: LeafId,
    /// The rank of its first member.
    pub first_rank: usize,
    path: ArrayVec<u8, MAX_DEPTH>,
}

/// No leaf is empty, unless it is the only one.
#[derive(Debug, Clone)]
pub struct Tree {
    root: Node,
    len: usize,
    heap_bytes: usize,
}

/// Searching.
impl Tree {
    pub fn new(empty_leaf: LeafId) -> Self {
        Self { root: Node::Leaf(empty_leaf), len: 0, heap_bytes: 0 }
    }

    /// The number of members.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn heap_bytes(&self) -> usize {
        self.heap_bytes
    }

    /// The leaf that holds `rank`, or the last one.
    #[inline]
    pub fn by_rank(&self, rank: usize) -> Spot {
        self.descend(|branch, mut end| {
            let earlier = &branch.counts[..branch.counts.len() - 1];
            let is_before = |count: &&usize| {
                end += **count;
                end <= rank
            };
            earlier.iter().take_while(is_before).count()
        })
    }

    /// The leaf where a member with this score and text belongs.
    #[inline]
    pub fn by_member(&self, score: f64, text: &[u8]) -> Spot {
        self.descend(|branch, _| {
            let scores = &branch.scores[1..];
            let below = scores.partition_point(|&bound| bound < score);
            if scores.get(below) != Some(&score) {
                return below;
            }
            let ties = scores[below..].partition_point(|&bound| bound == score);
            let texts = &branch.texts[1 + below..][..ties];
            below + texts.partition_point(|bound| short::compare(bound, text).is_le())
        })
    }

    /// The leaf where the low scores end.
    #[inline]
    pub fn by_score(&self, is_low: impl Fn(f64) -> bool) -> Spot {
        self.descend(|branch, _| branch.scores[1..].partition_point(|&bound| is_low(bound)))
    }

    /// The last leaf that starts low, or the first one.
    pub fn by_leaf(&self, starts_low: impl Fn(LeafId) -> bool) -> Spot {
        self.descend(|branch, _| {
            branch.children[1..].partition_point(|child| starts_low(child.first_leaf()))
        })
    }

    /// `choose` gets a branch and the rank at which it starts, and picks a child.
    #[inline(always)]
    fn descend(&self, choose: impl Fn(&Branch, usize) -> usize) -> Spot {
        let (mut node, mut first_rank, mut path) = (&self.root, 0, ArrayVec::new());
        loop {
            let branch = match node {
                &Node::Leaf(leaf) => return Spot { leaf, first_rank, path },
                Node::Branch(branch) => branch,
            };
            // The top two levels are few enough to stay in the cache.
            if path.len() >= 2 {
                prefetch::bytes(&branch.scores);
                prefetch::bytes(&branch.counts);
                prefetch::bytes(&branch.children);
            }
            let at = choose(branch, first_rank);
            first_rank += branch.counts[..at].iter().sum::<usize>();
            path.push(at as u8);
            node = &branch.children[at];
        }
    }
}

/// Following changes to the leaves.
impl Tree {
    /// The leaf at `spot` has that many more members.
    #[inline]
    pub fn recount(&mut self, spot: &Spot, change: isize) {
        self.len = self.len.wrapping_add_signed(change);
        self.walk(spot, change);
    }

    /// The leaf at `spot` has a new number.
    pub fn renumber(&mut self, spot: &Spot, leaf: LeafId) {
        *self.walk(spot, 0) = Node::Leaf(leaf);
    }

    /// The last `count` members at `spot` are now in a new `leaf`, which starts at `bound`.
    pub fn split(&mut self, spot: &Spot, bound: Bound, count: usize, leaf: LeafId) {
        self.heap_bytes += bound.heap_bytes();
        let new = Child { bound, count, node: Node::Leaf(leaf) };
        if let Some(right) = self.root.split(&spot.path, new, &mut self.heap_bytes) {
            let node = std::mem::replace(&mut self.root, Node::Leaf(leaf));
            let mut root = Branch::allocate(&mut self.heap_bytes);
            root.insert(0, Child { bound: Bound::default(), count: self.len - right.count, node });
            root.insert(1, right);
            self.root = Node::Branch(root);
        }
    }

    /// Drops the leaf at `spot` if it is empty, or else offers it with each neighbour to `merge`,
    /// which may move all members of its second leaf to its first. Gives the leaf that has gone.
    pub fn tidy(
        &mut self,
        spot: &Spot,
        mut merge: impl FnMut(LeafId, LeafId) -> bool,
    ) -> Option<LeafId> {
        let gone = self.root.tidy(&spot.path, &mut merge, &mut self.heap_bytes);
        while let Node::Branch(root) = &mut self.root
            && root.children.len() == 1
        {
            self.root = root.remove(0).node;
            self.heap_bytes -= Branch::heap_bytes();
        }
        gone
    }

    #[inline]
    fn walk(&mut self, spot: &Spot, change: isize) -> &mut Node {
        spot.path.iter().map(|&at| usize::from(at)).fold(&mut self.root, |node, at| {
            let Node::Branch(branch) = node else { unreachable!("a path ends at its leaf") };
            branch.counts[at] = branch.counts[at].wrapping_add_signed(change);
            &mut branch.children[at]
        })
    }
}

impl Node {
    fn first_leaf(&self) -> LeafId {
        match self {
            Self::Leaf(leaf) => *leaf,
            Self::Branch(branch) => branch.children[0].first_leaf(),
        }
    }

    /// Puts `new` after the leaf at `path`. Gives a right sibling for this node, if it needs one.
    fn split(&mut self, path: &[u8], new: Child, heap_bytes: &mut usize) -> Option<Child> {
        let Self::Branch(branch) = self else { return Some(new) };
        let at = usize::from(path[0]);
        let new = branch.children[at].split(&path[1..], new, heap_bytes)?;
        branch.counts[at] -= new.count;
        if !branch.children.is_full() {
            branch.insert(at + 1, new);
            return None;
        }
        let mut right = Branch::allocate(heap_bytes);
        right.take_from(branch, FANOUT / 2);
        match at.checked_sub(FANOUT / 2) {
            Some(at) => right.insert(at + 1, new),
            None => branch.insert(at + 1, new),
        }
        let bound = right.replace_first_bound(Bound::default());
        Some(Child { bound, count: right.counts.iter().sum(), node: Self::Branch(right) })
    }

    fn tidy(
        &mut self,
        path: &[u8],
        merge: &mut impl FnMut(LeafId, LeafId) -> bool,
        heap_bytes: &mut usize,
    ) -> Option<LeafId> {
        let Self::Branch(branch) = self else { return None };
        let at = usize::from(path[0]);
        let gone_below = branch.children[at].tidy(&path[1..], merge, heap_bytes);
        let emptied = match branch.counts[at] {
            0 => Some(at),
            _ => [at + 1, at].into_iter().find(|&right| branch.merge_leftwards(right, merge)),
        };
        let Some(emptied) = emptied else { return gone_below };
        let child = branch.remove(emptied);
        *heap_bytes -= child.bound.heap_bytes();
        if emptied == 0 && !branch.children.is_empty() {
            *heap_bytes -= branch.replace_first_bound(Bound::default()).heap_bytes();
        }
        match child.node {
            Self::Leaf(leaf) => Some(leaf),
            Self::Branch(_) => {
                *heap_bytes -= Branch::heap_bytes();
                gone_below
            }
        }
    }
}

impl Branch {
    fn heap_bytes() -> usize {
        size_class(size_of::<Self>())
    }

    fn allocate(heap_bytes: &mut usize) -> Box<Self> {
        *heap_bytes += Self::heap_bytes();
        Box::default()
    }

    fn insert(&mut self, at: usize, child: Child) {
        self.scores.insert(at, child.bound.score);
        self.texts.insert(at, child.bound.text);
        self.counts.insert(at, child.count);
        self.children.insert(at, child.node);
    }

    fn remove(&mut self, at: usize) -> Child {
        let bound = Bound { score: self.scores.remove(at), text: self.texts.remove(at) };
        Child { bound, count: self.counts.remove(at), node: self.children.remove(at) }
    }

    /// Appends the children of `other` from `start` on.
    fn take_from(&mut self, other: &mut Self, start: usize) {
        self.scores.extend(other.scores.drain(start..));
        self.texts.extend(other.texts.drain(start..));
        self.counts.extend(other.counts.drain(start..));
        self.children.extend(other.children.drain(start..));
    }

    fn replace_first_bound(&mut self, bound: Bound) -> Bound {
        let score = std::mem::replace(&mut self.scores[0], bound.score);
        Bound { score, text: std::mem::replace(&mut self.texts[0], bound.text) }
    }

    /// Empties the child at `at` into the one before it, if both exist and are small enough.
    fn merge_leftwards(
        &mut self,
        at: usize,
        merge_leaves: &mut impl FnMut(LeafId, LeafId) -> bool,
    ) -> bool {
        let has_merged = match self.children.get_mut(at.wrapping_sub(1)..=at) {
            Some([Node::Leaf(left), Node::Leaf(right)]) => merge_leaves(*left, *right),
            Some([Node::Branch(left), Node::Branch(right)])
                if left.children.len() + right.children.len() <= FANOUT * 3 / 4 =>
            {
                let text = std::mem::take(&mut self.texts[at]);
                right.replace_first_bound(Bound { score: self.scores[at], text });
                left.take_from(right, 0);
                true
            }
            _ => false,
        };
        if has_merged {
            self.counts[at - 1] += self.counts[at];
        }
        has_merged
    }
}

impl Bound {
    fn heap_bytes(&self) -> usize {
        if self.text.is_empty() { 0 } else { size_class(self.text.len()) }
    }
}

impl Defragment for Tree {
    fn defragment(&mut self, walk: &mut Walk<'_>) -> Progress {
        self.root.defragment(walk)
    }
}

impl Defragment for Node {
    fn defragment(&mut self, walk: &mut Walk<'_>) -> Progress {
        if let Self::Branch(branch) = self {
            walk.each(branch.children.iter_mut().zip(&mut branch.texts), |(child, text), walk| {
                child.defragment(walk)?;
                walk.block(text);
                Progress::Continue(())
            })?;
            walk.block(branch);
        }
        Progress::Continue(())
    }
}
