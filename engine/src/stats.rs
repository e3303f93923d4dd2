//! The counts behind `INFO`. Each thread adds to its own, and a reader sums them.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use store_core::Reclaimer;

use crate::exec::PerThread;
use crate::latency::{Bucket, Histogram, Spikes};
use crate::{CmdError, Host};

/// Errors with further codes count as `ERR`.
const MAX_ERROR_CODES: usize = 128;

/// Something that is counted. Those that [a run](RunCounts) can add to come first.
#[derive(Debug, Clone, Copy)]
pub enum Count {
    Hits,
    Misses,
    Changes,
    ExpiredKeys,
    ExpiredKeysActive,
    ExpiredFields,
    ExpiredFieldsActive,
    EvictedKeys,
    OverLimitMillis,
    EvictedScripts,
    DeniedCommands,
    DeniedKeys,
    DeniedChannels,
    DeniedCertificates,
    AuthFailures,
    Reads,
    InputBytes,

    Writes,
    OutputBytes,
    Saves,
    AofRewrites,
    ExpiryMicros,
    ExpiryOverruns,
    EvictedClients,
    DefragHits,
    DefragMisses,
    DefragKeyHits,
    DefragKeyMisses,
    DefragMillis,
    ConnectionsReceived,
    ConnectionsRejected,
    ReplicationInputBytes,
    ReplicationOutputBytes,
    FullSyncs,
    PartialSyncs,
    RefusedPartialSyncs,
    InputLimitDisconnections,
    OutputLimitDisconnections,
}

/// The first `N` kinds of [`Count`], and by default all.
#[derive(Debug, Clone, Copy)]
pub struct Counts<const N: usize = { Count::OutputLimitDisconnections as usize + 1 }>([u64; N]);

/// What a run gathers by itself. These are added up after every lap, so they are few.
pub type RunCounts = Counts<{ Count::InputBytes as usize + 1 }>;

impl<const N: usize> Default for Counts<N> {
    #[inline]
    fn default() -> Self {
        Self([0; N])
    }
}

impl<const N: usize> Index<Count> for Counts<N> {
    type Output = u64;

    #[inline]
    fn index(&self, count: Count) -> &u64 {
        &self.0[count as usize]
    }
}

impl<const N: usize> IndexMut<Count> for Counts<N> {
    #[inline]
    fn index_mut(&mut self, count: Count) -> &mut u64 {
        &mut self.0[count as usize]
    }
}

impl Counts {
    #[inline]
    pub fn add<const N: usize>(&mut self, other: &Counts<N>) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, term)| *sum += term);
    }

    /// The bytes that came and went, for clients and for replication together.
    pub fn network_bytes(&self) -> (u64, u64) {
        let input = self[Count::InputBytes] + self[Count::ReplicationInputBytes];
        (input, self[Count::OutputBytes] + self[Count::ReplicationOutputBytes])
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub struct CommandStats {
    pub calls: u64,
    pub nanos: u64,
    /// Refused before they ran; these are not among the calls.
    pub rejected: u64,
    pub failed: u64,
    pub slow: SlowCalls,
}

/// The calls that went into the slow log.
#[derive(Debug, Clone, Copy, Default)]
pub struct SlowCalls {
    pub count: u64,
    pub total: Duration,
    pub longest: Duration,
}

impl SlowCalls {
    pub fn add(&mut self, elapsed: Duration) {
        self.merge(Self { count: 1, total: elapsed, longest: elapsed });
    }

    pub fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.total += other.total;
        self.longest = self.longest.max(other.longest);
    }
}

#[derive(Debug, Clone, Default)]
pub struct Tally {
    pub counts: Counts,
    /// By command id.
    pub commands: Vec<CommandStats>,
    /// By command id. [`Stats::total`] leaves them out.
    histograms: Vec<Histogram>,
    /// By error code.
    pub errors: BTreeMap<Vec<u8>, u64>,
}

impl Tally {
    /// Counts a call of the command with that id, in its histogram too if a `bucket` is given.
    #[inline(always)]
    pub fn count_call(&mut self, command: usize, nanos: u64, bucket: Option<Bucket>) {
        let stats = &mut self.commands[command];
        stats.calls += 1;
        stats.nanos += nanos;
        if let Some(bucket) = bucket {
            self.histograms[command].count(bucket);
        }
    }

    /// The commands that have run.
    pub fn calls(&self) -> u64 {
        self.commands.iter().map(|command| command.calls).sum()
    }
}

/// How this run of the server began.
pub struct Start {
    /// Since the Unix epoch.
    pub time: Duration,
    /// Forty hex digits, by which clients notice a restart.
    pub run_id: String,
    pub used_memory: usize,
}

impl Start {
    pub fn now(host: &dyn Host) -> Self {
        let run_id = (0..40).map(|_| fastrand::digit(16)).collect();
        Self { time: host.now(), run_id, used_memory: host.used_memory() }
    }
}

/// Amounts of work: totals, or so much a second.
#[derive(Debug, Clone, Copy, Default)]
pub struct Traffic {
    pub commands: f64,
    pub input_bytes: f64,
    pub output_bytes: f64,
    /// The parts of those that are for replication.
    pub replication_input_bytes: f64,
    pub replication_output_bytes: f64,
}

/// The most memory that was seen in use, and when.
#[derive(Debug, Clone, Copy, Default)]
pub struct Peak {
    pub bytes: usize,
    pub time: Duration,
}

#[derive(Default)]
struct Sample {
    time: Option<Duration>,
    totals: Traffic,
    /// Since the sample before.
    rates: Traffic,
}

pub struct Stats {
    pub spikes: Spikes,
    tallies: PerThread<Mutex<Tally>>,
    /// Taken before any tally.
    last_sample: Mutex<Sample>,
    peak: Mutex<Peak>,
    freed_before_reset: AtomicUsize,
}

impl Stats {
    pub fn new(threads: usize, commands: usize) -> Self {
        let empty = Tally {
            commands: vec![CommandStats::default(); commands],
            histograms: vec![Histogram::default(); commands],
            ..Tally::default()
        };
        Self {
            spikes: Spikes::default(),
            tallies: PerThread::new(threads, || Mutex::new(empty.clone())),
            last_sample: Mutex::default(),
            peak: Mutex::default(),
            freed_before_reset: AtomicUsize::new(0),
        }
    }

    /// This thread's tally. Take no other lock while holding it.
    #[inline]
    pub fn local(&self) -> MutexGuard<'_, Tally> {
        self.tallies.local().lock()
    }

    /// Counts an error reply, and the failure or else the refusal of the command with that id.
    #[cold]
    pub fn count_error(&self, error: &CmdError, command: Option<usize>, has_run: bool) {
        let mut tally = self.local();
        // Scripts can invent codes without end.
        let has_room =
            tally.errors.len() < MAX_ERROR_CODES || tally.errors.contains_key(error.code());
        let code = if has_room { error.code() } else { b"ERR" };
        *tally.errors.entry(code.to_vec()).or_default() += 1;
        if let Some(command) = command {
            let stats = &mut tally.commands[command];
            *if has_run { &mut stats.failed } else { &mut stats.rejected } += 1;
        }
    }

    pub fn count(&self, count: Count) -> u64 {
        self.tallies.iter().map(|tally| tally.lock().counts[count]).sum()
    }

    pub fn total(&self) -> Tally {
        let mut total = Tally::default();
        for tally in self.tallies.iter().map(Mutex::lock) {
            total.counts.add(&tally.counts);
            total.commands.resize(tally.commands.len(), CommandStats::default());
            for (sum, term) in total.commands.iter_mut().zip(&tally.commands) {
                sum.calls += term.calls;
                sum.nanos += term.nanos;
                sum.rejected += term.rejected;
                sum.failed += term.failed;
                sum.slow.merge(term.slow);
            }
            for (code, count) in &tally.errors {
                *total.errors.entry(code.clone()).or_default() += count;
            }
        }
        total
    }

    /// The histogram of each command that has one, by its id.
    pub fn histograms(&self) -> BTreeMap<usize, Histogram> {
        let mut sums = BTreeMap::<usize, Histogram>::new();
        for tally in self.tallies.iter().map(Mutex::lock) {
            for (id, term) in tally.histograms.iter().enumerate().filter(|it| it.1.total() > 0) {
                sums.entry(id).or_default().add(term);
            }
        }
        sums
    }

    /// Works out the rates since the last call, or since the start.
    pub fn sample_rates(&self, now: Duration, start: &Start) {
        let mut last = self.last_sample.lock();
        let total = self.total();
        let (input_bytes, output_bytes) = total.counts.network_bytes();
        let totals = Traffic {
            commands: total.calls() as f64,
            input_bytes: input_bytes as f64,
            output_bytes: output_bytes as f64,
            replication_input_bytes: total.counts[Count::ReplicationInputBytes] as f64,
            replication_output_bytes: total.counts[Count::ReplicationOutputBytes] as f64,
        };
        // A clock that stood still or was set back measures nothing.
        let seconds = now.saturating_sub(last.time.unwrap_or(start.time)).as_secs_f64();
        if seconds > 0.0 {
            let before = last.totals;
            let rate = |of: fn(&Traffic) -> f64| (of(&totals) - of(&before)) / seconds;
            last.rates = Traffic {
                commands: rate(|it| it.commands),
                input_bytes: rate(|it| it.input_bytes),
                output_bytes: rate(|it| it.output_bytes),
                replication_input_bytes: rate(|it| it.replication_input_bytes),
                replication_output_bytes: rate(|it| it.replication_output_bytes),
            };
        }
        (last.time, last.totals) = (Some(now), totals);
    }

    /// The work a second between the last two samples.
    pub fn rates(&self) -> Traffic {
        self.last_sample.lock().rates
    }

    /// Takes a reading of the memory in use, and gives the highest so far.
    pub fn note_memory(&self, bytes: usize, time: Duration) -> Peak {
        let mut peak = self.peak.lock();
        if bytes > peak.bytes {
            *peak = Peak { bytes, time };
        }
        *peak
    }

    /// How many values have been freed in the background since the last reset.
    pub fn freed(&self, reclaimer: &Reclaimer) -> usize {
        let before = self.freed_before_reset.load(Ordering::Acquire);
        reclaimer.freed() - before
    }

    /// What `CONFIG RESETSTAT` does. As in Redis, the memory peak, the failed logins and the
    /// changes since the last save stay.
    pub fn reset(&self, reclaimer: &Reclaimer) {
        self.freed_before_reset.store(reclaimer.freed(), Ordering::Release);
        let mut last = self.last_sample.lock();
        *last = Sample { time: last.time, ..Sample::default() };
        for mut tally in self.tallies.iter().map(Mutex::lock) {
            let old = std::mem::take(&mut tally.counts);
            for kept in [Count::Changes, Count::AuthFailures] {
                tally.counts[kept] = old[kept];
            }
            tally.commands.fill(CommandStats::default());
            tally.histograms.fill(Histogram::default());
            tally.errors.clear();
        }
    }
}
