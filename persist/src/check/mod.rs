//! Checking an RDB, an AOF or all the files of a manifest, and repairing them into a copy.
//!
//! ```
//! use std::path::Path;
//! use persist::check::Report;
//! use persist::disk::{SimulatedDisk, replace};
//!
//! let (disk, file, copy) = (SimulatedDisk::new(), Path::new("a.aof"), Path::new("b.aof"));
//! replace(&disk, file, b"*2\r\n$4\r\nINCR\r\n$1\r\nn\r\n*2\r\n$4\r\nIN")?;
//! let report = Report::of(&disk, file)?;
//! assert!(!report.is_sound());
//!
//! report.repair(&disk, copy)?;
//! assert!(Report::of(&disk, copy)?.is_sound());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod file;
mod summary;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::{fmt, io};

use file::FileReport;

use crate::aof::{Manifest, ManifestError};
use crate::disk::{self, Disk};

/// Why there is no report, or no copy.
#[derive(Debug, thiserror::Error)]
pub enum CheckError {
    /// A file cannot be read or written.
    #[error("cannot use {0:?}: {1}")]
    Io(PathBuf, io::Error),
    /// The manifest makes no sense.
    #[error("{0:?} is damaged: {1}")]
    Manifest(PathBuf, ManifestError),
    /// The copy would replace something.
    #[error("{0:?} exists already, and a repair replaces nothing")]
    CopyExists(PathBuf),
    /// The first file cannot even be begun.
    #[error("nothing in {0:?} can be recovered")]
    NothingSound(PathBuf),
}

fn about(path: &Path) -> impl FnOnce(io::Error) -> CheckError {
    move |error| CheckError::Io(path.to_owned(), error)
}

/// What some files hold, and what is wrong with them. Displaying it says both.
#[derive(Debug)]
pub struct Report {
    manifest: Option<(PathBuf, Manifest)>,
    /// In the order in which they are loaded, and never none.
    files: Vec<FileReport>,
}

impl Report {
    /// Reads all of the file at `path`. If its name ends in `.manifest`, reads those that it lists.
    /// Every value is decoded; commands are parsed, but not run.
    pub fn of(disk: &dyn Disk, path: &Path) -> Result<Self, CheckError> {
        let check = |path: &Path| FileReport::of(disk, path).map_err(about(path));
        if path.extension().is_none_or(|extension| extension != "manifest") {
            return Ok(Self { manifest: None, files: vec![check(path)?] });
        }
        let manifest = Manifest::parse(&disk::read(disk, path).map_err(about(path))?)
            .map_err(|error| CheckError::Manifest(path.to_owned(), error))?;
        let check_part = |name: &str| {
            let path = path.with_file_name(name);
            let is_there = disk.size(&path).map_err(about(&path))?.is_some();
            if is_there { check(&path) } else { Ok(FileReport::missing(path)) }
        };
        let files =
            manifest.parts().map(|part| check_part(&part.name)).collect::<Result<_, _>>()?;
        Ok(Self { manifest: Some((path.to_owned(), manifest)), files })
    }

    /// Whether nothing is wrong.
    pub fn is_sound(&self) -> bool {
        self.files.iter().all(FileReport::is_sound)
    }

    /// Writes what is sound to `copy`: a new file or, for a manifest, a new folder.
    ///
    /// A key that cannot be loaded is left out. Damage that hides where the next record or command
    /// starts ends the copy, since later commands assume the earlier ones. Gives the files of a
    /// manifest that are left out for that reason.
    pub fn repair(&self, disk: &dyn Disk, copy: &Path) -> Result<Vec<&Path>, CheckError> {
        let is_used = disk.list(copy).is_ok_and(|paths| !paths.is_empty());
        if is_used || disk.size(copy).map_err(about(copy))?.is_some() {
            return Err(CheckError::CopyExists(copy.to_owned()));
        }
        let whole = self.files.iter().take_while(|file| file.reaches_its_end()).count();
        let partial = self.files.get(whole).is_some_and(FileReport::has_anything);
        let (kept, left_out) = self.files.split_at(whole + usize::from(partial));
        let Some(first) = kept.first() else {
            return Err(CheckError::NothingSound(self.files[0].path.clone()));
        };
        let Some((path, manifest)) = &self.manifest else {
            return first.repair(disk, copy).map(|()| Vec::new()).map_err(about(copy));
        };

        disk.create_folder(copy).map_err(about(copy))?;
        let in_copy = |path: &Path| copy.join(path.file_name().unwrap_or_default());
        for file in kept {
            let target = in_copy(&file.path);
            file.repair(disk, &target).map_err(about(&target))?;
        }
        let mut manifest = Manifest { history: Vec::new(), ..manifest.clone() };
        manifest.increments.truncate(kept.len() - usize::from(manifest.base.is_some()));
        disk::replace(disk, &in_copy(path), manifest.to_string().as_bytes())
            .and_then(|()| disk.sync_folder(disk::folder_of(copy)))
            .map_err(about(copy))?;
        Ok(left_out.iter().map(|file| file.path.as_path()).collect())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.files.iter().try_for_each(|file| file.fmt(f))
    }
}
