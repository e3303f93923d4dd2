//! The work that no command asks for. The host decides when, and on which threads, it runs.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::conditions::Condition;
use crate::stats::Count;
use crate::{Cx, Engine};

/// How long one call of [`Engine::expire_due`] goes on.
const EXPIRY_SLICE: Duration = Duration::from_micros(500);

/// What `DEBUG` has switched off.
#[derive(Default)]
pub(crate) struct PausedUpkeep {
    pub expiry: AtomicBool,
    pub all: AtomicBool,
}

impl Engine {
    /// Removes keys and fields that are due, for half a millisecond at most. Says whether it ran out
    /// of time, and so should be called again soon. Several threads may call it at once.
    pub fn expire_due(&self) -> bool {
        self.walk(expire_due).unwrap_or(false)
    }

    /// Drops clients that have been idle, or over their soft output limit, for too long, follows the
    /// `save` rules, and samples rates and memory for `INFO`. Call it about once a second.
    pub fn tick(&self) {
        if self.paused_upkeep.all.load(Ordering::Relaxed) {
            return;
        }
        self.follow_save_rules();
        self.age_stamps();
        self.stats.sample_rates(self.host.now(), &self.start);
        self.stats.note_memory(self.host.used_memory(), self.host.now());
        let (now, settings) = (self.now(), self.settings());
        self.migration_links.close_idle(now);
        self.tidy_tracking(&settings);
        self.evict_clients();
        self.end_hot_keys_if_due();
        self.close_overdue_clients(now, &settings);
    }
}

fn expire_due(cx: &mut Cx<'_>) -> bool {
    let (engine, keyspace, mut now) = (cx.engine, &cx.engine.keyspace, cx.now());
    let PausedUpkeep { expiry, all } = &engine.paused_upkeep;
    if cx.pause.is_some() || expiry.load(Ordering::Relaxed) || all.load(Ordering::Relaxed) {
        return false;
    } else if engine.conditions.has(Condition::Loading) {
        // A command that has yet to be replayed may need the key.
        return false;
    } else if engine.is_replica() {
        if cx.settings().replica_read_only || engine.conditions.has(Condition::MasterDown) {
            return false;
        }
        // By now the master has removed its keys, so those that are left are local ones.
        now.0 -= i64::from(cx.settings().repl_timeout) * 1000;
        cx.across_shards(|access| access.set_now(now));
    }
    // A random start keeps callers apart, and lets no shard starve the ones after it.
    let first = fastrand::usize(..keyspace.shards().len());
    let (mut is_behind, mut elapsed) = (false, Duration::ZERO);
    for shard in keyspace.shards().skip(first).chain(keyspace.shards().take(first)) {
        while !is_behind && keyspace.may_have_due_keys(shard, now) {
            cx.in_shard(shard, |access| access.expire_some(shard));
            elapsed = engine.host.now().abs_diff(cx.clock_reading);
            cx.note_latency("expire-cycle", elapsed);
            is_behind = elapsed > EXPIRY_SLICE;
        }
    }
    let counts = &mut cx.recorder.counts;
    counts[Count::ExpiredKeysActive] = counts[Count::ExpiredKeys];
    counts[Count::ExpiredFieldsActive] = counts[Count::ExpiredFields];
    let totals = &mut engine.stats.local().counts;
    totals[Count::ExpiryMicros] += elapsed.as_micros() as u64;
    totals[Count::ExpiryOverruns] += u64::from(is_behind);
    is_behind
}
