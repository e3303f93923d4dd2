//! How far the journal is safe, and so which replies may leave.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::Waker;

use crossbeam_utils::atomic::AtomicCell;
use event_listener::Event;
use parking_lot::Mutex;

use super::Position;
use crate::client::Waiter;

/// How far some stage has got.
#[derive(Default)]
pub struct Mark(AtomicU64);

impl Mark {
    pub fn at_end() -> Self {
        Self(Position::END.0.into())
    }

    #[inline]
    pub fn get(&self) -> Position {
        Position(self.0.load(Ordering::Acquire))
    }

    #[inline]
    pub fn set(&self, position: Position) {
        self.0.store(position.0, Ordering::Release);
    }

    #[inline]
    pub fn replace(&self, position: Position) -> Position {
        Position(self.0.swap(position.0, Ordering::AcqRel))
    }

    pub fn lower(&self, position: Position) {
        self.0.fetch_min(position.0, Ordering::AcqRel);
    }

    pub fn raise(&self, position: Position) {
        self.0.fetch_max(position.0, Ordering::AcqRel);
    }
}

/// What a reply says about the AOF.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Promise {
    /// There is no AOF, or not a whole one yet.
    Nothing,
    /// The write outlives the process.
    Written,
    /// The write outlives a power cut.
    Synced,
}

/// What a client's replies so far rest on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Dependency {
    /// The last write that they may show.
    pub seen: Position,
    /// The last write that they acknowledge. It is never after `seen`.
    pub wrote: Position,
}

/// Whether a reply may leave.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Safe,
    /// Not until the AOF has caught up, which the client may see to.
    NeedsAof,
    /// Not until an AOF that is failing has taken it.
    NeedsRepair,
    /// Not until the replicas have it.
    NeedsReplicas,
}

pub struct Safety {
    pub written: Mark,
    pub synced: Mark,
    /// How far the replicas that replies wait for have got.
    pub confirmed: Mark,
    pub promise: AtomicCell<Promise>,
    /// Fires after any change in the AOF that may let a reply leave.
    pub changed: Event,
    /// The clients that wait for `confirmed`, by how far it must get and by their ids. Many
    /// acknowledgements may be on their way, and each is to wake only those that it frees.
    unconfirmed: Mutex<BTreeMap<(Position, i64), Waker>>,
    /// The clients in `WAIT` and `WAITAOF`, by ticket.
    pub(super) waiters: Mutex<BTreeMap<u64, Arc<Waiter>>>,
}

impl Default for Safety {
    fn default() -> Self {
        Self {
            written: Mark::default(),
            synced: Mark::default(),
            confirmed: Mark::at_end(),
            promise: Promise::Nothing.into(),
            changed: Event::new(),
            unconfirmed: Mutex::default(),
            waiters: Mutex::default(),
        }
    }
}

impl Safety {
    /// How far the AOF keeps its promise.
    #[inline]
    pub fn in_aof(&self) -> Position {
        match self.promise.load() {
            Promise::Nothing => Position::END,
            Promise::Written => self.written.get(),
            Promise::Synced => self.synced.get(),
        }
    }

    /// How far the AOF is synced, if there is one.
    pub fn synced_position(&self) -> Option<Position> {
        (self.promise.load() != Promise::Nothing).then(|| self.synced.get())
    }

    #[inline]
    pub fn judge(&self, replies: Dependency, is_failing: bool) -> Verdict {
        let in_aof = self.in_aof();
        // Reads do not wait for a disk that may never come back. Writes must.
        if replies.seen > in_aof && !is_failing {
            Verdict::NeedsAof
        } else if replies.wrote > in_aof {
            Verdict::NeedsRepair
        } else if replies.seen > self.confirmed.get() {
            Verdict::NeedsReplicas
        } else {
            Verdict::Safe
        }
    }

    /// Has the client woken once `position` is confirmed. Says no if it is already.
    pub fn await_replicas(&self, position: Position, client: i64, waker: &Waker) -> bool {
        let mut unconfirmed = self.unconfirmed.lock();
        let must_wait = position > self.confirmed.get();
        if must_wait {
            unconfirmed.insert((position, client), waker.clone());
        }
        must_wait
    }

    /// Says how far the replicas have got.
    pub fn confirm(&self, position: Position) {
        if self.confirmed.replace(position) < position {
            let mut unconfirmed = self.unconfirmed.lock();
            let later = unconfirmed.split_off(&(position, i64::MAX));
            let freed = std::mem::replace(&mut *unconfirmed, later);
            drop(unconfirmed);
            freed.into_values().for_each(Waker::wake);
        }
    }

    /// Makes every client that holds replies for the AOF look again.
    pub fn announce(&self) {
        self.changed.notify(usize::MAX);
    }
}
