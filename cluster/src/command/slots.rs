//! The subcommands that hand out slots and move them.

use super::{Outcome, Refusal, Server, shown, slot};
use crate::{Cluster, NodeId, SLOTS, Slot, SlotSet};

impl Cluster {
    /// `ADDSLOTS` and `DELSLOTS`, and with a `width` of two words their `RANGE` forms.
    pub(super) fn change_slots(
        &mut self,
        words: &[&[u8]],
        width: usize,
        owner: Option<NodeId>,
    ) -> Outcome {
        if !words.len().is_multiple_of(width) {
            return Err(Refusal::Arity(if owner.is_some() {
                "addslotsrange"
            } else {
                "delslotsrange"
            }));
        } else if width == 1 {
            words.iter().try_for_each(|word| slot(word).map(drop))?;
        }
        let mut is_named = vec![false; SLOTS.into()];
        for range in words.chunks(width) {
            let (first, last) = (slot(range[0])?, slot(range[width - 1])?);
            if first > last {
                return Err(Refusal::BackwardRange(first, last));
            }
            for slot in first..=last {
                match (self.slots.assigned().contains(slot), owner) {
                    (true, Some(_)) => return Err(Refusal::SlotBusy(slot)),
                    (false, None) => return Err(Refusal::SlotUnassigned(slot)),
                    _ if is_named[usize::from(slot)] => return Err(Refusal::SlotRepeated(slot)),
                    _ => is_named[usize::from(slot)] = true,
                }
            }
        }
        if owner.is_some() && !self.me().is_master() {
            return Err(Refusal::SlotsForReplica);
        }
        self.assign_by_hand(
            &(0..SLOTS).filter(|&slot| is_named[usize::from(slot)]).collect(),
            owner,
        );
        Ok(())
    }

    pub(super) fn flush_slots(&mut self, server: &dyn Server) -> Outcome {
        if server.has_keys() {
            return Err(Refusal::FlushWithKeys);
        }
        self.assign_by_hand(&self.slots.of(self.id()).clone(), None);
        Ok(())
    }

    fn assign_by_hand(&mut self, slots: &SlotSet, owner: Option<NodeId>) {
        let mine = self.slots.of(self.id()).clone();
        self.assign(slots, owner);
        self.moves.imported = &self.moves.imported - slots;
        if mine != *self.slots.of(self.id()) {
            self.note_own_change();
        }
    }

    pub(super) fn set_slot(
        &mut self,
        word: &[u8],
        action: &[&[u8]],
        server: &dyn Server,
    ) -> Outcome {
        if !self.me().is_master() {
            return Err(Refusal::SetSlotOnReplica);
        }
        let slot = slot(word)?;
        let is_mine = self.slots.of(self.id()).contains(slot);
        let (verb, args) = action.split_first().ok_or(Refusal::SetSlotUsage)?;
        let mut is_repeated = false;
        match (&verb.to_ascii_lowercase()[..], args) {
            (b"migrating", [_]) if !is_mine => return Err(Refusal::NotOwner(slot)),
            (b"importing", [_]) if is_mine => return Err(Refusal::AlreadyOwner(slot)),
            (b"migrating", [target]) => {
                self.moves.migrating.insert(slot, self.partner(target, Refusal::UnknownPartner)?);
            }
            (b"importing", [source]) => {
                let source = self.partner(source, Refusal::UnknownPartner)?;
                // A move that was reopened still has its keys nowhere else.
                is_repeated = self.moves.importing.insert(slot, source).is_some();
            }
            (b"stable", []) => {
                self.moves.migrating.remove(&slot);
                self.moves.importing.remove(&slot);
            }
            (b"node", [owner]) => {
                let owner = self.partner(owner, Refusal::UnknownNode)?;
                if is_mine && owner != self.id() && server.count_keys(slot) > 0 {
                    return Err(Refusal::SlotHasKeys(slot));
                } else if is_mine
                    && self.has_replaced(owner)
                    && !self.moves.migrating.contains_key(&slot)
                {
                    return Err(Refusal::PartnerIsReplica);
                }
                self.end_move(slot, owner, is_mine);
                return Ok(());
            }
            _ => return Err(Refusal::SetSlotUsage),
        }
        if !is_repeated {
            self.moves.imported = &self.moves.imported - &(slot..=slot).into();
        }
        (self.pending.save, self.pending.adopt) = (true, true);
        Ok(())
    }

    fn end_move(&mut self, slot: Slot, owner: NodeId, was_mine: bool) {
        let (slots, me) = (SlotSet::from(slot..=slot), self.id());
        let is_import =
            self.moves.importing.contains_key(&slot) || self.moves.imported.contains(slot);
        self.moves.migrating.remove(&slot);
        self.assign_by_hand(&slots, Some(owner));
        if owner == me && is_import {
            self.bump_epoch();
            self.note_import(&slots);
        } else if was_mine && !self.may_have_keys() && self.config.allows_replica_migration {
            self.follow(owner);
        }
    }

    /// Such a master is about to become a replica, and would leave any slot without an owner.
    fn has_replaced(&self, master: NodeId) -> bool {
        self.nodes[&master].shard == self.me().shard && !self.is_voter(master)
    }

    /// The master at the other end of a move.
    fn partner(&self, word: &[u8], unknown: fn(String) -> Refusal) -> Outcome<NodeId> {
        let node = NodeId::parse(word).and_then(|id| self.member(id));
        let node = node.ok_or_else(|| unknown(shown(word)))?;
        if node.is_master() { Ok(node.id) } else { Err(Refusal::PartnerIsReplica) }
    }
}
