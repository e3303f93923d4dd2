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
    rest: Rest,
}

enum Rest {
    Slots(Box<[Table]>),
    #[expect(clippy::box_collection, reason = "it keeps a lock within two cache lines")]
    Databases(Option<Box<BTreeMap<DbIndex, Table>>>),
}

const _: () = assert!(size_of::<Lock>() <= 128);

impl Default for Rest {
    fn default() -> Self {
        Self::Databases(None)
    }
}

impl Lock {
    /// A lock with the tables of that many slots, and the address of the first of them.
    pub fn with_slots(count: usize) -> (Self, usize) {
        let slots: Box<[Table]> = (0..count).map(|_| Table::default()).collect();
        let address = slots.as_ptr().addr();
        let rest = if count == 0 { Rest::default() } else { Rest::Slots(slots) };
        let tables = Mutex::new(Tables { rest, ..Tables::default() });
        (Self { tables, ..Self::default() }, address)
    }
}

impl Tables {
    #[inline(always)]
    pub fn get(&self, part: Part, db: DbIndex) -> Option<&Table> {
        match (part, db, &self.rest) {
            (Part::Databases, 0, _) => Some(&self.first),
            (Part::Slot(index), 0, Rest::Slots(slots)) => slots.get(index),
            (.., Rest::Databases(others)) => others.as_ref()?.get(&db),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn get_mut(&mut self, part: Part, db: DbIndex) -> &mut Table {
        match (part, db, &mut self.rest) {
            (Part::Databases, 0, _) => &mut self.first,
            (Part::Slot(index), 0, Rest::Slots(slots)) => &mut slots[index],
            (.., rest) => rest.database_mut(db),
        }
    }

    /// Takes a table away, if it has keys, and leaves none.
    pub fn take(&mut self, part: Part, db: DbIndex) -> Option<Table> {
        let table = match (part, db, &mut self.rest) {
            (Part::Databases, 0, _) => std::mem::take(&mut self.first),
            (Part::Slot(index), 0, Rest::Slots(slots)) => std::mem::take(slots.get_mut(index)?),
            (.., Rest::Databases(others)) => others.as_mut()?.remove(&db)?,
            _ => return None,
        };
        (table.len() > 0).then_some(table)
    }

    pub fn iter_mut(&mut self, part: Part) -> impl Iterator<Item = (DbIndex, &mut Table)> {
        let (first, others) = match (part, &mut self.rest) {
            (_, Rest::Databases(others)) => (Some(&mut self.first), others.as_mut()),
            (Part::Slot(index), Rest::Slots(slots)) => (slots.get_mut(index), None),
            (Part::Databases, Rest::Slots(_)) => (None, None),
        };
        let others = others.into_iter().flat_map(|others| others.iter_mut());
        first.map(|table| (0, table)).into_iter().chain(others.map(|(&db, table)| (db, table)))
    }
}

impl Rest {
    #[inline(never)]
    fn database_mut(&mut self, db: DbIndex) -> &mut Table {
        let Self::Databases(others) = self else { panic!("a cluster has one database") };
        others.get_or_insert_default().entry(db).or_default()
    }
}
