//! `redis-cli --cluster`, on nodes that are all ours.

use anyhow::{Result, ensure};
use resp_proto::Frame;
use testbed::{Server, Setup, Topology, eventually, reply, wait_until};

use super::{id, ours, tool};

const KEYS: usize = 2000;
const LIBRARY: &str =
    r##""#!lua name=lib\nredis.register_function('one', function() return 1 end)""##;

fn setup() -> Result<Setup> {
    Ok(ours()?.with("cluster-node-timeout 60000"))
}

/// Sends `command` for each key to every node, and gives the replies that are no errors.
fn for_each_key(cluster: &Topology, command: impl Fn(usize) -> String) -> Result<Vec<String>> {
    let request: String = (0..KEYS).map(|key| command(key) + "\r\n").collect();
    let mut replies = Vec::new();
    for node in cluster.nodes.iter().filter(|node| node.is_running()) {
        let frames = node.connect()?.pipeline(request.as_bytes(), KEYS)?;
        let answers = frames.iter().filter(|frame| !matches!(frame, Frame::Error(_)));
        replies.extend(answers.map(reply::text));
    }
    Ok(replies)
}

/// Each two share a slot.
fn name(key: usize) -> String {
    format!("{{{}}}{key}", key / 2)
}

fn fill(cluster: &Topology) -> Result<()> {
    assert_eq!(for_each_key(cluster, |key| format!("SET {} {key}", name(key)))?, ["OK"; KEYS]);
    Ok(())
}

/// The tool finds nothing amiss, and each key has its value on exactly one node.
fn check(cluster: &Topology) -> Result<()> {
    cluster.await_agreement()?;
    let report = eventually("a check", || tool(&format!("check {}", cluster.nodes[0].address())))?;
    ensure!(report.contains(&format!("[OK] {KEYS} keys in")), "{report}");
    let values = for_each_key(cluster, |key| format!("GET {}", name(key)))?;
    let mut values = values.iter().map(|it| it.parse()).collect::<Result<Vec<usize>, _>>()?;
    values.sort_unstable();
    assert_eq!(values, Vec::from_iter(0..KEYS));
    Ok(())
}

#[test]
fn a_cluster_is_created_grown_rebalanced_and_shrunk() -> Result<()> {
    let nodes = (0..3).map(|_| Server::cluster_node(&setup()?)).collect::<Result<Vec<_>>>()?;
    let addresses: Vec<_> = nodes.iter().map(|node| node.address().to_string()).collect();
    let (mut cluster, entry) = (Topology { nodes, sentinels: Vec::new() }, &addresses[0]);
    tool(&format!("create {}", addresses.join(" ")))?;
    cluster.await_agreement()?;
    fill(&cluster)?;
    cluster.nodes[0].run(&format!("FUNCTION LOAD {LIBRARY}"))?;

    let added = Server::cluster_node(&setup()?)?;
    let new = id(&added)?;
    tool(&format!("add-node {} {entry}", added.address()))?;
    assert_eq!(added.text("FCALL one 0")?, "1");
    cluster.nodes.push(added);
    cluster.await_agreement()?;
    let replica = Server::cluster_node(&setup()?)?;
    let options = format!("--cluster-slave --cluster-master-id {new}");
    tool(&format!("add-node {} {entry} {options}", replica.address()))?;
    cluster.nodes.push(replica);
    check(&cluster)?;

    tool(&format!("reshard {entry} --cluster-from all --cluster-to {new} --cluster-slots 45"))?;
    check(&cluster)?;
    cluster.await_equal_data()?;
    assert_ne!(cluster.nodes[4].text("DBSIZE")?, "0");

    tool(&format!("del-node {entry} {}", id(&cluster.nodes[4])?))?;
    cluster.nodes.pop();
    tool(&format!("rebalance {entry} --cluster-weight {new}=0"))?;
    check(&cluster)?;
    tool(&format!("del-node {entry} {new}"))?;
    let removed = cluster.nodes.remove(3);
    assert_eq!(removed.text("CLUSTER NODES")?.lines().count(), 1);
    check(&cluster)
}

#[test]
fn an_interrupted_move_and_an_uncovered_slot_are_fixed() -> Result<()> {
    let cluster = Topology::cluster(&vec![setup()?; 3], 3)?;
    fill(&cluster)?;
    let [target, _, source] = &cluster.nodes[..] else { unreachable!() };
    let entry = source.address();
    let count = |node: &Server, slot| node.text(&format!("CLUSTER COUNTKEYSINSLOT {slot}"));
    let slot = resp_proto::key_slot(b"0");
    target.run(&format!("CLUSTER SETSLOT {slot} IMPORTING {}", id(source)?))?;
    source.run(&format!("CLUSTER SETSLOT {slot} MIGRATING {}", id(target)?))?;
    let key = source.text(&format!("CLUSTER GETKEYSINSLOT {slot} 1"))?;
    source.run(&format!("MIGRATE 127.0.0.1 {} {key} 0 60000", target.port()))?;
    assert!(tool(&format!("check {entry}")).is_err());
    tool(&format!("fix {entry}"))?;
    check(&cluster)?;
    assert_eq!([count(source, slot)?, count(target, slot)?], ["2", "0"]);

    let uncover = |node: &Server| node.run(&format!("CLUSTER DELSLOTS {slot}")).map(drop);
    uncover(source)?;
    wait_until("the slot to have no owner", || {
        cluster.nodes.iter().for_each(|node| _ = uncover(node));
        Ok(tool(&format!("check {entry}")).is_err_and(|it| it.to_string().contains("Not all")))
    })?;
    tool(&format!("fix {entry}"))?;
    check(&cluster)
}
