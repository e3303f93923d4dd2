//! What passes between the cluster and the server that holds the data.

use std::ops::RangeInclusive;
use std::time::Duration;

use crate::ownership::Moves;
use crate::{Address, Cluster, Millis, NodeId, Slot};

/// What the rest of the server must go by.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Standing {
    /// Clients may be served.
    pub is_up: bool,
    /// The server to replicate. Its host is empty while that is unknown.
    pub master: Option<Address>,
    /// No write may run, since a replica is taking over.
    pub holds_writes: bool,
    /// The slots that have an owner, in order.
    pub routes: Vec<(RangeInclusive<Slot>, Route)>,
    /// This node's slots whose keys are leaving, each with the node that they go to.
    pub migrating: Vec<(Slot, Endpoint)>,
    /// Other nodes' slots whose keys are arriving.
    pub importing: Vec<Slot>,
}

/// Another node as `host:port`, the way that redirections name it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Endpoint {
    /// For most clients.
    pub plain: String,
    /// For those that use TLS.
    pub tls: String,
}

/// Who serves a slot.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Route {
    /// This node.
    Mine,
    /// This node's master.
    Master(Endpoint),
    /// Another shard.
    Other(Endpoint),
}

/// How far the server is with replication.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Progress {
    /// How much of the replication stream it has made or applied.
    pub offset: u64,
    /// The [`Standing::master`] whose stream it is following, or has followed.
    pub following: Option<Address>,
    /// How long ago that link was lost, unless it is up.
    pub cut_off_for: Option<Millis>,
    /// It has adopted [`Standing::holds_writes`], so `offset` will not grow.
    pub holds_writes: bool,
}

impl Progress {
    /// That of a server which goes by `standing`. `now` is on its replication's clock.
    pub fn of(server: &replication::Standing, standing: &Standing, now: Duration) -> Self {
        let lost_at = server.link_lost_at.filter(|_| !server.is_link_up);
        Self {
            offset: server.offset,
            following: standing.master.filter(|_| server.is_link_up || lost_at.is_some()),
            cut_off_for: lost_at.map(|at| now.saturating_sub(at).as_millis() as Millis),
            holds_writes: standing.holds_writes,
        }
    }
}

impl Cluster {
    /// What the rest of the server must go by. [`Action::Adopt`](crate::Action::Adopt) says when
    /// it may have changed.
    pub fn standing(&self) -> Standing {
        let route = |owner| match owner {
            _ if owner == self.id() => Route::Mine,
            _ if Some(owner) == self.master() => Route::Master(self.endpoint(owner)),
            _ => Route::Other(self.endpoint(owner)),
        };
        let (ranges, none) = (self.slots.ranges().into_iter(), Moves::default());
        let moves = if self.me().is_master() { &self.moves } else { &none };
        Standing {
            is_up: self.is_up(),
            master: self.source_of_data(),
            holds_writes: self.is_handing_over(),
            routes: ranges.map(|(range, owner)| (range, route(owner))).collect(),
            migrating: moves
                .migrating
                .iter()
                .map(|(&slot, &to)| (slot, self.endpoint(to)))
                .collect(),
            importing: moves.importing.keys().copied().collect(),
        }
    }

    /// Tells how far the server is. Call it before each tick, and after adopting a standing.
    pub fn observe(&mut self, progress: Progress, now: Millis) {
        self.advance(now);
        let has_just_paused = progress.holds_writes && !self.progress.holds_writes;
        (self.progress, self.pending.consult) = (progress, true);
        if self.has_followed_master() {
            let at = now.saturating_sub(self.progress.cut_off_for.unwrap_or(0));
            self.failover.in_step_at = self.failover.in_step_at.max(Some(at));
        }
        if has_just_paused {
            self.tend_handover();
        }
    }

    pub(crate) fn has_followed_master(&self) -> bool {
        self.progress.following.is_some() && self.progress.following == self.source_of_data()
    }

    /// The offset that others rank this node by. One from another shard's stream would mislead.
    pub(crate) fn offset(&self) -> u64 {
        let has_data = self.me().is_master() || self.failover.in_step_at.is_some();
        if has_data { self.progress.offset } else { 0 }
    }

    pub(crate) fn source_of_data(&self) -> Option<Address> {
        match self.master() {
            Some(master) => Some(self.member(master).map(|node| node.address).unwrap_or_default()),
            // Being a replica with no link keeps the real replicas from copying an empty server.
            None => self.is_yielding_empty().then(Address::default),
        }
    }

    fn endpoint(&self, id: NodeId) -> Endpoint {
        let node = &self.nodes[&id];
        let at = |port| format!("{}:{port}", node.endpoint(self.config.endpoint_type));
        Endpoint { plain: at(node.address.port), tls: at(node.address.tls_port) }
    }
}
