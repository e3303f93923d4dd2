//! All keys of all databases, in shards that are locked one by one.
//!
//! A key's shard depends on its name alone, so a key keeps its shard when it changes database.
//! In a cluster each slot is a shard, so that its keys can be counted and listed, and the shards
//! share fewer locks.

mod access;
mod arrivals;
pub mod eviction;
mod prefetch;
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
use shard::{Lock, Part};
pub use slot::Slot;
pub use walk::{Cursor, DbSize, Flushed};

use crate::snapshot::Handover;
use crate::table::{Hash, Hasher, Place, SHARD_BITS};
use crate::{Entry, Millis};

/// A database, as `SELECT` numbers it. One that was never written costs nothing.
pub type DbIndex = u32;

/// One shard of a keyspace.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ShardId(usize);

impl ShardId {
    /// Its place among [`Keyspace::shards`], which in a cluster is its slot.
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

    /// Its slot, if it is of a keyspace [with slots](Keyspace::with_slots).
    #[inline]
    pub fn hash_slot(self) -> u16 {
        self.hash.shard_bits() as u16
    }
}

/// Gives the slot of a key, which is below 16,384.
pub type SlotOf = fn(&[u8]) -> u16;

/// The data of a server. Threads share it, and each works in it through its own [`Access`].
pub struct Keyspace {
    locks: Box<[CachePadded<Lock>]>,
    slot_of: Option<SlotOf>,
    /// Where each lock's tables of slots lie, for prefetching one before the lock is held.
    slot_addresses: Box<[usize]>,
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
        Self::build(shards, None)
    }

    /// An empty keyspace of one database, with a shard for each slot of a cluster. They share
    /// `locks`, which is rounded as in [`Self::new`].
    pub fn with_slots(locks: usize, slot_of: SlotOf) -> Self {
        Self::build(locks, Some(slot_of))
    }

    fn build(locks: usize, slot_of: Option<SlotOf>) -> Self {
        let locks = locks.min(1 << SHARD_BITS).next_power_of_two();
        let shards = if slot_of.is_some() { 1 << SHARD_BITS } else { locks };
        let slots_of_lock = slot_of.map_or(0, |_| shards / locks);
        let (locks, addresses): (Vec<_>, Vec<_>) = (0..locks)
            .map(|_| Lock::with_slots(slots_of_lock))
            .map(|(lock, address)| (CachePadded::new(lock), address))
            .unzip();
        Self {
            locks: locks.into(),
            slot_addresses: slot_of.map(|_| addresses.into()).unwrap_or_default(),
            slot_of,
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
        let hash = self.hasher.hash(name);
        let hash = self.slot_of.map_or(hash, |slot_of| hash.with_shard_bits(slot_of(name)));
        Key { hash, name, guess: None }
    }

    /// A way in, which holds no lock yet.
    #[inline]
    pub fn access(&self) -> Access<'_> {
        Access::new(self)
    }

    /// Every shard, in ascending order.
    pub fn shards(&self) -> impl ExactSizeIterator<Item = ShardId> + use<> {
        (0..self.earliest.len()).map(ShardId)
    }

    /// Every shard, from `first` round to the one before it.
    pub fn shards_from(&self, first: ShardId) -> impl Iterator<Item = ShardId> + use<> {
        (first.0..self.earliest.len()).chain(0..first.0).map(ShardId)
    }

    /// The shard of a slot, if the keyspace has slots and that is one.
    pub fn shard_of_slot(&self, slot: u16) -> Option<ShardId> {
        self.slot_of.and(Some(ShardId(slot.into()))).filter(|shard| shard.0 < self.earliest.len())
    }

    /// How many locks the shards have.
    pub fn lock_count(&self) -> usize {
        self.locks.len()
    }

    /// Which of those guards `key`. They are taken in ascending order.
    #[inline]
    pub fn lock_of(&self, key: Key<'_>) -> usize {
        self.lock_of_shard(ShardId(key.hash.shard_bits()))
    }

    #[inline]
    fn lock_of_shard(&self, shard: ShardId) -> usize {
        shard.0 & (self.locks.len() - 1)
    }

    #[inline]
    fn part_of(&self, shard: ShardId) -> Part {
        match self.slot_of {
            None => Part::Databases,
            Some(_) => Part::Slot(shard.0 >> self.locks.len().trailing_zeros()),
        }
    }

    /// Whether `shard` may hold a key that is due. Takes no lock.
    #[inline]
    pub fn may_have_due_keys(&self, shard: ShardId, now: Millis) -> bool {
        Millis(self.earliest[shard.0].load(Ordering::Relaxed)).is_due(now)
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

    /// The memory that only a running snapshot keeps, as far as it is known.
    pub fn snapshot_bytes(&self) -> usize {
        self.handover.retained_bytes()
    }

    /// Whether a running snapshot keeps tables that were flushed. Their size is not known.
    pub fn snapshot_has_flushed_tables(&self) -> bool {
        self.handover.adopted_tables.load(Ordering::Relaxed) > 0
    }

    /// Frees what would take long to free.
    pub fn reclaimer(&self) -> &Reclaimer {
        &self.reclaimer
    }

    /// Frees an entry: at once if that is quick, or else in the background.
    #[inline]
    pub fn dispose(&self, entry: Entry) {
        if entry.is_heavy() {
            self.reclaimer.free(entry, 1);
        }
    }

    /// The shard that holds `key`, in every database.
    #[inline]
    pub fn shard_of(&self, key: Key<'_>) -> ShardId {
        ShardId(key.hash.shard_bits() & (self.earliest.len() - 1))
    }
}
