//! Masters and replicas, ours and the peers'. `cargo xtask interop replication` adds a random
//! workload of every write command.

mod failover;
mod full_sync;
mod links;
mod migration;
mod restarts;

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use anyhow::Result;
use resp_proto::Frame;
use testbed::{Client, Peer, Program, Server, Setup, data, eventually, wait_until};

fn ours() -> Result<Setup> {
    Ok(Setup::new(&Program::ours()?))
}

fn peer(peer: &Peer) -> Result<Setup> {
    Ok(Setup::new(&peer.get()?).with("repl-diskless-sync-delay 0\nhz 100"))
}

fn replicaof(master: SocketAddr) -> String {
    format!("replicaof {} {}", master.ip(), master.port())
}

/// Starts a replica of the server at `master`, and waits for its sync.
fn replica_of(master: SocketAddr, setup: Setup) -> Result<Server> {
    let replica = Server::node(&setup.with(replicaof(master)))?;
    replica.await_info("master_link_status", "up")?;
    Ok(replica)
}

fn await_equal(master: &Server, replica: &Server) -> Result<()> {
    replica.await_info("master_link_status", "up")?;
    eventually("equal data", || data::ensure_equal(master, replica))
}

fn await_log(server: &Server, text: &str) -> Result<()> {
    wait_until(text, || Ok(server.log().contains(text)))
}

/// The error that `line` gets.
fn refusal(client: &mut Client, line: &str) -> String {
    client.run(line).expect_err(line).to_string()
}

/// Does `work` while clients increment `counter`, each on the first of `servers` that lets it.
/// Gives how many increments were acknowledged.
fn count_during(servers: &[&Server], work: impl FnOnce() -> Result<()>) -> Result<u64> {
    let is_over = AtomicBool::new(false);
    let count = || {
        let mut clients = servers.iter().map(|it| it.connect()).collect::<Result<Vec<_>>>()?;
        let (mut acknowledged, batch) = (0, b"INCR counter\r\n".repeat(10));
        while !is_over.load(Ordering::Relaxed) {
            for reply in clients[0].pipeline(&batch, 10)? {
                match reply {
                    Frame::Int(_) => acknowledged += 1,
                    Frame::Error(text) if text.starts_with(b"READONLY") => {}
                    other => anyhow::bail!("INCR gave {other:?}"),
                }
            }
            if clients[0].text("ROLE")?.starts_with("slave") {
                clients.rotate_left(1);
            }
        }
        Ok(acknowledged)
    };
    thread::scope(|scope| {
        let counters = [scope.spawn(count), scope.spawn(count)];
        let outcome = await_counting(servers[0]).and_then(|()| work());
        is_over.store(true, Ordering::Relaxed);
        let counts = counters.map(|counter| counter.join().expect("it does not panic"));
        outcome.and(counts.into_iter().sum())
    })
}

/// Waits until the counter rises on `server`.
fn await_counting(server: &Server) -> Result<()> {
    let before = server.text("GET counter")?;
    wait_until("increments", || Ok(server.text("GET counter")? != before))
}
