//! All keys of all databases, in shards that are locked one by one.
//!
//! A key's shard depends on its name alone, so a key keeps its shard when it changes database.

mod access;
mod arrivals;
pub mod eviction;
mod members;
mod reclaimer;
mod shard;
mod slot;
mod walk;

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicUsize, Ordering};

pub use access::Access;
pub use arrivals::{Arrivals, ShardArrivals};
use crossbeam_utils::CachePadded;
pub use reclaimer::Reclaimer;
use shard::ShardCell;
pub use slot::Slot;
pub use walk::{Cursor, DbSize, Flushed};

use crate::snapshot::Handover;
use crate::table::{Hash, Hasher, Place, SHARD_BITS};
use crate::{Entry, Millis, Value, prefetch};

/// A database, as `SELECT` numbers it. One that was never written costs nothing.
pub type DbIndex = u32;

/// One shard of a keyspace. Shards are locked in ascending order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ShardId(usize);

impl ShardId {
    /// Its place among [`Keyspace::shards`].
    #[inline]
    pub fn index(self) -> usize {
        self.0
    }
}

/// A key's name with its hash, from [`Keyspace::key`].
#[derive(Debug, Clone, Copy, Default)]
pub struct Key<'a> {
    hash: Hash,
    name: &'a [u8],
    /// Where [`Access::prefetch`] saw it, which saves a search if it is still there.
    guess: Option<Place>,
}

impl PartialEq for Key<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl<'a> Key<'a> {
    /// The name.
    #[inline]
    pub fn name(self) -> &'a [u8] {
        self.name
    }
}

/// The data of a server. Threads share it, and each works in it through its own [`Access`].
pub struct Keyspace {
    shards: Box<[CachePadded<ShardCell>]>,
    /// For each shard, a time that no deadline there precedes. It is written under the shard's
    /// lock and read without it, so looking for due keys disturbs nobody.
    earliest: Box<[AtomicI64]>,
    /// How many shards the hands of eviction have taken, over all their laps.
    swept_shards: CachePadded<AtomicUsize>,
    hasher: Hasher,
    reclaimer: Reclaimer,
    pub(crate) handover: Arc<Handover>,
}

impl Keyspace {
    /// An empty keyspace. `shards` is rounded up to a power of two, and is at most 16,384.
    pub fn new(shards: usize) -> Self {
        let shards = shards.min(1 << SHARD_BITS).next_power_of_two();
        Self {
            shards: (0..shards).map(|_| CachePadded::default()).collect(),
            earliest: (0..shards).map(|_| AtomicI64::new(Millis::NEVER.0)).collect(),
            swept_shards: CachePadded::default(),
            hasher: Hasher::default(),
            reclaimer: Reclaimer::default(),
            handover: Arc::default(),
        }
    }

    /// Hashes a name, once for all that is then done with it.
    #[inline]
    pub fn key<'a>(&self, name: &'a [u8]) -> Key<'a> {
        Key { hash: self.hasher.hash(name), name, guess: None }
    }

    /// A way in, which holds no lock yet.
    #[inline]
    pub fn access(&self) -> Access<'_> {
        Access::new(self)
    }

    /// Every shard, in ascending order.
    pub fn shards(&self) -> impl ExactSizeIterator<Item = ShardId> + use<> {
        (0..self.shards.len()).map(ShardId)
    }

    /// Whether `shard` may hold a key that is due. Takes no lock.
    #[inline]
    pub fn may_have_due_keys(&self, shard: ShardId, now: Millis) -> bool {
        Millis(self.earliest[shard.0].load(Ordering::Relaxed)).is_due(now)
    }

    /// Starts to fetch the lock of `key`'s shard, which another core may have used last.
    #[inline]
    pub fn prefetch_lock(&self, key: Key<'_>) {
        prefetch::for_write(&self.shards[self.shard_of(key).0]);
    }

    /// Whether a snapshot has been started and not yet dropped.
    pub fn has_snapshot(&self) -> bool {
        self.handover.is_running()
    }

    /// Whether a snapshot retains more than its cap, so that writers should wait for it.
    #[inline]
    pub fn is_snapshot_behind(&self) -> bool {
        self.handover.is_behind()
    }

    /// Frees what would take long to free.
    pub fn reclaimer(&self) -> &Reclaimer {
        &self.reclaimer
    }

    /// Frees an entry: at once if that is quick, or else in the background.
    #[inline]
    pub fn dispose(&self, entry: Entry) {
        if matches!(entry.value(), Value::Object(object) if object.is_heavy()) {
            self.reclaimer.free(entry, 1);
        }
    }

    /// The shard that holds `key`, in every database.
    #[inline]
    pub fn shard_of(&self, key: Key<'_>) -> ShardId {
        ShardId(key.hash.shard_bits() & (self.shards.len() - 1))
    }
}
