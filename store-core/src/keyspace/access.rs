//! One thread's way into the keyspace: the shard locks that it holds, and the time that it sees.

use std::sync::atomic::Ordering;

use parking_lot::MutexGuard;

use super::shard::Tables;
use super::{DbIndex, Key, Keyspace, ShardId, Slot};
use crate::table::{LengthClass, Table};
use crate::tracking::Stamper;
use crate::{Entry, Expired, Millis, Reach, Tracking, sharing};

/// Holds shard locks, and reaches the keys behind them.
///
/// It waits for a lock only in ways that cannot deadlock: in ascending order while it holds no
/// others, or after [`Self::lock_on_demand`]. Using a key whose shard is not held is a bug in the
/// caller, and panics.
pub struct Access<'k> {
    pub(crate) keyspace: &'k Keyspace,
    held: Vec<(usize, MutexGuard<'k, Tables>)>,
    on_demand: bool,
    keeps_due_keys: bool,
    /// Holds a copy of the last hash whose due fields had to be both hidden and kept.
    stand_in: Option<Box<Table>>,
    pub(super) now: Millis,
    /// The time by which keys are due: `now`, or before all deadlines.
    due_by: Millis,
    pub(super) stamper: Stamper,
    pub(super) expired: Vec<(DbIndex, Expired)>,
}

/// Locking.
impl<'k> Access<'k> {
    #[inline]
    pub(super) fn new(keyspace: &'k Keyspace) -> Self {
        Self {
            keyspace,
            held: Vec::with_capacity(16),
            on_demand: false,
            keeps_due_keys: false,
            stand_in: None,
            now: Millis::default(),
            due_by: Millis::default(),
            stamper: Stamper::default(),
            expired: Vec::new(),
        }
    }

    /// Waits for the shards of `keys`. No lock may be held already.
    #[inline]
    pub fn lock(&mut self, keys: &[Key<'_>]) {
        assert!(self.held.is_empty(), "waiting for a shard while holding another can deadlock");
        if self.try_lock(keys) < keys.len() {
            self.unlock();
            let mut locks: Vec<_> = keys.iter().map(|&key| self.keyspace.lock_of(key)).collect();
            locks.sort_unstable();
            locks.dedup();
            locks.into_iter().for_each(|lock| _ = self.wait_for(lock));
        }
    }

    /// Adds the shards of `keys` to those held, without waiting, up to the first that is busy.
    /// Says how many keys it got through.
    pub fn try_lock(&mut self, keys: &[Key<'_>]) -> usize {
        for (index, &key) in keys.iter().enumerate() {
            let lock = self.keyspace.lock_of(key);
            if self.guard_index(lock).is_none() {
                let Some(guard) = self.keyspace.locks[lock].tables.try_lock() else { return index };
                self.hold(lock, guard);
            }
        }
        keys.len()
    }

    /// Until [`Self::unlock`], locks each shard when it is first used, in any order. The caller
    /// must see to it that no other thread holds one shard while it waits for another.
    pub fn lock_on_demand(&mut self) {
        self.on_demand = true;
    }

    /// Waits for one shard. No lock may be held already.
    pub fn lock_shard(&mut self, shard: ShardId) {
        assert!(self.held.is_empty(), "waiting for a shard while holding another can deadlock");
        self.wait_for(self.keyspace.lock_of_shard(shard));
    }

    /// Releases every lock.
    #[inline]
    pub fn unlock(&mut self) {
        let copied_bytes = sharing::take_copied_bytes();
        if copied_bytes > 0 {
            self.keyspace.handover.charge(copied_bytes);
        }
        self.held.clear();
        self.on_demand = false;
    }

    /// Whether `key` may be used: its shard is held, or would be locked on demand.
    #[inline]
    pub fn can_reach(&self, key: Key<'_>) -> bool {
        self.on_demand || self.guard_index(self.keyspace.lock_of(key)).is_some()
    }

    fn wait_for(&mut self, lock: usize) -> usize {
        self.hold(lock, self.keyspace.locks[lock].tables.lock())
    }

    #[inline]
    fn hold(&mut self, lock: usize, guard: MutexGuard<'k, Tables>) -> usize {
        let index = self.held.len();
        self.keyspace.locks[lock].guard_index.store(index as u32, Ordering::Relaxed);
        self.held.push((lock, guard));
        index
    }

    /// If this holds the lock, nobody has overwritten the hint; if not, the hint cannot match.
    #[inline(always)]
    fn guard_index(&self, lock: usize) -> Option<usize> {
        let hint = self.keyspace.locks[lock].guard_index.load(Ordering::Relaxed) as usize;
        self.held.get(hint).is_some_and(|(held, _)| *held == lock).then_some(hint)
    }

    /// The table of `key`, if there is one, unless its shard is not held.
    #[inline(always)]
    pub(super) fn held_table(&self, db: DbIndex, key: Key<'_>) -> Option<Option<&Table>> {
        let tables = &self.held[self.guard_index(self.keyspace.lock_of(key))?].1;
        Some(tables.get(self.keyspace.part_of(self.keyspace.shard_of(key)), db))
    }

    #[inline]
    pub(super) fn table(&mut self, shard: ShardId, db: DbIndex) -> Option<&Table> {
        let index = self.ensure_held(shard);
        self.held[index].1.get(self.keyspace.part_of(shard), db)
    }

    #[inline]
    pub(super) fn table_mut(&mut self, shard: ShardId, db: DbIndex) -> &mut Table {
        let index = self.ensure_held(shard);
        self.held[index].1.get_mut(self.keyspace.part_of(shard), db)
    }

    pub(super) fn take_table(&mut self, shard: ShardId, db: DbIndex) -> Option<Table> {
        let index = self.ensure_held(shard);
        self.held[index].1.take(self.keyspace.part_of(shard), db)
    }

    #[inline]
    pub(crate) fn tables_mut(
        &mut self,
        shard: ShardId,
    ) -> impl Iterator<Item = (DbIndex, &mut Table)> {
        let index = self.ensure_held(shard);
        self.held[index].1.iter_mut(self.keyspace.part_of(shard))
    }

    #[inline(always)]
    fn ensure_held(&mut self, shard: ShardId) -> usize {
        let lock = self.keyspace.lock_of_shard(shard);
        self.guard_index(lock).unwrap_or_else(|| self.demand(lock))
    }

    #[cold]
    fn demand(&mut self, lock: usize) -> usize {
        assert!(self.on_demand, "a key was used without the lock of its shard");
        self.wait_for(lock)
    }
}

/// Keys.
impl Access<'_> {
    /// The time by which keys are due and their use is stamped.
    #[inline]
    pub fn now(&self) -> Millis {
        self.now
    }

    /// Sets the time. Read the clock after locking, or a new key may be born expired.
    #[inline]
    pub fn set_now(&mut self, now: Millis) {
        (self.now, self.due_by) = (now, now);
        self.stamper.set_now(now);
    }

    /// Until the time is next set, lookups find no key or field to be due.
    pub fn stop_expiry(&mut self) {
        self.due_by = Millis(i64::MIN);
    }

    /// Whether [`Self::stop_expiry`] is not in force.
    #[inline]
    pub fn expires_keys(&self) -> bool {
        self.due_by == self.now
    }

    /// The highest number that [`Self::set_last_write`] has left on any shard that is held.
    #[inline]
    pub fn last_write(&self) -> u64 {
        self.held.iter().map(|(_, shard)| shard.last_write).max().unwrap_or(0)
    }

    /// Leaves the caller's number for its write on every shard that is held.
    #[inline]
    pub fn set_last_write(&mut self, number: u64) {
        self.held.iter_mut().for_each(|(_, shard)| shard.last_write = number);
    }

    /// Says what stamps record, from the next [`Self::set_now`] on.
    #[inline]
    pub fn set_tracking(&mut self, tracking: Tracking) {
        self.stamper.tracking = tracking;
    }

    /// Records that `key` has changed, if that is what stamps track.
    #[inline(always)]
    pub fn note_change(&mut self, db: DbIndex, key: Key<'_>) {
        if matches!(self.stamper.tracking, Tracking::Changes) {
            self.restamp(db, key);
        }
    }

    #[inline(never)]
    fn restamp(&mut self, db: DbIndex, key: Key<'_>) {
        let stamp = self.stamper.fresh;
        let table = self.table_mut(self.keyspace.shard_of(key), db);
        if let Some(place) = table.find_from(key.guess, key.hash, key.name) {
            table.restamp(place, |_| stamp);
        }
    }

    /// Makes lookups pass over keys and fields that are due instead of removing them. No slot of
    /// such a key may then be written.
    #[inline]
    pub fn keep_due_keys(&mut self, keeps: bool) {
        self.keeps_due_keys = keeps;
    }

    /// The place of `key`, full or empty. A key that is due is first removed, and kept for
    /// [`Self::take_expired`].
    #[inline(always)]
    pub fn slot<'a>(&'a mut self, db: DbIndex, key: Key<'a>) -> Slot<'a> {
        self.slot_reaching(db, key, None)
    }

    /// Like [`Self::slot`]. If the key holds a hash, does the same for the fields within `reach`.
    #[inline(always)]
    pub fn hash_slot<'a>(&'a mut self, db: DbIndex, key: Key<'a>, reach: Reach<'_>) -> Slot<'a> {
        self.slot_reaching(db, key, Some(reach))
    }

    #[inline(always)]
    fn slot_reaching<'a>(
        &'a mut self,
        db: DbIndex,
        key: Key<'a>,
        reach: Option<Reach<'_>>,
    ) -> Slot<'a> {
        let shard = self.keyspace.shard_of(key);
        let index = self.ensure_held(shard);
        let table = self.held[index].1.get_mut(self.keyspace.part_of(shard), db);
        let mut slot = Slot::find(self.keyspace, table, key, &self.stamper);
        if slot.entry().is_some_and(|entry| entry.is_due(self.due_by)) {
            match self.keeps_due_keys {
                true => slot.pass_over(),
                false => note_expired(&mut self.expired, db, slot.take()),
            }
        } else if let Some(reach) = reach
            && slot.entry().is_some_and(|entry| entry.has_due_fields(self.due_by))
        {
            if self.keeps_due_keys {
                if !slot.entry().is_some_and(|entry| entry.has_due_fields_in(reach, self.due_by)) {
                    return slot;
                }
                slot = slot.copy_to(self.stand_in.insert(Box::default()));
            }
            slot.begin_edit(slot.counted());
            let fields = slot.update(|entry| entry.expire_fields_in(reach, self.due_by)).flatten();
            slot.recount(slot.entry().map_or(LengthClass::NONE, LengthClass::of));
            let fields = fields.filter(|_| !self.keeps_due_keys);
            self.expired.extend(fields.map(|fields| (db, Expired::Fields(fields))));
            if slot.entry().is_some_and(Entry::is_empty_hash) {
                slot.delete();
            }
        }
        slot
    }

    /// The entry of `key`, unless it is missing or due. It changes nothing, so several keys can be
    /// read at once. When locking on demand, use the key's [`Self::slot`] first.
    #[inline]
    pub fn peek(&self, db: DbIndex, key: Key<'_>) -> Option<&Entry> {
        self.stored(db, key).filter(|entry| !entry.is_due(self.due_by))
    }

    /// The entry of `key` for as long as it is in memory. It changes nothing.
    pub fn peek_even_if_due(&mut self, db: DbIndex, key: Key<'_>) -> Option<&Entry> {
        self.ensure_held(self.keyspace.shard_of(key));
        self.stored(db, key)
    }

    #[inline]
    fn stored(&self, db: DbIndex, key: Key<'_>) -> Option<&Entry> {
        let table =
            self.held_table(db, key).expect("a key was used without the lock of its shard")?;
        Some(table.get(table.find_from(key.guess, key.hash, key.name)?))
    }

    /// Whether `key` exists and is not due. It changes nothing.
    pub fn contains(&mut self, db: DbIndex, key: Key<'_>) -> bool {
        self.ensure_held(self.keyspace.shard_of(key));
        self.peek(db, key).is_some()
    }

    /// Whether [`Self::take_expired`] has anything to give.
    #[inline]
    pub fn has_expired(&self) -> bool {
        !self.expired.is_empty()
    }

    /// The keys and fields that were removed for being due since the last call, oldest first.
    pub fn take_expired(&mut self) -> impl Iterator<Item = (DbIndex, Expired)> {
        self.expired.drain(..)
    }
}

#[cold]
fn note_expired(expired: &mut Vec<(DbIndex, Expired)>, db: DbIndex, entry: Option<Entry>) {
    expired.extend(entry.map(|entry| (db, Expired::Key(entry))));
}
