//! The append-only file, as the server keeps it: fed by the journal, and replayed at start-up.
//!
//! The clients' own threads write it, each for all who are ready ([`append`]). One more thread, the
//! [`keeper`], syncs it and sees to whatever no client waits for. A [`rewrite`] has its own thread.
//!
//! The order of locks is the gate, `superseded`, `writer`, and then `status` or the journal.

mod append;
mod bookmark;
mod keeper;
mod load;
mod rewrite;
mod superseded;
#[cfg(test)]
mod tests;

use std::io;
use std::sync::OnceLock;
use std::thread::JoinHandle;

pub(crate) use load::Parts;
pub use load::ReplayError;
use parking_lot::Mutex;
use persist::aof::{Aof, AofError, Location};
use persist::disk::FileLock;
pub(crate) use rewrite::Rewrites;
pub(super) use superseded::Standing;

use super::StartError;
use crate::Engine;
use crate::conditions::Condition;
use crate::journal::{Mark, Promise};
use crate::settings::{AppendFsync, Settings};

#[derive(Default)]
pub struct AofState {
    /// From its first use on, even while it is off.
    files: OnceLock<(Aof, FileLock)>,
    writer: Mutex<append::Writer>,
    status: Mutex<Status>,
    /// Held while an RDB file and the record of it are out of step.
    superseded: Mutex<()>,
    keeper: OnceLock<JoinHandle<()>>,
    /// Short of this the keeper need not be woken, as it will soon wake by itself.
    gathering_until: Mark,
}

#[derive(Default)]
struct Status {
    is_enabled: bool,
    /// The files have held all of the data since it was enabled, which takes a first rewrite.
    is_whole: bool,
    /// How often it has been switched on or off.
    switches: u64,
    failure: Option<append::Failure>,
    rewrites: Rewrites,
}

/// What `INFO` shows.
pub struct AofReport {
    pub is_enabled: bool,
    pub is_failing: bool,
    pub is_syncing: bool,
    pub rewrites: Rewrites,
    pub size_bytes: u64,
    pub unwritten_bytes: usize,
}

impl Settings {
    pub(crate) fn aof_location(&self) -> Location {
        let name = self.appendfilename.to_string_lossy().into_owned();
        Location { folder: self.dir.join(&self.appenddirname), name }
    }
}

impl AofState {
    pub fn is_enabled(&self) -> bool {
        self.status.lock().is_enabled
    }

    /// Whether it is on, and its first rewrite has yet to end.
    pub fn is_starting(&self) -> bool {
        let status = self.status.lock();
        status.is_enabled && !status.is_whole
    }

    pub fn report(&self, engine: &Engine) -> AofReport {
        let files = self.files.get().map(|(files, _)| files);
        let size_bytes = files.map_or(0, Aof::size_bytes);
        let unwritten_bytes = files.map_or(0, Aof::backlog_bytes) + engine.journal.bytes_for_aof();
        let Status { is_enabled, failure, rewrites, .. } = &*self.status.lock();
        let (is_enabled, is_failing) = (*is_enabled, failure.is_some());
        let (is_syncing, rewrites) = (files.is_some_and(Aof::is_syncing), rewrites.clone());
        AofReport { is_enabled, is_failing, is_syncing, rewrites, size_bytes, unwritten_bytes }
    }

    pub(super) fn files(&self) -> &Aof {
        &self.files.get().expect("the files are opened before they are used").0
    }

    /// Locks the files and finds them, and starts the keeper, unless that has been done. No other
    /// thread may call it meanwhile.
    pub(super) fn open(&self, engine: &Engine) -> Result<(), StartError> {
        let location = engine.settings().aof_location();
        let folder = location.folder.clone();
        let unusable = |error| AofError::Io(folder.clone(), error);
        if self.files.get().is_none() {
            let disk = engine.persistence.disk().ok_or_else(|| unusable(super::save::no_disk()))?;
            location.create_folder(&**disk).map_err(unusable)?;
            let lock = FileLock::take(&**disk, &location.folder.join(&location.name))?;
            let files = Aof::open(disk.clone(), location)?;
            self.files.get_or_init(|| (files, lock));
        }
        Ok(self.start_keeper(engine).map_err(unusable)?)
    }

    /// Goes on from the files that have just been loaded.
    pub(super) fn resume(&self, engine: &Engine) -> Result<(), AofError> {
        self.files().resume()?;
        let _everything = engine.gate.exclusive();
        engine.journal.restart_aof_feed(true);
        let mut status = self.status.lock();
        (status.is_enabled, status.is_whole) = (true, true);
        status.rewrites.base_bytes = self.files().size_bytes();
        status.update_promise(engine);
        Ok(())
    }

    /// Does what `CONFIG SET appendonly` asks. The caller has closed the gate.
    pub fn switch(&self, engine: &Engine, is_on: bool) -> Result<(), String> {
        if engine.conditions.has(Condition::Loading) {
            return Err("it cannot be changed while the data is loading".into());
        } else if is_on {
            self.open(engine).map_err(|error| error.to_string())?;
        } else if !self.is_enabled() {
            return Ok(());
        }
        // An error has been logged, and may well be why the AOF is being turned off.
        _ = self.flush(engine);
        let writer = self.writer.lock();
        engine.journal.restart_aof_feed(false);
        let mut status = self.status.lock();
        (status.is_enabled, status.is_whole, status.switches) = (is_on, false, status.switches + 1);
        status.rewrites.start_over(is_on);
        status.update_promise(engine);
        drop(status);
        self.files().close();
        self.recover(engine);
        drop(writer);
        engine.journal.safety.announce();
        engine.review_acks();
        self.rewrite_if_due(engine);
        Ok(())
    }

    /// Puts new settings into effect.
    pub fn settings_changed(&self, engine: &Engine) {
        self.status.lock().update_promise(engine);
        self.wake_keeper();
    }

    /// Writes and syncs all that has been journalled, if the AOF is in use.
    pub fn flush(&self, engine: &Engine) -> io::Result<()> {
        if !self.status.lock().is_whole {
            return Ok(());
        }
        let written = self.write(engine);
        written.and(self.sync(engine).map(drop))
    }
}

impl Status {
    fn update_promise(&self, engine: &Engine) {
        let promise = match keeper::sync_policy(engine) {
            _ if !self.is_whole => Promise::Nothing,
            AppendFsync::Always => Promise::Synced,
            AppendFsync::EverySecond | AppendFsync::No => Promise::Written,
        };
        if engine.journal.safety.promise.swap(promise) != promise {
            engine.journal.safety.announce();
        }
    }
}
