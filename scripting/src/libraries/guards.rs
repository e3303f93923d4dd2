//! Checks in front of those of Lua's own functions that a script could crash the process with.

use super::output::Output;
use crate::lua::{Function, LuaError, Stack, Value};

/// The matcher recurses for each `?`, `*`, `+` and `-` of a pattern, by some 200 bytes at most. It
/// does so for captures too, but limits those to 32.
const MOST_QUANTIFIERS: usize = 2_000;

/// Every guard checks the native stack, and some need no more than that. They hold a buffer of 8 KB
/// there, and an error handler runs on top of it, and may call them again, 200 deep.
const NATIVE_STACK_ONLY: Function = |_| Ok(0);

const STRING_GUARDS: &[(&str, Function)] = &[
    ("find", |stack| if stack.is_truthy(4) { Ok(0) } else { check_pattern(stack) }),
    ("match", check_pattern),
    ("gmatch", check_pattern),
    ("gsub", check_pattern),
    ("char", NATIVE_STACK_ONLY),
    ("dump", NATIVE_STACK_ONLY),
    ("format", NATIVE_STACK_ONLY),
    ("lower", NATIVE_STACK_ONLY),
    ("reverse", NATIVE_STACK_ONLY),
    ("upper", NATIVE_STACK_ONLY),
];

/// Guards the functions in the globals, which are on top.
pub fn install(stack: &mut Stack<'_>) -> Result<(), LuaError> {
    stack.guard_functions(-1, &[("unpack", check_range)])?;
    stack.raw_get_field(-1, "table");
    stack.guard_functions(-1, &[("concat", NATIVE_STACK_ONLY)])?;
    stack.raw_get_field(-2, "string");
    stack.guard_functions(-1, STRING_GUARDS)?;
    stack.raw_get_field(-1, "gmatch");
    stack.raw_set_field(-2, "gfind")?;
    stack.set_functions(-1, &[("rep", rep)])?;
    stack.pop(2);
    Ok(())
}

fn check_pattern(stack: &mut Stack<'_>) -> Result<usize, LuaError> {
    let pattern = stack.bytes(2).unwrap_or_default();
    if pattern.len() > MOST_QUANTIFIERS && count_quantifiers(pattern) > MOST_QUANTIFIERS {
        return Err(LuaError::new("pattern too complex"));
    }
    Ok(0)
}

/// Counts the signs that are neither escaped nor in a set.
fn count_quantifiers(mut pattern: &[u8]) -> usize {
    let mut count = 0;
    loop {
        pattern = match pattern {
            [] => return count,
            [b'%', b'b', _, _, rest @ ..] | [b'%', _, rest @ ..] => rest,
            [b'[', b'^', set @ ..] | [b'[', set @ ..] => after_set(set),
            [byte, rest @ ..] => {
                count += usize::from(b"?*+-".contains(byte));
                rest
            }
        };
    }
}

/// A set has at least one member, which may be `]`.
fn after_set(mut set: &[u8]) -> &[u8] {
    while let [b'%', _, rest @ ..] | [_, rest @ ..] = set {
        match rest {
            [b']', after @ ..] => return after,
            _ => set = rest,
        }
    }
    set
}

/// `unpack` counts its results in an `int`, and an optimising compiler drops its test for overflow.
fn check_range(stack: &mut Stack<'_>) -> Result<usize, LuaError> {
    if stack.value(1) != Value::Table || stack.value(2) == Value::Nil {
        return Ok(0);
    }
    let first = stack.check_integer(2)? as i32;
    let last = stack.optional_integer(3, stack.raw_len(1) as i64)? as i32;
    if i64::from(last) - i64::from(first) >= i32::MAX.into() {
        return Err(LuaError::new("too many results to unpack"));
    }
    Ok(0)
}

/// Lua's own `string.rep` takes seconds to repeat nothing 2^31 times, or to run out of memory.
fn rep(stack: &mut Stack<'_>) -> Result<usize, LuaError> {
    let text = stack.check_bytes(1)?;
    let len = text.len() * (stack.check_integer(2)? as i32).max(0) as usize;
    Output::push_result(stack, |stack, out| {
        out.check(stack, len)?;
        out.bytes.reserve(len);
        out.bytes.extend_from_slice(&text[..len.min(text.len())]);
        while out.bytes.len() < len {
            out.bytes.extend_from_within(..out.bytes.len().min(len - out.bytes.len()));
        }
        Ok(())
    })
}
