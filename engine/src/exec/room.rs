//! Room under `maxmemory`: when a command waits for eviction, and when it is refused.
//!
//! Eviction needs other keys' shards, so it comes between runs. A command that adds data and finds
//! memory over the limit is postponed, which ends its run, and comes back with a verdict.

use store_core::ShardId;
use store_core::eviction::{Evictor, Victim};

use super::{Cx, Event};
use crate::client::Hold;
use crate::eviction::{self, Outcome};
use crate::signal::NotifyOnDrop;
use crate::{CmdError, Scope};

/// What is known of the memory for the command that is next, or is running.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Room {
    Unasked,
    Wanted,
    /// It runs, whatever it and other threads have allocated since.
    Granted,
    /// Nothing could be evicted for it.
    Lacking,
}

impl Cx<'_> {
    #[inline(always)]
    pub(super) fn is_over_limit(&self) -> bool {
        let limit = self.settings.maxmemory;
        limit > 0
            && self.engine.host.used_memory() > limit.max(self.engine.eviction.allowance())
            && !self.leaves_eviction_to_master()
    }

    pub(crate) fn leaves_eviction_to_master(&self) -> bool {
        self.engine.is_replica() && self.settings.replica_ignore_maxmemory
    }

    /// Whether the running command found memory over the limit, and nothing to evict.
    #[inline(always)]
    pub(super) fn is_out_of_memory(&self) -> bool {
        self.room == Room::Lacking
    }

    /// Postpones the command until eviction has had a turn, unless it has had one.
    #[cold]
    pub(super) fn ask_for_room(&mut self) -> Result<(), CmdError> {
        // Beside a slow script nothing can be evicted, and nothing is written either.
        if self.room == Room::Unasked && self.busy_with.is_none() {
            self.room = Room::Wanted;
            return Err(CmdError::POSTPONED);
        }
        Ok(())
    }

    /// Evicts if that is due, before a run of that `scope`. Says whether the run may start.
    #[inline(never)]
    pub(super) fn make_room(&mut self, scope: Scope) -> bool {
        let engine = self.engine;
        let is_wanted = std::mem::replace(&mut self.room, Room::Unasked) == Room::Wanted;
        if !is_wanted
            && (scope == Scope::None || engine.eviction.is_stuck() || !self.is_over_limit())
        {
            return true;
        }
        let slice = |_: &mut Self| engine.walk_inside_gate(eviction::slice);
        let Some(outcome) = self.inside_gate(Scope::Walk, slice) else { return false };
        self.room = match outcome {
            _ if !is_wanted => return true,
            Outcome::Exhausted => Room::Lacking,
            Outcome::OutOfTime | Outcome::Freeing if self.is_over_limit() => {
                match engine.keyspace.reclaimer().is_busy() {
                    true => self.wait_until_freed(),
                    // A pause that is already over: the client gives way, and is served again.
                    false => self.client.hold = Some(Hold::Pause(self.now())),
                }
                return false;
            }
            _ => Room::Granted,
        };
        true
    }

    /// Holds the client, and its replies, until all that waits to be freed has been.
    fn wait_until_freed(&mut self) {
        let freed = NotifyOnDrop::default();
        self.client.wait_for(freed.listen());
        self.engine.keyspace.reclaimer().drop_when_caught_up(freed);
    }

    /// Evicts the victims that are next and in `shard`, until about that many `bytes` are free.
    pub(crate) fn evict_from(&mut self, shard: ShardId, evictor: &mut Evictor, mut bytes: usize) {
        let keyspace = &self.engine.keyspace;
        self.access.lock_shard(shard);
        while bytes > 0
            && let Some(Victim { db, entry, bytes: freed }) = evictor.evict(&mut self.access, shard)
        {
            self.recorder.record_evicted(self.engine, db, entry.key());
            self.announce(db, keyspace.key(entry.key()), Event::Evicted, std::iter::empty());
            keyspace.dispose(entry);
            bytes = bytes.saturating_sub(freed.unwrap_or(bytes));
        }
        self.release();
    }
}
