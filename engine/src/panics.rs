//! A panic in the server ends the process, even in a program that unwinds.
//!
//! Unwinding would release the locks around half a write, which clients, snapshots and replicas
//! would then see, or leave the server running without the thread that syncs its AOF. An abort is
//! no worse than `kill -9`, which the files are made for. The program's own panics are not affected.

use std::any::Any;
use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread::{Builder, JoinHandle};

/// Does `work`, and aborts the process if it panics, before the caller's locks are released.
#[inline(always)]
pub fn abort_on_panic<R>(work: impl FnOnce() -> R) -> R {
    // This crate's own tests want to say which of them failed.
    if cfg!(any(panic = "abort", test)) {
        return work();
    }
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| abort(&*panic))
}

/// Starts a thread that the server cannot do without, so that a panic there aborts.
pub fn spawn_thread(
    name: &str,
    work: impl FnOnce() + Send + 'static,
) -> io::Result<JoinHandle<()>> {
    Builder::new().name(name.into()).spawn(|| abort_on_panic(work))
}

#[cold]
fn abort(panic: &(dyn Any + Send)) -> ! {
    let message = panic.downcast_ref::<String>().map(String::as_str);
    let message = message.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
    // A test harness captures the panic's own report and `eprintln!`, and would never show them.
    _ = writeln!(io::stderr(), "Cinnabar panicked, and aborts to keep its data whole: {message}");
    std::process::abort()
}
