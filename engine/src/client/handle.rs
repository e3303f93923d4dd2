//! What other threads can see of a client, and do to it.

use super::Peer;
use super::mailbox::Mailbox;
use super::{OutputClass, Waiter};
use crate::Engine;
use crate::journal::Mark;
use crate::routing::Asking;
use crate::stats::Count;
use crate::tracking;
use atomic_waker::AtomicWaker;
use parking_lot::Mutex;
use resp_proto::{Protocol, ReplyBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::task::Waker;
use store_core::{DbIndex, Millis};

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
    /// Its part of the [`Budget`](super::budget::Budget). Take no other lock while holding it.
    pub(super) charged_bytes: Mutex<usize>,
    pub(super) waker: AtomicWaker,
}

impl ClientHandle {
    pub(super) fn new(id: i64, peer: Peer, now: Millis) -> Arc<Self> {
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
