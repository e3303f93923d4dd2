//! Loading one library: its `#!` line, and the run of its code in which it registers functions.

use std::time::{Duration, Instant};

use resp_proto::{ReplyBuf, split_words};

use super::{BAD_NAME, Function, Registered, valid_name};
use crate::flags::split_first_line;
use crate::run::{Run, describe};
use crate::sandbox::Sandbox;
use crate::{Host, ScriptError};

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
    run.registered = Some(Registered::default());
    sandbox.lua.enter(|stack| {
        stack.push_kept(code);
        stack.release(code);
        let outcome = stack.lend_run(&mut run, |stack| {
            sandbox.fixtures.while_loading(stack, |stack| stack.call(0, Some(0)))
        });
        let functions = run.registered.unwrap_or_default().functions;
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
