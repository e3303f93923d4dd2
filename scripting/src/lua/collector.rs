//! The collector's pace between scripts.

use std::ffi::c_int;

use mlua_sys as ffi;

use super::Stack;
use super::layout::Thread;

/// Lua's own default for the collector's pause and for its speed, in percent.
const DEFAULT_PACE: c_int = 200;
/// A small heap may grow by this much between cycles, which still fits in a core's cache.
const LEAST_GARBAGE_BYTES: usize = 256 << 10;
/// A script that leaves this much garbage behind is cleaned up after at once.
const MUCH_GARBAGE_BYTES: usize = 8 << 20;

impl Stack<'_> {
    /// Undoes what a script has done to the collector, and sets when it next starts.
    #[inline]
    pub fn settle_collector(&mut self) {
        if self.has_grown_much() {
            self.collect_garbage();
        }
        // SAFETY: these are plain numbers, of which any value is sound.
        let collector = unsafe { &mut (*(*self.raw().cast::<Thread>()).global).collector };
        (collector.pause, collector.speed) = (DEFAULT_PACE, DEFAULT_PACE);
        collector.threshold = match collector.phase {
            0 => collector.live_bytes + collector.live_bytes.max(LEAST_GARBAGE_BYTES),
            _ => collector.threshold.min(collector.used_bytes + LEAST_GARBAGE_BYTES),
        };
    }

    /// Whether the heap has doubled, or taken half of the room that it had, since the last full
    /// collection. Lua does not collect when it runs out, so the next script would be short of memory.
    #[inline]
    pub fn has_grown_much(&self) -> bool {
        let heap = &self.shared().heap;
        let settled = heap.settled_bytes.get();
        heap.used_bytes().saturating_sub(settled)
            > heap.free_bytes().min(settled + MUCH_GARBAGE_BYTES)
    }

    /// Frees all garbage.
    #[cold]
    fn collect_garbage(&mut self) {
        // SAFETY: there are no finalizers, and the allocator refuses nothing.
        unsafe { ffi::lua_gc(self.raw(), ffi::LUA_GCCOLLECT, 0) };
        let heap = &self.shared().heap;
        heap.settled_bytes.set(heap.used_bytes());
    }
}
