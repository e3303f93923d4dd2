//! Looking for the next request for a few microseconds, before a worker sleeps.
//!
//! On a virtual machine, sleeping and being woken takes longer than serving a request does, and
//! about 5 µs of CPU time. A look that finds nothing is waste, so each such one doubles the sleeps
//! that go without a look: a server with little to do hardly ever looks.

use std::collections::BTreeSet;
use std::fs;
use std::os::fd::{BorrowedFd, OwnedFd, RawFd};
use std::time::{Duration, Instant};

use engine::Backoff;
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
