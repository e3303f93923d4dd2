//! What follows from a change to a key: watches trip, and waiters become ready.

use std::sync::atomic::Ordering;

use store_core::{DbIndex, Expired, Key};

use super::blocking::Ready;
use super::{Cx, Event};
use crate::client::Need;

impl Cx<'_> {
    /// Says that the command changed `key`. Every write ends in this or in [`Self::changed_many`];
    /// the command then goes to the journal as it was sent, unless it states its [`Self::effect`].
    #[inline]
    pub fn changed(&mut self, key: Key<'_>, event: Event) {
        self.changed_in(self.db(), key, event);
    }

    /// Like [`Self::changed`], in another database.
    #[inline]
    pub fn changed_in(&mut self, db: DbIndex, key: Key<'_>, event: Event) {
        debug_assert!(self.access.can_reach(key), "{event:?} of {key:?}, which is not locked");
        self.announce_expired();
        self.recorder.change(1);
        self.announce(db, key, event);
    }

    /// Says that the command changed whole databases, which held that many `keys`.
    pub fn changed_many(&mut self, keys: usize) {
        self.recorder.change(keys);
    }

    /// Says that every key of the `chosen` databases is about to go, or has just come.
    pub(crate) fn announce_databases(&mut self, chosen: impl Fn(DbIndex) -> bool) {
        let mut names = Vec::<(DbIndex, Box<[u8]>)>::new();
        self.engine.interests.for_each(|name, interest| {
            let watched = interest.watchers.keys().map(|&(db, _)| db);
            let awaited = interest.waiters.keys().map(|&(db, ..)| db);
            names.extend(
                watched.chain(awaited).filter(|&db| chosen(db)).map(|db| (db, name.into())),
            );
        });
        names.dedup();
        for (db, name) in names {
            let key = self.engine.keyspace.key(&name);
            if self.access.slot(db, key).exists() {
                self.tell_the_interested(db, key, Event::Unannounced);
            }
        }
        self.announce_expired();
    }

    /// Records and announces the keys and fields that lookups have removed for being due.
    #[inline(always)]
    pub(super) fn announce_expired(&mut self) {
        if self.access.has_expired() {
            self.announce_each_expired();
        }
    }

    #[inline(never)]
    fn announce_each_expired(&mut self) {
        let keyspace = &self.engine.keyspace;
        for (db, expired) in self.access.take_expired().collect::<Vec<_>>() {
            self.recorder.record_expired(self.engine, db, &expired);
            match expired {
                Expired::Key(entry) => {
                    self.announce(db, keyspace.key(entry.key()), Event::Expired);
                    keyspace.dispose(entry);
                }
                Expired::Fields(fields) => fields.key().with_text(|name| {
                    self.announce(db, keyspace.key(name), Event::HExpired);
                }),
            }
        }
    }

    #[inline(always)]
    fn announce(&mut self, db: DbIndex, key: Key<'_>, event: Event) {
        if self.engine.interests.may_include(&self.engine.keyspace, key) {
            self.tell_the_interested(db, key, event);
        }
    }

    #[inline(never)]
    fn tell_the_interested(&mut self, db: DbIndex, key: Key<'_>, event: Event) {
        let ready = &mut self.ready;
        self.engine.interests.visit(&self.engine.keyspace, key, |interest| {
            // `EXEC` sees for itself that a key has expired. One that `SWAPDB` brought here already
            // due was never there for the watcher.
            if event.changes_value() && event != Event::Expired {
                let watchers = (db, i64::MIN)..=(db, i64::MAX);
                for (_, client) in interest.watchers.extract_if(watchers, |_, _| true) {
                    client.is_watch_tripped.store(true, Ordering::Relaxed);
                }
            }
            if !event.changes_value() && event != Event::XGroupDestroy {
                return;
            }
            for need in Need::ALL {
                let mut waiters = interest.waiters.range((db, need, 0)..=(db, need, u64::MAX));
                let is_listed = ready.back().is_some_and(|last| last.is(db, key, need));
                if !is_listed && waiters.next().is_some() {
                    ready.push_back(Ready { db, name: key.name().into(), need });
                }
            }
        });
    }
}
