//! Which leaf holds a member, by 32 bits of the member's hash. The member itself is stored only in
//! its leaf, so the index costs the same whatever its length, and what it gives are candidates.

use std::hash::{BuildHasher, Hasher};

use super::leaves::{LeafId, Leaves};
use crate::defrag::{Defragment, Progress, Walk};
use crate::linear::{self, MeanLen};
use crate::size_class::size_class;
use crate::{Element, Repeated, prefetch};

const MEAN_LEN: MeanLen = MeanLen(if cfg!(test) { 32 } else { 1024 });
/// Slots past the last home, for the links that are pushed there.
const OVERFLOW_SLOTS: usize = 8;

/// A hash above a leaf's number, so that links sort by hash.
type Link = u64;
const FREE: Link = Link::MAX;
const LINKS_PER_LINE: usize = 64 / size_of::<Link>();

#[inline]
fn link(hash: u32, leaf: LeafId) -> Link {
    Link::from(hash) << 32 | Link::from(leaf)
}

#[inline]
fn hash_of(link: Link) -> u32 {
    (link >> 32) as u32
}

#[inline]
fn segment_of(hash: u32, count: usize) -> usize {
    linear::segment_of(u64::from(hash) << 32, count)
}

/// The expected length and the depth of each segment of an index of `len` members.
fn plan(len: usize) -> impl Iterator<Item = (usize, u32)> {
    let count = len.div_ceil(MEAN_LEN.0).max(1);
    let depths = (0..count).map(move |number| linear::depth_of(number, count));
    depths.map(move |depth| (len >> depth, depth))
}

fn slots_for(links: usize) -> usize {
    size_class((links * 4 / 3 + 2 * OVERFLOW_SLOTS) * size_of::<Link>()) / size_of::<Link>()
}

#[derive(Debug, Clone)]
pub struct Index {
    /// Seeded at random, so that nobody can prepare members that collide.
    hasher: ahash::RandomState,
    segments: Vec<Segment>,
    len: usize,
}

impl Index {
    /// An index that is sized for `expected` members.
    pub fn new(expected: usize) -> Self {
        let segments =
            plan(expected).map(|(len, depth)| Segment::new(std::iter::empty(), len, depth));
        Self { hasher: Default::default(), segments: segments.collect(), len: 0 }
    }

    /// An index of the `len` members in `leaves`, unless one is there twice.
    ///
    /// Links are first piled up by segment, and then put in place a segment at a time, which keeps
    /// the work in the cache however large the index is.
    pub fn of(leaves: &Leaves, len: usize) -> Result<Self, Repeated> {
        let mut piles: Vec<Vec<Link>> =
            plan(len).map(|(len, _)| Vec::with_capacity(slots_for(len))).collect();
        let count = piles.len();
        let mut index =
            Self { hasher: Default::default(), segments: Vec::with_capacity(count), len };
        for leaf in leaves.ids() {
            for member in leaves.peek(leaf).members() {
                let hash = index.hash(member);
                let pile = &mut piles[segment_of(hash, count)];
                prefetch::for_write(pile.as_ptr().wrapping_add(pile.len() + LINKS_PER_LINE));
                pile.push(link(hash, leaf));
            }
        }
        for (mut pile, (_, depth)) in piles.into_iter().zip(plan(len)) {
            pile.sort_unstable();
            let mut alike = pile.chunk_by(|&a, &b| hash_of(a) == hash_of(b));
            if alike.any(|links| links.len() > 1 && index.has_repeat(leaves, links)) {
                return Err(Repeated);
            }
            index.segments.push(Segment::new(pile.iter().copied(), pile.len(), depth));
        }
        Ok(index)
    }

    /// Whether any two of these sorted `links`, which have one hash, are for the same member.
    #[cold]
    fn has_repeat(&self, leaves: &Leaves, links: &[Link]) -> bool {
        let mut seen = Vec::new();
        links
            .chunk_by(Link::eq)
            .flat_map(|in_one_leaf| leaves.peek(in_one_leaf[0] as LeafId).members())
            .filter(|&member| self.hash(member) == hash_of(links[0]))
            .any(|member| {
                let is_repeat = seen.contains(&member);
                seen.push(member);
                is_repeat
            })
    }

    #[inline]
    pub fn hash(&self, member: Element<'_>) -> u32 {
        let mut hasher = self.hasher.build_hasher();
        match member {
            Element::Bytes(bytes) => hasher.write(bytes),
            Element::Int(value) => hasher.write_i64(value),
        }
        (hasher.finish() >> 32) as u32
    }

    #[inline]
    pub fn prefetch(&self, hash: u32) {
        let segment = &self.segments[self.segment_of(hash)];
        prefetch::for_read(segment.slots.as_ptr().wrapping_add(segment.home(hash)));
    }

    /// The leaves that hold a member with this hash.
    #[inline]
    pub fn candidates(&self, hash: u32) -> impl Iterator<Item = LeafId> {
        let segment = &self.segments[self.segment_of(hash)];
        let links = segment.slots[segment.seek(link(hash, 0))..].iter();
        links.take_while(move |&&it| hash_of(it) == hash && it != FREE).map(|&it| it as LeafId)
    }

    /// The hashes from `start` on, in order, each with its leaf.
    pub fn links_from(&self, start: u32) -> impl Iterator<Item = (u32, LeafId)> {
        let segment_at = |hash| (hash, &self.segments[self.segment_of(hash)]);
        std::iter::successors(Some(segment_at(start)), move |(hash, segment)| {
            (hash | u32::MAX >> segment.depth).checked_add(1).map(segment_at)
        })
        .flat_map(|(hash, segment)| &segment.slots[segment.seek(link(hash, 0))..])
        .filter(|&&it| it != FREE)
        .map(|&it| (hash_of(it), it as LeafId))
    }

    #[inline]
    pub fn insert(&mut self, hash: u32, leaf: LeafId) {
        let segment = self.segment_mut(hash);
        segment.insert(link(hash, leaf));
        let target_len = segment.len;
        self.len += 1;
        if MEAN_LEN.should_split(self.len, self.segments.len(), target_len) {
            self.split();
        }
    }

    #[inline]
    pub fn remove(&mut self, hash: u32, leaf: LeafId) {
        self.segment_mut(hash).remove(link(hash, leaf));
        self.len -= 1;
        for _ in 0..MEAN_LEN.merges(self.len, self.segments.len(), |at| self.segments[at].len) {
            self.merge();
        }
    }

    /// Notes that a member has moved.
    #[inline]
    pub fn relink(&mut self, hash: u32, from: LeafId, to: LeafId) {
        let segment = self.segment_mut(hash);
        let at = segment.position(link(hash, from));
        segment.slots[at] = link(hash, to);
    }

    pub fn heap_bytes(&self) -> usize {
        let slots: usize = self.segments.iter().map(|segment| segment.slots.capacity()).sum();
        slots * size_of::<Link>() + self.segments.capacity() * size_of::<Segment>()
    }

    #[inline]
    fn segment_of(&self, hash: u32) -> usize {
        segment_of(hash, self.segments.len())
    }

    #[inline]
    fn segment_mut(&mut self, hash: u32) -> &mut Segment {
        let number = self.segment_of(hash);
        &mut self.segments[number]
    }

    /// The segment that the next one to be added comes out of.
    fn next_to_split(&mut self) -> &mut Segment {
        let index = linear::next_to_split(self.segments.len());
        &mut self.segments[index]
    }

    #[cold]
    fn split(&mut self) {
        let old = self.next_to_split();
        let [low, high] = [0, 1].map(|bit| {
            let links = old.links().filter(|&it| hash_of(it) << old.depth >> 31 == bit);
            Segment::new(links.clone(), links.count(), old.depth + 1)
        });
        *old = low;
        self.segments.push(high);
    }

    #[cold]
    fn merge(&mut self) {
        let high = self.segments.pop().expect("there are two segments to merge");
        let low = self.next_to_split();
        *low = Segment::new(low.links().chain(high.links()), low.len + high.len, low.depth - 1);
        if self.segments.len() * 4 < self.segments.capacity() {
            self.segments.shrink_to(self.segments.len() * 2);
        }
    }
}

/// Links in order of hash, with gaps. Each is at its home or, with no gap between, after it.
#[derive(Debug, Clone)]
struct Segment {
    /// The last one is always free, which ends every search.
    slots: Vec<Link>,
    len: usize,
    homes: u32,
    depth: u32,
}

impl Segment {
    /// A segment of `links`, which are in order, that `expected` links fill to about two thirds.
    fn new(links: impl Iterator<Item = Link>, expected: usize, depth: u32) -> Self {
        let slots = vec![FREE; slots_for(expected)];
        let mut segment =
            Self { homes: (slots.len() - OVERFLOW_SLOTS) as u32, slots, len: 0, depth };
        let mut next = 0;
        for link in links {
            let at = segment.home(hash_of(link)).max(next);
            segment.occupy(at);
            (segment.slots[at], next) = (link, at + 1);
        }
        segment
    }

    fn links(&self) -> impl Iterator<Item = Link> + Clone {
        self.slots.iter().copied().filter(|&link| link != FREE)
    }

    #[inline]
    fn home(&self, hash: u32) -> usize {
        ((u64::from(hash << self.depth) * u64::from(self.homes)) >> 32) as usize
    }

    /// The first slot from the home of `link` on that is free or holds no lower link.
    #[inline]
    fn seek(&self, link: Link) -> usize {
        let home = self.home(hash_of(link));
        home + self.slots[home..].iter().take_while(|&&other| other < link).count()
    }

    #[inline]
    fn position(&self, link: Link) -> usize {
        let home = self.home(hash_of(link));
        let found = self.slots[home..].iter().position(|&other| other == link);
        home + found.expect("every member is in the index")
    }

    /// Counts a free slot as used.
    #[inline]
    fn occupy(&mut self, at: usize) {
        self.len += 1;
        if at + 1 == self.slots.len() {
            self.slots.reserve_exact(OVERFLOW_SLOTS);
            self.slots.extend([FREE; OVERFLOW_SLOTS]);
        }
    }

    #[inline]
    fn insert(&mut self, mut carried: Link) {
        if self.len * 7 > self.homes as usize * 6 {
            self.refit();
        }
        let mut at = self.seek(link(hash_of(carried), 0));
        while self.slots[at] != FREE {
            std::mem::swap(&mut self.slots[at], &mut carried);
            at += 1;
        }
        self.slots[at] = carried;
        self.occupy(at);
    }

    #[inline]
    fn remove(&mut self, link: Link) {
        let mut at = self.position(link);
        while self.slots[at + 1] != FREE && self.home(hash_of(self.slots[at + 1])) <= at {
            self.slots[at] = self.slots[at + 1];
            at += 1;
        }
        self.slots[at] = FREE;
        self.len -= 1;
        if (self.len + 2 * OVERFLOW_SLOTS) * 3 < self.homes as usize {
            self.refit();
        }
    }

    #[cold]
    fn refit(&mut self) {
        *self = Self::new(self.links(), self.len, self.depth);
    }
}

impl Defragment for Index {
    fn defragment(&mut self, walk: &mut Walk<'_>) -> Progress {
        walk.blocks(self.segments.iter_mut().map(|segment| &mut segment.slots))?;
        walk.block(&mut self.segments);
        Progress::Continue(())
    }
}
