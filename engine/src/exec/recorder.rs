//! The one place where a write is recorded: counted, and turned into an effect for the journal.

use resp_proto::write_command;
use store_core::Key;
use store_core::{DbIndex, Expired};

use super::Cx;
use crate::Engine;
use crate::journal::{Destinations, EffectWord, Effects, write_effect};
use crate::stats::{Count, RunCounts};

#[derive(Default)]
pub struct Recorder {
    /// What has been counted since the thread's statistics were last updated.
    pub counts: RunCounts,
    /// Whether the running command has changed anything.
    has_changed: bool,
    /// What the running command asked to have journalled in place of its own words.
    stated_effect: Vec<u8>,
    stated_commands: usize,
    /// Where the effects of the running command go.
    pub destinations: Destinations,
    /// Whether any of `effects` is a command's own, rather than an expiry that it came upon.
    has_written: bool,
    effects: Effects,
}

impl Recorder {
    #[inline]
    pub fn change(&mut self, keys: usize) {
        self.has_changed = true;
        self.counts[Count::Changes] += keys as u64;
    }

    pub fn state_effect<'a>(&mut self, words: impl Iterator<Item = EffectWord<'a>> + Clone) {
        write_effect(&mut self.stated_effect, words);
        self.stated_commands += 1;
    }

    #[inline]
    pub fn end_command(&mut self, engine: &Engine, db: DbIndex, words: &[&[u8]]) {
        if std::mem::take(&mut self.has_changed) && engine.journal.is_on() {
            let to = self.destinations;
            self.has_written |= to.aof;
            match std::mem::take(&mut self.stated_commands) {
                0 => write_command(self.effects.add(to, db, 1), words),
                stated => self.effects.add(to, db, stated).append(&mut self.stated_effect),
            }
        }
        debug_assert!(self.stated_effect.is_empty(), "an effect was stated and nothing changed");
    }

    /// Makes the effects since the last call replay as one.
    #[inline]
    pub fn end_unit(&mut self) {
        self.effects.end_unit();
    }

    #[inline]
    pub fn record_evicted(&mut self, engine: &Engine, db: DbIndex, key: &[u8]) {
        self.counts[Count::EvictedKeys] += 1;
        self.record_deleted(engine, db, key);
    }

    /// For a key that went without a command of its own.
    #[inline]
    pub fn record_deleted(&mut self, engine: &Engine, db: DbIndex, key: &[u8]) {
        if engine.journal.is_on() {
            write_command(self.effects.add(Destinations::ALL, db, 1), &[b"DEL", key]);
        }
    }

    pub fn record_expired(&mut self, engine: &Engine, db: DbIndex, expired: &Expired) {
        let out = engine.journal.is_on().then(|| self.effects.add(Destinations::ALL, db, 1));
        match expired {
            Expired::Key(entry) => {
                self.counts[Count::ExpiredKeys] += 1;
                if let Some(out) = out {
                    write_command(out, &[b"DEL", entry.key()]);
                }
            }
            Expired::Fields(fields) => {
                self.counts[Count::ExpiredFields] += fields.names().count() as u64;
                if let Some(out) = out {
                    let start = crate::effect!["HDEL", fields.key()].into_iter();
                    write_effect(out, start.chain(fields.names().map(EffectWord::from)));
                }
            }
        }
    }
}

impl Cx<'_> {
    /// Journals the removal of a key that may be large in place of the command. Redis frees it
    /// in the background only if it is told to.
    pub(crate) fn effect_removal(&mut self, key: Key<'_>) {
        let name = if self.settings.lazyfree_lazy_server_del { "UNLINK" } else { "DEL" };
        self.effect(crate::effect![name, key]);
    }

    /// Journals `words` in place of the command, for one that would not do the same again at
    /// another time or on another server. Several calls add up. See [`effect!`](crate::effect).
    #[inline]
    pub fn effect<'w>(&mut self, words: impl IntoIterator<Item = EffectWord<'w>, IntoIter: Clone>) {
        if self.engine.journal.is_on() {
            self.recorder.state_effect(words.into_iter());
        }
    }

    /// Chooses where the effects of commands go from now on, and gives the last choice, which the
    /// caller must put back. Expiries go everywhere regardless.
    pub(crate) fn journal_to(&mut self, destinations: Destinations) -> Destinations {
        std::mem::replace(&mut self.recorder.destinations, destinations)
    }

    /// Sends replicas a command that changes no data.
    #[inline]
    pub(crate) fn tell_replicas(&mut self, words: &[&[u8]]) {
        if self.engine.journal.has_sink() && self.recorder.destinations.replicas {
            let (to, db) = (Destinations { aof: false, replicas: true }, self.db());
            write_command(self.recorder.effects.add(to, db, 1), words);
        }
    }

    /// Appends the effects so far, and notes what the client's replies now depend on: its own
    /// writes, and the last write to each shard that it holds.
    #[inline]
    pub(crate) fn append_to_journal(&mut self) {
        let depends = &mut self.client.depends;
        if !self.recorder.effects.is_empty() {
            let position = self.engine.journal.append(&mut self.recorder.effects);
            self.client.last_append = position;
            self.access.set_last_write(position.0);
            if std::mem::take(&mut self.recorder.has_written) {
                (depends.seen, depends.wrote) = (position, position);
                return;
            }
        }
        // A `PUBLISH` holds no shard, so a Sentinel's hello never keeps its pings waiting.
        if self.engine.journal.is_on() {
            depends.seen.0 = depends.seen.0.max(self.access.last_write());
        }
    }
}
