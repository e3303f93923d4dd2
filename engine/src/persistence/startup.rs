//! Getting the data back at start-up, and choosing the file to get it from. No data file is passed
//! over in silence, and where it is not plain which is meant, the server stops and asks.

use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use persist::aof::{Aof, AofError};
use persist::disk::{Disk, LockError};

use super::aof::Standing;
use super::{LoadError, LoadOptions, Loaded, ReplayError};
use crate::conditions::Condition;
use crate::{Engine, Source};

pub(super) const READ_BUFFER_BYTES: usize = 256 << 10;

/// Why the server cannot start on its files.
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
    /// The AOF's files cannot be found, made or changed.
    #[error(transparent)]
    Aof(#[from] AofError),
    /// The commands of a file cannot be loaded.
    #[error("cannot load {0:?}: {1}")]
    Replay(PathBuf, ReplayError),
    /// Someone may be restoring the RDB file.
    #[error(
        "{rdb:?} was not saved beside the AOF in {aof:?}, so either may be the one to load; move \
         the other away"
    )]
    ForeignRdb {
        /// The RDB file.
        rdb: PathBuf,
        /// The folder of the AOF.
        aof: PathBuf,
    },
    /// The AOF may be one that Redis stopped keeping long ago.
    #[error(
        "both {rdb:?} and an AOF in {aof:?} hold data; say `appendonly yes` to load the AOF, or \
         move that away to load the RDB file"
    )]
    TwoFiles {
        /// The RDB file.
        rdb: PathBuf,
        /// The folder of the AOF.
        aof: PathBuf,
    },
    /// The AOF is off, though nobody said so.
    #[error(
        "there is an AOF in {0:?}, which `save \"\"` turns off; say `appendonly yes` to load it, \
         or `appendonly no` to do without"
    )]
    UnwantedAof(PathBuf),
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
        assert!(self.persistence.disk.set(disk.clone()).is_ok(), "an engine has one disk");
        if !self.settings().save.0.is_empty() {
            match self.lock_rdb_file() {
                // As in Redis, a folder that cannot be written to matters only once a save is due.
                Err(error @ LockError::Io(..)) => tracing::warn!("{error}"),
                other => other?,
            }
        }
        if self.settings().appendonly {
            self.persistence.aof.open(self)?;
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
        let Self { engine, disk } = &self;
        let (aof, started) = (&engine.persistence.aof, engine.host.now());
        let log = |source| {
            let seconds = engine.host.now().saturating_sub(started).as_secs_f64();
            tracing::info!("DB loaded from {source}: {seconds:.3} seconds");
        };
        let is_aof_on = engine.settings().appendonly;
        let (mut fields, mut source) = (Vec::new(), Source::Nothing);
        if is_aof_on && !aof.files().files().is_empty() {
            let standing = self.check_rdb_file()?;
            aof.recover_data(engine, &**disk)?;
            if standing == Standing::Unrecorded {
                aof.supersede_rdb_file(engine).map_err(|error| aof.files().error(error))?;
            }
            fields =
                aof.take_bookmark(engine, &**disk).map_err(|error| aof.files().error(error))?;
            source = if fields.is_empty() { Source::Aof } else { Source::ClosedAof };
            log("append only file");
        } else {
            if !is_aof_on {
                self.check_unused_aof()?;
            }
            let path = engine.rdb_path();
            if let Some(mut loaded) =
                engine.read_rdb_file(&**disk, &path, LoadOptions::default())?
            {
                (fields, source) = (std::mem::take(&mut loaded.aux), Source::Rdb);
                loaded.install(engine).map_err(|error| StartError::Load(path, error))?;
                log("disk");
            }
            if is_aof_on {
                aof.create(engine)?;
            }
        }
        if let Some(replicator) = engine.replicator() {
            engine.alone(|cx| replicator.resume(cx, source, &fields));
        }
        if let Some(node) = engine.host.cluster_node() {
            engine.alone(|cx| node.data_loaded(cx));
        }
        engine.forget_changes();
        engine.conditions.set(Condition::Loading, false);
        Ok(())
    }

    /// Fails unless the AOF may be loaded in place of the RDB file.
    fn check_rdb_file(&self) -> Result<Standing, StartError> {
        let (engine, settings) = (&self.engine, self.engine.settings());
        let (rdb, aof) = (engine.rdb_path(), settings.aof_location().folder);
        let standing = engine.persistence.aof.rdb_standing(engine);
        match standing.map_err(|error| StartError::Io(rdb.clone(), error))? {
            Standing::Foreign => Err(StartError::ForeignRdb { rdb, aof }),
            Standing::Unrecorded if !settings.is_appendonly_stated => {
                Err(StartError::TwoFiles { rdb, aof })
            }
            Standing::Unrecorded => {
                tracing::info!("{rdb:?} is not loaded, since there is an AOF");
                Ok(Standing::Unrecorded)
            }
            Standing::Superseded => Ok(Standing::Superseded),
        }
    }

    /// With the AOF off, fails if there is one that the user may not know will be passed over.
    fn check_unused_aof(&self) -> Result<(), StartError> {
        let settings = self.engine.settings();
        let (location, folder) = (settings.aof_location(), settings.aof_location().folder);
        if Aof::open(self.disk.clone(), location).is_ok_and(|aof| aof.files().is_empty()) {
            return Ok(());
        } else if !settings.is_appendonly_stated {
            return Err(StartError::UnwantedAof(folder));
        }
        tracing::warn!("the AOF in {folder:?} is not loaded, since `appendonly` is no");
        Ok(())
    }
}
