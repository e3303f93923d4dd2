//! The libraries that Redis adds to Lua's own, and the guards in front of Lua's.
//!
//! Results and error texts are Redis's; `docs/scripting-libraries.md` has the limits.

mod bit;
mod builder;
mod guards;
mod json;
mod msgpack;
mod output;
mod structs;
#[cfg(test)]
mod tests;

use crate::lua::{LuaError, Stack, Value};

/// Pushes the table of a library.
type PushLibrary = fn(&mut Stack<'_>) -> Result<(), LuaError>;

const LIBRARIES: [(&str, PushLibrary); 4] = [
    ("cjson", json::push_library),
    ("struct", structs::push_library),
    ("cmsgpack", msgpack::push_library),
    ("bit", bit::push_library),
];

/// Adds the libraries to the globals, as plain tables. The sandbox makes them read-only afterwards.
pub fn open(stack: &mut Stack<'_>) -> Result<(), LuaError> {
    stack.push_globals();
    for (name, push_library) in LIBRARIES {
        push_library(stack)?;
        stack.raw_set_field(-2, name)?;
    }
    guards::install(stack)?;
    stack.pop(1);
    Ok(())
}

/// Sets `_NAME` and `_VERSION` in the table on top. Scripts read them to learn what they may call.
fn set_identity(stack: &mut Stack<'_>, name: &str, version: &str) -> Result<(), LuaError> {
    [("_NAME", name), ("_VERSION", version)].into_iter().try_for_each(|(field, text)| {
        stack.push_bytes(text);
        stack.raw_set_field(-2, field)
    })
}

/// [`Stack::reserve`], with a library's own words for a stack that is full.
#[inline]
fn reserve_or(
    stack: &mut Stack<'_>,
    slots: usize,
    overflow: impl FnOnce() -> LuaError,
) -> Result<(), LuaError> {
    stack.reserve(slots).or_else(|_| stack.check_memory(0).and_then(|()| Err(overflow())))
}

/// The place in an array that `key` stands for, if it can stand for one.
#[inline]
fn array_position(key: Value<'_>) -> Option<i32> {
    let Value::Number(number) = key else { return None };
    Some(number as i32).filter(|&position| position >= 1 && f64::from(position) == number)
}
