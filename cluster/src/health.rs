//! Whether the cluster is up, as this node sees it.

use crate::{Cluster, Millis, SLOTS};

#[derive(Debug)]
pub(crate) struct Health {
    is_up: bool,
    /// When this node was last out of touch, unless it has caught up since. It may have been
    /// replaced meanwhile, so as a master it must not take writes yet.
    pub out_of_touch_at: Option<Millis>,
}

impl Health {
    pub fn starting(now: Millis) -> Self {
        Self { is_up: false, out_of_touch_at: Some(now) }
    }
}

impl Cluster {
    /// Whether clients may be served: `cluster_state:ok`.
    pub fn is_up(&self) -> bool {
        self.health.is_up
    }

    pub(crate) fn review_health(&mut self) {
        let troubled_voters = || self.troubled.iter().filter(|&&id| self.is_voter(id));
        let has_majority = self.slots.owners().len() - troubled_voters().count() >= self.quorum();
        let is_covered = self.slots.assigned().len() == usize::from(SLOTS)
            && !troubled_voters().any(|id| self.nodes[id].has_failed());
        self.health.out_of_touch_at = match has_majority {
            true => self.health.out_of_touch_at.filter(|&since| !self.has_caught_up(since)),
            false => Some(self.now),
        };
        let is_up = self.health.out_of_touch_at.is_none()
            && !self.is_yielding_empty()
            && !self.lacks_term()
            && (is_covered || !self.config.requires_full_coverage);
        if is_up != self.health.is_up {
            tracing::info!("Cluster state changed: {}", if is_up { "ok" } else { "fail" });
            (self.health.is_up, self.pending.adopt) = (is_up, true);
        }
    }

    /// A successor would be one of its replicas, or known to most voters. If some of those stay
    /// silent, the others have had time to tell.
    fn has_caught_up(&self, since: Millis) -> bool {
        let has_spoken = |id| id == self.id() || self.nodes[&id].heard_at >= since;
        !self.is_voter(self.id())
            || self.now >= since + self.config.node_timeout.clamp(500, 5000)
            || (self.failover.disputes.are_settled()
                && self.replicas_of(self.id()).all(|replica| has_spoken(replica.id))
                && self.slots.owners().filter(|(id, _)| has_spoken(*id)).count() >= self.quorum())
    }
}
