//! Who leads each shard of the cluster. Nodes can change shards, so a shard is known by its first
//! slot, which never moves.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Result;
use testbed::{Client, ClusterNode};

pub const SHARDS: usize = 3;
const FIRST_SLOTS: [u16; SHARDS] = [0, 5461, 10922];
/// Short, since a paused node holds up the search for this long.
const SEARCH_TIMEOUT: Duration = Duration::from_millis(500);
const COMMAND_TIMEOUT: Duration = Duration::from_secs(3);

/// A node as it describes itself, and a connection to it.
pub struct Master {
    pub index: usize,
    pub myself: ClusterNode,
    pub client: Client,
}

/// For each shard, the node with the newest claim to it among those that answer.
pub fn masters(nodes: &[SocketAddr]) -> [Option<Master>; SHARDS] {
    let mut claims = Vec::from_iter((0..nodes.len()).flat_map(|index| ask(nodes, index)));
    claims.sort_by_key(|it| it.myself.config_epoch);
    FIRST_SLOTS.map(|slot| {
        let newest = claims.iter().rposition(|it| it.myself.owns(slot))?;
        Some(claims.remove(newest))
    })
}

fn ask(nodes: &[SocketAddr], index: usize) -> Result<Master> {
    let mut client = Client::connect_within(nodes[index], SEARCH_TIMEOUT)?;
    let myself = ClusterNode::myself(&mut client)?;
    client.set_timeout(COMMAND_TIMEOUT)?;
    Ok(Master { index, myself, client })
}
