//! Looking for the next request for a few microseconds, before a worker sleeps.
//!
//! On a virtual machine, sleeping and being woken takes longer than serving a request does, and
//! about 5 µs of CPU time. A look that finds nothing is waste, so each such one doubles the sleeps
//! that go without a look: a server with little to do hardly ever looks.

use std::collections::BTreeSet;
use std::fs;
use std::os::fd::{BorrowedFd, OwnedFd, RawFd};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

pub struct BusyPoll {
    /// The runtime's epoll instance. It is readable while it has an event, and that takes none.
    queue: OwnedFd,
    patience: Duration,
    /// Held while looking, since one worker is enough.
    backoff: Mutex<Backoff>,
}

impl BusyPoll {
    /// Watches the queue of events that `start` opens, if the system shows it. Tokio does not, so no
    /// other thread may open one meanwhile, and what `start` gives must keep it open.
    pub fn on_queue_of<R, E>(
        start: impl FnOnce() -> Result<R, E>,
        patience: Duration,
    ) -> (Result<R, E>, Option<Self>) {
        if patience.is_zero() {
            return (start(), None);
        }
        let inherited = open_queues();
        let started = start();
        let number = open_queues().difference(&inherited).next().copied();
        let number = number.filter(|_| started.is_ok());
        #[allow(unsafe_code)]
        // SAFETY: `started` keeps it open.
        let queue = number.map(|number| unsafe { BorrowedFd::borrow_raw(number) });
        let queue = queue.and_then(|queue| queue.try_clone_to_owned().ok());
        (started, queue.map(|queue| Self { queue, patience, backoff: Mutex::default() }))
    }

    /// Returns once the queue has an event, or when looking is not worth it.
    pub fn await_event(&self) {
        if let Some(mut backoff) = self.backoff.try_lock() {
            backoff.attempt(|| self.look());
        }
    }

    fn look(&self) -> bool {
        let started = Instant::now();
        let mut queue = [PollFd::new(&self.queue, PollFlags::IN)];
        while poll(&mut queue, Some(&Timespec::default())) != Ok(1) {
            if started.elapsed() > self.patience {
                return false;
            }
        }
        true
    }
}

fn open_queues() -> BTreeSet<RawFd> {
    let files = fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let is_queue = |file: &fs::DirEntry| {
        fs::read_link(file.path()).is_ok_and(|it| it.as_os_str() == "anon_inode:[eventpoll]")
    };
    files.filter(is_queue).filter_map(|file| file.file_name().to_str()?.parse().ok()).collect()
}

/// Makes attempts for as long as most of them succeed, and otherwise ever fewer.
#[derive(Default)]
struct Backoff {
    skips: u8,
    skipped: u8,
}

impl Backoff {
    fn attempt(&mut self, succeeds: impl FnOnce() -> bool) {
        if self.skipped < self.skips {
            self.skipped += 1;
            return;
        }
        self.skipped = 0;
        self.skips = if succeeds() { self.skips / 2 } else { self.skips.saturating_mul(2) | 1 };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share of 100,000 chances that are taken, when attempts succeed with that probability.
    fn taken(backoff: &mut Backoff, probability: f64) -> f64 {
        let (mut rng, mut attempts) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..100_000 {
            backoff.attempt(|| {
                attempts += 1;
                rng.f64() < probability
            });
        }
        f64::from(attempts) / 100_000.0
    }

    #[test]
    fn looks_stop_while_most_fail_and_resume_when_they_succeed() {
        let backoff = &mut Backoff::default();
        assert!(taken(backoff, 0.0) < 0.005);
        assert!(taken(backoff, 1.0) > 0.99);
        assert!(taken(backoff, 0.3) < 0.02);
        assert!(taken(backoff, 0.9) > 0.8);
    }
}
