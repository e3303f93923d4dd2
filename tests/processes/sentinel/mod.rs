//! Sentinels and nodes of each kind, in each other's company.

mod commands;
mod failover;
mod lossless;
mod planned;
mod state;

use anyhow::{Result, ensure};
use testbed::{Peer, Program, Setup, Topology, eventually};

fn ours() -> Result<Setup> {
    Ok(Setup::new(&Program::ours()?))
}

fn redis() -> Result<Setup> {
    Ok(Setup::new(&Peer::REDIS.get()?))
}

fn valkey() -> Result<Setup> {
    Ok(Setup::new(&Peer::VALKEY.get()?))
}

/// Waits until every Sentinel names a master other than `old`, and the other nodes follow it.
fn await_new_master(group: &Topology, old: usize) -> Result<usize> {
    eventually("a new master", || {
        let master = group.master_by_sentinels()?;
        ensure!(master != old, "the Sentinels still name node {old}");
        for node in (0..group.nodes.len()).filter(|&node| group.nodes[node].is_running()) {
            let followed = group.master_of(node)?;
            ensure!(followed == (node != master).then_some(master), "{node} follows {followed:?}");
        }
        Ok(master)
    })
}
