//! mimalloc as a Rust allocator.
//!
//! The `mimalloc` crate sends every request to `mi_malloc_aligned`, which pads any size that is not
//! a power of two: an entry of 48 bytes often takes 64. Plain `mi_malloc` is aligned enough.

use std::alloc::{GlobalAlloc, Layout};
use std::time::Duration;
use std::{io, thread};

use libmimalloc_sys as mi;

/// The allocator.
pub struct Mimalloc;

/// `mi_option_purge_delay`, which the bindings leave out.
const PURGE_DELAY: mi::mi_option_t = 15;
const RELEASE_PERIOD: Duration = Duration::from_secs(1);

/// Starts a thread that gives free memory back to the system, for the life of the process.
///
/// Left to itself, mimalloc does that inside some later call, which pauses a client after a large
/// deletion and never comes on an idle server.
pub fn release_free_memory_in_background() -> io::Result<()> {
    thread::Builder::new().name("releaser".into()).spawn(|| {
        loop {
            thread::sleep(RELEASE_PERIOD);
            // SAFETY: both may be called at any time. The second needs the first on a new thread.
            unsafe {
                mi::mi_thread_init();
                mi::mi_collect(true);
            }
        }
    })?;
    // SAFETY: it only stores a number, which no running thread minds seeing late.
    unsafe { mi::mi_option_set(PURGE_DELAY, i32::MAX.into()) };
    Ok(())
}

/// What C asks of any `malloc`.
#[inline]
fn is_aligned_anyway(size: usize, align: usize) -> bool {
    align <= 16 && align <= size
}

// SAFETY: each block has the size and alignment asked for, and any of them can go to `mi_free`.
unsafe impl GlobalAlloc for Mimalloc {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let (size, align) = (layout.size(), layout.align());
        // SAFETY: any size will do, and a layout's alignment is a power of two.
        unsafe {
            if is_aligned_anyway(size, align) {
                mi::mi_malloc(size)
            } else {
                mi::mi_malloc_aligned(size, align)
            }
            .cast()
        }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let (size, align) = (layout.size(), layout.align());
        // SAFETY: as for `alloc`.
        unsafe {
            if is_aligned_anyway(size, align) {
                mi::mi_zalloc(size)
            } else {
                mi::mi_zalloc_aligned(size, align)
            }
            .cast()
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller promises that the block is ours and live.
        unsafe {
            match is_aligned_anyway(size, layout.align()) {
                true => mi::mi_realloc(block.cast(), size).cast(),
                false => mi::mi_realloc_aligned(block.cast(), size, layout.align()).cast(),
            }
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        // SAFETY: the caller promises that the block is ours and live.
        unsafe { mi::mi_free(block.cast()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_option_is_the_one_whose_default_is_a_second() {
        // SAFETY: it only reads a number.
        assert_eq!(unsafe { mi::mi_option_get(PURGE_DELAY) }, 1000);
    }

    #[test]
    fn every_block_is_aligned_as_asked() {
        for (size, align) in (1..300).flat_map(|size| [1, 8, 16, 64].map(|align| (size, align))) {
            let layout = Layout::from_size_align(size, align).unwrap();
            // SAFETY: no size is zero, and each block is freed once.
            unsafe {
                let moved = Mimalloc.realloc(Mimalloc.alloc(layout), layout, size);
                for block in [moved, Mimalloc.alloc(layout), Mimalloc.alloc_zeroed(layout)] {
                    assert_eq!(block.addr() % align, 0, "{layout:?}");
                    Mimalloc.dealloc(block, layout);
                }
            }
        }
    }
}
