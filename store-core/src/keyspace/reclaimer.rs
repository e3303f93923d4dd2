//! Frees large things on a thread of its own, so that deleting them pauses nobody.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock, mpsc};
use std::thread;

type Garbage = (Box<dyn Send>, usize);

/// Drops what it is given, in order. Its thread starts on first use and ends with it.
#[derive(Default)]
pub struct Reclaimer {
    /// `None` if no thread could be started.
    queue: OnceLock<Option<mpsc::Sender<Garbage>>>,
    counts: Arc<Counts>,
}

#[derive(Default)]
struct Counts {
    pending: AtomicUsize,
    freed: AtomicUsize,
}

impl Reclaimer {
    /// Drops `garbage`, which holds that many `values`, in the background.
    pub fn free(&self, garbage: impl Send + 'static, values: usize) {
        if let Some(queue) = self.queue.get_or_init(|| self.start()) {
            self.counts.pending.fetch_add(values, Ordering::Relaxed);
            queue.send((Box::new(garbage), values)).expect("the thread outlives its queue");
        }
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
                counts.freed.fetch_add(values, Ordering::Relaxed);
                counts.pending.fetch_sub(values, Ordering::Relaxed);
            }
        };
        thread::Builder::new().name("reclaimer".into()).spawn(work).ok().map(|_| queue)
    }
}
