//! The clients that are connected, as other threads see them.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use atomic_waker::AtomicWaker;
use parking_lot::Mutex;
use resp_proto::Protocol;
use store_core::{DbIndex, Millis};

use crate::Engine;
use crate::settings::Settings;
use crate::stats::Count;

/// The other end of a connection.
#[derive(Debug, Clone)]
pub struct Peer {
    pub(crate) address: String,
    pub(crate) local_address: String,
    pub(crate) fd: i32,
    /// Whether it is on this machine.
    pub(crate) is_local: bool,
    pub(crate) is_unix: bool,
}

impl Peer {
    pub fn tcp(address: SocketAddr, local_address: SocketAddr, fd: i32) -> Self {
        Self {
            address: address.to_string(),
            local_address: local_address.to_string(),
            fd,
            is_local: address.ip().to_canonical().is_loopback(),
            is_unix: false,
        }
    }

    pub fn unix(socket: &Path, fd: i32) -> Self {
        let address = format!("{}:0", socket.display());
        Self { local_address: address.clone(), address, fd, is_local: true, is_unix: true }
    }

    /// A caller in the same program, with no socket.
    pub fn in_process() -> Self {
        let address = "in-process:0".to_owned();
        Self { local_address: address.clone(), address, fd: -1, is_local: true, is_unix: false }
    }
}

/// Why a client may not connect. The text is the error reply to send it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("ERR max number of clients reached")]
    TooManyClients,
    /// Client libraries know this error by its first sentence, which is therefore Redis's.
    #[error(
        "DENIED Redis is running in protected mode because protected mode is enabled and no \
         password is set for the default user. Until that changes, only clients on the same \
         machine are served. To let others in, set a password with 'requirepass'; or, on a network \
         that you trust, set 'protected-mode no'. Either works in the config file, as a flag, or \
         through CONFIG SET from the same machine."
    )]
    ProtectedMode,
}

/// What changes as a client works. It is copied out once for each read, not for each command.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Activity {
    pub db: DbIndex,
    pub protocol: Protocol,
    pub no_touch: bool,
    pub no_evict: bool,
    /// An id in the command table.
    pub last_command: Option<usize>,
    pub last_active: Millis,
    pub commands: u64,
    /// How often its input has been served, and how often that included a whole command.
    pub turns: u64,
    pub turns_with_commands: u64,
    pub input_bytes: u64,
    pub output_bytes: u64,
    pub unread_bytes: usize,
    pub unsent_bytes: usize,
    /// No more input is taken until some replies are read.
    pub is_backlog_full: bool,
    /// It waits for the server, so it is not idle.
    pub is_waiting: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Status {
    pub activity: Activity,
    pub name: Vec<u8>,
    pub library_name: Vec<u8>,
    pub library_version: Vec<u8>,
    pub over_soft_limit_since: Option<Millis>,
}

pub(crate) struct ClientHandle {
    pub id: i64,
    pub peer: Peer,
    pub connected_at: Millis,
    /// Take no other lock while holding it.
    pub status: Mutex<Status>,
    is_killed: AtomicBool,
    pub(super) waker: AtomicWaker,
}

impl ClientHandle {
    /// Ends the connection, without its unsent replies. No later command of its own will start.
    pub fn kill(&self) {
        self.is_killed.store(true, Ordering::Relaxed);
        self.waker.wake();
    }

    /// Kills a client that has passed the buffer limit that `count` stands for.
    pub fn kill_for_limit(&self, engine: &Engine, count: Count) {
        if !self.is_killed() {
            let buffer =
                if matches!(count, Count::InputLimitDisconnections) { "query" } else { "output" };
            tracing::warn!(
                "closing client {} ({}): over its {buffer} buffer limit",
                self.id,
                self.peer.address
            );
            engine.stats.local().counts[count] += 1;
            self.kill();
        }
    }

    #[inline]
    pub fn is_killed(&self) -> bool {
        self.is_killed.load(Ordering::Relaxed)
    }
}

#[derive(Default)]
pub(crate) struct Registry(Mutex<Clients>);

#[derive(Default)]
struct Clients {
    last_id: i64,
    by_id: BTreeMap<i64, Arc<ClientHandle>>,
}

impl Registry {
    pub(super) fn admit(
        &self,
        peer: Peer,
        settings: &Settings,
        now: Millis,
    ) -> Result<Arc<ClientHandle>, Refusal> {
        let mut clients = self.0.lock();
        if clients.by_id.len() >= settings.maxclients {
            return Err(Refusal::TooManyClients);
        }
        if settings.protected_mode && settings.requirepass.is_none() && !peer.is_local {
            return Err(Refusal::ProtectedMode);
        }
        clients.last_id += 1;
        let activity = Activity { last_active: now, ..Activity::default() };
        let handle = Arc::new(ClientHandle {
            id: clients.last_id,
            peer,
            connected_at: now,
            status: Mutex::new(Status { activity, ..Status::default() }),
            is_killed: AtomicBool::new(false),
            waker: AtomicWaker::new(),
        });
        clients.by_id.insert(handle.id, handle.clone());
        Ok(handle)
    }

    pub(super) fn remove(&self, id: i64) {
        self.0.lock().by_id.remove(&id);
    }

    /// Every client that has not been killed, oldest first.
    pub fn all(&self) -> Vec<Arc<ClientHandle>> {
        self.0.lock().by_id.values().filter(|client| !client.is_killed()).cloned().collect()
    }
}
