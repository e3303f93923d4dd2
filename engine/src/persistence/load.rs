//! Loading an RDB file on all cores. The keys are first gathered aside, so a file that turns out to
//! be damaged changes nothing, and each table is then built once, at its final size.

use std::io::BufRead;
use std::num::NonZero;
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use persist::rdb::{self, Batch, Part, ReadOptions, Reader, Record, Version};
use scripting::Policy;
use store_core::{Arrivals, DbIndex, Millis};

use super::delay_for_tests;
use crate::Engine;
use crate::conditions::Condition;

const LOG_PERIOD: Duration = Duration::from_secs(2);
/// One thread at a time cuts the file into batches, and cannot keep more than these busy.
const MAX_THREADS: usize = 16;

/// How to treat the keys of a file.
#[derive(Debug, Clone, Copy, Default)]
pub struct LoadOptions {
    /// Keeps keys whose deadline has passed, for commands that are to be replayed on them.
    pub keeps_expired: bool,
    /// Lets a key or a library replace one of the same name, which is otherwise an error.
    pub merges: bool,
}

/// Why an RDB file cannot be loaded.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    /// It is damaged or unreadable, or holds what this server cannot.
    #[error(transparent)]
    Rdb(#[from] rdb::Error),
    /// It has keys in a database that the settings do not allow.
    #[error(
        "it has keys in database {0}, so `databases` must be more than that, and cluster mode off"
    )]
    Database(DbIndex),
    /// A key of that database came twice.
    #[error("the key \"{}\" is in database {} twice", .1.escape_ascii(), .0)]
    Repeated(DbIndex, Vec<u8>),
    /// One of its function libraries cannot be loaded.
    #[error("a function library cannot be loaded: {0}")]
    Library(String),
}

/// How loading is going, or went.
#[derive(Debug, Clone, Copy, Default)]
pub struct Progress {
    /// Since the Unix epoch.
    pub started: Duration,
    logged: Duration,
    pub total_bytes: u64,
    pub loaded_bytes: u64,
    /// What the server that wrote the file had in use.
    pub used_memory: u64,
    pub keys_loaded: usize,
    pub keys_expired: usize,
}

#[derive(Default)]
pub struct Loads(Mutex<Progress>);

impl Loads {
    pub fn progress(&self) -> Progress {
        *self.0.lock()
    }

    /// Says how much there is to load in all.
    pub fn expect_bytes(&self, total_bytes: u64) {
        let mut progress = self.0.lock();
        (progress.total_bytes, progress.loaded_bytes) = (total_bytes, 0);
    }
}

/// The contents of a file that has proved sound, and are not yet in the engine.
#[must_use]
pub struct Loaded {
    /// Its auxiliary fields, such as `ctime`, by name.
    pub aux: Vec<(Vec<u8>, Vec<u8>)>,
    /// Its length. The input is left right after it.
    pub bytes: u64,
    libraries: Vec<Vec<u8>>,
    shares: Vec<Share>,
    options: LoadOptions,
}

/// What one thread has read.
struct Share {
    arrivals: Arrivals,
    version: Version,
    keys_loaded: usize,
    keys_expired: usize,
}

/// The file, which threads take turns to cut a batch from.
struct Input<R> {
    reader: Reader<R>,
    aux: Vec<(Vec<u8>, Vec<u8>)>,
    libraries: Vec<Vec<u8>>,
    keeps_expired: bool,
    error: Option<LoadError>,
}

impl Engine {
    /// Makes clients get `LOADING`, and starts the figures of `INFO` afresh.
    pub(super) fn begin_loading(&self) {
        let now = self.host.now();
        *self.persistence.loads.0.lock() =
            Progress { started: now, logged: now, ..Progress::default() };
        self.conditions.set(Condition::Loading, true);
    }

    /// Counts `bytes` more as loaded, and says so in the log now and then.
    pub(super) fn note_loaded(&self, bytes: u64) {
        let (now, mut progress) = (self.host.now(), self.persistence.loads.0.lock());
        progress.loaded_bytes += bytes;
        if self.conditions.has(Condition::Loading) && now > progress.logged + LOG_PERIOD {
            progress.logged = now;
            let [loaded, total] = [progress.loaded_bytes, progress.total_bytes].map(|it| it >> 20);
            tracing::info!("loaded {loaded} MB of {total} MB");
        }
    }

    /// Reads a whole RDB file from `input`, and changes nothing yet.
    pub fn read_rdb(
        &self,
        input: impl BufRead + Send,
        options: LoadOptions,
    ) -> Result<Loaded, LoadError> {
        let (settings, now) = (self.settings(), self.now());
        let read = ReadOptions {
            limits: settings.load_limits(),
            now,
            tracking: settings.tracking(),
            checksum: settings.rdbchecksum,
        };
        let input = Mutex::new(Input {
            reader: Reader::new(input, read)?,
            aux: Vec::new(),
            libraries: Vec::new(),
            keeps_expired: options.keeps_expired,
            error: None,
        });
        let shares = on_all_cores(|| {
            let arrivals = Arrivals::new(&self.keyspace);
            let mut share =
                Share { arrivals, version: Version::BASE, keys_loaded: 0, keys_expired: 0 };
            let next_batch = || {
                let mut input = input.lock();
                Some((input.next_batch(self)?, input.keeps_expired))
            };
            for (batch, keeps_expired) in std::iter::from_fn(next_batch) {
                let earliest_deadline = if keeps_expired { Millis(i64::MIN) } else { now };
                if let Err(error) = share.add(self, batch, earliest_deadline) {
                    input.lock().error.get_or_insert(error);
                }
            }
            share
        });
        let Input { reader, aux, libraries, error, .. } = input.into_inner();
        error.map_or(Ok(Loaded { aux, bytes: reader.offset(), libraries, shares, options }), Err)
    }
}

impl<R: BufRead> Input<R> {
    fn next_batch(&mut self, engine: &Engine) -> Option<Batch> {
        while self.error.is_none() {
            let offset = self.reader.offset();
            let part = self.reader.next();
            engine.note_loaded(self.reader.offset() - offset);
            match part? {
                Ok(Part::Keys(batch)) => return Some(batch),
                Ok(Part::Aux { name, value }) => {
                    if name == b"used-mem" {
                        let bytes = resp_proto::parse_int(&value).unwrap_or(0).max(0);
                        engine.persistence.loads.0.lock().used_memory = bytes as u64;
                    }
                    // Data that goes on in a stream loses keys only by way of that stream.
                    self.keeps_expired |= name == b"repl-id" && engine.replicator().is_some();
                    self.aux.push((name, value));
                }
                Ok(Part::Library(code)) => self.libraries.push(code),
                Err(error) => self.error = Some(error.into()),
            }
        }
        None
    }
}

impl Share {
    fn add(&mut self, engine: &Engine, batch: Batch, now: Millis) -> Result<(), LoadError> {
        let settings = engine.settings();
        for record in batch {
            let Record { db, entry, .. } = record?;
            if db as usize >= settings.databases {
                return Err(LoadError::Database(db));
            }
            if entry.is_due(now) {
                self.keys_expired += 1;
            } else {
                self.keys_loaded += 1;
                self.version = self.version.max(Version::needed_by(&entry));
                self.arrivals.push(&engine.keyspace, db, entry);
            }
            delay_for_tests(settings.key_load_delay);
        }
        Ok(())
    }
}

impl Loaded {
    /// How many keys it has.
    pub fn keys(&self) -> usize {
        self.shares.iter().map(|share| share.keys_loaded).sum()
    }

    /// An error changes nothing.
    pub(super) fn install_libraries(
        &mut self,
        engine: &Engine,
        policy: Policy,
    ) -> Result<(), LoadError> {
        let loaded = engine.load_function_libraries(&std::mem::take(&mut self.libraries), policy);
        loaded.map_err(|error| LoadError::Library(error.text.escape_ascii().to_string()))
    }

    /// Adds the contents to `engine`, in which no command may use a key meanwhile. Neither the
    /// journal nor any client hears of them. The caller must hold no shard.
    pub fn install(mut self, engine: &Engine) -> Result<(), LoadError> {
        let policy = if self.options.merges { Policy::Replace } else { Policy::Append };
        self.install_libraries(engine, policy)?;
        let (mut all, mut loaded, mut expired) = (Arrivals::new(&engine.keyspace), 0, 0);
        for share in self.shares {
            all.append(share.arrivals);
            engine.note_rdb_version(share.version);
            (loaded, expired) = (loaded + share.keys_loaded, expired + share.keys_expired);
        }
        let (shards, repeated) = (Mutex::new(all.into_shards()), Mutex::new(None));
        on_all_cores(|| {
            for shard in std::iter::from_fn(|| shards.lock().next()) {
                engine.keyspace.receive(shard, |db, replaced| {
                    repeated.lock().get_or_insert_with(|| (db, replaced.key().to_vec()));
                });
            }
        });
        if let Some((db, key)) = repeated.into_inner().filter(|_| !self.options.merges) {
            return Err(LoadError::Repeated(db, key));
        }
        tracing::info!("Done loading RDB, keys loaded: {loaded}, keys expired: {expired}.");
        let mut progress = engine.persistence.loads.0.lock();
        (progress.keys_loaded, progress.keys_expired) = (loaded, expired);
        Ok(())
    }
}

/// Runs `work` here and on as many more threads as there are other cores, or as can be started.
fn on_all_cores<R: Send>(work: impl Fn() -> R + Sync) -> Vec<R> {
    let cores = thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS);
    thread::scope(|scope| {
        let spawn = |_| thread::Builder::new().name("load".into()).spawn_scoped(scope, &work).ok();
        let others: Vec<_> = (1..cores).filter_map(spawn).collect();
        let joined = others.into_iter().map(|other| other.join().expect("a panic aborts"));
        [work()].into_iter().chain(joined).collect()
    })
}
