//! The `redis` table.

use bytes::Buf;
use resp_proto::{Protocol, ReplyBuf};

use super::Kind;
use crate::convert::{ErrorTable, push_reply, push_tagged, raise, with_words};
use crate::lua::{LuaError, Stack, truncate};
use crate::{Digest, Permission, REDIS_VERSION, Replication};

const LONGEST_LOG_BYTES: usize = 64 << 10;
const LOG_LEVELS: [(&str, u32); 4] =
    [("LOG_DEBUG", 0), ("LOG_VERBOSE", 1), ("LOG_NOTICE", 2), ("LOG_WARNING", 3)];
const DESTINATIONS: [(&str, u32); 5] =
    [("REPL_NONE", 0), ("REPL_AOF", 1), ("REPL_REPLICA", 2), ("REPL_SLAVE", 2), ("REPL_ALL", 3)];

/// Pushes the table that a running script has.
pub fn push_table(stack: &mut Stack<'_>, kind: Kind) -> Result<(), LuaError> {
    push_loading_table(stack)?;
    set_numbers(stack, &DESTINATIONS)?;
    stack.set_functions(
        -1,
        &[
            ("call", call),
            ("pcall", |stack| send_command(stack).map(|_| 1)),
            ("error_reply", error_reply),
            ("status_reply", status_reply),
            ("sha1hex", sha1hex),
            ("setresp", setresp),
            ("set_repl", set_repl),
            ("acl_check_cmd", acl_check_cmd),
        ],
    )?;
    if kind == Kind::Functions {
        return Ok(());
    }
    // Effects are all that is ever replicated, and no debugger is ever attached.
    stack.set_functions(
        -1,
        &[
            ("replicate_commands", |stack| answer(stack, true)),
            ("breakpoint", |stack| answer(stack, false)),
            ("debug", |_| Ok(0)),
        ],
    )
}

/// Pushes the part of it that a library also has while it loads.
pub fn push_loading_table(stack: &mut Stack<'_>) -> Result<(), LuaError> {
    let [major, minor, patch] = REDIS_VERSION;
    stack.push_table(0, 64);
    stack.push_bytes(format!("{major}.{minor}.{patch}"));
    stack.raw_set_field(-2, "REDIS_VERSION")?;
    set_numbers(stack, &[("REDIS_VERSION_NUM", major << 16 | minor << 8 | patch)])?;
    set_numbers(stack, &LOG_LEVELS)?;
    stack.set_functions(-1, &[("log", log)])
}

fn set_numbers(stack: &mut Stack<'_>, numbers: &[(&str, u32)]) -> Result<(), LuaError> {
    numbers.iter().try_for_each(|&(name, number)| {
        stack.push_number(number.into());
        stack.raw_set_field(-2, name)
    })
}

fn answer(stack: &mut Stack<'_>, value: bool) -> Result<usize, LuaError> {
    stack.push_bool(value);
    Ok(1)
}

fn call(stack: &mut Stack<'_>) -> Result<usize, LuaError> {
    if send_command(stack)? { Ok(1) } else { Err(LuaError::ON_STACK) }
}

/// Runs the command that the arguments spell, and pushes its reply. Says whether that is no error.
#[inline]
fn send_command(stack: &mut Stack<'_>) -> Result<bool, LuaError> {
    stack.with_run(|stack, run| {
        run.check_not_stopped(stack)?;
        let replies = &mut *run.replies;
        replies.set_limit(stack.free_bytes());
        if let Err(complaint) = with_words(stack, |words| run.host.call(words, replies)) {
            return ErrorTable::push(stack, format!("ERR {complaint}").as_bytes()).map(|()| false);
        }
        stack.set_top(0);
        let is_well = !replies.chunk().starts_with(b"-");
        take_reply(stack, replies).map(|()| is_well)
    })
}

#[inline]
fn take_reply(stack: &mut Stack<'_>, replies: &mut ReplyBuf) -> Result<(), LuaError> {
    if replies.overflowed() {
        let protocol = std::mem::take(replies).protocol();
        replies.set_protocol(protocol);
        return Err(LuaError::out_of_memory());
    }
    if replies.chunk().len() < replies.len() {
        let pushed = stack
            .check_memory(replies.len())
            .and_then(|()| push_reply(stack, &mut &replies.drain()[..]));
        replies.advance(replies.len());
        return pushed;
    }
    let pushed = push_reply(stack, &mut replies.chunk());
    replies.advance(replies.len());
    pushed
}

fn error_reply(stack: &mut Stack<'_>) -> Result<usize, LuaError> {
    reply_table(stack, |stack, text| {
        ErrorTable::push(stack, text.strip_prefix(b"-").unwrap_or(text))
    })
}

fn status_reply(stack: &mut Stack<'_>) -> Result<usize, LuaError> {
    reply_table(stack, |stack, text| push_tagged(stack, "ok", text))
}

fn reply_table(
    stack: &mut Stack<'_>,
    push: fn(&mut Stack<'_>, &[u8]) -> Result<(), LuaError>,
) -> Result<usize, LuaError> {
    match stack.pin_bytes(1) {
        Some(text) if stack.top() == 1 => push(stack, text)?,
        _ => ErrorTable::push(stack, b"ERR wrong number or type of arguments")?,
    }
    Ok(1)
}

fn sha1hex(stack: &mut Stack<'_>) -> Result<usize, LuaError> {
    if stack.top() != 1 {
        return Err(raise(stack, "wrong number of arguments"));
    }
    stack.stringify_number(1);
    let digest = Digest::of(stack.bytes(1).unwrap_or_default());
    stack.push_bytes(digest);
    Ok(1)
}

fn log(stack: &mut Stack<'_>) -> Result<usize, LuaError> {
    if stack.top() < 2 {
        return Err(raise(stack, "redis.log() requires two arguments or more."));
    }
    let level = stack
        .to_number(1)
        .ok_or_else(|| raise(stack, "First argument must be a number (log level)."))?;
    let parts = 2..=stack.top();
    parts.clone().for_each(|index| stack.stringify_number(index));
    // What a script logs cannot pass for a line of its own.
    let bytes =
        parts.filter_map(|index| stack.bytes(index)).flat_map(|part| b" ".iter().chain(part));
    let line = || {
        let text = String::from_utf8_lossy(
            &bytes.skip(1).take(LONGEST_LOG_BYTES).copied().collect::<Vec<_>>(),
        )
        .into_owned();
        text.replace(char::is_control, " ")
    };
    match truncate(level) {
        0 => tracing::trace!("{}", line()),
        1 => tracing::debug!("{}", line()),
        2 => tracing::info!("{}", line()),
        3 => tracing::warn!("{}", line()),
        _ => return Err(raise(stack, "Invalid log level.")),
    }
    Ok(0)
}

/// The one argument of the function `name`, where anything but a number is 0.
fn only_number(stack: &mut Stack<'_>, name: &str) -> Result<i64, LuaError> {
    match stack.top() {
        1 => Ok(stack.to_number(1).map_or(0, truncate)),
        _ => Err(raise(stack, &format!("redis.{name}() requires one argument."))),
    }
}

fn setresp(stack: &mut Stack<'_>) -> Result<usize, LuaError> {
    let protocol = match only_number(stack, "setresp")? {
        2 => Protocol::Resp2,
        3 => Protocol::Resp3,
        _ => return Err(raise(stack, "RESP version must be 2 or 3.")),
    };
    stack.with_run(|_, run| {
        run.replies.set_protocol(protocol);
        Ok(0)
    })
}

fn set_repl(stack: &mut Stack<'_>) -> Result<usize, LuaError> {
    let bits @ 0..=3 = only_number(stack, "set_repl")? else {
        return Err(raise(
            stack,
            "Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.",
        ));
    };
    stack.with_run(|_, run| {
        run.host.set_replication(Replication { aof: bits & 1 != 0, replicas: bits & 2 != 0 });
        Ok(0)
    })
}

fn acl_check_cmd(stack: &mut Stack<'_>) -> Result<usize, LuaError> {
    stack.with_run(|stack, run| match with_words(stack, |words| run.host.permission(words)) {
        Ok(Permission::Granted) => answer(stack, true),
        Ok(Permission::Denied) => answer(stack, false),
        Ok(Permission::UnknownCommand) => {
            Err(raise(stack, "Invalid command passed to redis.acl_check_cmd()"))
        }
        Ok(Permission::WrongArity) => {
            Err(raise(stack, "Wrong number of args for redis.acl_check_cmd()"))
        }
        Err(complaint) => Err(raise(stack, complaint)),
    })
}
