//! Replicas, Sentinels and clusters that speak only TLS.

use std::fs;

use anyhow::Result;
use testbed::{
    Client, ClusterNode, Identity, Peer, Port, Server, Setup, Topology, eventually, wait_until,
};

use super::{identity, ours};

const PASSWORDS: &str = "requirepass secret\nmasterauth secret";

fn redis(identity: &Identity) -> Result<Setup> {
    Ok(Setup::new(&Peer::REDIS.get()?).with_tls(identity))
}

/// Enough to fill a socket, and bytes that do not compress.
fn write_much(node: &Server, key: &str) -> Result<()> {
    let mut value = vec![0; 6 << 20];
    fastrand::Rng::with_seed(1).fill(&mut value);
    node.connect()?.ask(&[b"SET", key.as_bytes(), &value]).map(drop)
}

#[test]
fn a_sentinel_group_fails_over() -> Result<()> {
    let node = ours(&identity()?)?.with(PASSWORDS);
    let sentinel = node.clone().with("sentinel auth-pass mymaster secret");
    let mut group = Topology::sentinel(&vec![node; 2], &vec![sentinel; 3])?;
    assert_eq!(group.nodes[0].info("replication_ack")?, "in-sync");
    group.nodes[0].run("SET kept 1")?;
    group.nodes[0].kill();
    wait_until("a new master", || Ok(group.master_by_sentinels()? == 1))?;
    assert_eq!(eventually("a write", || group.nodes[1].text("INCR kept"))?, "2");
    group.nodes[0].restart()?;
    wait_until("the old master to follow", || Ok(group.master_of(0)? == Some(1)))?;
    group.await_equal_data()
}

#[test]
fn a_cluster_fails_over_and_moves_keys() -> Result<()> {
    let mut cluster = Topology::cluster(&vec![ours(&identity()?)?.with(PASSWORDS); 4], 3)?;
    // The first master has this key.
    eventually("a write", || cluster.nodes[0].run("SET b 1"))?;
    cluster.nodes[0].kill();
    assert_eq!(eventually("a promotion", || cluster.nodes[3].text("GET b"))?, "1");
    cluster.nodes[0].restart()?;
    wait_until("the old master to follow", || Ok(cluster.master_of(0)? == Some(3)))?;
    cluster.await_agreement()?;

    let (source, target) = (&cluster.nodes[3], &cluster.nodes[1]);
    write_much(source, "{b}big")?;
    target.run(&format!("CLUSTER SETSLOT 3300 IMPORTING {}", source.text("CLUSTER MYID")?))?;
    source.run(&format!("CLUSTER SETSLOT 3300 MIGRATING {}", target.text("CLUSTER MYID")?))?;
    source.run(&format!(
        "MIGRATE 127.0.0.1 {} '' 0 60000 AUTH secret KEYS b {{b}}big",
        target.port()
    ))?;
    let refusal = source.run("GET b").unwrap_err().to_string();
    assert!(refusal.ends_with(&format!("ASK 3300 {}", target.address())), "{refusal}");
    assert_eq!(target.text("CLUSTER COUNTKEYSINSLOT 3300")?, "2");
    Ok(())
}

#[test]
fn data_is_copied_from_redis_and_to_it() -> Result<()> {
    let identity = identity()?;
    let mut chain = Topology::replicas(&[redis(&identity)?.with(PASSWORDS)])?;
    write_much(&chain.nodes[0], "in the snapshot")?;
    for setup in [ours(&identity)?, redis(&identity)?] {
        let port = chain.nodes[chain.nodes.len() - 1].port();
        let setup = setup.with(PASSWORDS).with(format!("replicaof 127.0.0.1 {port}"));
        chain.nodes.push(Server::node(&setup)?);
        chain.await_links()?;
    }
    write_much(&chain.nodes[0], "in the stream")?;
    chain.await_equal_data()
}

#[test]
fn sentinels_of_both_kinds_find_each_other() -> Result<()> {
    let identity = identity()?;
    let both = [ours(&identity)?, redis(&identity)?];
    assert_eq!(Topology::sentinel(&both, &both)?.master_by_sentinels()?, 0);
    Ok(())
}

#[test]
fn in_a_cluster_with_redis_each_client_is_told_of_its_kind_of_port() -> Result<()> {
    let (identity, plain) = (identity()?, [Port::reserve()?, Port::reserve()?, Port::reserve()?]);
    let setups = [ours(&identity)?, redis(&identity)?, ours(&identity)?].into_iter().zip(&plain);
    let setups = setups.map(|(setup, it)| setup.with(format!("port {}", it.address.port())));
    let cluster = Topology::cluster(&Vec::from_iter(setups), 3)?;
    let tls = Vec::from_iter(cluster.nodes.iter().map(Server::address));
    let plain = Vec::from_iter(plain.iter().map(|it| it.address));

    for (index, node) in cluster.nodes.iter().enumerate() {
        for (mut client, addresses) in
            [(node.connect()?, &tls), (Client::connect(plain[index])?, &plain)]
        {
            let mut nodes = ClusterNode::list(&mut client)?;
            nodes.sort_by_key(|it| *it.slots[0].start());
            assert!(nodes.iter().map(|it| it.port).eq(addresses.iter().map(|it| it.port())));
            let slots = client.text("CLUSTER SLOTS")?;
            assert!(
                addresses.iter().all(|it| slots.contains(&format!(" {} ", it.port()))),
                "{slots}"
            );
            // The masters have these keys, in turn.
            let next = (index + 1) % 3;
            let refusal = client.ask(&["GET", ["b", "c", "a"][next]]).unwrap_err().to_string();
            assert!(refusal.ends_with(&addresses[next].to_string()), "{refusal}");
        }
        let shards = node.text("CLUSTER SHARDS")?;
        for (plain, tls) in plain.iter().zip(&tls) {
            assert!(shards.contains(&format!("port {} tls-port {}", plain.port(), tls.port())));
            wait_until("nodes.conf", || {
                let file = fs::read_to_string(node.dir().join("nodes.conf"))?;
                let ports = [format!(":{}@", plain.port()), format!("tls-port={}", tls.port())];
                Ok(file.lines().any(|line| ports.iter().all(|it| line.contains(it))))
            })?;
        }
    }
    Ok(())
}
