//! The commands that run a script or a function.

use scripting::{Digest, Flags};

use crate::Engine;
use crate::commands::prelude::*;
use crate::exec::ScriptCall;
use crate::scripts::ScriptKind;
use crate::stats::Count;

pub const COMMANDS: &[Spec] = &[
    writing(Spec::new("eval", eval)).doc(
        "2.6.0",
        "script numkeys:int [key...] [arg...]",
        "Runs a Lua script.",
    ),
    reading(Spec::new("eval_ro", eval)).doc(
        "7.0.0",
        "script numkeys:int [key...] [arg...]",
        "Runs a Lua script that may not write.",
    ),
    writing(Spec::new("evalsha", evalsha)).doc(
        "2.6.0",
        "sha1 numkeys:int [key...] [arg...]",
        "Runs a cached script.",
    ),
    reading(Spec::new("evalsha_ro", evalsha)).doc(
        "7.0.0",
        "sha1 numkeys:int [key...] [arg...]",
        "Runs a cached script that may not write.",
    ),
    writing(Spec::new("fcall", fcall)).doc(
        "7.0.0",
        "function numkeys:int [key...] [arg...]",
        "Calls a function.",
    ),
    reading(Spec::new("fcall_ro", fcall)).doc(
        "7.0.0",
        "function numkeys:int [key...] [arg...]",
        "Calls a function that declares `no-writes`.",
    ),
];

const NO_SCRIPT: CmdError = CmdError::new("NOSCRIPT No matching script. Please use EVAL.");

/// A script may use keys that it does not declare, so it gets them all.
const fn running(spec: Spec, usage: KeyUse) -> Spec {
    spec.arity(-3)
        .flags(&[
            Flag::NoScript,
            Flag::Stale,
            Flag::SkipMonitor,
            Flag::NoMandatoryKeys,
            Flag::RunsScript,
        ])
        .keys(KeySpec::counted(2, usage))
        .scope(Scope::All)
}

const fn writing(spec: Spec) -> Spec {
    running(spec, KeyUse::READ_WRITE)
}

const fn reading(spec: Spec) -> Spec {
    running(spec, KeyUse::READ).flags(&[Flag::ReadOnly])
}

fn eval(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let call = read_call(ScriptKind::Eval, &args, CmdError::NOT_INT)?;
    cx.engine.scripting.with_scripts(cx.settings().lua_memory_limit, |scripts| {
        let outcome = cx.run_script(scripts.compile(args.rest()[0])?, &call, out);
        cx.recorder.counts[Count::EvictedScripts] += scripts.take_evictions();
        outcome
    })
}

fn evalsha(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let digest = Digest::parse(args.rest()[0]).ok_or(NO_SCRIPT)?;
    let call = read_call(ScriptKind::Eval, &args, CmdError::NOT_INT)?;
    cx.engine.scripting.with_scripts(cx.settings().lua_memory_limit, |scripts| {
        cx.run_script(scripts.find(digest).ok_or(NO_SCRIPT)?, &call, out)
    })
}

fn fcall(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    cx.engine.scripting.with_functions(cx.settings().lua_memory_limit, |functions| {
        let function =
            functions.find(args.rest()[0]).ok_or(CmdError::new("ERR Function not found"))?;
        let call = read_call(
            ScriptKind::Function,
            &args,
            CmdError::new("ERR Bad number of keys provided"),
        )?;
        cx.run_script(function, &call, out)
    })
}

#[inline]
fn read_call<'a>(
    kind: ScriptKind,
    args: &Args<'a>,
    not_a_number: CmdError,
) -> Result<ScriptCall<'a>, CmdError> {
    let mut rest = args.clone();
    rest.bytes()?;
    let count = usize::try_from(rest.int().map_err(|_| not_a_number)?);
    let count = count.map_err(|_| CmdError::new("ERR Number of keys can't be negative"))?;
    let keys = rest
        .take(count)
        .ok_or(CmdError::new("ERR Number of keys can't be greater than number of args"))?;
    Ok(ScriptCall { kind, args: args.clone(), keys, arguments: rest.rest() })
}

/// The command `spec`, with the flags that follow from the script that `words` would run.
pub fn admitted_as(engine: &Engine, spec: &Spec, words: &[&[u8]]) -> Spec {
    use scripting::Flag::{AllowOom, AllowStale, NoWrites};
    let declared = declared_flags(engine, spec, words);
    let allows_stale = declared.is_some_and(|flags| flags.has(AllowStale));
    let spec = &if allows_stale { *spec } else { spec.without(Flag::Stale) };
    match declared {
        None if spec.has(Flag::ReadOnly) => *spec,
        None => spec.flags(&[Flag::MayWrite]),
        Some(flags) if flags.has(NoWrites) => *spec,
        Some(flags) if flags.has(AllowOom) => spec.flags(&[Flag::Write]),
        Some(_) => spec.flags(&[Flag::Write, Flag::DenyOom]),
    }
}

/// What the script that `words` would run declares, if it is known and declares anything.
///
/// A command that is only being queued does not hold the gate, so it may find the scripts in use.
/// `EXEC` asks again.
fn declared_flags(engine: &Engine, spec: &Spec, words: &[&[u8]]) -> Option<Flags> {
    match spec.name.trim_end_matches("_ro") {
        "eval" => Flags::of_script(words[1]).ok()?.0,
        "evalsha" => engine.scripting.scripts.try_lock()?.find(Digest::parse(words[1])?)?.flags(),
        _ => engine.scripting.functions.try_lock()?.find(words[1])?.flags(),
    }
}
