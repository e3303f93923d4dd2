//! The keyspace as it was at one instant, read at leisure while writers go on.
//!
//! Starting a snapshot marks every table as *owing* all its entries. Each entry is then handed over
//! exactly once: by the first writer to change it, or else by the snapshot's own walk. A small value
//! is copied, and a large one shares its chunks until they are written to. The snapshot yields what
//! writers have handed over before it walks on, so it retains little unless its reader is slower
//! than the writers. [`Keyspace::is_snapshot_behind`] then tells them to wait.
//!
//! ```
//! use store_core::{Keyspace, Saved};
//!
//! let keyspace = Keyspace::new(4);
//! let (key, mut access) = (keyspace.key(b"colour"), keyspace.access());
//! access.lock_on_demand();
//! access.slot(0, key).set_string(b"red", None);
//! let mut snapshot = access.start_snapshot(1 << 20);
//! access.slot(0, key).set_string(b"blue", None);
//! access.unlock();
//!
//! let Some((0, Saved::Whole(entry))) = snapshot.next(&keyspace) else { panic!() };
//! assert_eq!(&*entry.string()?, b"red");
//! assert!(snapshot.next(&keyspace).is_none());
//! # Ok::<(), store_core::WrongType>(())
//! ```

mod handover;
mod saved;
#[cfg(test)]
pub(crate) mod tests;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering;

pub use handover::Pace;
pub(crate) use handover::{Handed, Handover};
pub(crate) use saved::Chunk;
pub use saved::{Collection, Members, Records, Saved, ScoredMembers};

use crate::table::Table;
use crate::{Access, DbIndex, DbSize, Keyspace, ShardId};

/// Writers hear of released memory in steps of this much, to keep off their cache line.
const RELEASE_STEP_BYTES: usize = 16 * 1024;

/// Every key of one instant, in no order, with those that were due and not yet removed.
/// Dropping it abandons the rest.
pub struct Snapshot {
    handover: Arc<Handover>,
    sizes: BTreeMap<DbIndex, DbSize>,
    /// The shards that may still owe entries.
    shards: VecDeque<ShardId>,
    /// Tables that were flushed while they owed entries.
    flushed: Vec<Table>,
    ready: VecDeque<Handed>,
    /// What has been yielded, and still counts as retained.
    unreleased_bytes: usize,
}

impl Access<'_> {
    /// Starts a snapshot that should retain no more than `cap_bytes`. It needs every shard: see
    /// [`Self::lock_on_demand`].
    ///
    /// # Panics
    /// If another snapshot of this keyspace has not been dropped.
    pub fn start_snapshot(&mut self, cap_bytes: usize) -> Snapshot {
        let handover = self.keyspace.handover.clone();
        let epoch = handover.open(cap_bytes);
        let (mut sizes, mut shards) = (BTreeMap::<_, DbSize>::new(), VecDeque::new());
        for shard in self.keyspace.shards() {
            self.sizes(shard).for_each(|(db, size)| *sizes.entry(db).or_default() += size);
            let mut has_keys = false;
            for (db, table) in self.tables_mut(shard) {
                table.start_owing(db, epoch, &handover);
                has_keys |= table.is_owing();
            }
            shards.extend(has_keys.then_some(shard));
        }
        let (flushed, ready) = Default::default();
        Snapshot { handover, sizes, shards, flushed, ready, unreleased_bytes: 0 }
    }
}

impl Snapshot {
    /// The size of each database that had keys.
    pub fn sizes(&self) -> &BTreeMap<DbIndex, DbSize> {
        &self.sizes
    }

    /// The way to keep writers going while one large value is being written out.
    pub fn pace(&self) -> Pace {
        Pace(self.handover.clone())
    }

    /// The next key of the `keyspace` that this was started in. It may wait for one shard, so the
    /// caller must hold none.
    #[inline]
    pub fn next(&mut self, keyspace: &Keyspace) -> Option<(DbIndex, Saved)> {
        if self.unreleased_bytes >= RELEASE_STEP_BYTES {
            self.handover.release(std::mem::take(&mut self.unreleased_bytes));
        }
        if self.ready.is_empty() {
            self.refill(keyspace);
        }
        let Handed { db, saved, retained_bytes } = self.ready.pop_front()?;
        self.unreleased_bytes += retained_bytes;
        Some((db, saved))
    }

    /// Leaves `ready` empty only if nothing more is owed.
    fn refill(&mut self, keyspace: &Keyspace) {
        assert!(Arc::ptr_eq(&self.handover, &keyspace.handover), "this is another keyspace");
        self.handover.release(std::mem::take(&mut self.unreleased_bytes));
        while self.ready.is_empty() {
            // A shard hands nothing over once it has been walked, so this look comes after the last.
            self.handover.collect(&mut self.ready, &mut self.flushed);
            if !self.ready.is_empty() {
                return;
            }
            if let Some(table) = self.flushed.last_mut() {
                table.hand_over_some(&mut self.ready);
                if !table.is_owing() {
                    let keys = table.len();
                    keyspace.reclaimer().free(self.flushed.pop(), keys);
                    self.handover.adopted_tables.fetch_sub(1, Ordering::Relaxed);
                }
            } else if let Some(&shard) = self.shards.front() {
                let mut access = keyspace.access();
                access.lock_shard(shard);
                match access.tables_mut(shard).find(|(_, table)| table.is_owing()) {
                    Some((_, table)) => table.hand_over_some(&mut self.ready),
                    None => drop(self.shards.pop_front()),
                }
            } else {
                return;
            }
        }
    }
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        self.handover.close();
    }
}
