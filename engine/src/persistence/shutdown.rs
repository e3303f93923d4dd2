//! The last save. No command runs during it, and none is answered after it.

use std::time::Duration;

use crate::conditions::Condition;
use crate::settings::ShutdownFlags;
use crate::{Engine, Milestone};

/// How long a cancelled snapshot gets to remove its temporary file.
const CLEAN_UP_TIME: Duration = Duration::from_secs(1);

/// The server goes on, since stopping would lose data.
#[derive(Debug, thiserror::Error)]
#[error("the data could not be saved")]
pub struct ShutdownRefused;

impl Engine {
    /// Saves as `SHUTDOWN` does with these `flags`, and then closes each client that sends a
    /// command. It blocks the thread.
    pub fn shut_down(&self, flags: ShutdownFlags) -> Result<(), ShutdownRefused> {
        let _everything = self.gate.exclusive();
        if !self.conditions.has(Condition::Stopped) {
            self.save_for_shutdown(flags)?;
            self.conditions.set(Condition::Stopped, true);
        }
        Ok(())
    }

    /// The caller holds no shard, and has closed the gate unless the flags say `nosave`.
    pub(crate) fn save_for_shutdown(&self, flags: ShutdownFlags) -> Result<(), ShutdownRefused> {
        self.host.reach(Milestone::Stopping);
        let aof = &self.persistence.aof;
        if aof.is_starting() && !flags.force && !self.conditions.has(Condition::Loading) {
            tracing::warn!("Writing initial AOF, can't exit.");
            return Err(ShutdownRefused);
        }
        if let Some(replicator) = self.replicator().filter(|_| !flags.now) {
            replicator.await_replicas(Duration::from_secs(self.settings().shutdown_timeout.into()));
        }
        // A failure is logged. It keeps back only what no client has been told is safe.
        let is_flushed = aof.flush(self).is_ok();
        self.save_last_snapshot(flags)?;
        if is_flushed {
            aof.leave_bookmark(self);
        }
        Ok(())
    }

    fn save_last_snapshot(&self, flags: ShutdownFlags) -> Result<(), ShutdownRefused> {
        self.persistence.saves.cancel();
        self.persistence.turns.cancel_running();
        // Half the data must not replace the file that it comes from.
        let is_whole = !self.conditions.has(Condition::Loading);
        if !(is_whole && !flags.nosave && (flags.save || self.keeps_rdb_file())) {
            self.persistence.turns.await_idle(CLEAN_UP_TIME);
            return Ok(());
        }
        tracing::info!("Saving the final RDB snapshot before exiting.");
        self.host.reach(Milestone::SavingLast);
        match self.save_inside_gate() {
            Ok(()) => {}
            Err(_) if flags.force => tracing::warn!("Error trying to save the DB. Exit anyway."),
            Err(_) => {
                tracing::warn!("Error trying to save the DB, can't exit.");
                self.host.reach(Milestone::SaveFailed);
                return Err(ShutdownRefused);
            }
        }
        Ok(())
    }
}
