//! The unusual states of a server, in one word, so that a command rules them all out at once.

use std::sync::atomic::{AtomicU32, Ordering};

/// A state in which commands need more checks.
#[derive(Debug, Clone, Copy)]
pub enum Condition {
    /// A failover holds writes, or `CLIENT PAUSE` was given and may not have run out.
    Paused,
    /// `notify-keyspace-events` asks for something.
    Notifying,
    /// A client has `CLIENT TRACKING` on.
    Tracking,
    /// A client has given `MONITOR`.
    Monitored,
    /// `HOTKEYS START` has been given.
    HotKeys,
    /// A script has run for longer than `busy-reply-threshold`.
    Busy,
    /// The data is still being loaded.
    Loading,
    /// A snapshot is running, and writers may have to wait for it.
    Snapshotting,
    /// The last background save failed.
    SaveFailed,
    /// The AOF cannot be written.
    AofFailing,
    /// The server is a replica.
    Replica,
    /// It is a replica, and is not following its master's stream.
    MasterDown,
    /// It is a master, with fewer good replicas than `min-replicas-to-write`.
    FewReplicas,
    /// It is a master that has just been appointed, and may not serve data yet.
    TakingOver,
    /// It is a master that cannot make writes safe, and serves no data.
    Fenced,
    /// The server has shut down, and only waits for its process to end.
    Stopped,
    /// It has stopped, its process goes on, and its data is being thrown away.
    Closed,
}

const OBSERVED: u32 = 1 << Condition::Notifying as u32
    | 1 << Condition::Tracking as u32
    | 1 << Condition::Monitored as u32
    | 1 << Condition::HotKeys as u32;

#[derive(Default)]
pub struct Conditions(AtomicU32);

impl Conditions {
    /// Whether a command may have to be refused or put off.
    #[inline]
    pub fn any(&self) -> bool {
        self.0.load(Ordering::Acquire) & !OBSERVED != 0
    }

    /// Whether anyone is to be told what commands do.
    #[inline]
    pub fn is_observed(&self) -> bool {
        self.0.load(Ordering::Acquire) & OBSERVED != 0
    }

    #[inline]
    pub fn has(&self, condition: Condition) -> bool {
        self.0.load(Ordering::Acquire) & 1 << condition as u32 != 0
    }

    pub fn has_any(&self, conditions: &[Condition]) -> bool {
        conditions.iter().any(|&condition| self.has(condition))
    }

    pub fn set(&self, condition: Condition, is_on: bool) {
        match is_on {
            true => self.0.fetch_or(1 << condition as u32, Ordering::AcqRel),
            false => self.0.fetch_and(!(1 << condition as u32), Ordering::AcqRel),
        };
    }
}
