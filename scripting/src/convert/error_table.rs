//! Errors as scripts see them: a table with the text in its field `err`.

use super::push_tagged;
use crate::ScriptError;
use crate::error::{trim_line_end, until_nul};
use crate::lua::{LuaError, Stack};

/// Redis's mark on the error of a command, which its statistics have already counted.
const FROM_COMMAND: &str = "ignore_error_stats_update";

pub struct ErrorTable;

impl ErrorTable {
    /// Pushes the table for `text`. Its first word is its code; a lone word gets `ERR`.
    pub fn push(stack: &mut Stack<'_>, text: &[u8]) -> Result<(), LuaError> {
        let text = until_nul(text);
        let (code, message) = match memchr::memchr(b' ', text) {
            Some(space) => (&text[..space], &text[space + 1..]),
            None => (&b"ERR"[..], text),
        };
        let breaks = message.iter().take_while(|byte| b"\r\n".contains(byte)).count();
        push_tagged(stack, "err", &[code, b" ", trim_line_end(&message[breaks..])].concat())
    }

    /// Like [`Self::push`], for the error of a command.
    pub fn push_from_command(stack: &mut Stack<'_>, text: &[u8]) -> Result<(), LuaError> {
        Self::push(stack, text)?;
        stack.push_bool(true);
        stack.raw_set_field(-2, FROM_COMMAND)
    }

    /// The error that the table on top stands for, if a script returns it.
    pub fn returned(stack: &mut Stack<'_>) -> Option<ScriptError> {
        stack.raw_get_field(-1, "err");
        let text = stack.bytes(-1).map(|text| trim_line_end(until_nul(text)).to_vec());
        stack.pop(1);
        text.map(|text| ScriptError { text, is_from_command: Self::is_from_command(stack) })
    }

    /// The error that the table on top stands for, if a script raises it.
    pub fn raised(stack: &mut Stack<'_>) -> ScriptError {
        stack.raw_get_field(-1, "err");
        stack.stringify_number(-1);
        let text = stack.bytes(-1).map_or(&b"ERR unknown error"[..], until_nul).to_vec();
        stack.pop(1);
        ScriptError { text, is_from_command: Self::is_from_command(stack) }
    }

    fn is_from_command(stack: &mut Stack<'_>) -> bool {
        stack.raw_get_field(-1, FROM_COMMAND);
        let is_marked = stack.is_truthy(-1);
        stack.pop(1);
        is_marked
    }
}

/// An error of the `redis` table's own functions, which is a table and names no position.
#[cold]
pub fn raise(stack: &mut Stack<'_>, message: &str) -> LuaError {
    // A script can be stopped anywhere, even where its stack has no room to build a table.
    if stack.reserve(4).is_err() {
        return LuaError::bare(message);
    }
    push_tagged(stack, "err", format!("ERR {message}").as_bytes())
        .err()
        .unwrap_or(LuaError::ON_STACK)
}
