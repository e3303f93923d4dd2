//! A server program, and how ours is built.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::Peer;

/// A program that is started as `redis-server` is.
pub struct Program {
    /// What reports call it.
    pub name: &'static str,
    pub(super) path: PathBuf,
    /// Arguments that only this program understands.
    pub(super) own_args: &'static [&'static str],
}

/// The command-line options that choose the server under test.
#[derive(clap::Args)]
pub struct OurProgram {
    /// Test this program instead of building ours (a redis-server or valkey-server works too)
    #[arg(long, value_name = "PATH")]
    server: Option<PathBuf>,
    /// The Cargo profile to build ours with [default: release for bench, otherwise dev]
    #[arg(long, conflicts_with = "server")]
    profile: Option<String>,
}

impl OurProgram {
    /// The program that the options name, built first if it is ours.
    pub fn get(&self, default_profile: &str) -> Result<Program> {
        let path = match &self.server {
            Some(path) => path.clone(),
            None => build(self.profile.as_deref().unwrap_or(default_profile))?,
        };
        let is_peer = [Peer::REDIS, Peer::VALKEY].iter().any(|peer| path.ends_with(peer.program));
        let own_args: &[&str] = if is_peer { &[] } else { &["--threads", "1"] };
        Ok(Program { name: "Ours", path, own_args })
    }
}

fn build(profile: &str) -> Result<PathBuf> {
    let status = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
        .args(["build", "--package", "server-bin", "--profile", profile])
        .arg("--manifest-path")
        .arg(workspace_dir().join("Cargo.toml"))
        .arg("--target-dir")
        .arg(target_dir())
        .status()
        .context("cannot run cargo")?;
    ensure!(status.success(), "cannot build server-bin");
    let folder = if profile == "dev" { "debug" } else { profile };
    Ok(target_dir().join(folder).join("server-bin"))
}

fn workspace_dir() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies inside the workspace")
}

pub fn target_dir() -> PathBuf {
    env::var_os("CARGO_TARGET_DIR").map_or_else(|| workspace_dir().join("target"), PathBuf::from)
}
