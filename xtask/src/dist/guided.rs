//! A profile-guided build: one that counts its branches runs the benchmark's workloads, and the
//! compiler lays out the next by those counts.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use testbed::{Program, target_dir};

use super::output;
use crate::bench;
use crate::ours::cargo;

pub fn build() -> Result<PathBuf> {
    let host = output(Command::new("rustc").args(["--print", "host-tuple"]))?;
    let merger = merger(&host)?;
    let counts = tempfile::tempdir()?;
    let counting = build_with("-Cprofile-generate", counts.path(), &host)?;
    bench::exercise(Program { writes_at_exit: true, ..Program::under_test(&counting)? })?;

    let profile = counts.path().join("merged.profdata");
    let files = fs::read_dir(counts.path())?.map(|entry| Ok(entry?.path()));
    let files = files.collect::<Result<Vec<_>>>()?;
    output(Command::new(merger).args(["merge", "-o"]).arg(&profile).args(files))?;
    build_with("-Cprofile-use", &profile, &host)
}

/// The toolchain's `llvm-profdata`, or else the one on `PATH`.
fn merger(host: &str) -> Result<PathBuf> {
    let sysroot = output(Command::new("rustc").args(["--print", "sysroot"]))?;
    let own = Path::new(&sysroot).join("lib/rustlib").join(host).join("bin/llvm-profdata");
    let merger = if own.exists() { own } else { "llvm-profdata".into() };
    output(Command::new(&merger).args(["merge", "--version"]))
        .context("install it with `rustup component add llvm-tools`")?;
    Ok(merger)
}

/// Naming the target keeps the flag from build scripts, and this build apart from the usual one.
fn build_with(flag: &str, path: &Path, host: &str) -> Result<PathBuf> {
    let mut build = cargo("build", "server-bin");
    build.args(["--release", "--locked", "--target", host]);
    output(build.env("CARGO_ENCODED_RUSTFLAGS", format!("{flag}={}", path.display())))?;
    Ok(target_dir().join(host).join("release/server-bin"))
}
