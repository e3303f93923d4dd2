//! Whether an operation costs more when there is ten times as much of something.
//!
//! The cost is the server's CPU time, so other work on the machine matters little. A step that must
//! touch all N things counts each as an operation, so every ratio should be near 1, and 10 shows a
//! quadratic job.

mod clients;
mod data;
mod job;
mod slots;

use anyhow::{Context, Result};

use super::Options;
use super::host::Rig;
use super::table::{Table, verdict};
use job::{Cost, Job};

const FACTOR: usize = 10;
/// Outgrowing a cache can triple a cost that is constant in steps.
const HIGHEST_TIME_RATIO: f64 = 4.0;
/// A table that doubles may be full at one size and half empty at the other.
const HIGHEST_MEMORY_RATIO: f64 = 2.0;
/// In any step, the threads' spare buffers may come or go.
const STRAY_BYTES: f64 = 1e6;
/// Growth from nothing to less than this is rounding.
const LEAST_BYTES: f64 = 32.0;
const MOST_ROUNDS: usize = 3;

/// What there are N of, the smaller N, and the steps.
struct Scenario(&'static str, usize, fn(&mut Job<'_>) -> Result<()>);

pub fn measure(rig: &Rig, options: &Options) -> Result<Vec<Table>> {
    let caption = "The server's CPU time in µs, and the bytes of `used_memory` that it keeps, for \
                   each operation at sizes N and 10N. `%` runs from 1 to N, and `<...>` is repeated \
                   N times.";
    let headings = ["Growth", "N", "µs", "µs at 10N", "Ratio", "B", "B at 10N", "Target"];
    let mut table = Table::new(caption, headings);
    let all = [data::SCENARIOS, clients::SCENARIOS, slots::SCENARIOS].into_iter().flatten();
    for &Scenario(name, size, steps) in all.filter(|it| options.filter.selects("growth", it.0)) {
        eprintln!("{name}");
        let costs = |size| {
            let rounds = (0..options.rounds.get().min(MOST_ROUNDS))
                .map(|_| Job::run(rig, size, steps).with_context(|| format!("with {size} {name}")));
            rounds.collect::<Result<_>>().map(lowest)
        };
        for (small, large) in costs(size)?.iter().zip(&costs(size * FACTOR)?) {
            let [at_small, at_large] = [small, large].map(|it| it.bytes.max(0.0));
            table.push([
                format!("{name}: {}", small.step),
                size.to_string(),
                format!("{:.2}", small.micros),
                format!("{:.2}", large.micros),
                format!("{:.1}", large.micros / small.micros),
                format!("{at_small:.0}"),
                format!("{at_large:.0}"),
                verdict("flat", is_flat(small, large)),
            ]);
        }
    }
    Ok(vec![table])
}

/// Each step's quickest round. Whatever else runs can only add to a cost.
fn lowest(rounds: Vec<Vec<Cost>>) -> Vec<Cost> {
    let quicker = |(a, b): (Cost, Cost)| if a.micros <= b.micros { a } else { b };
    let merge = |a: Vec<_>, b| a.into_iter().zip(b).map(quicker).collect();
    rounds.into_iter().reduce(merge).unwrap_or_default()
}

fn is_flat(small: &Cost, large: &Cost) -> bool {
    let kept_bytes = large.bytes - STRAY_BYTES / large.operations as f64;
    large.micros <= small.micros * HIGHEST_TIME_RATIO
        && kept_bytes <= small.bytes.max(LEAST_BYTES) * HIGHEST_MEMORY_RATIO
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cost_that_follows_the_size_misses_the_target() {
        let cost = |micros, bytes| Cost { step: String::new(), operations: 10_000, micros, bytes };
        assert!(is_flat(&cost(1.0, 100.0), &cost(1.5, 120.0)));
        assert!(is_flat(&cost(1.0, -100.0), &cost(1.0, 3.0)));
        assert!(!is_flat(&cost(1.0, 100.0), &cost(9.0, 100.0)));
        assert!(!is_flat(&cost(1.0, 100.0), &cost(1.0, 900.0)));
    }
}
