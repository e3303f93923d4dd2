//! The counts behind `INFO`. Each thread adds to its own, and a reader sums them.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};

use crate::exec::PerThread;
use parking_lot::{Mutex, MutexGuard};

/// Something that is counted.
#[derive(Debug, Clone, Copy)]
pub enum Count {
    Hits,
    Misses,
    Changes,
    ExpiredKeys,
    ExpiredKeysActive,
    ConnectionsReceived,
    ConnectionsRejected,
    InputBytes,
    OutputBytes,
    InputLimitDisconnections,
    OutputLimitDisconnections,
    AuthFailures,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Counts([u64; Count::AuthFailures as usize + 1]);

impl Index<Count> for Counts {
    type Output = u64;

    #[inline]
    fn index(&self, count: Count) -> &u64 {
        &self.0[count as usize]
    }
}

impl IndexMut<Count> for Counts {
    #[inline]
    fn index_mut(&mut self, count: Count) -> &mut u64 {
        &mut self.0[count as usize]
    }
}

impl Counts {
    #[inline]
    pub fn add(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, term)| *sum += term);
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub struct CommandStats {
    pub calls: u64,
    pub nanos: u64,
    /// Refused before they ran; these are not among the calls.
    pub rejected: u64,
    pub failed: u64,
}

#[derive(Debug, Clone, Default)]
pub struct Tally {
    pub counts: Counts,
    /// By command id.
    pub commands: Vec<CommandStats>,
    /// By error code.
    pub errors: BTreeMap<Vec<u8>, u64>,
}

pub struct Stats(PerThread<Mutex<Tally>>);

impl Stats {
    pub fn new(threads: usize, commands: usize) -> Self {
        let empty = Tally { commands: vec![CommandStats::default(); commands], ..Tally::default() };
        Self(PerThread::new(threads, || Mutex::new(empty.clone())))
    }

    /// This thread's tally. Take no other lock while holding it.
    #[inline]
    pub fn local(&self) -> MutexGuard<'_, Tally> {
        self.0.local().lock()
    }

    pub fn total(&self) -> Tally {
        let mut total = Tally::default();
        for tally in self.0.iter().map(Mutex::lock) {
            total.counts.add(&tally.counts);
            total.commands.resize(tally.commands.len(), CommandStats::default());
            for (sum, term) in total.commands.iter_mut().zip(&tally.commands) {
                sum.calls += term.calls;
                sum.nanos += term.nanos;
                sum.rejected += term.rejected;
                sum.failed += term.failed;
            }
            for (code, count) in &tally.errors {
                *total.errors.entry(code.clone()).or_default() += count;
            }
        }
        total
    }

    /// What `CONFIG RESETSTAT` does. Changes since the last save are state, and stay.
    pub fn reset(&self) {
        for mut tally in self.0.iter().map(Mutex::lock) {
            let changes = std::mem::take(&mut tally.counts)[Count::Changes];
            tally.counts[Count::Changes] = changes;
            tally.commands.fill(CommandStats::default());
            tally.errors.clear();
        }
    }
}
