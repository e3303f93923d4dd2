//! One node's file, its bus port and its settings.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;

use anyhow::Result;
use testbed::{Client, Peer, Port, Server, Setup, Topology, eventually, reply, wait_until};

use super::{KEY, cluster_info, id, ours, refusal};

fn fails_to_start(setup: &Setup) -> String {
    format!("{:#}", Server::cluster_node(setup).err().expect("it started"))
}

#[test]
fn a_file_that_is_in_use_or_damaged_stops_the_start_and_is_left_alone() -> Result<()> {
    let mut node = Server::cluster_node(&ours()?)?;
    let path = node.dir().join("nodes.conf");
    let sharing = ours()?.with(format!("cluster-config-file {path:?}"));
    assert!(fails_to_start(&sharing).contains("another server is using"));

    node.kill();
    let damaged = fs::read_to_string(&path)?.replace(" connected", " connected 16384");
    fs::write(&path, &damaged)?;
    assert!(fails_to_start(&sharing).contains("line 1: \"16384\" is not a valid slot"));
    assert_eq!(fs::read_to_string(&path)?, damaged);
    Ok(())
}

#[test]
fn a_node_goes_on_from_a_peers_file_and_the_peer_from_ours() -> Result<()> {
    for peer in [Peer::REDIS, Peer::VALKEY] {
        let mut cluster = Topology::cluster(&vec![Setup::new(&peer.get()?); 2], 2)?;
        let name = id(&cluster.nodes[0])?;
        for program in [testbed::Program::ours()?, peer.get()?] {
            cluster.nodes[0].run("CLUSTER SAVECONFIG")?;
            cluster.nodes[0].start_again(&program)?;
            cluster.await_agreement()?;
            assert_eq!(id(&cluster.nodes[0])?, name);
            // Their next start would otherwise have to choose between our AOF and no RDB file.
            _ = fs::remove_dir_all(cluster.nodes[0].dir().join("appendonlydir"));
        }
    }
    Ok(())
}

#[test]
fn a_malformed_message_costs_only_its_link() -> Result<()> {
    let cluster = Topology::cluster(&vec![ours()?; 2], 2)?;
    let node = &cluster.nodes[0];
    let cut_short = [&b"RCmb\0\0\0\x20\0\x01\0\0\0\0\0\0"[..], &[0; 16]].concat();
    for bytes in [&b"PING\r\n"[..], b"RCmb\xff\xff\xff\xff\0\x01\0\0\0\0\0\0", &cut_short] {
        let mut link = TcpStream::connect((node.address().ip(), node.bus_port().unwrap()))?;
        link.set_read_timeout(Some(Client::TIMEOUT))?;
        link.write_all(bytes)?;
        assert_eq!(link.read(&mut [0])?, 0);
    }
    assert_eq!(node.log().matches("for a bad message").count(), 3);
    cluster.await_agreement()?;
    node.await_info("cluster_connections", "2")
}

#[test]
fn a_link_that_takes_nothing_is_closed_at_its_limit() -> Result<()> {
    let setup = ours()?.with("cluster-link-sendbuf-limit 1mb\ncluster-node-timeout 60000");
    let mut cluster = Topology::cluster(&vec![setup; 2], 2)?;
    cluster.nodes[1].pause()?;
    let (mut client, payload) = (cluster.nodes[0].connect()?, "x".repeat(1 << 20));
    wait_until("output to queue", || {
        client.ask(&["PUBLISH", "news", &payload[..1 << 17]])?;
        Ok(cluster.nodes[0].gauge("mem_cluster_links")? > f64::from(1 << 17))
    })?;
    let overflows = |node| cluster_info(node, "total_cluster_links_buffer_limit_exceeded");
    wait_until("an overflow", || {
        client.ask(&["PUBLISH", "news", &payload])?;
        Ok(overflows(&cluster.nodes[0])? != "0")
    })?;
    client.run("CONFIG RESETSTAT")?;
    assert_eq!(overflows(&cluster.nodes[0])?, "0");
    Ok(())
}

#[test]
fn settings_change_how_nodes_are_named_and_what_is_served() -> Result<()> {
    let cluster = Topology::cluster(&vec![ours()?; 2], 2)?;
    let ([first, second], get) = ([&cluster.nodes[0], &cluster.nodes[1]], format!("GET {KEY}"));
    first.run("CONFIG SET cluster-announce-hostname one.example")?;
    second.run("CONFIG SET cluster-preferred-endpoint-type hostname")?;
    let moved = format!("MOVED 3300 one.example:{}", first.port());
    wait_until("the name", || Ok(refusal(second, &get).contains(&moved)))?;

    eventually("a read", || first.run(&get))?;
    first.run("CLUSTER DELSLOTS 0")?;
    assert!(refusal(first, &get).contains("CLUSTERDOWN The cluster is down"));
    first.run("CONFIG SET cluster-require-full-coverage no")?;
    first.run(&get)?;
    assert!(refusal(first, "REPLICAOF NO ONE").contains("not allowed in cluster mode"));
    assert!(
        fails_to_start(&ours()?.with(format!("replicaof 127.0.0.1 {}", first.port())))
            .contains("CLUSTER REPLICATE")
    );
    assert!(refusal(&Server::node(&ours()?)?, "CLUSTER INFO").contains("cluster support disabled"));
    Ok(())
}

#[test]
fn the_others_follow_a_node_to_its_new_port() -> Result<()> {
    let (cluster, port) = (Topology::cluster(&vec![ours()?; 2], 2)?, Port::reserve()?);
    let moved = format!("MOVED 3300 {}", port.address);
    cluster.nodes[0].run(&format!("CONFIG SET port {}", port.address.port()))?;
    wait_until("the port", || {
        Ok(refusal(&cluster.nodes[1], &format!("GET {KEY}")).contains(&moved))
    })?;
    cluster.nodes[1].await_info("cluster_connections", "2")
}

#[test]
fn keys_outside_a_nodes_slots_survive_its_restart() -> Result<()> {
    let mut cluster = Topology::cluster(&vec![ours()?; 2], 2)?;
    let (source, target) = (id(&cluster.nodes[0])?, &mut cluster.nodes[1]);
    target.run(&format!("CLUSTER SETSLOT 3300 IMPORTING {source}"))?;
    let mut client = target.connect()?;
    client.run("ASKING")?;
    client.run(&format!("SET {KEY} stray"))?;
    client.run("CLUSTER SETSLOT 3300 STABLE")?;
    target.restart()?;
    assert!(target.text("CLUSTER NODES")?.contains(&format!("[3300-<-{source}]")));
    assert_eq!(reply::text(&target.run("CLUSTER GETKEYSINSLOT 3300 9")?), KEY);
    Ok(())
}

#[test]
fn the_subcommands_are_described_as_redis_describes_them() -> Result<()> {
    let nodes =
        [Server::cluster_node(&ours()?)?, Server::cluster_node(&Setup::new(&Peer::REDIS.get()?))?];
    let names = nodes[0].text("COMMAND LIST FILTERBY PATTERN cluster|*")?;
    assert_eq!(names.split(' ').count(), 29);
    for name in names.split(' ') {
        let question = format!("COMMAND INFO {name}");
        assert_eq!(nodes[0].text(&question)?, nodes[1].text(&question)?);
    }
    Ok(())
}
