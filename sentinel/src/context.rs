//! What all the groups of one Sentinel share: its identity, its clock and its outbox.

use std::collections::VecDeque;

use crate::address::Names;
use crate::config::Options;
use crate::saves::Saves;
use crate::scripts::Scripts;
use crate::timing::Timing;
use crate::{Action, Epoch, Event, Level, Millis, Surroundings};

#[derive(Debug)]
pub struct Context {
    pub id: String,
    /// The highest that has been seen.
    pub epoch: Epoch,
    pub options: Options,
    pub surroundings: Surroundings,
    pub timing: Timing,
    /// The time since the start. It never runs backwards, whatever the caller's clock does.
    pub now: Millis,
    /// The earliest time to come that [`Self::is_due`] was asked about.
    pub wake_at: Millis,
    /// While this is set, the Sentinel distrusts its own timers: it listens, and does not act.
    pub tilt_since: Option<Millis>,
    pub crashes: Crashes,
    pub rng: fastrand::Rng,
    pub names: Names,
    pub saves: Saves,
    pub scripts: Scripts,
    pub actions: VecDeque<Action>,
    pub last_serial: u64,
}

/// What `SENTINEL SIMULATE-FAILURE` has asked for.
#[derive(Debug, Clone, Copy, Default)]
pub struct Crashes {
    pub after_election: bool,
    pub after_promotion: bool,
}

impl Context {
    /// Whether that time has come. If not, the code that asks is run again when it has, so there
    /// are no timers to set or cancel.
    pub fn is_due(&mut self, at: Millis) -> bool {
        if at > self.now {
            self.wake_at = self.wake_at.min(at);
        }
        at <= self.now
    }

    /// Whether something that was `last` done then, or never, is to be done again.
    pub fn is_time_for(&mut self, last: Option<Millis>, period: Millis) -> bool {
        last.is_none_or(|last| self.is_due(last + period))
    }

    pub fn age(&self, of: Millis) -> Millis {
        self.now - of
    }

    /// A number that was never given before, and is higher than all that were.
    pub fn next_serial(&mut self) -> u64 {
        self.last_serial += 1;
        self.last_serial
    }

    pub fn emit(&mut self, level: Level, kind: &'static str, text: String) {
        self.actions.push_back(Action::Event(Event { level, kind, text }));
    }

    pub fn warn(&mut self, text: String) {
        self.actions.push_back(Action::Warn(text));
    }
}
