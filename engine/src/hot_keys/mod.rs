//! Which keys take the most time and traffic, between `HOTKEYS START` and `STOP`.
//!
//! Commands come here only during such a *survey*. Each thread keeps its own tally, and a reader
//! merges them.

mod heaviest;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use heaviest::Heaviest;
use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::conditions::Condition;
use crate::exec::PerThread;
use crate::system::ProcessorTime;
use crate::{Engine, Spec};

/// What `HOTKEYS START` has asked for.
pub struct Request {
    pub by_time: bool,
    pub by_bytes: bool,
    /// How many keys to name.
    pub count: usize,
    pub duration: Option<Duration>,
    /// One command in so many is looked at.
    pub sample_ratio: u32,
    /// None stand for all.
    pub slots: BTreeSet<u16>,
}

/// What commands have taken.
#[derive(Debug, Clone, Copy, Default)]
pub struct Cost {
    pub nanos: u64,
    /// Of requests and replies.
    pub bytes: u64,
}

impl std::ops::AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.nanos += other.nanos;
        self.bytes += other.bytes;
    }
}

/// The cost of the commands that have keys.
#[derive(Debug, Clone, Copy, Default)]
pub struct Totals {
    pub all: Cost,
    /// Those in the chosen slots.
    pub selected: Cost,
    /// Those of them that were looked at.
    pub sampled: Cost,
    /// What keeping the tally has taken.
    pub overhead: Duration,
}

/// A reading of the clock and of the processor time used.
#[derive(Debug, Clone, Copy)]
pub struct Moment {
    pub time: Duration,
    pub processor: ProcessorTime,
}

#[derive(Clone)]
pub struct Survey {
    pub request: Arc<Request>,
    pub start: Moment,
    pub end: Option<Moment>,
}

impl Survey {
    fn deadline(&self) -> Duration {
        self.request.duration.map_or(Duration::MAX, |duration| self.start.time + duration)
    }
}

#[derive(Default)]
struct Tally {
    /// While it runs.
    survey: Option<Survey>,
    totals: Totals,
    by_time: Heaviest,
    by_bytes: Heaviest,
}

pub struct HotKeys {
    /// The latest, until it is reset. Taken before any tally.
    survey: Mutex<Option<Survey>>,
    tallies: PerThread<Mutex<Tally>>,
}

impl HotKeys {
    pub fn new(threads: usize) -> Self {
        Self { survey: Mutex::default(), tallies: PerThread::new(threads, Mutex::default) }
    }

    pub fn totals(&self) -> Totals {
        let mut sum = Totals::default();
        for totals in self.tallies.iter().map(|tally| tally.lock().totals) {
            sum.all += totals.all;
            sum.selected += totals.selected;
            sum.sampled += totals.sampled;
            sum.overhead += totals.overhead;
        }
        sum
    }

    /// The `count` keys that took the most nanoseconds, most first.
    pub fn by_time(&self, count: usize) -> Vec<(Vec<u8>, u64)> {
        self.heaviest(count, |tally| &tally.by_time)
    }

    /// The `count` keys that took the most bytes, most first.
    pub fn by_bytes(&self, count: usize) -> Vec<(Vec<u8>, u64)> {
        self.heaviest(count, |tally| &tally.by_bytes)
    }

    fn heaviest(&self, count: usize, of: fn(&Tally) -> &Heaviest) -> Vec<(Vec<u8>, u64)> {
        let mut sums = BTreeMap::<Vec<u8>, u64>::new();
        for tally in self.tallies.iter().map(Mutex::lock) {
            of(&tally).iter().for_each(|(key, part)| *sums.entry(key.into()).or_default() += part);
        }
        let mut keys: Vec<_> = sums.into_iter().collect();
        keys.sort_by_key(|&(_, weight)| Reverse(weight));
        keys.truncate(count);
        keys
    }
}

impl Engine {
    /// The survey that is running, or else the last one.
    pub(crate) fn hot_keys_survey(&self) -> Option<Survey> {
        self.end_hot_keys_if_due();
        self.hot_keys.survey.lock().clone()
    }

    /// Forgets the last survey, and starts another if there is a `request`.
    pub(crate) fn restart_hot_keys(&self, request: Option<Request>) {
        let mut survey = self.hot_keys.survey.lock();
        *survey = request.map(|it| Survey { request: it.into(), start: self.moment(), end: None });
        for tally in self.hot_keys.tallies.iter() {
            *tally.lock() = Tally { survey: survey.clone(), ..Tally::default() };
        }
        self.conditions.set(Condition::HotKeys, survey.is_some());
    }

    /// Ends the survey, and says whether one was running.
    pub(crate) fn end_hot_keys(&self) -> bool {
        self.end_hot_keys_if_due();
        self.end_hot_keys_if(|_| true)
    }

    pub(crate) fn end_hot_keys_if_due(&self) {
        self.end_hot_keys_if(|survey| survey.deadline() <= self.host.now());
    }

    fn end_hot_keys_if(&self, is_over: impl FnOnce(&Survey) -> bool) -> bool {
        let mut survey = self.hot_keys.survey.lock();
        let Some(survey) = survey.as_mut().filter(|it| it.end.is_none() && is_over(it)) else {
            return false;
        };
        let now = self.moment();
        survey.end = Some(Moment { time: now.time.min(survey.deadline()), ..now });
        self.conditions.set(Condition::HotKeys, false);
        self.hot_keys.tallies.iter().for_each(|tally| tally.lock().survey = None);
        true
    }

    pub(crate) fn moment(&self) -> Moment {
        Moment { time: self.host.now(), processor: ProcessorTime::of_process() }
    }

    /// Shares out among its keys the cost of a command that has run since `started`.
    pub(crate) fn note_hot_keys(
        &self,
        (spec, words): (&Spec, &[&[u8]]),
        started: Duration,
        reply_bytes: usize,
    ) {
        let ended = self.host.now();
        let mut keys = SmallVec::<[&[u8]; 8]>::new();
        spec.for_each_key(words, |key| keys.push(key));
        let Tally { survey, totals, by_time, by_bytes } =
            &mut *self.hot_keys.tallies.local().lock();
        let survey = survey.as_ref().filter(|survey| ended < survey.deadline());
        let (Some(Survey { request, .. }), Some(first)) = (survey, keys.first()) else { return };
        let nanos = ended.saturating_sub(started).as_nanos() as u64;
        let cost = Cost { nanos, bytes: (request_bytes(words) + reply_bytes) as u64 };
        totals.all += cost;
        if !request.slots.is_empty() && !request.slots.contains(&resp_proto::key_slot(first)) {
            return;
        }
        totals.selected += cost;
        if fastrand::u32(..request.sample_ratio) > 0 {
            return;
        }
        totals.sampled += cost;
        let share = |total: u64| total / keys.len() as u64;
        if request.by_time {
            keys.iter().for_each(|key| by_time.add(key, share(cost.nanos)));
        }
        if request.by_bytes {
            keys.iter().for_each(|key| by_bytes.add(key, share(cost.bytes)));
        }
        totals.overhead += self.host.now().saturating_sub(ended);
    }
}

/// The length of a command as clients send it.
fn request_bytes(words: &[&[u8]]) -> usize {
    let header = |len: usize| len.max(1).ilog10() as usize + "$0\r\n".len();
    header(words.len()) + words.iter().map(|it| header(it.len()) + it.len() + 2).sum::<usize>()
}
