//! Resuming coroutines.
//!
//! Lua's own `resume` grows the coroutine's stack where nothing protects it, so reaching the memory
//! limit there would end the process.

use std::mem::MaybeUninit;

use mlua_sys as ffi;

use super::layout::Thread;
use super::{LuaError, Stack, Value};

impl Stack<'_> {
    /// Resumes the coroutine at `index` with all the values above it, which give way to what it
    /// yields or returns. If it fails they give way to its error, and the result is `false`.
    pub fn resume(&mut self, index: i32) -> Result<bool, LuaError> {
        assert!(self.value(index) == Value::Coroutine, "not a coroutine");
        // SAFETY: the tag says that the pointer is set.
        let coroutine = unsafe { self.slot(index).payload.pointer.cast::<ffi::lua_State>() };
        let arguments = self.slots_from(self.absolute(index) + 1).len() as i32;
        if let Some(state) = self.why_not_resumable(coroutine) {
            self.pop(arguments);
            self.push_bytes(format!("cannot resume {state} coroutine"));
            return Ok(false);
        }
        // SAFETY: the coroutine is suspended, and its slot keeps it alive. Room is made on each
        // stack before values move to it. `lua_resume` is protected, and the texts that it makes
        // outside its protection are among the state's lasting strings.
        unsafe {
            if ffi::lua_checkstack(coroutine, arguments + 2) == 0 {
                return Err(LuaError::new("too many arguments to resume"));
            }
            ffi::lua_xmove(self.raw(), coroutine, arguments);
            (*coroutine.cast::<Thread>()).native_calls =
                (*self.raw().cast::<Thread>()).native_calls;
            let status = self.with_refusals(|_| ffi::lua_resume_(coroutine, arguments));
            let is_well = matches!(status, ffi::LUA_OK | ffi::LUA_YIELD);
            let results = if is_well { ffi::lua_gettop(coroutine) } else { 1 };
            if ffi::lua_checkstack(self.raw(), results + 2) == 0 {
                return Err(LuaError::new("too many results to resume"));
            }
            ffi::lua_xmove(coroutine, self.raw(), results);
            // Each coroutine counts its own instructions, so many short ones would never poll.
            self.poll().map(|()| is_well)
        }
    }

    fn why_not_resumable(&self, coroutine: *mut ffi::lua_State) -> Option<&'static str> {
        let mut frame = MaybeUninit::uninit();
        // SAFETY: the coroutine is live, and these only read it.
        unsafe {
            match ffi::lua_status(coroutine) {
                _ if coroutine == self.raw() => Some("running"),
                ffi::LUA_YIELD => None,
                ffi::LUA_OK if ffi::lua_getstack(coroutine, 0, frame.as_mut_ptr()) > 0 => {
                    Some("normal")
                }
                ffi::LUA_OK if ffi::lua_gettop(coroutine) > 0 => None,
                _ => Some("dead"),
            }
        }
    }
}
