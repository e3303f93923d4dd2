//! Reading a file that people edit, and replacing it whole with its owner and permissions kept.

use super::loader::MAX_BYTES;
use persist::disk::{RealDisk, Replacement, temporary_path};
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, chown};
use std::path::{Path, PathBuf};

/// The path to write, and what is there now. Renaming over a symbolic link would part the server
/// from the file that people edit.
pub(super) fn read_for_replacing(path: &Path) -> io::Result<(PathBuf, Option<Metadata>, Vec<u8>)> {
    match path.canonicalize() {
        Ok(path) => read(&path).map(|(old, text)| (path, Some(old), text)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok((path.into(), None, Vec::new())),
        Err(error) => Err(error),
    }
}

fn read(path: &Path) -> io::Result<(Metadata, Vec<u8>)> {
    let metadata = fs::metadata(path)?;
    // A device or a pipe can be a config file, and must not be renamed over.
    if !metadata.is_file() && !metadata.is_dir() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut text = Vec::new();
    File::open(path)?.take(MAX_BYTES as u64 + 1).read_to_end(&mut text)?;
    check_loadable(&text)?;
    Ok((metadata, text))
}

pub(super) fn check_loadable(text: &[u8]) -> io::Result<()> {
    if text.len() > MAX_BYTES {
        Err(io::Error::other(format!("a config may have at most {MAX_BYTES} bytes")))
    } else if text.contains(&0) {
        Err(io::Error::other("it is not a text file; save it as UTF-8"))
    } else {
        Ok(())
    }
}

/// The file may hold passwords, so the new one is private until it gets the old one's permissions.
pub(super) fn replace(path: &Path, old: Option<&Metadata>, text: &[u8]) -> io::Result<()> {
    let temporary = temporary_path(path);
    // If this matters and fails, so does the next step.
    _ = fs::remove_file(&temporary);
    File::options().write(true).create_new(true).mode(0o600).open(&temporary)?;
    let mut file = Replacement::create(&RealDisk, path)?;
    file.write_all(text)?;
    if let Some(old) = old {
        // Only root may give a file away, but its group may still be one of ours.
        _ = chown(&temporary, Some(old.uid()), Some(old.gid()))
            .or_else(|_| chown(&temporary, None, Some(old.gid())));
        fs::set_permissions(&temporary, old.permissions())?;
    }
    file.commit()
}
