//! A checkout of Redis's suite: the units that we run, and the command that runs one.

use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;
use xxhash_rust::xxh3::Xxh3;

const DRIVER: &str = include_str!("driver.tcl");
const HELPER: &str = "tests/test_helper.tcl";

/// The other folders hold tests that start servers of their own, and the corrupt-file sets.
const FOLDERS: &[&str] = &["unit", "unit/type"];
/// Attacks on size limits, and TLS, which needs certificates.
const UNITS_NOT_RUN: &[&str] = &["unit/violations", "unit/tls"];
/// The suite's options for every run. They leave out its fuzzers and crash reproductions.
const OPTIONS: &[&str] = &["--durable", "--skiptest", "/(?i)fuzz|crash"];

pub struct Suite {
    dir: PathBuf,
    driver: NamedTempFile,
}

impl Suite {
    pub fn open(dir: &Path) -> Result<Self> {
        let shown = dir.display();
        ensure!(dir.join(HELPER).is_file(), "{shown} has no {HELPER}: is it a checkout of Redis?");
        let driver = NamedTempFile::new()?;
        fs::write(&driver, DRIVER)?;
        Ok(Self { dir: dir.into(), driver })
    }

    /// Names such as `unit/type/list`, in order.
    pub fn units(&self) -> Result<Vec<String>> {
        let mut units = Vec::new();
        for folder in FOLDERS {
            for file in fs::read_dir(self.dir.join("tests").join(folder))? {
                let name = file?.file_name();
                let name = name.to_str().and_then(|name| name.strip_suffix(".tcl"));
                units.extend(name.map(|name| format!("{folder}/{name}")));
            }
        }
        // A file of this kind is part of another unit.
        units.retain(|unit| !UNITS_NOT_RUN.contains(&&**unit) && !unit.ends_with("-common"));
        units.sort();
        Ok(units)
    }

    /// Runs `unit`, less the `skipped` tests, against `server`. See `driver.tcl` for its output.
    pub fn command(&self, unit: &str, server: SocketAddr, skipped: &[String]) -> Command {
        let mut command = Command::new("tclsh");
        command.current_dir(&self.dir).arg(self.driver.path()).arg(unit).args(OPTIONS);
        command.args(["--host", &server.ip().to_string(), "--port", &server.port().to_string()]);
        command.args(skipped.iter().flat_map(|test| ["--skiptest", test]));
        command
    }

    /// Changes when the tests of `unit`, or the way they are run, do.
    pub fn fingerprint(&self, unit: &str) -> Result<u64> {
        let mut hasher = Xxh3::new();
        OPTIONS.iter().chain([&DRIVER]).for_each(|text| hasher.update(text.as_bytes()));
        for file in [HELPER, "tests/support/util.tcl", &format!("tests/{unit}.tcl")] {
            let path = self.dir.join(file);
            hasher.update(&fs::read(&path).with_context(|| path.display().to_string())?);
        }
        Ok(hasher.digest())
    }
}
