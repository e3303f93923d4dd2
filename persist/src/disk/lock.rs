//! Keeps two servers from writing the same data files.

use std::fmt::Debug;
use std::io;
use std::path::{Path, PathBuf};

use super::Disk;

/// The sole right to write one data file, until it is dropped or the process ends.
///
/// The lock is on an empty file beside it, `NAME.lock`, since a data file is replaced by renaming.
/// So servers may share a folder as long as their files have different names.
#[derive(Debug)]
pub struct FileLock {
    path: PathBuf,
    _held: Box<dyn Debug + Send + Sync>,
}

/// Why a data file could not be locked.
#[derive(Debug, thiserror::Error)]
pub enum LockError {
    /// Another server has the lock.
    #[error("another server is using {0:?}; give each server its own `dir` or its own file names")]
    Held(PathBuf),
    /// The lock file could not be made.
    #[error("cannot lock {0:?}: {1}")]
    Io(PathBuf, io::Error),
}

impl FileLock {
    /// Locks the data file at `path`, which need not exist.
    pub fn take(disk: &dyn Disk, path: &Path) -> Result<Self, LockError> {
        match disk.lock(&path.with_added_extension("lock")) {
            Ok(held) => Ok(Self { path: path.to_owned(), _held: held }),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                Err(LockError::Held(path.to_owned()))
            }
            Err(error) => Err(LockError::Io(path.to_owned(), error)),
        }
    }

    /// The data file that is locked.
    pub fn path(&self) -> &Path {
        &self.path
    }
}
