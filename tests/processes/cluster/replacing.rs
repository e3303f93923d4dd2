//! The guide in `docs/cluster.md`, on a cluster that also loses masters on the way.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use testbed::{Peer, Server, Setup, Topology, data, eventually, wait_until};

use super::{
    await_following, await_promotion, cluster_info, ensure_messages_cross, id, ours, tool,
};

/// The third master keeps only these, so that moving them all is quick.
const FIRST_OF_LAST_SLOTS: u16 = 16364;

#[test]
fn our_nodes_replace_a_redis_cluster() -> Result<()> {
    replace(Peer::REDIS)
}

#[test]
fn our_nodes_replace_a_valkey_cluster() -> Result<()> {
    replace(Peer::VALKEY)
}

fn replace(peer: Peer) -> Result<()> {
    // A spare replica that moved by itself would upset the order of events.
    let lines = "cluster-allow-replica-migration no";
    let (theirs, ours) = (Setup::new(&peer.get()?).with(lines), ours()?.with(lines));
    let mut cluster = Topology::cluster(&vec![theirs; 3], 3)?;
    shrink_last_shard(&cluster)?;
    fill(&cluster)?;
    let before = contents(&cluster, [0, 1, 2])?;

    // The first shard is handed over as the guide says.
    let first = add_node(&mut cluster, &ours, Some(0))?;
    hand_over(&cluster, 0, first)?;
    ensure_messages_cross(&cluster)?;

    // The second loses its master, and our replica needs a vote of each kind.
    let second = add_node(&mut cluster, &ours, Some(1))?;
    cluster.nodes[1].kill();
    await_promotion(&cluster, second)?;
    cluster.nodes[1].restart()?;
    await_following(&cluster, 1, second)?;

    // So does their replica, when our master is lost. That is also the way back.
    cluster.nodes[first].kill();
    await_promotion(&cluster, 0)?;
    cluster.nodes[first].restart()?;
    await_following(&cluster, first, 0)?;
    hand_over(&cluster, 0, first)?;

    // The third gives its slots to a new master.
    let third = add_node(&mut cluster, &ours, None)?;
    let (from, to) = (id(&cluster.nodes[2])?, id(&cluster.nodes[third])?);
    let (entry, slots) = (cluster.nodes[third].address(), 16384 - FIRST_OF_LAST_SLOTS);
    tool(&format!(
        "reshard {entry} --cluster-from {from} --cluster-to {to} --cluster-slots {slots}"
    ))?;
    cluster.await_agreement()?;

    for old in 0..3 {
        tool(&format!("del-node {entry} {}", id(&cluster.nodes[old])?))?;
        cluster.nodes[old].kill();
    }
    cluster.await_agreement()?;
    tool(&format!("check {entry}"))?;
    assert_eq!(cluster_info(&cluster.nodes[first], "cluster_known_nodes")?, "3");
    assert_eq!(data::first_difference(&before, &contents(&cluster, [first, second, third])?), None);
    for master in [first, second, third] {
        assert_ne!(cluster.nodes[master].text("DBSIZE")?, "0");
    }
    Ok(())
}

fn add_node(cluster: &mut Topology, setup: &Setup, master: Option<usize>) -> Result<usize> {
    let node = Server::cluster_node(&setup.clone().with("cluster-node-timeout 3000"))?;
    let mut arguments = format!("add-node {} {}", node.address(), cluster.nodes[2].address());
    if let Some(master) = master {
        arguments +=
            &format!(" --cluster-slave --cluster-master-id {}", id(&cluster.nodes[master])?);
    }
    tool(&arguments)?;
    cluster.nodes.push(node);
    cluster.await_agreement()?;
    cluster.await_equal_data()?;
    Ok(cluster.nodes.len() - 1)
}

fn hand_over(cluster: &Topology, master: usize, replica: usize) -> Result<()> {
    // Redis gives no second vote about a master for two timeouts.
    eventually("a manual failover", || {
        _ = cluster.nodes[replica].run("CLUSTER FAILOVER");
        std::thread::sleep(std::time::Duration::from_millis(500));
        ensure!(cluster.master_of(replica)?.is_none());
        Ok(())
    })?;
    await_promotion(cluster, replica)?;
    await_following(cluster, master, replica)
}

fn shrink_last_shard(cluster: &Topology) -> Result<()> {
    let range = format!("10922 {}", FIRST_OF_LAST_SLOTS - 1);
    cluster.nodes[2].run(&format!("CLUSTER DELSLOTSRANGE {range}"))?;
    eventually("the slots to be free", || {
        _ = cluster.nodes[1].run(&format!("CLUSTER DELSLOTSRANGE {range}"));
        cluster.nodes[1].run(&format!("CLUSTER ADDSLOTSRANGE {range}"))
    })?;
    cluster.nodes[1].run("CLUSTER BUMPEPOCH")?;
    cluster.await_agreement()
}

fn fill(cluster: &Topology) -> Result<()> {
    let in_last_slots = |tag: &String| resp_proto::key_slot(tag.as_bytes()) >= FIRST_OF_LAST_SLOTS;
    let tags = || (0..).map(|number| format!("t{number}"));
    for tag in tags().take(12).chain(tags().filter(in_last_slots).take(4)) {
        let mut client = cluster.nodes[cluster.owner_of(&tag)?].connect()?;
        wait_until("a write", || client.run(&format!("SET {{{tag}}}s {tag}")).map(|_| true))?;
        // `MIGRATE` sends the time that is left, which moves a deadline a little.
        if !in_last_slots(&tag) {
            client.run(&format!("EXPIRE {{{tag}}}s 9000"))?;
        }
        client.run(&format!("HSET {{{tag}}}h a 1 b {tag}"))?;
        client.run(&format!("RPUSH {{{tag}}}l x y {tag}"))?;
        client.run(&format!("ZADD {{{tag}}}z 1.5 {tag}"))?;
    }
    Ok(())
}

fn contents(cluster: &Topology, masters: [usize; 3]) -> Result<BTreeSet<String>> {
    let mut all = BTreeSet::new();
    for master in masters {
        all.extend(data::contents(&mut cluster.nodes[master].connect()?)?);
    }
    Ok(all)
}
