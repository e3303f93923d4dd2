//! The place of one key, found once and then read and written any number of times.

use std::ops::Range;
use std::sync::atomic::Ordering;

use super::{Key, Keyspace};
use crate::table::{LengthClass, Place, Table};
use crate::tracking::Stamper;
use crate::{Entry, Millis, Object, Packing, Tracking, ValueMut};

/// Where a key is or would be. Each type of value adds its own methods, such as [`Self::string`].
pub struct Slot<'a> {
    keyspace: &'a Keyspace,
    table: &'a mut Table,
    key: Key<'a>,
    place: Option<Place>,
    stamper: &'a Stamper,
    /// What the table counts the key as, once that may differ from what its entry shows.
    counted: Option<LengthClass>,
}

impl<'a> Slot<'a> {
    #[inline(always)]
    pub(super) fn find(
        keyspace: &'a Keyspace,
        table: &'a mut Table,
        key: Key<'a>,
        stamper: &'a Stamper,
    ) -> Self {
        Self {
            place: table.find_from(key.guess, key.hash, key.name),
            keyspace,
            table,
            key,
            stamper,
            counted: None,
        }
    }

    /// Makes the key look missing.
    pub(super) fn pass_over(&mut self) {
        self.place = None;
    }

    /// The slot of a copy of the entry, in an empty `table`.
    #[cold]
    pub(super) fn copy_to(self, table: &'a mut Table) -> Self {
        let copy = self.entry().cloned();

        let place = copy.map(|copy| table.insert(self.key.hash, copy, &self.keyspace.hasher));
        Self { table, place, ..self }
    }

    /// Whether the key exists.
    #[inline(always)]
    pub fn exists(&self) -> bool {
        self.place.is_some()
    }

    /// The key's entry, if it exists.
    #[inline(always)]
    pub fn entry(&self) -> Option<&Entry> {
        Some(self.table.get(self.place?))
    }

    /// The key's entry, for as long as the slot could have lived.
    #[inline(always)]
    pub fn into_entry(self) -> Option<&'a Entry> {
        Some(self.table.get(self.place?))
    }

    /// When the key expires, if it exists and does.
    #[inline(always)]
    pub fn deadline(&self) -> Option<Millis> {
        self.entry()?.deadline()
    }

    /// The memory that the key takes, if it exists: its entry, its value and its share of the table.
    pub fn allocated_bytes(&self) -> Option<usize> {
        Some(self.entry()?.heap_bytes() + self.table.bytes_per_entry(self.place?))
    }

    /// Records that the key, if it exists, was used now.
    #[inline(always)]
    pub fn touch(&mut self) {
        if let Some(place) = self.place {
            self.table.restamp(place, |old| self.stamper.after_use(old));
        }
    }

    /// Sets or clears the deadline of the key, if it exists.
    pub fn set_deadline(&mut self, deadline: Option<Millis>) {
        if let Some(place) = self.place {
            self.table.update(place, |entry| entry.set_deadline(deadline));
            self.announce(deadline);
        }
    }

    /// Removes the key and gives its entry.
    #[inline(always)]
    pub fn take(&mut self) -> Option<Entry> {
        let (place, class) = (self.place?, self.counted());
        (self.place, self.counted) = (None, Some(LengthClass::NONE));
        Some(self.table.remove_as(class, self.key.hash, place, &self.keyspace.hasher))
    }

    /// Removes the key and frees its value. Says whether it existed.
    #[inline]
    pub fn delete(&mut self) -> bool {
        self.take().map(|entry| self.keyspace.dispose(entry)).is_some()
    }

    /// Stores `entry` under this key, with the value and the deadline that it has.
    pub fn put(&mut self, mut entry: Entry) {
        entry.set_key(self.key.name);
        entry.set_stamp(self.stamper.fresh);
        self.store(entry);
    }

    /// Like [`Self::put`], but the entry keeps its own stamp.
    #[inline]
    pub fn restore(&mut self, mut entry: Entry) {
        entry.set_key(self.key.name);
        self.store(entry);
    }

    #[inline(always)]
    pub(crate) fn set_packed(&mut self, packing: Packing, bytes: &[u8], deadline: Option<Millis>) {
        let Some(place) = self.place else {
            return self.store_packed(packing, bytes, deadline);
        };
        if self.table.get_mut(place).overwrite(packing, bytes, deadline) {
            return;
        }
        self.reshape(place, packing, bytes, deadline);
    }

    #[inline(never)]
    fn reshape(&mut self, place: Place, packing: Packing, bytes: &[u8], deadline: Option<Millis>) {
        self.begin_edit(self.counted());
        let old = self.table.update(place, |entry| entry.set_packed(packing, bytes, deadline));
        self.recount(LengthClass::of(self.table.get(place)));
        if let Some(old) = old {
            self.keyspace.dispose(old);
        }
        self.announce(deadline);
    }

    pub(crate) fn set_object(&mut self, object: Object, deadline: Option<Millis>) {
        let stamp = match (self.stamper.tracking, self.entry()) {
            (Tracking::Frequency(_), Some(old)) => old.stamp(),
            _ => self.stamper.fresh,
        };
        self.store(Entry::object(self.key.name, object, deadline, stamp));
    }

    /// Says what the key is now, ahead of changes in place that end in [`Self::recount`].
    #[inline(always)]
    pub(crate) fn begin_edit(&mut self, class: LengthClass) {
        self.counted = Some(class);
    }

    /// Counts the key under `class` from now on. Without [`Self::begin_edit`], this comes before the change.
    #[inline(always)]
    pub(crate) fn recount(&mut self, class: LengthClass) {
        let old = self.counted();
        self.table.recount(old, class);
        self.counted = Some(class);
    }

    #[inline(always)]
    pub(crate) fn counted(&self) -> LengthClass {
        self.counted.unwrap_or_else(|| self.entry().map_or(LengthClass::NONE, LengthClass::of))
    }

    /// Cuts a packed value, or pads it with zeros, to `len` bytes. A missing one starts empty.
    pub(crate) fn resize_packed(&mut self, packing: Packing, len: usize) -> &mut [u8] {
        self.packed_entry(packing).resize_packed(packing, len)
    }

    /// Makes `range` of a packed value `len` bytes long, and gives those bytes to be written.
    /// A missing value starts empty.
    #[inline]
    pub(crate) fn splice_packed(
        &mut self,
        packing: Packing,
        range: Range<usize>,
        len: usize,
    ) -> &mut [u8] {
        self.packed_entry(packing).splice_packed(packing, range, len)
    }

    /// Changes the entry, if there is one, in a way that may change the deadlines of its fields.
    #[inline(always)]
    pub(crate) fn update<R>(&mut self, change: impl FnOnce(&mut Entry) -> R) -> Option<R> {
        let (result, deadline) =
            self.table.update(self.place?, |entry| (change(entry), entry.field_deadline()));
        self.announce(deadline);
        Some(result)
    }

    #[inline]
    pub(crate) fn value_mut(&mut self) -> Option<ValueMut<'_>> {
        Some(self.table.get_mut(self.place?).value_mut())
    }

    pub(crate) fn reclaimer(&self) -> &'a super::Reclaimer {
        self.keyspace.reclaimer()
    }

    #[inline]
    fn packed_entry(&mut self, packing: Packing) -> &mut Entry {
        if !self.exists() {
            self.create_empty(packing);
        }
        self.table.get_mut(self.place.expect("the key was just stored"))
    }

    /// It is no value yet, and is counted only by the [`Self::recount`] of the edit.
    #[inline(never)]
    fn create_empty(&mut self, packing: Packing) {
        debug_assert!(self.counted.is_some());
        let entry = Entry::packed(self.key.name, packing, &[], None, self.stamper.fresh);
        self.insert(LengthClass::NONE, entry);
    }

    #[inline(never)]
    fn store_packed(&mut self, packing: Packing, bytes: &[u8], deadline: Option<Millis>) {
        self.store(Entry::packed(self.key.name, packing, bytes, deadline, self.stamper.fresh));
    }

    fn store(&mut self, entry: Entry) {
        let class = LengthClass::of(&entry);
        self.announce(entry.deadline());
        self.announce(entry.field_deadline());
        if let Some(place) = self.place {
            self.recount(class);
            let old = self.table.update(place, |old| std::mem::replace(old, entry));
            self.keyspace.dispose(old);
        } else {
            // An edit may have counted the key ahead of making it.
            self.recount(LengthClass::NONE);
            self.insert(class, entry);
            self.counted = Some(class);
        }
    }

    #[inline(always)]
    fn insert(&mut self, class: LengthClass, entry: Entry) {
        self.place = Some(self.table.insert_as(class, self.key.hash, entry, &self.keyspace.hasher));
    }

    /// Lets those who look for due keys know of a deadline in this shard.
    #[inline(always)]
    fn announce(&self, deadline: Option<Millis>) {
        let Some(Millis(deadline)) = deadline else { return };
        let earliest = &self.keyspace.earliest[self.keyspace.shard_of(self.key).0];
        if deadline < earliest.load(Ordering::Relaxed) {
            earliest.store(deadline, Ordering::Relaxed);
        }
    }
}
