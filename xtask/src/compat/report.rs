//! Compares our verdicts with Redis's, and prints the differences and the counts.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use super::known;
use super::verdict::Verdict;
use crate::bench::Table;

#[derive(Default)]
pub struct Report {
    units: Vec<(String, Counts)>,
    left_out_by_reason: BTreeMap<&'static str, usize>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
struct Counts {
    redis_passes: usize,
    both_pass: usize,
    left_out: usize,
    /// The rest of what Redis passes, and trouble between tests that Redis does not have.
    unexplained: usize,
}

impl Report {
    /// Counts a unit, and prints its unexplained differences.
    pub fn add(&mut self, unit: &str, redis: &[Verdict], ours: &[Verdict]) {
        let passed_by_redis = redis.iter().filter(|verdict| verdict.is_pass());
        let mut counts =
            Counts { redis_passes: passed_by_redis.clone().count(), ..Counts::default() };
        let our_trouble = ours.iter().filter(|verdict| {
            verdict.is_between_tests() && redis.iter().all(|other| other.test != verdict.test)
        });
        for verdict in our_trouble.chain(passed_by_redis) {
            if let Some(reason) = known::reason(unit, verdict) {
                // Trouble between tests is not among the tests that Redis passes.
                counts.left_out += usize::from(verdict.is_pass());
                *self.left_out_by_reason.entry(reason).or_default() +=
                    usize::from(verdict.is_pass());
                continue;
            }
            let our_verdict = ours.iter().find(|ours| ours.test == verdict.test);
            match our_verdict.map_or(Some("not reached"), |ours| ours.failure.as_deref()) {
                None => counts.both_pass += 1,
                Some(failure) => {
                    counts.unexplained += 1;
                    println!("{unit}: {}\n    {failure}", verdict.test);
                }
            }
        }
        self.units.push((unit.into(), counts));
    }

    /// Prints the counts. Fails if a difference is unexplained.
    pub fn finish(self) -> Result<()> {
        let headings = ["Unit", "Redis passes", "Both pass", "Left out", "Unexplained"];
        let (mut table, mut totals) = (Table::new("Tests by unit", headings), [0; 4]);
        for (unit, Counts { redis_passes, both_pass, left_out, unexplained }) in self.units {
            let row = [redis_passes, both_pass, left_out, unexplained];
            totals = std::array::from_fn(|column| totals[column] + row[column]);
            table.push([unit].into_iter().chain(row.map(|count| count.to_string())));
        }
        table.push(["All".into()].into_iter().chain(totals.map(|count| count.to_string())));
        println!("\n{table}");
        let mut table = Table::new("Left out", ["Why", "Tests"]);
        for (reason, count) in self.left_out_by_reason {
            table.push([reason.into(), count.to_string()]);
        }
        if !table.is_empty() {
            println!("{table}");
        }
        let [redis_passes, .., unexplained] = totals;
        ensure!(redis_passes > 0, "Redis passes no test of these units as an external server");
        ensure!(unexplained == 0, "{unexplained} differences are unexplained");
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_pass_on_both_servers_counts_as_one() {
        let verdicts = |text: &str| -> Vec<_> {
            text.replace('|', "\t").split(';').map(Verdict::from_line).collect()
        };
        let redis = verdicts("a|x;b|x;unreached|x;very long nested loops|x;d|x|no;(both)||no");
        let ours = verdicts("a|x;b|x|no;d|x;(both)||no;(only ours)||no");
        let mut report = Report::default();
        report.add("unit", &redis, &ours);
        let counts = Counts { redis_passes: 4, both_pass: 1, left_out: 1, unexplained: 3 };
        assert_eq!(report.units[0].1, counts);
        assert!(report.finish().is_err());
    }
}
