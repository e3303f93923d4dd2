//! From a command's reply to a Lua value. It reads the bytes in place, with no tree in between.

use resp_proto::parse_int;

use super::ErrorTable;
use crate::lua::{LuaError, Stack};

/// Pushes a sequence of strings.
#[inline]
pub fn push_list(stack: &mut Stack<'_>, items: &[&[u8]]) -> Result<(), LuaError> {
    stack.push_table(items.len(), 0);
    fill_list(stack, items)
}

/// Sets the first items of the table on top.
#[inline]
pub fn fill_list(stack: &mut Stack<'_>, items: &[&[u8]]) -> Result<(), LuaError> {
    for (position, item) in (1..).zip(items) {
        stack.push_bytes(item);
        stack.raw_set_at(-2, position)?;
    }
    Ok(())
}

/// Pushes `{[tag] = text}`.
pub fn push_tagged(stack: &mut Stack<'_>, tag: &str, text: &[u8]) -> Result<(), LuaError> {
    stack.push_bytes(text);
    wrap(stack, tag)
}

/// Pushes the reply at the start of `input`, and moves past it.
pub fn push_reply(stack: &mut Stack<'_>, input: &mut &[u8]) -> Result<(), LuaError> {
    stack.reserve(4)?;
    let end = input.iter().position(|&byte| byte == b'\r').ok_or_else(malformed)?;
    let (&kind, line) = take(input, end)?.split_first().ok_or_else(malformed)?;
    let length = || parse_int(line).and_then(|len| usize::try_from(len).ok()).ok_or_else(malformed);
    match kind {
        b'$' | b'*' if line == b"-1" => stack.push_bool(false),
        b'$' => {
            let text = take(input, length()?)?;
            stack.check_memory(text.len())?;
            stack.push_bytes(text);
        }
        b':' => {
            stack.push_number(parse_int(line).map_or_else(|| float(line), |int| Ok(int as f64))?)
        }
        b'+' => push_tagged(stack, "ok", line)?,
        b'-' => ErrorTable::push_from_command(stack, line)?,
        b'*' | b'>' => {
            let len = length()?;
            stack.push_table(len, 0);
            for position in (1..).take(len) {
                push_reply(stack, input)?;
                stack.raw_set_at(-2, position)?;
            }
        }
        b'%' | b'~' | b'|' => {
            // No size hint: the order of `pairs` depends on how a table grew.
            stack.push_table(0, 0);
            for _ in 0..length()? {
                push_reply(stack, input)?;
                if kind == b'~' {
                    stack.push_bool(true)
                } else {
                    push_reply(stack, input)?
                }
                stack.raw_set(-3)?;
            }
            if kind == b'|' {
                // Scripts do not see attributes.
                stack.pop(1);
                return push_reply(stack, input);
            }
            wrap(stack, if kind == b'~' { "set" } else { "map" })?;
        }
        b'_' => stack.push_nil(),
        b'#' => stack.push_bool(line == b"t"),
        b',' => {
            stack.push_number(float(line)?);
            wrap(stack, "double")?;
        }
        b'(' => push_tagged(stack, "big_number", line)?,
        b'=' => {
            let (format, text) =
                take(input, length()?)?.split_at_checked(4).ok_or_else(malformed)?;
            push_tagged(stack, "string", text)?;
            stack.push_bytes(&format[..3]);
            stack.raw_set_field(-2, "format")?;
            wrap(stack, "verbatim_string")?;
        }
        _ => return Err(malformed()),
    }
    Ok(())
}

/// Replaces the value on top with `{[tag] = value}`.
fn wrap(stack: &mut Stack<'_>, tag: &str) -> Result<(), LuaError> {
    stack.push_table(0, 1);
    stack.push_bytes(tag);
    stack.push_copy(-3);
    stack.raw_set(-3)?;
    stack.replace(-2);
    Ok(())
}

/// Takes `len` bytes, and the line break after them.
#[inline]
fn take<'a>(input: &mut &'a [u8], len: usize) -> Result<&'a [u8], LuaError> {
    input.split_off(..len.saturating_add(2)).map(|taken| &taken[..len]).ok_or_else(malformed)
}

fn float(text: &[u8]) -> Result<f64, LuaError> {
    str::from_utf8(text).ok().and_then(|text| text.parse().ok()).ok_or_else(malformed)
}

#[cold]
fn malformed() -> LuaError {
    LuaError::new("the command gave no valid reply")
}
