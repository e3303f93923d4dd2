//! The thread that syncs the AOF, so that no client's thread ever waits for a sync. It also writes
//! what no reply waits for, such as expiries, retries after an error, and starts rewrites.

use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{io, thread};

use super::AofState;
use crate::Engine;
use crate::conditions::Condition;
use crate::journal::Promise;
use crate::settings::AppendFsync;

const PERIOD: Duration = Duration::from_millis(100);
const SYNC_PERIOD: Duration = Duration::from_secs(1);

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
                let mut last_sync = Instant::now();
                while let Some(engine) = engine.upgrade() {
                    engine.persistence.aof.keep_up(&engine, &mut last_sync);
                    drop(engine);
                    thread::park_timeout(PERIOD);
                }
            })?;
            self.keeper.get_or_init(|| keeper);
        }
        Ok(())
    }

    pub(super) fn wake_keeper(&self) {
        self.keeper.get().inspect(|keeper| keeper.thread().unpark());
    }

    fn keep_up(&self, engine: &Engine, last_sync: &mut Instant) {
        let safety = &engine.journal.safety;
        self.status.lock().update_promise(engine);
        // Each of these notes its own failure, for clients to hear of.
        _ = self.write(engine);
        let is_due = match safety.promise.load() {
            Promise::Nothing => false,
            // Without the allowance, the wait would often be a period more than a second.
            Promise::Written => {
                sync_policy(engine) != AppendFsync::No && last_sync.elapsed() + PERIOD > SYNC_PERIOD
            }
            Promise::Synced => true,
        };
        if is_due && safety.written.get() > safety.synced.get() {
            *last_sync = Instant::now();
            _ = self.sync(engine);
        }
        self.rewrite_if_due(engine);
    }
}
