//! The settings of eviction, in the forms that the keyspace takes them in.

use std::time::Duration;

use store_core::eviction::{Order, Rule};
use store_core::{Counter, Tracking};

use super::EvictionPolicy::*;
use super::{EvictionPolicy, Settings};

impl EvictionPolicy {
    /// Its value of `maxmemory-policy`.
    pub fn name(self) -> &'static str {
        Self::WORDS[self as usize]
    }
}

impl Settings {
    /// What the keys' stamps must record for the policy.
    #[inline]
    pub fn tracking(&self) -> Tracking {
        match self.maxmemory_policy {
            VolatileLru | AllKeysLru => Tracking::Uses,
            VolatileLrm | AllKeysLrm => Tracking::Changes,
            VolatileLfu | AllKeysLfu => Tracking::Frequency(Counter {
                log_factor: self.lfu_log_factor,
                decay_minutes: self.lfu_decay_time,
            }),
            VolatileRandom | VolatileTtl | AllKeysRandom | NoEviction => Tracking::Seconds,
        }
    }

    /// How victims are chosen, unless there are to be none.
    pub(crate) fn eviction_rule(&self) -> Option<Rule> {
        let (order, only_expiring) = match self.maxmemory_policy {
            VolatileLru | VolatileLfu | VolatileLrm => (Order::Stamp, true),
            VolatileRandom => (Order::Random, true),
            VolatileTtl => (Order::Deadline, true),
            AllKeysLru | AllKeysLfu | AllKeysLrm => (Order::Stamp, false),
            AllKeysRandom => (Order::Random, false),
            NoEviction => return None,
        };
        Some(Rule { order, only_expiring, samples: self.maxmemory_samples })
    }

    /// How long a thread may evict before it serves clients again, on Redis's scale.
    pub(crate) fn eviction_slice(&self) -> Duration {
        match self.maxmemory_eviction_tenacity {
            low @ ..=10 => Duration::from_micros(50) * low,
            high @ ..100 => Duration::from_micros(500).mul_f64(1.15f64.powi(high as i32 - 10)),
            _ => Duration::MAX,
        }
    }
}
