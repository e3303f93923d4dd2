//! Which masters are the arbiters.
//!
//! Each arbiter stores every shard's record, and each record lists the arbiters. So a large cluster
//! has a *panel* of them: the masters of the shards with the lowest ids, which are random. A failover
//! elsewhere changes no other shard's record.

use replication::in_sync::Arbiters;

use super::{Ballot, arbiter_id};
use crate::{Cluster, Millis, NodeId};

/// When the panel changes, this many shards a second record that. Each takes two writes of every
/// arbiter's file.
const SHARDS_PER_TURN: usize = 10;
const TURN: Millis = 1000;

impl Cluster {
    pub(super) fn has_arbiters(&self) -> bool {
        !self.slots.assigned().is_empty()
    }

    pub(super) fn has_panel(&self) -> bool {
        self.slots.owners().len() > self.config.max_arbiters
    }

    fn arbiter_nodes(&self) -> Vec<NodeId> {
        let mut masters = Vec::from_iter(self.slots.owners().map(|(id, _)| id));
        if self.has_panel() {
            masters.sort_by_cached_key(|id| self.nodes[id].shard);
            masters.truncate(self.config.max_arbiters);
        }
        masters
    }

    pub(super) fn current_arbiters(&self) -> Arbiters {
        self.arbiter_nodes().into_iter().map(arbiter_id).collect()
    }

    pub(super) fn most_arbiters(&self, is_counted: impl Fn(NodeId) -> bool) -> bool {
        let arbiters = self.arbiter_nodes();
        2 * arbiters.iter().filter(|&&id| is_counted(id)).count() > arbiters.len()
    }

    pub(super) fn has_quorum(&self, ballot: &Ballot) -> bool {
        self.most_arbiters(|id| ballot.voters.contains(&id))
    }

    /// Whether this master's record may take up a change of arbiters now. Until then the old ones do.
    pub(super) fn may_change_arbiters(&self) -> bool {
        !self.has_panel() || {
            let turns = self.slots.owners().len() / SHARDS_PER_TURN + 1;
            let place = self.slots.owners().take_while(|(id, _)| *id < self.id()).count();
            (self.now / TURN) as usize % turns == place / SHARDS_PER_TURN
        }
    }
}
