//! `CLIENT PAUSE`: holding back writes, or all commands, for a time.

use store_core::Millis;

use crate::Engine;
use crate::conditions::Condition;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Pause {
    pub until: Millis,
    /// Whether reads are held too.
    pub is_total: bool,
}

impl Engine {
    /// Starts a pause, or makes the present one longer or stricter. Needs the gate alone.
    pub(crate) fn start_pause(&self, mut new: Pause, now: Millis) {
        let mut pause = self.pause.lock();
        if let Some(old) = pause.filter(|old| now < old.until) {
            new = Pause { until: new.until.max(old.until), is_total: new.is_total | old.is_total };
        }
        *pause = Some(new);
        self.conditions.set(Condition::Paused, true);
    }

    pub(crate) fn end_pause(&self) {
        *self.pause.lock() = None;
        self.clients.all().iter().for_each(|client| client.nudge());
    }

    /// The pause that is in force.
    #[inline]
    pub(crate) fn pause_at(&self, now: Millis) -> Option<Pause> {
        self.conditions.has(Condition::Paused).then(|| self.review_pause(now))?
    }

    #[cold]
    fn review_pause(&self, now: Millis) -> Option<Pause> {
        let mut pause = self.pause.lock();
        *pause = pause.filter(|pause| now < pause.until);
        if pause.is_none() {
            self.conditions.set(Condition::Paused, false);
        }
        *pause
    }
}
