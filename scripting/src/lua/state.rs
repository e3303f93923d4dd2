//! A Lua state, and what Rust keeps beside it.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::ptr::NonNull;

use mlua_sys as ffi;

use super::heap::{self, Heap};
use super::{LuaError, Stack};
use crate::run::Run;

/// Lua makes these texts where nothing protects it. They are kept, so that making them takes no memory.
const LASTING_STRINGS: [&str; 2] = ["error in error handling", "C stack overflow"];

/// One interpreter, with the base, table, string, math and os libraries as Lua has them.
pub struct Lua {
    main: NonNull<ffi::lua_State>,
    shared: NonNull<Shared>,
}

// SAFETY: a state refers to nothing of its thread between calls, and its data is `Send`.
unsafe impl Send for Lua {}

/// What all coroutines of a state share.
#[derive(Default)]
pub(super) struct Shared {
    pub heap: Heap,
    /// An address near the start of the native stack that this entry uses.
    pub native_base: Cell<usize>,
    entries: Cell<u64>,
    /// What [`Stack::lend_run`] has lent, unless it is in use.
    run: Cell<Option<NonNull<Run<'static>>>>,
    data: RefCell<Vec<Box<dyn Any + Send>>>,
}

impl Lua {
    /// A state whose scripts may take `limit_bytes` of memory, which is at most 2 GiB.
    pub fn new(limit_bytes: usize) -> Self {
        let shared = NonNull::from(Box::leak(Box::<Shared>::default()));
        // SAFETY: `shared` is freed only after the state is closed. The allocator refuses nothing
        // yet, so opening the libraries cannot fail.
        let main = unsafe {
            let main = ffi::lua_newstate(heap::reallocate, shared.as_ptr().cast());
            for open in [
                ffi::luaopen_base,
                ffi::luaopen_table,
                ffi::luaopen_string,
                ffi::luaopen_math,
                ffi::luaopen_os,
            ] {
                ffi::lua_pushcclosure(main, open, 0);
                ffi::lua_call(main, 0, 0);
            }
            // It alone makes userdata, whose finalizers could raise errors from any allocation.
            ffi::lua_pushnil(main);
            ffi::lua_setglobal(main, c"newproxy".as_ptr());
            NonNull::new(main).expect("the allocator does not fail")
        };
        let mut lua = Self { main, shared };
        lua.set_memory_limit(limit_bytes);
        lua.enter(|stack| {
            stack.start_polling();
            for text in LASTING_STRINGS {
                stack.push_bytes(text);
                stack.keep();
            }
        });
        lua
    }

    /// Runs `work` on an empty stack.
    #[inline]
    pub fn enter<R>(&mut self, work: impl FnOnce(&mut Stack<'_>) -> R) -> R {
        let shared = self.shared();
        shared.native_base.set(native_position());
        shared.entries.set(shared.entries.get() + 1);
        // SAFETY: the state is live and at rest, and `self` is borrowed for as long as the stack.
        let mut stack = unsafe { Stack::of(self.main.as_ptr()) };
        stack.set_top(0);
        work(&mut stack)
    }

    /// Changes the limit that [`Self::new`] set.
    pub fn set_memory_limit(&mut self, limit_bytes: usize) {
        self.shared().heap.set_limit(limit_bytes);
    }

    /// The memory in use, garbage included.
    pub fn used_bytes(&self) -> usize {
        self.shared().heap.used_bytes()
    }

    fn shared(&self) -> &Shared {
        // SAFETY: it lives until `self` is dropped, and is never borrowed mutably.
        unsafe { self.shared.as_ref() }
    }
}

impl Drop for Lua {
    fn drop(&mut self) {
        // SAFETY: both are owned by `self`, and the state no longer needs `shared` once closed.
        unsafe {
            ffi::lua_close(self.main.as_ptr());
            drop(Box::from_raw(self.shared.as_ptr()));
        }
    }
}

/// Roughly where the native stack ends just now.
#[inline(always)]
pub(super) fn native_position() -> usize {
    let marker = 0u8;
    (&raw const marker).addr()
}

/// What Rust keeps with a state.
impl Stack<'_> {
    /// Lends the state's one `T`, such as a library's buffers. A nested call gets another.
    #[inline]
    pub fn with_data<T: Default + Send + 'static, R>(
        &mut self,
        work: impl FnOnce(&mut Self, &mut T) -> R,
    ) -> R {
        let all = &self.shared().data;
        let place = all.borrow().iter().position(|data| data.is::<T>());
        let kept = place.and_then(|place| all.borrow_mut().swap_remove(place).downcast().ok());
        let mut data: Box<T> = kept.unwrap_or_default();
        let result = work(self, &mut data);
        all.borrow_mut().retain(|nested| !nested.is::<T>());
        all.borrow_mut().push(data);
        result
    }

    /// Lets the functions that Lua calls during `work` reach `run`.
    #[inline]
    pub fn lend_run<R>(&mut self, run: &mut Run<'_>, work: impl FnOnce(&mut Self) -> R) -> R {
        struct Loan<'a>(&'a Shared);
        impl Drop for Loan<'_> {
            fn drop(&mut self) {
                self.0.run.set(None);
            }
        }
        let loan = Loan(self.shared());
        loan.0.run.set(Some(NonNull::from(run).cast()));
        work(self)
    }

    /// Borrows what [`Self::lend_run`] has lent. Without that, `work` is skipped.
    #[inline]
    pub fn with_run<R: Default>(
        &mut self,
        work: impl FnOnce(&mut Self, &mut Run<'_>) -> Result<R, LuaError>,
    ) -> Result<R, LuaError> {
        let Some(mut run) = self.shared().run.take() else { return Ok(R::default()) };
        // SAFETY: the loan lasts longer than this call, and taking it out makes this the only use.
        // `work` accepts any lifetime, so it cannot keep what the run borrows.
        let result = work(self, unsafe { run.as_mut() });
        self.shared().run.set(Some(run));
        result
    }

    /// A number that differs for each [`Lua::enter`], and so for each script. Data that a script
    /// can change is stamped with it, and is reset when the stamp is stale.
    pub fn entry_number(&self) -> u64 {
        self.shared().entries.get()
    }
}
