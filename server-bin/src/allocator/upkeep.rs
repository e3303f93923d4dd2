//! What the engine needs from mimalloc to keep resident memory near what is in use.
//!
//! mimalloc keeps blocks of one size in *pages*. A page belongs either to one thread, and then only
//! that thread can free it, or to none, and then whoever frees its last block does.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::{fs, io, ptr, thread};

use engine::{Allocator, Engine, Extent};
use libmimalloc_sys as mi;

use super::{Mimalloc, mapped};

/// Options that the bindings leave out.
const PURGE_DELAY: mi::mi_option_t = 15;
const PAGE_MAX_RECLAIM: mi::mi_option_t = 41;

/// By default a thread takes every page that it frees a block in. It then pauses to walk all that
/// other threads have freed there or, if it is idle, keeps those pages for ever.
const PAGES_KEPT_PER_SIZE: std::ffi::c_long = 4;

const KB: usize = 1024;
/// The largest block of each kind of page, and that page's size. A larger block has its own.
const PAGE_KINDS: [(usize, usize); 3] =
    [(10 * KB, 64 * KB), (80 * KB, 512 * KB), (512 * KB, 4096 * KB)];

/// How often free memory has been given back.
static RELEASES: AtomicUsize = AtomicUsize::new(0);

/// Starts the thread that gives free memory back to the system and defragments, for as long as the
/// engine lives.
pub fn tend_in_background(engine: &Arc<Engine>) -> io::Result<()> {
    let engine = Arc::downgrade(engine);
    thread::Builder::new().name("memory".into()).spawn(move || {
        while let Some(rest) = Weak::upgrade(&engine).map(|engine| engine.tend_memory()) {
            thread::sleep(rest);
        }
    })?;
    // SAFETY: each only stores a number, which no running thread minds seeing late.
    unsafe {
        // Left to itself, mimalloc gives memory back inside some later call, which pauses a client
        // after a large deletion and never comes on an idle server.
        mi::mi_option_set(PURGE_DELAY, i32::MAX.into());
        mi::mi_option_set(PAGE_MAX_RECLAIM, PAGES_KEPT_PER_SIZE);
    }
    Ok(())
}

/// Lets go of this thread's empty pages, once for each release. For a thread that is about to sleep.
pub fn give_up_empty_pages() {
    thread_local!(static SEEN: Cell<usize> = const { Cell::new(0) });
    let releases = RELEASES.load(Ordering::Relaxed);
    if SEEN.replace(releases) != releases {
        // SAFETY: it may be called at any time.
        unsafe { mi::mi_collect(false) };
    }
}

impl Allocator for Mimalloc {
    fn name(&self) -> String {
        // SAFETY: it only gives a number.
        let version = unsafe { mi::mi_version() };
        format!("mimalloc-{}.{}.{}", version / 10_000, version / 100 % 100, version % 100)
    }

    /// What is resident, without the program's code and other mapped files.
    fn resident_bytes(&self) -> Option<usize> {
        let sizes = fs::read_to_string("/proc/self/statm").ok()?;
        let mut pages = sizes.split(' ').skip(1).map(|pages| pages.parse::<usize>().ok());
        let (resident, of_files) = (pages.next()??, pages.next()??);
        Some(resident.saturating_sub(of_files) * rustix::param::page_size())
    }

    fn release_free_memory(&self) {
        // SAFETY: both may be called at any time. The second needs the first on a new thread.
        unsafe {
            mi::mi_thread_init();
            mi::mi_collect(true);
        }
        RELEASES.fetch_add(1, Ordering::Relaxed);
    }

    /// A page is aligned to its size whenever its arena is, which mimalloc asks the system for.
    /// Where that is not granted, the larger pages are misjudged and defragmenting gains less.
    fn page_of(&self, block: Extent) -> Option<Extent> {
        let (_, bytes) = PAGE_KINDS.into_iter().find(|&(largest, _)| block.bytes <= largest)?;
        let is_mapped = mapped::holds(ptr::without_provenance(block.address), block.bytes);
        (!is_mapped).then_some(Extent { address: block.address & !(bytes - 1), bytes })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_options_are_the_ones_with_these_defaults() {
        // SAFETY: it only reads a number.
        let default = |option| unsafe { mi::mi_option_get(option) };
        assert_eq!([PURGE_DELAY, PAGE_MAX_RECLAIM].map(default), [1000, -1]);
    }

    /// A new heap takes whole pages, so its first blocks of a size lie side by side until one ends.
    #[test]
    fn a_page_has_the_size_that_its_kind_says() {
        let smallest = [(12 * KB, 512 * KB), (96 * KB, 4096 * KB)];
        for (size, page_bytes) in PAGE_KINDS.into_iter().chain(smallest) {
            let fit = page_bytes / size;
            // SAFETY: the heap is used by this thread alone, and its blocks are never touched.
            let addresses: Vec<_> = unsafe {
                let heap = mi::mi_heap_new();
                let addresses = (0..=fit).map(|_| mi::mi_heap_malloc(heap, size).addr()).collect();
                mi::mi_heap_destroy(heap);
                addresses
            };
            let offset = |index: usize| addresses[index].wrapping_sub(addresses[0]);
            assert!((0..fit).all(|index| offset(index) == index * size), "{size}");
            assert!(offset(fit) >= page_bytes, "{size}");
        }
    }
}
