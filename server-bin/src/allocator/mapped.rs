//! Large blocks that keep growing a little, such as a bitmap's, each in a mapping of its own. The
//! system grows a mapping without copying it, so the pause does not grow with the block.
//!
//! Every other block stays with mimalloc, whose recycled memory is far quicker to write than a new
//! mapping. That includes buffers that double, which soon stop growing.

use std::alloc::Layout;
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous, munmap};

/// Copying less than this into new memory takes well under a millisecond.
const MIN_BYTES: usize = 256 * 1024;
/// No system has smaller pages.
const MAX_ALIGN: usize = 4096;
/// A quarter of what Linux allows a process by default.
const MAX_MAPPINGS: usize = 16 * 1024;

static MAPPINGS: AtomicUsize = AtomicUsize::new(0);

/// Whether a live block of `size` bytes is one of these.
#[inline]
pub fn holds(block: *const u8, size: usize) -> bool {
    // SAFETY: it takes any address.
    size >= MIN_BYTES && !unsafe { libmimalloc_sys::mi_is_in_heap_region(block.cast()) }
}

/// A mapping for a block of mimalloc's that is to become `size` bytes, if it should have one.
#[inline]
pub fn take_over(old: Layout, size: usize) -> Option<*mut u8> {
    let is_creeping = (old.size() + 1..old.size() + old.size() / 2).contains(&size);
    if size < MIN_BYTES || !is_creeping || old.align() > MAX_ALIGN {
        return None;
    }
    // Only Linux can grow a mapping.
    if !cfg!(target_os = "linux") || MAPPINGS.load(Ordering::Relaxed) >= MAX_MAPPINGS {
        return None;
    }
    let access = ProtFlags::READ | ProtFlags::WRITE;
    // SAFETY: the system chooses an address that is not in use.
    let mapping = unsafe { mmap_anonymous(ptr::null_mut(), size, access, MapFlags::PRIVATE) };
    mapping.inspect(|_| _ = MAPPINGS.fetch_add(1, Ordering::Relaxed)).ok().map(<*mut _>::cast)
}

/// The block at its new size, unless that is too small for a mapping or the system refuses.
///
/// # Safety
/// This module [`holds`] the block, which has `old_size` bytes. On success it is not used again.
pub unsafe fn resize(block: *mut u8, old_size: usize, size: usize) -> Option<*mut u8> {
    #[cfg(target_os = "linux")]
    if size >= MIN_BYTES {
        use rustix::mm::{MremapFlags, mremap};
        // SAFETY: the block is a whole mapping.
        let resized = unsafe { mremap(block.cast(), old_size, size, MremapFlags::MAYMOVE) };
        return resized.ok().map(<*mut _>::cast);
    }
    None
}

/// # Safety
/// This module [`holds`] the block, which has `size` bytes and is not used again.
#[cold]
pub unsafe fn free(block: *mut u8, size: usize) {
    // SAFETY: the block is a whole mapping. If the system refuses, that only stays mapped.
    if unsafe { munmap(block.cast(), size) }.is_ok() {
        MAPPINGS.fetch_sub(1, Ordering::Relaxed);
    }
}
