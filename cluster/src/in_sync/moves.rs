//! A master tells its replicas of its open moves through the replication stream. So a reply waits
//! until the members know, and whichever takes over goes on with the move.
//!
//! The words are `CLUSTER SETSLOT shard`, the master's slots, and its moves as `nodes.conf` has them.

use std::mem::take;

use crate::nodes_conf::read_slots;
use crate::{Cluster, Millis, SlotSet};

const PREFIX: [&str; 3] = ["CLUSTER", "SETSLOT", "shard"];

impl Cluster {
    /// The command for the stream, if this is a master whose replicas can read it. It is to be sent
    /// when it has changed, for each `SETSLOT`, and after the snapshot of each full sync.
    pub fn moves_for_replicas(&self) -> Option<[String; 4]> {
        (self.me().is_master() && self.keeps_records()).then(|| {
            let [name, verb, scope] = PREFIX.map(String::from);
            [name, verb, scope, format!("{}{}", self.slots.of(self.id()), self.moves)]
        })
    }

    /// Takes the arguments of a `SETSLOT` in the master's stream. A Valkey's are passed over.
    pub fn hear_masters_moves(&mut self, arguments: &[&[u8]], now: Millis) {
        self.advance(now);
        let (Some(master), [b"shard", text]) = (self.master(), arguments) else { return };
        let words = Vec::from_iter(str::from_utf8(text).unwrap_or_default().split_whitespace());
        let Ok((owned, mut moves)) = read_slots(&words) else { return };
        moves.migrating.retain(|_, id| self.nodes.contains_key(id));
        moves.importing.retain(|_, id| self.nodes.contains_key(id));
        let staying = &owned - &moves.migrating.keys().copied().collect();
        let arriving = moves.importing.keys().copied().collect();
        self.moves.imported = &self.moves.imported & &(&staying | &arriving);
        self.disowned = &self.disowned - &(&staying & self.slots.of(master));
        self.failover.masters_slots = staying;
        // The bus may be behind the stream, and a move stays open here until both tell of its end.
        let known = self.claimed_by(master);
        let (given, taken) = (&known - &owned, &owned - &known);
        moves.migrating.extend(self.moves.migrating.iter().filter(|it| given.contains(*it.0)));
        moves.importing.extend(self.moves.importing.iter().filter(|it| taken.contains(*it.0)));
        let unheard = &taken & &self.failover.masters_slots;
        for (source, share) in
            self.slots.shares_of(&unheard).into_iter().filter(|_| self.is_bound())
        {
            moves.importing.extend(share.iter().map(|slot| (slot, source)));
        }
        let ended =
            SlotSet::from_iter(moves.importing.keys().copied().filter(|&it| taken.contains(it)));
        if !ended.is_empty() {
            self.note_import(&ended);
        }
        self.pending.save |= !ended.is_empty()
            || moves.migrating != self.moves.migrating
            || moves.importing != self.moves.importing;
        (self.moves.migrating, self.moves.importing) = (moves.migrating, moves.importing);
    }

    pub(crate) fn forget_masters_moves(&mut self) {
        let (migrating, importing) =
            (take(&mut self.moves.migrating), take(&mut self.moves.importing));
        self.failover.masters_slots = SlotSet::new();
        self.pending.save_later |= !migrating.is_empty() || !importing.is_empty();
    }

    /// Keeps those of its shard's moves that fit the slots that this master has.
    pub(crate) fn inherit_moves(&mut self) {
        let mine = self.slots.of(self.id()).clone();
        self.moves.migrating.retain(|&slot, _| mine.contains(slot));
    }
}
