//! The journal: the effect of every write, in one order, as commands that redo it anywhere and at
//! any time. It feeds the AOF and the replicas. With neither, nothing is encoded.

mod acks;
mod effects;
mod safety;
#[cfg(test)]
mod tests;

use std::ops::BitOr;
use std::sync::atomic::{AtomicBool, Ordering};

pub(crate) use acks::{AckGoal, NEEDS_AOF};
use crossbeam_utils::CachePadded;
pub use effects::EffectWord;
pub(crate) use effects::{Effects, write_effect};
use parking_lot::Mutex;
use resp_proto::write_command;
pub(crate) use safety::{Dependency, Mark, Promise, Safety, Verdict};
use store_core::DbIndex;

/// A place in the journal: how many appends it had had by then. It is not an offset in any
/// destination's bytes, since those differ.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position(pub u64);

impl Position {
    /// After every position that there will be.
    pub const END: Self = Self(u64::MAX);
}

/// Where an effect goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Destinations {
    /// To the append-only file.
    pub aof: bool,
    /// To the replicas.
    pub replicas: bool,
}

impl Destinations {
    /// Everywhere, as usual.
    pub const ALL: Self = Self { aof: true, replicas: true };
    /// Nowhere.
    pub const NONE: Self = Self { aof: false, replicas: false };
}

impl Default for Destinations {
    fn default() -> Self {
        Self::ALL
    }
}

impl BitOr for Destinations {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self { aof: self.aof | other.aof, replicas: self.replicas | other.replicas }
    }
}

/// Takes the part of the journal that is for replicas.
pub trait JournalSink: Send {
    /// Takes whole commands in RESP. Several calls in a row may have the same `position`. The writer
    /// still holds its locks, so this must be quick.
    fn append(&mut self, commands: &[u8], position: Position);
}

#[derive(Default)]
pub(crate) struct Journal {
    /// Changes only under the exclusive gate, so it holds still through a run of commands.
    is_on: AtomicBool,
    has_sink: AtomicBool,
    tail: CachePadded<Mutex<Tail>>,
    pub safety: Safety,
}

#[derive(Default)]
struct Tail {
    position: Position,
    /// What the AOF has yet to take.
    aof: Option<Feed<Vec<u8>>>,
    replicas: Option<Feed<Box<dyn JournalSink>>>,
    /// Nothing more goes anywhere.
    is_sealed: bool,
}

/// A destination, and the database that its stream has selected.
struct Feed<S> {
    sink: S,
    db: Option<DbIndex>,
}

impl<S> Feed<S> {
    fn new(sink: S) -> Self {
        Self { sink, db: None }
    }

    #[inline]
    fn send(&mut self, db: Option<DbIndex>, commands: &[u8], put: impl Fn(&mut S, &[u8])) {
        if let Some(db) = db
            && self.db.replace(db) != Some(db)
        {
            let mut select = Vec::with_capacity(40);
            write_command(&mut select, &["SELECT", itoa::Buffer::new().format(db)]);
            put(&mut self.sink, &select);
        }
        put(&mut self.sink, commands);
    }
}

impl Journal {
    #[inline]
    pub fn is_on(&self) -> bool {
        self.is_on.load(Ordering::Relaxed)
    }

    #[inline]
    pub fn has_sink(&self) -> bool {
        self.has_sink.load(Ordering::Relaxed)
    }

    /// The position of the last append.
    pub fn position(&self) -> Position {
        self.tail.lock().position
    }

    /// Moves `effects` to the journal: the one step that writers on different shards share.
    pub fn append(&self, effects: &mut Effects) -> Position {
        let Tail { position, aof, replicas, is_sealed } = &mut *self.tail.lock();
        position.0 += 1;
        effects.drain(|route, commands| {
            if let Some(feed) = aof.as_mut().filter(|_| route.to.aof && !*is_sealed) {
                feed.send(route.db, commands, Vec::extend_from_slice);
            }
            if let Some(feed) = replicas.as_mut().filter(|_| route.to.replicas) {
                feed.send(route.db, commands, |sink, bytes| sink.append(bytes, *position));
            }
        });
        *position
    }

    /// Needs the gate alone.
    pub fn set_sink(&self, sink: Option<Box<dyn JournalSink>>) {
        self.reconnect(|tail| tail.replicas = sink.filter(|_| !tail.is_sealed).map(Feed::new));
    }

    /// Throws away all later effects, and lets go of the sink.
    pub fn seal(&self) {
        let tail = &mut *self.tail.lock();
        (tail.is_sealed, tail.replicas) = (true, None);
    }

    /// Makes the next effect for replicas select its database.
    pub fn select_again(&self) {
        self.tail.lock().replicas.iter_mut().for_each(|feed| feed.db = None);
    }

    /// Starts the AOF's stream anew, or ends it. Gives what was not taken of the old one. Needs the
    /// gate alone.
    pub fn restart_aof_feed(&self, is_on: bool) -> Vec<u8> {
        let new = is_on.then(|| Feed::new(Vec::new()));
        let old = self.reconnect(|tail| std::mem::replace(&mut tail.aof, new));
        old.map(|feed| feed.sink).unwrap_or_default()
    }

    fn reconnect<R>(&self, change: impl FnOnce(&mut Tail) -> R) -> R {
        let mut tail = self.tail.lock();
        let result = change(&mut tail);
        self.is_on.store(tail.aof.is_some() || tail.replicas.is_some(), Ordering::Relaxed);
        self.has_sink.store(tail.replicas.is_some(), Ordering::Relaxed);
        result
    }

    /// Exchanges an empty `buffer` for what the AOF has yet to take, and says how far that goes.
    pub fn take_for_aof(&self, buffer: &mut Vec<u8>) -> Option<Position> {
        let tail = &mut *self.tail.lock();
        std::mem::swap(&mut tail.aof.as_mut()?.sink, buffer);
        Some(tail.position)
    }

    /// How much the AOF has yet to take.
    pub fn bytes_for_aof(&self) -> usize {
        self.tail.lock().aof.as_ref().map_or(0, |feed| feed.sink.len())
    }
}
