//! Where writers leave old state for the snapshot, and the account of what that retains.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use crossbeam_utils::CachePadded;
use parking_lot::Mutex;

use super::Saved;
use crate::DbIndex;
use crate::table::Table;

/// While one value is being written out, writers may retain this fraction of what is written.
const PACE_DIVISOR: usize = 32;

/// One key's old state.
pub struct Handed {
    pub db: DbIndex,
    pub saved: Saved,
    /// What it was charged to the account.
    pub retained_bytes: usize,
}

/// A keyspace has one, which serves each of its snapshots in turn.
#[derive(Default)]
pub struct Handover {
    /// Odd while a snapshot runs. It changes only under the inbox's lock.
    epoch: AtomicU64,
    cap_bytes: AtomicUsize,
    retained_bytes: CachePadded<AtomicUsize>,
    /// Flushed tables that the snapshot has yet to finish.
    pub adopted_tables: AtomicUsize,
    inbox: CachePadded<Mutex<Inbox>>,
}

#[derive(Default)]
struct Inbox {
    entries: VecDeque<Handed>,
    tables: Vec<Table>,
}

/// The writers' side.
impl Handover {
    /// Whether the snapshot of `epoch` is still running.
    #[inline]
    pub fn is_open(&self, epoch: u64) -> bool {
        self.epoch.load(Relaxed) == epoch
    }

    #[inline]
    pub fn is_running(&self) -> bool {
        self.epoch.load(Relaxed) % 2 == 1
    }

    #[inline]
    pub fn is_behind(&self) -> bool {
        self.is_running() && self.retained_bytes.load(Relaxed) > self.cap_bytes.load(Relaxed)
    }

    pub fn retained_bytes(&self) -> usize {
        if self.is_running() { self.retained_bytes.load(Relaxed) } else { 0 }
    }

    pub fn charge(&self, bytes: usize) {
        self.retained_bytes.fetch_add(bytes, Relaxed);
    }

    pub fn push(&self, epoch: u64, db: DbIndex, saved: Saved) {
        let retained_bytes = size_of::<Handed>() + saved.retained_bytes();
        let mut inbox = self.inbox.lock();
        if self.is_open(epoch) {
            self.charge(retained_bytes);
            inbox.entries.push_back(Handed { db, saved, retained_bytes });
        }
    }

    /// Takes a table that has left the keyspace if it owes entries, or else gives it back.
    pub fn adopt(&self, table: Table) -> Option<Table> {
        let mut inbox = self.inbox.lock();
        if !table.is_owing() {
            return Some(table);
        }
        inbox.tables.push(table);
        self.adopted_tables.fetch_add(1, Relaxed);
        None
    }
}

/// The snapshot's side.
impl Handover {
    pub(super) fn open(&self, cap_bytes: usize) -> u64 {
        let _inbox = self.inbox.lock();
        self.cap_bytes.store(cap_bytes, Relaxed);
        self.retained_bytes.store(0, Relaxed);
        let epoch = self.epoch.fetch_add(1, Relaxed) + 1;
        assert!(epoch % 2 == 1, "one snapshot runs at a time");
        epoch
    }

    pub(super) fn close(&self) {
        let mut inbox = self.inbox.lock();
        self.epoch.fetch_add(1, Relaxed);
        self.adopted_tables.store(0, Relaxed);
        let left = std::mem::take(&mut *inbox);
        drop(inbox);
        drop(left);
    }

    /// Takes all that has arrived. The snapshot has let go of every entry that it took before.
    pub(super) fn collect(&self, entries: &mut VecDeque<Handed>, tables: &mut Vec<Table>) {
        let mut inbox = self.inbox.lock();
        std::mem::swap(&mut inbox.entries, entries);
        tables.append(&mut inbox.tables);
        // Copies of chunks are charged without a word of whose they are, so this settles them.
        if entries.is_empty() {
            self.retained_bytes.store(0, Relaxed);
        }
    }

    pub(super) fn release(&self, bytes: usize) {
        _ = self.retained_bytes.fetch_update(Relaxed, Relaxed, |it| Some(it.saturating_sub(bytes)));
    }

    /// Whether writers will soon have to wait.
    pub(super) fn is_pressed(&self) -> bool {
        self.retained_bytes.load(Relaxed) > self.cap_bytes.load(Relaxed) / 4
    }
}

/// Lets writers go on slowly while a snapshot is busy with one large value, and can release nothing.
#[derive(Clone)]
pub struct Pace(pub(super) Arc<Handover>);

impl Pace {
    /// That many more bytes of the value have been written out.
    pub fn advance(&self, bytes: usize) {
        self.0.release(bytes / PACE_DIVISOR);
    }
}
