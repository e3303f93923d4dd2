//! A Lua state as scripts see it: only what is safe, and all of it read-only.

mod base;
mod random;
mod read_only;
mod redis;

use std::ffi::CStr;

use resp_proto::ReplyBuf;

use crate::convert::{fill_list, push_list};
use crate::lua::{Lua, LuaError, Ref, Stack};
use crate::run::{describe, note_position};
use crate::{ScriptError, functions, libraries};

/// Those of Lua's own globals that scripts get, as they are or guarded.
const KEPT_GLOBALS: &str = "_VERSION assert collectgarbage coroutine error gcinfo getmetatable \
    ipairs math next pairs rawequal rawget rawset select setmetatable string table tonumber \
    tostring type unpack";

const LISTS: [&str; 2] = ["KEYS", "ARGV"];

/// What a sandbox runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Scripts,
    Functions,
}

pub struct Sandbox {
    pub lua: Lua,
    pub replies: ReplyBuf,
    pub fixtures: Fixtures,
    pub limit_bytes: usize,
}

/// The values in the state that Rust comes back to.
pub struct Fixtures {
    pub kind: Kind,
    pub error_handler: Ref,
    /// The tables that the read-only globals can show.
    globals: Ref,
    loading_globals: Ref,
    list_names: [Ref; 2],
}

impl Sandbox {
    pub fn new(kind: Kind, limit_bytes: usize) -> Self {
        let mut lua = Lua::new(usize::MAX);
        let fixtures = lua.enter(|stack| furnish(stack, kind)).expect("there is memory enough");
        let mut sandbox = Self { lua, replies: ReplyBuf::default(), fixtures, limit_bytes };
        sandbox.set_memory_limit(limit_bytes);
        sandbox
    }

    pub fn set_memory_limit(&mut self, limit_bytes: usize) {
        self.limit_bytes = limit_bytes;
        self.lua.set_memory_limit(limit_bytes);
    }

    /// Compiles `code`. The text of an error follows `complaint`.
    pub fn compile(
        &mut self,
        code: &[u8],
        name: &CStr,
        complaint: &str,
    ) -> Result<Ref, ScriptError> {
        self.lua.enter(|stack| {
            let outcome = match stack.load(code, name) {
                Ok(()) => Ok(stack.keep()),
                Err(error) => Err(describe(stack, error)),
            };
            stack.settle_collector();
            outcome
                .map_err(|error| ScriptError::quoting(complaint, &error.text["ERR ".len()..], ""))
        })
    }

    pub fn release(&mut self, code: Ref) {
        self.lua.enter(|stack| stack.release(code));
    }
}

impl Fixtures {
    /// Sets the globals `KEYS` and `ARGV`. Nothing of the last script is left to hold their tables,
    /// so those are used again if they have the right shape.
    #[inline]
    pub fn set_lists(&self, stack: &mut Stack<'_>, lists: [&[&[u8]]; 2]) -> Result<(), LuaError> {
        stack.push_kept(self.globals);
        for (name, items) in self.list_names.into_iter().zip(lists) {
            stack.push_kept(name);
            stack.raw_get(-2);
            if stack.is_bare_list(-1, items.len()) {
                fill_list(stack, items)?;
            } else {
                stack.push_kept(name);
                push_list(stack, items)?;
                stack.raw_set(-4)?;
            }
            stack.pop(1);
        }
        stack.pop(1);
        Ok(())
    }

    /// Lets go of `KEYS` and `ARGV`, and of whatever a script has put in them.
    #[cold]
    pub fn drop_lists(&self, stack: &mut Stack<'_>) {
        stack.push_kept(self.globals);
        for name in LISTS {
            stack.push_bool(false);
            stack.raw_overwrite_field(-2, name);
        }
        stack.pop(1);
    }

    /// Runs `work` with the few globals that a library has while it loads.
    pub fn while_loading<R>(
        &self,
        stack: &mut Stack<'_>,
        work: impl FnOnce(&mut Stack<'_>) -> R,
    ) -> R {
        read_only::show_as_globals(stack, self.loading_globals);
        let result = work(stack);
        read_only::show_as_globals(stack, self.globals);
        result
    }
}

fn furnish(stack: &mut Stack<'_>, kind: Kind) -> Result<Fixtures, LuaError> {
    const STOCK: i32 = 1;
    const GLOBALS: i32 = 2;
    stack.push_globals();
    stack.push_table(0, 64);
    for name in KEPT_GLOBALS.split_whitespace() {
        stack.raw_get_field(STOCK, name);
        stack.raw_set_field(GLOBALS, name)?;
    }
    stack.push_table(0, 1);
    stack.raw_get_field(STOCK, "os");
    stack.raw_get_field(-1, "clock");
    stack.raw_set_field(-3, "clock")?;
    stack.pop(1);
    stack.raw_set_field(GLOBALS, "os")?;

    stack.push_copy(GLOBALS);
    stack.set_globals();
    libraries::open(stack)?;
    stack.set_top(GLOBALS);
    base::open(stack, GLOBALS)?;
    random::open(stack, GLOBALS)?;
    redis::push_table(stack, kind)?;
    stack.raw_set_field(GLOBALS, "redis")?;
    read_only::seal_globals(stack, GLOBALS)?;
    name_redis_server_too(stack, GLOBALS)?;
    for name in LISTS.into_iter().filter(|_| kind == Kind::Scripts) {
        stack.push_bool(false);
        stack.raw_set_field(GLOBALS, name)?;
    }
    let globals = stack.keep();

    stack.push_table(0, 2);
    redis::push_loading_table(stack)?;
    stack.set_functions(-1, &[("register_function", functions::register_function)])?;
    read_only::complain_of_missing_fields(stack)?;
    read_only::seal(stack)?;
    stack.raw_set_field(-2, "redis")?;
    name_redis_server_too(stack, stack.top())?;
    read_only::complain_of_missing_fields(stack)?;
    let loading_globals = stack.keep();

    stack.push_error_handler(note_position);
    let error_handler = stack.keep();
    let list_names = LISTS.map(|name| {
        stack.push_bytes(name);
        stack.keep()
    });
    Ok(Fixtures { kind, error_handler, globals, loading_globals, list_names })
}

/// Scripts written for Valkey use that name.
fn name_redis_server_too(stack: &mut Stack<'_>, globals: i32) -> Result<(), LuaError> {
    stack.raw_get_field(globals, "redis");
    stack.raw_set_field(globals, "server")
}
