//! Changing a sorted set in its slot, and building a whole one.

use std::ops::Range;

use super::block::{self, Block, Storage};
use super::{LargeSortedSet, Scored, SortedSet};
use crate::{
    Element, LengthClass, NewValue, Object, Packing, Slot, Type, Value, ValueMut, WrongType,
};

/// An entry holds less than 4 GB, whatever the limits allow.
pub(super) const PACKED_MAX_BYTES: usize = 1 << 30;

/// How large a sorted set may be and still be packed. One that has outgrown this stays large.
#[derive(Debug, Clone, Copy)]
pub struct SortedSetLimits {
    /// The most members. No more than 65,535 are ever packed.
    pub members: usize,
    /// The longest member.
    pub member_bytes: usize,
}

impl Default for SortedSetLimits {
    fn default() -> Self {
        Self { members: 128, member_bytes: 64 }
    }
}

impl SortedSetLimits {
    #[inline]
    pub(super) fn allow_count(self, members: usize) -> bool {
        members <= self.members.min(block::MAX_MEMBERS)
    }

    #[inline]
    pub(super) fn allow_member(self, member: Element<'_>) -> bool {
        member.with_text(<[u8]>::len) <= self.member_bytes
    }
}

/// A sorted set that is not stored yet, and borrows nothing from those it was made of.
#[derive(Debug)]
pub struct NewSortedSet(Option<NewForm>);

#[derive(Debug)]
enum NewForm {
    Packed(Vec<u8>),
    Large(Box<LargeSortedSet>),
}

impl NewSortedSet {
    /// A set of `members`, which must be distinct and in order: see [`crate::sort_scored`].
    pub fn new(members: &[Scored<'_>], limits: SortedSetLimits) -> Self {
        let is_small = limits.allow_count(members.len())
            && members.iter().all(|&(member, _)| limits.allow_member(member))
            && members.iter().map(|(it, _)| it.packed_len()).sum::<usize>() < PACKED_MAX_BYTES;
        Self((!members.is_empty()).then(|| {
            if !is_small {
                return NewForm::Large(Box::new(LargeSortedSet::of(members)));
            }
            let mut bytes = Vec::new();
            bytes.assign(members.iter().map(|&(member, score)| (member, packed_score(score))));
            NewForm::Packed(bytes)
        }))
    }

    pub(super) fn into_value(self) -> Option<NewValue<'static>> {
        self.0.map(|form| match form {
            NewForm::Packed(bytes) => NewValue::packed(Packing::SortedSet, bytes),
            NewForm::Large(set) => NewValue::object(Object::SortedSet(set)),
        })
    }

    /// The number of members.
    pub fn count(&self) -> usize {
        match &self.0 {
            Some(NewForm::Packed(bytes)) => bytes.block().len(),
            Some(NewForm::Large(set)) => set.tree.len(),
            None => 0,
        }
    }
}

impl<'a> Slot<'a> {
    /// Replaces whatever is here, and drops its deadline. An empty set deletes the key.
    pub fn set_sorted_set(&mut self, set: NewSortedSet) {
        match set.0 {
            Some(NewForm::Packed(bytes)) => self.set_packed(Packing::SortedSet, &bytes, None),
            Some(NewForm::Large(set)) => self.set_object(Object::SortedSet(set), None),
            None => drop(self.delete()),
        }
    }

    /// The sorted set, to change. A missing one is empty, and is created by its first member.
    #[inline]
    pub fn edit_sorted_set(&mut self) -> Result<SortedSetMut<'_, 'a>, WrongType> {
        let len = self.sorted_set()?.map_or(0, SortedSet::len);
        self.begin_edit(LengthClass::new(Type::SortedSet, len));
        Ok(SortedSetMut(Packed(self)))
    }
}

/// A sorted set that can be changed. Removing its last member deletes its key.
pub struct SortedSetMut<'s, 'a>(Packed<'s, 'a>);

impl SortedSetMut<'_, '_> {
    /// The set as it is now.
    #[inline]
    pub fn view(&self) -> SortedSet<'_> {
        self.0.0.sorted_set().ok().flatten().unwrap_or_default()
    }

    /// Leaves the packed form now if `count` members are too many for it, so that they are not
    /// packed in vain. If the set is missing, a member must then be added.
    #[inline]
    pub fn expect(&mut self, count: usize, limits: SortedSetLimits) {
        if !limits.allow_count(count) {
            self.outgrow();
        }
    }

    /// Gives `decide` the member's score, if it has one, and stores the score that it returns, if
    /// it returns one. That must not be a NaN.
    #[inline]
    pub fn update(
        &mut self,
        member: Element<'_>,
        limits: SortedSetLimits,
        decide: impl FnOnce(Option<f64>) -> Option<f64>,
    ) {
        if let Some(set) = self.large() {
            let hash = set.hash(member);
            let found = set.find(hash, member);
            return match (decide(found.map(|found| found.score)), found) {
                (Some(score), Some(found)) => set.rescore(hash, member, found, score),
                (Some(score), None) => {
                    set.insert(hash, member, score);
                    let len = set.tree.len();
                    self.recount(len);
                }
                (None, _) => {}
            };
        }
        let block = self.0.block();
        let found = block.find(member);
        let len = block.len() + usize::from(found.is_none());
        let Some(score) = decide(found.map(|seat| block.score(seat.index))) else { return };
        match found {
            Some(seat) if block.can_overwrite(seat.index, score, true) => {
                return self.0.overwrite(seat.index, packed_score(score));
            }
            Some(seat) => self.0.remove(seat, 1),
            None if limits.allow_count(block.len() + 1)
                && limits.allow_member(member)
                && block.size_bytes() + member.packed_len() < PACKED_MAX_BYTES => {}
            None => {
                self.outgrow();
                let set = self.large().expect("the set has outgrown its entry");
                set.insert(set.hash(member), member, score);
                return self.recount(len);
            }
        }
        let seat = member.with_text(|text| self.0.block().seat_for(score, text));
        self.0.insert(seat, member, packed_score(score));
        self.recount(len);
    }

    /// Removes a member, and says whether it was there.
    #[inline]
    pub fn remove(&mut self, member: Element<'_>) -> bool {
        let removed = match self.large() {
            Some(set) => {
                let hash = set.hash(member);
                set.find(hash, member).map(|found| set.remove(hash, member, found))
            }
            None => self.0.block().find(member).map(|seat| self.0.remove(seat, 1)),
        };
        let len = self.view().len();
        self.recount(len);
        if len == 0 {
            self.0.0.delete();
        }
        removed.is_some()
    }

    /// Removes the members at `ranks`, which must not pass the end, and counts them.
    #[inline]
    pub fn remove_ranks(&mut self, ranks: Range<usize>) -> usize {
        let (count, len) = (ranks.len(), self.view().len());
        self.recount(len - count);
        if count == len {
            self.0.0.delete();
        } else if let Some(set) = self.large() {
            set.remove_ranks(ranks);
        } else if !ranks.is_empty() {
            self.0.remove(self.0.block().seat(ranks.start), count);
        }
        count
    }

    #[inline(always)]
    fn recount(&mut self, len: usize) {
        self.0.0.recount(LengthClass::new(Type::SortedSet, len));
    }

    #[inline]
    fn large(&mut self) -> Option<&mut LargeSortedSet> {
        match self.0.0.value_mut()? {
            ValueMut::Object(Object::SortedSet(set)) => Some(set),
            _ => None,
        }
    }

    /// Leaves the packed form, if it has not yet. If the set is missing, a member must then be added.
    #[cold]
    pub fn outgrow(&mut self) {
        if self.large().is_none() {
            let set = LargeSortedSet::of(&self.view().iter().collect::<Vec<_>>());
            self.0.0.set_object(Object::SortedSet(Box::new(set)), self.0.0.deadline());
        }
    }
}

/// As in Redis, only a large set keeps the sign of a zero.
#[inline]
fn packed_score(score: f64) -> f64 {
    score + 0.0
}

/// A slot, as the storage of a packed set.
struct Packed<'s, 'a>(&'s mut Slot<'a>);

impl Storage for Packed<'_, '_> {
    #[inline]
    fn bytes_mut(&mut self) -> &mut [u8] {
        match self.0.value_mut() {
            Some(ValueMut::Packed(_, bytes)) => bytes,
            _ => unreachable!("only a packed set with members is changed in place"),
        }
    }

    #[inline]
    fn resize(&mut self, len: usize) -> &mut [u8] {
        self.0.resize_packed(Packing::SortedSet, len)
    }

    #[inline]
    fn block(&self) -> Block<'_> {
        match self.0.entry().map(|entry| entry.value()) {
            Some(Value::Packed(_, bytes)) => Block::new(bytes),
            _ => Block::new(block::EMPTY),
        }
    }
}
