//! A master that may lack writes gives way to a replica that has them, by saying that it has failed.

use crate::bus::Body;
use crate::node::{Node, Role};
use crate::{Cluster, Millis};

/// Enough for a Redis replica of the third rank to be elected.
const MIN_PATIENCE: Millis = 5000;
const REMINDER_PERIOD: Millis = 200;

/// Why a master gives way.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Yielding {
    /// It started at this time with no data.
    Empty(Millis),
    /// The votes for its mandate show that a replica has more.
    Outranked,
}

impl Cluster {
    /// Tells a node that has just started that it has no data. If it is a master, it serves nobody
    /// until a replica has taken over, or none turns out to be able to.
    pub fn start_empty(&mut self, now: Millis) {
        self.advance(now);
        if self.is_voter(self.id()) {
            self.failover.yielding = Some(Yielding::Empty(now));
            self.pending.adopt = true;
            self.review_yielding();
        }
    }

    pub(crate) fn is_yielding_empty(&self) -> bool {
        matches!(self.failover.yielding, Some(Yielding::Empty(_)))
    }

    pub(crate) fn review_yielding(&mut self) {
        let has_heir = match self.failover.yielding {
            None => return,
            Some(Yielding::Outranked) => true,
            Some(Yielding::Empty(since)) => {
                let has_heir = self.able_replicas().any(|node| node.offset > 0);
                // A replica that has already taken over is a master by now, and so has ended this.
                let is_hopeless = !has_heir && !self.may_have_unheard_heir(since);
                if is_hopeless || self.now > since + MIN_PATIENCE.max(2 * self.config.node_timeout)
                {
                    (self.failover.yielding, self.pending.adopt) = (None, true);
                    self.pending.settle = true;
                    return;
                }
                has_heir
            }
        };
        if has_heir && self.now >= self.failover.remind_at {
            self.failover.remind_at = self.now + REMINDER_PERIOD;
            self.broadcast(Body::Fail(self.id()));
        }
    }

    fn able_replicas(&self) -> impl Iterator<Item = &Node> {
        self.replicas_of(self.id()).filter(|node| node.is_working() && !node.no_failover)
    }

    fn may_have_unheard_heir(&self, since: Millis) -> bool {
        // A node that was last known to have no master and no slots may have become a replica since.
        let is_idle = |node: &&Node| {
            node.role == Role::Master && node.is_working() && !self.is_voter(node.id)
        };
        let idle = self.nodes.values().filter(is_idle);
        self.able_replicas().chain(idle).any(|node| node.heard_at < since)
    }
}
