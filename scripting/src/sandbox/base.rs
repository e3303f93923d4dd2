//! Lua's basic functions that scripts get in another form.

use std::ffi::CString;

use resp_proto::parse_int;

use crate::error::until_nul;
use crate::lua::{LuaError, Stack, Value};

pub fn open(stack: &mut Stack<'_>, globals: i32) -> Result<(), LuaError> {
    stack.set_functions(globals, &[("pcall", pcall), ("xpcall", xpcall)])?;
    stack.set_functions(globals, &[("loadstring", loadstring), ("load", load)])?;
    stack.guard_functions(globals, &[("tonumber", read_plain_integer)])?;
    stack.raw_get_field(globals, "coroutine");
    stack.set_functions(-1, &[("resume", resume)])?;
    stack.raw_get_field(-1, "create");
    stack.push_closure(wrap, 1);
    stack.raw_set_field(-2, "wrap")?;
    stack.pop(1);
    Ok(())
}

/// Spares `tonumber` its two calls of `strtod` for what scripts mostly give it.
fn read_plain_integer(stack: &mut Stack<'_>) -> Result<usize, LuaError> {
    if let (1, Some(int)) = (stack.top(), stack.bytes(1).and_then(parse_int)) {
        stack.push_number(int as f64);
        stack.replace(1);
    }
    Ok(0)
}

/// As in Redis, it gives the text of an error table, since older scripts expect a string.
fn pcall(stack: &mut Stack<'_>) -> Result<usize, LuaError> {
    if stack.top() == 0 {
        return Err(LuaError::argument(1, "value expected"));
    }
    if !call_with_verdict(stack, 0) && stack.value(2) == Value::Table {
        stack.raw_get_field(2, "err");
        if let Value::String(_) | Value::Number(_) = stack.value(3) {
            stack.replace(2)
        } else {
            stack.pop(1)
        }
    }
    Ok(stack.top() as usize)
}

fn xpcall(stack: &mut Stack<'_>) -> Result<usize, LuaError> {
    if stack.top() < 2 {
        return Err(LuaError::argument(2, "value expected"));
    }
    stack.set_top(2);
    stack.insert(1);
    call_with_verdict(stack, 1);
    Ok(stack.top() as usize - 1)
}

/// Calls the function just above `handler`, which may be 0, and leaves whether that went well below
/// its results. The verdict goes there first, since the results may leave no room for it.
fn call_with_verdict(stack: &mut Stack<'_>, handler: i32) -> bool {
    let verdict = handler + 1;
    stack.push_bool(true);
    stack.insert(verdict);
    let is_well = stack.call_with_handler(stack.top() - verdict - 1, None, handler).is_ok();
    if !is_well {
        stack.push_bool(false);
        stack.replace(verdict);
    }
    is_well
}

fn loadstring(stack: &mut Stack<'_>) -> Result<usize, LuaError> {
    let source = stack.check_bytes(1)?;
    let name = chunk_name(stack, source)?;
    let loaded = stack.load(source, &name);
    Ok(function_or_complaint(stack, loaded))
}

fn load(stack: &mut Stack<'_>) -> Result<usize, LuaError> {
    let name = chunk_name(stack, b"=(load)")?;
    if stack.value(1) != Value::Function {
        return Err(stack.type_error(1, "function"));
    }
    let mut source = Vec::new();
    let loaded = loop {
        stack.push_copy(1);
        if let Err(error) = stack.call(0, Some(1)) {
            break Err(error);
        }
        stack.stringify_number(-1);
        match stack.value(-1) {
            Value::Nil | Value::String(b"") => break stack.load(&source, &name),
            Value::String(piece) => source.extend_from_slice(piece),
            _ => {
                stack.push_bytes("reader function must return a string");
                break Err(LuaError::ON_STACK);
            }
        }
        stack.pop(1);
        stack.check_memory(source.len())?;
        stack.poll()?;
    };
    Ok(function_or_complaint(stack, loaded))
}

fn chunk_name(stack: &mut Stack<'_>, default: &[u8]) -> Result<CString, LuaError> {
    let name = if stack.value(2) == Value::Nil { default } else { stack.check_bytes(2)? };
    Ok(CString::new(until_nul(name)).unwrap_or_default())
}

fn function_or_complaint(stack: &mut Stack<'_>, loaded: Result<(), LuaError>) -> usize {
    if loaded.is_ok() {
        return 1;
    }
    stack.push_nil();
    stack.insert(-2);
    2
}

fn resume(stack: &mut Stack<'_>) -> Result<usize, LuaError> {
    if stack.value(1) != Value::Coroutine {
        return Err(LuaError::argument(1, "coroutine expected"));
    }
    let is_well = stack.resume(1)?;
    stack.push_bool(is_well);
    stack.replace(1);
    Ok(stack.top() as usize)
}

/// Its upvalue is `coroutine.create`.
fn wrap(stack: &mut Stack<'_>) -> Result<usize, LuaError> {
    if stack.value(1) != Value::Function || stack.is_native_function(1) {
        return Err(LuaError::argument(1, "Lua function expected"));
    }
    stack.push_upvalue(1);
    stack.push_copy(1);
    stack.call(1, Some(1))?;
    stack.push_closure(resume_wrapped, 1);
    Ok(1)
}

fn resume_wrapped(stack: &mut Stack<'_>) -> Result<usize, LuaError> {
    stack.push_upvalue(1);
    stack.insert(1);
    if stack.resume(1)? {
        return Ok(stack.top() as usize - 1);
    }
    stack.stringify_number(-1);
    Err(stack.bytes(-1).map_or(LuaError::ON_STACK, LuaError::new))
}
