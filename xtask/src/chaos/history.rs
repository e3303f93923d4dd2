//! What the clients were told, and whether it was true. Times count from the start of the run.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::ops::Range;
use std::time::Duration;

use anyhow::{Result, ensure};

/// Longer than a failover, so that a lock which one loses is still held when it is granted again.
pub const LOCK_LIFE: Duration = Duration::from_secs(10);
/// Servers round their clocks, and read them a little before they use them.
const CLOCK_SLACK: Duration = Duration::from_millis(100);
/// A shorter time between two writes to a list may be only the clients' pace.
const SHORTEST_OUTAGE: Duration = Duration::from_millis(750);
const SHOWN_EXAMPLES: usize = 3;

#[derive(Default)]
pub struct History {
    pub writes: Vec<Write>,
    pub grants: Vec<Grant>,
    /// From the first fault of each round until its servers are back and its network is whole.
    pub faults: Vec<Range<Duration>>,
    pub length: Duration,
}

/// An `RPUSH` of a number that no other has.
pub struct Write {
    pub list: usize,
    pub id: u64,
    pub sent: Duration,
    pub ended: Duration,
    pub outcome: Outcome,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Acknowledged { length: i64 },
    Unknown,
}

/// A `SET NX PX` that succeeded, at some moment between two times. Nobody releases a lock.
pub struct Grant {
    pub lock: String,
    pub sent: Duration,
    pub answered: Duration,
}

impl History {
    pub fn merge(&mut self, other: Self) {
        self.writes.extend(other.writes);
        self.grants.extend(other.grants);
    }
}

impl fmt::Display for Write {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { list, id, sent, ended, outcome } = self;
        write!(f, "{sent:.3?} to {ended:.3?}: {id} onto list {list}, {outcome:?}")
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3?} to {:.3?}: {} granted", self.sent, self.answered, self.lock)
    }
}

impl fmt::Display for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.writes.iter().try_for_each(|write| writeln!(f, "{write}"))?;
        self.grants.iter().try_for_each(|grant| writeln!(f, "{grant}"))
    }
}

/// Each list describes the cases of one broken promise.
#[derive(Default)]
pub struct Report {
    acknowledged: usize,
    unknown: usize,
    unknown_applied: usize,
    granted: usize,
    lost: Vec<String>,
    duplicated: Vec<String>,
    /// Not at the place in the list that the reply gave.
    misplaced: Vec<String>,
    /// In a list, although refused or never sent.
    unexplained: Vec<String>,
    granted_twice: Vec<String>,
    /// For how long some list took no write that lasted.
    unavailable: Duration,
    longest_outage: Duration,
    under_faults: Duration,
    /// How much of the calm after each round was unavailable, the least first, and when it began.
    recoveries: Vec<(Duration, Duration)>,
    length: Duration,
}

impl Report {
    /// `lists` is what the group holds in the end.
    pub fn new(history: &History, lists: &[Vec<u64>]) -> Self {
        let mut report = Self { length: history.length, ..Self::default() };
        let served = report.check_writes(&history.writes, lists);
        let outages = report.measure_outages(served);
        report.measure_recoveries(&outages, &history.faults);
        report.check_locks(&history.grants);
        report
    }

    pub fn verdict(&self) -> Result<()> {
        let broken = self.breaches().into_iter().filter(|(_, cases)| !cases.is_empty());
        let lines = Vec::from_iter(broken.map(|(name, cases)| {
            let examples = cases[..cases.len().min(SHOWN_EXAMPLES)].join("\n  ");
            format!("{name}: {}, starting with\n  {examples}", cases.len())
        }));
        ensure!(lines.is_empty(), "{}", lines.join("\n"));
        ensure!(self.acknowledged > 0 && self.granted > 0, "too little succeeded to judge by");
        Ok(())
    }

    fn breaches(&self) -> [(&str, &[String]); 5] {
        [
            ("Writes lost", &self.lost),
            ("Writes duplicated", &self.duplicated),
            ("Writes out of place", &self.misplaced),
            ("Writes applied though refused", &self.unexplained),
            ("Locks granted twice", &self.granted_twice),
        ]
    }

    /// Gives, for each list, when the writes that lasted were acknowledged.
    fn check_writes(&mut self, writes: &[Write], lists: &[Vec<u64>]) -> Vec<Vec<Duration>> {
        let mut places = BTreeMap::<_, Vec<i64>>::new();
        for (list, ids) in lists.iter().enumerate() {
            ids.iter()
                .zip(1..)
                .for_each(|(id, at)| places.entry((list, *id)).or_default().push(at));
        }
        let mut served = vec![Vec::new(); lists.len()];
        let mut writes = Vec::from_iter(writes);
        writes.sort_by_key(|write| write.ended);
        for write in writes {
            let places = places.remove(&(write.list, write.id)).unwrap_or_default();
            let describe = || format!("{write}, found at {places:?}");
            if places.len() > 1 {
                self.duplicated.push(describe());
            }
            let Outcome::Acknowledged { length } = write.outcome else {
                self.unknown += 1;
                self.unknown_applied += usize::from(!places.is_empty());
                continue;
            };
            self.acknowledged += 1;
            if places.is_empty() {
                self.lost.push(describe());
            } else if places.contains(&length) {
                served[write.list].push(write.ended);
            } else {
                self.misplaced.push(describe());
            }
        }
        self.unexplained.extend(places.keys().map(|(list, id)| format!("{id} in list {list}")));
        served
    }

    /// Gives them in order, and without overlaps.
    fn measure_outages(&mut self, served: Vec<Vec<Duration>>) -> Vec<Range<Duration>> {
        let mut outages = Vec::new();
        for times in served {
            let times = [&[Duration::ZERO], &times[..], &[self.length]].concat();
            let gaps = times.windows(2).map(|pair| (pair[0], pair[1]));
            outages.extend(gaps.filter(|(start, end)| *end >= *start + SHORTEST_OUTAGE));
        }
        outages.sort();
        let (mut counted_to, mut parts) = (Duration::ZERO, Vec::new());
        for (start, end) in outages {
            self.longest_outage = self.longest_outage.max(end - start);
            self.unavailable += end.saturating_sub(start.max(counted_to));
            parts.push(start.max(counted_to)..end);
            counted_to = counted_to.max(end);
        }
        parts
    }

    fn measure_recoveries(&mut self, outages: &[Range<Duration>], faults: &[Range<Duration>]) {
        for (index, fault) in faults.iter().enumerate() {
            let next = faults.get(index + 1).map_or(self.length, |next| next.start);
            let overlap =
                |it: &Range<Duration>| it.end.min(next).saturating_sub(it.start.max(fault.end));
            self.recoveries.push((outages.iter().map(overlap).sum(), fault.end));
            self.under_faults += fault.end - fault.start;
        }
        self.recoveries.sort();
    }

    /// Two grants clash if, whenever each took effect, neither can have run out before the other.
    fn check_locks(&mut self, grants: &[Grant]) {
        self.granted = grants.len();
        let mut grants = Vec::from_iter(grants);
        grants.sort_by_key(|grant| grant.answered);
        let mut earlier = HashMap::<_, Vec<&Grant>>::new();
        for grant in grants {
            let earlier = earlier.entry(&grant.lock).or_default();
            let clashes =
                |it: &&&Grant| grant.answered + CLOCK_SLACK < it.sent.min(grant.sent) + LOCK_LIFE;
            if let Some(holder) = earlier.iter().find(clashes) {
                self.granted_twice.push(format!("{holder}; {grant}"));
            }
            earlier.push(grant);
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut row = |name: &str, value: String| writeln!(f, "{name:<31}{value}");
        row("Writes acknowledged", self.acknowledged.to_string())?;
        let unknown = format!("{} ({} applied)", self.unknown, self.unknown_applied);
        row("Writes of unknown outcome", unknown)?;
        row("Locks granted", self.granted.to_string())?;
        for (name, cases) in self.breaches() {
            row(name, cases.len().to_string())?;
        }
        let [total, length, longest] =
            [self.unavailable, self.length, self.longest_outage].map(|it| it.as_secs_f64());
        let (faulty, rounds) = (self.under_faults.as_secs_f64(), self.recoveries.len());
        row("Under faults", format!("{faulty:.1} s, in {rounds} rounds"))?;
        row(
            "Unavailable",
            format!("{total:.1} s of {length:.1} s (at most {longest:.1} s at a time)"),
        )?;
        let Some(&(most, at)) = self.recoveries.last() else { return Ok(()) };
        let sum = self.recoveries.iter().map(|it| it.0).sum();
        let [sum, median, most, at] =
            [sum, self.recoveries[rounds / 2].0, most, at].map(|it| it.as_secs_f64());
        row(
            "Of that, with faults mended",
            format!(
                "{sum:.1} s (median {median:.1} s a round, at most {most:.1} s from {at:.1} s)"
            ),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn ms(millis: u64) -> Duration {
        Duration::from_millis(millis)
    }

    fn acknowledged(list: usize, id: u64, length: i64, at: u64) -> Write {
        Write { list, id, sent: ms(at), ended: ms(at), outcome: Outcome::Acknowledged { length } }
    }

    fn grant(lock: &str, sent: u64, answered: u64) -> Grant {
        Grant { lock: lock.into(), sent: ms(sent), answered: ms(answered) }
    }

    /// The breaches, where 1 and 2 were acknowledged in that order, and 3 got no reply.
    fn breaches(list: &[u64], grants: Vec<Grant>) -> Vec<String> {
        let unknown = Write { outcome: Outcome::Unknown, ..acknowledged(0, 3, 0, 30) };
        let writes = vec![acknowledged(0, 1, 1, 10), acknowledged(0, 2, 2, 20), unknown];
        let report = Report::new(
            &History { writes, grants, faults: Vec::new(), length: ms(40) },
            &[list.into()],
        );
        let broken = report.breaches().into_iter().filter(|(_, cases)| !cases.is_empty());
        let found = Vec::from_iter(broken.map(|(name, cases)| format!("{name} {}", cases.len())));
        assert_eq!(report.verdict().is_ok(), found.is_empty());
        found
    }

    #[test]
    fn lists_must_hold_what_was_acknowledged_once_and_in_place() {
        let cases: [(&[u64], &[&str]); 9] = [
            (&[1, 2], &[]),
            (&[1, 2, 3], &[]),
            (&[1], &["Writes lost 1"]),
            (&[], &["Writes lost 2"]),
            (&[1, 2, 2], &["Writes duplicated 1"]),
            (&[1, 2, 3, 3], &["Writes duplicated 1"]),
            (&[2, 1], &["Writes out of place 2"]),
            (&[1, 3, 2], &["Writes out of place 1"]),
            (&[1, 2, 4], &["Writes applied though refused 1"]),
        ];
        for (list, expected) in cases {
            assert_eq!(breaches(list, vec![grant("a", 0, 1)]), expected, "{list:?}");
        }
    }

    #[test]
    fn a_lock_is_granted_twice_only_if_no_timing_explains_it() {
        let clash = |first, second| !breaches(&[1, 2], vec![second, first]).is_empty();
        assert!(clash(grant("a", 0, 1), grant("a", 0, 1)));
        assert!(clash(grant("a", 0, 1), grant("a", 9_000, 9_800)));
        assert!(clash(grant("a", 4_000, 4_001), grant("a", 0, 9_000)));
        assert!(!clash(grant("a", 0, 1), grant("b", 5, 6)));
        assert!(!clash(grant("a", 0, 1), grant("a", 10_000, 10_001)));
        // The second may have been slow to arrive, or the first one's reply.
        assert!(!clash(grant("a", 0, 1), grant("a", 9_000, 10_001)));
        assert!(!clash(grant("a", 0, 10_500), grant("a", 10_100, 10_101)));
    }

    #[test]
    fn a_run_in_which_nothing_succeeded_fails() {
        assert!(Report::new(&History::default(), &[vec![]]).verdict().is_err());
    }

    #[test]
    fn outages_overlap_across_lists_and_a_lost_write_does_not_end_one() {
        let writes = vec![
            acknowledged(0, 1, 1, 500),
            acknowledged(0, 2, 2, 1_500),
            acknowledged(0, 3, 2, 3_500),
            acknowledged(1, 4, 1, 500),
            acknowledged(1, 5, 2, 1_000),
            acknowledged(1, 6, 3, 3_800),
        ];
        let faults = vec![ms(0)..ms(2_000), ms(2_500)..ms(4_000)];
        let history = History { writes, grants: Vec::new(), faults, length: ms(4_000) };
        let report = Report::new(&history, &[vec![1, 3], vec![4, 5, 6]]);
        assert_eq!((report.unavailable, report.longest_outage), (ms(3_300), ms(3_000)));
        assert_eq!(report.recoveries, [(ms(0), ms(4_000)), (ms(500), ms(2_000))]);
    }
}
