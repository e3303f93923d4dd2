//! What a unit runs on: one server that is started for it, or a sandbox in which it starts its own.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use regex_lite::Regex;
use tempfile::TempDir;
use testbed::{Peer, Program, Server};

use super::suite::Suite;
use super::unit::{Group, Unit};
use crate::sandbox;

pub struct Stage {
    /// Has the driver, and for a unit that starts servers, a copy of the tests.
    dir: TempDir,
    external: Option<Server>,
}

impl Stage {
    /// Also gives the command that runs `unit` on `program`, which gets these config lines.
    pub fn set(
        suite: &Suite,
        unit: &Unit,
        program: &Program,
        settings: &[String],
    ) -> Result<(Self, Command)> {
        let dir = TempDir::new()?;
        let driver = dir.path().join("driver.tcl");
        fs::write(&driver, unit.driver())?;
        if unit.group == Group::External {
            let server = Server::start(program)?;
            settings
                .iter()
                .try_for_each(|line| server.text(&format!("CONFIG SET {line}")).map(drop))?;
            let (host, port) = (server.address().ip().to_string(), server.port().to_string());
            let mut command = Command::new("tclsh");
            command.current_dir(&suite.dir).stdin(Stdio::null()).arg(driver);
            command.args([&unit.name, "--host", &host, "--port", &port]);
            return Ok((Self { dir, external: Some(server) }, command));
        }
        mimic_built_checkout(suite, program, dir.path())?;
        // These units use fixed ports.
        let mut command = sandbox::on_loopback("tclsh")?;
        command.current_dir(&dir).arg(driver).arg(&unit.name);
        for line in settings {
            let (name, value) =
                line.split_once(' ').with_context(|| format!("`{line}` has no value"))?;
            command.args(["--config", name, value]);
        }
        Ok((Self { dir, external: None }, command))
    }

    /// The end of the external server's log, if that server has ended.
    pub fn last_words(&mut self) -> Option<String> {
        let server = self.external.as_mut()?;
        server.has_ended().then(|| server.log_end(3).replace('\n', " / "))
    }

    /// Leaves the folders of the unit's own servers behind, and says where.
    pub fn keep_files(self, label: &str) {
        if self.external.is_none() {
            eprintln!("The files of {label} are in {}", self.dir.keep().display());
        }
    }
}

/// The units write beside their own files, and look for the programs in `src`.
fn mimic_built_checkout(suite: &Suite, program: &Program, dir: &Path) -> Result<()> {
    let copied = Command::new("cp").arg("-RL").arg(suite.dir.join("tests")).arg(dir).status()?;
    ensure!(copied.success(), "cannot copy the tests");
    let server = fs::canonicalize(&program.path).context("give the server by its path")?;
    let cli = Peer::REDIS.prefix()?.join("bin/redis-cli");
    fs::create_dir(dir.join("src"))?;
    for (name, target) in [("server", &server), ("sentinel", &server), ("cli", &cli)] {
        symlink(target, dir.join(format!("src/redis-{name}")))?;
    }
    // Every Sentinel starts with a master that is never there. Keep its address on loopback.
    let config = dir.join("tests/sentinel/tests/includes/sentinel.conf");
    let address = Regex::new(r"(?m)^(sentinel monitor \S+) \S+ \d+").expect("it is valid");
    fs::write(&config, &*address.replace_all(&fs::read_to_string(&config)?, "$1 127.0.0.1 9"))?;
    Ok(())
}
