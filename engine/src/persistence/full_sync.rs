//! Putting a master's snapshot in place of a replica's data.

use std::io::{self, BufRead};
use std::path::PathBuf;

use persist::disk::Replacement;
use scripting::Policy;

use super::save::no_disk;
use super::{LoadError, LoadOptions, Loaded};
use crate::stats::Count;
use crate::{Cx, Engine};

impl Engine {
    /// Reads a master's snapshot from `input`, and changes nothing yet.
    pub fn read_snapshot(&self, input: impl BufRead + Send) -> Result<Loaded, LoadError> {
        self.read_rdb(input, LoadOptions { keeps_expired: true, merges: false })
    }

    /// If `loaded` has under half as many keys as the server, saves the server's beside its RDB
    /// file, in place of any that were saved there before. Gives the file, and blocks the thread.
    pub fn save_aside_if_shrinking(&self, loaded: &Loaded) -> io::Result<Option<PathBuf>> {
        let count_keys = |cx: &mut Cx<'_>| {
            let access = cx.everything();
            let in_shard = |shard| access.sizes(shard).map(|(_, size)| size.keys).sum::<usize>();
            self.keyspace.shards().map(in_shard).sum::<usize>()
        };
        if 2 * loaded.keys() >= self.alone(count_keys) {
            return Ok(None);
        }
        let (settings, mut name) = (self.settings(), std::ffi::OsString::from("before-sync-"));
        name.push(&settings.dbfilename);
        let path = settings.dir.join(name);
        let disk = self.persistence.disk().ok_or_else(no_disk)?;
        let turn = self.ask_for_snapshot();
        let (mut image, ()) = turn.start(self, || ());
        let mut file = Replacement::create(&**disk, &path)?;
        image.write_rdb(&mut file, &[])?;
        file.commit().map(|()| Some(path))
    }
}

impl Cx<'_> {
    /// Makes `loaded` all of the data, and starts to write that to disk. Needs
    /// [`Scope::All`](crate::Scope::All).
    pub fn replace_data(&mut self, mut loaded: Loaded) -> Result<(), LoadError> {
        let engine = self.engine;
        loaded.install_libraries(engine, Policy::Flush)?;
        self.announce_departures(|_| true);
        self.invalidate_everything();
        let flushed = self.everything().flush(None);
        let (old_keys, new_keys) = (flushed.keys(), loaded.keys());
        engine.keyspace.reclaimer().free(flushed, old_keys);
        let installed = self.without_shards(|| loaded.install(engine));
        self.announce_arrivals(|_| true);
        self.recorder.counts[Count::Changes] += (old_keys + new_keys) as u64;

        engine.persistence.saves.cancel();
        // The old AOF stays whole until the new one is.
        let aof = &engine.persistence.aof;
        if !aof.is_enabled() {
            engine.save_after_flush(());
        } else if let Err(error) = aof.switch(engine, true) {
            tracing::warn!("cannot start the AOF anew: {error}");
        }
        installed
    }
}
