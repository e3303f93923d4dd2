//! The testbed itself, proved on the peers.

use std::time::Duration;

use anyhow::Result;
use testbed::{Client, Peer, Program, Proxy, Server, Setup, Topology, data, wait_until};

fn peers() -> Result<(Setup, Setup)> {
    Ok((Setup::new(&Peer::REDIS.get()?), Setup::new(&Peer::VALKEY.get()?)))
}

#[test]
fn a_node_pauses_and_restarts_on_its_port_with_or_without_its_files() -> Result<()> {
    let setup = Setup::new(&Program::ours()?).with("appendonly yes\nrequirepass 'a b'");
    let mut node = Server::node(&setup)?;
    let mut client = node.connect()?;
    client.run("SET k v")?;
    node.pause()?;
    client.set_timeout(Duration::from_millis(200))?;
    wait_until("the pause", || Ok(client.run("PING").is_err()))?;
    node.resume()?;
    assert_eq!(node.text("GET k")?, "v");
    node.kill();
    assert!(node.connect().is_err());
    node.restart()?;
    assert_eq!(node.text("GET k")?, "v");
    node.restart_empty()?;
    assert_eq!(node.text("DBSIZE")?, "0");
    Ok(())
}

#[test]
fn a_proxy_stalls_and_cuts_a_link() -> Result<()> {
    let node = Server::start(&Program::ours()?)?;
    let proxy = Proxy::to(node.address())?;
    let mut client = Client::connect(proxy.address())?;
    client.run("PING")?;
    proxy.stall();
    client.set_timeout(Duration::from_millis(200))?;
    assert!(client.run("SET k v").is_err());
    assert_eq!(node.text("EXISTS k")?, "0");
    proxy.heal();
    wait_until("the held write", || Ok(node.text("GET k")? == "v"))?;

    let mut client = Client::connect(proxy.address())?;
    client.run("PING")?;
    proxy.cut();
    assert!(client.run("PING").is_err() && Client::connect(proxy.address())?.run("PING").is_err());
    proxy.heal();
    Client::connect(proxy.address())?.run("PING")?;
    assert!(proxy.relayed_bytes() > 0);
    Ok(())
}

#[test]
fn data_is_compared_across_kinds_of_server() -> Result<()> {
    let (ours, valkey) = (Server::start(&Program::ours()?)?, Server::start(&Peer::VALKEY.get()?)?);
    let mut clients = [ours.connect()?, valkey.connect()?];
    clients.iter_mut().try_for_each(|client| client.run("SELECT 3").map(drop))?;
    for change in [
        "SET string v",
        "PEXPIREAT string 99999999999999",
        "RPUSH list 'a b' c",
        "SADD set c b a",
        "ZADD zset 0.1 a",
        "ZADD zset 1e300 a",
        "HSET hash f v g w",
        "HPEXPIREAT hash 9999999999999 FIELDS 1 g",
        "XADD stream 1-1 f v",
        "XSETID stream 5-5",
        "XGROUP CREATE stream group 0",
        "XREADGROUP GROUP group consumer STREAMS stream >",
        "XACK stream group 1-1",
        r##"FUNCTION LOAD "#!lua name=a\nredis.register_function('f', function() end)""##,
    ] {
        clients[0].run(change)?;
        assert!(data::ensure_equal(&ours, &valkey).is_err(), "{change} went unnoticed");
        clients[1].run(change)?;
        data::ensure_equal(&ours, &valkey)?;
    }
    Ok(())
}

#[test]
fn sentinels_of_both_peers_fail_over() -> Result<()> {
    let (redis, valkey) = peers()?;
    let nodes = [redis.clone(), redis.clone().with("replica-priority 0"), redis.clone()];
    let mut group = Topology::sentinel(&nodes, &[redis.clone(), valkey, redis])?;
    group.nodes[0].run("SET k v")?;
    group.await_equal_data()?;
    group.nodes[0].kill();
    wait_until("a failover", || Ok(group.master_by_sentinels()? == 2))?;
    assert_eq!(group.nodes[2].text("GET k")?, "v");
    group.nodes[2].run("SET k w")?;
    group.await_equal_data()?;
    assert_eq!(group.master_of(1)?, Some(2));
    Ok(())
}

#[test]
fn a_cluster_of_a_peer_grows_and_fails_over() -> Result<()> {
    let (_, valkey) = peers()?;
    let mut cluster = Topology::cluster(&vec![valkey.clone(); 4], 3)?;
    assert_eq!(cluster.master_of(3)?, Some(0));
    let owner = cluster.owner_of("foo")?;
    assert_eq!(owner, 2);
    cluster.nodes[owner].run("SET foo v")?;
    let replica = cluster.join_cluster(&valkey, Some(owner))?;
    cluster.await_equal_data()?;
    cluster.nodes[owner].kill();
    wait_until("a failover", || Ok(cluster.owner_of("foo")? == replica))?;
    cluster.await_agreement()?;
    assert_eq!(cluster.nodes[replica].text("GET foo")?, "v");
    Ok(())
}
