//! Clients without a socket. The server can take their sessions away, so one that outlives it keeps
//! neither its memory nor its files.

use std::sync::{Arc, Weak};
use std::time::Duration;

use engine::{Engine, Peer, Session};
use parking_lot::Mutex;
use resp_proto::Frame;

type Slot = Mutex<Option<Session>>;

/// A connection with no socket. Its commands run on the calling thread, under the same rules as any
/// client's: they need the password, reach the AOF and the replicas, and can block.
pub struct Client(Arc<Slot>);

/// Why a command gave no value.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum CallError {
    /// The server's error, whose first word is its code.
    #[error("{0}")]
    Reply(String),
    /// No reply came: the client is closed, the server has stopped, or replies are turned off.
    #[error("the server gave no reply")]
    NoReply,
}

impl Client {
    /// Runs one command, and blocks the thread for as long as that waits. If pushes are pending, the
    /// first of them comes instead of the reply, and [`Self::receive`] gives the rest.
    pub fn call(&mut self, words: &[impl AsRef<[u8]>]) -> Result<Frame, CallError> {
        if words.is_empty() {
            return Err(CallError::Reply("ERR a command needs a name".into()));
        }
        match self.0.lock().as_mut().and_then(|session| session.call(words)) {
            Some(Frame::Error(text)) => {
                Err(CallError::Reply(String::from_utf8_lossy(&text).into()))
            }
            reply => reply.ok_or(CallError::NoReply),
        }
    }

    /// Waits up to `patience` for a message or another push. There is none once the client is closed.
    pub fn receive(&mut self, patience: Duration) -> Option<Frame> {
        self.0.lock().as_mut()?.receive(patience)
    }
}

impl std::fmt::Debug for Client {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Client").finish_non_exhaustive()
    }
}

/// A server's [`Client`]s.
#[derive(Default)]
pub(super) struct Sessions(Mutex<Option<Open>>);

struct Open {
    engine: Arc<Engine>,
    slots: Vec<Weak<Slot>>,
}

impl Sessions {
    pub fn open(&self, engine: Arc<Engine>) {
        *self.0.lock() = Some(Open { engine, slots: Vec::new() });
    }

    pub fn connect(&self) -> Result<Client, CallError> {
        let mut open = self.0.lock();
        let Open { engine, slots } = open.as_mut().ok_or(CallError::NoReply)?;
        let session = engine.connect(Peer::in_process());
        let session = session.map_err(|refusal| CallError::Reply(refusal.to_string()))?;
        let slot = Arc::new(Mutex::new(Some(session)));
        slots.retain(|slot| slot.strong_count() > 0);
        slots.push(Arc::downgrade(&slot));
        Ok(Client(slot))
    }

    /// Waits for the calls that are running, and drops every session.
    pub fn close(&self) {
        let Some(Open { engine, slots }) = self.0.lock().take() else { return };
        // One may have connected since the engine was closed, and be waiting for a message.
        engine.close();
        slots.iter().filter_map(Weak::upgrade).for_each(|slot| *slot.lock() = None);
    }
}
