//! Reading the clock, and charging the time to commands.
//!
//! A reading costs a fifth of a quick command, so brief commands share a *lap* and split its time
//! evenly. Any other is timed alone, so that none sees a stale time after it.

use std::time::Duration;

use arrayvec::ArrayVec;

use super::{Caller, Cx};
use crate::latency::Bucket;

/// Only a transaction or a script runs so many commands in a row.
const MAX_LAP_COMMANDS: usize = 64;

#[derive(Default)]
pub struct Lap {
    pub started: Duration,
    /// Ids in the command table.
    commands: ArrayVec<u32, MAX_LAP_COMMANDS>,
}

impl Cx<'_> {
    /// Counts a brief command, which has run.
    #[inline(always)]
    pub(super) fn add_to_lap(&mut self, command: usize) {
        self.lap.commands.push(command as u32);
        if self.lap.commands.is_full() {
            self.read_clock();
        }
    }

    /// Counts a command that ran alone since `started`, and gives the time that it took.
    pub(super) fn time_alone(&mut self, command: usize, started: Duration) -> Duration {
        self.read_clock();
        let elapsed = self.lap.started.saturating_sub(started);
        self.note_latency("command", elapsed);
        let nanos = elapsed.as_nanos() as u64;
        let mut tally = self.engine.stats.local();
        tally.counts.add(&std::mem::take(&mut self.recorder.counts));
        tally.count_call(command, nanos, self.bucket_of(nanos));
        elapsed
    }

    /// Ends the lap, if any command is in it.
    #[inline]
    pub(super) fn end_lap(&mut self) {
        if !self.lap.commands.is_empty() {
            self.read_clock();
        }
    }

    /// Starts a lap, and moves the time on unless a command is still running.
    #[inline]
    pub(crate) fn read_clock(&mut self) {
        let reading = self.engine.host.now();
        let started = std::mem::replace(&mut self.lap.started, reading);
        if !self.lap.commands.is_empty() {
            let each =
                reading.saturating_sub(started).as_nanos() as u64 / self.lap.commands.len() as u64;
            self.note_latency("fast-command", Duration::from_nanos(each));
            let (bucket, mut tally) = (self.bucket_of(each), self.engine.stats.local());
            tally.counts.add(&std::mem::take(&mut self.recorder.counts));
            for command in self.lap.commands.drain(..) {
                tally.count_call(command as usize, each, bucket);
            }
        }
        if self.caller == Caller::Client {
            self.move_time_on();
        }
    }

    #[inline]
    fn bucket_of(&self, nanos: u64) -> Option<Bucket> {
        self.settings.latency_tracking.then(|| Bucket::of(nanos))
    }

    /// Makes the last reading of the clock the time that commands see.
    #[inline]
    pub(super) fn move_time_on(&mut self) {
        self.clock_reading = self.lap.started;
        let now = self.engine.clock.advance(self.clock_reading);
        self.access.set_now(now);
        self.pause = self.engine.pause_at(now);
        // The data must hold still through a pause.
        self.access.keep_due_keys(self.pause.is_some());
        self.client.activity.last_active = now;
    }
}
