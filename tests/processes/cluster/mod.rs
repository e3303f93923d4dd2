//! Our nodes on the cluster bus: among themselves, and with Redis and Valkey.

mod failover;
mod lossless;
mod managing;
mod node;
mod redirection;
mod replacing;

use std::io::Write;
use std::process::Command;

use anyhow::{Result, ensure};
use testbed::{
    Client, ClusterNode, Peer, Program, Server, Setup, Topology, eventually, reply, wait_until,
};

/// In slot 3300, so the first of three masters has it.
const KEY: &str = "b";

fn ours() -> Result<Setup> {
    Ok(Setup::new(&Program::ours()?).with("threads 2"))
}

fn id(node: &Server) -> Result<String> {
    node.text("CLUSTER MYID")
}

/// The error that a command gets.
fn refusal(node: &Server, line: &str) -> String {
    format!("{:#}", node.run(line).expect_err(line))
}

fn cluster_info(node: &Server, field: &str) -> Result<String> {
    Ok(reply::info_fields(&node.run("CLUSTER INFO")?).remove(field).unwrap_or_default())
}

/// Runs `redis-cli --cluster`, and gives what it printed.
fn tool(arguments: &str) -> Result<String> {
    let mut command = Command::new(Peer::REDIS.prefix()?.join("bin/redis-cli"));
    // `fix` asks even after `--cluster-yes`.
    let (answers, mut typist) = std::io::pipe()?;
    typist.write_all(b"yes\n")?;
    drop(typist);
    command.stdin(answers);
    let output =
        command.arg("--cluster").args(arguments.split(' ')).arg("--cluster-yes").output()?;
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    ensure!(output.status.success(), "{arguments} failed:\n{printed}");
    Ok(printed)
}

/// Waits until a node has slots and takes writes, and the others know.
fn await_promotion(cluster: &Topology, node: usize) -> Result<()> {
    wait_until("a promotion", || {
        let has_slots = !ClusterNode::myself(&mut cluster.nodes[node].connect()?)?.slots.is_empty();
        Ok(has_slots && cluster.master_of(node)?.is_none())
    })?;
    cluster.await_agreement()
}

fn await_following(cluster: &Topology, node: usize, master: usize) -> Result<()> {
    wait_until("a change of master", || Ok(cluster.master_of(node)? == Some(master)))?;
    cluster.await_equal_data()
}

/// Publishes on each running node until every other has passed a message of its on.
fn ensure_messages_cross(cluster: &Topology) -> Result<()> {
    let running = || cluster.nodes.iter().filter(|node| node.is_running());
    for listener in running() {
        let mut subscriber: Client = listener.connect()?;
        // A channel of its own, since messages for the last listener may still be on their way.
        let channel = format!("news-{}", listener.port());
        subscriber.run(&format!("SUBSCRIBE {channel}"))?;
        for publisher in running() {
            let text = format!("from-{}", publisher.port());
            eventually("a message", || {
                publisher.run(&format!("PUBLISH {channel} {text}"))?;
                let heard = subscriber.take_messages()?;
                ensure!(heard.iter().any(|message| reply::text(message).ends_with(&text)));
                Ok(())
            })?;
        }
    }
    Ok(())
}
