//! `FUNCTION`: the libraries, which are part of the data. Changes go to the journal as they were sent.

use std::time::Duration;

use persist::rdb::{Payload, dump_libraries};
use scripting::{Function, Functions, Library, Policy};

use super::{KILL_TIPS, is_flush_mode, managing, watching};
use crate::commands::keyspace::BAD_ENDING;
use crate::commands::prelude::*;
use crate::exec::Caller;
use crate::glob;
use crate::scripts::ScriptKind;

pub const COMMANDS: &[Spec] =
    &[Spec::container("function", &[DELETE, DUMP, FLUSH, KILL, LIST, LOAD, RESTORE, STATS, HELP])
        .doc("7.0.0", "", "Manages function libraries.")];

const ENGINE: &str = "LUA";
/// How long the code of a library may run while it registers its functions.
const LOAD_TIMEOUT: Duration = Duration::from_millis(500);

const fn changing(spec: Spec) -> Spec {
    managing(spec).flags(&[Flag::Write]).tips(tips::ON_ALL_SHARDS)
}

/// A library that comes from a journal has loaded once, so it is refused neither on a slower day
/// nor under a lower memory limit.
fn has_limits(cx: &Cx<'_>) -> bool {
    matches!(cx.caller, Caller::Client | Caller::Transaction)
}

fn with_functions<R>(cx: &Cx<'_>, work: impl FnOnce(&mut Functions) -> R) -> R {
    let limit_bytes = if has_limits(cx) { cx.settings().lua_memory_limit } else { usize::MAX };
    cx.engine.scripting.with_functions(limit_bytes, work)
}

fn load_timeout(cx: &Cx<'_>) -> Duration {
    if has_limits(cx) { LOAD_TIMEOUT } else { Duration::MAX }
}

const LOAD: Spec = changing(Spec::new("load", load)).arity(-3).flags(&[Flag::DenyOom]).doc(
    "7.0.0",
    "[REPLACE] function-code",
    "Loads a library, and gives its name.",
);

fn load(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (options, source) = args.rest().split_at(args.len() - 1);
    if let Some(unknown) = options.iter().find(|option| !option.eq_ignore_ascii_case(b"REPLACE")) {
        return Err(CmdError::quoting("ERR Unknown option given: ", unknown, ""));
    }
    let policy = if options.is_empty() { Policy::Append } else { Policy::Replace };
    out.bulk(with_functions(cx, |functions| functions.load(source[0], policy, load_timeout(cx)))?);
    cx.changed_many(1);
    Ok(())
}

const DELETE: Spec = changing(Spec::new("delete", delete)).arity(3).doc(
    "7.0.0",
    "library-name",
    "Removes a library and its functions.",
);

fn delete(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let name = args.bytes()?;
    if !with_functions(cx, |functions| functions.delete(name)) {
        return Err(CmdError::new("ERR Library not found"));
    }
    cx.changed_many(1);
    out.ok();
    Ok(())
}

const FLUSH: Spec = changing(Spec::new("flush", flush)).arity(-2).doc(
    "7.0.0",
    "[ASYNC | SYNC]",
    "Removes every library.",
);

fn flush(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    if args.len() > 1 {
        return Err(args.bad_subcommand());
    }
    if !is_flush_mode(args) {
        return Err(CmdError::new("ERR FUNCTION FLUSH only supports SYNC|ASYNC option"));
    }
    with_functions(cx, Functions::flush);
    cx.changed_many(1);
    out.ok();
    Ok(())
}

const DUMP: Spec = managing(Spec::new("dump", dump)).arity(2).doc(
    "7.0.0",
    "",
    "Gives every library, as a payload for FUNCTION RESTORE.",
);

fn dump(cx: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    out.bulk(dump_libraries(cx.engine.function_libraries(), cx.settings().rdbcompression));
    Ok(())
}

const RESTORE: Spec =
    changing(Spec::new("restore", restore)).arity(-3).flags(&[Flag::DenyOom]).doc(
        "7.0.0",
        "serialized-value [FLUSH | APPEND | REPLACE]",
        "Loads all the libraries in a payload, or none.",
    );

fn restore(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    const POLICIES: &[(&str, Policy)] =
        &[("APPEND", Policy::Append), ("REPLACE", Policy::Replace), ("FLUSH", Policy::Flush)];
    if args.len() > 2 {
        return Err(args.bad_subcommand());
    }
    let (payload, policy) = (args.bytes()?, args.one_of(POLICIES).unwrap_or(Policy::Append));
    if !args.is_empty() {
        return Err(CmdError::new(
            "ERR Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE.",
        ));
    }
    let payload = Payload::open(payload).or(Err(BAD_ENDING))?;
    let sources =
        payload.libraries().map_err(|_| CmdError::new("ERR given type is not a function"))?;
    with_functions(cx, |functions| functions.restore(&sources, policy, load_timeout(cx)))?;
    cx.changed_many(1);
    out.ok();
    Ok(())
}

const LIST: Spec = managing(Spec::new("list", list)).arity(-2).tips(tips::ANY_ORDER).doc(
    "7.0.0",
    "[LIBRARYNAME library-name-pattern] [WITHCODE]",
    "Describes the libraries and their functions.",
);

fn list(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (mut with_code, mut pattern) = (false, None);
    while !args.is_empty() {
        if !with_code && args.flag("WITHCODE") {
            with_code = true;
        } else if pattern.is_none() && args.flag("LIBRARYNAME") {
            pattern = Some(
                args.bytes()
                    .map_err(|_| CmdError::new("ERR library name argument was not given"))?,
            );
        } else {
            return Err(CmdError::quoting("ERR Unknown argument ", args.bytes()?, ""));
        }
    }
    let is_wanted = |library: &&Library| {
        pattern.is_none_or(|pattern| glob::matches_ignoring_case(pattern, library.name.as_bytes()))
    };
    with_functions(cx, |functions| {
        let libraries: Vec<_> = functions.libraries().filter(is_wanted).collect();
        out.array(libraries.len());
        libraries.into_iter().for_each(|library| describe(library, with_code, out));
    });
    Ok(())
}

fn describe(library: &Library, with_code: bool, out: &mut ReplyBuf) {
    out.map(3 + usize::from(with_code));
    ["library_name", &library.name, "engine", ENGINE, "functions"]
        .into_iter()
        .for_each(|word| out.bulk(word));
    out.array(library.functions.len());
    for Function { name, description, flags, .. } in &library.functions {
        out.map(3);
        ["name", name, "description"].into_iter().for_each(|word| out.bulk(word));
        out.bulk_or_null(description.as_ref());
        out.bulk("flags");
        out.set(flags.names().count());
        flags.names().for_each(|flag| out.status(flag));
    }
    if with_code {
        out.bulk("library_code");
        out.bulk(&library.source);
    }
}

const KILL: Spec =
    watching(Spec::new("kill", |cx, _, out| super::kill(cx, ScriptKind::Function, out)))
        .tips(KILL_TIPS)
        .doc("7.0.0", "", "Stops a slow function that has not written.");

const STATS: Spec = watching(Spec::new("stats", stats))
    .tips(&["nondeterministic_output", "request_policy:all_shards", "response_policy:special"])
    .doc("7.0.0", "", "Describes the slow function, if one is running, and counts the libraries.");

fn stats(cx: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    out.map(2);
    out.bulk("running_script");
    match &*cx.engine.scripting.slow.lock() {
        None => out.null(),
        Some(script) if script.kind == ScriptKind::Eval => return Err(script.kind.busy_error()),
        Some(script) => {
            out.map(3);
            out.bulk("name");
            out.bulk(&script.name);
            out.bulk("command");
            out.array(script.words.len());
            script.words.iter().for_each(|word| out.bulk(word));
            out.bulk("duration_ms");
            out.int(cx.clock_reading.saturating_sub(script.started).as_millis() as i64);
        }
    }
    let usage = cx.engine.scripting.functions_usage.get();
    out.bulk("engines");
    out.map(1);
    out.bulk(ENGINE);
    out.map(2);
    out.bulk("libraries_count");
    out.count(usage.libraries);
    out.bulk("functions_count");
    out.count(usage.callables);
    Ok(())
}
