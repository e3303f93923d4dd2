//! The engine's part in replication. It knows its [`Role`], and nothing of the protocol: that is
//! the business of the host's [`Replicator`].

mod permit;
#[cfg(test)]
mod tests;

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, RwLock};

use crate::conditions::Condition;
use crate::exec::Caller;
use crate::settings::{MasterAddress, Settings};
use crate::stats::Count;
use crate::{CmdError, Cx, Engine, JournalSink, Position};

const DEMOTED: CmdError = CmdError::new(
    "UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)",
);

/// What the engine is to its group. The default is a master on its own.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Role {
    /// Whose replica it is. A replica leaves expiry and eviction to its master.
    pub master: Option<MasterAddress>,
    /// Every write goes to [`Replicator::append`].
    pub feeds_replicas: bool,
    /// Writes wait, and the data holds still, as in a pause.
    pub holds_writes: bool,
    /// Commands on data wait, since it has just become the master.
    pub is_taking_over: bool,
    /// Commands on data are refused, since another master may have replaced it.
    pub is_fenced: bool,
}

/// Where the data came from at start-up.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    /// There was no file.
    Nothing,
    /// An RDB file.
    Rdb,
    /// An AOF that may have been cut short by a crash.
    Aof,
    /// An AOF that is as a clean shutdown left it.
    ClosedAof,
}

/// What the engine asks of the code that speaks to its master and its replicas.
///
/// Its lock comes last of all, so it must not call the engine while it holds that.
pub trait Replicator: Any + Send + Sync {
    /// Like [`JournalSink::append`].
    fn append(&self, commands: &[u8], position: Position);
    /// How many replicas have every write up to `position`: at all, or else `on_disk`. When that
    /// may have risen, it calls [`Engine::review_acks`].
    fn count_holders(&self, position: Position, on_disk: bool) -> usize;
    /// A client has begun to wait for replicas.
    fn request_acks(&self);
    /// Blocks until the replicas have every write, for `patience` at most.
    fn await_replicas(&self, patience: Duration);
    /// The AOF is synced up to `position`.
    fn note_synced(&self, position: Position);
    /// The auxiliary fields that say where in a stream the data stands. No command is running.
    fn bookmark(&self) -> Vec<(&'static str, String)>;
    /// The data has been loaded at start-up, from a file with these auxiliary `fields`.
    fn resume(&self, cx: &mut Cx<'_>, source: Source, fields: &[(Vec<u8>, Vec<u8>)]);
    /// The data has changed in a way that no stream tells of.
    fn forget_history(&self);
    /// These settings are now in force.
    fn configure(&self, settings: &Settings);
    /// The fields of `INFO replication`.
    fn info(&self, settings: &Settings) -> Vec<(String, String)>;
    /// Whether a master's snapshot is on its way to replace the data.
    fn is_in_full_sync(&self) -> bool;
    /// The memory that the stream takes.
    fn memory(&self) -> StreamMemory;
}

/// The bytes of a stream that are in memory.
#[derive(Debug, Clone, Copy, Default)]
pub struct StreamMemory {
    /// For replicas that reconnect.
    pub backlog: usize,
    /// Beyond that, for replicas that are behind. It does not count towards `maxmemory`.
    pub unsent: usize,
}

/// What a [`Replicator`] has `INFO stats` count.
#[derive(Debug, Clone, Copy)]
pub enum SyncCount {
    /// Full syncs served.
    Full,
    /// Replicas that resumed.
    Partial,
    /// Replicas that asked to resume, and could not.
    RefusedPartial,
    /// Bytes from the master.
    BytesReceived,
    /// Bytes to replicas.
    BytesSent,
}

#[derive(Default)]
pub(crate) struct Replication {
    replicator: RwLock<Option<Arc<dyn Replicator>>>,
    role: Mutex<Role>,
}

impl JournalSink for Arc<dyn Replicator> {
    #[inline]
    fn append(&mut self, commands: &[u8], position: Position) {
        Replicator::append(&**self, commands, position);
    }
}

impl Engine {
    /// Lets the engine have a [`Role`]. Call it before the data is loaded.
    ///
    /// # Panics
    /// If the engine has a replicator already.
    pub fn attach_replicator(&self, replicator: Arc<dyn Replicator>) {
        assert!(
            self.replication.replicator.write().replace(replicator).is_none(),
            "an engine has one replicator"
        );
    }

    pub(crate) fn replicator(&self) -> Option<Arc<dyn Replicator>> {
        self.replication.replicator.read().clone()
    }

    /// Lets go of the replicator, since the two hold each other. No more commands may come.
    pub fn detach_replicator(&self) {
        self.replication.replicator.write().take();
    }

    /// Says whether a replica is cut off from its master, and whether a master has fewer good
    /// replicas than `min-replicas-to-write`. It takes no lock.
    pub fn note_links(&self, is_master_down: bool, lacks_replicas: bool) {
        let links =
            [(Condition::MasterDown, is_master_down), (Condition::FewReplicas, lacks_replicas)];
        for (condition, is_on) in links {
            if self.conditions.has(condition) != is_on {
                self.conditions.set(condition, is_on);
            }
        }
    }

    /// Adds to a figure of `INFO stats`.
    pub fn count(&self, what: SyncCount, amount: usize) {
        let count = match what {
            SyncCount::Full => Count::FullSyncs,
            SyncCount::Partial => Count::PartialSyncs,
            SyncCount::RefusedPartial => Count::RefusedPartialSyncs,
            SyncCount::BytesReceived => Count::ReplicationInputBytes,
            SyncCount::BytesSent => Count::ReplicationOutputBytes,
        };
        self.stats.local().counts[count] += amount as u64;
    }

    /// Whether its role lets clients write.
    pub fn is_serving(&self) -> bool {
        !self.conditions.has_any(&[Condition::Replica, Condition::TakingOver, Condition::Fenced])
    }

    #[inline]
    pub(crate) fn is_replica(&self) -> bool {
        self.conditions.has(Condition::Replica)
    }

    pub(crate) fn is_in_full_sync(&self) -> bool {
        self.replicator().is_some_and(|replicator| replicator.is_in_full_sync())
    }

    pub(crate) fn stream_memory(&self) -> StreamMemory {
        self.replicator().map(|replicator| replicator.memory()).unwrap_or_default()
    }

    /// Where the data stands in its stream. The gate is closed.
    pub(crate) fn bookmark(&self) -> Vec<(&'static str, String)> {
        // Whoever goes on from here does not know which database was selected.
        self.journal.select_again();
        self.replicator().map(|replicator| replicator.bookmark()).unwrap_or_default()
    }

    pub(crate) fn forget_history(&self) {
        self.replicator().inspect(|replicator| replicator.forget_history());
    }

    fn release_blocked_clients(&self) {
        for client in self.clients.all() {
            let Some(waiter) = client.status.lock().waiter.clone() else { continue };
            // Its later commands were meant for a master too.
            waiter.settle_and_close(self, DEMOTED);
        }
    }
}

impl Cx<'_> {
    /// The engine's replicator, if it is an `R`.
    pub fn replicator<R: Replicator>(&self) -> Option<Arc<R>> {
        (self.engine.replicator()? as Arc<dyn Any + Send + Sync>).downcast().ok()
    }

    /// Lets `change` decide on a role, and takes that. Needs [`Scope::All`](crate::Scope::All).
    pub fn change_role<R>(&mut self, change: impl FnOnce() -> (Role, R)) -> R {
        if self.caller == Caller::Client {
            // The earlier commands of this run wrote under the old role.
            self.append_to_journal();
        }
        let (engine, (new, result)) = (self.engine, change());
        let old = std::mem::replace(&mut *engine.replication.role.lock(), new.clone());
        if old == new {
            return result;
        }
        let sink = engine.replicator().filter(|_| new.feeds_replicas);
        engine.journal.set_sink(sink.map(|sink| Box::new(sink) as _));
        engine.conditions.set(Condition::Replica, new.master.is_some());
        engine.conditions.set(Condition::TakingOver, new.is_taking_over);
        engine.conditions.set(Condition::Fenced, new.is_fenced);
        engine.hold_writes(new.holds_writes);
        if old.is_taking_over {
            engine.clients.all().iter().for_each(|client| client.nudge());
        }
        if old.master.is_none() && new.master.is_some() {
            engine.release_blocked_clients();
        }
        if new.master != self.settings().replicaof {
            let mut settings = Settings::clone(&engine.settings());
            settings.replicaof = new.master;
            self.replace_settings(settings);
        }
        result
    }
}
