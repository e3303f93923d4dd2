//! Work on whole shards: scanning, active expiry, counting, flushing and swapping.

use std::sync::atomic::Ordering;

use super::{Access, DbIndex, Keyspace, ShardId};
use crate::table::{LengthClass, POSITION_BITS, Table};
use crate::{Entry, Millis};

/// How far a scan has come: a shard, and a position in it.
///
/// It is below 2^52, so clients that hold it in a floating-point number keep it exactly.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cursor(u64);

impl Cursor {
    /// The shard that the next step looks in.
    pub fn shard(self) -> ShardId {
        ShardId((self.0 >> POSITION_BITS) as usize)
    }

    /// The number that [`Keyspace::cursor`] turns back into this. A scan starts at 0.
    pub fn number(self) -> u64 {
        self.0
    }
}

impl Keyspace {
    /// The cursor that `number` stands for. Any number stands for one.
    pub fn cursor(&self, number: u64) -> Cursor {
        Cursor(number % ((self.shards().len() as u64) << POSITION_BITS))
    }
}

/// How much a database holds, counting keys that are due and not yet removed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct DbSize {
    /// All keys.
    pub keys: usize,
    /// The keys that have a deadline.
    pub expiring: usize,
    /// The sum of the time that those have left.
    pub remaining_ms: i128,
    /// The hashes in which a field has a deadline.
    pub with_expiring_fields: usize,
}

impl std::ops::AddAssign for DbSize {
    fn add_assign(&mut self, other: Self) {
        self.keys += other.keys;
        self.expiring += other.expiring;
        self.remaining_ms += other.remaining_ms;
        self.with_expiring_fields += other.with_expiring_fields;
    }
}

/// The tables that a flush took away. Dropping this frees them, which can take long.
#[derive(Default)]
pub struct Flushed {
    /// Without those that a snapshot still needs, and will free.
    tables: Vec<Table>,
    keys: usize,
}

impl Flushed {
    /// How many keys were flushed.
    pub fn keys(&self) -> usize {
        self.keys
    }

    /// Whether freeing them could pause a client, or costs more than waking another thread.
    pub fn is_heavy(&self) -> bool {
        const FEW_KEYS: usize = 64;
        let mut entries = self.tables.iter().flat_map(Table::entries);
        self.keys > FEW_KEYS || entries.any(Entry::is_heavy)
    }
}

/// Each of these needs the lock of the shard that it is given.
impl Access<'_> {
    /// Visits about `count` entries of the cursor's shard, or fewer, and gives the cursor to go on
    /// with unless the scan is over. Keys that are due are visited too.
    ///
    /// A key that is there from the first step to the last is visited exactly once.
    pub fn scan(
        &mut self,
        db: DbIndex,
        cursor: Cursor,
        count: usize,
        visit: impl FnMut(&Entry),
    ) -> Option<Cursor> {
        let (keyspace, position) = (self.keyspace, cursor.0 % (1 << POSITION_BITS));
        let table = self.table(cursor.shard(), db);
        let next = table.and_then(|table| table.scan(position, count, &keyspace.hasher, visit));
        let next = Cursor(cursor.0 - position + next.unwrap_or(1 << POSITION_BITS));
        (next.shard().0 < keyspace.shards().len()).then_some(next)
    }

    /// The entries of one database in `shard`, except those that are due.
    pub fn entries(&mut self, shard: ShardId, db: DbIndex) -> impl Iterator<Item = &Entry> {
        let now = self.now;
        let entries = self.table(shard, db).into_iter().flat_map(Table::entries);
        entries.filter(move |entry| !entry.is_due(now))
    }

    /// The entries of one database in `shard`, with those that are due, for picking one that suits:
    /// first a few at random, and then every one.
    pub fn draw(&mut self, shard: ShardId, db: DbIndex) -> impl Iterator<Item = &Entry> {
        const DRAWS: usize = 64;
        let (table, mut rng) = (self.table(shard, db), fastrand::Rng::new());
        let draws = (0..DRAWS).map_while(move |_| table?.random(&mut rng));
        draws.chain(table.into_iter().flat_map(Table::entries))
    }

    /// The size of each database that has keys in `shard`.
    pub fn sizes(&mut self, shard: ShardId) -> impl Iterator<Item = (DbIndex, DbSize)> {
        let now = self.now;
        let tables = self.tables_mut(shard).filter(|(_, table)| table.len() > 0);
        tables.map(move |(db, table)| {
            let (expiring, remaining_ms) = table.expiring(now);
            let (keys, with_expiring_fields) = (table.len(), table.with_expiring_fields());
            (db, DbSize { keys, expiring, remaining_ms: remaining_ms.into(), with_expiring_fields })
        })
    }

    /// How many keys of each database in `shard` are of each type and length, with those that are due.
    pub fn lengths(
        &mut self,
        shard: ShardId,
    ) -> impl Iterator<Item = (DbIndex, LengthClass, usize)> {
        self.tables_mut(shard).flat_map(|(db, table)| {
            let table: &Table = table;
            table.lengths().map(move |(class, keys)| (db, class, keys))
        })
    }

    /// The memory of each database's table in `shard`, without that of its entries.
    pub fn table_bytes(&mut self, shard: ShardId) -> impl Iterator<Item = (DbIndex, usize)> {
        self.tables_mut(shard).map(|(db, table)| (db, table.own_bytes()))
    }

    /// How many keys one database has in `shard`, with those that are due.
    pub fn count(&mut self, shard: ShardId, db: DbIndex) -> usize {
        self.table(shard, db).map_or(0, Table::len)
    }

    /// The names of those keys.
    pub fn names(&mut self, shard: ShardId, db: DbIndex) -> impl Iterator<Item = &[u8]> {
        self.table(shard, db).into_iter().flat_map(Table::entries).map(Entry::key)
    }

    /// Removes what is due in one segment of `shard`, a thousand keys and a few thousand fields at
    /// most, and keeps it for [`Self::take_expired`]. Repeat while [`Keyspace::may_have_due_keys`].
    pub fn expire_some(&mut self, id: ShardId) {
        let (keyspace, now, mut expired) =
            (self.keyspace, self.now, std::mem::take(&mut self.expired));
        if let Some((db, table)) = self.tables_mut(id).min_by_key(|(_, table)| table.earliest()) {
            table.remove_some_due(now, &keyspace.hasher, |due| expired.push((db, due)));
        }
        let earliest = self.tables_mut(id).map(|(_, table)| table.earliest()).min();
        keyspace.earliest[id.0].store(earliest.unwrap_or(Millis::NEVER).0, Ordering::Relaxed);
        self.expired = expired;
    }
}

/// Each of these needs every shard: see [`Access::lock_on_demand`]. They only move pointers.
impl Access<'_> {
    /// Empties one database, or all of them.
    pub fn flush(&mut self, only: Option<DbIndex>) -> Flushed {
        let (mut flushed, mut dbs) = (Flushed::default(), Vec::new());
        let keyspace = self.keyspace;
        for id in keyspace.shards() {
            dbs.extend(self.tables_mut(id).map(|(db, _)| db));
            let chosen = dbs.drain(..).filter(|&db| only.is_none_or(|only| only == db));
            for table in chosen.filter_map(|db| self.take_table(id, db)) {
                flushed.keys += table.len();
                flushed.tables.extend(keyspace.handover.adopt(table));
            }
        }
        flushed
    }

    /// Gives each of two databases the keys of the other.
    pub fn swap(&mut self, a: DbIndex, b: DbIndex) {
        for id in self.keyspace.shards() {
            if a != b && self.count(id, a) + self.count(id, b) > 0 {
                let mut table = std::mem::take(self.table_mut(id, a));
                std::mem::swap(&mut table, self.table_mut(id, b));
                *self.table_mut(id, a) = table;
            }
        }
    }
}
