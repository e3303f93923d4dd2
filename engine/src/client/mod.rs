//! Clients: the state of each, what other threads can see of it, and the session that drives it.

mod registry;
mod session;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use event_listener::EventListener;
pub(crate) use registry::{Activity, ClientHandle, Registry};
pub use registry::{Peer, Refusal};
use resp_proto::ReplyBuf;
pub(crate) use session::reply_limit;
pub use session::{Next, Progress, Session, Wait};

use crate::settings::Settings;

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

/// The state of one client, which only its own commands change.
pub(crate) struct Client {
    pub handle: Arc<ClientHandle>,
    /// The part that others see, as of the last [`Self::publish`].
    pub activity: Activity,
    pub is_authenticated: bool,
    pub reply_mode: ReplyMode,
    /// The connection ends once the replies so far are sent.
    pub is_closing: bool,
    /// No reply is sent, and no command runs, until this fires.
    wait: Option<EventListener>,
    /// No command runs while more output than this is unsent.
    pause_at_bytes: usize,
}

impl Client {
    #[inline]
    pub fn must_log_in(&self, settings: &Settings) -> bool {
        !self.is_authenticated && settings.requirepass.is_some()
    }

    pub fn wait_for(&mut self, event: EventListener) {
        self.wait = Some(event);
    }

    /// Whether the next command has to wait, perhaps for ever.
    #[inline]
    pub fn must_pause(&self, out: &ReplyBuf) -> bool {
        let is_ending = self.is_closing | self.handle.is_killed() | out.overflowed();
        is_ending | self.wait.is_some() | (out.len() > self.pause_at_bytes)
    }

    /// Lets other threads see the present activity.
    #[inline]
    pub fn publish(&mut self, out: &ReplyBuf) {
        (self.activity.unsent_bytes, self.activity.protocol) = (out.len(), out.protocol());
        self.handle.status.lock().activity = self.activity;
    }
}
