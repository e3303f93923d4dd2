//! Reading the clock, and charging the time to commands.
//!
//! A reading costs a fifth of a quick command, so brief commands share a *lap* and split its time
//! evenly. Any other is timed alone, so that none sees a stale time after it.
//!
//! The slow log needs each command's own time. So brief commands are timed alone too if they are
//! large, or if its threshold is low enough for a whole lap to reach.

use std::time::Duration;

use arrayvec::ArrayVec;

use super::{Caller, Cx};
use crate::client::{ClientHandle, Hold};
use crate::latency::Bucket;
use crate::table::Command;

/// Only a transaction or a script runs so many commands in a row.
const MAX_LAP_COMMANDS: usize = 64;
/// Below this `slowlog-log-slower-than`, no commands share a lap.
const LOW_THRESHOLD_MICROS: u64 = 2000;
/// Commands that came in more input than this may not be brief, whatever their kind.
const BRIEF_INPUT_BYTES: usize = 64 * 1024;
/// Stands first in the slow log's entry for a lap, before the names of its commands.
const SHARED_LAP: &str = "(among these commands)";

#[derive(Default)]
pub struct Lap {
    pub started: Duration,
    is_input_large: bool,
    /// Ids in the command table.
    commands: ArrayVec<u32, MAX_LAP_COMMANDS>,
}

impl Cx<'_> {
    /// Says how much input the commands that run next came in.
    #[inline]
    pub(crate) fn note_input_size(&mut self, bytes: usize) {
        self.lap.is_input_large = bytes > BRIEF_INPUT_BYTES;
    }

    #[inline(always)]
    pub(super) fn may_share_lap(&self) -> bool {
        // A negative threshold, which turns the log off, is a very high one here.
        let threshold = self.settings.slowlog_log_slower_than.cast_unsigned();
        !self.lap.is_input_large & (threshold >= LOW_THRESHOLD_MICROS)
    }

    /// Counts a brief command, which has run.
    #[inline(always)]
    pub(super) fn add_to_lap(&mut self, command: usize) {
        self.lap.commands.push(command as u32);
        if self.lap.commands.is_full() {
            self.end_lap();
        }
    }

    /// Starts the time of a command that runs alone.
    #[inline]
    pub(super) fn start_alone(&mut self) {
        // A script has worked since its last command.
        if self.is_in_script() { self.read_clock() } else { self.end_lap() }
    }

    /// Counts a command that ran alone since `started`.
    pub(super) fn time_alone(&mut self, command: &Command, words: &[&[u8]], started: Duration) {
        self.read_clock();
        let elapsed = self.lap.started.saturating_sub(started);
        self.note_latency("command", elapsed);
        let nanos = elapsed.as_nanos() as u64;
        let mut tally = self.engine.stats.local();
        tally.counts.add(&std::mem::take(&mut self.recorder.counts));
        tally.count_call(command.id, nanos, self.bucket_of(nanos));
        drop(tally);
        if self.settings.is_slow(elapsed) {
            self.log_slow_command(command, words, elapsed);
        }
    }

    /// Ends the lap, if any command is in it.
    #[inline]
    pub(super) fn end_lap(&mut self) {
        self.end_lap_blaming(None);
    }

    /// Ends the lap with a command that has turned out not to be brief.
    pub(super) fn end_lap_with_long(&mut self, command: &Command, words: &[&[u8]]) {
        self.end_lap_blaming(Some((command, words)));
    }

    /// Ends the lap after the last command of a run.
    #[inline]
    pub(super) fn end_last_lap(&mut self, command: Option<&Command>, words: &[&[u8]]) {
        let is_alone = |command: &&Command| self.lap.commands[..] == [command.id as u32];
        self.end_lap_blaming(command.filter(is_alone).zip(Some(words)));
    }

    /// A slow lap with no known `culprit` is logged as a whole, so that it is neither hidden nor
    /// laid at the wrong door. In a script it is the script that is logged.
    #[inline]
    fn end_lap_blaming(&mut self, culprit: Option<(&Command, &[&[u8]])>) {
        if self.lap.commands.is_empty() {
            return;
        }
        let reading = self.engine.host.now();
        let elapsed = reading.saturating_sub(self.lap.started);
        if self.settings.is_slow(elapsed) && !self.is_in_script() {
            match culprit {
                Some((command, words)) => self.log_slow_command(command, words, elapsed),
                None => self.log_slow_lap(elapsed),
            }
        }
        self.start_lap(reading);
    }

    /// A command that has blocked is logged when it ends.
    #[cold]
    fn log_slow_command(&self, command: &Command, words: &[&[u8]], elapsed: Duration) {
        if !matches!(self.client.hold, Some(Hold::Keys(_))) {
            let client: Option<&ClientHandle> =
                (!self.is_in_script()).then_some(&self.client.handle);
            self.engine.log_slow_command(client, command, words, elapsed);
        }
    }

    #[cold]
    fn log_slow_lap(&self, elapsed: Duration) {
        let all = self.engine.commands.all();
        let mut words = vec![SHARED_LAP.as_bytes()];
        words.extend(self.lap.commands.iter().map(|&id| all[id as usize].full_name.as_bytes()));
        self.engine.log_slow(Some(&self.client.handle), words.into_iter(), elapsed);
    }

    /// Starts a lap, and moves the time on unless a command is still running.
    #[inline]
    pub(crate) fn read_clock(&mut self) {
        self.start_lap(self.engine.host.now());
    }

    #[inline]
    fn start_lap(&mut self, reading: Duration) {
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
        self.access.set_tracking(self.settings.tracking());
        self.access.set_now(now);
        self.pause = self.engine.pause_at(now);
        // The data must hold still through a pause, and a master says when its replica's keys go.
        let is_for_master = self.engine.is_replica() & !self.writes_locally;
        self.access.keep_due_keys(self.pause.is_some() | is_for_master);
        self.client.activity.last_active = now;
    }

    /// Lets a replica's client replace keys that are due.
    pub(crate) fn write_locally(&mut self) {
        self.writes_locally = true;
        self.access.keep_due_keys(self.pause.is_some());
    }
}
