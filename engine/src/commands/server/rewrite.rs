//! Asking for the AOF to be rewritten.

use crate::commands::prelude::*;
use crate::exec::Caller;

pub const COMMANDS: &[Spec] = &[BGREWRITEAOF];

const BGREWRITEAOF: Spec = Spec::new("bgrewriteaof", bgrewriteaof)
    .arity(1)
    .flags(&[Flag::Admin, Flag::NoScript, Flag::NoAsyncLoading])
    .scope(Scope::All)
    .doc("1.0.0", "", "Starts to replace the AOF with a snapshot, once no other is running.");

fn bgrewriteaof(cx: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    const IN_PROGRESS: CmdError =
        CmdError::new("ERR Background append only file rewriting already in progress");
    const FAILED: CmdError = CmdError::new(
        "ERR Can't execute an AOF background rewriting. Please check the server logs for more \
         information.",
    );

    let (aof, is_nested) = (&cx.engine.persistence.aof, cx.caller != Caller::Client);
    if aof.is_rewriting() {
        return Err(IN_PROGRESS);
    }
    let requested = aof.request_rewrite(cx.engine);
    requested
        .inspect_err(|error| tracing::warn!("cannot rewrite the AOF: {error}"))
        .or(Err(FAILED))?;
    out.status(match aof.is_rewriting() && !is_nested {
        true => "Background append only file rewriting started",
        false => "Background append only file rewriting scheduled",
    });
    Ok(())
}
