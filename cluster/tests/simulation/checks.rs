//! What must hold at every moment, and what must hold in the end.

use std::collections::{BTreeMap, BTreeSet};

use cluster::bus::{Body, Message};
use cluster::{Cluster, Epoch, Millis, NodeId, SlotSet};

use crate::world::{Watcher, World};

/// Every claim and vote so far.
#[derive(Default)]
pub struct Ledger {
    claims: BTreeMap<Epoch, BTreeMap<NodeId, SlotSet>>,
    pub votes: BTreeSet<(NodeId, Epoch)>,
}

impl Watcher for Ledger {
    fn sent(&mut self, message: &Message, file: &str) {
        if let (Some(header), Body::Vote) = (&message.header, &message.body) {
            let (voter, epoch) = (header.sender, header.current_epoch);
            assert!(self.votes.insert((voter, epoch)), "{voter} votes twice in epoch {epoch}");
            let mut words = file.split_whitespace().skip_while(|&word| word != "lastVoteEpoch");
            assert!(
                words.nth(1) == Some(&epoch.to_string()),
                "{voter} sends a vote that it has not saved"
            );
        }
    }

    fn stepped(&mut self, cluster: &Cluster) {
        let (id, epoch) = (cluster.id(), cluster.config_epoch());
        let slots = cluster.slots().of(id);
        assert!(slots.is_empty() || cluster.master().is_none(), "replica {id} has slots");
        let claims = self.claims.entry(epoch).or_default();
        let earlier = claims.entry(id).or_default();
        if slots.is_empty() || earlier == slots {
            return;
        }
        *earlier = &*earlier | slots;
        for (other, theirs) in claims.iter().filter(|(other, _)| **other != id) {
            let shared = slots & theirs;
            assert!(
                shared.is_empty(),
                "two masters own {shared} in epoch {epoch}: {id} and {other}"
            );
        }
    }
}

impl World<Ledger> {
    /// Waits until all nodes have one view, in which nobody is suspected and each slot's master
    /// claims it.
    pub fn converge(&mut self, limit: Millis) {
        let end = self.sim.now() + limit;
        while !self.has_converged() && self.sim.now() < end {
            self.run_for(100);
        }
        self.wait_for("the views to converge", 0, Self::has_converged);
    }

    fn has_converged(&self) -> bool {
        self.agrees_on_slots() && {
            let first = view(self.alive().next().unwrap());
            first.iter().all(|line| !line.contains("fail"))
                && self.alive().all(|it| view(it) == first)
        }
    }
}

/// The lines of `nodes.conf`, without what differs rightly from node to node.
fn view(cluster: &Cluster) -> BTreeSet<String> {
    let shared = |line: &str| {
        let line = line.replace("myself,", "");
        let words = line.split(' ').enumerate();
        let kept = words.filter(|(index, word)| !matches!(index, 4 | 5) && !word.starts_with('['));
        kept.map(|(_, word)| word).collect::<Vec<_>>().join(" ")
    };
    cluster.nodes_conf().lines().filter(|line| !line.starts_with("vars")).map(shared).collect()
}
