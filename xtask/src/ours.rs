//! The server under test, and how ours is built.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use testbed::{Program, target_dir, workspace_dir};

/// The command-line options that choose the server under test.
#[derive(clap::Args)]
pub struct OurProgram {
    /// Test this program instead of building ours (a redis-server or valkey-server works too)
    #[arg(long, value_name = "PATH")]
    server: Option<PathBuf>,
    /// The Cargo profile to build ours with [default: release for bench, dist and soak, otherwise dev]
    #[arg(long, conflicts_with = "server")]
    profile: Option<String>,
}

impl OurProgram {
    /// The program that the options name, built first if it is ours.
    pub fn get(&self, default_profile: &str) -> Result<Program> {
        match &self.server {
            Some(path) => Program::under_test(path),
            None => {
                Program::under_test(&build(self.profile.as_deref().unwrap_or(default_profile))?)
            }
        }
    }
}

/// A Cargo command on one package of this workspace.
pub fn cargo(subcommand: &str, package: &str) -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.args([subcommand, "--package", package]);
    cargo.arg("--manifest-path").arg(workspace_dir().join("Cargo.toml"));
    cargo.arg("--target-dir").arg(target_dir());
    cargo
}

fn build(profile: &str) -> Result<PathBuf> {
    let status = cargo("build", "server-bin").args(["--profile", profile]).status();
    ensure!(status.context("cannot run cargo")?.success(), "cannot build server-bin");
    let folder = if profile == "dev" { "debug" } else { profile };
    Ok(target_dir().join(folder).join("server-bin"))
}
