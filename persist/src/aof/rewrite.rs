//! Replacing all the files of an AOF with a new base and the commands since.
//!
//! From the base's instant on, commands go to both the old increment and the new one. So the old
//! files stay complete until one change of the manifest drops them: nobody waits for a sync at the
//! switch, and a rewrite that fails leaves nothing behind.

use std::io;

use super::files::{Increment, closed};
use super::{Aof, Manifest, Part};
use crate::disk::Replacement;

/// A rewrite: [`cut`](Self::cut), [`write_base`](Self::write_base), [`commit`](Self::commit).
/// Dropping it earlier undoes it.
#[derive(Debug)]
pub struct Rewrite<'a> {
    aof: &'a Aof,
    base: Part,
    increment: Part,
    /// The new increment, until the cut.
    unused: Option<Increment>,
}

impl Aof {
    /// Prepares a rewrite. There must be no other.
    pub fn begin_rewrite(&self) -> io::Result<Rewrite<'_>> {
        let mut folder = self.folder.lock();
        folder.prepare()?;
        if folder.files().is_empty() {
            self.disk.create(&self.location.unfinished_marker())?;
            self.disk.sync_folder(&self.location.folder)?;
        }
        let file = self.disk.create(&self.location.temporary_increment())?;
        let (base, increment) = (folder.next_base(), folder.next_increment());
        Ok(Rewrite { aof: self, base, increment, unused: Some(Increment::new(file, 0)) })
    }
}

impl Rewrite<'_> {
    /// Marks the instant that the base will show. `unwritten` is the commands before that instant
    /// that have not been appended; the next append writes them. This does no I/O.
    pub fn cut(&mut self, unwritten: &[u8]) {
        let mut outputs = self.aof.outputs.lock();
        if let Some(current) = &mut outputs.current {
            current.backlog.extend_from_slice(unwritten);
        }
        outputs.next = self.unused.take();
    }

    /// Makes the base from what `write` writes.
    pub fn write_base(
        &mut self,
        write: impl FnOnce(&mut Replacement<'_>) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut file =
            Replacement::create(&*self.aof.disk, &self.aof.location.path_of(&self.base))?;
        write(&mut file)?;
        file.commit()
    }

    /// Makes the new files the AOF, which is then open, and removes the old ones.
    ///
    /// After an error, the AOF either goes on in its old files or is closed.
    pub fn commit(self) -> io::Result<()> {
        let Aof { disk, location, outputs, .. } = self.aof;
        let base_bytes =
            disk.size(&location.path_of(&self.base))?.ok_or(io::ErrorKind::NotFound)?;
        // The long sync comes first, while no reply can be waiting for it.
        let file = self.with_next(|next, _| next.file.clone())?;
        file.sync()?;
        disk.rename(&location.temporary_increment(), &location.path_of(&self.increment))?;
        self.with_next(|_, counts| *counts = true)?;
        let alone = self.aof.syncing.lock();
        self.aof.sync_outputs()?;
        self.with_next(|_, _| ())?;
        drop(alone);

        let mut folder = self.aof.folder.lock();
        let old = &folder.manifest;
        let manifest = Manifest {
            base: Some(self.base.clone()),
            increments: vec![self.increment.clone()],
            history: old.history.iter().chain(old.parts()).cloned().collect(),
        };
        if let Err(error) = folder.publish(manifest.clone()) {
            if folder.manifest == manifest {
                // Nobody knows which manifest a power cut would leave.
                self.aof.close();
            }
            return Err(error);
        }
        let old_increment = {
            let outputs = &mut *outputs.lock();
            outputs.earlier_bytes = base_bytes;
            std::mem::replace(&mut outputs.current, outputs.next.take())
        };
        drop(old_increment);
        folder.remove_leftovers();
        if self.aof.is_open() { Ok(()) } else { Err(closed()) }
    }

    fn with_next<T>(&self, work: impl FnOnce(&Increment, &mut bool) -> T) -> io::Result<T> {
        let outputs = &mut *self.aof.outputs.lock();
        match &outputs.next {
            Some(next) => Ok(work(next, &mut outputs.next_counts)),
            None => Err(outputs.next_error.take().unwrap_or_else(closed)),
        }
    }
}

impl Drop for Rewrite<'_> {
    fn drop(&mut self) {
        let Aof { disk, location, folder, outputs, .. } = self.aof;
        let next = {
            let outputs = &mut *outputs.lock();
            (outputs.next_counts, outputs.next_error) = (false, None);
            outputs.next.take()
        };
        drop(next);
        if folder.lock().manifest.base.as_ref() != Some(&self.base) {
            let parts = [&self.base, &self.increment].map(|part| location.path_of(part));
            for path in parts.iter().chain([&location.temporary_increment()]) {
                // The next rewrite overwrites whatever is left.
                let _ = disk.remove(path);
            }
        }
    }
}
