//! The ways to look a key up. They differ in what counts as a use of the key, a hit or a miss.

use super::Cx;
use crate::stats::Count;
use store_core::{DbIndex, Entry, Key, Reach, Slot, Type};

impl Cx<'_> {
    /// Looks a key up to read it. That is a use of the key, and a hit or a miss.
    #[inline(always)]
    pub fn read<'s>(&'s mut self, key: Key<'s>) -> Option<&'s Entry> {
        self.slot_to_read(key).into_entry()
    }

    /// Looks a key up to say something about it. That is a hit or a miss, but not a use.
    #[inline]
    pub fn inspect<'s>(&'s mut self, key: Key<'s>) -> Option<&'s Entry> {
        self.look_up(self.db(), key, None, false, true).into_entry()
    }

    /// Like [`Self::inspect`], for a command of one lookup whose miss is not notified.
    pub fn introspect<'s>(&'s mut self, key: Key<'s>) -> Option<&'s Entry> {
        self.stop_noticing_lookups();
        self.inspect(key)
    }

    /// Looks a key up to write it. That is a use, and neither a hit nor a miss.
    #[inline(always)]
    pub fn slot<'s>(&'s mut self, key: Key<'s>) -> Slot<'s> {
        self.slot_in(self.db(), key)
    }

    /// Looks a key up in a way that is no use of it, and neither a hit nor a miss.
    pub fn slot_unnoticed<'s>(&'s mut self, key: Key<'s>) -> Slot<'s> {
        self.look_up(self.db(), key, None, false, false)
    }

    /// The type of a key's value, looked up as by [`Self::slot_unnoticed`].
    #[inline]
    pub fn type_of(&mut self, key: Key<'_>) -> Option<Type> {
        self.slot_unnoticed(key).entry().map(|entry| entry.value().value_type())
    }

    /// Like [`Self::slot`], in another database.
    #[inline(always)]
    pub fn slot_in<'s>(&'s mut self, db: DbIndex, key: Key<'s>) -> Slot<'s> {
        self.look_up(db, key, None, true, false)
    }

    /// Like [`Self::read`], for a command that may write the key as well.
    #[inline(always)]
    pub fn slot_to_read<'s>(&'s mut self, key: Key<'s>) -> Slot<'s> {
        self.look_up(self.db(), key, None, true, true)
    }

    /// Like [`Self::read`]. If the key holds a hash, no field within `reach` is due.
    #[inline(always)]
    pub fn read_hash<'s>(&'s mut self, key: Key<'s>, reach: Reach<'_>) -> Option<&'s Entry> {
        self.look_up(self.db(), key, Some(reach), true, true).into_entry()
    }

    /// Like [`Self::slot`]. If the key holds a hash, no field within `reach` is due.
    #[inline(always)]
    pub fn hash_slot<'s>(&'s mut self, key: Key<'s>, reach: Reach<'_>) -> Slot<'s> {
        self.look_up(self.db(), key, Some(reach), true, false)
    }

    /// A key that this command has already looked up, for using several entries at once.
    #[inline]
    pub fn peek(&self, key: Key<'_>) -> Option<&Entry> {
        self.access.peek(self.db(), key)
    }

    #[inline(always)]
    fn look_up<'s>(
        &'s mut self,
        db: DbIndex,
        key: Key<'s>,
        reach: Option<Reach<'_>>,
        is_use: bool,
        is_read: bool,
    ) -> Slot<'s> {
        if self.lookups.are_noticed {
            self.notice_lookup(db, key, reach, is_read);
        }
        let mut slot = match reach {
            Some(reach) => self.access.hash_slot(db, key, reach),
            None => self.access.slot(db, key),
        };
        if is_use && !self.client.activity.no_touch {
            slot.touch();
        }
        if is_read {
            self.recorder.counts[if slot.exists() { Count::Hits } else { Count::Misses }] += 1;
        }
        slot
    }
}
