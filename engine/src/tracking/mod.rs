//! Client-side caching: telling clients when keys that they may have kept change.
//!
//! A read is noted, and a write looks for its readers, under the lock of the key's shard; so none is
//! missed. Invalidations go through the mailbox, and so follow the reply that they invalidate.

mod table;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ahash::AHashMap;
use parking_lot::RwLock;
use resp_proto::{Protocol, ReplyBuf};
use table::{Read, Table};

use crate::client::{Client, ClientHandle, OutputClass};
use crate::conditions::Condition;
use crate::prefix_index::PrefixIndex;
use crate::settings::Settings;
use crate::{Cx, Engine};

/// How many keys one tick may sweep, and again may evict.
const KEYS_PER_TICK: usize = 20_000;

/// What `CLIENT TRACKING` has asked for.
#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    pub mode: Mode,
    /// The client that is told in its place, or 0.
    pub redirect: i64,
    /// It is not told of its own writes.
    pub no_loop: bool,
    /// `CLIENT CACHING` has made an exception of the next command.
    pub has_exception: bool,
}

/// Which keys a client is told of.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Off,
    Reads,
    OptIn,
    OptOut,
    /// All that have one of its prefixes.
    Broadcast,
}

impl Options {
    pub fn is_on(&self) -> bool {
        self.mode != Mode::Off
    }

    /// Whether the keys that the running command reads are tracked.
    pub fn tracks_reads(&self) -> bool {
        match self.mode {
            Mode::Off | Mode::Broadcast => false,
            Mode::Reads => true,
            Mode::OptIn => self.has_exception,
            Mode::OptOut => !self.has_exception,
        }
    }
}

struct Tracker {
    client: Arc<ClientHandle>,
    options: Options,
}

struct Trackers {
    by_id: AHashMap<i64, Tracker>,
    by_prefix: PrefixIndex<BTreeSet<i64>>,
}

pub struct Tracking {
    /// Taken before any of the table's locks.
    trackers: RwLock<Trackers>,
    has_prefixes: AtomicBool,
    table: Table,
}

/// The keys that a run has changed and has yet to broadcast, each with the client that wrote it last.
pub type Changes = BTreeMap<Box<[u8]>, i64>;

impl Default for Tracking {
    fn default() -> Self {
        let by_prefix = PrefixIndex::new(|all| all, |_| &[]);
        let trackers = Trackers { by_id: AHashMap::new(), by_prefix };
        Self { trackers: trackers.into(), has_prefixes: false.into(), table: Table::default() }
    }
}

impl Tracking {
    /// The numbers of keys, of their readers in all, and of prefixes.
    pub fn count(&self) -> [usize; 3] {
        let (keys, readers) = self.table.count();
        [keys, readers, self.trackers.read().by_prefix.len()]
    }

    fn edit(&self, engine: &Engine, edit: impl FnOnce(&mut Trackers)) {
        let mut trackers = self.trackers.write();
        edit(&mut trackers);
        self.has_prefixes.store(trackers.by_prefix.len() > 0, Ordering::Release);
        engine.conditions.set(Condition::Tracking, !trackers.by_id.is_empty());
    }
}

impl Client {
    /// Turns tracking on, or changes its options and adds to its prefixes.
    pub fn start_tracking(&mut self, engine: &Engine, options: Options, prefixes: &[&[u8]]) {
        self.activity.tracking = options;
        prefixes.iter().for_each(|prefix| _ = self.prefixes.insert(prefix));
        self.handle.is_redirect_broken.store(false, Ordering::Relaxed);
        engine.tracking.edit(engine, |Trackers { by_id, by_prefix }| {
            by_id.insert(self.handle.id, Tracker { client: self.handle.clone(), options });
            prefixes.iter().for_each(|prefix| _ = by_prefix.entry(prefix).insert(self.handle.id));
        });
    }

    pub fn stop_tracking(&mut self, engine: &Engine) {
        if !std::mem::take(&mut self.activity.tracking).is_on() {
            return;
        }
        engine.tracking.edit(engine, |Trackers { by_id, by_prefix }| {
            by_id.remove(&self.handle.id);
            for prefix in std::mem::take(&mut self.prefixes).iter() {
                by_prefix.take_from(prefix, |ids| ids.remove(&self.handle.id) && ids.is_empty());
            }
        });
        engine.tracking.table.note_departure();
        self.handle.is_redirect_broken.store(false, Ordering::Relaxed);
    }
}

impl Cx<'_> {
    /// Notes that `reader` has read a key, whose shard is held.
    pub(crate) fn track(&self, reader: i64, name: &[u8]) {
        if let Some(rival) = self.engine.tracking.table.add(name, reader) {
            self.engine.invalidate(self.settings(), &rival, None);
        }
    }

    /// Tells those who track a key that it has changed, by the hand of `writer` if of anyone's.
    pub(crate) fn invalidate(&mut self, name: &[u8], writer: Option<i64>) {
        let tracking = &self.engine.tracking;
        if let Some(read) = tracking.table.take(name) {
            self.engine.invalidate(self.settings(), &read, writer);
        }
        if tracking.has_prefixes.load(Ordering::Acquire)
            && tracking.trackers.read().by_prefix.candidates(name).next().is_some()
        {
            self.unbroadcast.insert(name.into(), writer.unwrap_or(0));
        }
    }

    /// Sends the keys that were changed since the last call, in one message for each prefix.
    #[cold]
    pub(crate) fn broadcast_invalidations(&mut self) {
        let changes = std::mem::take(&mut self.unbroadcast);
        let trackers = self.engine.tracking.trackers.read();
        let mut by_prefix = BTreeMap::new();
        for (name, &writer) in &changes {
            for (prefix, ids) in trackers.by_prefix.candidates(name) {
                if name.starts_with(prefix) {
                    by_prefix.entry(prefix).or_insert((ids, Vec::new())).1.push((name, writer));
                }
            }
        }
        for (ids, keys) in by_prefix.values() {
            for tracker in ids.iter().map(|id| &trackers.by_id[id]) {
                let names = keys.iter().filter(|(_, writer)| tracker.hears_of(Some(*writer)));
                if let count @ 1.. = names.clone().count() {
                    tracker.send(self.engine, self.settings(), |out| {
                        out.array(count);
                        names.for_each(|(name, _)| out.bulk(name));
                    });
                }
            }
        }
    }

    /// Tells every client that tracks to drop all that it has kept. Needs [`crate::Scope::All`].
    pub(crate) fn invalidate_everything(&mut self) {
        self.broadcast_invalidations();
        let Engine { tracking, keyspace, .. } = self.engine;
        for tracker in tracking.trackers.read().by_id.values() {
            tracker.send(self.engine, self.settings(), ReplyBuf::null);
        }
        let reads = tracking.table.take_all();
        if !reads.is_empty() {
            keyspace.reclaimer().free(reads, 0);
        }
    }
}

impl Engine {
    /// Invalidates up to so many `keys` while there are more than `tracking-table-max-keys`.
    pub(crate) fn limit_tracked_keys(&self, settings: &Settings, keys: usize) {
        let max_keys @ 1.. = settings.tracking_table_max_keys else { return };
        for read in (0..keys).map_while(|_| self.tracking.table.take_excess(max_keys)) {
            self.invalidate(settings, &read, None);
        }
    }

    /// Forgets some of the reads of clients that have stopped tracking, and some that are too many.
    pub(crate) fn tidy_tracking(&self, settings: &Settings) {
        let trackers = self.tracking.trackers.read();
        self.tracking.table.sweep(KEYS_PER_TICK, |id| trackers.by_id.contains_key(&id));
        drop(trackers);
        self.limit_tracked_keys(settings, KEYS_PER_TICK);
    }

    fn invalidate(&self, settings: &Settings, read: &Read, writer: Option<i64>) {
        let trackers = self.tracking.trackers.read();
        for tracker in read.readers.iter().filter_map(|id| trackers.by_id.get(id)) {
            if tracker.options.mode != Mode::Broadcast && tracker.hears_of(writer) {
                tracker.send(self, settings, |out| {
                    out.array(1);
                    out.bulk(&read.name);
                });
            }
        }
    }
}

impl Tracker {
    fn hears_of(&self, writer: Option<i64>) -> bool {
        !self.options.no_loop || writer != Some(self.client.id)
    }

    /// Under RESP2 only a subscriber can take a push, and only for another client.
    fn send(&self, engine: &Engine, settings: &Settings, write_keys: impl FnOnce(&mut ReplyBuf)) {
        let redirect = self.options.redirect;
        let target = (redirect != 0).then(|| engine.clients.get(redirect));
        let receiver = match &target {
            None => &self.client,
            Some(Some(target)) => target,
            Some(None) => return self.report_broken_redirect(engine, settings),
        };
        receiver.push(engine, settings, |mailbox| {
            let out = &mut mailbox.out;
            if out.protocol() == Protocol::Resp3 {
                out.push(2);
                out.bulk("invalidate");
            } else if redirect != 0 && mailbox.class == OutputClass::Subscriber {
                out.push(3);
                out.bulk("message");
                out.bulk("__redis__:invalidate");
            } else {
                return;
            }
            write_keys(out);
        });
    }

    fn report_broken_redirect(&self, engine: &Engine, settings: &Settings) {
        self.client.is_redirect_broken.store(true, Ordering::Relaxed);
        self.client.push(engine, settings, |mailbox| {
            if mailbox.out.protocol() == Protocol::Resp3 {
                mailbox.out.push(2);
                mailbox.out.bulk("tracking-redir-broken");
                mailbox.out.int(self.options.redirect);
            }
        });
    }
}
