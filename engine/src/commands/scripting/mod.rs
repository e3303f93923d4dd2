//! Scripts and functions. Running one is in `exec/script.rs`, and Lua in the `scripting` crate.

mod function;
mod run;
mod script;
#[cfg(test)]
mod tests;

pub use run::admitted_as;

use crate::Group;
use crate::commands::prelude::*;
use crate::scripts::ScriptKind;

pub const FILES: &[(Group, &[Spec])] = &[
    (Group::Scripting, run::COMMANDS),
    (Group::Scripting, script::COMMANDS),
    (Group::Scripting, function::COMMANDS),
];

/// A subcommand that uses the scripts or the libraries, and so must not meet a running script.
const fn managing(spec: Spec) -> Spec {
    spec.flags(&[Flag::NoScript]).scope(Scope::All)
}

/// A subcommand about the running script. It waits until that has ended or become slow.
const fn watching(spec: Spec) -> Spec {
    spec.arity(2).flags(&[Flag::NoScript, Flag::AllowBusy]).scope(Scope::Walk)
}

const KILL_TIPS: &[&str] = &["request_policy:all_shards", "response_policy:one_succeeded"];

fn kill(cx: &Cx<'_>, kind: ScriptKind, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let mut slow = cx.engine.scripting.slow.lock();
    let script =
        slow.as_mut().ok_or(CmdError::new("NOTBUSY No scripts in execution right now."))?;
    if script.has_written {
        return Err(CmdError::new(
            "UNKILLABLE Sorry the script already executed write commands against the dataset. You \
             can either wait the script termination or kill the server in a hard way using the \
             SHUTDOWN NOSAVE command.",
        ));
    }
    if script.kind != kind {
        return Err(script.kind.busy_error());
    }
    tracing::warn!("script {} is killed by {}", script.name.escape_ascii(), kind.kill_command());
    script.is_killed = true;
    out.ok();
    Ok(())
}

/// Says whether nothing is left but `SYNC` or `ASYNC`. Either way, a flush frees its memory at once.
fn is_flush_mode(mut args: Args<'_>) -> bool {
    args.one_of(&[("SYNC", ()), ("ASYNC", ())]);
    args.is_empty()
}
