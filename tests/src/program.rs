//! A server program, and where builds are kept.

use std::env;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result};

use crate::Peer;

/// A program that is started as `redis-server` is.
#[derive(Clone, Debug)]
pub struct Program {
    /// What reports call it.
    pub name: &'static str,
    pub path: PathBuf,
    /// It writes a profile as it exits, so a server that is dropped is asked to stop first.
    pub writes_at_exit: bool,
}

impl Program {
    /// The environment variable in which `cargo xtask test` names the server under test.
    pub const VARIABLE: &str = "CINNABAR_SERVER";

    /// The server under test, in a multi-process test.
    pub fn ours() -> Result<Self> {
        let path = env::var_os(Self::VARIABLE).context("run this test with `cargo xtask test`")?;
        Self::under_test(path.as_ref())
    }

    /// The program at `path`, or of that name on `PATH`, in the place of ours.
    pub fn under_test(path: &Path) -> Result<Self> {
        let is_bare_name = path.components().count() == 1;
        Ok(Self {
            name: "Ours",
            path: if is_bare_name { path.into() } else { path::absolute(path)? },
            writes_at_exit: false,
        })
    }

    /// Whether it is Redis or Valkey, whatever place it takes.
    pub fn is_peer(&self) -> bool {
        [Peer::REDIS, Peer::VALKEY].iter().any(|peer| self.path.ends_with(peer.program))
    }
}

pub fn workspace_dir() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("this crate lies inside the workspace")
}

pub fn target_dir() -> PathBuf {
    env::var_os("CARGO_TARGET_DIR").map_or_else(|| workspace_dir().join("target"), PathBuf::from)
}
