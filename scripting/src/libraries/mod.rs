//! The libraries that Redis adds to Lua's own.

use crate::lua::{LuaError, Stack};

/// Adds the libraries to the globals, as plain tables. The sandbox makes them read-only afterwards.
pub fn open(_stack: &mut Stack<'_>) -> Result<(), LuaError> {
    Ok(())
}
