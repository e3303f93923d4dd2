//! mimalloc as a Rust allocator.
//!
//! The `mimalloc` crate sends every request to `mi_malloc_aligned`, which pads any size that is not
//! a power of two: an entry of 48 bytes often takes 64. Plain `mi_malloc` is aligned enough.

use std::alloc::{GlobalAlloc, Layout};

use libmimalloc_sys as mi;

use super::mapped;

/// The allocator.
pub struct Mimalloc;

/// What C asks of any `malloc`.
#[inline]
fn is_aligned_anyway(size: usize, align: usize) -> bool {
    align <= 16 && align <= size
}

// SAFETY: each block has the size and alignment asked for, and is freed by whichever of the two made it.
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
        // SAFETY: the caller promises that the block is ours and live, and that the new size makes
        // a layout. Each block goes back to where it came from.
        unsafe {
            let moved = if mapped::holds(block, layout.size()) {
                match mapped::resize(block, layout.size(), size) {
                    Some(resized) => return resized,
                    None => self.alloc(Layout::from_size_align_unchecked(size, layout.align())),
                }
            } else if let Some(mapping) = mapped::take_over(layout, size) {
                mapping
            } else if is_aligned_anyway(size, layout.align()) {
                return mi::mi_realloc(block.cast(), size).cast();
            } else {
                return mi::mi_realloc_aligned(block.cast(), size, layout.align()).cast();
            };
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, layout.size().min(size));
                self.dealloc(block, layout);
            }
            moved
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller promises that the block is ours and live.
        unsafe {
            match mapped::holds(block, layout.size()) {
                true => mapped::free(block, layout.size()),
                false => mi::mi_free(block.cast()),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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

    #[test]
    fn a_block_keeps_its_bytes_as_it_passes_to_a_mapping_and_back() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut model, mut mappings) = (vec![0u8; 200_000], 0);
        let layout = |model: &[u8]| Layout::for_value(model);
        // SAFETY: the block always has the model's length, and all of it is written.
        unsafe {
            let mut block = Mimalloc.alloc_zeroed(layout(&model));
            for step in 0..200 {
                let old = model.len();
                let size = match rng.u8(..4) {
                    0 => rng.usize(1..1_000_000),
                    _ => old + rng.usize(..=old / 4),
                };
                block = Mimalloc.realloc(block, layout(&model), size);
                model.resize(size, step);
                block.add(old.min(size)).write_bytes(step, size.saturating_sub(old));
                assert!(std::slice::from_raw_parts(block, size) == model, "{old} to {size}");
                mappings += usize::from(mapped::holds(block, size));
            }
            Mimalloc.dealloc(block, layout(&model));
        }
        assert_eq!((1..200).contains(&mappings), cfg!(target_os = "linux"));
    }
}
