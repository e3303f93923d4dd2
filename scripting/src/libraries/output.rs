//! The buffer in which a library makes a string, within the script's memory limit.

use crate::lua::{Cursor, LuaError, Stack};

/// A larger buffer is not kept for the next call.
const KEPT_BYTES: usize = 64 << 10;
/// Under a millisecond of work.
const BYTES_BETWEEN_POLLS: usize = 64 << 10;

#[derive(Default)]
pub struct Output {
    pub bytes: Vec<u8>,
    /// Table slots that were looked at. Each counts as a byte, since an emptied table is slow to
    /// walk yet writes next to nothing, and may be reached any number of times.
    slots: usize,
    polled_at_bytes: usize,
}

impl Output {
    /// Lends the state's buffer, empty.
    #[inline]
    pub fn lend<'call, R>(
        stack: &mut Stack<'call>,
        work: impl FnOnce(&mut Stack<'call>, &mut Self) -> R,
    ) -> R {
        stack.with_data(|stack, out: &mut Self| {
            let result = work(stack, out);
            out.bytes.clear();
            out.bytes.shrink_to(KEPT_BYTES);
            (out.slots, out.polled_at_bytes) = (0, 0);
            result
        })
    }

    /// Pushes the string that `write` makes, as the one result of a function.
    #[inline]
    pub fn push_result<'call>(
        stack: &mut Stack<'call>,
        write: impl FnOnce(&mut Stack<'call>, &mut Self) -> Result<(), LuaError>,
    ) -> Result<usize, LuaError> {
        Self::lend(stack, |stack, out| {
            write(stack, out)?;
            out.check(stack, 0)?;
            stack.push_bytes(&out.bytes);
            Ok(1)
        })
    }

    /// Checks that what is written, and `more` bytes, are within the limit.
    #[inline]
    pub fn check(&self, stack: &Stack<'_>, more: usize) -> Result<(), LuaError> {
        stack.check_memory(self.bytes.len() + self.slots + more)
    }

    /// Writes bytes whose length a script decides.
    #[inline]
    pub fn append(&mut self, stack: &Stack<'_>, bytes: &[u8]) -> Result<(), LuaError> {
        self.check(stack, bytes.len())?;
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }

    /// Counts a walk over a table, which has come to `cursor`, and asks whether to go on.
    #[inline]
    pub fn count_walk(&mut self, stack: &mut Stack<'_>, cursor: &Cursor) -> Result<(), LuaError> {
        self.slots += cursor.slots_passed();
        let bytes = self.bytes.len() + self.slots;
        if bytes > self.polled_at_bytes + BYTES_BETWEEN_POLLS {
            self.polled_at_bytes = bytes;
            stack.poll()?;
        }
        self.check(stack, 0)
    }
}
