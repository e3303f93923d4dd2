//! Finds, or installs, the exact releases of Redis and Valkey that we compare ourselves with.

use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::{env, io};

use anyhow::{Context, Result, ensure};

use crate::{Program, target_dir};

pub struct Peer {
    pub name: &'static str,
    /// The name of both its executable and its conda-forge package.
    pub(crate) program: &'static str,
    pub version: &'static str,
    /// The environment variable that can name its install prefix.
    pub variable: &'static str,
}

impl Peer {
    pub const REDIS: Self = Self {
        name: "Redis",
        program: "redis-server",
        version: "8.8.0",
        variable: "CINNABAR_REDIS",
    };
    /// The oldest release whose files are tested.
    pub const REDIS_7: Self = Self {
        name: "Redis",
        program: "redis-server",
        version: "7.0.12",
        variable: "CINNABAR_REDIS_7",
    };
    pub const VALKEY: Self = Self {
        name: "Valkey",
        program: "valkey-server",
        version: "9.1.0",
        variable: "CINNABAR_VALKEY",
    };

    pub fn get(&self) -> Result<Program> {
        let path = path::absolute(self.path_in(&self.prefix()?))?;
        Ok(Program { name: self.name, path, writes_at_exit: false })
    }

    /// The folder whose `bin` holds this release.
    pub fn prefix(&self) -> Result<PathBuf> {
        let Self { name, program, version, variable } = self;
        if let Some(prefix) = env::var_os(variable).map(PathBuf::from) {
            ensure!(
                self.is_in(&prefix),
                "{variable} is set, but {} is not {name} {version}",
                self.path_in(&prefix).display()
            );
            return Ok(prefix);
        }
        let cache = path::absolute(target_dir())?.join(format!("peers/{program}-{version}"));
        let search_path = env::var_os("PATH").unwrap_or_default();
        let on_path = env::split_paths(&search_path).filter_map(|bin| Some(bin.parent()?.into()));
        if let Some(prefix) = [cache.clone()].into_iter().chain(on_path).find(|p| self.is_in(p)) {
            return Ok(prefix);
        }
        self.install(&cache).with_context(|| {
            format!(
                "{name} {version} is needed: install micromamba so that it can be fetched, \
                 or set {variable} to a folder that holds bin/{program}"
            )
        })?;
        Ok(cache)
    }

    fn install(&self, prefix: &Path) -> Result<()> {
        eprintln!("Installing {} {} in {}", self.name, self.version, prefix.display());
        let status = Command::new("micromamba")
            .args(["create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix"])
            .arg(prefix)
            .arg(format!("{}={}", self.program, self.version))
            // Scripts read our standard output.
            .stdout(io::stderr())
            .status()
            .context("cannot run micromamba")?;
        ensure!(status.success() && self.is_in(prefix), "micromamba did not install it");
        Ok(())
    }

    fn path_in(&self, prefix: &Path) -> PathBuf {
        prefix.join("bin").join(self.program)
    }

    fn is_in(&self, prefix: &Path) -> bool {
        let banner = format!("{} server v={} ", self.name, self.version);
        let output = Command::new(self.path_in(prefix)).arg("--version").output();
        let said = output.map(|it| String::from_utf8_lossy(&it.stdout).into_owned());
        // Our own program takes Redis's name when it is installed under it.
        said.is_ok_and(|said| said.starts_with(&banner) && !said.contains(" cinnabar="))
    }
}
