//! Where in a replication stream the AOF ends. A clean shutdown notes that in a small file beside
//! it, a line for each field, and the next start takes the file away.

use std::io;

use persist::disk::{self, Disk};

use super::AofState;
use crate::Engine;

const SUFFIX: &str = "bookmark";
const SIZE_FIELD: &str = "aof-bytes";

impl AofState {
    /// The AOF has every write, and no more will come.
    pub(in crate::persistence) fn leave_bookmark(&self, engine: &Engine) {
        let mut fields = engine.bookmark();
        let is_whole = self.status.lock().is_whole;
        let Some(disk) = engine.persistence.disk().filter(|_| is_whole && !fields.is_empty())
        else {
            return;
        };
        fields.push((SIZE_FIELD, self.files().size_bytes().to_string()));
        let text: String = fields.iter().map(|(name, value)| format!("{name} {value}\n")).collect();
        let path = engine.settings().aof_location().file(SUFFIX);
        if let Err(error) = disk::replace(&**disk, &path, text.as_bytes()) {
            tracing::warn!("the next start will need a full sync: cannot write {path:?}: {error}");
        }
    }

    /// The fields that were left for the files as they now are, if any.
    pub(in crate::persistence) fn take_bookmark(
        &self,
        engine: &Engine,
        disk: &dyn Disk,
    ) -> io::Result<Vec<(Vec<u8>, Vec<u8>)>> {
        let location = engine.settings().aof_location();
        let path = location.file(SUFFIX);
        let Some(_) = disk.size(&path)? else { return Ok(Vec::new()) };
        let text = String::from_utf8_lossy(&disk::read(disk, &path)?).into_owned();
        disk.remove(&path)?;
        disk.sync_folder(&location.folder)?;
        let size = self.files().size_bytes().to_string();
        let fields = text.lines().filter_map(|line| line.split_once(' '));
        let fits = fields.clone().any(|field| field == (SIZE_FIELD, &size));
        Ok(fields.filter(|_| fits).map(|(name, value)| (name.into(), value.into())).collect())
    }
}
