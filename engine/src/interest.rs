//! Who watches a key, who waits for it, and who is moving it to another server.
//!
//! An interest is added under the lock of the key's shard, so a writer, which holds that lock,
//! misses none. The maps have locks of their own, under which no other is taken, so a client that
//! gives up needs neither the gate nor a shard.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};

use ahash::AHashMap;
use parking_lot::Mutex;
use store_core::{DbIndex, Key, Keyspace, Millis};

use crate::client::{ClientHandle, Place, Waiter};
use crate::migration::Mark;
use crate::prefix_index::remove_and_shrink;

/// All that hangs on one name, in any database.
#[derive(Default)]
pub struct Interest {
    /// By client id.
    pub watchers: BTreeMap<(DbIndex, i64), Arc<ClientHandle>>,
    pub waiters: BTreeMap<Place, Arc<Waiter>>,
    /// How many of those would move an element to another key.
    pub movers: usize,
    /// How many of them time alone may satisfy.
    pub pollers: usize,
    /// When all the waiting members of its consumer groups were last tried.
    pub roll_called_at: Millis,
    pub transit: Option<Arc<Mark>>,
}

impl Interest {
    /// The first waiter from that place on, of the same database and need.
    pub fn waiter_from(&self, place: &Place) -> Option<&Arc<Waiter>> {
        let (found, waiter) = self.waiters.range(place..).next()?;
        ((found.0, found.1) == (place.0, place.1)).then_some(waiter)
    }
}

type Names = AHashMap<Box<[u8]>, Interest>;

pub struct Interests {
    shards: Box<[Mutex<Names>]>,
    /// Apart from the maps, so that the flags of all shards stay in the cache.
    is_used: Box<[AtomicBool]>,
    tickets: AtomicU64,
    /// The sum of [`Interest::movers`].
    pub movers: AtomicUsize,
    /// How many migrations have keys in transit.
    pub transits: AtomicUsize,
}

impl Interests {
    pub fn new(keyspace: &Keyspace) -> Self {
        Self {
            shards: (0..keyspace.lock_count()).map(|_| Mutex::default()).collect(),
            is_used: (0..keyspace.lock_count()).map(|_| AtomicBool::new(false)).collect(),
            tickets: AtomicU64::new(0),
            movers: AtomicUsize::new(0),
            transits: AtomicUsize::new(0),
        }
    }

    /// A number above those of all waiters so far.
    pub fn next_ticket(&self) -> u64 {
        self.tickets.fetch_add(1, Ordering::Relaxed)
    }

    /// Whether there may be any interest in `key`.
    #[inline]
    pub fn may_include(&self, keyspace: &Keyspace, key: Key<'_>) -> bool {
        self.is_used[keyspace.lock_of(key)].load(Ordering::Relaxed)
    }

    /// Adds to the interest in `key`, whose shard the caller holds.
    pub fn add<R>(
        &self,
        keyspace: &Keyspace,
        key: Key<'_>,
        add: impl FnOnce(&mut Interest) -> R,
    ) -> R {
        let shard = keyspace.lock_of(key);
        let mut names = self.shards[shard].lock();
        self.is_used[shard].store(true, Ordering::Relaxed);
        add(names.entry(key.name().into()).or_default())
    }

    /// Reads the interest in `key`, or takes from it, if there is any.
    pub fn visit<R>(
        &self,
        keyspace: &Keyspace,
        key: Key<'_>,
        visit: impl FnOnce(&mut Interest) -> R,
    ) -> Option<R> {
        let shard = keyspace.lock_of(key);
        let mut names = self.shards[shard].lock();
        let interest = names.get_mut(key.name())?;
        let result = visit(interest);
        if interest.watchers.is_empty() && interest.waiters.is_empty() && interest.transit.is_none()
        {
            remove_and_shrink(&mut names, key.name());
            self.is_used[shard].store(!names.is_empty(), Ordering::Relaxed);
        }
        Some(result)
    }

    /// Visits every name in which there is an interest.
    pub fn for_each(&self, mut visit: impl FnMut(&[u8], &Interest)) {
        let shards = self.shards.iter().zip(&self.is_used);
        for (names, _) in shards.filter(|(_, is_used)| is_used.load(Ordering::Relaxed)) {
            names.lock().iter().for_each(|(name, interest)| visit(name, interest));
        }
    }
}
