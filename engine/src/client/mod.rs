//! Clients: the state of each, what other threads can see of it, and the session that drives it.

mod budget;
mod handle;
mod held;
mod mailbox;
mod names;
mod peer;
mod registry;
mod session;
mod stranger;
#[cfg(test)]
mod tests;
mod timeouts;
mod transaction;
mod waiter;

use std::any::Any;
use std::sync::Arc;

use event_listener::EventListener;
pub(crate) use handle::{Activity, ClientHandle, Link};
pub(crate) use mailbox::OutputClass;
pub(crate) use names::{Names, name_bytes};
pub use peer::Peer;
pub use registry::Refusal;
pub(crate) use registry::Registry;
use resp_proto::ReplyBuf;
pub use session::{Next, Progress, Session, Wait};
use store_core::Millis;
use transaction::Transaction;
pub(crate) use transaction::Watched;
pub(crate) use waiter::{Need, Place, Terms, Waiter};

use crate::Engine;
use crate::acl::Login;
use crate::exec::Errand;
use crate::journal::{Dependency, Position};
use crate::persistence::Save;
use crate::pubsub::Subscriptions;

/// What `CLIENT REPLY` has asked for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ReplyMode {
    On,
    Off,
    /// Drop the reply of the running command, and of the one after it.
    SkipNext,
    /// Drop the reply of the running command.
    Skip,
}

impl ReplyMode {
    /// Moves on past a command.
    pub fn advance(&mut self) {
        *self = match *self {
            Self::SkipNext => Self::Skip,
            Self::Skip => Self::On,
            lasting => lasting,
        };
    }
}

/// Why a client's next command cannot run yet.
pub(crate) enum Hold {
    /// Until this fires, no reply is sent either.
    Event(EventListener),
    /// Its last command is blocked.
    Keys(Arc<Waiter>),
    /// `CLIENT PAUSE` holds it until this time, at the most.
    Pause(Millis),
}

/// The state of one client, which only its own commands change.
pub(crate) struct Client {
    pub handle: Arc<ClientHandle>,
    /// The part that others see, as of the last [`Self::publish`].
    pub activity: Activity,
    pub login: Login,
    pub reply_mode: ReplyMode,
    /// The connection ends once the replies so far are sent.
    pub is_closing: bool,
    pub transaction: Transaction,
    pub subscriptions: Subscriptions,
    /// Those that it tracks keys by.
    pub prefixes: Names,
    pub hold: Option<Hold>,
    /// What its postponed `SAVE` has started.
    pub awaited_save: Option<Arc<Save>>,
    /// What another thread is doing for its postponed command.
    pub errand: Option<Errand>,
    pub depends: Dependency,
    /// Where its last effect of any kind is.
    pub last_append: Position,
    /// The host's.
    pub attachment: Option<Box<dyn Any + Send + Sync>>,
    /// It has collected mail that `depends` does not cover.
    has_new_mail: bool,
    /// No command runs while more output than this is unsent.
    pause_at_bytes: usize,
}

impl Client {
    /// It may do anything, until it is [given a login](Self::set_login).
    pub fn new(handle: Arc<ClientHandle>) -> Self {
        let activity = handle.status.lock().activity;
        Self {
            handle,
            activity,
            login: Login::default(),
            reply_mode: ReplyMode::On,
            is_closing: false,
            transaction: Transaction::default(),
            subscriptions: Subscriptions::default(),
            prefixes: Names::default(),
            hold: None,
            awaited_save: None,
            errand: None,
            depends: Dependency::default(),
            last_append: Position::default(),
            attachment: None,
            has_new_mail: false,
            pause_at_bytes: usize::MAX,
        }
    }

    pub fn set_login(&mut self, login: Login) {
        self.handle.status.lock().user = login.name();
        self.login = login;
    }

    pub fn wait_for(&mut self, event: EventListener) {
        self.hold = Some(Hold::Event(event));
    }

    /// Whether the next command has to wait, perhaps for ever.
    #[inline]
    pub fn must_pause(&self, out: &ReplyBuf) -> bool {
        let is_ending = self.is_closing | self.handle.is_killed() | out.overflowed();
        is_ending | self.hold.is_some() | (out.len() > self.pause_at_bytes)
    }

    /// Adds what others have posted to the output. Only between replies.
    #[inline(always)]
    pub fn collect_mail(&mut self, out: &mut ReplyBuf) {
        if self.handle.has_mail() {
            self.handle.take_mail(out);
            self.has_new_mail = true;
        }
    }

    /// Makes [`Self::depends`] cover the mail that has been collected, which may tell of any write.
    #[inline]
    pub fn account_for_mail(&mut self, engine: &Engine) {
        if std::mem::take(&mut self.has_new_mail) && engine.journal.is_on() {
            self.depends.wrote = self.depends.wrote.max(self.handle.served_at.get());
            self.depends.seen = engine.journal.position();
        }
    }

    /// Lets other threads see the present activity. It may be killed for what it now holds.
    #[inline]
    pub fn publish(&mut self, engine: &Engine, out: &ReplyBuf) {
        let Transaction { is_open, queue, watched, watched_bytes, .. } = &self.transaction;
        self.activity.queued = is_open.then_some(queue.lengths.len());
        (self.activity.queued_bytes, self.activity.watched) = (queue.size(), watched.len());
        self.activity.names_bytes =
            watched_bytes + self.subscriptions.bytes() + self.prefixes.bytes();
        self.handle.note_collected(out);
        self.handle.status.lock().activity = self.activity;
        engine.charge_client(&self.handle);
    }
}
