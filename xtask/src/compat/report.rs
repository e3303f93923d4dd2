//! Compares our verdicts with Redis's, and prints the differences and the counts.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use super::known;
use super::unit::{Group, Unit};
use super::verdict::Verdict;
use crate::bench::Table;

#[derive(Default)]
pub struct Report {
    units: BTreeMap<Unit, Counts>,
    left_out_by_reason: BTreeMap<(Group, &'static str), usize>,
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
    pub fn add(&mut self, unit: &Unit, redis: &[Verdict], ours: &[Verdict]) {
        let passed_by_redis = redis.iter().filter(|verdict| verdict.is_pass());
        let mut counts =
            Counts { redis_passes: passed_by_redis.clone().count(), ..Counts::default() };
        let our_trouble = ours.iter().filter(|verdict| {
            verdict.is_between_tests() && redis.iter().all(|other| other.test != verdict.test)
        });
        for verdict in our_trouble.chain(passed_by_redis) {
            let our_verdict = ours.iter().find(|ours| ours.test == verdict.test);
            let reason = known::reason(&unit.name, verdict);
            match (our_verdict.map(|ours| ours.failure.as_deref()), reason) {
                (Some(None), _) => counts.both_pass += 1,
                (None, Some(reason)) => {
                    counts.left_out += 1;
                    *self.left_out_by_reason.entry((unit.group, reason)).or_default() += 1;
                }
                (Some(_), Some(_)) if verdict.is_between_tests() => {}
                (failure, _) => {
                    counts.unexplained += 1;
                    let failure = failure.flatten().unwrap_or("not reached");
                    println!("{}: {}\n    {failure}", unit.name, verdict.test);
                }
            }
        }
        self.units.insert(unit.clone(), counts);
    }

    /// Prints the counts. Fails if a difference is unexplained.
    pub fn finish(self) -> Result<()> {
        let headings = ["Unit", "Redis passes", "Both pass", "Left out", "Unexplained"];
        let mut table = Table::new("Tests by unit", headings);
        let mut push = |name, row: [usize; 4]| {
            table.push([name].into_iter().chain(row.map(|count| count.to_string())));
        };
        let mut totals = BTreeMap::<Group, [usize; 4]>::new();
        for (unit, Counts { redis_passes, both_pass, left_out, unexplained }) in self.units {
            let row = [redis_passes, both_pass, left_out, unexplained];
            let total = totals.entry(unit.group).or_default();
            *total = std::array::from_fn(|column| total[column] + row[column]);
            push(unit.name, row);
        }
        totals.iter().for_each(|(group, &total)| push(format!("All of {}", group.name()), total));
        println!("\n{table}");
        let mut table = Table::new("Left out", ["Group", "Why", "Tests"]);
        for ((group, reason), count) in self.left_out_by_reason {
            table.push([group.name().into(), reason.into(), count.to_string()]);
        }
        if !table.is_empty() {
            println!("{table}");
        }
        let unexplained: usize = totals.values().map(|&[.., unexplained]| unexplained).sum();
        ensure!(!totals.is_empty(), "Redis passes no test of these units");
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
        let unit = Unit { group: Group::External, name: "unit/x".into() };
        report.add(&unit, &redis, &ours);
        let counts = Counts { redis_passes: 4, both_pass: 1, left_out: 1, unexplained: 3 };
        assert_eq!(report.units[&unit], counts);
        assert!(report.finish().is_err());
    }
}
