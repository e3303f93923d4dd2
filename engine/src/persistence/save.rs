//! Saving the RDB file: on request, by the `save` rules, and the record of how that went.

use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use event_listener::{Event, EventListener};
use parking_lot::Mutex;
use persist::disk::{FileLock, LockError, Replacement};

use super::{Image, Turn};
use crate::Engine;
use crate::conditions::Condition;
use crate::stats::Count;

/// How long the rules leave a disk alone after a save has failed.
const RETRY_DELAY: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Saves {
    state: Mutex<State>,
    /// Held between saves only while there are rules.
    file_lock: Mutex<Option<FileLock>>,
}

#[derive(Default)]
struct State {
    current: Option<Arc<Save>>,
    record: Record,
}

/// How saving has gone. Times are since the Unix epoch.
#[derive(Debug, Clone, Copy, Default)]
pub struct Record {
    /// When the file was last written or loaded.
    saved_at: Option<Duration>,
    /// How many changes there had been at the instant that it shows.
    saved_changes: u64,
    pub last_background_time: Option<Duration>,
    last_failed_at: Option<Duration>,
    pub consecutive_failures: u64,
}

/// Who wants a save.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SaveKind {
    /// `SAVE`.
    Requested,
    /// `FLUSHALL`, so that a restart does not bring the keys back.
    AfterFlush,
    /// `BGSAVE`, or a rule.
    Background,
}

/// A new save, or else the one that was already under way.
pub type Started = Result<Arc<Save>, Arc<Save>>;

/// A save on its own thread.
pub struct Save {
    kind: SaveKind,
    started_at: OnceLock<Duration>,
    has_succeeded: OnceLock<bool>,
    is_cancelled: Arc<AtomicBool>,
    progressed: Event,
}

impl Save {
    /// When its snapshot began, if it has.
    pub fn started_at(&self) -> Option<Duration> {
        self.started_at.get().copied()
    }

    pub fn is_running_in_background(&self) -> bool {
        self.kind == SaveKind::Background && self.started_at().is_some()
    }

    /// Whether it succeeded, once it has ended.
    pub fn outcome(&self) -> Option<bool> {
        self.has_succeeded.get().copied()
    }

    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Ordering::Relaxed)
    }

    /// Fires when it starts or ends. There is nothing to wait for once it has ended.
    pub fn next_step(&self) -> Option<EventListener> {
        Some(self.progressed.listen()).filter(|_| self.outcome().is_none())
    }
}

impl Saves {
    /// The save that is running or waiting for its turn.
    pub fn current(&self) -> Option<Arc<Save>> {
        self.state.lock().current.clone()
    }

    pub fn record(&self) -> Record {
        self.state.lock().record
    }

    /// Makes the current save, if any, give up without counting as a failure.
    pub fn cancel(&self) {
        let current = self.state.lock().current.take();
        current.inspect(|save| save.is_cancelled.store(true, Ordering::Relaxed));
    }
}

impl Engine {
    pub(crate) fn rdb_path(&self) -> PathBuf {
        let settings = self.settings();
        settings.dir.join(&settings.dbfilename)
    }

    pub(crate) fn last_save_time(&self) -> Duration {
        self.persistence.saves.record().saved_at.unwrap_or(self.start.time)
    }

    pub(crate) fn unsaved_changes(&self) -> u64 {
        let saved = self.persistence.saves.record().saved_changes;
        self.total_changes().saturating_sub(saved)
    }

    /// Counts all changes so far as saved, which is so once the data has been loaded.
    pub(super) fn forget_changes(&self) {
        let changes = self.total_changes();
        self.persistence.saves.state.lock().record.saved_changes = changes;
    }

    fn total_changes(&self) -> u64 {
        self.stats.count(Count::Changes)
    }

    /// Saves on a new thread, as soon as no other snapshot runs, and then drops `held`.
    pub(crate) fn start_save(
        &self,
        kind: SaveKind,
        held: impl Send + 'static,
    ) -> io::Result<Started> {
        self.persistence.disk().ok_or_else(no_disk).inspect_err(log_failure)?;
        let mut state = self.persistence.saves.state.lock();
        if let Some(save) = &state.current {
            return Ok(Err(save.clone()));
        }
        let turn = self.ask_for_snapshot();
        let (started_at, has_succeeded, progressed) = Default::default();
        let is_cancelled = turn.cancel_flag().clone();
        let save = Arc::new(Save { kind, started_at, has_succeeded, is_cancelled, progressed });
        let (engine, its_own) = (self.shared(), save.clone());
        crate::spawn_thread("save", move || {
            engine.save_in_turn(&its_own, turn);
            drop(held);
        })
        .inspect_err(log_failure)?;
        state.current = Some(save.clone());
        self.stats.local().counts[Count::Saves] += u64::from(kind != SaveKind::AfterFlush);
        Ok(Ok(save))
    }

    fn save_in_turn(&self, save: &Arc<Save>, turn: Turn) {
        let (mut image, (started, changes)) = turn.start(self, || {
            (*save.started_at.get_or_init(|| self.host.now()), self.total_changes())
        });
        save.progressed.notify(usize::MAX);
        let is_background = save.kind == SaveKind::Background;
        if is_background {
            tracing::info!("Background saving started");
        }
        let has_succeeded = self.write_rdb_file(&mut image, changes).is_ok();
        let mut state = self.persistence.saves.state.lock();
        if is_background && (has_succeeded || !save.is_cancelled()) {
            let now = self.host.now();
            state.record.last_background_time = Some(now.saturating_sub(started));
            if has_succeeded {
                tracing::info!("Background saving terminated with success");
            } else {
                state.record.last_failed_at = Some(now);
                state.record.consecutive_failures += 1;
                self.conditions.set(Condition::SaveFailed, true);
            }
        }
        // Whoever sees that the save is over must find the way clear for another.
        drop((image, turn));
        state.current.take_if(|current| Arc::ptr_eq(current, save));
        drop(state);
        save.has_succeeded.get_or_init(|| has_succeeded);
        save.progressed.notify(usize::MAX);
    }

    /// Saves on this thread, which has closed the gate and holds no shard. It replaces any other save.
    pub(crate) fn save_inside_gate(&self) -> io::Result<()> {
        self.persistence.saves.cancel();
        let turn = self.ask_for_snapshot();
        self.write_rdb_file(&mut turn.start_inside_gate(self), self.total_changes())
    }

    /// Replaces the file with `image`, which shows that many `changes`, and logs how that went.
    fn write_rdb_file(&self, image: &mut Image<'_>, changes: u64) -> io::Result<()> {
        let path = self.rdb_path();
        let mut write = || {
            let disk = self.persistence.disk().ok_or_else(no_disk)?;
            if image.is_cancelled() {
                return Err(io::ErrorKind::Other.into());
            }
            self.lock_rdb_file().map_err(io::Error::other)?;
            let mut file = Replacement::create(&**disk, &path)?;
            image.write_rdb(&mut file, &[("aof-base", "0")])?;
            self.persistence.aof.commit_rdb_file(self, file)
        };
        let outcome = write();
        if self.settings().save.0.is_empty() {
            *self.persistence.saves.file_lock.lock() = None;
        }
        match &outcome {
            Ok(()) => {
                tracing::info!("DB saved on disk");
                let record = &mut self.persistence.saves.state.lock().record;
                (record.saved_at, record.saved_changes) = (Some(self.host.now()), changes);
                (record.last_failed_at, record.consecutive_failures) = (None, 0);
                self.conditions.set(Condition::SaveFailed, false);
            }
            Err(_) if image.is_cancelled() => tracing::info!("the save was cancelled"),
            Err(error) => tracing::warn!("cannot save {path:?}: {error}"),
        }
        outcome
    }

    /// Keeps other servers from writing the file that `dbfilename` now names.
    pub(super) fn lock_rdb_file(&self) -> Result<(), LockError> {
        let (path, mut held) = (self.rdb_path(), self.persistence.saves.file_lock.lock());
        if let Some(disk) = self.persistence.disk()
            && held.as_ref().is_none_or(|lock| lock.path() != path)
        {
            *held = Some(FileLock::take(&**disk, &path)?);
        }
        Ok(())
    }

    /// After `FLUSHALL`: gives up any save of the old keys, and if there are rules, saves anew. `held`
    /// is dropped when that is done, or at once if it has to wait for another snapshot.
    pub(crate) fn save_after_flush(&self, held: impl Send + 'static) {
        let (saves, turns) = (&self.persistence.saves, &self.persistence.turns);
        let is_next =
            saves.current().is_some_and(|it| it.started_at().is_some()) || !turns.is_busy();
        saves.cancel();
        if self.keeps_rdb_file() {
            _ = self.start_save(SaveKind::AfterFlush, is_next.then_some(held));
        }
    }

    /// Whether the file is to be kept up to date, by the rules and at shutdown.
    pub(crate) fn keeps_rdb_file(&self) -> bool {
        let is_idle = self.conditions.has_any(&[Condition::Loading, Condition::Stopped]);
        self.persistence.disk().is_some() && !self.settings().save.0.is_empty() && !is_idle
    }

    /// Starts a save if a rule asks for one.
    pub(crate) fn follow_save_rules(&self) {
        if !self.keeps_rdb_file() || self.persistence.turns.is_busy() {
            return;
        }
        let since = |time| self.host.now().saturating_sub(time);
        let failed_at = self.persistence.saves.record().last_failed_at;
        if failed_at.is_some_and(|time| since(time) < RETRY_DELAY) {
            return;
        }
        let (changes, waited) = (self.unsaved_changes(), since(self.last_save_time()));
        let settings = self.settings();
        let mut rules = settings.save.0.iter();
        if let Some(rule) = rules.find(|it| changes >= it.changes && waited.as_secs() >= it.seconds)
        {
            tracing::info!("{} changes in {} seconds. Saving...", rule.changes, rule.seconds);
            _ = self.start_save(SaveKind::Background, ());
        }
    }
}

fn log_failure(error: &io::Error) {
    tracing::warn!("cannot start a save: {error}");
}

pub(super) fn no_disk() -> io::Error {
    io::Error::other("the program that embeds the server has given it no disk")
}
