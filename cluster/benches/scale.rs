//! How long simulated clusters take to form and to fail over, and how much they send and save:
//! `cargo run --release -p cluster --example scale -- 100 1000`.

#[allow(dead_code, reason = "its nodes have no clients")]
#[path = "../tests/simulation/world.rs"]
mod world;

use simulator::Fault;
use world::World;

/// Redis's default.
const NODE_TIMEOUT: u64 = 15_000;

fn main() -> Result<(), std::num::ParseIntError> {
    println!(
        "| Nodes | Forming | New master, after the timeout | All agree, after the timeout | Sent by a node \
         | Largest file | Most saves in a second |"
    );
    println!("|--:|--:|--:|--:|--:|--:|--:|");
    for nodes in std::env::args().skip(1) {
        measure(nodes.parse()?);
    }
    Ok(())
}

fn measure(nodes: usize) {
    let (mut world, masters) = (World::new(0, nodes, NODE_TIMEOUT, ()), nodes / 2);
    world.measures_notes = true;
    world.machines.iter_mut().for_each(|machine| machine.skips_saves = true);
    let forming = world.create(masters);
    world.run_for(100);
    world.start_servers(replication::Config::default());

    // Gossip needs a round of pings before it saves any.
    world.run_for(NODE_TIMEOUT);
    let has_member = |node: usize| {
        let server = &world.machines[node].server.as_ref().unwrap().driver.node;
        server.proposal().is_none() && server.record().is_some_and(|it| !it.replicas.is_empty())
    };
    assert!((0..masters).all(has_member), "some shard promises nothing");

    // The worst to lose is an arbiter, since every shard's record names it.
    let victim = (0..masters).min_by_key(|&node| world.command(node, "MYSHARDID").ok()).unwrap();
    let slot = world.cluster(victim).slots().of(world.id(victim)).iter().next().unwrap();
    let (heir, before) = (victim + masters, world.sim.sent_by_all().bytes);
    world.sim.inject(Fault::Kill(victim));
    world.run_for(NODE_TIMEOUT);
    let rate = (world.sim.sent_by_all().bytes - before) / nodes as u64 / NODE_TIMEOUT;
    world.machines.iter_mut().for_each(|machine| machine.saves = 0);
    let serving = world.wait_for("a new master", NODE_TIMEOUT, |world| {
        world.cluster(heir).is_up()
            && world.cluster(heir).slots().owner(slot) == Some(world.id(heir))
            && world.machines[heir].server.as_ref().unwrap().is_serving()
    });
    let agreed = serving + world.wait_for("agreement", NODE_TIMEOUT, World::agrees_on_slots);
    let busiest_in_a_second = |_| {
        world.run_for(1000);
        world.machines.iter_mut().map(|machine| std::mem::take(&mut machine.saves)).max()
    };
    let saves = (0..3).filter_map(busiest_in_a_second).max().unwrap_or(0);
    let file =
        world.alive().take(masters).map(|it| it.nodes_conf().len()).max().unwrap_or(0) / 1000;
    println!(
        "| {nodes} | {forming} ms | {serving} ms | {agreed} ms | {rate} kB/s | {file} kB | {saves} |"
    );
}
