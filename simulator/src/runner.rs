//! Runs a simulation on many seeds, and says how to replay the one that fails.

use std::ops::Range;
use std::{env, thread};

const ONE_SEED: &str = "SIM_SEED";
const MANY_SEEDS: &str = "SIM_SEEDS";

/// Calls `simulate` with each seed below `default_count`, until it panics.
///
/// | Variable | Runs instead |
/// |---|---|
/// | `SIM_SEEDS=10000` | the seeds below 10,000 |
/// | `SIM_SEEDS=5000..10000` | that range |
/// | `SIM_SEED=42` | that seed, printing every event and fault |
pub fn run_seeds(default_count: u64, mut simulate: impl FnMut(u64)) {
    let (one, many) = (env::var(ONE_SEED).ok(), env::var(MANY_SEEDS).ok());
    let Some(seeds) = choose_seeds(one.as_deref(), many.as_deref(), default_count) else {
        panic!("{ONE_SEED} takes a number, and {MANY_SEEDS} a count or a range such as 100..200");
    };
    for seed in seeds {
        let _report = ReportOnPanic(seed);
        simulate(seed);
    }
}

pub fn is_replaying() -> bool {
    env::var_os(ONE_SEED).is_some()
}

/// `None` if a variable cannot be read, or would let a test pass by running nothing.
pub fn choose_seeds(one: Option<&str>, many: Option<&str>, count: u64) -> Option<Range<u64>> {
    let seeds = match (one, many) {
        (Some(seed), _) => seed.parse().ok().and_then(|n: u64| Some(n..n.checked_add(1)?))?,
        (None, Some(many)) => {
            let (first, end) = many.split_once("..").unwrap_or(("0", many));
            first.parse().ok()?..end.parse().ok()?
        }
        (None, None) => 0..count,
    };
    (!seeds.is_empty()).then_some(seeds)
}

struct ReportOnPanic(u64);

impl Drop for ReportOnPanic {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("Seed {0} failed. To replay it, run this test with {ONE_SEED}={0}", self.0);
        }
    }
}
