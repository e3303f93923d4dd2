//! Calls in both directions, and the one place where Rust raises a Lua error.

use std::ffi::{CStr, c_int};
use std::mem;

use mlua_sys as ffi;

use super::error::Prefix;
use super::layout::{NativeClosure, Slot, Thread};
use super::{LuaError, Stack};

/// A Rust function that Lua can call. It finds its arguments on the stack, pushes its results, and
/// says how many they are.
pub type Function = fn(&mut Stack<'_>) -> Result<usize, LuaError>;

/// A place in a script.
pub struct Position {
    /// The name of the chunk, such as `@user_script`.
    pub source: Vec<u8>,
    /// -1 in a native function.
    pub line: i32,
}

impl Stack<'_> {
    /// Pushes `function`.
    pub fn push_function(&mut self, function: Function) {
        self.push_closure(function, 0);
    }

    /// Pops `upvalues` values, and pushes `function` with them; see [`Self::push_upvalue`].
    pub fn push_closure(&mut self, function: Function, upvalues: u8) {
        assert!(upvalues < u8::MAX, "too many upvalues");
        let count = i32::from(upvalues) + 1;
        self.push_light_userdata((function as *const ()).expose_provenance());
        self.insert(-count);
        // SAFETY: `insert` has checked that so many slots may be popped. The first is the function,
        // where `enter_rust` looks for it.
        unsafe { ffi::lua_pushcclosure(self.raw(), enter_rust, count) };
    }

    /// Makes each named function of `table`, one of Lua's own that has no upvalues, first run its
    /// guard on the arguments. That may change or refuse them, and must leave nothing else.
    pub fn guard_functions(
        &mut self,
        table: i32,
        guards: &[(&str, Function)],
    ) -> Result<(), LuaError> {
        let table = self.absolute(table);
        guards.iter().try_for_each(|&(name, guard)| {
            self.raw_get_field(table, name);
            self.guard_function(guard);
            self.raw_set_field(table, name)
        })
    }

    /// Replaces the function on top with its guarded form.
    fn guard_function(&mut self, guard: Function) {
        // SAFETY: a native function is a closure.
        let is_plain = self.is_native_function(-1)
            && unsafe {
                (*self.slot(-1).payload.pointer.cast::<NativeClosure>()).upvalue_count == 0
            };
        assert!(is_plain, "not a plain native function");
        self.push_light_userdata((guard as *const ()).expose_provenance());
        self.insert(-2);
        // SAFETY: `insert` has checked that both may be popped. They are as `enter_guarded` expects.
        unsafe { ffi::lua_pushcclosure(self.raw(), enter_guarded, 2) };
    }

    /// Pushes `function` for use as an error handler. It must be brief, since it runs even when
    /// memory or the native stack has run out; if it fails, the error stays as it was.
    pub fn push_error_handler(&mut self, function: Function) {
        self.push_light_userdata((function as *const ()).expose_provenance());
        // SAFETY: the top slot is the function, where `enter_handler` looks for it.
        unsafe { ffi::lua_pushcclosure(self.raw(), enter_handler, 1) };
    }

    /// Whether the value at `index` is a function that is not written in Lua.
    pub fn is_native_function(&self, index: i32) -> bool {
        // SAFETY: the index holds a value.
        self.slot(index).tag == ffi::LUA_TFUNCTION
            && unsafe { ffi::lua_iscfunction(self.raw(), index) } != 0
    }

    /// Where the function `level` calls up from the running one has got to.
    pub fn position(&self, level: i32) -> Option<Position> {
        // SAFETY: zeroes are a valid record, which Lua fills in without allocating or raising.
        unsafe {
            let mut frame: ffi::lua_Debug = mem::zeroed();
            (ffi::lua_getstack(self.raw(), level, &mut frame) != 0).then(|| {
                ffi::lua_getinfo(self.raw(), c"Sl".as_ptr(), &mut frame);
                Position {
                    source: CStr::from_ptr(frame.source).to_bytes().to_vec(),
                    line: frame.currentline,
                }
            })
        }
    }

    /// Pushes an upvalue of the running closure; the first is 1.
    #[inline]
    pub fn push_upvalue(&mut self, position: u8) {
        self.push_slot(self.upvalue(position));
    }

    /// Sets a field of `table` for each of `functions`.
    pub fn set_functions(
        &mut self,
        table: i32,
        functions: &[(&str, Function)],
    ) -> Result<(), LuaError> {
        let table = self.absolute(table);
        functions.iter().try_for_each(|&(name, function)| {
            self.push_function(function);
            self.raw_set_field(table, name)
        })
    }

    /// Pops `arguments` values and the function below them, calls it, and pushes so many `results`,
    /// or all of them for `None`, after which the stack may be full. On failure it pushes the error
    /// instead.
    #[inline]
    pub fn call(&mut self, arguments: i32, results: Option<u8>) -> Result<(), LuaError> {
        self.call_with_handler(arguments, results, 0)
    }

    /// Like [`Self::call`]. An error first goes through the function at the index `handler`.
    #[inline]
    pub fn call_with_handler(
        &mut self,
        arguments: i32,
        results: Option<u8>,
        handler: i32,
    ) -> Result<(), LuaError> {
        let below = self.top() - arguments - 1;
        assert!(arguments >= 0 && (0..=below).contains(&handler), "no such slot");
        self.slots_from(below + 1);
        self.make_room(results.map_or(0, usize::from));
        let results = results.map_or(ffi::LUA_MULTRET, c_int::from);
        // SAFETY: the slots may be popped, the results fit, and the call is protected.
        self.protected(|thread| unsafe { ffi::lua_pcall(thread, arguments, results, handler) })
    }

    /// Compiles `source`, and pushes it as a function, or else the error. Bytecode is not accepted.
    pub fn load(&mut self, source: &[u8], name: &CStr) -> Result<(), LuaError> {
        // After a space, the mark of bytecode is a stray character like any other.
        if source.starts_with(&ffi::LUA_SIGNATURE[..1]) {
            return self.load(&[b" ", source].concat(), name);
        }
        self.make_room(1);
        // SAFETY: there is room, and the parser runs protected.
        self.protected(|thread| unsafe {
            ffi::luaL_loadbuffer(thread, source.as_ptr().cast(), source.len(), name.as_ptr())
        })
    }

    #[inline]
    fn protected(
        &mut self,
        call: impl FnOnce(*mut ffi::lua_State) -> c_int,
    ) -> Result<(), LuaError> {
        if self.with_refusals(call) == ffi::LUA_OK { Ok(()) } else { Err(LuaError::ON_STACK) }
    }

    /// Runs a protected call, during which Lua may run out of memory.
    #[inline]
    pub(super) fn with_refusals(
        &mut self,
        call: impl FnOnce(*mut ffi::lua_State) -> c_int,
    ) -> c_int {
        let heap = &self.shared().heap;
        heap.may_refuse.set(true);
        let status = call(self.raw());
        heap.may_refuse.set(false);
        status
    }

    #[inline]
    fn upvalue(&self, position: u8) -> Slot {
        // SAFETY: a frame's function slot is nil at rest, and otherwise holds the native closure
        // that is running, whose upvalues follow its header.
        unsafe {
            let function = *(*(*self.raw().cast::<Thread>()).frame).function;
            assert!(function.tag == ffi::LUA_TFUNCTION, "not in a function");
            let closure = function.payload.pointer.cast::<NativeClosure>();
            assert!(position < (*closure).upvalue_count, "no such upvalue");
            *(&raw const (*closure).upvalues).cast::<Slot>().add(position.into())
        }
    }
}

/// What Lua calls for every [`Function`].
unsafe extern "C-unwind" fn enter_rust(thread: *mut ffi::lua_State) -> c_int {
    // SAFETY: Lua has made a frame for this call, and `push_closure` stored the function.
    unsafe { run(thread, stored_function(thread)) }
}

/// What Lua calls for an error handler.
unsafe extern "C-unwind" fn enter_handler(thread: *mut ffi::lua_State) -> c_int {
    // SAFETY: as in `enter_rust` and `run`.
    let (mut stack, function) = unsafe { (Stack::of(thread), stored_function(thread)) };
    let could_refuse = stack.shared().heap.may_refuse.replace(false);
    let _ = function(&mut stack);
    stack.push_copy(1);
    stack.shared().heap.may_refuse.set(could_refuse);
    1
}

/// # Safety
/// The first upvalue of the running closure is the address of a [`Function`].
#[inline]
unsafe fn stored_function(thread: *mut ffi::lua_State) -> Function {
    // SAFETY: by the caller's promise.
    unsafe {
        let address = Stack::of(thread).upvalue(0).payload.pointer.addr();
        mem::transmute::<*const (), Function>(std::ptr::with_exposed_provenance(address))
    }
}

/// What Lua calls for a guarded function.
unsafe extern "C-unwind" fn enter_guarded(thread: *mut ffi::lua_State) -> c_int {
    // SAFETY: `guard_function` stored the guard, and a native function that needs no upvalues and
    // so can use this frame. Its errors cross only this function, which owns nothing.
    unsafe {
        enter_rust(thread);
        let guarded = Stack::of(thread).upvalue(1).payload.pointer.cast::<NativeClosure>();
        ((*guarded).function)(thread)
    }
}

/// Runs `function` in the current frame of `thread`, and raises its error.
///
/// # Safety
/// Lua has called the caller, which owns nothing that needs dropping.
#[inline]
pub(super) unsafe fn run(thread: *mut ffi::lua_State, function: Function) -> c_int {
    // SAFETY: the frame is this call's own, and the allocator is told to refuse nothing.
    let mut stack = unsafe { Stack::of(thread) };
    let heap = &stack.shared().heap;
    heap.may_refuse.set(false);
    let result = stack.check_native_stack().and_then(|()| function(&mut stack));
    match result.and_then(|results| stack.check_memory(0).map(|()| results)) {
        Ok(results) => {
            assert!(results <= stack.top() as usize, "fewer results than claimed");
            heap.may_refuse.set(true);
            results as c_int
        }
        // SAFETY: `function` has returned, so nothing is borrowed or owned but the error.
        Err(error) => unsafe { raise(thread, error) },
    }
}

/// # Safety
/// As for [`run`].
#[cold]
unsafe fn raise(thread: *mut ffi::lua_State, error: LuaError) -> ! {
    // SAFETY: the function is over, and so are its pins.
    let mut stack = unsafe { Stack::of(thread) };
    let prefix = error.push(&mut stack);
    stack.make_room(2);
    stack.shared().heap.may_refuse.set(true);
    // SAFETY: the error is on top, with room above it. `push` has dropped all that Rust owned.
    unsafe {
        match prefix {
            Prefix::None => {}
            Prefix::Position => {
                ffi::luaL_where(thread, 1);
                ffi::lua_insert(thread, -2);
                ffi::lua_concat(thread, 2);
            }
            Prefix::Argument(position) => {
                ffi::luaL_argerror(thread, position, ffi::lua_tostring(thread, -1));
            }
        }
        ffi::lua_error(thread)
    }
}

impl LuaError {
    /// Leaves the error's value on top of a stack whose function is over.
    fn push(self, stack: &mut Stack<'_>) -> Prefix {
        // The stack may be full, and only the last value matters now. A hook's frame also holds the
        // registers of the function that it interrupts, but then it has room.
        if stack.reserve(4).is_err() && stack.top() > 4096 {
            stack.replace(-5);
            stack.pop(3);
        }
        let Some(message) = self.0 else {
            assert!(stack.top() > 0, "no error on the stack");
            return Prefix::None;
        };
        stack.push_bytes(&message.text);
        message.prefix
    }
}
