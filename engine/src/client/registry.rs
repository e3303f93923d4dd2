//! The clients that are connected, and who may join them.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use store_core::Millis;

use super::budget::Budget;
use super::stranger::LongCommands;
use super::{ClientHandle, Peer};
use crate::settings::Settings;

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
