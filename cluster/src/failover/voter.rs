//! A master's side of an election.

use crate::bus::{Body, Header};
use crate::{Cluster, LinkId, NodeId};

impl Cluster {
    pub(crate) fn hear_vote_request(&mut self, link: LinkId, request: &Header) {
        if !self.is_voter(self.id()) {
            return;
        }
        // Its last heartbeat may be older than its role.
        if request.master.is_some() {
            self.hear_role(request);
        }
        let (candidate, epoch) = (request.sender, request.current_epoch);
        match self.judge(link, request) {
            Ok(master) => {
                tracing::info!("voting for {} in epoch {epoch}", self.nodes[&candidate]);
                self.failover.last_vote_epoch = epoch;
                self.failover.votes_given.retain(|id, _| self.nodes.contains_key(id));
                self.failover.votes_given.insert(master, (candidate, self.now));
                self.pending.save = true;
                self.send(vec![link], Body::Vote);
            }
            Err(reason) => {
                tracing::info!("no vote for {} in epoch {epoch}: {reason}", self.nodes[&candidate]);
                // The protocol has no refusal, but a heartbeat shows a candidate that it is behind.
                self.tell(|node| node.id == candidate, &[]);
            }
        }
    }

    /// Gives the master that the candidate may replace, or why it may not.
    fn judge(&mut self, link: LinkId, request: &Header) -> Result<NodeId, &'static str> {
        if self.correct(link, request) {
            return Err("there is a later claim to its slots");
        }
        let candidate = &self.nodes[&request.sender];
        let master = self.master_of(candidate).ok_or("it is not a replica of a known master")?;
        let is_yielding = master.id == self.id() && self.failover.yielding.is_some();
        let backs_rival = self.failover.votes_given.get(&master.id).is_some_and(|&(backed, at)| {
            backed != candidate.id && self.now < at + 2 * self.config.node_timeout
        });
        if request.current_epoch < self.current_epoch {
            Err("a later epoch has begun")
        } else if request.current_epoch <= self.failover.last_vote_epoch {
            Err("this node has voted in that epoch")
        } else if request.is_forced {
            Ok(master.id)
        } else if !master.has_failed() && !is_yielding {
            Err("its master has not failed")
        } else if backs_rival {
            Err("another replica of its master has just had this node's vote")
        } else {
            Ok(master.id)
        }
    }
}
