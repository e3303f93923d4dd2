//! How a replica comes to replace its master.
//!
//! A [candidate] decides when to ask, a [voter] whether to agree, and only [`Cluster::take_over`]
//! changes a role. [`manual`] and [`restart`] are other reasons to hold the same election.

mod candidate;
mod manual;
mod migration;
mod restart;
mod voter;

use std::collections::BTreeMap;

pub(crate) use manual::Manner;
pub(crate) use restart::Yielding;

use crate::in_sync::{Ballot, Disputes, Mandate};
use crate::node::Role;
use crate::{Cluster, Epoch, Millis, NodeId};

#[derive(Debug, Default)]
pub(crate) struct Failover {
    /// When this replica was last following its master. Without that, its data is of no use.
    pub in_step_at: Option<Millis>,
    election: Option<candidate::Election>,
    request: Option<manual::Request>,
    handover: Option<manual::Handover>,
    /// The node that has replaced this master in all but a few slots, and when that was heard.
    pub successor: Option<(NodeId, Millis)>,
    pub mandate: Mandate,
    pub disputes: Disputes,
    pub yielding: Option<Yielding>,
    /// When a master that yields next says so.
    remind_at: Millis,
    /// The master that this replica might move to, and since when it has had no replica.
    orphan: Option<(NodeId, Millis)>,

    /// The last epoch in which this node voted. It is on disk before the vote is sent.
    pub last_vote_epoch: Epoch,
    /// For each master, the replica that last got this node's vote to replace it, and when.
    votes_given: BTreeMap<NodeId, (NodeId, Millis)>,
}

impl Failover {
    pub fn candidates_ballot(&mut self) -> Option<&mut Ballot> {
        self.election.as_mut()?.ballot()
    }

    /// Ends all that depended on this node's role. What it promised as a voter stands.
    pub fn stand_down(&mut self, in_step_at: Option<Millis>) {
        let (last_vote_epoch, votes_given) =
            (self.last_vote_epoch, std::mem::take(&mut self.votes_given));
        *self = Self { in_step_at, last_vote_epoch, votes_given, ..Self::default() };
    }
}

impl Cluster {
    /// Makes this replica the master of its shard's slots, as of `epoch`.
    fn take_over(&mut self, epoch: Epoch, is_in_sync: bool) {
        let old = self.leader_of(self.me()).id;
        self.set_role(self.id(), Role::Master);
        self.nodes[0].epoch = epoch;
        self.failover.stand_down(None);
        self.inherit(old, is_in_sync);
        let slots = self.slots.of(self.id());
        tracing::warn!("this node is now the master of slots {slots}, in epoch {epoch}");
        self.note_own_change();
        self.pending.consult = true;
    }
}
