//! Loading one library: its `#!` line, and the run of its code in which it registers functions.

use std::time::{Duration, Instant};

use resp_proto::{ReplyBuf, split_words};

use super::Function;
use crate::convert::raise;
use crate::flags::split_first_line;
use crate::lua::{Cursor, LuaError, Stack, Value};
use crate::run::{Run, describe};
use crate::sandbox::Sandbox;
use crate::{Flags, Host, ScriptError};

const BAD_NAME: &str = "Library names can only contain letters, numbers, or underscores(_) and must be at least one character long";

/// Splits a library into its name and its code.
pub fn split_header(source: &[u8]) -> Result<(String, &[u8]), ScriptError> {
    if !source.starts_with(b"#!") {
        return Err(ScriptError::new("ERR Missing library metadata"));
    }
    let (words, code) = split_first_line(source)
        .and_then(|(line, code)| Some((split_words(line).ok()?, code)))
        .ok_or_else(|| ScriptError::new("ERR Invalid library metadata"))?;
    let mut name = None;
    for word in &words[1..] {
        let Some((_, value)) =
            word.split_at_checked(5).filter(|(key, _)| key.eq_ignore_ascii_case(b"name="))
        else {
            return Err(ScriptError::quoting("ERR Invalid metadata value given: ", word, ""));
        };
        if name.replace(value).is_some() {
            return Err(ScriptError::new(
                "ERR Invalid metadata value, name argument was given multiple times",
            ));
        }
    }
    let name = name.ok_or_else(|| ScriptError::new("ERR Library name was not given"))?;
    let name = valid_name(name).ok_or_else(|| ScriptError::new(format!("ERR {BAD_NAME}")))?;
    match &words[0]["#!".len()..] {
        engine if engine.eq_ignore_ascii_case(b"lua") => Ok((name, code)),
        engine => Err(ScriptError::quoting("ERR Engine '", engine, "' not found")),
    }
}

fn valid_name(name: &[u8]) -> Option<String> {
    let is_valid =
        !name.is_empty() && name.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_');
    is_valid.then(|| String::from_utf8_lossy(name).into_owned())
}

/// The host of a library that is loading.
struct Timer {
    start: Instant,
    timeout: Duration,
}

impl Host for Timer {
    fn call(&mut self, _: &[&[u8]], out: &mut ReplyBuf) {
        out.error("ERR Commands cannot be called while a library loads");
    }

    fn may_continue(&mut self) -> bool {
        self.start.elapsed() < self.timeout
    }
}

/// Runs a library's `code`, and gives the functions that it registers.
pub fn run_library(
    sandbox: &mut Sandbox,
    code: &[u8],
    timeout: Duration,
) -> Result<Vec<Function>, ScriptError> {
    let code = sandbox.compile(code, c"@user_function", "ERR Error compiling function: ")?;
    let mut timer = Timer { start: Instant::now(), timeout };
    let mut run = Run::new(&mut timer, &mut sandbox.replies);
    run.registered = Some(Vec::new());
    sandbox.lua.enter(|stack| {
        stack.push_kept(code);
        stack.release(code);
        let outcome = stack.lend_run(&mut run, |stack| {
            sandbox.fixtures.while_loading(stack, |stack| stack.call(0, Some(0)))
        });
        let functions = run.registered.unwrap_or_default();
        let outcome = match outcome {
            Ok(()) if functions.is_empty() => Err(ScriptError::new("ERR No functions registered")),
            Ok(()) => Ok(functions),
            Err(error) => {
                functions.iter().for_each(|function| stack.release(function.code));
                Err(ScriptError::quoting(
                    "ERR Error registering functions: ",
                    &describe(stack, error).text,
                    "",
                ))
            }
        };
        stack.settle_collector();
        outcome
    })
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

fn register(stack: &mut Stack<'_>, registered: &mut Vec<Function>) -> Result<(), &'static str> {
    let Registration { name, description, flags } = match stack.top() {
        1 => read_named(stack)?,
        2 => read_positional(stack)?,
        _ => return Err("wrong number of arguments to redis.register_function"),
    };
    let name = valid_name(&name).ok_or(BAD_NAME)?;
    if registered.iter().any(|function| function.name.eq_ignore_ascii_case(&name)) {
        return Err("Function already exists in the library");
    }
    // These copies are outside Lua's heap, but must fit under its limit too.
    let size = |name: &str, description: &Option<Vec<u8>>| {
        name.len() + description.as_ref().map_or(0, Vec::len)
    };
    let held: usize = registered.iter().map(|other| size(&other.name, &other.description)).sum();
    stack.check_memory(held + size(&name, &description)).map_err(|_| "not enough memory")?;
    registered.push(Function { name, description, flags, code: stack.keep() });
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
