//! Who owns each slot and who follows whom: how claims are weighed, and what comes of losing.

use std::collections::BTreeMap;
use std::fmt;

use crate::bus::{Body, Claim, Header};
use crate::node::{Node, Role};
use crate::{Action, Cluster, Epoch, LinkId, Millis, NodeId, Slot, SlotSet};

/// This master's part in moving slots. A replica has its master's, for when it takes over.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Moves {
    /// Its slots whose keys are leaving, and where to.
    pub migrating: BTreeMap<Slot, NodeId>,
    /// Others' slots whose keys are arriving, and where from.
    pub importing: BTreeMap<Slot, NodeId>,
    /// Slots whose import has ended so lately that the old owner's shard may not know.
    pub imported: SlotSet,
    pub imported_at: Millis,
}

impl Moves {
    /// The slots that were imported and then lost again. Their keys are nowhere else.
    fn reopened(&self) -> impl Iterator<Item = Slot> {
        self.importing.keys().copied().filter(|&slot| self.imported.contains(slot))
    }
}

/// The open ones, each after a space, as `CLUSTER NODES` has them.
impl fmt::Display for Moves {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let leaving = self.migrating.iter().map(|(slot, id)| (slot, "->-", id));
        let arriving = self.importing.iter().map(|(slot, id)| (slot, "-<-", id));
        let mut moves: Vec<_> = leaving.chain(arriving).collect();
        moves.sort_unstable();
        moves.iter().try_for_each(|(slot, arrow, id)| write!(f, " [{slot}{arrow}{id}]"))
    }
}

impl Cluster {
    /// Tells a master that has loaded its data which slots have keys. It takes those that nobody
    /// owns. Those of others are marked as importing, for `redis-cli --cluster fix` to send home.
    pub fn account_for_keys(&mut self, with_keys: &SlotSet, now: Millis) {
        self.advance(now);
        let arriving = self.moves.importing.keys().copied().collect();
        let strays = &(with_keys - self.slots.of(self.id())) - &arriving;
        if !self.me().is_master() || strays.is_empty() {
            return;
        }
        tracing::warn!("this node has keys in slots that are not its own: {strays}");
        for (owner, share) in self.slots.shares_of(&strays) {
            share.iter().for_each(|slot| _ = self.moves.importing.insert(slot, owner));
        }
        self.assign(&(&strays - self.slots.assigned()), Some(self.id()));
        self.note_own_change();
    }

    pub(crate) fn assign(&mut self, slots: &SlotSet, owner: Option<NodeId>) {
        self.slots.assign(slots, owner);
        self.disowned = &self.disowned - slots;
        self.failover.disputes.withdraw(slots);
        let is_heir = |id| !self.me().is_master() && self.nodes[&id].shard == self.me().shard;
        match owner.is_some_and(|id| id == self.id() || is_heir(id)) {
            true => self.moves.importing.retain(|&slot, _| !slots.contains(slot)),
            false => self.moves.migrating.retain(|&slot, _| !slots.contains(slot)),
        }
        self.note_change();
    }

    /// The slots that a node is known to have claimed in its epoch. Only these are vouched for.
    pub(crate) fn claimed_by(&self, id: NodeId) -> SlotSet {
        self.slots.of(id) - &self.disowned
    }

    /// Takes in the role and the slots that a header gives. Its message may name the sender's shard.
    pub(crate) fn hear_role(&mut self, header: &Header, shard: Option<NodeId>) {
        let Header { sender, config_epoch: epoch, .. } = *header;
        let Some(master) = header.master.filter(|&master| master != sender) else {
            shard.into_iter().for_each(|shard| self.set_shard(sender, shard));
            let is_outsider = self.is_outsider(sender, &header.slots, shard.is_some());
            self.hear_claim(sender, epoch, &header.slots, true, is_outsider);
            return self.resolve_collision(sender);
        };
        if self.is_voter(sender) {
            let old = &self.nodes[&sender];
            let successor = self.member(master).filter(|new| new.shard == old.shard);
            if successor.is_some() && epoch < old.epoch {
                // Sent before its promotion, and overtaken on the pair's other link.
                return;
            } else if successor.is_some() {
                self.hear_update(&Claim { owner: master, epoch, slots: header.slots.clone() });
            }
            self.assign(&self.slots.of(sender).clone(), None);
        }
        if self.nodes[&sender].is_master() {
            self.nodes[&sender].demoted_in = Some(header.current_epoch);
        }
        self.set_role(sender, Role::Replica(Some(master)));
    }

    /// Takes in a claim that a third node passes on.
    pub(crate) fn hear_update(&mut self, claim: &Claim) {
        let Some(owner) = self.member(claim.owner).filter(|node| node.id != self.id()) else {
            return;
        };
        // A claim that it made before it became a replica would pass for a promotion.
        if !owner.is_master() && Some(claim.epoch) <= owner.demoted_in {
            return;
        }
        let is_newer = claim.epoch > owner.epoch;
        if is_newer || (claim.epoch == owner.epoch && owner.is_master()) {
            let is_outsider = self.is_outsider(claim.owner, &claim.slots, false);
            self.hear_claim(claim.owner, claim.epoch, &claim.slots, is_newer, is_outsider);
        }
    }

    /// Whether a claimant may be of another shard. It may have left this one unnoticed, and to follow
    /// it then would lose the data.
    fn is_outsider(&self, id: NodeId, claimed: &SlotSet, has_named_shard: bool) -> bool {
        let claims_more = || !(claimed - self.slots.of(self.leader_of(self.me()).id)).is_empty();
        self.nodes[&id].shard != self.me().shard
            || (!has_named_shard && self.is_bound() && claims_more())
    }

    /// If the claim `is_whole`, the owner has given up whatever it leaves out.
    fn hear_claim(
        &mut self,
        owner: NodeId,
        epoch: Epoch,
        claimed: &SlotSet,
        is_whole: bool,
        is_outsider: bool,
    ) {
        self.set_role(owner, Role::Master);
        let known_epoch = self.nodes[&owner].epoch;
        if epoch > known_epoch {
            self.nodes[&owner].epoch = epoch;
            self.current_epoch = self.current_epoch.max(epoch);
            self.pending.save_later = true;
        }
        let held = self.slots.of(owner);
        if held == claimed && self.disowned.is_empty() {
            return;
        }
        let wanted = claimed - held;
        if is_whole && epoch >= known_epoch {
            self.disowned = &(&self.disowned - held) | &(held - claimed);
        }
        let mut won = &wanted - self.slots.assigned();
        for (rival, share) in self.slots.shares_of(&wanted) {
            if rival == self.id() && is_outsider && self.guards_slots() {
                self.dispute(owner, epoch, &share);
                continue;
            }
            let is_beaten = self.nodes[&rival].epoch < epoch;
            won = &won | &if is_beaten { share } else { &share & &self.disowned };
        }
        if !won.is_empty() {
            self.transfer(&won, owner, is_outsider);
        }
        if epoch < known_epoch {
            self.disowned = &self.disowned | &won;
        }
    }

    /// Gives slots to another master, and draws the consequences if they were this shard's.
    pub(crate) fn transfer(&mut self, slots: &SlotSet, owner: NodeId, is_outsider: bool) {
        let (leader, shard) = (self.leader_of(self.me()).id, self.me().shard);
        let lost = slots & self.slots.of(leader);
        if leader == self.id() && !lost.is_empty() && !is_outsider && self.is_bound() {
            self.give_way(owner);
        } else if owner == leader {
            // This replica may have to stand by its master's imports.
            self.note_import(slots);
        }
        self.assign(slots, Some(owner));
        let taken = self.moves.importing.iter_mut().filter(|(slot, _)| slots.contains(**slot));
        taken.for_each(|(_, source)| *source = owner);
        self.redirect_moves();
        if lost.is_empty() || self.master() == Some(owner) {
            return;
        }
        let is_failover = !is_outsider || *self.slots.of(owner) == lost;
        let mut reopened = SlotSet::new();
        if leader == self.id() {
            tracing::info!("{} has taken over slots {lost}", self.nodes[&owner]);
            self.note_own_change();
            if is_outsider && !self.guards_slots() {
                reopened = self.reopen_imports(&lost, owner);
            }
        }
        let is_heir = |id: &NodeId| *id != leader && self.nodes[id].shard == shard;
        let heir = self.slots.owners().map(|(id, _)| id).find(is_heir);
        let must_stay = match leader == self.id() {
            true if is_outsider && self.guards_slots() => !self.moves.importing.is_empty(),
            true => self.moves.reopened().next().is_some(),
            // Its master may dispute the claim, and if that leaves, its replicas go with it.
            false => is_outsider && self.is_bound(),
        };
        if self.claimed_by(leader).is_empty() && !must_stay {
            let may_leave = is_failover || self.config.allows_replica_migration;
            // What it seemed to keep had only been moved while it was away.
            let successor = self
                .failover
                .successor
                .filter(|&(id, at)| self.is_voter(id) && self.now <= at + self.config.node_timeout);
            let heir = heir.or(successor.map(|(id, _)| id));
            if let Some(master) = heir.or(may_leave.then_some(owner)) {
                return self.follow(master);
            }
        }
        if leader == self.id() && lost != reopened {
            self.actions.push_back(Action::DropKeys(&lost - &reopened));
        }
    }

    pub(crate) fn note_import(&mut self, slots: &SlotSet) {
        (self.moves.imported, self.moves.imported_at) = (&self.moves.imported | slots, self.now);
    }

    /// The old owner of a slot may reach a later epoch before it hears that the slot has moved.
    /// The keys are all here by then, so they are kept, and the move is open again.
    fn reopen_imports(&mut self, lost: &SlotSet, owner: NodeId) -> SlotSet {
        let reopened = lost & &self.moves.imported;
        self.moves.importing.extend(reopened.iter().map(|slot| (slot, owner)));
        reopened
    }

    /// Ends such a move once the old owner lets go.
    pub(crate) fn resume_imports(&mut self) {
        if self.moves.importing.is_empty() {
            return;
        }
        let is_free =
            |&slot: &Slot| self.disowned.contains(slot) || !self.slots.assigned().contains(slot);
        let released: SlotSet = self.moves.reopened().filter(is_free).collect();
        if !released.is_empty() && self.me().is_master() {
            self.assign(&released, Some(self.id()));
            self.note_own_change();
        }
    }

    /// Once every node has been in touch for a while, all know of this node's imports.
    pub(crate) fn confirm_imports(&mut self) {
        if self.troubled.iter().any(|id| !self.nodes[id].has_failed()) || !self.is_up() {
            self.moves.imported_at = self.now;
        } else if self.now > self.moves.imported_at + 4 * self.config.node_timeout {
            let open = self.moves.reopened().collect();
            self.pending.save_later |= open != self.moves.imported;
            self.moves.imported = open;
        }
    }

    /// Open moves go on with whoever has replaced their target.
    pub(crate) fn redirect_moves(&mut self) {
        let successor = |(&slot, target): (&Slot, &NodeId)| {
            let old = Some(&self.nodes[target]).filter(|old| self.claimed_by(old.id).is_empty())?;
            let masters =
                self.members().skip(1).filter(|it| it.is_master() && it.shard == old.shard);
            let new = masters.max_by_key(|node| (self.is_voter(node.id), node.epoch))?;
            (new.id != old.id).then_some((slot, new.id))
        };
        for (slot, target) in Vec::from_iter(self.moves.migrating.iter().filter_map(successor)) {
            self.moves.migrating.insert(slot, target);
            self.note_change();
        }
    }

    /// Tells the sender of every later claim to the slots in its header, and gives their owners.
    pub(crate) fn correct(&mut self, link: LinkId, header: &Header) -> Vec<NodeId> {
        let leader = header.master.unwrap_or(header.sender);
        let is_current = |id| self.member(id).is_none_or(|node| node.epoch <= header.config_epoch);
        if is_current(leader) && *self.slots.of(leader) == header.slots {
            return Vec::new();
        }
        let shares = self.slots.shares_of(&(&header.slots - &self.disowned));
        let mut later: Vec<_> = shares.into_iter().map(|(owner, _)| owner).collect();
        later.retain(|&owner| owner != header.sender && !is_current(owner));
        for &owner in &later {
            let claim =
                Claim { owner, epoch: self.nodes[&owner].epoch, slots: self.claimed_by(owner) };
            self.send(vec![link], Body::Update(claim));
        }
        later
    }

    /// Of two masters in one epoch, that with the lower id moves on.
    fn resolve_collision(&mut self, other: NodeId) {
        let me = self.me();
        if me.is_master() && me.epoch == self.nodes[&other].epoch && me.id < other {
            self.nodes[0].epoch = self.start_epoch();
            self.note_own_change();
            tracing::debug!(
                "{other} had the same epoch, so this node's is now {}",
                self.me().epoch
            );
        }
    }

    /// Makes this node's claim the latest, without a vote. Says whether that took a new epoch.
    pub(crate) fn bump_epoch(&mut self) -> bool {
        let is_needed = self.me().epoch == 0 || self.me().epoch < self.current_epoch;
        if is_needed {
            self.nodes[0].epoch = self.start_epoch();
            self.note_own_change();
        }
        is_needed
    }

    pub(crate) fn set_role(&mut self, id: NodeId, role: Role) {
        let node = &mut self.nodes[&id];
        if node.role != role {
            node.wants_replica = role == Role::Master && node.master().is_some();
            node.role = role;
            self.note_change();
        }
        if let Role::Replica(Some(master)) = role
            && let Some(master) = self.nodes.get_mut(&master)
        {
            master.wants_replica = false;
            self.nodes[&id].shard = master.shard;
        }
    }

    /// A master names the shard for its replicas too.
    pub(crate) fn set_shard(&mut self, master: NodeId, shard: NodeId) {
        if self.nodes[&master].shard != shard {
            let nodes = self.nodes.values_mut();
            let members = nodes.filter(|node| node.id == master || node.master() == Some(master));
            members.for_each(|node| node.shard = shard);
            self.pending.save_later = true;
        }
    }

    /// Makes this node, which must have no slots, a replica.
    pub(crate) fn follow(&mut self, master: NodeId) {
        if self.master() != Some(master) {
            tracing::info!("this node is now a replica of {}", self.nodes[&master]);
            let has_its_data = self.nodes[&master].shard == self.me().shard;
            let was_in_step = if self.me().is_master() { None } else { self.failover.in_step_at };
            self.set_role(self.id(), Role::Replica(Some(master)));
            if !has_its_data {
                self.moves = Moves::default();
                self.leave_promise();
            }
            self.moves.imported_at = self.now;
            self.failover.stand_down(was_in_step.filter(|_| has_its_data));
            self.note_own_change();
        }
    }

    /// A cluster has no replicas of replicas.
    pub(crate) fn follow_masters_master(&mut self) {
        let above = self.master_of(self.me()).and_then(|master| self.master_of(master));
        if let Some(above) = above.filter(|node| node.is_master()) {
            self.follow(above.id);
        }
    }

    /// Draws the consequences if a master that has just named its shard has replaced another.
    pub(crate) fn hear_shards_master(&mut self, id: NodeId) {
        let new = &self.nodes[&id];
        let is_replaced = |old: &Node| {
            old.shard == new.shard
                && old.epoch < new.epoch
                && new.is_master()
                && (self.is_voter(id) || (self.is_bound() && !self.is_voter(old.id)))
        };
        let is_ours = is_replaced(self.leader_of(self.me()));
        // A claim that the dead one made in its last moment is not to hold up the slot's old owner.
        let dead = self.troubled.iter().map(|id| &self.nodes[id]).filter(|it| it.has_failed());
        for old in Vec::from_iter(dead.filter(|old| is_replaced(old)).map(|old| old.id)) {
            self.disowned = &self.disowned | self.slots.of(old);
        }
        self.redirect_moves();
        match (is_ours, self.is_bound()) {
            (true, true) => self.give_way(id),
            (true, false) if self.may_have_keys() && self.is_voter(id) => self.leave_shard_to(id),
            _ => {}
        }
    }

    /// Whether this is a master that has slots, or is importing some.
    pub(crate) fn may_have_keys(&self) -> bool {
        self.is_voter(self.id()) || (self.me().is_master() && !self.moves.importing.is_empty())
    }

    /// Under the promise a successor has all that was acknowledged, so any slot that it does not
    /// claim has left the shard. This node may yet be elected again as it is.
    fn give_way(&mut self, successor: NodeId) {
        if self.me().is_master() {
            self.in_sync.legacy = Some(self.own_legacy());
            self.assign(&self.slots.of(self.id()).clone(), None);
        }
        self.follow(successor);
    }

    /// Otherwise a master that keeps a slot or an import through its replica's promotion becomes a
    /// shard of its own.
    fn leave_shard_to(&mut self, successor: NodeId) {
        self.failover.successor = Some((successor, self.now));
        let shard = NodeId::random(&mut self.rng);
        self.set_shard(self.id(), shard);
        self.note_own_change();
    }
}
