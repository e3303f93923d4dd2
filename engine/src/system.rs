//! What the operating system says that this process has used.

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::{TimeVal, TimeValLike};
use std::time::Duration;

pub(crate) fn resident_bytes() -> usize {
    memory_stats::memory_stats().map_or(0, |memory| memory.physical_mem)
}

/// The processor time that has been used.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct ProcessorTime {
    pub user: Duration,
    pub system: Duration,
}

impl ProcessorTime {
    pub fn of_process() -> Self {
        Self::of(UsageWho::RUSAGE_SELF)
    }

    pub fn of_children() -> Self {
        Self::of(UsageWho::RUSAGE_CHILDREN)
    }

    fn of(who: UsageWho) -> Self {
        let length = |time: TimeVal| Duration::from_micros(time.num_microseconds() as u64);
        let usage = getrusage(who).map(|it| (length(it.user_time()), length(it.system_time())));
        usage.map_or_else(|_| Self::default(), |(user, system)| Self { user, system })
    }
}
