//! The end of an engine whose process goes on.

use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::Engine;
use crate::conditions::Condition;
use crate::persistence::ShutdownRefused;
use crate::settings::ShutdownFlags;

const POLL_PERIOD: Duration = Duration::from_millis(1);

impl Engine {
    /// Like [`Self::shut_down`], for a host that will stop whatever comes of it. It waits for an AOF
    /// that has just been turned on. It kills a slow script that has not written, and gives one that
    /// has `shutdown-timeout` to end. After an error, the AOF still has all that it had acknowledged.
    pub fn shut_down_regardless(&self) -> Result<(), ShutdownRefused> {
        let (aof, started) = (&self.persistence.aof, Instant::now());
        let patience = Duration::from_secs(self.settings().shutdown_timeout.into());
        loop {
            let is_unkillable = self.scripting.slow.lock().as_mut().is_some_and(|script| {
                script.is_killed |= !script.has_written;
                script.has_written
            });
            if is_unkillable && started.elapsed() > patience {
                tracing::warn!("stopping without the writes of a script that does not end");
                _ = aof.flush(self);
                return Err(ShutdownRefused);
            } else if let Ok(_everything) = self.gate.try_exclusive()
                && !(aof.is_starting() && aof.report(self).rewrites.consecutive_failures == 0)
            {
                let saved = self.save_for_shutdown(ShutdownFlags::default());
                self.conditions.set(Condition::Stopped, true);
                return saved.and(if aof.report(self).is_failing {
                    Err(ShutdownRefused)
                } else {
                    Ok(())
                });
            }
            sleep(POLL_PERIOD);
        }
    }

    /// Stops serving at once, as a crash would, and tells [the host](crate::Host::give_up). For a
    /// driver that cannot safely go on, which may hold its own lock.
    pub fn give_up(&self, status: i32) {
        self.turn_everyone_away();
        self.host.give_up(status);
    }

    /// Closes every client, and ends a slow script and any snapshot. Nothing that happens from now on
    /// reaches a client, a file or a replica.
    pub fn close(&self) {
        self.turn_everyone_away();
        self.journal.seal();
        // Only now may a script be broken off between two of its writes.
        self.conditions.set(Condition::Closed, true);
        self.persistence.saves.cancel();
        self.persistence.turns.cancel_running();
    }

    fn turn_everyone_away(&self) {
        self.conditions.set(Condition::Stopped, true);
        self.clients.all().iter().for_each(|client| client.kill());
        self.gate.wake_waiters();
    }

    /// Frees a [closed](Self::close) engine that has no sessions left, with its threads and the locks
    /// on its files. Says no if something else still holds it after `patience`.
    pub fn release(mut self: Arc<Self>, patience: Duration) -> bool {
        self.detach_replicator();
        let started = Instant::now();
        while let Err(shared) = Arc::try_unwrap(self) {
            if started.elapsed() > patience {
                return false;
            }
            self = shared;
            sleep(POLL_PERIOD);
        }
        true
    }
}
