//! Which master owns each slot.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use super::{Slot, SlotSet};
use crate::NodeId;

/// Gives each slot at most one owner. It is kept by owner, as the protocol asks by owner; to route
/// many keys, fill a table from [`Self::ranges`].
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SlotMap {
    /// No set is empty, and none overlap.
    owners: BTreeMap<NodeId, SlotSet>,
    assigned: SlotSet,
}

impl SlotMap {
    /// The owner of one slot.
    pub fn owner(&self, slot: Slot) -> Option<NodeId> {
        self.owners().find(|(_, slots)| slots.contains(slot)).map(|(id, _)| id)
    }

    /// The slots of one node.
    pub fn of(&self, id: NodeId) -> &SlotSet {
        static NONE: LazyLock<SlotSet> = LazyLock::new(SlotSet::new);
        self.owners.get(&id).unwrap_or_else(|| &NONE)
    }

    /// The slots that have an owner.
    pub fn assigned(&self) -> &SlotSet {
        &self.assigned
    }

    /// The nodes that have slots, in the order of their ids.
    pub fn owners(&self) -> impl ExactSizeIterator<Item = (NodeId, &SlotSet)> {
        self.owners.iter().map(|(id, slots)| (*id, slots))
    }

    /// Those who own any of `slots`, each with its part of them.
    pub fn shares_of(&self, slots: &SlotSet) -> Vec<(NodeId, SlotSet)> {
        if slots.is_empty() || (slots & &self.assigned).is_empty() {
            return Vec::new();
        }
        let shares = self.owners().map(|(id, owned)| (id, owned & slots));
        shares.filter(|(_, share)| !share.is_empty()).collect()
    }

    /// The longest runs of slots with one owner, in order.
    pub fn ranges(&self) -> Vec<(RangeInclusive<Slot>, NodeId)> {
        let mut ranges = Vec::new();
        for (id, slots) in self.owners() {
            ranges.extend(slots.ranges().map(|range| (range, id)));
        }
        ranges.sort_unstable_by_key(|(range, _)| *range.start());
        ranges
    }

    /// Gives `slots` to `owner` or to nobody, whoever had them.
    pub fn assign(&mut self, slots: &SlotSet, owner: Option<NodeId>) {
        for (id, share) in self.shares_of(slots) {
            self.replace(id, self.of(id) - &share);
        }
        self.assigned = match owner {
            Some(id) => {
                self.replace(id, self.of(id) | slots);
                &self.assigned | slots
            }
            None => &self.assigned - slots,
        };
    }

    fn replace(&mut self, id: NodeId, slots: SlotSet) {
        match slots.is_empty() {
            true => self.owners.remove(&id),
            false => self.owners.insert(id, slots),
        };
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn acts_like_a_table_of_owners(steps in vec((0..40u16, 0..40u16, 0..4u64), 0..20)) {
            let (mut map, mut model) = (SlotMap::default(), [None; 40]);
            for (first, last, seed) in steps {
                let owner = (seed > 0).then(|| NodeId::random(&mut fastrand::Rng::with_seed(seed)));
                map.assign(&(first..=last).into(), owner);
                (first..=last).for_each(|slot| model[usize::from(slot)] = owner);
            }
            prop_assert!((0..40).map(|slot| map.owner(slot)).eq(model));
            prop_assert_eq!(map.assigned().len(), model.iter().flatten().count());
            prop_assert_eq!(map.ranges().len(), model.chunk_by(Option::eq).flat_map(|run| run[0]).count());
            prop_assert!(map.owners().all(|(id, _)| model.contains(&Some(id))));
        }
    }
}
