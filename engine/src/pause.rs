//! Holding back writes, or all commands: for a time by `CLIENT PAUSE`, and through a failover.

use store_core::Millis;

use crate::Engine;
use crate::conditions::Condition;

/// A failover has no set end, so the clients that it holds look again this often.
const FAILOVER_STEP_MS: i64 = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Pause {
    pub until: Millis,
    /// Whether reads are held too.
    pub is_total: bool,
}

#[derive(Default)]
pub struct Pauses {
    by_client: Option<Pause>,
    is_failing_over: bool,
}

impl Engine {
    /// Starts a pause, or makes the present one longer or stricter. Needs the gate alone.
    pub(crate) fn start_pause(&self, mut new: Pause, now: Millis) {
        let mut pauses = self.pause.lock();
        if let Some(old) = pauses.by_client.filter(|old| now < old.until) {
            new = Pause { until: new.until.max(old.until), is_total: new.is_total | old.is_total };
        }
        pauses.by_client = Some(new);
        self.conditions.set(Condition::Paused, true);
    }

    pub(crate) fn end_pause(&self) {
        self.pause.lock().by_client = None;
        self.clients.all().iter().for_each(|client| client.nudge());
    }

    /// Starts or ends the pause of a failover, which no client can end. Needs the gate alone.
    pub(crate) fn hold_writes(&self, is_held: bool) {
        let was_held = std::mem::replace(&mut self.pause.lock().is_failing_over, is_held);
        if is_held {
            self.conditions.set(Condition::Paused, true);
        } else if was_held {
            self.clients.all().iter().for_each(|client| client.nudge());
        }
    }

    pub(crate) fn is_failing_over(&self) -> bool {
        self.pause.lock().is_failing_over
    }

    /// The pause that is in force.
    #[inline]
    pub(crate) fn pause_at(&self, now: Millis) -> Option<Pause> {
        self.conditions.has(Condition::Paused).then(|| self.review_pause(now))?
    }

    #[cold]
    fn review_pause(&self, now: Millis) -> Option<Pause> {
        let mut pauses = self.pause.lock();
        pauses.by_client.take_if(|pause| now >= pause.until);
        let step = Pause { until: Millis(now.0 + FAILOVER_STEP_MS), is_total: false };
        let pause = pauses.by_client.or(pauses.is_failing_over.then_some(step));
        if pause.is_none() {
            self.conditions.set(Condition::Paused, false);
        }
        pause
    }
}
