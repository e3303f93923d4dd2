//! The process's dealings with the system at start-up: its directory, limits and files.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use engine::settings::Settings;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Descriptors kept for listeners, logs and the runtime.
const RESERVED_DESCRIPTORS: u64 = 32;

/// Moves into `dir`.
pub fn enter_directory(settings: &Settings) -> anyhow::Result<()> {
    let dir = &settings.dir;
    std::env::set_current_dir(dir).with_context(|| format!("cannot enter {dir:?}"))
}

/// Allows as many descriptors as the system will, and lowers `maxclients` to fit them.
pub fn fit_descriptor_limit(settings: &mut Settings) {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    let wanted = settings.maxclients as u64 + RESERVED_DESCRIPTORS;
    // What matters is the limit that results, not whether it could be raised.
    _ = setrlimit(Resource::Nofile, Rlimit { current: maximum.or(Some(wanted)), maximum });
    let capacity = client_capacity();
    if settings.maxclients > capacity {
        settings.maxclients = capacity;
        tracing::warn!("maxclients is lowered to {capacity}, to fit the limit on open files");
    }
}

/// How many clients the limit on open files leaves room for.
pub fn client_capacity() -> usize {
    let allowed = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    allowed.saturating_sub(RESERVED_DESCRIPTORS).max(1) as usize
}

/// Keeps the kernel from giving the process huge pages, even where it gives them unasked.
pub fn refuse_huge_pages() {
    #[cfg(target_os = "linux")]
    if let Err(error) = rustix::thread::disable_transparent_huge_pages(true) {
        tracing::warn!("cannot opt out of transparent huge pages: {error}");
    }
}

/// A file that the server made, and removes when it stops.
pub struct OwnedFile(pub PathBuf);

impl Drop for OwnedFile {
    fn drop(&mut self) {
        if let Err(error) = fs::remove_file(&self.0) {
            tracing::warn!("cannot remove {:?}: {error}", self.0);
        }
    }
}

/// Like Redis, goes on without the file if it cannot be written.
pub fn write_pid_file(path: &Path) -> Option<OwnedFile> {
    let written = fs::write(path, format!("{}\n", std::process::id()));
    written
        .inspect_err(|error| tracing::warn!("cannot write the pid file {path:?}: {error}"))
        .ok()?;
    Some(OwnedFile(path.to_owned()))
}
