//! The thread that syncs the AOF, so that no client's thread ever waits for a sync. It also writes
//! what no reply waits for, such as expiries, retries after an error, and starts rewrites.

use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{io, thread};

use super::AofState;
use crate::conditions::Condition;
use crate::journal::{Position, Promise};
use crate::settings::AppendFsync;
use crate::{Backoff, Engine};

const PERIOD: Duration = Duration::from_millis(100);
const SYNC_PERIOD: Duration = Duration::from_secs(1);
const LONGEST_GATHERING: Duration = Duration::from_millis(2);

/// A sync that clients have waited for.
struct Round {
    /// How many appends it made safe.
    freed: u64,
    /// Where the journal stood as it ended.
    end: Position,
    time: Duration,
}

/// `appendfsync`, unless `no-appendfsync-on-rewrite` overrules it just now.
pub fn sync_policy(engine: &Engine) -> AppendFsync {
    let settings = engine.settings.load();
    match settings.no_appendfsync_on_rewrite && engine.conditions.has(Condition::Snapshotting) {
        true => AppendFsync::No,
        false => settings.appendfsync,
    }
}

impl Drop for AofState {
    fn drop(&mut self) {
        self.wake_keeper();
        // The keeper itself may have been the last to hold the engine.
        if let Some(keeper) = self.keeper.take()
            && keeper.thread().id() != thread::current().id()
        {
            _ = keeper.join();
        }
    }
}

impl AofState {
    /// The thread ends with the engine.
    pub(super) fn start_keeper(&self, engine: &Engine) -> io::Result<()> {
        if self.keeper.get().is_none() {
            let engine = Arc::downgrade(&engine.shared());
            let keeper = crate::spawn_thread("aof", move || {
                let (mut last_sync, mut backoff) = (Instant::now(), Backoff::default());
                while let Some(engine) = engine.upgrade() {
                    let aof = &engine.persistence.aof;
                    if let Some(round) = aof.keep_up(&engine, &mut last_sync) {
                        // No sleep follows, as those who come meanwhile do not wake the thread.
                        backoff.attempt(|| aof.gather(&engine, round));
                    } else {
                        drop(engine);
                        thread::park_timeout(PERIOD);
                    }
                }
            })?;
            self.keeper.get_or_init(|| keeper);
        }
        Ok(())
    }

    pub(super) fn wake_keeper(&self) {
        self.keeper.get().inspect(|keeper| keeper.thread().unpark());
    }

    /// Says what its sync did, if several clients wait for syncs.
    fn keep_up(&self, engine: &Engine, last_sync: &mut Instant) -> Option<Round> {
        let safety = &engine.journal.safety;
        self.status.lock().update_promise(engine);
        // Each of these notes its own failure, for clients to hear of.
        _ = self.write(engine);
        let promise = safety.promise.load();
        let is_due = match promise {
            Promise::Nothing => false,
            // Without the allowance, the wait would often be a period more than a second.
            Promise::Written => {
                sync_policy(engine) != AppendFsync::No && last_sync.elapsed() + PERIOD > SYNC_PERIOD
            }
            Promise::Synced => true,
        };
        let (written, mut round) = (safety.written.get(), None);
        let freed = written.0.saturating_sub(safety.synced.get().0);
        if is_due && freed > 0 {
            *last_sync = Instant::now();
            round =
                self.sync(engine).ok().map(|end| Round { freed, end, time: last_sync.elapsed() });
        }
        self.rewrite_if_due(engine);
        round.filter(|round| promise == Promise::Synced && (freed > 1 || round.end > written))
    }

    /// Gives the clients that a sync has freed half as long again to send their next writes, and
    /// says whether they did. Otherwise they and those who came meanwhile would take turns for ever,
    /// and each would wait out two syncs.
    fn gather(&self, engine: &Engine, round: Round) -> bool {
        let goal = Position(round.end.0 + round.freed);
        let deadline = Instant::now() + LONGEST_GATHERING.min(round.time / 2);
        self.gathering_until.set(goal);
        while engine.journal.position() < goal
            && let Some(left) = deadline.checked_duration_since(Instant::now())
        {
            thread::park_timeout(left);
        }
        self.gathering_until.set(Position::default());
        engine.journal.position() >= goal
    }
}
