//! A set of slots, kept as ranges: a master has thousands of slots, but seldom more than a few ranges.

use std::fmt;
use std::ops::{BitAnd, BitOr, RangeInclusive, Sub};

use smallvec::SmallVec;

use super::{SLOTS, Slot};

/// A set as the bus carries it, with slot 0 in the lowest bit of the first byte.
pub(crate) type Bitmap = [u8; SLOTS as usize / 8];

/// Eight ranges need no allocation.
type Edges = SmallVec<[Slot; 16]>;

/// A set of slots. `|`, `&` and `-` on references give union, intersection and difference.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct SlotSet {
    /// Rising. Each range's first slot, and then the slot after its last.
    edges: Edges,
}

impl SlotSet {
    /// No slots.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether it has no slots.
    pub fn is_empty(&self) -> bool {
        self.edges.is_empty()
    }

    /// How many slots it has.
    pub fn len(&self) -> usize {
        self.ranges().map(|range| range.len()).sum()
    }

    /// Whether it has `slot`.
    pub fn contains(&self, slot: Slot) -> bool {
        self.edges.partition_point(|&edge| edge <= slot) % 2 == 1
    }

    /// Its longest runs of slots, in order.
    pub fn ranges(&self) -> impl ExactSizeIterator<Item = RangeInclusive<Slot>> {
        self.edges.chunks_exact(2).map(|pair| pair[0]..=pair[1] - 1)
    }

    /// Its slots, in order.
    pub fn iter(&self) -> impl Iterator<Item = Slot> {
        self.ranges().flatten()
    }

    fn combine(&self, other: &Self, keeps: impl Fn(bool, bool) -> bool) -> Self {
        let (mut edges, mut left, mut right) = (Edges::new(), 0, 0);
        let at = |edges: &[Slot], index| edges.get(index).copied().unwrap_or(Slot::MAX);
        let (ours, theirs) = (&self.edges[..], &other.edges[..]);
        loop {
            let next = [at(ours, left), at(theirs, right)];
            let edge = next[0].min(next[1]);
            if edge == Slot::MAX {
                return Self { edges };
            }
            left += usize::from(next[0] == edge);
            right += usize::from(next[1] == edge);
            if keeps(left % 2 == 1, right % 2 == 1) != (edges.len() % 2 == 1) {
                edges.push(edge);
            }
        }
    }

    pub(crate) fn from_bitmap(bitmap: &Bitmap) -> Self {
        let (mut edges, mut carry) = (Edges::new(), 0);
        for (first, bytes) in (0..).step_by(64).zip(bitmap.as_chunks().0) {
            let word = u64::from_le_bytes(*bytes);
            let mut changes = word ^ (word << 1 | carry);
            carry = word >> 63;
            while changes != 0 {
                edges.push(first + changes.trailing_zeros() as Slot);
                changes &= changes - 1;
            }
        }
        edges.extend((carry == 1).then_some(SLOTS));
        Self { edges }
    }

    pub(crate) fn to_bitmap(&self) -> Bitmap {
        let mut bitmap = [0; _];
        for range in self.ranges() {
            let (first, last) = (usize::from(*range.start()), usize::from(*range.end()));
            let (head, tail) = (0xff << (first % 8), 0xff >> (7 - last % 8));
            if first / 8 == last / 8 {
                bitmap[first / 8] |= head & tail;
            } else {
                bitmap[first / 8] |= head;
                bitmap[first / 8 + 1..last / 8].fill(0xff);
                bitmap[last / 8] |= tail;
            }
        }
        bitmap
    }
}

impl BitOr for &SlotSet {
    type Output = SlotSet;

    fn bitor(self, other: Self) -> SlotSet {
        self.combine(other, |left, right| left || right)
    }
}

impl BitAnd for &SlotSet {
    type Output = SlotSet;

    fn bitand(self, other: Self) -> SlotSet {
        self.combine(other, |left, right| left && right)
    }
}

impl Sub for &SlotSet {
    type Output = SlotSet;

    fn sub(self, other: Self) -> SlotSet {
        self.combine(other, |left, right| left && !right)
    }
}

/// Numbers that are not slots are left out.
impl FromIterator<RangeInclusive<Slot>> for SlotSet {
    fn from_iter<I: IntoIterator<Item = RangeInclusive<Slot>>>(ranges: I) -> Self {
        let bounds =
            |range: RangeInclusive<Slot>| (*range.start(), (SLOTS - 1).min(*range.end()) + 1);
        let mut ranges: Vec<_> = ranges.into_iter().map(bounds).collect();
        ranges.sort_unstable();
        let mut edges = Edges::new();
        for (start, end) in ranges.into_iter().filter(|(start, end)| start < end) {
            match edges.last_mut() {
                Some(last) if *last >= start => *last = end.max(*last),
                _ => edges.extend([start, end]),
            }
        }
        Self { edges }
    }
}

impl FromIterator<Slot> for SlotSet {
    fn from_iter<I: IntoIterator<Item = Slot>>(slots: I) -> Self {
        slots.into_iter().map(|slot| slot..=slot).collect()
    }
}

impl From<RangeInclusive<Slot>> for SlotSet {
    fn from(range: RangeInclusive<Slot>) -> Self {
        [range].into_iter().collect()
    }
}

/// As in `CLUSTER NODES`: `0-99 200`.
impl fmt::Display for SlotSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, range) in self.ranges().enumerate() {
            write!(f, "{}{}", if index == 0 { "" } else { " " }, range.start())?;
            if range.len() > 1 {
                write!(f, "-{}", range.end())?;
            }
        }
        Ok(())
    }
}

impl fmt::Debug for SlotSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{self}]")
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn set_and_model() -> impl Strategy<Value = (SlotSet, BTreeSet<Slot>)> {
        let range = (prop_oneof![0..200u16, 16250..16400u16], 0..70u16);
        vec(range.prop_map(|(start, more)| start..=start + more), 0..6).prop_map(|ranges| {
            let model = ranges.iter().cloned().flatten().filter(|&slot| slot < SLOTS).collect();
            (ranges.into_iter().collect(), model)
        })
    }

    proptest! {
        #[test]
        fn acts_like_a_set_of_numbers((a, left) in set_and_model(), (b, right) in set_and_model()) {
            for (set, model) in [(&a | &b, &left | &right), (&a & &b, &left & &right), (&a - &b, &left - &right)] {
                prop_assert!(set.iter().eq(model.iter().copied()));
                prop_assert_eq!(set.len(), model.len());
                prop_assert!((0..300).all(|slot| set.contains(slot) == model.contains(&slot)));
                let mut bitmap = [0; _];
                model.iter().for_each(|&slot| bitmap[usize::from(slot / 8)] |= 1 << (slot % 8));
                prop_assert!(set.to_bitmap() == bitmap);
                prop_assert_eq!(SlotSet::from_bitmap(&bitmap), set);
            }
        }
    }
}
