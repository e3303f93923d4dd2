//! Drives a [`cluster::Cluster`]: its links, its timer, `nodes.conf`, and the engine's routing.
//!
//! The [`bus`] has a thread of its own and never waits for a command, so a slow one causes no
//! failover. What needs the engine's gate is left to [`adopt`]. The node's lock comes after the
//! gate and pub/sub, and before replication's. It is held while its file is saved, so nobody acts on what is not on disk.

mod adopt;
mod bus;
mod commands;
mod link;
mod settings;

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Instant, SystemTime};

use anyhow::Context;
use bytes::Bytes;
use cluster::bus::Publication;
use cluster::{Action, Cluster, LinkId, Millis, SlotSet};
pub use commands::COMMANDS;
use engine::settings::Settings;
use engine::{ChannelKind, Engine, abort_on_panic};
use parking_lot::Mutex;
use persist::disk::{self, FileLock, RealDisk};
use tokio::sync::Notify;

use crate::replication::Replication;
use crate::threads::vital;

/// A node that has its file and its bus port, and has yet to speak.
pub struct Prepared {
    cluster: Cluster,
    file: FileLock,
    port: bus::Port,
    clock: Clock,
}

/// A server's part in its cluster.
pub struct Node {
    engine: Arc<Engine>,
    replication: Arc<Replication>,
    state: Mutex<State>,
    adopted: Mutex<adopt::Adopted>,
    file: FileLock,
    clock: Clock,
    port: bus::Port,
    this: Weak<Self>,
    tick_is_sooner: Notify,
    standing_changed: Notify,
    pulse: bus::Pulse,
    /// Its file could not be written, so it does nothing more.
    has_given_up: AtomicBool,
}

struct State {
    cluster: Cluster,
    links: BTreeMap<LinkId, link::Outbox>,
    /// When the timer will next wake.
    tick_at: Millis,
    /// The slots whose keys are still to be deleted.
    to_drop: SlotSet,
    to_deliver: Vec<Publication>,
}

/// Unix time that goes on evenly, however the system's clock is set.
struct Clock {
    started: Instant,
    started_at: Millis,
}

impl Clock {
    fn start() -> Self {
        let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self { started: Instant::now(), started_at: since_epoch.as_millis() as Millis }
    }

    fn now(&self) -> Millis {
        self.started_at + self.started.elapsed().as_millis() as Millis
    }
}

impl Prepared {
    /// Reads `nodes.conf`, and notes in `settings` whose replica it makes this server.
    pub fn new(settings: &mut Settings) -> anyhow::Result<Self> {
        settings::check(settings)?;
        let (path, clock) = (&settings.cluster_config_file, Clock::start());
        let file = FileLock::take(&RealDisk, path)?;
        let text = match disk::read(&RealDisk, path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            text => text.with_context(|| format!("cannot read {path:?}"))?,
        };
        let port = bus::Port::open(settings).context("the cluster bus cannot start")?;
        let cluster =
            Cluster::load(&text, settings::config(settings, port.number), seed(), clock.now())
                .with_context(|| format!("cannot use the cluster's file {path:?}"))?;

        settings.replicaof =
            cluster.standing().master.map(|it| settings::master_address(it, settings));
        tracing::info!("this is node {} of a cluster", cluster.id());
        Ok(Self { cluster, file, port, clock })
    }

    /// Joins in, with an `engine` that has yet to load its data.
    pub fn start(self, engine: &Arc<Engine>, replication: Arc<Replication>) -> Arc<Node> {
        let Self { cluster, file, port, clock } = self;
        replication.update(|node, _| node.set_name(cluster.id().to_string()));
        let (links, to_drop, to_deliver) = Default::default();
        let node = Arc::new_cyclic(|this| Node {
            engine: engine.clone(),
            replication,
            state: Mutex::new(State { cluster, links, tick_at: 0, to_drop, to_deliver }),
            adopted: Mutex::default(),
            file,
            pulse: bus::Pulse::new(clock.now()),
            clock,
            port,
            this: this.clone(),
            tick_is_sooner: Notify::new(),
            standing_changed: Notify::new(),
            has_given_up: AtomicBool::new(false),
        });
        // Writes the file, so a new node has its id for good before anyone sees it.
        node.update(|_, _| ());
        tokio::spawn(vital(bus::beat(node.clone())));
        node.port.runtime.spawn(vital(bus::run(node.clone())));
        node
    }
}

/// Differs between servers even if they start in the same instant, in containers that are alike.
fn seed() -> u64 {
    std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), SystemTime::now())
}

impl Node {
    /// Passes a client's message on to the other nodes.
    pub fn publish(&self, kind: ChannelKind, channel: &[u8], payload: &[u8]) {
        let (channel, payload) = (Bytes::copy_from_slice(channel), Bytes::copy_from_slice(payload));
        let publication = Publication { is_sharded: kind == ChannelKind::Shard, channel, payload };
        self.update(|cluster, now| cluster.publish(publication, now));
    }

    /// Moves the bus to the addresses of `bind`. Its port stays, whatever becomes of the clients'.
    pub fn listen(&self, settings: &Settings) -> anyhow::Result<()> {
        self.port.listen(settings)
    }

    /// Closes the bus, and waits for its thread to end.
    pub fn stop(&self) {
        self.port.runtime.stop();
    }

    /// Calls the machine, and does what it then asks.
    fn update<R>(&self, call: impl FnOnce(&mut Cluster, Millis) -> R) -> R {
        self.update_state(|state, now| call(&mut state.cluster, now))
    }

    fn update_state<R>(&self, call: impl FnOnce(&mut State, Millis) -> R) -> R {
        let state = &mut *self.state.lock();
        let result = abort_on_panic(|| call(state, self.clock.now()));
        while let Some(action) = state.cluster.poll() {
            abort_on_panic(|| self.carry_out(state, action));
        }
        if state.cluster.tick_at() < state.tick_at {
            state.tick_at = state.cluster.tick_at();
            self.tick_is_sooner.notify_one();
        }
        result
    }

    fn carry_out(&self, state: &mut State, action: Action) {
        match action {
            _ if self.has_given_up.load(Ordering::Relaxed) => {}
            Action::Save => self.save(&state.cluster),
            Action::Adopt => self.standing_changed.notify_one(),
            Action::Consult if self.adopted.lock().is_loaded => {
                self.replication.update(|node, _| state.cluster.consult(node, self.clock.now()));
            }
            Action::Consult => {}
            Action::DropKeys(slots) => {
                state.to_drop = &state.to_drop | &slots;
                self.standing_changed.notify_one();
            }
            Action::Connect(id, address) => {
                let opening = link::connect(address, self.engine.settings());
                state.links.insert(id, link::spawn(self, id, opening));
            }
            Action::Send(ids, message) => {
                let (bytes, limit) =
                    (Bytes::from(message.encode()), settings::queue_limit(&self.engine.settings()));
                for id in ids {
                    if state.links.get(&id).is_some_and(|outbox| !outbox.push(&bytes, limit)) {
                        tracing::warn!(
                            "a bus link is closed, since over {limit} bytes wait for it"
                        );
                        state.links.remove(&id);
                        state.cluster.link_overflowed(id, self.clock.now());
                    }
                }
            }
            Action::Close(id) => _ = state.links.remove(&id),
            Action::Deliver(publication) => state.to_deliver.push(publication),
        }
    }

    fn save(&self, cluster: &Cluster) {
        let path = self.file.path();
        if let Err(error) = disk::replace(&RealDisk, path, cluster.nodes_conf().as_bytes()) {
            // Going on could mean two votes in one epoch. What was acknowledged is in the AOF.
            tracing::error!(
                "stopping, since the cluster's file {path:?} cannot be written: {error}"
            );
            self.has_given_up.store(true, Ordering::Relaxed);
            self.engine.give_up(1);
        }
    }

    fn shared(&self) -> Arc<Self> {
        self.this.upgrade().expect("the bus holds it")
    }
}
