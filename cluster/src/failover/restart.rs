//! A master that comes back without its data gives way to a replica that still has it.

use crate::bus::Body;
use crate::node::{Node, Role};
use crate::{Cluster, Millis};

/// Enough for a Redis replica of the third rank to be elected.
const MIN_PATIENCE: Millis = 5000;
const REMINDER_PERIOD: Millis = 200;

#[derive(Debug)]
pub(crate) struct Yielding {
    since: Millis,
    remind_at: Millis,
}

impl Cluster {
    /// Tells a node that has just started that it has no data. If it is a master, it serves nobody
    /// until a replica has taken over, or none turns out to be able to.
    pub fn start_empty(&mut self, now: Millis) {
        self.advance(now);
        if self.is_voter(self.id()) {
            self.failover.yielding = Some(Yielding { since: now, remind_at: now });
            self.pending.adopt = true;
            self.review_yielding();
        }
    }

    pub(crate) fn review_yielding(&mut self) {
        let Some(Yielding { since, remind_at }) = self.failover.yielding else { return };
        let able =
            || self.replicas_of(self.id()).filter(|node| node.is_working() && !node.no_failover);
        let has_heir = able().any(|node| node.offset > 0);
        let is_unheard = |node: &Node| node.heard_at < since;
        // A node that was last known to have no master and no slots may have become a replica since.
        let is_idle = |node: &&Node| {
            node.role == Role::Master && node.is_working() && !self.is_voter(node.id)
        };
        let may_have_heir = able().chain(self.nodes.values().filter(is_idle)).any(is_unheard);
        // A replica that has already taken over is a master by now, and so has ended this.
        let is_hopeless = !has_heir && !may_have_heir;
        if is_hopeless || self.now > since + MIN_PATIENCE.max(2 * self.config.node_timeout) {
            (self.failover.yielding, self.pending.adopt) = (None, true);
        } else if has_heir && self.now >= remind_at {
            self.failover.yielding =
                Some(Yielding { since, remind_at: self.now + REMINDER_PERIOD });
            self.broadcast(Body::Fail(self.id()));
        }
    }
}
