//! How far the journal is safe, and so which replies may leave.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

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
    /// Not until [`Safety::changed`] has fired.
    Wait,
}

pub struct Safety {
    pub written: Mark,
    pub synced: Mark,
    /// How far the replicas that replies wait for have got.
    pub confirmed: Mark,
    pub promise: AtomicCell<Promise>,
    /// Fires after any change that may let a reply leave.
    pub changed: Event,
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
        } else if replies.wrote > in_aof || replies.seen > self.confirmed.get() {
            Verdict::Wait
        } else {
            Verdict::Safe
        }
    }

    /// Makes every client that holds replies look again.
    pub fn announce(&self) {
        self.changed.notify(usize::MAX);
    }
}
