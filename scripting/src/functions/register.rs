//! `redis.register_function`, by which a library that is loading names its functions.

use ahash::AHashSet;

use super::{BAD_NAME, Function, lower, valid_name};
use crate::Flags;
use crate::convert::raise;
use crate::lua::{Cursor, LuaError, Stack, Value};

/// What a library has registered so far.
#[derive(Default)]
pub struct Registered {
    pub functions: Vec<Function>,
    /// In lower case.
    names: AHashSet<Vec<u8>>,
    /// The size of the names and descriptions.
    text_bytes: usize,
}

/// `redis.register_function(name, callback)`, or with one table of named arguments.
pub fn register_function(stack: &mut Stack<'_>) -> Result<usize, LuaError> {
    stack.with_run(|stack, run| {
        let outcome = match &mut run.registered {
            Some(registered) => register(stack, registered),
            None => Err("redis.register_function can only be called on FUNCTION LOAD command"),
        };
        outcome.map(|()| 0).map_err(|complaint| raise(stack, complaint))
    })
}

#[derive(Default)]
struct Registration {
    name: Vec<u8>,
    description: Option<Vec<u8>>,
    flags: Flags,
}

fn register(stack: &mut Stack<'_>, registered: &mut Registered) -> Result<(), &'static str> {
    let Registration { name, description, flags } = match stack.top() {
        1 => read_named(stack)?,
        2 => read_positional(stack)?,
        _ => return Err("wrong number of arguments to redis.register_function"),
    };
    let name = valid_name(&name).ok_or(BAD_NAME)?;
    let lower_name = lower(&name);
    if registered.names.contains(&lower_name) {
        return Err("Function already exists in the library");
    }
    // These copies are outside Lua's heap, but must fit under its limit too.
    let text_bytes = registered.text_bytes + name.len() + description.as_ref().map_or(0, Vec::len);
    stack.check_memory(text_bytes).map_err(|_| "not enough memory")?;
    registered.text_bytes = text_bytes;
    registered.names.insert(lower_name);
    registered.functions.push(Function { name, description, flags, code: stack.keep() });
    Ok(())
}

/// Leaves the callback on top.
fn read_positional(stack: &mut Stack<'_>) -> Result<Registration, &'static str> {
    let name =
        text(stack, 1).ok_or("first argument to redis.register_function must be a string")?;
    if stack.value(2) != Value::Function {
        return Err("second argument to redis.register_function must be a function");
    }
    Ok(Registration { name, ..Registration::default() })
}

/// Leaves the callback on top.
fn read_named(stack: &mut Stack<'_>) -> Result<Registration, &'static str> {
    const CALLBACK: i32 = 2;
    if stack.value(1) != Value::Table {
        return Err(
            "calling redis.register_function with a single argument is only applicable to Lua table (representing named arguments).",
        );
    }
    let (mut name, mut description, mut flags) = (None, None, Flags::default());
    let mut cursor = Cursor::default();
    stack.set_top(CALLBACK);
    while stack.next(1, &mut cursor) {
        let key = text(stack, -2)
            .ok_or("named argument key given to redis.register_function is not a string")?;
        match (&key.to_ascii_lowercase()[..], stack.value(-1)) {
            (b"function_name", _) => {
                name = Some(text(stack, -1).ok_or(
                    "function_name argument given to redis.register_function must be a string",
                )?);
            }
            (b"description", _) => {
                description = Some(text(stack, -1).ok_or(
                    "description argument given to redis.register_function must be a string",
                )?);
            }
            (b"callback", Value::Function) => stack.replace(CALLBACK),
            (b"callback", _) => {
                return Err(
                    "callback argument given to redis.register_function must be a function",
                );
            }
            (b"flags", Value::Table) => flags = read_flags(stack).ok_or("unknown flag given")?,
            (b"flags", _) => {
                return Err(
                    "flags argument to redis.register_function must be a table representing function flags",
                );
            }
            _ => return Err("unknown argument given to redis.register_function"),
        }
        stack.set_top(CALLBACK);
    }
    let name = name.ok_or("redis.register_function must get a function name argument")?;
    if stack.value(CALLBACK) == Value::Nil {
        return Err("redis.register_function must get a callback argument");
    }
    Ok(Registration { name, description, flags })
}

fn read_flags(stack: &mut Stack<'_>) -> Option<Flags> {
    let mut flags = Flags::default();
    for position in 1.. {
        stack.raw_get_at(-1, position);
        if stack.value(-1) == Value::Nil {
            break;
        }
        flags = flags.with(&stack.bytes(-1)?.to_ascii_lowercase())?;
        stack.pop(1);
    }
    Some(flags)
}

fn text(stack: &mut Stack<'_>, index: i32) -> Option<Vec<u8>> {
    stack.stringify_number(index);
    stack.bytes(index).map(<[u8]>::to_vec)
}
