//! Waiting for what other processes do in their own time.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

/// Ample for debug builds on a loaded machine. Only a failure waits this long.
pub const PATIENCE: Duration = Duration::from_secs(90);
const MIN_PAUSE: Duration = Duration::from_millis(2);
const MAX_PAUSE: Duration = Duration::from_millis(50);

/// Tries `attempt` until it succeeds. When patience runs out, the last error says what was amiss.
pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let started = Instant::now();
    loop {
        match attempt() {
            Err(_) if started.elapsed() < PATIENCE => {
                thread::sleep((started.elapsed() / 10).clamp(MIN_PAUSE, MAX_PAUSE));
            }
            outcome => return outcome.with_context(|| format!("gave up waiting for {what}")),
        }
    }
}

/// Waits until `holds` says so. An error counts as not yet.
pub fn wait_until(what: &str, mut holds: impl FnMut() -> Result<bool>) -> Result<()> {
    eventually(what, || {
        ensure!(holds()?, "it has not happened");
        Ok(())
    })
}
