//! An open AOF: appending to it, and syncing it.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::folder::Folder;
use super::{AofError, Location, about};
use crate::disk::{Disk, DiskFile};

/// An AOF. One thread may append while a second syncs and a third rewrites.
///
/// It takes commands only after [`resume`](Self::resume) or a [rewrite](Self::begin_rewrite).
#[derive(Debug)]
pub struct Aof {
    pub(super) disk: Arc<dyn Disk>,
    pub(super) location: Location,
    pub(super) folder: Mutex<Folder>,
    pub(super) outputs: Mutex<Outputs>,
    /// Of two syncs that overlap, only one might hear of an error.
    pub(super) syncing: Mutex<()>,
}

#[derive(Debug, Default)]
pub(super) struct Outputs {
    /// The increment that the manifest lists last.
    pub current: Option<Increment>,
    /// The increment that follows the base of a rewrite.
    pub next: Option<Increment>,
    /// The manifest may come to list `next` at any moment, so it must be as good as `current`.
    pub next_counts: bool,
    /// Why `next` was given up.
    pub next_error: Option<io::Error>,
    /// The size of the files that are loaded before `current`.
    pub earlier_bytes: u64,
}

#[derive(Debug)]
pub(super) struct Increment {
    pub file: Arc<dyn DiskFile>,
    pub len: u64,
    /// What is still to be written, before anything else.
    pub backlog: Vec<u8>,
}

impl Increment {
    pub fn new(file: Box<dyn DiskFile>, len: u64) -> Self {
        Self { file: file.into(), len, backlog: Vec::new() }
    }

    fn append(&mut self, commands: &[u8]) -> io::Result<()> {
        let mut backlog = std::mem::take(&mut self.backlog);
        let mut rest = commands;
        if !backlog.is_empty() {
            backlog.extend_from_slice(commands);
            rest = &backlog;
        }
        while !rest.is_empty() {
            let error = match self.file.append(rest) {
                Ok(0) => io::ErrorKind::WriteZero.into(),
                Ok(written) => {
                    (rest, self.len) = (&rest[written..], self.len + written as u64);
                    continue;
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => error,
            };
            self.backlog = rest.to_vec();
            return Err(error);
        }
        Ok(())
    }
}

pub(super) fn closed() -> io::Error {
    io::Error::other("the append-only file is closed")
}

impl Aof {
    /// Finds the AOF at `location`, which need not exist, and changes nothing.
    pub fn open(disk: Arc<dyn Disk>, location: Location) -> Result<Self, AofError> {
        let folder = Mutex::new(Folder::read(disk.clone(), location.clone())?);
        Ok(Self { disk, location, folder, outputs: Mutex::default(), syncing: Mutex::new(()) })
    }

    /// An error that names its folder.
    pub fn error(&self, cause: io::Error) -> AofError {
        AofError::Io(self.location.folder.clone(), cause)
    }

    /// The files to load, in order. There are none if there is no AOF yet.
    pub fn files(&self) -> Vec<PathBuf> {
        self.folder.lock().files()
    }

    /// Moves the end of the last file, from `offset` on, to a new file, and names that.
    pub fn set_aside(&self, offset: u64) -> Result<PathBuf, AofError> {
        self.folder.lock().set_aside(offset).map_err(|error| self.error(error))
    }

    /// Goes on from the files that exist, which must have been found sound. An old single file is
    /// moved into the folder.
    pub fn resume(&self) -> Result<(), AofError> {
        let mut folder = self.folder.lock();
        let file = folder.open_last_increment().map_err(|error| self.error(error))?;
        let (mut total, mut len) = (0, 0);
        for path in folder.files() {
            len = self.disk.size(&path).map_err(about(&path))?.unwrap_or(0);
            total += len;
        }
        let current = Some(Increment::new(file, len));
        *self.outputs.lock() =
            Outputs { current, earlier_bytes: total - len, ..Outputs::default() };
        Ok(())
    }

    /// Writes whole commands. On success, they and all before them outlive the process.
    ///
    /// What cannot be written is kept, and the next call starts with it; to retry, append nothing.
    pub fn append(&self, commands: &[u8]) -> io::Result<()> {
        let outputs = &mut *self.outputs.lock();
        let written =
            outputs.current.as_mut().ok_or_else(closed).and_then(|to| to.append(commands));
        match outputs.next.as_mut().map(|next| next.append(commands)) {
            Some(Err(error)) if outputs.next_counts => return Err(error),
            Some(Err(error)) => (outputs.next, outputs.next_error) = (None, Some(error)),
            _ => {}
        }
        written
    }

    /// Makes durable all that was written before the call.
    ///
    /// A failure closes the AOF, since the system may have dropped data that no later sync would
    /// bring back. Only a rewrite opens it again.
    pub fn sync(&self) -> io::Result<()> {
        let _alone = self.syncing.lock();
        if self.is_open() { self.sync_outputs() } else { Err(closed()) }
    }

    pub(super) fn sync_outputs(&self) -> io::Result<()> {
        let files: Vec<_> = {
            let outputs = self.outputs.lock();
            let next = outputs.next.iter().filter(|_| outputs.next_counts);
            outputs.current.iter().chain(next).map(|output| output.file.clone()).collect()
        };
        files.iter().try_for_each(|file| file.sync()).inspect_err(|_| self.close())
    }

    /// Stops taking commands, without syncing. A rewrite that has made its cut will fail.
    pub fn close(&self) {
        *self.outputs.lock() = Outputs::default();
    }

    /// Whether it takes commands.
    pub fn is_open(&self) -> bool {
        self.outputs.lock().current.is_some()
    }

    /// Whether a sync is under way.
    pub fn is_syncing(&self) -> bool {
        self.syncing.is_locked()
    }

    /// The size of the files that would be loaded, while it is open.
    pub fn size_bytes(&self) -> u64 {
        let outputs = self.outputs.lock();
        outputs.earlier_bytes + outputs.current.as_ref().map_or(0, |current| current.len)
    }

    /// How much has been appended and could not be written.
    pub fn backlog_bytes(&self) -> usize {
        self.outputs.lock().current.as_ref().map_or(0, |current| current.backlog.len())
    }
}
