//! The hook by which a running script can be stopped.

use std::ffi::c_int;

use mlua_sys as ffi;

use super::call::run;
use super::layout::Thread;
use super::{LuaError, Stack};

/// A few microseconds of work.
const INSTRUCTIONS_BETWEEN_POLLS: c_int = 1000;

impl Stack<'_> {
    /// Asks whether the script may go on. Lua code does so by itself; a Rust function that can run
    /// for long does it every so often.
    pub fn poll(&mut self) -> Result<(), LuaError> {
        let verdict = crate::run::poll(self);
        // Once told to stop, it fails at every instruction, so no `pcall` can keep it going.
        self.poll_every(if verdict.is_ok() { INSTRUCTIONS_BETWEEN_POLLS } else { 1 });
        verdict
    }

    pub(super) fn start_polling(&mut self) {
        self.poll_every(INSTRUCTIONS_BETWEEN_POLLS);
    }

    fn poll_every(&mut self, instructions: c_int) {
        // SAFETY: it only sets fields, and may be called at any time.
        unsafe { ffi::lua_sethook(self.raw(), Some(hook), ffi::LUA_MASKCOUNT, instructions) };
    }
}

unsafe extern "C-unwind" fn hook(thread: *mut ffi::lua_State, _: *mut ffi::lua_Debug) {
    // SAFETY: Lua has made room for a hook, which leaves the interrupted function's slots alone.
    unsafe {
        // Lua turns hooks off inside one, and so in the `xpcall` handler of an error raised here.
        (*thread.cast::<Thread>()).allows_hook = 1;
        run(thread, |stack| stack.poll().map(|()| 0));
    }
}
