//! Counts the bytes that are allocated, for `maxmemory` and `INFO`.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::hint::black_box;
use std::sync::atomic::{AtomicIsize, Ordering};

/// A thread keeps its changes to itself until they reach this size.
const REPORT_AT_BYTES: usize = 32 * 1024;

static REPORTED: AtomicIsize = AtomicIsize::new(0);
/// Added to the count of a thread that has no [`LastReport`] ahead of it, so that it reports at once.
const UNLISTED: isize = 1 << (isize::BITS - 2);

thread_local! {
    static UNREPORTED: Cell<isize> = const { Cell::new(UNLISTED) };
    static LAST_REPORT: LastReport = const { LastReport };
}

/// Without it, each thread that ends would leave the count a little wrong for good.
struct LastReport;

impl Drop for LastReport {
    fn drop(&mut self) {
        report(UNREPORTED.get());
    }
}

/// An allocator that counts what it passes on to another.
pub struct Counting<A>(pub A);

/// The bytes allocated through [`Counting`], to within 32 KB for each other thread.
pub fn allocated_bytes() -> usize {
    (REPORTED.load(Ordering::Relaxed) + in_bytes(UNREPORTED.get())).max(0).cast_unsigned()
}

/// Whether [`Counting`] is the global allocator.
pub fn is_counting() -> bool {
    // The compiler takes it that allocating changes nothing else.
    let count = || black_box(&UNREPORTED).get();
    let before = count();
    let _probe = black_box(Box::new(0_u8));
    count() != before
}

fn in_bytes(unreported: isize) -> isize {
    if unreported > UNLISTED / 2 { unreported - UNLISTED } else { unreported }
}

#[inline]
fn count(bytes: isize) {
    let unreported = UNREPORTED.get() + bytes;
    if unreported.unsigned_abs() < REPORT_AT_BYTES {
        UNREPORTED.set(unreported);
    } else {
        report(unreported);
    }
}

#[cold]
fn report(unreported: isize) {
    REPORTED.fetch_add(in_bytes(unreported), Ordering::Relaxed);
    // The standard library keeps its list of destructors out of the global allocator.
    UNREPORTED.set(LAST_REPORT.try_with(|_| 0).unwrap_or(UNLISTED));
}

#[inline]
fn count_if_granted(block: *mut u8, bytes: isize) -> *mut u8 {
    count(if block.is_null() { 0 } else { bytes });
    block
}

// SAFETY: every call goes on unchanged to an allocator, and counting neither allocates nor panics.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Counting<A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on.
        count_if_granted(unsafe { self.0.alloc(layout) }, layout.size().cast_signed())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on.
        count_if_granted(unsafe { self.0.alloc_zeroed(layout) }, layout.size().cast_signed())
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        let growth = new_size.cast_signed() - layout.size().cast_signed();
        // SAFETY: the caller's promises are passed on.
        count_if_granted(unsafe { self.0.realloc(block, layout, new_size) }, growth)
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(-layout.size().cast_signed());
        // SAFETY: the caller's promises are passed on.
        unsafe { self.0.dealloc(block, layout) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_that_ends_reports_what_it_had_kept_to_itself() {
        let before = REPORTED.load(Ordering::Relaxed);
        for _ in 0..100 {
            std::thread::spawn(|| [10_000; 2].into_iter().for_each(count)).join().unwrap();
        }
        assert_eq!(REPORTED.load(Ordering::Relaxed) - before, 2_000_000);
    }
}
