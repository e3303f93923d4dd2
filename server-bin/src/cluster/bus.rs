//! The bus's thread: its listeners and its timer.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use cluster::Millis;
use engine::settings::Settings;
use socket2::SockRef;
use tokio::time::{sleep, timeout};

use super::{Node, adopt, link, settings};
use crate::listener::{ACCEPT_RETRY, TcpSockets, tune};
use crate::threads::{OwnThread, vital};
use crate::tls;

const PULSE_PERIOD: Duration = Duration::from_millis(100);
/// A server that has answered nobody for this many node timeouts is stuck, rather than slow.
const STUCK_TIMEOUTS: u64 = 4;
const MIN_STUCK_TIME: Millis = 10_000;

/// The bus's port, and the thread that serves it.
pub struct Port {
    pub number: u16,
    pub runtime: OwnThread,
    sockets: TcpSockets,
}

impl Port {
    pub fn open(settings: &Settings) -> anyhow::Result<Self> {
        let (number, sockets) = (settings::bus_port(settings), TcpSockets::default());
        let port = Self { number, runtime: OwnThread::start("bus")?, sockets };
        port.listen(settings)?;
        Ok(port)
    }

    pub fn listen(&self, settings: &Settings) -> anyhow::Result<()> {
        let _on_the_bus = self.runtime.enter();
        self.sockets.replace(settings, self.number)
    }
}

/// When the workers were last seen able to answer a client.
pub struct Pulse(AtomicU64);

impl Pulse {
    pub fn new(now: Millis) -> Self {
        Self(now.into())
    }
}

/// Runs among the workers.
pub async fn beat(node: Arc<Node>) {
    loop {
        if node.engine.is_answering() {
            node.pulse.0.store(node.clock.now(), Ordering::Relaxed);
        }
        sleep(PULSE_PERIOD).await;
    }
}

impl Node {
    /// Keeps the bus silent while the server is stuck, so that a replica takes over.
    pub(super) async fn wait_while_stuck(&self) {
        let timeouts = self.engine.settings().cluster_node_timeout.saturating_mul(STUCK_TIMEOUTS);
        let silence = || self.clock.now().saturating_sub(self.pulse.0.load(Ordering::Relaxed));
        while silence() > timeouts.max(MIN_STUCK_TIME) {
            sleep(PULSE_PERIOD).await;
        }
    }
}

pub async fn run(node: Arc<Node>) {
    tokio::spawn(vital(listen(node.clone())));
    tokio::spawn(vital(adopt::follow_changes(node.clone())));
    loop {
        node.wait_while_stuck().await;
        let wait = node.update_state(|state, now| {
            if now >= state.cluster.tick_at() {
                state.cluster.observe(node.progress(), now);
                state.cluster.tick(now);
            }
            state.tick_at = state.cluster.tick_at();
            state.tick_at.saturating_sub(now)
        });
        _ = timeout(Duration::from_millis(wait), node.tick_is_sooner.notified()).await;
    }
}

async fn listen(node: Arc<Node>) {
    loop {
        if let Err(error) = accept(&node).await {
            tracing::warn!("cannot accept a connection to the cluster bus: {error}");
            sleep(ACCEPT_RETRY).await;
        }
    }
}

async fn accept(node: &Node) -> io::Result<()> {
    let (stream, remote) = node.port.sockets.accept().await?;
    node.wait_while_stuck().await;
    let (local, settings) = (stream.local_addr()?, node.engine.settings());
    // The bus has no password, and whoever is on it can make this node a replica.
    if settings.is_protected() && !remote.ip().to_canonical().is_loopback() {
        return Err(io::Error::other(format!("protected mode keeps out {}", remote.ip())));
    }
    tune(&SockRef::from(&stream), settings.tcp_keepalive)?;
    node.update_state(|state, now| {
        let id = state.cluster.accept(remote.ip(), local.ip(), now);
        state.links.insert(id, link::spawn(node, id, tls::accept_node(stream, settings)));
    });
    Ok(())
}
