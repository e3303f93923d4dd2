//! What the in-sync set does on real processes.

use anyhow::Result;
use testbed::{Peer, Setup, Topology, eventually, wait_until};

use super::{KEY, await_promotion, id, ours, refusal};

#[test]
fn a_promoted_replica_goes_on_with_a_move_that_began_before_it_joined() -> Result<()> {
    let mut cluster = Topology::cluster(&vec![ours()?; 3], 3)?;
    let (source, target) = (&cluster.nodes[0], &cluster.nodes[1]);
    eventually("a write", || source.run(&format!("MSET {KEY} 1 {{{KEY}}}2 2")))?;
    target.run(&format!("CLUSTER SETSLOT 3300 IMPORTING {}", id(source)?))?;
    source.run(&format!("CLUSTER SETSLOT 3300 MIGRATING {}", id(target)?))?;
    source.run(&format!("MIGRATE 127.0.0.1 {} {KEY} 0 60000", target.port()))?;
    let (ask, heir) =
        (format!("ASK 3300 {}", target.address()), cluster.join_cluster(&ours()?, Some(0))?);
    cluster.await_links()?;

    cluster.nodes[0].kill();
    await_promotion(&cluster, heir)?;
    assert!(refusal(&cluster.nodes[heir], &format!("GET {KEY}")).contains(&ask));
    assert_eq!(cluster.nodes[heir].text(&format!("GET {{{KEY}}}2"))?, "2");
    Ok(())
}

#[test]
fn a_replica_that_has_missed_a_write_takes_over_only_when_forced() -> Result<()> {
    let mut cluster = Topology::cluster(&vec![ours()?.with("cluster-node-timeout 1000"); 4], 3)?;
    cluster.nodes[3].kill();
    eventually("a write", || cluster.nodes[0].run(&format!("SET {KEY} 1")))?;
    assert_eq!(cluster.nodes[0].info("in_sync_replicas")?, "");
    cluster.nodes[0].kill();
    cluster.nodes[3].restart()?;
    wait_until("a complaint", || Ok(cluster.nodes[3].log().contains("CLUSTER FAILOVER FORCE")))?;
    assert_eq!(cluster.master_of(3)?, Some(0));

    eventually("a forced failover", || {
        _ = cluster.nodes[3].run("CLUSTER FAILOVER FORCE");
        cluster.nodes[3].run(&format!("INCR {KEY}"))
    })
    .map(drop)
}

#[test]
fn nothing_is_promised_while_a_redis_is_in_the_cluster_and_it_can_read_our_file() -> Result<()> {
    let mut cluster = Topology::cluster(&vec![ours()?; 4], 3)?;
    assert_eq!(cluster.nodes[0].info("replication_ack")?, "in-sync");
    let redis = cluster.join_cluster(&Setup::new(&Peer::REDIS.get()?), None)?;
    let reason = || cluster.nodes[0].info("replication_ack_reason");
    wait_until("the promise to end", || Ok(reason()?.contains("Redis or Valkey")))?;
    assert_eq!(cluster.nodes[0].info("replication_ack")?, "async");

    let stranger = id(&cluster.nodes[redis])?;
    cluster.nodes[redis].kill();
    let file = std::fs::read_to_string(cluster.nodes[1].dir().join("nodes.conf"))?;
    assert!(file.contains("inSyncRecord"));
    for node in &cluster.nodes[..redis] {
        node.run(&format!("CLUSTER FORGET {stranger}"))?;
    }
    let replica = id(&cluster.nodes[3])?;
    wait_until("the promise", || Ok(cluster.nodes[0].info("in_sync_replicas")? == replica))?;

    let master = id(&cluster.nodes[1])?;
    cluster.nodes.iter_mut().for_each(|node| node.kill());
    std::fs::write(cluster.nodes[redis].dir().join("nodes.conf"), file)?;
    cluster.nodes[redis].restart()?;
    assert_eq!(id(&cluster.nodes[redis])?, master);
    Ok(())
}
