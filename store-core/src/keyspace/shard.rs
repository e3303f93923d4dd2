//! What one lock guards: a table for each database.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU32;

use parking_lot::Mutex;

use super::DbIndex;
use crate::table::Table;

#[derive(Default)]
#[repr(C)]
pub struct ShardCell {
    /// Where the lock's last holder keeps its guard. Only a hint: see `Access::guard_index`.
    pub guard_index: AtomicU32,
    pub shard: Mutex<Shard>,
}

#[derive(Default)]
#[repr(C)]
pub struct Shard {
    /// See `Access::set_last_write`.
    pub last_write: u64,
    /// Database 0, which is the only one that most users have, shares the lock's cache line.
    first: Table,
    others: BTreeMap<DbIndex, Table>,
}

impl Shard {
    #[inline]
    pub fn table(&self, db: DbIndex) -> Option<&Table> {
        if db == 0 { Some(&self.first) } else { self.others.get(&db) }
    }

    #[inline]
    pub fn table_mut(&mut self, db: DbIndex) -> &mut Table {
        if db == 0 { &mut self.first } else { self.other_mut(db) }
    }

    #[inline(never)]
    fn other_mut(&mut self, db: DbIndex) -> &mut Table {
        self.others.entry(db).or_default()
    }

    /// Takes a table away, if it has keys, and leaves none.
    pub fn take_table(&mut self, db: DbIndex) -> Option<Table> {
        let table =
            if db == 0 { std::mem::take(&mut self.first) } else { self.others.remove(&db)? };
        (table.len() > 0).then_some(table)
    }

    pub fn tables_mut(&mut self) -> impl Iterator<Item = (DbIndex, &mut Table)> {
        let others = self.others.iter_mut().map(|(&db, table)| (db, table));
        [(0, &mut self.first)].into_iter().chain(others)
    }
}
