//! What the role has to say before a command runs.

use crate::conditions::Condition;
use crate::{CmdError, Cx, Flag, Spec};

const READ_ONLY: CmdError = CmdError::new("READONLY You can't write against a read only replica.");
const FEW_REPLICAS: CmdError = CmdError::new("NOREPLICAS Not enough good replicas to write.");
const MASTER_DOWN: CmdError = CmdError::new(
    "MASTERDOWN Link with MASTER is down and replica-serve-stale-data is set to 'no'.",
);

impl Cx<'_> {
    #[inline]
    pub(crate) fn permit_by_role(&mut self, spec: &Spec) -> Result<(), CmdError> {
        let is_write = spec.has(Flag::Write);
        if !self.engine.is_replica() {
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

    /// Whether this is a replica that has lost its master, and must not serve its data.
    #[inline]
    pub(crate) fn is_stale(&self) -> bool {
        self.engine.conditions.has(Condition::MasterDown)
            && !self.settings().replica_serve_stale_data
    }
}
