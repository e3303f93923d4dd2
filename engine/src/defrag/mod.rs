//! Keeps resident memory near what is in use: gives free pages back to the system and, when much
//! of the rest is waste, defragments in slices. [`store_core::defrag`] does the moving.

use std::time::Duration;

use parking_lot::Mutex;
use store_core::defrag::Round;

use crate::settings::Settings;
use crate::stats::Count;
use crate::system::resident_bytes;
use crate::{Allocator, Engine};

/// How often free memory is given back, and waste measured.
const CHECK_PERIOD: Duration = Duration::from_secs(1);
/// How long one call of [`Engine::tend_memory`] defragments.
const SLICE: Duration = Duration::from_micros(500);

#[derive(Default)]
pub struct Defragmenter {
    state: Mutex<State>,
    /// Kept apart, so that `INFO` waits for no slice.
    activity: Mutex<Option<Activity>>,
}

/// Defragmentation that is under way.
#[derive(Debug, Clone, Copy)]
struct Activity {
    since: Duration,
    percent: u32,
}

impl Defragmenter {
    /// The share of one core that it now takes.
    pub fn cpu_percent(&self) -> u32 {
        self.activity.lock().map_or(0, |activity| activity.percent)
    }

    /// For how long it has been at work.
    pub fn active_ms(&self, now: Duration) -> u64 {
        self.activity.lock().map_or(0, |it| now.saturating_sub(it.since).as_millis() as u64)
    }
}

#[derive(Default)]
struct State {
    policy: Policy,
    round: Option<Round>,
    last_check: Duration,
}

impl Engine {
    /// Gives free memory back if that is due, or else defragments for half a millisecond if that is
    /// worthwhile. Says how long to wait before the next call.
    ///
    /// Giving back can take long, though it holds no lock, so this wants a thread of its own. It
    /// does nothing unless the host has an [`Allocator`].
    pub fn tend_memory(&self) -> Duration {
        let Some(allocator) = self.host.allocator() else { return CHECK_PERIOD };
        // What a snapshot shares cannot move, and would be taken for waste that never can.
        if self.keyspace.has_snapshot() {
            allocator.release_free_memory();
            return CHECK_PERIOD;
        }
        let (mut state, now) = (self.defragmenter.state.lock(), self.host.now());
        if state.round.is_none() || now.abs_diff(state.last_check) >= CHECK_PERIOD {
            self.check_waste(allocator, &mut state);
        }
        let Some(round) = &mut state.round else { return CHECK_PERIOD };
        let started = self.host.now();
        if !self.run_slice(allocator, round, started) {
            state.round = None;
        }
        // Any more than this was spent waiting for a lock or a core.
        let busy = self.host.now().abs_diff(started).clamp(SLICE, 2 * SLICE);
        let percent = self.defragmenter.cpu_percent();
        busy * (100 - percent) / percent
    }

    /// Starts, hurries or ends the work, as the waste now calls for.
    fn check_waste(&self, allocator: &dyn Allocator, state: &mut State) {
        allocator.release_free_memory();
        let (now, settings) = (self.host.now(), self.settings());
        let usage = Usage::of(self, allocator);
        state.last_check = now;
        if !settings.activedefrag {
            (state.round, state.policy) = Default::default();
        } else if state.round.is_none() && state.policy.starts_round(usage, &settings) {
            state.round = Some(Round::new(usage.resident, usage.worthwhile_gain(&settings)));
        }

        let (lasted_ms, percent) = (self.defragmenter.active_ms(now), usage.cpu_percent(&settings));
        let mut activity = self.defragmenter.activity.lock();
        if state.round.is_some() {
            let activity = activity.get_or_insert(Activity { since: now, percent });
            // Falling waste does not slow the work, or its end would take longest.
            activity.percent = activity.percent.max(percent).min(settings.active_defrag_cycle_max);
        } else if activity.take().is_some() {
            self.stats.local().counts[Count::DefragMillis] += lasted_ms;
        }
    }

    /// Says whether the round has more to do.
    fn run_slice(&self, allocator: &dyn Allocator, round: &mut Round, started: Duration) -> bool {
        let mut has_more = true;
        while has_more && self.host.now().abs_diff(started) < SLICE {
            let Ok(_gate) = self.gate.try_shared() else { break };
            let step = || round.step(&self.keyspace, &|block| allocator.page_of(block));
            has_more = self.watch_latency("active-defrag-cycle", step);
        }
        let (moves, counts) = (round.take_moves(), &mut self.stats.local().counts);
        counts[Count::DefragHits] += moves.blocks_moved;
        counts[Count::DefragMisses] += moves.blocks_left;
        counts[Count::DefragKeyHits] += moves.keys_moved;
        counts[Count::DefragKeyMisses] += moves.keys_left;
        has_more
    }
}

/// The bytes that are allocated, and those that the allocator keeps resident for them.
#[derive(Debug, Clone, Copy)]
pub struct Usage {
    pub used: usize,
    pub resident: usize,
}

impl Usage {
    pub fn of(engine: &Engine, allocator: &dyn Allocator) -> Self {
        let resident = allocator.resident_bytes().unwrap_or_else(resident_bytes);
        Self { used: engine.host.used_memory(), resident }
    }

    fn waste(self) -> usize {
        self.resident.saturating_sub(self.used)
    }

    /// The waste that is left alone.
    fn tolerance(self, settings: &Settings) -> usize {
        let share = self.used / 100 * settings.active_defrag_threshold_lower as usize;
        share.max(settings.active_defrag_ignore_bytes)
    }

    fn worthwhile_gain(self, settings: &Settings) -> usize {
        self.tolerance(settings).div_ceil(2)
    }

    /// Rises in a straight line between the two thresholds.
    fn cpu_percent(self, settings: &Settings) -> u32 {
        let waste = u32::try_from(self.waste() * 100 / self.used.max(1)).unwrap_or(u32::MAX);
        let (lower, upper) =
            (settings.active_defrag_threshold_lower, settings.active_defrag_threshold_upper);
        let (least, most) = (settings.active_defrag_cycle_min, settings.active_defrag_cycle_max);
        if waste >= upper {
            return most;
        }
        least
            + most.saturating_sub(least) * waste.saturating_sub(lower)
                / upper.abs_diff(lower).max(1)
    }
}

/// Decides when a round starts. Some waste no round can remove, such as the rounding of sizes, and
/// it must not cause one round after another.
#[derive(Default)]
struct Policy {
    /// The waste that a round has failed to lessen.
    stubborn_bytes: usize,
    /// As it was before the round that has just ended.
    before_round: Option<Usage>,
}

impl Policy {
    fn starts_round(&mut self, usage: Usage, settings: &Settings) -> bool {
        if let Some(before) = self.before_round.take() {
            // What was deleted meanwhile has become waste, and may hide what the round gained.
            let without_round = before.waste() + before.used.saturating_sub(usage.used);
            let has_gained = without_round >= usage.waste() + before.worthwhile_gain(settings);
            self.stubborn_bytes = if has_gained { 0 } else { before.waste() };
        }
        self.stubborn_bytes = self.stubborn_bytes.min(usage.waste());
        let starts = usage.waste() - self.stubborn_bytes > usage.tolerance(settings);
        self.before_round = starts.then_some(usage);
        starts
    }
}

#[cfg(test)]
mod tests;
