//! A checkout of Redis's suite, and the units of it that we run.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xxhash_rust::xxh3::Xxh3;

use super::unit::{Group, Unit, folder_path};

const HELPER: &str = "tests/test_helper.tcl";

/// The other folders need modules or Redis's log, or hold the corrupt-file sets.
const FOLDERS: &[(Group, &str)] = &[
    (Group::External, "unit"),
    (Group::External, "unit/type"),
    (Group::Sentinel, "sentinel"),
    (Group::Cluster, "cluster"),
    (Group::Cluster, "unit/cluster"),
];
/// Attacks on size limits, and TLS, which needs certificates.
const UNITS_NOT_RUN: &[&str] = &["unit/violations", "unit/tls"];

pub struct Suite {
    pub dir: PathBuf,
}

impl Suite {
    pub fn open(dir: &Path) -> Result<Self> {
        let shown = dir.display();
        ensure!(dir.join(HELPER).is_file(), "{shown} has no {HELPER}: is it a checkout of Redis?");
        Ok(Self { dir: dir.into() })
    }

    pub fn units(&self) -> Result<Vec<Unit>> {
        let mut units = Vec::new();
        for &(group, folder) in FOLDERS {
            let path = self.dir.join(folder_path(folder));
            for file in fs::read_dir(&path).with_context(|| path.display().to_string())? {
                let name = file?.file_name();
                let name = name.to_str().and_then(|name| name.strip_suffix(".tcl"));
                units.extend(name.map(|name| Unit { group, name: format!("{folder}/{name}") }));
            }
        }
        // A file of this kind is part of another unit.
        units.retain(|Unit { name, .. }| {
            !UNITS_NOT_RUN.contains(&&**name) && !name.ends_with("-common")
        });
        units.sort();
        Ok(units)
    }

    /// Changes when the tests of `unit`, or the way they are run, do.
    pub fn fingerprint(&self, unit: &Unit) -> Result<u64> {
        let mut hasher = Xxh3::new();
        hasher.update(unit.driver().as_bytes());
        for file in [HELPER, "tests/support/util.tcl", &unit.file()] {
            let path = self.dir.join(file);
            hasher.update(&fs::read(&path).with_context(|| path.display().to_string())?);
        }
        Ok(hasher.digest())
    }
}
