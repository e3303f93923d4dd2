//! What follows from a change to a key: watches trip, waiters become ready, and those who track
//! it or listen for its events are told.

use std::sync::atomic::Ordering;

use smallvec::SmallVec;
use store_core::{Access, DbIndex, Expired, ExpiredFields, Key};

use super::blocking::Ready;
use super::{Caller, Cx, Event};
use crate::Engine;
use crate::client::Need;
use crate::conditions::Condition;
use crate::words::Words;

impl<'a> Cx<'a> {
    /// Says that the command changed `key`. Every write ends in this or in [`Self::changed_many`];
    /// the command then goes to the journal as it was sent, unless it states its [`Self::effect`].
    #[inline]
    pub fn changed(&mut self, key: Key<'_>, event: Event) {
        self.changed_in(self.db(), key, event);
    }

    /// Like [`Self::changed`], for `count` elements, each of which the `save` rules count.
    #[inline]
    pub fn changed_elements(&mut self, key: Key<'_>, event: Event, count: usize) {
        self.record_change(self.db(), key, event, count, std::iter::empty());
    }

    /// Like [`Self::changed`], in another database.
    #[inline]
    pub fn changed_in(&mut self, db: DbIndex, key: Key<'_>, event: Event) {
        self.record_change(db, key, event, 1, std::iter::empty());
    }

    /// Gives a further event to a change that has been [announced](Self::changed).
    #[inline]
    pub fn also(&mut self, key: Key<'_>, event: Event) {
        if self.engine.conditions.has(Condition::Notifying) {
            self.notify_change(self.db(), key, event, &[]);
        }
    }

    /// Like [`Self::changed`], for those `fields` of a hash.
    #[inline]
    pub fn changed_fields<'f>(
        &mut self,
        key: Key<'_>,
        event: Event,
        fields: impl IntoIterator<Item = &'f [u8]>,
    ) {
        let fields = fields.into_iter();
        self.record_change(self.db(), key, event, fields.size_hint().0.max(1), fields);
    }

    #[inline(always)]
    fn record_change<'f>(
        &mut self,
        db: DbIndex,
        key: Key<'_>,
        event: Event,
        count: usize,
        fields: impl Iterator<Item = &'f [u8]>,
    ) {
        debug_assert!(self.access.can_reach(key), "{event:?} of {key:?}, which is not locked");
        self.announce_expired();
        self.recorder.change(count);
        self.access.note_change(db, key);
        self.announce(db, key, event, fields);
    }

    /// Says that the command changed whole databases, which held that many `keys`.
    pub fn changed_many(&mut self, keys: usize) {
        self.recorder.change(keys);
    }

    /// Says that every key of the `chosen` databases is about to go.
    pub(crate) fn announce_departures(&mut self, chosen: impl Fn(DbIndex) -> bool) {
        self.announce_databases(chosen, |access, db, key| access.slot(db, key).exists());
    }

    /// Says that every key of the `chosen` databases has just come. None that is due is removed,
    /// since the journal would have that ahead of the command that brought it.
    pub(crate) fn announce_arrivals(&mut self, chosen: impl Fn(DbIndex) -> bool) {
        self.announce_databases(chosen, Access::contains);
    }

    fn announce_databases(
        &mut self,
        chosen: impl Fn(DbIndex) -> bool,
        exists: fn(&mut Access<'a>, DbIndex, Key<'_>) -> bool,
    ) {
        let mut names = Vec::<(DbIndex, Box<[u8]>)>::new();
        self.engine.interests.for_each(|name, interest| {
            let watched = interest.watchers.keys().map(|&(db, _)| db);
            let awaited = interest.waiters.keys().map(|&(db, ..)| db);
            let moving = interest.transit.iter().map(|mark| mark.db);
            names.extend(
                watched
                    .chain(awaited)
                    .chain(moving)
                    .filter(|&db| chosen(db))
                    .map(|db| (db, name.into())),
            );
        });
        names.dedup();
        for (db, name) in names {
            let key = self.engine.keyspace.key(&name);
            if exists(&mut self.access, db, key) {
                self.tell_the_interested(db, key, Event::Unannounced);
            }
        }
        self.announce_expired();
    }

    /// Removes a key if it is due, for a command that writes nothing. Outside a transaction or a
    /// script, that is an effect of its own.
    pub(crate) fn expire_in_passing(&mut self, key: Key<'_>) {
        self.access.slot(self.db(), key);
        self.announce_expired();
        if self.caller == Caller::Client {
            self.recorder.end_unit();
        }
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
                    self.announce(
                        db,
                        keyspace.key(entry.key()),
                        Event::Expired,
                        std::iter::empty(),
                    );
                    keyspace.dispose(entry);
                }
                Expired::Fields(fields) => fields.key().with_text(|name| {
                    self.announce_expired_fields(db, keyspace.key(name), &fields);
                }),
            }
        }
    }

    fn announce_expired_fields(&mut self, db: DbIndex, key: Key<'_>, fields: &ExpiredFields) {
        let is_notifying = self.engine.conditions.has(Condition::Notifying);
        let mut names = Words::default();
        if is_notifying {
            fields.names().for_each(|name| name.with_text(|name| names.push(name)));
        }
        self.announce(db, key, Event::HExpired, names.iter());
        if is_notifying && self.access.peek(db, key).is_none() {
            self.notify_change(db, key, Event::Del, &[]);
        }
    }

    #[inline(always)]
    pub(super) fn announce<'f>(
        &mut self,
        db: DbIndex,
        key: Key<'_>,
        event: Event,
        fields: impl Iterator<Item = &'f [u8]>,
    ) {
        let Engine { interests, keyspace, conditions, .. } = self.engine;
        if interests.may_include(keyspace, key) | conditions.is_observed() {
            self.tell_everyone(db, key, event, fields);
        }
    }

    #[inline(never)]
    fn tell_everyone<'f>(
        &mut self,
        db: DbIndex,
        key: Key<'_>,
        event: Event,
        fields: impl Iterator<Item = &'f [u8]>,
    ) {
        let Engine { interests, keyspace, conditions, .. } = self.engine;
        if interests.may_include(keyspace, key) {
            self.tell_the_interested(db, key, event);
        }
        if conditions.has(Condition::Tracking) && event.changes_value() {
            self.invalidate(key.name(), event.is_by_client().then_some(self.client.handle.id));
        }
        if conditions.has(Condition::Notifying) {
            self.notify_change(db, key, event, &fields.collect::<SmallVec<[_; 8]>>());
        }
    }

    #[inline(never)]
    fn tell_the_interested(&mut self, db: DbIndex, key: Key<'_>, event: Event) {
        let ready = &mut self.ready;
        self.engine.interests.visit(&self.engine.keyspace, key, |interest| {
            interest.transit.iter().for_each(|mark| mark.note_change(db, key));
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
                let is_listed = ready.back().is_some_and(|last| last.is(db, key, need));
                if !is_listed && interest.waiter_from(&(db, need, None, 0)).is_some() {
                    ready.push_back(Ready { db, name: key.name().into(), need });
                }
            }
        });
    }
}
