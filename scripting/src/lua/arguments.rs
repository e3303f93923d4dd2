//! Reading a function's arguments, with the conversions and error texts of Lua's `luaL_check*`.

use super::{LuaError, Stack, Value};

impl<'call> Stack<'call> {
    /// A string, or a number as a string. It is pinned, as by [`Self::pin_bytes`].
    #[inline]
    pub fn check_bytes(&mut self, position: i32) -> Result<&'call [u8], LuaError> {
        self.stringify_number(position);
        self.pin_bytes(position).ok_or_else(|| self.type_error(position, "string"))
    }

    /// A number, or a string that spells one.
    #[inline]
    pub fn check_number(&self, position: i32) -> Result<f64, LuaError> {
        self.to_number(position).ok_or_else(|| self.type_error(position, "number"))
    }

    /// A number without its fraction. One out of range is `i64::MIN`, as C makes it on x86-64.
    #[inline]
    pub fn check_integer(&self, position: i32) -> Result<i64, LuaError> {
        self.check_number(position).map(truncate)
    }

    /// Like [`Self::check_integer`], with a `default` for nil or nothing.
    #[inline]
    pub fn optional_integer(&self, position: i32, default: i64) -> Result<i64, LuaError> {
        if self.value(position) == Value::Nil { Ok(default) } else { self.check_integer(position) }
    }

    /// Checks that the argument is a table.
    #[inline]
    pub fn check_table(&self, position: i32) -> Result<(), LuaError> {
        match self.value(position) {
            Value::Table => Ok(()),
            _ => Err(self.type_error(position, "table")),
        }
    }

    /// `bad argument #1 to 'name' (string expected, got nil)`.
    #[cold]
    pub fn type_error(&self, position: i32, expected: &str) -> LuaError {
        LuaError::argument(
            position,
            format!("{expected} expected, got {}", self.type_name(position)),
        )
    }
}

/// C's cast of a double to a 64-bit integer, as x86-64 does it.
#[inline]
pub fn truncate(number: f64) -> i64 {
    if number < i64::MAX as f64 { number as i64 } else { i64::MIN }
}
