//! The server's threads, and waiting on a thread that may be the server's or an embedding program's.

use std::cell::Cell;
use std::future::poll_fn;
use std::io;
use std::ops::Deref;
use std::thread::JoinHandle;

use engine::{abort_on_panic, spawn_thread};
use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

thread_local!(static IS_WORKER: Cell<bool> = const { Cell::new(false) });

/// Begins the runtime whose threads execute commands.
pub fn workers(count: usize) -> Builder {
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(count).thread_name("worker").enable_all();
    // Ready clients wait their turn in the kernel, in order. A worker's own queue has 256 places, and
    // what spills from it waits far longer. A busy worker looks for more after every 61 tasks.
    builder.max_io_events_per_tick(128).max_io_events_per_busy_tick(48);
    // A message to thousands of subscribers still spills, into a queue that by default is seldom read.
    builder.global_queue_interval(2);
    builder.on_thread_start(|| IS_WORKER.set(true));
    builder
}

/// Does `work`, which blocks. If this thread serves clients, another takes them over.
pub fn block_in_place<R>(work: impl FnOnce() -> R) -> R {
    // A program's own runtime may be of a kind in which tokio's function panics.
    if IS_WORKER.get() { tokio::task::block_in_place(work) } else { work() }
}

/// Waits for something that another thread brings about. Unlike tokio's, it works inside any runtime.
pub fn block_on<R>(event: impl Future<Output = R>) -> R {
    // A task that has used up its turn would otherwise wait for a scheduler that cannot run.
    block_in_place(|| pollster::block_on(tokio::task::unconstrained(event)))
}

/// For a task that the server cannot do without. Where panics unwind, tokio would end only the task.
pub fn vital<R>(task: impl Future<Output = R>) -> impl Future<Output = R> {
    let mut task = Box::pin(task);
    poll_fn(move |context| abort_on_panic(|| task.as_mut().poll(context)))
}

/// A runtime with one thread, for work that no client may make late.
pub struct OwnThread {
    runtime: Handle,
    running: Mutex<Option<(oneshot::Sender<()>, JoinHandle<()>)>>,
}

impl OwnThread {
    pub fn start(name: &str) -> io::Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let (handle, (stop, stopped)) = (runtime.handle().clone(), oneshot::channel());
        let thread = spawn_thread(name, move || _ = runtime.block_on(stopped))?;
        Ok(Self { runtime: handle, running: Mutex::new(Some((stop, thread))) })
    }

    /// Drops its tasks, and waits for the thread to end. Those tasks must not call it.
    pub fn stop(&self) {
        if let Some((stop, thread)) = self.running.lock().take() {
            drop(stop);
            _ = thread.join();
        }
    }
}

impl Deref for OwnThread {
    type Target = Handle;

    fn deref(&self) -> &Handle {
        &self.runtime
    }
}

impl Drop for OwnThread {
    fn drop(&mut self) {
        self.stop();
    }
}
