//! The clients that are connected, as other threads see them.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::task::Waker;

use atomic_waker::AtomicWaker;
use parking_lot::Mutex;
use resp_proto::{Protocol, ReplyBuf};
use store_core::{DbIndex, Millis};

use super::budget::Budget;
use super::mailbox::Mailbox;
use super::stranger::LongCommands;
use super::{OutputClass, Waiter};
use crate::Engine;
use crate::journal::Mark;
use crate::routing::Asking;
use crate::settings::Settings;
use crate::stats::Count;
use crate::tracking;

/// The other end of a connection.
#[derive(Debug, Clone)]
pub struct Peer {
    pub(crate) address: String,
    pub(crate) local_address: String,
    pub(crate) fd: i32,
    /// Whether it is on this machine.
    pub(crate) is_local: bool,
    pub(crate) is_unix: bool,
    pub(crate) is_tls: bool,
}

impl Peer {
    /// A client at `address`, on the socket `fd`.
    pub fn tcp(address: SocketAddr, local_address: SocketAddr, fd: i32) -> Self {
        Self {
            address: address.to_string(),
            local_address: local_address.to_string(),
            fd,
            is_local: address.ip().to_canonical().is_loopback(),
            is_unix: false,
            is_tls: false,
        }
    }

    /// Marks it as one that is to be sent to other nodes' TLS ports.
    #[must_use]
    pub fn with_tls(self, is_tls: bool) -> Self {
        Self { is_tls, ..self }
    }

    /// A client of the Unix socket at this path, on the socket `fd`.
    pub fn unix(socket: &Path, fd: i32) -> Self {
        let address = format!("{}:0", socket.display());
        Self { local_address: address.clone(), address, fd, is_unix: true, ..Self::in_process() }
    }

    /// A caller in the same program, with no socket.
    pub fn in_process() -> Self {
        let address = "in-process:0".to_owned();
        Self {
            local_address: address.clone(),
            address,
            fd: -1,
            is_local: true,
            is_unix: false,
            is_tls: false,
        }
    }
}

/// Why a client may not connect. The text is the error reply to send it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// There are `maxclients` already.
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

/// A connection that carries a replication stream, by what is at its other end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Link {
    Master,
    Replica,
}

/// What changes as a client works. It is copied out once for each read, not for each command.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Activity {
    pub db: DbIndex,
    pub protocol: Protocol,
    pub no_touch: bool,
    pub no_evict: bool,
    /// It has given `READONLY`.
    pub reads_replicas: bool,
    pub asking: Asking,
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
    /// The buffer that the host keeps for those, if it has said.
    pub input_buffer_bytes: usize,
    /// No more input is taken until some replies are read.
    pub is_backlog_full: bool,
    /// It waits for the server, so it is not idle.
    pub is_waiting: bool,
    pub is_paused: bool,
    /// How many commands its transaction has, if it has one.
    pub queued: Option<usize>,
    pub queued_bytes: usize,
    pub watched: usize,
    /// The memory that its watches, subscriptions and tracked prefixes take.
    pub names_bytes: usize,
    /// How many it has of each [kind](crate::pubsub::Kind).
    pub subscriptions: [u32; 3],
    pub is_monitor: bool,
    pub link: Option<Link>,
    pub class: OutputClass,
    pub tracking: tracking::Options,
}

#[derive(Default)]
pub(crate) struct Status {
    pub activity: Activity,
    /// Its command that is blocked.
    pub waiter: Option<Arc<Waiter>>,
    /// The name of its user, unless it is the server's own client.
    pub user: Option<Arc<[u8]>>,
    pub name: Vec<u8>,
    pub library_name: Vec<u8>,
    pub library_version: Vec<u8>,
    pub over_soft_limit_since: Option<Millis>,
    /// The shard channels that it has been unsubscribed from, and has yet to forget.
    pub lost_channels: Vec<Box<[u8]>>,
}

pub(crate) struct ClientHandle {
    pub id: i64,
    pub peer: Peer,
    pub connected_at: Millis,
    /// Take no other lock while holding it.
    pub status: Mutex<Status>,
    /// A key that it watches has changed.
    pub is_watch_tripped: AtomicBool,
    /// The client that was to get its invalidations has gone.
    pub is_redirect_broken: AtomicBool,
    /// Whether there are any [`Status::lost_channels`].
    pub has_lost_channels: AtomicBool,
    /// Where the write is that another client last did for it, by serving its blocked command.
    pub served_at: Mark,
    /// The replies so far that depend on a later write must never be sent.
    pub(super) abandoned_after: Mark,
    is_killed: AtomicBool,
    /// It ends once its blocked command has a reply.
    pub is_dismissed: AtomicBool,
    pub(super) is_nudged: AtomicBool,
    has_mail: AtomicBool,
    /// Output that other threads wrote for it. Take no other lock while holding it.
    pub(super) mailbox: Mutex<Mailbox>,
    /// The unsent output that its session has.
    collected_bytes: AtomicUsize,
    /// Its part of the [`Budget`]. Take no other lock while holding it.
    pub(super) charged_bytes: Mutex<usize>,
    pub(super) waker: AtomicWaker,
}

impl ClientHandle {
    fn new(id: i64, peer: Peer, now: Millis) -> Arc<Self> {
        let activity = Activity { last_active: now, ..Activity::default() };
        Arc::new(Self {
            id,
            peer,
            connected_at: now,
            status: Mutex::new(Status { activity, ..Status::default() }),
            is_watch_tripped: AtomicBool::new(false),
            is_redirect_broken: AtomicBool::new(false),
            has_lost_channels: AtomicBool::new(false),
            served_at: Mark::default(),
            abandoned_after: Mark::at_end(),
            is_killed: AtomicBool::new(false),
            is_dismissed: AtomicBool::new(false),
            is_nudged: AtomicBool::new(false),
            has_mail: AtomicBool::new(false),
            mailbox: Mutex::default(),
            collected_bytes: AtomicUsize::new(0),
            charged_bytes: Mutex::new(0),
            waker: AtomicWaker::new(),
        })
    }

    /// Writes to the client. It goes out after the reply that the client is being given, if any.
    #[inline]
    pub fn post<R>(&self, write: impl FnOnce(&mut Mailbox) -> R) -> R {
        let mut mailbox = self.mailbox.lock();
        let result = write(&mut mailbox);
        let had_mail = self.has_mail();
        self.has_mail.store(true, Ordering::Release);
        drop(mailbox);
        if !had_mail {
            self.waker.wake();
        }
        result
    }

    #[inline]
    pub(super) fn has_mail(&self) -> bool {
        self.has_mail.load(Ordering::Acquire)
    }

    #[inline(never)]
    pub(super) fn take_mail(&self, out: &mut ReplyBuf) {
        let mut mailbox = self.mailbox.lock();
        self.has_mail.store(false, Ordering::Relaxed);
        out.append(mailbox.ready());
        self.note_collected(out);
    }

    #[inline]
    pub(super) fn note_collected(&self, out: &ReplyBuf) {
        self.collected_bytes.store(out.len(), Ordering::Relaxed);
    }

    #[inline]
    pub(super) fn collected_bytes(&self) -> usize {
        self.collected_bytes.load(Ordering::Relaxed)
    }

    /// All the output that waits for it, in its session and in its mailbox.
    pub fn unsent_bytes(&self) -> usize {
        let mailbox = self.mailbox.lock();
        mailbox.out.len() + self.collected_bytes()
    }

    /// Makes a client that is blocked or paused look whether it can go on.
    pub fn nudge(&self) {
        self.is_nudged.store(true, Ordering::Release);
        self.waker.wake();
    }

    /// Ends the connection, without its unsent replies. No later command of its own will start.
    pub fn kill(&self) {
        self.mark_killed();
        self.waker.wake();
    }

    pub(super) fn mark_killed(&self) {
        self.is_killed.store(true, Ordering::Relaxed);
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

    /// Whether it is killed. If not, `waker` hears of anything that happens to it.
    #[inline]
    pub fn poll_killed(&self, waker: &Waker) -> bool {
        self.waker.register(waker);
        self.is_killed()
    }

    #[inline]
    pub fn is_killed(&self) -> bool {
        self.is_killed.load(Ordering::Relaxed)
    }
}

pub(crate) struct Registry {
    clients: Mutex<Clients>,
    /// Stands in for a client in the work that none asked for.
    pub nobody: Arc<ClientHandle>,
    pub budget: Budget,
    pub(super) long_commands: LongCommands,
}

impl Registry {
    pub fn new(settings: &Settings) -> Self {
        let nobody = ClientHandle::new(0, Peer::in_process(), Millis::default());
        let (clients, budget, long_commands): (_, Budget, _) = Default::default();
        budget.configure(settings);
        Self { clients, nobody, budget, long_commands }
    }
}

#[derive(Default)]
struct Clients {
    last_id: i64,
    by_id: BTreeMap<i64, Arc<ClientHandle>>,
}

impl Clients {
    fn add(&mut self, peer: Peer, now: Millis) -> Arc<ClientHandle> {
        self.last_id += 1;
        let handle = ClientHandle::new(self.last_id, peer, now);
        self.by_id.insert(handle.id, handle.clone());
        handle
    }
}

impl Registry {
    pub(super) fn admit(
        &self,
        peer: Peer,
        settings: &Settings,
        now: Millis,
    ) -> Result<Arc<ClientHandle>, Refusal> {
        let mut clients = self.clients.lock();
        if clients.by_id.len() >= settings.maxclients {
            return Err(Refusal::TooManyClients);
        }
        if settings.is_protected() && !peer.is_local {
            return Err(Refusal::ProtectedMode);
        }
        Ok(clients.add(peer, now))
    }

    /// Adds a connection that this server has made.
    pub fn enrol(&self, peer: Peer, now: Millis) -> Arc<ClientHandle> {
        self.clients.lock().add(peer, now)
    }

    pub fn remove(&self, id: i64) {
        let removed = self.clients.lock().by_id.remove(&id);
        removed.inspect(|client| self.budget.release(client));
    }

    pub fn get(&self, id: i64) -> Option<Arc<ClientHandle>> {
        self.clients.lock().by_id.get(&id).filter(|client| !client.is_killed()).cloned()
    }

    /// Every client that has not been killed, oldest first.
    pub fn all(&self) -> Vec<Arc<ClientHandle>> {
        self.clients.lock().by_id.values().filter(|client| !client.is_killed()).cloned().collect()
    }
}
