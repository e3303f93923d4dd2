//! From one node's suspicion to the cluster's verdict, and back.

use crate::bus::Body;
use crate::node::{Condition, Node};
use crate::{Cluster, Millis, NodeId};

impl Cluster {
    /// Suspects a node in the very millisecond that its time is up.
    pub(super) fn check_silence(&mut self, index: usize) {
        let node = &self.nodes[index];
        let is_watched = node.is_working() && node.handshake.is_none();
        let Some(since) = node.awaited_since.filter(|_| is_watched) else { return };
        // Any message shows life: an answer may be queued behind clients' messages.
        let due = since.max(node.heard_at) + self.config.node_timeout + 1;
        if self.now < due {
            return self.tick_by(due);
        }
        let id = node.id;
        tracing::info!("{node} does not answer");
        self.set_condition(id, Condition::Suspected);
        // Its replicas need a majority's reports, and each other's offsets. Telling only them at
        // once takes a message for each voter, where telling every voter would take the square.
        if self.is_voter(self.id()) || self.master() == Some(id) {
            self.tell(|node| node.master() == Some(id), &[id]);
        }
        self.weigh_reports(id);
    }

    /// This node was itself stopped, so the time that has passed says nothing of the others, and it
    /// may have been replaced.
    pub(crate) fn excuse_silence(&mut self, now: Millis) {
        for since in self.nodes.values_mut().filter_map(|node| node.awaited_since.as_mut()) {
            *since = now;
        }
        self.moves.imported_at = now;
        if now > self.now + self.config.node_timeout {
            self.health.out_of_touch_at = Some(now);
        }
    }

    pub(super) fn hear_report(&mut self, index: usize, reporter: NodeId, is_suspected: bool) {
        let node = &mut self.nodes[index];
        let is_new = node.reports.extract_if(.., |(id, _)| *id == reporter).count() == 0;
        if is_suspected {
            node.reports.push((reporter, self.now));
            let (node, reporter) = (&self.nodes[index], &self.nodes[&reporter]);
            if is_new {
                tracing::debug!("Node {reporter} reported node {node} as not reachable.");
            }
            self.weigh_reports(node.id);
        }
    }

    /// How many other voters have lately said that they suspect a node.
    pub(crate) fn count_reports(&self, node: &Node) -> usize {
        let is_fresh = |at| self.now <= at + 2 * self.config.node_timeout;
        node.reports.iter().filter(|&&(id, at)| is_fresh(at) && self.is_voter(id)).count()
    }

    fn weigh_reports(&mut self, id: NodeId) {
        let (node, own) = (&self.nodes[&id], usize::from(self.is_voter(self.id())));
        if node.condition == Condition::Suspected
            && node.reports.len() + own >= self.quorum()
            && self.count_reports(node) + own >= self.quorum()
        {
            tracing::warn!("{node} has failed: most masters cannot reach it");
            self.set_condition(id, Condition::Failed(self.now));
            self.broadcast(Body::Fail(id));
        }
    }

    pub(super) fn hear_failure(&mut self, id: NodeId, reporter: NodeId) {
        if let Some(node) = self.member(id).filter(|node| id != self.id() && !node.has_failed()) {
            tracing::warn!("{node} has failed, says {reporter}");
            self.set_condition(id, Condition::Failed(self.now));
        }
    }

    pub(super) fn hear_answer(&mut self, id: NodeId) {
        let node = &mut self.nodes[&id];
        (node.awaited_since, node.answered_at) = (None, self.now);
        let is_cleared = match node.condition {
            Condition::Working => false,
            Condition::Suspected => true,
            // An election that is under way gets the time to end.
            Condition::Failed(at) => {
                !self.is_replaceable(id) || self.now > at + 2 * self.config.node_timeout
            }
        };
        if is_cleared {
            tracing::info!("{} answers again", self.nodes[&id]);
            self.set_condition(id, Condition::Working);
        }
    }

    pub(crate) fn set_condition(&mut self, id: NodeId, condition: Condition) {
        self.nodes[&id].condition = condition;
        match condition {
            Condition::Working => self.troubled.remove(&id),
            _ => self.troubled.insert(id),
        };
        self.pending.save_later = true;
    }
}
