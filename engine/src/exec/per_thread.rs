//! A value for each thread, on a cache line of its own.

use std::sync::atomic::{AtomicUsize, Ordering};

use crossbeam_utils::CachePadded;

/// Threads beyond the expected number share values, which costs speed and nothing else.
pub struct PerThread<T>(Box<[CachePadded<T>]>);

impl<T> PerThread<T> {
    pub fn new(threads: usize, mut make: impl FnMut() -> T) -> Self {
        // One spare, for the thread that started the workers.
        Self((0..(threads + 1).next_power_of_two()).map(|_| CachePadded::new(make())).collect())
    }

    #[inline]
    pub fn local(&self) -> &T {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static NUMBER: usize = THREADS.fetch_add(1, Ordering::Relaxed));
        &self.0[NUMBER.with(|number| *number) & (self.0.len() - 1)]
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.0.iter().map(|padded| &**padded)
    }
}
