//! Clients that wait for their writes to be safer than the settings ask: `WAIT` and `WAITAOF`.

use std::sync::Arc;

use resp_proto::ReplyBuf;

use super::{Position, Safety};
use crate::client::Waiter;
use crate::{CmdError, Engine};

pub const NEEDS_AOF: CmdError =
    CmdError::new("ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled.");

/// Who must have a client's writes.
#[derive(Debug, Clone, Copy)]
pub struct AckGoal {
    pub position: Position,
    pub replicas: i64,
    /// For `WAITAOF`, which counts only synced files: whether ours must be one.
    pub local: Option<bool>,
}

impl AckGoal {
    fn is_synced(&self, engine: &Engine) -> bool {
        engine.synced_position() >= Some(self.position)
    }

    fn count_replicas(&self, engine: &Engine) -> i64 {
        let on_disk = self.local.is_some();
        engine.replicator().map_or(0, |it| it.count_holders(self.position, on_disk) as i64)
    }

    pub fn is_met(&self, engine: &Engine) -> bool {
        (self.local != Some(true) || self.is_synced(engine))
            && (self.replicas <= 0 || self.count_replicas(engine) >= self.replicas)
    }

    /// Says who has the writes, be that enough or not.
    pub fn reply(&self, engine: &Engine, out: &mut ReplyBuf) {
        if self.local.is_some() {
            out.array(2);
            out.int(self.is_synced(engine).into());
        }
        out.int(self.count_replicas(engine));
    }
}

impl Safety {
    pub fn enlist(&self, waiter: &Arc<Waiter>) {
        self.waiters.lock().insert(waiter.ticket, waiter.clone());
    }

    pub fn strike_off(&self, waiter: &Waiter) {
        self.waiters.lock().remove(&waiter.ticket);
    }
}

impl Waiter {
    /// Ends a `WAIT` or `WAITAOF` that has nothing more to wait for.
    pub fn review_acks(&self, engine: &Engine) {
        let Some(goal) = self.terms.acks else { return };
        if goal.is_met(engine) {
            self.settle(engine, |out| goal.reply(engine, out));
        } else if goal.local == Some(true) && !engine.persistence.aof.is_enabled() {
            self.settle(engine, |out| out.error(NEEDS_AOF.as_bytes()));
        }
    }
}

impl Engine {
    /// Ends each `WAIT` and `WAITAOF` that need wait no longer. Call it when a replica or the AOF
    /// has got further.
    pub fn review_acks(&self) {
        let waiters: Vec<_> = self.journal.safety.waiters.lock().values().cloned().collect();
        waiters.iter().for_each(|waiter| waiter.review_acks(self));
    }
}
