//! Adding very many keys at once, as when a file is loaded. An empty table is built at its final
//! size, where inserting one key after another would move each of them several times.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;

use super::{DbIndex, Keyspace, ShardId};
use crate::Entry;
use crate::table::Hash;

type Run = Vec<(Hash, Entry)>;

/// A run ends here, so that none is ever copied to grow by much.
const RUN_LEN: usize = 4096;

/// Entries on their way into a keyspace, sorted by shard. Each thread can gather its own.
pub struct Arrivals(Vec<BTreeMap<DbIndex, Vec<Run>>>);

/// Those of one shard.
pub struct ShardArrivals(ShardId, BTreeMap<DbIndex, Vec<Run>>);

impl Arrivals {
    /// None yet.
    pub fn new(keyspace: &Keyspace) -> Self {
        Self(keyspace.shards().map(|_| BTreeMap::new()).collect())
    }

    /// Adds an entry, which will keep its stamp.
    #[inline]
    pub fn push(&mut self, keyspace: &Keyspace, db: DbIndex, entry: Entry) {
        let key = keyspace.key(entry.key());
        let (hash, runs) = (key.hash, self.0[keyspace.shard_of(key).0].entry(db).or_default());
        match runs.last_mut().filter(|run| run.len() < RUN_LEN) {
            Some(run) => run.push((hash, entry)),
            None => runs.push(vec![(hash, entry)]),
        }
    }

    /// Adds those that another thread gathered for the same keyspace.
    pub fn append(&mut self, other: Self) {
        for (shard, others) in self.0.iter_mut().zip(other.0) {
            others.into_iter().for_each(|(db, runs)| shard.entry(db).or_default().extend(runs));
        }
    }

    /// The parts that different threads can give to [`Keyspace::receive`].
    pub fn into_shards(self) -> impl Iterator<Item = ShardArrivals> {
        self.0.into_iter().enumerate().map(|(index, dbs)| ShardArrivals(ShardId(index), dbs))
    }
}

impl Keyspace {
    /// Stores the entries of one shard, and gives `replaced` each that another of its name displaces.
    /// It waits for that shard, so the caller must hold none.
    pub fn receive(&self, arrivals: ShardArrivals, mut replaced: impl FnMut(DbIndex, Entry)) {
        let (ShardArrivals(shard, dbs), mut access) = (arrivals, self.access());
        access.lock_shard(shard);
        for (db, runs) in dbs {
            let table = access.table_mut(shard, db);
            table.put_all(runs, &self.hasher, |entry| replaced(db, entry));
            self.earliest[shard.0].fetch_min(table.earliest().0, Ordering::Relaxed);
        }
    }
}
