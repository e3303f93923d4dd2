//! `MONITOR`. The lines themselves are made in `pubsub/monitor.rs`.

use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] = &[MONITOR];

const MONITOR: Spec = Spec::new("monitor", monitor)
    .arity(1)
    .flags(&[Flag::Admin, Flag::NoScript, Flag::Loading, Flag::Stale])
    .scope(Scope::Keys)
    .doc("1.0.0", "", "Starts to receive a line for each command that any client runs.");

fn monitor(cx: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    if cx.cannot_block() {
        return Err(CmdError::new("ERR MONITOR isn't allowed for DENY BLOCKING client"));
    }
    // As in Redis, asking again gets no reply.
    if !cx.client.activity.is_monitor {
        cx.become_monitor();
        out.ok();
    }
    Ok(())
}
