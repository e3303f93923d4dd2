//! Telling an RDB file that the AOF has superseded from one that somebody put there to be loaded.
//!
//! A small file in the AOF's folder has a line for each superseded file: a digest of its name, and
//! one of its contents. While a save is replacing the file, both the old and the new have a line.

use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use persist::disk::{self, Disk, Replacement};
use xxhash_rust::xxh3::xxh3_64;

use super::AofState;
use crate::Engine;

/// The start of an RDB file has the time when it was made, and the end its checksum.
const SAMPLE_BYTES: u64 = 4096;

/// What is known of the RDB file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    /// There is none, or the AOF has all that it has.
    Superseded,
    /// It is not one that the AOF was made from or kept beside.
    Foreign,
    /// The AOF is another program's, which kept no record.
    Unrecorded,
}

struct Record<'a> {
    disk: &'a dyn Disk,
    path: PathBuf,
    rdb: PathBuf,
}

impl<'a> Record<'a> {
    fn of(engine: &'a Engine) -> Self {
        let disk = &**engine.persistence.disk().expect("an AOF is on a disk");
        let path = engine.settings().aof_location().file("supersedes");
        Self { disk, path, rdb: engine.rdb_path() }
    }

    fn name_digest(&self) -> String {
        format!("{:016x}", xxh3_64(self.rdb.file_name().unwrap_or_default().as_encoded_bytes()))
    }

    /// The line for the RDB file, if it has the contents that are at `path`.
    fn line(&self, path: &Path) -> io::Result<Option<String>> {
        let Some(size) = self.disk.size(path)? else { return Ok(None) };
        let (mut file, mut sample) = (self.disk.open(path)?, size.to_le_bytes().to_vec());
        for start in [0, size.saturating_sub(SAMPLE_BYTES)] {
            file.seek(SeekFrom::Start(start))?;
            file.by_ref().take(SAMPLE_BYTES).read_to_end(&mut sample)?;
        }
        Ok(Some(format!("{} {:016x}", self.name_digest(), xxh3_64(&sample))))
    }

    fn read(&self) -> io::Result<Option<Vec<String>>> {
        let Some(_) = self.disk.size(&self.path)? else { return Ok(None) };
        let text = disk::read(self.disk, &self.path)?;
        Ok(Some(String::from_utf8_lossy(&text).lines().map(str::to_owned).collect()))
    }

    /// Adds the line for the contents at `path`, beside the file's other lines or in their place.
    fn add(&self, path: &Path, keeps_others: bool) -> io::Result<()> {
        let mut lines = self.read()?.unwrap_or_default();
        lines.retain(|line| keeps_others || !line.starts_with(&self.name_digest()));
        lines.extend(self.line(path)?);
        let text: String = lines.into_iter().map(|line| line + "\n").collect();
        disk::replace(self.disk, &self.path, text.as_bytes())
    }
}

impl AofState {
    pub(in crate::persistence) fn rdb_standing(&self, engine: &Engine) -> io::Result<Standing> {
        let record = Record::of(engine);
        Ok(match (record.line(&record.rdb)?, record.read()?) {
            (Some(_), None) => Standing::Unrecorded,
            (Some(line), Some(lines)) if !lines.contains(&line) => Standing::Foreign,
            _ => Standing::Superseded,
        })
    }

    /// Records that the AOF has all that the present RDB file has, if there is one.
    pub(in crate::persistence) fn supersede_rdb_file(&self, engine: &Engine) -> io::Result<()> {
        let record = Record::of(engine);
        record.add(&record.rdb, false)
    }

    /// Commits a new RDB file, and records it if the AOF is being kept.
    pub(in crate::persistence) fn commit_rdb_file(
        &self,
        engine: &Engine,
        file: Replacement<'_>,
    ) -> io::Result<()> {
        let _in_step = self.superseded.lock();
        if !self.status.lock().is_whole {
            return file.commit();
        }
        // A save may be the way out of trouble with the AOF's disk, so it must not depend on that.
        let record = Record::of(engine);
        let noted = record.add(&disk::temporary_path(&record.rdb), true);
        file.commit()?;
        if let (Err(error), Err(_)) = (noted, self.supersede_rdb_file(engine)) {
            tracing::warn!("the next start will ask which data file to load: {error}");
        }
        Ok(())
    }
}
