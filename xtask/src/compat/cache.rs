//! Keeps Redis's verdicts under `target/compat`, since they take minutes and do not change.

use std::fs;

use anyhow::Result;
use testbed::{Peer, target_dir};

use super::suite::Suite;
use super::unit::Unit;
use super::verdict::Verdict;

pub fn get_or_run(
    suite: &Suite,
    unit: &Unit,
    run: impl FnOnce() -> Result<Vec<Verdict>>,
) -> Result<Vec<Verdict>> {
    let dir = target_dir().join(format!("compat/redis-{}", Peer::REDIS.version));
    let path =
        dir.join(format!("{}-{:016x}", unit.name.replace('/', "-"), suite.fingerprint(unit)?));
    if let Ok(lines) = fs::read_to_string(&path) {
        return Ok(lines.lines().map(Verdict::from_line).collect());
    }
    let verdicts = run()?;
    fs::create_dir_all(&dir)?;
    // Renamed into place, so that an interrupted run leaves no list that is too short.
    let file = tempfile::NamedTempFile::new_in(&dir)?;
    fs::write(&file, verdicts.iter().map(Verdict::to_line).collect::<String>())?;
    file.persist(path)?;
    Ok(verdicts)
}
