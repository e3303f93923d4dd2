//! When the AOF is rewritten, and the thread that does it.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use persist::aof::AofError;

use super::{AofState, Status};
use crate::Engine;
use crate::conditions::Condition;
use crate::persistence::{StartError, Turn};
use crate::stats::Count;

/// After a failure, the wait before the next try doubles from a second up to one of these.
const LONGEST_WAIT_IF_NEEDED: Duration = Duration::from_secs(8);
const LONGEST_WAIT: Duration = Duration::from_secs(600);

/// How rewriting is going. Times are since the Unix epoch.
#[derive(Clone, Default)]
pub struct Rewrites {
    /// The flag that cancels the one that has a thread.
    current: Option<Arc<AtomicBool>>,
    /// When its snapshot began, or was sure to begin at once.
    pub started_at: Option<Duration>,
    /// The AOF is on, and of no use until a rewrite that has yet to get a thread.
    is_needed: bool,
    /// `BGREWRITEAOF` waits for the thread of one that was given up.
    is_requested: bool,
    pub last_time: Option<Duration>,
    last_failed_at: Option<Duration>,
    pub consecutive_failures: u32,
    /// The size of the files after the last one, or at start-up.
    pub base_bytes: u64,
}

impl Rewrites {
    pub fn is_running(&self) -> bool {
        self.started_at.is_some()
    }

    pub fn is_scheduled(&self) -> bool {
        let is_coming = self.is_needed || self.is_requested;
        (is_coming || (self.current.is_some() && !self.is_given_up())) && !self.is_running()
    }

    /// Whether the one that has a thread has been cancelled. It then counts as over.
    fn is_given_up(&self) -> bool {
        self.current.as_ref().is_some_and(|flag| flag.load(Ordering::Relaxed))
    }

    /// Gives up the present one, since the AOF has been switched.
    pub(super) fn start_over(&mut self, is_needed: bool) {
        self.current.as_ref().inspect(|flag| flag.store(true, Ordering::Relaxed));
        (self.is_needed, self.is_requested) = (is_needed, false);
        (self.started_at, self.last_failed_at) = (None, None);
    }

    fn may_retry(&self, now: Duration) -> bool {
        let longest = if self.is_needed { LONGEST_WAIT_IF_NEEDED } else { LONGEST_WAIT };
        let wait = Duration::from_secs(1 << self.consecutive_failures.saturating_sub(1).min(16));
        self.last_failed_at.is_none_or(|at| now.abs_diff(at) >= wait.min(longest))
    }
}

impl AofState {
    /// Starts a rewrite for `BGREWRITEAOF`, unless one is waiting for its turn already. The caller
    /// has closed the gate.
    pub fn request_rewrite(&self, engine: &Engine) -> Result<(), StartError> {
        self.open(engine)?;
        let mut status = self.status.lock();
        if status.rewrites.is_given_up() {
            let is_next = !engine.persistence.turns.has_queue();
            status.rewrites.is_requested = true;
            status.rewrites.started_at = is_next.then(|| engine.host.now());
        }
        let started = self.spawn_rewrite(engine, &mut status);
        Ok(started.map_err(|error| self.files().error(error))?)
    }

    pub fn is_rewriting(&self) -> bool {
        self.status.lock().rewrites.is_running()
    }

    /// Turns the AOF on at start-up, when there is none to go on from.
    pub(in crate::persistence) fn create(&self, engine: &Engine) -> Result<(), AofError> {
        self.status.lock().is_enabled = true;
        self.rewrite(engine, &engine.ask_for_snapshot(), 0)
            .map_err(|error| self.files().error(error))
    }

    pub(super) fn rewrite_if_due(&self, engine: &Engine) {
        let settings = engine.settings.load();
        let mut status = self.status.lock();
        let is_idle = engine.conditions.has_any(&[Condition::Loading, Condition::Stopped]);
        if !status.is_enabled || status.rewrites.current.is_some() || is_idle {
            return;
        }
        let (rewrites, size) = (&mut status.rewrites, self.files().size_bytes());
        rewrites.is_needed |= !self.files().is_open();
        let percent = u64::from(settings.auto_aof_rewrite_percentage);
        let growth = (size * 100 / rewrites.base_bytes.max(1)).saturating_sub(100);
        let has_grown = (1..=growth).contains(&percent)
            && size > settings.auto_aof_rewrite_min_size as u64
            && !engine.persistence.turns.is_busy();
        if (rewrites.is_needed || has_grown) && rewrites.may_retry(engine.host.now()) {
            if !rewrites.is_needed {
                tracing::info!("Starting automatic rewriting of AOF on {growth}% growth");
            }
            self.spawn_rewrite_or_warn(engine, &mut status);
        }
    }

    fn spawn_rewrite_or_warn(&self, engine: &Engine, status: &mut Status) {
        if let Err(error) = self.spawn_rewrite(engine, status) {
            tracing::warn!("cannot start a rewrite of the AOF: {error}");
        }
    }

    fn spawn_rewrite(&self, engine: &Engine, status: &mut Status) -> io::Result<()> {
        if status.rewrites.current.is_some() {
            return Ok(());
        }
        let is_next = !engine.persistence.turns.is_busy();
        let (turn, switches) = (engine.ask_for_snapshot(), status.switches);
        let cancel = turn.cancel_flag().clone();
        let shared = engine.shared();
        crate::spawn_thread("aof-rewrite", move || {
            let aof = &shared.persistence.aof;
            let outcome = aof.rewrite(&shared, &turn, switches);
            aof.end_rewrite(&shared, turn, outcome);
        })?;
        let rewrites = &mut status.rewrites;
        (rewrites.current, rewrites.is_needed) = (Some(cancel), false);
        rewrites.started_at = is_next.then(|| engine.host.now());
        engine.stats.local().counts[Count::AofRewrites] += 1;
        Ok(())
    }

    /// It is void if the AOF is switched on or off after that many `switches`.
    fn rewrite(&self, engine: &Engine, turn: &Turn, switches: u64) -> io::Result<()> {
        let files = self.files();
        let mut rewrite = files.begin_rewrite()?;
        let (mut image, ()) = turn.start(engine, || {
            let (mut writer, mut status) = (self.writer.lock(), self.status.lock());
            if status.switches == switches {
                rewrite.cut(&engine.journal.restart_aof_feed(status.is_enabled));
                writer.noted_second = 0;
            }
            if status.rewrites.current.is_some() && !status.rewrites.is_given_up() {
                status.rewrites.started_at = Some(engine.host.now());
            }
        });
        engine.journal.safety.announce();
        rewrite.write_base(move |base| image.write_rdb(base, &[("aof-base", "1")]))?;

        let _in_step = self.superseded.lock();
        let (was_whole, is_first) = (self.status.lock().is_whole, files.files().is_empty());
        // An old AOF must not be said to supersede the RDB file, nor a first one be found without.
        if is_first {
            self.supersede_rdb_file(engine)?;
        }
        rewrite.commit()?;
        if !was_whole && !is_first {
            self.supersede_rdb_file(engine)?;
        }
        let mut status = self.status.lock();
        status.rewrites.base_bytes = files.size_bytes();
        if !status.is_enabled || status.switches != switches {
            files.close();
            return Ok(());
        }
        status.is_whole = true;
        status.update_promise(engine);
        drop(status);
        self.flush(engine)
    }

    fn end_rewrite(&self, engine: &Engine, turn: Turn, outcome: io::Result<()>) {
        let (now, mut status) = (engine.host.now(), self.status.lock());
        let is_cancelled = turn.cancel_flag().load(Ordering::Relaxed);
        // Whoever sees that the rewrite is over must find the way clear for another.
        drop(turn);
        let Status { rewrites, is_enabled, is_whole, .. } = &mut *status;
        let took = rewrites.started_at.take().map(|at| now.saturating_sub(at));
        rewrites.last_time = took.filter(|_| !is_cancelled).or(rewrites.last_time);
        (rewrites.current, rewrites.is_needed) = (None, *is_enabled && !*is_whole);
        match outcome {
            Ok(()) => {
                tracing::info!("Background AOF rewrite finished successfully");
                (rewrites.last_failed_at, rewrites.consecutive_failures) = (None, 0);
            }
            Err(_) if is_cancelled => tracing::info!("the rewrite of the AOF was cancelled"),
            Err(error) => {
                tracing::warn!("cannot rewrite the AOF: {error}");
                rewrites.last_failed_at = Some(now);
                rewrites.consecutive_failures = rewrites.consecutive_failures.saturating_add(1);
            }
        }
        if std::mem::take(&mut rewrites.is_requested) && !engine.conditions.has(Condition::Stopped)
        {
            self.spawn_rewrite_or_warn(engine, &mut status);
        }
        self.wake_keeper();
    }
}
