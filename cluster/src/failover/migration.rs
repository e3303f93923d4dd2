//! A spare replica moves to a master that has lost its last one.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::{Cluster, Millis, NodeId};

/// Long enough for a new master's fellow replicas to have turned to it.
const ORPHAN_DELAY: Millis = 5000;

impl Cluster {
    pub(crate) fn consider_migrating(&mut self) {
        let earlier = self.failover.orphan.take();
        let Some(orphan) = self.find_orphan() else { return };
        let since = earlier.filter(|(id, _)| *id == orphan).map_or(self.now, |(_, since)| since);
        match self.now >= since + ORPHAN_DELAY {
            true => self.follow(orphan),
            false => self.failover.orphan = Some((orphan, since)),
        }
    }

    /// A master for this replica to move to. Every node picks the same replica: that with the lowest
    /// id, among those of the masters that have most.
    fn find_orphan(&self) -> Option<NodeId> {
        let spare = self.replicas_of(self.master()?).filter(|node| node.is_working()).count();
        if !self.config.allows_replica_migration
            || !self.is_up()
            || spare <= self.config.migration_barrier
        {
            return None;
        }
        let mut working: BTreeMap<NodeId, Vec<NodeId>> = BTreeMap::new();
        for node in self.members() {
            if let Some(master) = node.master() {
                working.entry(master).or_default().extend(node.is_working().then_some(node.id));
            }
        }
        let ranked =
            working.values().map(|replicas| (Reverse(replicas.len()), replicas.iter().min()));
        ranked.min().filter(|(_, mover)| *mover == Some(&self.id()))?;
        // A master that never had a replica is meant to have none.
        self.slots.owners().map(|(id, _)| id).find(|id| {
            let node = &self.nodes[id];
            node.is_working() && working.get(id).map_or(node.wants_replica, Vec::is_empty)
        })
    }
}
