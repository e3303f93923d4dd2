//! The one place where a write is recorded: counted, and turned into an effect for the journal.

use resp_proto::write_command;
use store_core::{Access, DbIndex, Expired};

use crate::Engine;
use crate::journal::{EffectWord, Effects, write_effect};
use crate::stats::{Count, Counts};

#[derive(Default)]
pub struct Recorder {
    /// What has been counted since the thread's statistics were last updated.
    pub counts: Counts,
    /// Whether the running command has changed anything.
    has_changed: bool,
    /// What the running command asked to have journalled in place of its own words.
    stated_effect: Vec<u8>,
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
    }

    /// Ends a command: keys and fields that it found expired go before what it did itself.
    #[inline]
    pub fn end_command(
        &mut self,
        engine: &Engine,
        access: &mut Access<'_>,
        db: DbIndex,
        words: &[&[u8]],
    ) {
        if access.has_expired() {
            self.record_expired(engine, access);
        }
        if std::mem::take(&mut self.has_changed) && engine.journal.is_on() {
            let out = self.effects.in_db(db);
            match self.stated_effect.is_empty() {
                true => write_command(out, words),
                false => out.append(&mut self.stated_effect),
            }
        }
        debug_assert!(self.stated_effect.is_empty(), "an effect was stated and nothing changed");
    }

    /// Unlocks the shards, but only once the journal has all that was done under them. That is
    /// why the journal's order is one in which the writes could have happened.
    #[inline]
    pub fn release(&mut self, engine: &Engine, access: &mut Access<'_>) {
        if access.has_expired() {
            self.record_expired(engine, access);
        }
        engine.journal.append(&mut self.effects);
        access.unlock();
    }

    fn record_expired(&mut self, engine: &Engine, access: &mut Access<'_>) {
        for (db, expired) in access.take_expired() {
            let out = engine.journal.is_on().then(|| self.effects.in_db(db));
            match expired {
                Expired::Key(entry) => {
                    self.counts[Count::ExpiredKeys] += 1;
                    if let Some(out) = out {
                        write_command(out, &[b"DEL", entry.key()]);
                    }
                    engine.keyspace.dispose(entry);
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
}
