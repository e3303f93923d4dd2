//! One snapshot runs at a time, and whoever else wants one waits on their own thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::Image;
use crate::Engine;
use crate::conditions::Condition;

#[derive(Default)]
pub struct Turns {
    /// The turns that are running or waiting.
    wanted: Arc<AtomicUsize>,
    /// The flag that cancels the snapshot that is running. It is set only under the closed gate.
    running: Mutex<Option<Arc<AtomicBool>>>,
    ended: Condvar,
}

impl Turns {
    /// Whether any snapshot is running or waiting.
    pub fn is_busy(&self) -> bool {
        self.wanted.load(Ordering::Acquire) > 0
    }

    pub fn has_queue(&self) -> bool {
        self.wanted.load(Ordering::Acquire) > 1
    }

    /// Asks the snapshot that is running, if any, to give up.
    pub fn cancel_running(&self) {
        self.running.lock().as_ref().inspect(|flag| flag.store(true, Ordering::Relaxed));
    }

    /// Waits until no snapshot is running, for `patience` at most. The caller must hold no shard.
    pub fn await_idle(&self, patience: Duration) {
        self.ended.wait_while_for(&mut self.running.lock(), |running| running.is_some(), patience);
    }

    pub(super) fn end(&self) {
        *self.running.lock() = None;
        self.ended.notify_all();
    }
}

/// A wish for a snapshot. Keep it for as long as the work on that snapshot goes on.
pub struct Turn {
    wanted: Arc<AtomicUsize>,
    is_cancelled: Arc<AtomicBool>,
}

impl Engine {
    /// Joins those who want a snapshot. It never waits, so a command may call it.
    pub fn ask_for_snapshot(&self) -> Turn {
        let wanted = self.persistence.turns.wanted.clone();
        wanted.fetch_add(1, Ordering::AcqRel);
        Turn { wanted, is_cancelled: Arc::default() }
    }
}

impl Turn {
    /// Waits until no other snapshot runs, and starts this one. `at_instant` is called at the very
    /// instant that it shows, while no command runs and the journal is complete; it must be quick.
    pub fn start<'e, R>(
        &self,
        engine: &'e Engine,
        at_instant: impl FnOnce() -> R,
    ) -> (Image<'e>, R) {
        let turns = &engine.persistence.turns;
        loop {
            turns.await_idle(Duration::MAX);
            let _everything = engine.gate.exclusive();
            if turns.running.lock().is_none() {
                return (self.start_inside_gate(engine), at_instant());
            }
        }
    }

    /// Like [`Self::start`], for a caller that has closed the gate, and holds no shard.
    pub(super) fn start_inside_gate<'e>(&self, engine: &'e Engine) -> Image<'e> {
        let turns = &engine.persistence.turns;
        turns.await_idle(Duration::MAX);
        *turns.running.lock() = Some(self.is_cancelled.clone());
        // It could show half of a script.
        self.is_cancelled.fetch_or(engine.conditions.has(Condition::Closed), Ordering::Relaxed);
        engine.watch_latency("snapshot-start", || Image::take(engine, self.is_cancelled.clone()))
    }

    /// The flag that makes writing the snapshot fail soon, or at once if it has not begun.
    pub fn cancel_flag(&self) -> &Arc<AtomicBool> {
        &self.is_cancelled
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.wanted.fetch_sub(1, Ordering::AcqRel);
    }
}
