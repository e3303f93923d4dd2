//! Copying on write. Collections share their chunks with snapshots, and what writers copy out of
//! them is memory that a snapshot costs, so it is counted.

use std::cell::Cell;
use std::sync::Arc;

thread_local! {
    /// A chunk knows nothing of its keyspace, so the thread carries the count until it unlocks.
    static COPIED_BYTES: Cell<usize> = const { Cell::new(0) };
}

/// Counts a chunk of `bytes` that is about to be changed or replaced, if another owner keeps it.
#[inline(always)]
pub fn note_write<T: ?Sized>(chunk: &Arc<T>, bytes: impl FnOnce() -> usize) {
    if Arc::strong_count(chunk) > 1 {
        note_copy(bytes());
    }
}

/// The bytes of a chunk, to change. They are copied first if they are shared.
#[inline(always)]
pub fn bytes_mut(chunk: &mut Arc<[u8]>) -> &mut [u8] {
    note_write(chunk, || chunk.len());
    Arc::make_mut(chunk)
}

#[cold]
fn note_copy(bytes: usize) {
    COPIED_BYTES.set(COPIED_BYTES.get().saturating_add(bytes));
}

/// What this thread has copied since it last asked.
#[inline]
pub fn take_copied_bytes() -> usize {
    COPIED_BYTES.take()
}
