//! `SCRIPT`: the cache of scripts.

use scripting::{Digest, Scripts};

use super::{KILL_TIPS, is_flush_mode, managing, watching};
use crate::commands::prelude::*;
use crate::scripts::ScriptKind;

pub const COMMANDS: &[Spec] = &[Spec::container(
    "script",
    &[DEBUG, EXISTS, FLUSH, KILL, LOAD, HELP],
)
.doc("2.6.0", "", "Manages the cache of scripts.")];

fn with_scripts<R>(cx: &Cx<'_>, work: impl FnOnce(&mut Scripts) -> R) -> R {
    cx.engine.scripting.with_scripts(cx.settings().lua_memory_limit, work)
}

const LOAD: Spec = managing(Spec::new("load", load))
    .arity(3)
    .flags(&[Flag::Stale])
    .tips(tips::ON_ALL_NODES)
    .doc("2.6.0", "script", "Caches a script until the next flush, and gives its SHA-1.");

fn load(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let body = args.bytes()?;
    out.bulk(with_scripts(cx, |scripts| scripts.load(body))?);
    Ok(())
}

const EXISTS: Spec = managing(Spec::new("exists", exists))
    .arity(-3)
    .tips(&["request_policy:all_shards", "response_policy:agg_logical_and"])
    .doc("2.6.0", "sha1...", "Says of each script whether it is cached.");

fn exists(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    out.array(args.len());
    with_scripts(cx, |scripts| {
        for digest in args.rest() {
            out.int(Digest::parse(digest).is_some_and(|digest| scripts.contains(digest)).into());
        }
    });
    Ok(())
}

const FLUSH: Spec = managing(Spec::new("flush", flush)).arity(-2).tips(tips::ON_ALL_NODES).doc(
    "2.6.0",
    "[ASYNC | SYNC]",
    "Empties the cache.",
);

fn flush(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    if !is_flush_mode(args) {
        return Err(CmdError::new("ERR SCRIPT FLUSH only support SYNC|ASYNC option"));
    }
    with_scripts(cx, Scripts::flush);
    out.ok();
    Ok(())
}

const KILL: Spec = watching(Spec::new("kill", |cx, _, out| super::kill(cx, ScriptKind::Eval, out)))
    .tips(KILL_TIPS)
    .doc("2.6.0", "", "Stops a slow script that has not written.");

const DEBUG: Spec = Spec::new("debug", debug).arity(3).flags(&[Flag::NoScript]).doc(
    "3.2.0",
    "(YES | SYNC | NO)",
    "There is no debugger, so only NO is accepted.",
);

fn debug(_: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    match args.one_of(&[("NO", false), ("YES", true), ("SYNC", true)]) {
        None => return Err(CmdError::new("ERR Use SCRIPT DEBUG YES/SYNC/NO")),
        Some(true) => return Err(CmdError::new("ERR This server has no Lua debugger")),
        Some(false) => out.ok(),
    }
    Ok(())
}
