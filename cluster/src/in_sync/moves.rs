//! A master tells its replicas of its slots and open moves through the replication stream. So a
//! reply waits until the members know, and whichever takes over goes on with the move.
//!
//! The words are `CLUSTER SETSLOT shard`, the master's slots, and its moves as `nodes.conf` has them.

use std::collections::BTreeMap;
use std::fmt;
use std::mem::take;

use crate::node::Node;
use crate::nodes_conf::read_slots;
use crate::ownership::Moves;
use crate::{Address, Cluster, Millis, NodeId, Slot, SlotSet};

const PREFIX: [&str; 3] = ["CLUSTER", "SETSLOT", "shard"];

/// The slots and moves that go with a replica's data. The bus may be ahead of it or behind it, and
/// never changes it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Legacy {
    slots: SlotSet,
    moves: Moves,
}

impl Legacy {
    pub fn parse(words: &[&str]) -> Result<Self, String> {
        read_slots(words).map(|(slots, moves)| Self { slots, moves })
    }
}

impl fmt::Display for Legacy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.slots, self.moves)
    }
}

fn slots_of(moves: &BTreeMap<Slot, NodeId>) -> SlotSet {
    moves.keys().copied().collect()
}

impl Cluster {
    /// The command for the stream, if this is a master whose replicas can read it. It is to be sent
    /// when it has changed, and for each `SETSLOT`. The last one sent must be in the snapshot of a full
    /// sync, since a replica may be elected as soon as it has that.
    pub fn moves_for_replicas(&self) -> Option<[String; 4]> {
        (self.me().is_master() && self.keeps_records()).then(|| {
            let [name, verb, scope] = PREFIX.map(String::from);
            [name, verb, scope, self.own_legacy().to_string()]
        })
    }

    pub(crate) fn own_legacy(&self) -> Legacy {
        let (migrating, importing) = (self.moves.migrating.clone(), self.moves.importing.clone());
        let moves = Moves { migrating, importing, ..Moves::default() };
        Legacy { slots: self.slots.of(self.id()).clone(), moves }
    }

    /// Takes the arguments of a `SETSLOT` in the master's stream or snapshot. A Valkey's are passed over.
    pub fn hear_masters_moves(&mut self, arguments: &[&[u8]], now: Millis) {
        self.advance(now);
        let (Some(master), [b"shard", text]) = (self.master(), arguments) else { return };
        let words = Vec::from_iter(str::from_utf8(text).unwrap_or_default().split_whitespace());
        let Ok(legacy) = Legacy::parse(&words) else { return };
        if !self.in_sync.has_left_shard && self.in_sync.legacy.as_ref() != Some(&legacy) {
            self.merge_moves(master, legacy.clone());
            (self.in_sync.legacy, self.pending.save) = (Some(legacy), true);
        }
    }

    /// For a failover without the promise, which goes by the bus. That may be behind the stream,
    /// so a move stays open here until both tell of its end.
    fn merge_moves(&mut self, master: NodeId, Legacy { slots, mut moves }: Legacy) {
        moves.migrating.retain(|_, id| self.nodes.contains_key(id));
        moves.importing.retain(|_, id| self.nodes.contains_key(id));
        let staying = &slots - &slots_of(&moves.migrating);
        self.moves.imported = &self.moves.imported & &(&staying | &slots_of(&moves.importing));
        let known = self.claimed_by(master);
        let (given, taken) = (&known - &slots, &slots - &known);
        moves.migrating.extend(self.moves.migrating.iter().filter(|it| given.contains(*it.0)));
        moves.importing.extend(self.moves.importing.iter().filter(|it| taken.contains(*it.0)));
        let ended = &slots_of(&moves.importing) & &taken;
        if !ended.is_empty() {
            self.note_import(&ended);
        }
        (self.moves.migrating, self.moves.importing) = (moves.migrating, moves.importing);
    }

    pub(crate) fn forget_masters_moves(&mut self) {
        let (migrating, importing) =
            (take(&mut self.moves.migrating), take(&mut self.moves.importing));
        let legacy = self.in_sync.legacy.take();
        self.pending.save_later |=
            !migrating.is_empty() || !importing.is_empty() || legacy.is_some();
    }

    /// Gives this new master the slots and moves of the `old` one. If it `is_in_sync`, its stream
    /// has told it of every step that was acknowledged.
    pub(crate) fn inherit(&mut self, old: NodeId, is_in_sync: bool) {
        let (me, mut slots) = (self.id(), self.claimed_by(old));
        let mut rivals = Vec::new();
        match self.in_sync.legacy.take() {
            Some(legacy) if is_in_sync => {
                // Whoever has been given the rest may be claiming it in an earlier epoch.
                self.disowned = &self.disowned | &slots;
                rivals = self.slots.shares_of(&(&legacy.slots - &self.disowned));
                slots = legacy.slots;
                self.resume_moves(legacy.moves);
            }
            Some(legacy) => {
                let staying = &legacy.slots - &slots_of(&legacy.moves.migrating);
                slots = &slots | &(&staying & &slots_of(&self.moves.importing));
            }
            None => {}
        }
        self.assign(&slots, Some(me));
        self.moves.migrating.retain(|&slot, _| slots.contains(slot));
        self.redirect_moves();
        rivals.retain(|(rival, _)| self.nodes[rival].shard != self.me().shard);
        rivals.iter().for_each(|(rival, share)| self.dispute_inherited(*rival, share));
    }

    fn resume_moves(&mut self, Moves { mut migrating, mut importing, .. }: Moves) {
        for partners in [&mut migrating, &mut importing] {
            partners.retain(|_, id| *id != self.id());
            for &id in partners.values() {
                // If it is a stranger yet, gossip will tell where it is.
                self.nodes.entry(id).or_insert_with(|| Node::new(id, Address::default()));
            }
        }
        self.moves = Moves { migrating, importing, ..Moves::default() };
    }
}
