//! Whole clusters of the real state machine, on a simulated network.

mod checks;
mod failover;
mod lossless;
mod membership;
mod moves;
mod random;
mod world;

use checks::Ledger;
use world::World;

const TIMEOUT: u64 = 1000;

/// A cluster in which node `n` is a replica of node `n % masters`, and has caught up with it.
fn ready(seed: u64, masters: usize, nodes: usize) -> World<Ledger> {
    let mut world = World::new(seed, nodes, TIMEOUT, Ledger::default());
    world.create(masters);
    world.converge(5 * TIMEOUT);
    world.run_for(TIMEOUT);
    world
}

impl World<Ledger> {
    /// Whether a node would take a write.
    fn serves(&self, node: usize) -> bool {
        let cluster = self.cluster(node);
        cluster.is_up() && !cluster.slots().of(cluster.id()).is_empty()
    }

    fn follows(&self, node: usize, master: usize) -> bool {
        self.cluster(node).master() == Some(self.id(master))
    }

    fn configure(&mut self, node: usize, change: impl FnOnce(&mut cluster::Config)) {
        let mut config = self.config_of(node);
        change(&mut config);
        self.act(node, |cluster, now| cluster.configure(config, now));
    }
}
