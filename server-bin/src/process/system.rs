//! The process's dealings with the system at start-up: its directory, limits and files.

use std::fs;
use std::path::Path;

use anyhow::Context;
use engine::settings::Settings;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::host::RESERVED_DESCRIPTORS;
use crate::owned_file::OwnedFile;

/// Moves into `dir`.
pub fn enter_directory(settings: &Settings) -> anyhow::Result<()> {
    let dir = &settings.dir;
    std::env::set_current_dir(dir).with_context(|| format!("cannot enter {dir:?}"))
}

/// Allows as many descriptors as the system will.
pub fn raise_descriptor_limit(settings: &Settings) {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    let wanted = settings.maxclients as u64 + RESERVED_DESCRIPTORS;
    // What matters is the limit that results, not whether it could be raised.
    _ = setrlimit(Resource::Nofile, Rlimit { current: maximum.or(Some(wanted)), maximum });
}

/// Keeps the kernel from giving the process huge pages, even where it gives them unasked.
pub fn refuse_huge_pages() {
    #[cfg(target_os = "linux")]
    if let Err(error) = rustix::thread::disable_transparent_huge_pages(true) {
        tracing::warn!("cannot opt out of transparent huge pages: {error}");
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
