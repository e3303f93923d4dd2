//! A snapshot of the whole server, and writing it as an RDB file while commands go on.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use event_listener::{Event, EventListener};
use parking_lot::Mutex;
use persist::rdb::{Usage, Version, WriteOptions, Writer};
use store_core::{Pace, Saved, Snapshot, Tracking};

use super::delay_for_tests;
use crate::conditions::Condition;
use crate::{Engine, REDIS_VERSION};

/// A snapshot may retain this fraction of the memory in use, and never less than the floor.
const RETAINED_DIVISOR: usize = 32;
const RETAINED_FLOOR_BYTES: usize = if cfg!(test) { 64 << 10 } else { 8 << 20 };

/// What the engine keeps for whichever image is being written.
pub struct Images {
    /// No stream needs a newer RDB version than this. Commands raise it, and each image that is
    /// written to its end brings it down to what that met.
    stream_version: Mutex<Version>,
    has_waiting_writers: AtomicBool,
    caught_up: Event,
    keys_written: AtomicUsize,
    keys_total: AtomicUsize,
}

impl Default for Images {
    fn default() -> Self {
        Self {
            stream_version: Mutex::new(Version::BASE),
            has_waiting_writers: AtomicBool::new(false),
            caught_up: Event::new(),
            keys_written: AtomicUsize::new(0),
            keys_total: AtomicUsize::new(0),
        }
    }
}

impl Images {
    /// How many keys of the image that is being written are done, and how many it has.
    pub fn progress(&self) -> (usize, usize) {
        (self.keys_written.load(Relaxed), self.keys_total.load(Relaxed))
    }
}

impl Engine {
    /// Says that a stream is about to hold something that takes this RDB `version`.
    #[inline]
    pub(crate) fn note_rdb_version(&self, version: Version) {
        if version >= Version::IDEMPOTENT_IDS {
            let mut highest = self.persistence.images.stream_version.lock();
            *highest = version.max(*highest);
        }
    }

    /// Whether the snapshot that is running keeps writers, or another snapshot, waiting.
    pub fn is_snapshot_in_the_way(&self) -> bool {
        self.keyspace.is_snapshot_behind() || self.persistence.turns.has_queue()
    }

    /// What a writer must wait for, if the snapshot retains too much.
    pub(crate) fn snapshot_backlog(&self) -> Option<EventListener> {
        if !self.keyspace.is_snapshot_behind() {
            return None;
        }
        let images = &self.persistence.images;
        let caught_up = images.caught_up.listen();
        images.has_waiting_writers.store(true, Relaxed);
        self.keyspace.is_snapshot_behind().then_some(caught_up)
    }

    #[inline]
    fn release_writers_if_caught_up(&self) {
        let images = &self.persistence.images;
        if images.has_waiting_writers.load(Relaxed) && !self.keyspace.is_snapshot_behind() {
            images.has_waiting_writers.store(false, Relaxed);
            images.caught_up.notify(usize::MAX);
        }
    }
}

/// The server's data at one instant. No other snapshot starts until it is dropped.
pub struct Image<'e> {
    engine: &'e Engine,
    snapshot: Option<Snapshot>,
    libraries: Vec<Arc<[u8]>>,
    bookmark: Vec<(&'static str, String)>,
    has_keys: bool,
    is_for_valkey: bool,
    /// What its streams may need.
    stream_version: Version,
    is_cancelled: Arc<AtomicBool>,
}

impl<'e> Image<'e> {
    /// The gate is closed, and no other image exists.
    pub(super) fn take(engine: &'e Engine, is_cancelled: Arc<AtomicBool>) -> Self {
        let cap_bytes = (engine.host.used_memory() / RETAINED_DIVISOR).max(RETAINED_FLOOR_BYTES);
        let mut access = engine.keyspace.access();
        access.lock_on_demand();
        let snapshot = access.start_snapshot(cap_bytes);
        let images = &engine.persistence.images;
        images.keys_total.store(snapshot.sizes().values().map(|size| size.keys).sum(), Relaxed);
        engine.conditions.set(Condition::Snapshotting, true);
        let stream_version = std::mem::replace(&mut *images.stream_version.lock(), Version::BASE);
        let libraries = engine.function_libraries();
        let (snapshot, bookmark) = (Some(snapshot), engine.bookmark());
        Self {
            engine,
            snapshot,
            libraries,
            bookmark,
            has_keys: true,
            is_for_valkey: false,
            stream_version,
            is_cancelled,
        }
    }

    /// Makes it write the deadlines of hash fields, if it has any, as Valkey 9 reads them.
    pub fn suit_valkey(&mut self) {
        self.is_for_valkey = true;
    }

    /// Leaves out the keys, and unless it `keeps_libraries`, the function libraries too.
    pub fn leave_out_keys(&mut self, keeps_libraries: bool) {
        self.libraries.retain(|_| keeps_libraries);
        (self.has_keys, self.bookmark) = (false, Vec::new());
    }

    /// Whether it was asked to give up, in which case writing it fails.
    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Relaxed)
    }

    /// Writes it as an RDB file, in the oldest version that holds it, with the usual auxiliary
    /// fields and then `aux`. It does its own buffering. Writers wait if `out` is too slow.
    ///
    /// # Panics
    /// If it was written before.
    pub fn write_rdb(&mut self, out: impl Write, aux: &[(&str, &str)]) -> io::Result<()> {
        let mut snapshot = self.snapshot.take().expect("an image is written once");
        let outcome = self.write_snapshot(&mut snapshot, out, aux);
        drop(snapshot);
        self.engine.persistence.images.caught_up.notify(usize::MAX);
        outcome
    }

    fn write_snapshot(
        &mut self,
        snapshot: &mut Snapshot,
        out: impl Write,
        aux: &[(&str, &str)],
    ) -> io::Result<()> {
        let (engine, settings) = (self.engine, self.engine.settings());
        let has_timed_fields = snapshot.sizes().values().any(|size| size.with_expiring_fields > 0);
        let version = if has_timed_fields { Version::FIELD_DEADLINES } else { Version::BASE };
        let options =
            WriteOptions { compression: settings.rdbcompression, checksum: settings.rdbchecksum };
        let is_cancelled = &*self.is_cancelled;
        let out =
            Paced { out, engine, pace: snapshot.pace(), is_cancelled, is_in_one_value: false };
        let version = match version.max(self.stream_version) {
            Version::FIELD_DEADLINES if self.is_for_valkey => Version::VALKEY,
            version => version,
        };
        let mut file = Writer::new(out, version, options)?;

        file.aux("redis-ver", REDIS_VERSION)?;
        file.aux("redis-bits", usize::BITS.to_string())?;
        file.aux("ctime", engine.host.now().as_secs().to_string())?;
        file.aux("used-mem", engine.host.used_memory().to_string())?;
        self.bookmark.iter().try_for_each(|(name, value)| file.aux(name, value))?;
        aux.iter().try_for_each(|(name, value)| file.aux(name, value))?;
        self.libraries.iter().try_for_each(|code| file.library(code))?;
        if !self.has_keys {
            return file.finish()?.flush();
        }
        for (&db, size) in snapshot.sizes() {
            file.db_sizes(db, size.keys as u64, size.expiring as u64)?;
        }
        let (mut keys, mut version_met) = (0, Version::BASE);
        let usage = |stamp| match settings.tracking() {
            // As in Redis, a key's use is saved only if eviction goes by it.
            Tracking::Seconds => None,
            tracking => Some(Usage::of(stamp, tracking, engine.now())),
        };
        while let Some((db, saved)) = snapshot.next(&engine.keyspace) {
            file.get_mut().before_key()?;
            match saved {
                Saved::Whole(entry) => {
                    version_met = version_met.max(Version::needed_by(&entry));
                    self.stream_version = self.stream_version.max(version_met);
                    file.entry(db, &entry, usage(entry.stamp()))?;
                }
                Saved::Collection(collection) => {
                    let usage = usage(collection.stamp);
                    file.collection(db, *collection, usage)?;
                }
            }
            keys += 1;
            engine.persistence.images.keys_written.store(keys, Relaxed);
            delay_for_tests(settings.rdb_key_save_delay);
        }
        self.stream_version = version_met;
        file.finish()?.flush()
    }
}

impl Drop for Image<'_> {
    fn drop(&mut self) {
        let Self { engine, .. } = *self;
        let images = &engine.persistence.images;
        self.snapshot = None;
        images.caught_up.notify(usize::MAX);
        images.keys_written.store(0, Relaxed);
        images.keys_total.store(0, Relaxed);
        engine.note_rdb_version(self.stream_version);
        engine.conditions.set(Condition::Snapshotting, false);
        engine.persistence.turns.end();
    }
}

/// An output that lets writers go on as it makes progress, and fails once it is cancelled.
struct Paced<'a, W> {
    out: W,
    engine: &'a Engine,
    pace: Pace,
    is_cancelled: &'a AtomicBool,
    /// No key has begun since the last write.
    is_in_one_value: bool,
}

impl<W> Paced<'_, W> {
    #[inline]
    fn before_key(&mut self) -> io::Result<()> {
        self.is_in_one_value = false;
        self.check_in()
    }

    #[inline]
    fn check_in(&self) -> io::Result<()> {
        self.engine.release_writers_if_caught_up();
        match self.is_cancelled.load(Relaxed) {
            true => Err(io::Error::other("the snapshot was cancelled")),
            false => Ok(()),
        }
    }
}

impl<W: Write> Write for Paced<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if std::mem::replace(&mut self.is_in_one_value, true) {
            self.pace.advance(bytes.len());
        }
        self.check_in()?;
        self.out.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
