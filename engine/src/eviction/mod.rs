//! Keeps memory under `maxmemory` by evicting keys, a short slice at a time.
//! [`store_core::eviction`] chooses them, and `exec/room.rs` says when a command waits for this.
//!
//! Commands that add data run while memory is under a *ceiling*. That is the limit, except while a
//! limit that was lowered has yet to be reached: then it follows memory down, slice by slice. So
//! writes go on meanwhile, and cannot outrun eviction.

#[cfg(test)]
mod tests;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::Duration;

use parking_lot::Mutex;
use store_core::eviction::{Aging, Choice, Evictor, Rule};

use crate::conditions::Condition;
use crate::exec::PerThread;
use crate::stats::Count;
use crate::{Cx, Engine};

/// Eviction goes this far under the limit, or a thousandth of it if that is less, so that a
/// pipeline of writes stops for it once in hundreds of commands.
const HEADROOM_BYTES: usize = 16 * 1024;
/// What writers may take back of each slice, on the way down to a lower limit.
const DESCENT_MARGIN_BYTES: usize = 64 * 1024;
/// How often memory is looked at, with and without a limit, when no command does so.
const WATCH_PERIOD: Duration = Duration::from_millis(10);
const IDLE_PERIOD: Duration = Duration::from_millis(100);
/// How soon to look again while another thread is freeing memory.
const FREEING_PERIOD: Duration = Duration::from_millis(1);

pub(crate) struct Eviction {
    /// Without what does not count towards the limit.
    ceiling: AtomicUsize,
    /// The ceiling and what did not count at the last slice: all that a command has to look at.
    allowance: AtomicUsize,
    /// Whether the last slice found nothing to evict, so that only a write should try again.
    is_stuck: AtomicBool,
    /// Milliseconds since the Unix epoch, or 0 while memory is under the limit.
    over_since: AtomicU64,
    evictors: PerThread<Mutex<Evictor>>,
    aging: Mutex<Aging>,
}

/// How a slice ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Outcome {
    /// Memory is under the limit.
    Done,
    /// The data must hold still, so the limit does not apply just now.
    Suspended,
    OutOfTime,
    /// Memory will fall without more evictions.
    Freeing,
    /// No key may be evicted.
    Exhausted,
}

impl Eviction {
    pub fn new(threads: usize) -> Self {
        Self {
            ceiling: AtomicUsize::new(usize::MAX),
            allowance: AtomicUsize::new(0),
            is_stuck: AtomicBool::new(false),
            over_since: AtomicU64::new(0),
            evictors: PerThread::new(threads, Mutex::default),
            aging: Mutex::default(),
        }
    }

    /// Makes the next command start a slice, and lets the ceiling come down from wherever that ends.
    pub fn start_over(&self) {
        self.ceiling.store(usize::MAX, Relaxed);
        self.allowance.store(0, Relaxed);
        self.is_stuck.store(false, Relaxed);
    }

    #[inline]
    pub fn allowance(&self) -> usize {
        self.allowance.load(Relaxed)
    }

    pub fn is_stuck(&self) -> bool {
        self.is_stuck.load(Relaxed)
    }

    /// For how long memory has now been over the limit.
    pub fn exceeded_ms(&self, now: Duration) -> u64 {
        match self.over_since.load(Relaxed) {
            0 => 0,
            since => (now.as_millis() as u64).saturating_sub(since),
        }
    }
}

impl Engine {
    /// Evicts keys for a slice of time if memory is over its limit, and says how long to wait before
    /// the next call. Commands evict too, so this matters only when few come.
    pub fn evict(&self) -> Duration {
        if self.settings.load().maxmemory == 0 && self.eviction.over_since.load(Relaxed) == 0 {
            return IDLE_PERIOD;
        }
        match self.walk(slice) {
            Some(Outcome::OutOfTime) => Duration::ZERO,
            Some(Outcome::Freeing) => FREEING_PERIOD,
            _ => WATCH_PERIOD,
        }
    }

    /// Keeps the stamps of idle keys readable. Call it about once a second.
    pub(crate) fn age_stamps(&self) {
        self.walk(|cx| cx.across_shards(|access| self.eviction.aging.lock().advance(access)));
    }

    /// The memory that does not count towards the limit. Evicting makes it grow, not shrink.
    pub(crate) fn uncounted_memory(&self) -> usize {
        self.keyspace.snapshot_bytes() + self.stream_memory().unsent
    }

    fn counted_memory(&self) -> usize {
        self.host.used_memory().saturating_sub(self.uncounted_memory())
    }
}

/// Evicts for a short time if need be, and moves the ceiling. Needs the gate, and no shard.
pub(crate) fn slice(cx: &mut Cx<'_>) -> Outcome {
    let (engine, limit) = (cx.engine, cx.settings().maxmemory);
    let (state, is_loading) = (&engine.eviction, engine.conditions.has(Condition::Loading));
    let outcome = if limit == 0 || engine.counted_memory() <= limit && !is_loading {
        Outcome::Done
    } else if cx.pause.is_some() || is_loading || cx.leaves_eviction_to_master() {
        Outcome::Suspended
    } else {
        // Resident memory does not fall as keys go, so going by that would evict them all.
        let rule = cx.settings().eviction_rule().filter(|_| engine.host.counts_allocations());
        rule.map_or(Outcome::Exhausted, |rule| evict_down_to_limit(cx, rule))
    };
    time_excess(cx, outcome != Outcome::Done && !is_loading);
    let reached = match outcome {
        Outcome::Done | Outcome::Exhausted => limit,
        Outcome::OutOfTime | Outcome::Freeing => {
            limit.max(engine.counted_memory() + DESCENT_MARGIN_BYTES)
        }
        Outcome::Suspended => {
            state.start_over();
            return outcome;
        }
    };
    let ceiling = state.ceiling.fetch_min(reached, Relaxed).min(reached);
    state.allowance.store(ceiling.saturating_add(engine.uncounted_memory()), Relaxed);
    state.is_stuck.store(outcome == Outcome::Exhausted, Relaxed);
    outcome
}

fn evict_down_to_limit(cx: &mut Cx<'_>, rule: Rule) -> Outcome {
    let (engine, keyspace) = (cx.engine, &cx.engine.keyspace);
    let (limit, time) = (cx.settings().maxmemory, cx.settings().eviction_slice());
    let goal = limit - HEADROOM_BYTES.min(limit / 1024);
    let mut evictor = engine.eviction.evictors.local().lock();
    let mut shortfall = None;
    loop {
        // Asked before memory is, or a value freed in between would be made up for again.
        let is_freeing = keyspace.reclaimer().is_busy() || keyspace.snapshot_has_flushed_tables();
        let used = engine.counted_memory();
        if let Some(outcome) = shortfall.or(is_freeing.then_some(Outcome::Freeing)) {
            return if used <= limit { Outcome::Done } else { outcome };
        } else if used <= goal {
            return Outcome::Done;
        }
        match cx.across_shards(|access| evictor.choose(access, rule)) {
            Choice::In(shard) => cx.evict_from(shard, &mut evictor, used - goal),
            Choice::Searching => {}
            Choice::Nothing => shortfall = Some(Outcome::Exhausted),
        }
        let elapsed = engine.host.now().abs_diff(cx.clock_reading);
        cx.note_latency("eviction-cycle", elapsed);
        shortfall = shortfall.or((elapsed > time).then_some(Outcome::OutOfTime));
    }
}

fn time_excess(cx: &mut Cx<'_>, is_over: bool) {
    let (since, now) = (&cx.engine.eviction.over_since, cx.clock_reading.as_millis() as u64);
    if is_over {
        _ = since.compare_exchange(0, now, Relaxed, Relaxed);
    } else if let since @ 1.. = since.swap(0, Relaxed) {
        cx.recorder.counts[Count::OverLimitMillis] += now.saturating_sub(since);
    }
}
