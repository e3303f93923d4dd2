//! Drives a [`replication::Node`]: its sockets, its timer, and the engine's role.
//!
//! [`link`] is a replica's connection to its master, [`feed`] a master's connection to one replica.
//! The node's lock comes after all of the engine's, and is held only to call the node.

mod commands;
mod download;
mod feed;
mod full_sync;
mod link;
mod mark;
mod memo;
mod release;
mod replicator;
mod spool;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use commands::COMMANDS;
use engine::settings::{MasterAddress, ReplicationAck, Settings};
use engine::{Cx, Engine, Role, abort_on_panic};
pub use feed::Applicant;
use mark::Mark;
use memo::MemoFile;
use parking_lot::{Mutex, MutexGuard};
use release::Release;
use replication::in_sync::Service;
use replication::{Action, Address, Config, LinkId, Node, ReplicaId, Standing};
use tokio::runtime::Handle;
use tokio::sync::{Notify, mpsc};
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use crate::config::ConfigFile;
use crate::threads::vital;

const TICK_PERIOD: Duration = Duration::from_millis(100);

/// A server's replication. A handler gets it from [`Cx::replicator`].
///
/// The methods that take a [`Cx`] need [`engine::Scope::All`], which a task gets from [`Self::alone`].
pub struct Replication {
    engine: Arc<Engine>,
    state: Mutex<State>,
    started: Instant,
    runtime: Handle,
    this: std::sync::Weak<Self>,
    /// The node has changed the role by itself, and the engine must follow.
    role_changed: Notify,
    /// Held by a link for its life, so that one has ended before the next asks where to go on.
    link_turn: tokio::sync::Mutex<()>,
}

struct State {
    node: Node,
    /// What the engine was last told.
    role: Role,
    /// How many good replicas a write needs.
    needed_replicas: usize,
    /// Dropping the sender ends the link.
    link: Option<(LinkId, mpsc::UnboundedSender<Vec<u8>>)>,
    feeds: BTreeMap<ReplicaId, Arc<feed::Signals>>,
    release: Release,
    memo: MemoFile,
    mark: Mark,
}

impl Replication {
    /// Attaches to an `engine` that has yet to load its data, and connects once it has.
    pub fn attach(engine: &Arc<Engine>, config_file: Option<Arc<ConfigFile>>) -> Arc<Self> {
        let settings = engine.settings();
        let mut node =
            Node::new(config(&settings), fastrand::u64(..) ^ u64::from(std::process::id()));
        node.begin_loading();
        let state = State {
            node,
            role: Role::default(),
            needed_replicas: needed_replicas(&settings),
            link: None,
            feeds: BTreeMap::new(),
            release: Release::new(),
            memo: MemoFile::new(&settings),
            mark: Mark::new(config_file, &settings),
        };
        let this = Arc::new_cyclic(|this| Self {
            engine: engine.clone(),
            state: Mutex::new(state),
            started: Instant::now(),
            runtime: Handle::current(),
            this: this.clone(),
            role_changed: Notify::new(),
            link_turn: tokio::sync::Mutex::default(),
        });
        engine.attach_replicator(this.clone());
        if let Some(MasterAddress { host, port }) = settings.replicaof.clone() {
            let master = Address { host, port };
            engine.alone(|cx| this.change(cx, |node, now| node.start_as_replica(master, now)));
        }
        this
    }

    /// Holds a master's writes and keeps its offset still, or lets them go on. Following another
    /// master lets them go on too, to be refused.
    pub fn hold_writes(&self, cx: &mut Cx<'_>, is_held: bool) {
        self.change(cx, |node, _| node.hold(is_held));
    }

    /// The role, the offset and the state of the link. Its times are those of [`Self::now`].
    pub fn standing(&self) -> Standing {
        self.state.lock().node.standing(self.now())
    }

    /// The node's time.
    pub fn now(&self) -> Duration {
        self.started.elapsed()
    }

    /// Does `work` while no command runs, without holding up a worker meanwhile.
    pub async fn alone<R: Send + 'static>(
        &self,
        work: impl FnOnce(&Self, &mut Cx<'_>) -> R + Send + 'static,
    ) -> R {
        let this = self.shared();
        blocking(move || this.engine.alone(|cx| work(&this, cx))).await
    }

    fn shared(&self) -> Arc<Self> {
        self.this.upgrade().expect("the engine holds it")
    }

    /// Like [`Self::update`], for a call after which no write may run under the old role.
    pub fn change<R>(&self, cx: &mut Cx<'_>, call: impl FnOnce(&mut Node, Duration) -> R) -> R {
        cx.change_role(|| {
            let (mut state, now) = (self.state.lock(), self.now());
            let result = call(&mut state.node, now);
            state.role = self.carry_out(&mut state, now);
            if state.release.must_abandon {
                tracing::warn!("closing the clients whose writes cannot be made safe");
                MutexGuard::unlocked(&mut state, || self.engine.abandon_unconfirmed());
                state.release = Release::new();
                state.role = self.carry_out(&mut state, now);
            }
            // A new link need not wait for the next tick.
            self.role_changed.notify_one();
            (state.role.clone(), result)
        })
    }

    /// Calls the node, and does what it then asks.
    pub fn update<R>(&self, call: impl FnOnce(&mut Node, Duration) -> R) -> R {
        let (mut state, now) = (self.state.lock(), self.now());
        abort_on_panic(|| {
            let result = call(&mut state.node, now);
            if self.is_engine_behind(&mut state, now) {
                self.role_changed.notify_one();
            }
            result
        })
    }

    fn is_engine_behind(&self, state: &mut State, now: Duration) -> bool {
        self.carry_out(state, now) != state.role || state.release.must_abandon
    }

    /// Gives the role that the engine should have.
    fn carry_out(&self, state: &mut State, now: Duration) -> Role {
        if !state.node.is_loading() {
            let memo = state.node.memo();
            if state.memo.keep(memo, &self.engine) {
                state.mark.keep(memo.is_bound);
            }
        }
        self.act(state);
        state.release.review(&state.node, &self.engine);
        let Standing {
            master, is_link_up, good_replicas, wants_writes, holds_writes, service, ..
        } = state.node.standing(now);
        let lacks_replicas = master.is_none() && good_replicas < state.needed_replicas;
        self.engine.note_links(master.is_some() && !is_link_up, lacks_replicas);
        // Until its successor has taken over, a master makes writers wait rather than fail.
        let master = master.filter(|_| !holds_writes);
        let master = master.map(|Address { host, port }| MasterAddress { host, port });
        let (is_taking_over, is_fenced) =
            (service == Service::Starting, service == Service::Closed);
        Role { master, feeds_replicas: wants_writes, holds_writes, is_taking_over, is_fenced }
    }

    #[inline]
    fn act(&self, state: &mut State) {
        while let Some(action) = state.node.poll() {
            match action {
                Action::Connect(id, master) => {
                    let (sender, outbox) = mpsc::unbounded_channel();
                    state.link = Some((id, sender));
                    self.runtime.spawn(vital(link::run(self.shared(), id, master, outbox)));
                }
                Action::Send(id, bytes) => {
                    let link = state.link.as_ref().filter(|(current, _)| *current == id);
                    link.map(|(_, sender)| sender.send(bytes));
                }
                Action::Disconnect(id) => _ = state.link.take_if(|(current, _)| *current == id),
                Action::Feed(id) => _ = state.feeds.get(&id).inspect(|it| it.more.notify_one()),
                Action::Drop(id) => _ = state.feeds.get(&id).inspect(|it| it.dropped.notify_one()),
            }
        }
    }

    async fn tick(self: Arc<Self>) {
        loop {
            let position = self.engine.last_position();
            self.state.lock().memo.note_position(position);
            self.update(Node::tick);
            // After the last bookmark the offset must stay as it is.
            self.engine.while_serving(|| self.update(Node::ping_if_due));
            let is_behind = self.is_engine_behind(&mut self.state.lock(), self.now());
            if is_behind {
                self.alone(|this, cx| this.change(cx, |_, _| ())).await;
            }
            _ = timeout(TICK_PERIOD, self.role_changed.notified()).await;
        }
    }
}

async fn blocking<R: Send + 'static>(work: impl FnOnce() -> R + Send + 'static) -> R {
    match spawn_blocking(work).await {
        Ok(result) => result,
        // The process is on its way out.
        Err(_) => std::future::pending().await,
    }
}

fn needed_replicas(settings: &Settings) -> usize {
    if settings.min_replicas_max_lag == 0 { 0 } else { settings.min_replicas_to_write }
}

fn config(settings: &Settings) -> Config {
    let seconds = |count: u32| Duration::from_secs(count.into());
    let unless_zero = |count: usize| Some(count as u64).filter(|&count| count > 0);
    let limit = settings.client_output_buffer_limit.replica;
    let user = settings.masteruser.iter().filter(|_| settings.masterauth.is_some());
    Config {
        backlog_bytes: settings.repl_backlog_size as u64,
        backlog_ttl: unless_zero(settings.repl_backlog_ttl).map(Duration::from_secs),
        timeout: seconds(settings.repl_timeout),
        ping_period: seconds(settings.repl_ping_replica_period),
        max_lag: seconds(settings.min_replicas_max_lag),
        hard_limit_bytes: unless_zero(limit.hard),
        soft_limit: unless_zero(limit.soft).map(|bytes| (bytes, seconds(limit.soft_seconds))),
        credentials: user.chain(&settings.masterauth).map(|it| it.as_bytes().to_vec()).collect(),
        announced_host: settings.replica_announce_ip.clone(),
        announced_port: match settings.replica_announce_port {
            0 => settings.replication_port(),
            port => port,
        },
        priority: settings.replica_priority,
        is_announced: settings.replica_announced,
        is_read_only: settings.replica_read_only,
        is_async: settings.replication_ack == ReplicationAck::Async,
        is_promotable: match settings.cluster_enabled {
            true => !settings.cluster_replica_no_failover,
            false => settings.replica_priority != 0,
        },
    }
}
