//! Getting the data back at start-up.

use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use persist::disk::{Disk, LockError};

use super::{Attached, LoadError, LoadOptions, Loaded};
use crate::Engine;
use crate::conditions::Condition;

const READ_BUFFER_BYTES: usize = 256 << 10;

/// Why the server cannot start on its files, none of which it has changed.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// Another server writes the same files.
    #[error(transparent)]
    Lock(#[from] LockError),
    /// A file cannot be opened.
    #[error("cannot read {0:?}: {1}")]
    Io(PathBuf, io::Error),
    /// A file cannot be loaded.
    #[error("cannot load {0:?}: {1}")]
    Load(PathBuf, LoadError),
}

/// The loading that is still to do. Until it is done, clients get `LOADING`.
#[must_use]
pub struct Recovery {
    engine: Arc<Engine>,
    disk: Arc<dyn Disk>,
}

impl Engine {
    /// Keeps the data on `disk` from now on, as the settings ask. [`Recovery::run`] must follow, and
    /// the host must call [`Self::tick`] for the `save` rules.
    ///
    /// # Panics
    /// If the engine has a disk already.
    pub fn attach_disk(self: &Arc<Self>, disk: Arc<dyn Disk>) -> Result<Recovery, StartError> {
        self.begin_loading();
        let attached = Attached { disk: disk.clone(), engine: Arc::downgrade(self) };
        assert!(self.persistence.attached.set(attached).is_ok(), "an engine has one disk");
        if !self.settings().save.0.is_empty() {
            match self.lock_rdb_file() {
                // As in Redis, a folder that cannot be written to matters only once a save is due.
                Err(error @ LockError::Io(..)) => tracing::warn!("{error}"),
                other => other?,
            }
        }
        Ok(Recovery { engine: self.clone(), disk })
    }

    /// Reads the RDB file at `path`, if there is one.
    pub(crate) fn read_rdb_file(
        &self,
        disk: &dyn Disk,
        path: &Path,
        options: LoadOptions,
    ) -> Result<Option<Loaded>, StartError> {
        let unreadable = |error| StartError::Io(path.into(), error);
        let Some(size) = disk.size(path).map_err(unreadable)? else { return Ok(None) };
        self.persistence.loads.expect_bytes(size);
        let input =
            BufReader::with_capacity(READ_BUFFER_BYTES, disk.open(path).map_err(unreadable)?);
        self.read_rdb(input, options)
            .map(Some)
            .map_err(|error| StartError::Load(path.into(), error))
    }
}

impl Recovery {
    /// Loads the data, on all cores. After an error, clients go on getting `LOADING`.
    pub fn run(self) -> Result<(), StartError> {
        let Self { engine, disk } = self;
        let (path, started) = (engine.rdb_path(), engine.host.now());
        if let Some(loaded) = engine.read_rdb_file(&*disk, &path, LoadOptions::default())? {
            loaded.install(&engine).map_err(|error| StartError::Load(path, error))?;
            let seconds = engine.host.now().saturating_sub(started).as_secs_f64();
            tracing::info!("DB loaded from disk: {seconds:.3} seconds");
        }
        engine.forget_changes();
        engine.conditions.set(Condition::Loading, false);
        Ok(())
    }
}
