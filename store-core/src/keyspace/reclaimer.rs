//! Frees large things on a thread of its own, so that deleting them pauses nobody.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock, mpsc};
use std::thread;

/// With the number of values in it, unless it is only a signal.
type Garbage = (Box<dyn Send>, Option<usize>);

/// Drops what it is given, in order. Its thread starts on first use and ends with it.
#[derive(Default)]
pub struct Reclaimer {
    /// `None` if no thread could be started.
    queue: OnceLock<Option<mpsc::Sender<Garbage>>>,
    thread: OnceLock<thread::JoinHandle<()>>,
    counts: Arc<Counts>,
}

impl Drop for Reclaimer {
    fn drop(&mut self) {
        self.queue.take();
        // Its own garbage may have been the last to hold it.
        if let Some(thread) = self.thread.take()
            && thread.thread().id() != thread::current().id()
        {
            _ = thread.join();
        }
    }
}

#[derive(Default)]
struct Counts {
    jobs: AtomicUsize,
    pending: AtomicUsize,
    freed: AtomicUsize,
}

impl Reclaimer {
    /// Drops `garbage`, which holds that many `values`, in the background.
    pub fn free(&self, garbage: impl Send + 'static, values: usize) {
        if let Some(queue) = self.queue.get_or_init(|| self.start()) {
            self.counts.pending.fetch_add(values, Ordering::Relaxed);
            self.counts.jobs.fetch_add(1, Ordering::Relaxed);
            queue.send((Box::new(garbage), Some(values))).expect("the thread outlives its queue");
        }
    }

    /// Drops `garbage` on this thread, and counts it as [`Self::free`] would.
    pub fn free_now(&self, garbage: impl Send, values: usize) {
        drop(garbage);
        self.counts.freed.fetch_add(values, Ordering::Relaxed);
    }

    /// Drops `signal` once all that was given before it has been freed.
    pub fn drop_when_caught_up(&self, signal: impl Send + 'static) {
        if let Some(Some(queue)) = self.queue.get() {
            queue.send((Box::new(signal), None)).expect("the thread outlives its queue");
        }
    }

    /// Whether anything waits to be freed.
    pub fn is_busy(&self) -> bool {
        self.counts.jobs.load(Ordering::Acquire) > 0
    }

    /// How many values wait to be freed.
    pub fn pending(&self) -> usize {
        self.counts.pending.load(Ordering::Relaxed)
    }

    /// How many values have been freed.
    pub fn freed(&self) -> usize {
        self.counts.freed.load(Ordering::Relaxed)
    }

    fn start(&self) -> Option<mpsc::Sender<Garbage>> {
        let (queue, arrivals) = mpsc::channel::<Garbage>();
        let counts = self.counts.clone();
        let work = move || {
            for (garbage, values) in arrivals {
                drop(garbage);
                let Some(values) = values else { continue };
                counts.freed.fetch_add(values, Ordering::Relaxed);
                counts.pending.fetch_sub(values, Ordering::Relaxed);
                counts.jobs.fetch_sub(1, Ordering::Release);
            }
        };
        let thread = thread::Builder::new().name("reclaimer".into()).spawn(work).ok()?;
        self.thread.get_or_init(|| thread);
        Some(queue)
    }
}
