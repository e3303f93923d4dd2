//! Lua's memory: taken from Rust's allocator, counted, and limited.

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ffi::c_void;
use std::ptr;

use super::state::Shared;

/// Under this limit no table can reach the 2^26 nodes at which Lua raises "table overflow".
const HIGHEST_LIMIT_BYTES: usize = 2 << 30;
const ALIGNMENT: usize = align_of::<f64>();

#[derive(Default)]
pub struct Heap {
    used_bytes: Cell<usize>,
    limit_bytes: Cell<usize>,
    /// What was in use after the last full collection.
    pub settled_bytes: Cell<usize>,
    /// Only Lua's own frames lie above the nearest protected call, so an error may be raised.
    pub may_refuse: Cell<bool>,
}

impl Heap {
    pub fn used_bytes(&self) -> usize {
        self.used_bytes.get()
    }

    pub fn set_limit(&self, limit_bytes: usize) {
        self.limit_bytes.set(limit_bytes.min(HIGHEST_LIMIT_BYTES));
    }

    #[inline]
    pub fn free_bytes(&self) -> usize {
        self.limit_bytes.get().saturating_sub(self.used_bytes.get())
    }

    #[inline]
    pub fn has_room_for(&self, bytes: usize) -> bool {
        self.used_bytes.get().saturating_add(bytes) <= self.limit_bytes.get()
    }
}

/// Lua's `lua_Alloc`.
pub unsafe extern "C" fn reallocate(
    shared: *mut c_void,
    block: *mut c_void,
    old_bytes: usize,
    new_bytes: usize,
) -> *mut c_void {
    // SAFETY: the state was made with a pointer to its `Shared`, which outlives it.
    let heap = unsafe { &(*shared.cast::<Shared>()).heap };
    if new_bytes > old_bytes && !heap.has_room_for(new_bytes - old_bytes) && heap.may_refuse.get() {
        return ptr::null_mut();
    }
    heap.used_bytes.set(heap.used_bytes.get() - old_bytes + new_bytes);
    // SAFETY: Lua gives each block's true size, and a null block exactly when that is 0. A new size
    // is within the limit, or is that of something which Rust already holds.
    unsafe {
        let layout = |bytes| Layout::from_size_align_unchecked(bytes, ALIGNMENT);
        let moved = match (old_bytes, new_bytes) {
            (0, 0) => return ptr::null_mut(),
            (_, 0) => {
                alloc::dealloc(block.cast(), layout(old_bytes));
                return ptr::null_mut();
            }
            (0, _) => alloc::alloc(layout(new_bytes)),
            _ => alloc::realloc(block.cast(), layout(old_bytes), new_bytes),
        };
        if moved.is_null() {
            alloc::handle_alloc_error(layout(new_bytes));
        }
        moved.cast()
    }
}
