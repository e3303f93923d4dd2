//! The append-only file (AOF), in Redis's multi-part layout.
//!
//! | In `appendonlydir/` | Holds |
//! |---|---|
//! | `appendonly.aof.manifest` | The names of the files to load, in order |
//! | `appendonly.aof.1.base.rdb` | The data at some instant: an RDB, commands, or an RDB and then commands |
//! | `appendonly.aof.1.incr.aof` | The commands since, in RESP, with `#` lines between them as notes |
//!
//! Only replacing the manifest changes what will be loaded, so a crash at any step leaves one whole
//! set of files. The single `appendonly.aof` of old is read as a base, and then moved in.
//!
//! ```
//! use std::{io::Write, sync::Arc};
//! use persist::aof::{Aof, CommandReader, Ending, Location};
//! use persist::disk::{Disk, SimulatedDisk};
//!
//! let disk = Arc::new(SimulatedDisk::new());
//! let aof = Aof::open(disk.clone(), Location::default())?;
//!
//! // An AOF starts with a rewrite, whose base is normally an RDB.
//! let mut rewrite = aof.begin_rewrite()?;
//! rewrite.cut(b"");
//! rewrite.write_base(|base| base.write_all(b""))?;
//! rewrite.commit()?;
//! aof.append(b"*2\r\n$4\r\nINCR\r\n$1\r\nn\r\n")?;
//! aof.sync()?;
//!
//! let mut reader = CommandReader::new(disk.open(&aof.files()[1])?, 0)?;
//! let chunk = reader.next_chunk()?.unwrap();
//! assert!(chunk.commands().next().unwrap().words().eq([&b"INCR"[..], b"n"]));
//! assert_eq!(reader.finish()?.ending, Ending::Whole);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod files;
mod folder;
mod manifest;
mod reader;
mod rewrite;
#[cfg(test)]
mod tests;

use std::io;
use std::path::{Path, PathBuf};

pub use files::Aof;
pub use folder::Location;
pub use manifest::{Manifest, ManifestError, Part};
pub use reader::{Chunk, Command, CommandReader, Ending, Extent, starts_with_rdb};
pub use rewrite::Rewrite;

/// Why an AOF cannot be opened.
#[derive(Debug, thiserror::Error)]
pub enum AofError {
    /// A file cannot be read or changed.
    #[error("cannot use {0:?}: {1}")]
    Io(PathBuf, io::Error),
    /// The manifest makes no sense.
    #[error("{0:?} is damaged: {1}")]
    Manifest(PathBuf, ManifestError),
    /// The manifest lists a file that is not there.
    #[error("{0:?} is missing, though the manifest lists it")]
    MissingPart(PathBuf),
    /// There are parts, and no manifest to say which of them to load.
    #[error("{0:?} holds data, but {1:?} is missing; restore it, or move the folder away")]
    MissingManifest(PathBuf, PathBuf),
}

/// Names the file that an I/O error is about.
fn about(path: &Path) -> impl FnOnce(io::Error) -> AofError {
    move |error| AofError::Io(path.to_owned(), error)
}
