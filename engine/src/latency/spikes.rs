//! The moments at which something took at least `latency-monitor-threshold`.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

use crate::{Cx, Engine};

/// As in Redis.
const MAX_SAMPLES: usize = 160;

/// By the name of the event, such as `command`.
#[derive(Default)]
pub struct Spikes(Mutex<BTreeMap<&'static str, Series>>);

/// The spikes of one event. It has at least one.
#[derive(Default)]
pub struct Series {
    /// A Unix time in seconds, and the most milliseconds taken in that second. Oldest first.
    pub samples: VecDeque<(u64, u64)>,
    /// It outlasts its sample.
    pub worst_ms: u64,
}

impl Spikes {
    /// Take no other lock while holding this.
    pub fn lock(&self) -> MutexGuard<'_, BTreeMap<&'static str, Series>> {
        self.0.lock()
    }

    #[cold]
    fn add(&self, event: &'static str, second: u64, ms: u64) {
        let mut events = self.lock();
        let Series { samples, worst_ms } = events.entry(event).or_default();
        *worst_ms = ms.max(*worst_ms);
        match samples.back_mut() {
            Some((last, most)) if *last == second => *most = ms.max(*most),
            _ => samples.push_back((second, ms)),
        }
        if samples.len() > MAX_SAMPLES {
            samples.pop_front();
        }
    }
}

impl Cx<'_> {
    /// Records that `event` has just taken `elapsed`, if that is long enough to matter.
    #[inline]
    pub(crate) fn note_latency(&self, event: &'static str, elapsed: Duration) {
        self.engine.note_latency(event, elapsed, self.settings().latency_monitor_threshold);
    }
}

impl Engine {
    /// Does `work`, and records it as `event` if it takes long enough to matter.
    #[inline]
    pub(crate) fn watch_latency<R>(&self, event: &'static str, work: impl FnOnce() -> R) -> R {
        let threshold_ms = self.settings.load().latency_monitor_threshold;
        let started = (threshold_ms > 0).then(|| self.host.now());
        let result = work();
        if let Some(started) = started {
            self.note_latency(event, self.host.now().saturating_sub(started), threshold_ms);
        }
        result
    }

    #[inline]
    fn note_latency(&self, event: &'static str, elapsed: Duration, threshold_ms: usize) {
        if threshold_ms > 0 && elapsed.as_millis() >= threshold_ms as u128 {
            self.stats.spikes.add(event, self.host.now().as_secs(), elapsed.as_millis() as u64);
        }
    }
}
