//! Moving the journal into the AOF, syncing it, and what happens when either fails.

use std::io;
use std::time::Duration;

use parking_lot::MutexGuard;

use super::AofState;
use crate::conditions::Condition;
use crate::error::system_words;
use crate::journal::{Dependency, Position, Promise};
use crate::{CmdError, Engine};

/// With more than this waiting for the disk, writers wait for it too.
const MAX_BUFFERED_BYTES: usize = 16 << 20;
/// A buffer that a burst has stretched past this is not kept.
const KEPT_BYTES: usize = 1 << 20;
/// How long a client waits for a failing disk before it is closed, with its write unacknowledged.
pub const PATIENCE: Duration = Duration::from_secs(10);

/// The right to write.
#[derive(Default)]
pub struct Writer {
    /// Empty. It changes places with the journal's at each write.
    buffer: Vec<u8>,
    /// The last Unix time that was noted in the file.
    pub noted_second: u64,
}

/// Why the AOF cannot be written.
pub struct Failure {
    reason: String,
    since: Duration,
}

impl AofState {
    /// Gets the AOF going for a client that waits for it. Says whether it has been written since.
    pub fn hurry(&self, engine: &Engine) -> bool {
        let is_for_keeper = engine.journal.safety.promise.load() == Promise::Synced;
        if is_for_keeper {
            // It writes and syncs once for all.
            if engine.journal.position() >= self.gathering_until.get() {
                self.wake_keeper();
            }
        } else if let Some(writer) = self.writer.try_lock() {
            _ = self.write_with(writer, engine);
            return true;
        }
        if engine.journal.bytes_for_aof() > MAX_BUFFERED_BYTES {
            _ = self.write(engine);
        }
        false
    }

    /// Writes all that has been journalled.
    pub(super) fn write(&self, engine: &Engine) -> io::Result<()> {
        self.write_with(self.writer.lock(), engine)
    }

    fn write_with(&self, mut writer: MutexGuard<'_, Writer>, engine: &Engine) -> io::Result<()> {
        let mut outcome = Ok(());
        if let Some(position) = engine.journal.take_for_aof(&mut writer.buffer) {
            if !writer.buffer.is_empty() && engine.settings.load().aof_timestamp_enabled {
                writer.note_time(engine.host.now());
            }
            outcome = engine.watch_latency("aof-write", || self.files().append(&writer.buffer));
            match &outcome {
                Ok(()) => {
                    engine.journal.safety.written.set(position);
                    self.recover(engine);
                }
                Err(error) => self.fail(engine, error),
            }
            writer.buffer.clear();
            writer.buffer.shrink_to(KEPT_BYTES);
        }
        // Only now can a client that found the writer busy take its turn.
        drop(writer);
        // Under `always` only the sync frees anybody.
        if outcome.is_err() || engine.journal.safety.promise.load() != Promise::Synced {
            engine.journal.safety.announce();
        }
        outcome
    }

    /// Syncs all that has been written. Gives where the journal stood before that freed any reply.
    pub(super) fn sync(&self, engine: &Engine) -> io::Result<Position> {
        let safety = &engine.journal.safety;
        let position = safety.written.get();
        let is_awaited = safety.promise.load() == Promise::Synced;
        let event = if is_awaited { "aof-fsync-always" } else { "aof-fsync" };
        let outcome = engine.watch_latency(event, || self.files().sync());
        let outcome = outcome.map(|()| engine.journal.position());
        match &outcome {
            Ok(_) => safety.synced.raise(position),
            Err(error) => {
                let _writer = self.writer.lock();
                // A rewrite may have opened it again by now.
                if !self.files().is_open() {
                    self.fail(engine, error);
                }
            }
        }
        safety.announce();
        engine.review_acks();
        if let (Some(replicator), Some(synced)) = (engine.replicator(), safety.synced_position()) {
            replicator.note_synced(synced);
        }
        outcome
    }

    /// The caller holds the writer.
    fn fail(&self, engine: &Engine, error: &io::Error) {
        let mut status = self.status.lock();
        if status.is_whole && status.failure.is_none() {
            tracing::warn!("writes are refused, since the AOF cannot be written: {error}");
            let reason = system_words(error);
            status.failure = Some(Failure { reason, since: engine.host.now() });
            engine.conditions.set(Condition::AofFailing, true);
        }
    }

    #[inline]
    pub(super) fn recover(&self, engine: &Engine) {
        if engine.conditions.has(Condition::AofFailing) {
            tracing::warn!("writes are accepted again");
            let mut status = self.status.lock();
            status.failure = None;
            engine.conditions.set(Condition::AofFailing, false);
        }
    }

    /// The error for a write while the AOF is failing.
    pub fn refusal(&self) -> Option<CmdError> {
        let status = self.status.lock();
        let Failure { reason, .. } = status.failure.as_ref()?;
        Some(format!("MISCONF Errors writing to the AOF file: {reason}").into())
    }

    /// Whether `replies` acknowledge a write that the AOF has failed to take for too long.
    pub fn has_given_up_on(&self, engine: &Engine, replies: Dependency) -> bool {
        let since = self.status.lock().failure.as_ref().map(|failure| failure.since);
        since.is_some_and(|since| engine.host.now().saturating_sub(since) >= PATIENCE)
            && replies.wrote > engine.journal.safety.in_aof()
    }
}

impl Writer {
    fn note_time(&mut self, now: Duration) {
        if std::mem::replace(&mut self.noted_second, now.as_secs()) != now.as_secs() {
            self.buffer.splice(..0, format!("#TS:{}\r\n", now.as_secs()).into_bytes());
        }
    }
}
