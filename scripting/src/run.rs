//! One run of a script or function, from its arguments to its reply or error.

use resp_proto::{Protocol, ReplyBuf};

use crate::convert::{self, ErrorTable};
use crate::functions::Registered;
use crate::lua::{LuaError, Position, Ref, Stack, Value};
use crate::sandbox::{Kind, Sandbox};
use crate::{Flags, Host, ScriptError};

/// Why a script ends when its host stops it.
pub const KILLED: &str = "Script killed by user with SCRIPT KILL...";

/// What the functions of the `redis` table share while a script runs.
pub struct Run<'a> {
    pub host: &'a mut dyn Host,
    /// Takes the reply of each command, in the protocol that the script has chosen.
    pub replies: &'a mut ReplyBuf,
    /// The functions so far of the library that is being loaded, if one is.
    pub registered: Option<Registered>,
    /// The host has told it to stop.
    is_stopped: bool,
    failed_at: Option<Position>,
}

impl<'a> Run<'a> {
    pub fn new(host: &'a mut dyn Host, replies: &'a mut ReplyBuf) -> Self {
        replies.set_protocol(Protocol::Resp2);
        Self { host, replies, registered: None, is_stopped: false, failed_at: None }
    }

    /// Fails once the host has told the script to stop.
    #[inline]
    pub fn check_not_stopped(&self, stack: &mut Stack<'_>) -> Result<(), LuaError> {
        match (self.is_stopped, &self.registered) {
            (false, _) => Ok(()),
            (true, None) => Err(convert::raise(stack, KILLED)),
            (true, Some(_)) => Err(convert::raise(stack, "FUNCTION LOAD timeout")),
        }
    }
}

/// Asks the host whether the script may go on.
pub fn poll(stack: &mut Stack<'_>) -> Result<(), LuaError> {
    stack.with_run(|stack, run| {
        run.is_stopped = run.is_stopped || !run.host.may_continue();
        run.check_not_stopped(stack)
    })
}

/// The error handler of a run, which notes where the error came from before Lua forgets.
pub fn note_position(stack: &mut Stack<'_>) -> Result<usize, LuaError> {
    stack.with_run(|stack, run| {
        let raiser = stack.position(1).filter(|position| position.source != b"=[C]");
        run.failed_at = raiser.or_else(|| stack.position(2));
        Ok(1)
    })
}

/// A script or a function that is ready to run.
pub struct Callable<'a> {
    pub(crate) sandbox: &'a mut Sandbox,
    pub(crate) code: Ref,
    pub(crate) name: &'a [u8],
    pub(crate) flags: Option<Flags>,
}

impl<'a> Callable<'a> {
    /// A function's name, or a script's digest.
    pub fn name(&self) -> &'a [u8] {
        self.name
    }

    /// What it declares; `None` for a script without a `#!` line. The host enforces them.
    pub fn flags(&self) -> Option<Flags> {
        self.flags
    }

    /// Runs it, and writes its result to `out`. An error, raised or returned, is not written.
    pub fn run(
        self,
        keys: &[&[u8]],
        arguments: &[&[u8]],
        host: &mut dyn Host,
        out: &mut ReplyBuf,
    ) -> Result<(), ScriptError> {
        let Sandbox { lua, replies, fixtures, limit_bytes } = self.sandbox;
        let mut run = Run::new(host, replies);
        lua.enter(|stack| {
            stack.push_kept(fixtures.error_handler);
            let called = stack.lend_run(&mut run, |stack| {
                stack.push_kept(self.code);
                match fixtures.kind {
                    Kind::Functions => {
                        convert::push_list(stack, keys)?;
                        convert::push_list(stack, arguments)?;
                        stack.call_with_handler(2, Some(1), 1)
                    }
                    Kind::Scripts => {
                        fixtures.set_lists(stack, [keys, arguments])?;
                        stack.call_with_handler(0, Some(1), 1)
                    }
                }
            });
            let outcome = match called {
                Ok(()) => {
                    let protocol = run.replies.protocol();
                    stack.lend_run(&mut run, |stack| {
                        convert::write_reply(stack, protocol, *limit_bytes, out)
                    })
                }
                Err(error) => Err(describe(stack, error).located(self.name, run.failed_at)),
            };
            stack.set_top(0);
            if fixtures.kind == Kind::Scripts && stack.has_grown_much() {
                fixtures.drop_lists(stack);
            }
            stack.settle_collector();
            outcome
        })
    }
}

/// The reply for an error that ended a run.
#[cold]
pub fn describe(stack: &mut Stack<'_>, error: LuaError) -> ScriptError {
    if let Some(text) = error.into_text() {
        stack.push_bytes(text);
    }
    stack.stringify_number(-1);
    match stack.value(-1) {
        Value::Table => ErrorTable::raised(stack),
        Value::String(text) => ScriptError::quoting("ERR ", text, ""),
        Value::Bool(value) => ScriptError::new(format!("ERR {value}")),
        _ => ScriptError::new(format!("ERR {}", stack.type_name(-1))),
    }
}

impl ScriptError {
    fn located(mut self, name: &[u8], position: Option<Position>) -> Self {
        self.text.extend([b" script: ", name].concat());
        if let Some(Position { source, line }) = position {
            self.text.extend([b", on ", &source[..], format!(":{line}").as_bytes()].concat());
        }
        self.text.push(b'.');
        self
    }
}
