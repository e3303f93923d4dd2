//! What persistence has to say before a command runs.

use crate::conditions::Condition;
use crate::exec::Caller;
use crate::{CmdError, Cx, Engine, Flag, Spec};

const LOADING: CmdError = CmdError::new("LOADING Redis is loading the dataset in memory");
const CANNOT_SAVE: CmdError = CmdError::new(
    "MISCONF Redis is configured to save RDB snapshots, but it's currently unable to persist to \
     disk. Commands that may modify the data set are disabled, because this instance is \
     configured to report errors during writes if RDB snapshotting fails \
     (stop-writes-on-bgsave-error option). Please check the Redis logs for details about the RDB \
     error.",
);

impl Engine {
    pub(crate) fn refuse_while_loading(&self) -> Result<(), CmdError> {
        if self.conditions.has(Condition::Loading) { Err(LOADING) } else { Ok(()) }
    }
}

impl Cx<'_> {
    pub(crate) fn permit_by_persistence(&mut self, spec: &Spec) -> Result<(), CmdError> {
        let (conditions, settings) = (&self.engine.conditions, self.settings());
        if conditions.has(Condition::Stopped) {
            // An answer now would promise what the last save does not hold.
            self.client.is_closing = true;
            return Err(CmdError::POSTPONED);
        }
        // Monitors learn of the failure from `PING`.
        let needs_disk = || spec.has(Flag::Write) || spec.name == "ping";
        if conditions.has(Condition::SaveFailed)
            && needs_disk()
            && settings.stop_writes_on_bgsave_error
            && !settings.save.0.is_empty()
        {
            return Err(CANNOT_SAVE);
        }
        if conditions.has(Condition::AofFailing) && needs_disk() {
            self.engine.persistence.aof.refusal().map_or(Ok(()), Err)?;
        }
        if !spec.has(Flag::Loading) {
            self.engine.refuse_while_loading()?;
        }
        if (spec.has(Flag::Write) || spec.has(Flag::MayWrite))
            && self.caller == Caller::Client
            && let Some(caught_up) = self.engine.snapshot_backlog()
        {
            self.client.wait_for(caught_up);
            return Err(CmdError::POSTPONED);
        }
        Ok(())
    }
}
