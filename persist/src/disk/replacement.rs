//! Replacing a file so that a crash at any moment leaves either the old one or the new one, whole.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use super::{Disk, DiskFile, folder_of};

/// A large file is synced at this interval, so that no sync has much to do and holds up others.
const SYNC_EVERY_BYTES: usize = 32 << 20;

/// A file on its way to replacing another. It does no buffering.
///
/// It is written as `temp-NAME`, and removed if it is dropped before [`commit`](Self::commit). One
/// that a crash left behind is overwritten by the next.
#[derive(Debug)]
pub struct Replacement<'a> {
    disk: &'a dyn Disk,
    file: Arc<dyn DiskFile>,
    temporary: PathBuf,
    target: PathBuf,
    unsynced_bytes: usize,
    /// A sync of the bytes so far. It can take long, and the writer need not wait.
    syncing: Option<JoinHandle<io::Result<()>>>,
    renamed: bool,
}

impl<'a> Replacement<'a> {
    /// Starts a file that will be named `target`.
    pub fn create(disk: &'a dyn Disk, target: &Path) -> io::Result<Self> {
        let temporary = temporary_path(target);
        let file = disk.create(&temporary)?.into();
        let target = target.to_owned();
        Ok(Self { disk, file, temporary, target, unsynced_bytes: 0, syncing: None, renamed: false })
    }

    /// Syncs the file, gives it its name, and syncs the folder.
    ///
    /// After an error, either the old file or the new one has the name.
    pub fn commit(mut self) -> io::Result<()> {
        self.await_sync()?;
        self.file.sync()?;
        self.disk.rename(&self.temporary, &self.target)?;
        self.renamed = true;
        self.disk.sync_folder(folder_of(&self.target))
    }

    fn await_sync(&mut self) -> io::Result<()> {
        self.syncing.take().map_or(Ok(()), |sync| sync.join().expect("a sync does not panic"))
    }
}

impl Write for Replacement<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.unsynced_bytes >= SYNC_EVERY_BYTES
            && self.syncing.as_ref().is_none_or(JoinHandle::is_finished)
        {
            self.await_sync()?;
            let file = self.file.clone();
            self.syncing =
                Some(thread::Builder::new().name("sync".into()).spawn(move || file.sync())?);
            self.unsynced_bytes = 0;
        }
        let written = self.file.append(bytes)?;
        self.unsynced_bytes += written;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Replacement<'_> {
    fn drop(&mut self) {
        if !self.renamed {
            // The error that led here is the one to report.
            let _ = self.disk.remove(&self.temporary);
        }
    }
}

/// Where the [`Replacement`] of `target` is written.
pub fn temporary_path(target: &Path) -> PathBuf {
    let mut name = std::ffi::OsString::from("temp-");
    name.extend(target.file_name());
    target.with_file_name(name)
}

/// Durably makes `contents` the contents of `target`, by way of a [`Replacement`].
pub fn replace(disk: &dyn Disk, target: &Path, contents: &[u8]) -> io::Result<()> {
    let mut file = Replacement::create(disk, target)?;
    file.write_all(contents)?;
    file.commit()
}
