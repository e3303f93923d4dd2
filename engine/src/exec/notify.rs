//! Keyspace notifications: events as pub/sub messages.
//!
//! Handlers announce only their changes. That a key was missed, is new or was overwritten follows
//! from what the command's first lookup of it found.

use std::collections::BTreeMap;
use std::io::Write;

use smallvec::SmallVec;
use store_core::{DbIndex, Key, Reach, Type};

use super::{Cx, Event};
use crate::pubsub::Kind;

/// A channel's name or a message.
type Text = SmallVec<[u8; 128]>;

/// What the running command has looked up.
#[derive(Default)]
pub struct Lookups {
    pub are_noticed: bool,
    /// The type of each key, as of its first lookup or its last event.
    types: BTreeMap<(DbIndex, Text), Option<Type>>,
}

impl Cx<'_> {
    pub(super) fn start_noticing_lookups(&mut self) {
        let classes = self.settings.notify_keyspace_events;
        // `h` and `g` need to hear of due fields before the command can fill their hash again.
        self.lookups.are_noticed = classes.is_on() && classes.has_any(b"mnochg");
    }

    pub(super) fn stop_noticing_lookups(&mut self) {
        self.lookups = Lookups::default();
    }

    /// Looks a key up ahead of the handler.
    #[cold]
    pub(super) fn notice_lookup(
        &mut self,
        db: DbIndex,
        key: Key<'_>,
        reach: Option<Reach<'_>>,
        is_read: bool,
    ) {
        let classes = self.settings.notify_keyspace_events;
        if reach.is_none() && !classes.has_any(b"mnoc") {
            return;
        }
        let was_missing = !self.access.slot(db, key).exists();
        if let Some(reach) = reach {
            self.access.hash_slot(db, key, reach);
        }
        self.announce_expired();
        if is_read && was_missing {
            self.notify(db, key.name(), (b'm', "keymiss"), &[]);
        }
        if classes.has_any(b"noc") {
            let found = self.type_in(db, key);
            self.lookups.types.entry((db, key.name().into())).or_insert(found);
        }
    }

    /// Publishes `event`, and those that it implies. `fields` are the ones that it touched in a hash.
    pub(super) fn notify_change(
        &mut self,
        db: DbIndex,
        key: Key<'_>,
        event: Event,
        fields: &[&[u8]],
    ) {
        let (before, after) = self.follow_type(db, key, event).unzip();
        let (replaced, after) =
            (before.flatten().filter(|_| event.replaces_value()), after.flatten());
        let (name, is_put_in_place) = (key.name(), event.puts_key_in_place());
        let is_new = before == Some(None) || is_put_in_place;
        if is_new && !matches!(event, Event::RenameTo | Event::MoveTo) {
            self.notify_arrival(db, key);
        }
        if !is_put_in_place {
            self.notify_replacement(db, name, replaced, after);
        }
        if let Some(notification) = event.notification() {
            self.notify(db, name, notification, fields);
        }
        if is_put_in_place {
            self.notify_replacement(db, name, replaced, after);
        }
    }

    /// The key's type before and after `event`, if that is being followed and the key remains.
    fn follow_type(
        &mut self,
        db: DbIndex,
        key: Key<'_>,
        event: Event,
    ) -> Option<(Option<Type>, Option<Type>)> {
        if self.lookups.types.is_empty() {
            return None;
        }
        // Events come after the fact, and `HSETEX` can empty the hash that it has just made.
        let after = self.type_in(db, key).or(Some(Type::Hash)).filter(|_| !event.removes_key());
        let known = self.lookups.types.get_mut(&(db, key.name().into()))?;
        Some((std::mem::replace(known, after), after)).filter(|_| after.is_some())
    }

    /// Publishes that a key is new. `RENAME` and `MOVE` must do so themselves, before their events.
    pub(crate) fn notify_arrival(&mut self, db: DbIndex, key: Key<'_>) {
        self.notify(db, key.name(), (b'n', "new"), &[]);
    }

    fn notify_replacement(
        &mut self,
        db: DbIndex,
        name: &[u8],
        old: Option<Type>,
        new: Option<Type>,
    ) {
        if old.is_some() {
            self.notify(db, name, (b'o', "overwritten"), &[]);
            if old != new {
                self.notify(db, name, (b'c', "type_changed"), &[]);
            }
        }
    }

    fn type_in(&self, db: DbIndex, key: Key<'_>) -> Option<Type> {
        self.access.peek(db, key).map(|entry| entry.value().value_type())
    }

    fn notify(&mut self, db: DbIndex, key: &[u8], (class, event): (u8, &str), fields: &[&[u8]]) {
        let classes = self.settings.notify_keyspace_events;
        if !classes.has_any(&[class]) {
            return;
        }
        let event = event.as_bytes();
        let mut publish = |space: &str, subject: &[&[u8]], payload: &[u8]| {
            let mut channel = Text::new();
            let mut digits = itoa::Buffer::new();
            let lead = ["__", space, "@", digits.format(db), "__:"].map(str::as_bytes);
            lead.iter().chain(subject).for_each(|part| channel.extend_from_slice(part));
            self.with_hub(|hub, cx| {
                hub.publish((cx.engine, cx.settings()), Kind::Channel, &channel, payload)
            });
        };
        if classes.has_any(b"K") {
            publish("keyspace", &[key], event);
        }
        if classes.has_any(b"E") {
            publish("keyevent", &[event], key);
        }
        if fields.is_empty() || !classes.has_any(b"STIV") {
            return;
        }
        let list = with_lengths(fields);
        if classes.has_any(b"S") {
            publish("subkeyspace", &[key], &[event, b"|", &list].concat());
        }
        if classes.has_any(b"T") {
            publish("subkeyevent", &[event], &[&with_lengths(&[key])[..], b"|", &list].concat());
        }
        // A line break in the key would make the channel's name ambiguous.
        if classes.has_any(b"I") && !key.contains(&b'\n') {
            fields.iter().for_each(|field| publish("subkeyspaceitem", &[key, b"\n", field], event));
        }
        if classes.has_any(b"V") {
            publish("subkeyspaceevent", &[event, b"|", key], &list);
        }
    }
}

/// `1:a,2:bc`.
fn with_lengths(words: &[&[u8]]) -> Text {
    let mut list = Text::new();
    for word in words {
        let comma = if list.is_empty() { "" } else { "," };
        write!(list, "{comma}{}:", word.len()).expect("memory takes every write");
        list.extend_from_slice(word);
    }
    list
}
