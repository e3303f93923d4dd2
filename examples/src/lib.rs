//! Patterns to copy, a module each. `docs/recipes.md` explains them.
//!
//! The keys that a recipe uses together share a `{tag}`, so they are in one slot of a cluster.

#![deny(missing_docs)]

pub mod cache;
pub mod delay_queue;
pub mod known_ids;
pub mod leaderboard;
pub mod limiter;
pub mod lock;
pub mod nearby;
pub mod redlock;
pub mod write_behind;

use std::time::Duration;

/// A value that no other process will make.
fn unique() -> String {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).expect("the system has random numbers");
    format!("{:032x}", u128::from_ne_bytes(bytes))
}

/// Rounded up, since a lifetime of 0 is an error and a shorter one than was asked for is a danger.
fn millis(time: Duration) -> u64 {
    time.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(u64::MAX)
}
