//! Makes memory out of proportion to an input a crash. libFuzzer's own limit on one allocation needs
//! a sanitizer, and its limit on resident memory misses what is reserved and never touched.

use std::alloc::System;
use std::panic;

use cap::Cap;

/// For an input of a few kilobytes, and all that checking it takes.
const LIMIT_BYTES: usize = 64 << 20;

#[global_allocator]
static HEAP: Cap<System> = Cap::new(System, usize::MAX);

pub(crate) fn used_bytes() -> usize {
    HEAP.allocated()
}

/// Aborts if `work` ever holds more than the limit.
pub fn limited(work: impl FnOnce()) {
    HEAP.set_limit(used_bytes() + LIMIT_BYTES).expect("that much is not in use");
    work();
    lift_limit();
}

/// A backtrace takes much memory to print.
pub fn lift_limit_on_panic() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        lift_limit();
        report(panic);
    }));
}

fn lift_limit() {
    _ = HEAP.set_limit(usize::MAX);
}
