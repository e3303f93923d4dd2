//! The few file operations that persistence needs, behind a trait so that tests can make them fail.
//!
//! # What is assumed of a disk
//!
//! - Written bytes outlive the process at once, but outlive a power cut only after
//!   [`DiskFile::sync`]. Until then the file may come back shorter, or with zeros at its end.
//! - A failed sync may have dropped those bytes for good, whatever a later sync says.
//! - A name that was made, changed or removed outlives a power cut only after
//!   [`Disk::sync_folder`]. Until then each such change may be undone, in any combination.
//! - A rename happens whole or not at all.

mod lock;
mod real;
mod replacement;
mod simulated;
#[cfg(test)]
mod tests;

use std::fmt::Debug;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

pub use lock::{FileLock, LockError};
pub use real::RealDisk;
pub use replacement::{Replacement, replace, temporary_path};
pub use simulated::{Fault, SimulatedDisk};

/// A file system.
pub trait Disk: Debug + Send + Sync {
    /// Opens a file for reading.
    fn open(&self, path: &Path) -> io::Result<Box<dyn Source>>;
    /// Makes an empty file, or empties the one that is there.
    fn create(&self, path: &Path) -> io::Result<Box<dyn DiskFile>>;
    /// Opens an existing file, to add to its end.
    fn append_to(&self, path: &Path) -> io::Result<Box<dyn DiskFile>>;
    /// The length of a file, or `None` if there is no such file.
    fn size(&self, path: &Path) -> io::Result<Option<u64>>;
    /// Renames a file, replacing any that has the new name.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// Removes a file.
    fn remove(&self, path: &Path) -> io::Result<()>;
    /// Makes a folder, unless it exists.
    fn create_folder(&self, path: &Path) -> io::Result<()>;
    /// The paths in a folder. One that does not exist has none.
    fn list(&self, folder: &Path) -> io::Result<Vec<PathBuf>>;
    /// Makes the names in a folder durable.
    fn sync_folder(&self, folder: &Path) -> io::Result<()>;
    /// Locks the file at `path`, making it if need be, until the result is dropped or the process
    /// ends. Fails with [`io::ErrorKind::WouldBlock`] if it is locked already.
    fn lock(&self, path: &Path) -> io::Result<Box<dyn Debug + Send + Sync>>;
}

/// A file that is open for reading.
pub trait Source: Read + Seek + Send {}

impl<T: Read + Seek + Send> Source for T {}

/// A file that is open for writing. One thread may sync it while another appends.
pub trait DiskFile: Debug + Send + Sync {
    /// Adds some of `bytes` to the end, and says how many.
    fn append(&self, bytes: &[u8]) -> io::Result<usize>;
    /// Cuts the file to `len` bytes.
    fn truncate(&self, len: u64) -> io::Result<()>;
    /// Makes what was written before the call durable.
    fn sync(&self) -> io::Result<()>;
}

impl io::Write for &dyn DiskFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.append(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The contents of a small file.
pub fn read(disk: &dyn Disk, path: &Path) -> io::Result<Vec<u8>> {
    let mut contents = Vec::new();
    disk.open(path)?.read_to_end(&mut contents).map(|_| contents)
}

/// The folder that holds `path`, which is `.` for a bare name.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
