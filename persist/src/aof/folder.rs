//! The names in an AOF's folder: finding them at start-up, and changing them safely.

use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{AofError, Manifest, Part, about};
use crate::disk::{self, Disk, DiskFile, Replacement};

/// Where an AOF is. The default is Redis's.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Location {
    /// `appenddirname`, within `dir`.
    pub folder: PathBuf,
    /// `appendfilename`, which starts the name of every file.
    pub name: String,
}

impl Default for Location {
    fn default() -> Self {
        Self { folder: "appendonlydir".into(), name: "appendonly.aof".into() }
    }
}

impl Location {
    /// The file in the folder that is named `NAME.suffix`.
    pub fn file(&self, suffix: &str) -> PathBuf {
        self.folder.join(format!("{}.{suffix}", self.name))
    }

    /// Where Redis kept the whole AOF before 7.0.
    pub fn single_file(&self) -> PathBuf {
        self.folder.with_file_name(&self.name)
    }

    /// Makes the folder, durably, unless it exists.
    pub fn create_folder(&self, disk: &dyn Disk) -> io::Result<()> {
        disk.create_folder(&self.folder)?;
        disk.sync_folder(disk::folder_of(&self.folder))
    }

    pub(super) fn path_of(&self, part: &Part) -> PathBuf {
        self.folder.join(&part.name)
    }

    /// The increment that a rewrite fills until it commits.
    pub(super) fn temporary_increment(&self) -> PathBuf {
        disk::temporary_path(&self.file("incr"))
    }

    /// Exists while the first set of files is being made, which explains their having no manifest.
    pub(super) fn unfinished_marker(&self) -> PathBuf {
        disk::temporary_path(&self.file("unfinished"))
    }

    fn is_part(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let Some(rest) = name.strip_prefix(&self.name) else { return false };
        let numbered = rest.strip_prefix('.').and_then(|rest| rest.split_once('.'));
        rest.is_empty()
            || numbered.is_some_and(|(number, kind)| {
                number.parse::<u64>().is_ok()
                    && ["base.rdb", "base.aof", "incr.aof"].contains(&kind)
            })
    }
}

#[derive(Debug)]
pub(super) struct Folder {
    disk: Arc<dyn Disk>,
    location: Location,
    /// It has no parts if there is no AOF yet.
    pub manifest: Manifest,
    /// The base is an old single file that is still outside the folder.
    needs_upgrade: bool,
}

impl Folder {
    pub fn read(disk: Arc<dyn Disk>, location: Location) -> Result<Self, AofError> {
        let exists = |path: &Path| disk.size(path).map(|size| size.is_some()).map_err(about(path));
        let path = location.file("manifest");
        let mut manifest = Manifest::default();
        if exists(&path)? {
            let text = disk::read(&*disk, &path).map_err(about(&path))?;
            manifest = Manifest::parse(&text).map_err(|error| AofError::Manifest(path, error))?;
        } else if !exists(&location.unfinished_marker())? {
            let listing = disk.list(&location.folder).map_err(about(&location.folder))?;
            if let Some(part) = listing.into_iter().find(|file| location.is_part(file)) {
                return Err(AofError::MissingManifest(part, path));
            }
        }
        // An upgrade writes its manifest before it moves the file.
        let single = Part { name: location.name.clone(), sequence: 1 };
        let needs_upgrade = manifest.parts().all(|part| *part == single)
            && exists(&location.single_file())?
            && !exists(&location.path_of(&single))?;
        if needs_upgrade {
            manifest.base = Some(single);
        }
        let folder = Self { disk: disk.clone(), location, manifest, needs_upgrade };
        for path in folder.files() {
            if !exists(&path)? {
                return Err(AofError::MissingPart(path));
            }
        }
        Ok(folder)
    }

    pub fn files(&self) -> Vec<PathBuf> {
        match self.needs_upgrade {
            true => vec![self.location.single_file()],
            false => self.manifest.parts().map(|part| self.location.path_of(part)).collect(),
        }
    }

    /// Opens the last increment, after making one if there is none.
    pub fn open_last_increment(&mut self) -> io::Result<Box<dyn DiskFile>> {
        self.prepare()?;
        // A process that was killed may have left anything unsynced, and it is about to be built on.
        if let Some(last) = self.files().last() {
            self.disk.append_to(last)?.sync()?;
        }
        if self.manifest.increments.is_empty() {
            let increments = vec![self.next_increment()];
            self.disk.create(&self.location.path_of(&increments[0]))?;
            self.publish(Manifest { increments, ..self.manifest.clone() })?;
        }
        self.disk.sync_folder(&self.location.folder)?;
        self.remove_leftovers();
        self.disk.append_to(&self.files().pop().expect("there is an increment"))
    }

    /// Makes the folder, and moves an old single file into it.
    pub fn prepare(&mut self) -> io::Result<()> {
        self.location.create_folder(&*self.disk)?;
        if self.needs_upgrade {
            self.publish(self.manifest.clone())?;
            let (outside, folder) = (self.location.single_file(), &self.location.folder);
            self.disk.rename(&outside, &folder.join(&self.location.name))?;
            self.needs_upgrade = false;
            self.disk.sync_folder(folder)?;
            self.disk.sync_folder(disk::folder_of(&outside))?;
        }
        Ok(())
    }

    /// Moves the end of the last file, from `offset` on, to a file of its own, and names that.
    pub fn set_aside(&self, offset: u64) -> io::Result<PathBuf> {
        let path = self.files().pop().ok_or(io::ErrorKind::NotFound)?;
        let mut number = 1;
        let side_file = loop {
            let candidate = path.with_added_extension(format!("tail-{number}"));
            if self.disk.size(&candidate)?.is_none() {
                break candidate;
            }
            number += 1;
        };
        let (mut tail, mut copy) =
            (self.disk.open(&path)?, Replacement::create(&*self.disk, &side_file)?);
        tail.seek(SeekFrom::Start(offset))?;
        io::copy(tail.by_ref(), &mut copy)?;
        copy.commit()?;
        let file = self.disk.append_to(&path)?;
        file.truncate(offset)?;
        file.sync().map(|()| side_file)
    }

    pub fn next_base(&self) -> Part {
        self.part_after(self.manifest.base.as_ref(), "base.rdb")
    }

    pub fn next_increment(&self) -> Part {
        self.part_after(self.manifest.increments.last(), "incr.aof")
    }

    fn part_after(&self, last: Option<&Part>, kind: &str) -> Part {
        let listed = || self.manifest.parts().chain(&self.manifest.history);
        (last.map_or(1, |part| part.sequence + 1)..)
            .map(|sequence| Part {
                name: format!("{}.{sequence}.{kind}", self.location.name),
                sequence,
            })
            .find(|new| listed().all(|part| part.name != new.name))
            .expect("few numbers are taken")
    }

    /// Replaces the manifest. If that fails too late to be sure that the old one stands,
    /// `self.manifest` is the new one all the same.
    pub fn publish(&mut self, manifest: Manifest) -> io::Result<()> {
        // No manifest may reach the disk before the names that it lists.
        self.disk.sync_folder(&self.location.folder)?;
        let (path, text) = (self.location.file("manifest"), manifest.to_string());
        let replaced = disk::replace(&*self.disk, &path, text.as_bytes());
        let old_one_stands = replaced.is_err()
            && match disk::read(&*self.disk, &path) {
                Ok(found) => found != text.as_bytes(),
                Err(error) => error.kind() == io::ErrorKind::NotFound,
            };
        if !old_one_stands {
            self.manifest = manifest;
        }
        replaced
    }

    /// Removes superseded files, and what a rewrite that crashed left. Whatever resists is only
    /// wasted space, and is tried again next time.
    pub fn remove_leftovers(&mut self) {
        let is_gone = |path: &Path| match self.disk.remove(path) {
            Ok(()) => true,
            Err(error) => error.kind() == io::ErrorKind::NotFound,
        };
        is_gone(&self.location.unfinished_marker());
        is_gone(&self.location.temporary_increment());
        is_gone(&disk::temporary_path(&self.location.path_of(&self.next_base())));
        let mut manifest = self.manifest.clone();
        manifest.history.retain(|part| !is_gone(&self.location.path_of(part)));
        if manifest != self.manifest {
            let _ = self.publish(manifest);
        }
    }
}
