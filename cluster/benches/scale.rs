//! How long simulated clusters take to form and to fail over, and how much they send between:
//! `cargo run --release -p cluster --example scale -- 100 1000`.

#[allow(dead_code, reason = "its nodes have no data")]
#[path = "../tests/simulation/world.rs"]
mod world;

use simulator::Fault;
use world::World;

/// Redis's default.
const NODE_TIMEOUT: u64 = 15_000;

fn main() -> Result<(), std::num::ParseIntError> {
    println!(
        "| Nodes | Forming | New master, after the timeout | All agree, after the timeout | Sent by a node |"
    );
    println!("|--:|--:|--:|--:|--:|");
    for nodes in std::env::args().skip(1) {
        measure(nodes.parse()?);
    }
    Ok(())
}

fn measure(nodes: usize) {
    let (mut world, masters) = (World::new(0, nodes, NODE_TIMEOUT, ()), nodes / 2);
    world.machines.iter_mut().for_each(|machine| machine.skips_saves = true);
    let forming = world.create(masters);

    // Gossip needs a round of pings before it saves any.
    world.run_for(NODE_TIMEOUT);
    let (heir, before) = (world.id(masters), world.sim.sent_by_all().bytes);
    world.sim.inject(Fault::Kill(0));
    world.run_for(NODE_TIMEOUT);
    let rate = (world.sim.sent_by_all().bytes - before) / nodes as u64 / NODE_TIMEOUT;
    let serving = world.wait_for("a new master", NODE_TIMEOUT, |world| {
        world.cluster(masters).is_up() && world.cluster(masters).slots().owner(0) == Some(heir)
    });
    let agreed = serving + world.wait_for("agreement", NODE_TIMEOUT, World::agrees_on_slots);
    println!("| {nodes} | {forming} ms | {serving} ms | {agreed} ms | {rate} kB/s |");
}
