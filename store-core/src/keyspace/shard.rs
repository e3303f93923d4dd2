//! What one lock guards: one shard, with a table for each database; or in a cluster several
//! shards, each of which is the one table of a slot.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU32;

use parking_lot::Mutex;

use super::DbIndex;
use crate::table::Table;

#[derive(Default)]
#[repr(C)]
pub struct Lock {
    /// Where the lock's last holder keeps its guard. Only a hint: see `Access::guard_index`.
    pub guard_index: AtomicU32,
    pub tables: Mutex<Tables>,
}

/// Which of the tables behind a lock a shard has.
#[derive(Clone, Copy)]
pub enum Part {
    Databases,
    /// It has only database 0.
    Slot(usize),
}

#[derive(Default)]
#[repr(C)]
pub struct Tables {
    /// See `Access::set_last_write`.
    pub last_write: u64,
    /// Database 0, which is the only one that most users have, shares the lock's cache line.
    first: Table,
    /// Only in a cluster.
    slots: Box<[Table]>,
    #[expect(clippy::box_collection, reason = "it keeps a lock within two cache lines")]
    others: Option<Box<BTreeMap<DbIndex, Table>>>,
}

impl Lock {
    /// A lock with the tables of that many slots, and the address of the first of them.
    pub fn with_slots(count: usize) -> (Self, usize) {
        let slots: Box<[Table]> = (0..count).map(|_| Table::default()).collect();
        let address = slots.as_ptr().addr();
        (
            Self { tables: Mutex::new(Tables { slots, ..Tables::default() }), ..Self::default() },
            address,
        )
    }
}

impl Tables {
    #[inline(always)]
    pub fn get(&self, part: Part, db: DbIndex) -> Option<&Table> {
        match (part, db) {
            (Part::Databases, 0) => Some(&self.first),
            (Part::Slot(index), 0) => self.slots.get(index),
            _ => self.others.as_ref()?.get(&db),
        }
    }

    #[inline(always)]
    pub fn get_mut(&mut self, part: Part, db: DbIndex) -> &mut Table {
        match (part, db) {
            (Part::Databases, 0) => &mut self.first,
            (Part::Slot(index), 0) => &mut self.slots[index],
            _ => self.other_mut(db),
        }
    }

    #[inline(never)]
    fn other_mut(&mut self, db: DbIndex) -> &mut Table {
        assert!(self.slots.is_empty(), "a cluster has one database");
        self.others.get_or_insert_default().entry(db).or_default()
    }

    /// Takes a table away, if it has keys, and leaves none.
    pub fn take(&mut self, part: Part, db: DbIndex) -> Option<Table> {
        let table = match (part, db) {
            (Part::Databases, 0) => std::mem::take(&mut self.first),
            (Part::Slot(index), 0) => std::mem::take(self.slots.get_mut(index)?),
            _ => self.others.as_mut()?.remove(&db)?,
        };
        (table.len() > 0).then_some(table)
    }

    pub fn iter_mut(&mut self, part: Part) -> impl Iterator<Item = (DbIndex, &mut Table)> {
        let first = match part {
            Part::Databases => Some(&mut self.first),
            Part::Slot(index) => self.slots.get_mut(index),
        };
        let others = self.others.iter_mut().flat_map(|others| others.iter_mut());
        first.map(|table| (0, table)).into_iter().chain(others.map(|(&db, table)| (db, table)))
    }
}
