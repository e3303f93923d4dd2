//! What the engine sees of the server that it runs in, and what that sees of its process.

use std::path::Path;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use engine::acl::Users;
use engine::settings::{LogLevel, Setting, Settings, TlsState};
use engine::{ChannelKind, ClusterNode, CommandTable, Host, InProcess, Milestone};
use rustix::process::{Resource, getrlimit};
use tokio::runtime::Handle;
use tokio::sync::Notify;

use crate::config::{self, ConfigFile};
use crate::{allocator, cluster, connection, listener, sentinel, threads, tls};

/// Descriptors kept for listeners, logs and the runtime.
pub const RESERVED_DESCRIPTORS: u64 = 32;

/// Whoever the process belongs to: our own program, or one that embeds the server. The methods
/// that [`Host`] also has mean the same.
pub trait Owner: Send + Sync {
    fn give_up(&self, status: i32);

    /// Whether it can reach a server that has no socket.
    fn calls_in_process(&self) -> bool {
        false
    }

    fn allocator(&self) -> Option<&dyn engine::Allocator> {
        None
    }

    fn objection(&self, _: &Setting, _: &Settings) -> Option<&'static str> {
        None
    }

    fn set_log_level(&self, _: LogLevel) {}

    fn supervisor(&self) -> Option<&'static str> {
        None
    }

    fn reach(&self, _: Milestone) {}
}

pub struct ServerHost {
    pub owner: Arc<dyn Owner>,
    pub config_file: Option<Arc<ConfigFile>>,
    pub tcp: listener::ClientPorts,
    /// The server has stopped by itself.
    pub shutdown: Notify,
    /// The node holds the engine, which holds this.
    pub cluster: OnceLock<Weak<cluster::Node>>,
    pub sentinel: OnceLock<sentinel::Inbox>,
    runtime: Handle,
    is_counting: bool,
}

impl ServerHost {
    /// Call it among the workers.
    pub fn new(owner: Arc<dyn Owner>, config_file: Option<ConfigFile>) -> Self {
        Self {
            owner,
            config_file: config_file.map(Arc::new),
            tcp: listener::ClientPorts::default(),
            shutdown: Notify::new(),
            cluster: OnceLock::new(),
            sentinel: OnceLock::new(),
            runtime: Handle::current(),
            is_counting: allocator::is_counting(),
        }
    }

    fn cluster(&self) -> Option<Arc<cluster::Node>> {
        self.cluster.get()?.upgrade()
    }
}

/// How many clients the limit on open files leaves room for.
pub fn client_capacity() -> usize {
    let allowed = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    allowed.saturating_sub(RESERVED_DESCRIPTORS).max(1) as usize
}

impl Host for ServerHost {
    fn used_memory(&self) -> usize {
        if self.is_counting { allocator::allocated_bytes() } else { InProcess.used_memory() }
    }

    fn counts_allocations(&self) -> bool {
        self.is_counting
    }

    fn allocator(&self) -> Option<&dyn engine::Allocator> {
        self.owner.allocator()
    }

    fn config_file(&self) -> Option<&Path> {
        self.config_file.as_deref().map(ConfigFile::path)
    }

    fn rewrite_config(&self, settings: &Settings) -> Option<std::io::Result<()>> {
        // In a cluster, whose replica this is belongs in `nodes.conf`.
        let mut settings = settings.clone();
        settings.replicaof.take_if(|_| settings.cluster_enabled);
        Some(self.config_file.as_ref()?.rewrite(&settings, |_| {}))
    }

    fn load_users(
        &self,
        settings: &Settings,
        commands: &CommandTable,
    ) -> Option<Result<Users, String>> {
        Some(config::load_users(settings, commands)?.map_err(|error| error.to_string()))
    }

    fn save_users(&self, settings: &Settings) -> Option<std::io::Result<()>> {
        config::save_users(settings)
    }

    fn is_sentinel(&self) -> bool {
        self.sentinel.get().is_some()
    }

    fn sentinel_info(&self) -> Vec<(String, String)> {
        self.sentinel.get().map(sentinel::Inbox::info).unwrap_or_default()
    }

    fn client_capacity(&self) -> usize {
        client_capacity()
    }

    fn has_hung_up(&self, fd: i32) -> bool {
        connection::has_hung_up(fd)
    }

    fn listen(&self, settings: &Settings) -> bool {
        // The command may have come from a thread of an embedding program.
        let _among_the_workers = self.runtime.enter();
        self.tcp
            .replace(settings)
            .and_then(|()| self.cluster().map_or(Ok(()), |node| node.listen(settings)))
            .inspect_err(|error| tracing::warn!("{error:#}"))
            .is_ok()
    }

    fn objection(&self, setting: &Setting, settings: &Settings) -> Option<&'static str> {
        self.owner.objection(setting, settings)
    }

    fn load_tls(&self, settings: &Settings) -> Option<TlsState> {
        tls::load(settings).inspect_err(|error| tracing::warn!("{error:#}")).ok()?
    }

    fn settings_changed(&self, settings: &Settings) {
        self.owner.set_log_level(settings.loglevel);
    }

    fn hand_over_thread(&self) {
        // The worker goes to another thread, unless that is too slow to pick it up meanwhile.
        threads::block_in_place(|| std::thread::sleep(Duration::from_millis(1)));
    }

    fn connect(
        &self,
        host: &str,
        port: u16,
        timeout: Duration,
        settings: &Settings,
    ) -> std::io::Result<Box<dyn engine::Stream>> {
        Ok(Box::new(crate::outbound::Blocking::connect(host, port, timeout, settings)?))
    }

    fn cluster_node(&self) -> Option<Arc<dyn ClusterNode>> {
        Some(self.cluster()?)
    }

    fn published(&self, kind: ChannelKind, channel: &[u8], payload: &[u8]) {
        self.cluster().inspect(|node| node.publish(kind, channel, payload));
    }

    fn shut_down(&self) -> bool {
        self.shutdown.notify_one();
        true
    }

    fn give_up(&self, status: i32) {
        self.owner.give_up(status);
        self.shutdown.notify_one();
    }

    fn supervisor(&self) -> Option<&'static str> {
        self.owner.supervisor()
    }

    fn reach(&self, milestone: Milestone) {
        self.owner.reach(milestone);
    }
}
