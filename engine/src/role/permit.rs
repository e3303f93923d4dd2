//! What the role has to say before a command runs.

use store_core::Millis;

use crate::client::Hold;
use crate::conditions::Condition;
use crate::{CmdError, Cx, Flag, Spec};

const READ_ONLY: CmdError = CmdError::new("READONLY You can't write against a read only replica.");
const FEW_REPLICAS: CmdError = CmdError::new("NOREPLICAS Not enough good replicas to write.");
const MASTER_DOWN: CmdError = CmdError::new(
    "MASTERDOWN Link with MASTER is down and replica-serve-stale-data is set to 'no'.",
);
/// Of all errors, clients most widely try again after `LOADING`.
const FENCED: CmdError =
    CmdError::new("LOADING This master cannot make writes safe just now; see INFO replication");
/// Clients that wait for a new master are woken when it opens, and look again this often anyway.
const TAKE_OVER_STEP_MS: i64 = 1000;

impl Cx<'_> {
    #[inline]
    pub(crate) fn permit_by_role(&mut self, spec: &Spec) -> Result<(), CmdError> {
        let is_write = spec.has(Flag::Write);
        if !self.engine.is_replica() {
            if is_write
                || spec.has(Flag::ReadOnly)
                || spec.has(Flag::RunsScript)
                || spec.has(Flag::MovesSlots)
            {
                self.permit_by_term()?;
            }
            let is_short = is_write && self.engine.conditions.has(Condition::FewReplicas);
            return if is_short { Err(FEW_REPLICAS) } else { Ok(()) };
        } else if is_write && self.settings().replica_read_only {
            return Err(READ_ONLY);
        } else if self.is_stale() && !spec.has(Flag::Stale) {
            return Err(MASTER_DOWN);
        } else if is_write {
            self.write_locally();
        }
        Ok(())
    }

    fn permit_by_term(&mut self) -> Result<(), CmdError> {
        if self.engine.conditions.has(Condition::Fenced) {
            return Err(FENCED);
        } else if self.engine.conditions.has(Condition::TakingOver) {
            self.client.hold = Some(Hold::Pause(Millis(self.now().0 + TAKE_OVER_STEP_MS)));
            return Err(CmdError::POSTPONED);
        }
        Ok(())
    }

    /// Whether this is a replica that has lost its master, and must not serve its data.
    #[inline]
    pub(crate) fn is_stale(&self) -> bool {
        self.engine.conditions.has(Condition::MasterDown)
            && !self.settings().replica_serve_stale_data
    }
}
