//! Holding other clients' commands back, and releasing them.

use super::client::FLAGS;
use crate::commands::prelude::*;
use crate::commands::timeout;
use crate::pause::Pause;

const UNBLOCKED: CmdError = CmdError::new("UNBLOCKED client unblocked via CLIENT UNBLOCK");

const fn for_admins(spec: Spec) -> Spec {
    spec.flags(FLAGS).flags(&[Flag::Admin])
}

pub const PAUSE: Spec = for_admins(Spec::new("pause", pause)).arity(-3).scope(Scope::All).doc(
    "3.0.0",
    "timeout:int [WRITE | ALL]",
    "Holds back writes, or all commands, for some milliseconds.",
);

fn pause(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    if args.len() > 2 {
        return Err(args.bad_subcommand());
    }
    let time = args.bytes()?;
    let is_total = args.one_of(&[("WRITE", false), ("ALL", true)]).unwrap_or(true);
    args.end().or(Err(CmdError::new("ERR CLIENT PAUSE mode must be WRITE or ALL")))?;
    let until = timeout::after_milliseconds(time, cx.now())?.unwrap_or(cx.now());
    cx.engine.start_pause(Pause { until, is_total }, cx.now());
    out.ok();
    Ok(())
}

pub const UNPAUSE: Spec =
    for_admins(Spec::new("unpause", unpause)).arity(2).doc("6.2.0", "", "Ends a pause of writes.");

fn unpause(cx: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    cx.engine.end_pause();
    out.ok();
    Ok(())
}

/// Under the gate it cannot fall between a transaction's writes and the waiters that they serve.
pub const UNBLOCK: Spec =
    for_admins(Spec::new("unblock", unblock)).arity(-3).scope(Scope::All).doc(
        "5.0.0",
        "client-id:int [TIMEOUT | ERROR]",
        "Ends a client's blocked command, as if it had timed out or with an error.",
    );

fn unblock(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    if args.len() > 2 {
        return Err(args.bad_subcommand());
    }
    let mut id = args.clone();
    args.bytes()?;
    let fails = args.one_of(&[("TIMEOUT", false), ("ERROR", true)]).unwrap_or(false);
    args.end().or(Err(CmdError::new("ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR")))?;
    let waiter = cx.engine.clients.get(id.int()?).and_then(|it| it.status.lock().waiter.clone());
    let was_blocked = waiter.is_some_and(|waiter| {
        waiter.settle(cx.engine, |reply| {
            if fails {
                cx.engine.stats.count_error(&UNBLOCKED, Some(waiter.command), true);
                reply.error(UNBLOCKED.as_bytes());
            } else {
                waiter.time_out(cx.engine, reply);
            }
        })
    });
    out.int(was_blocked.into());
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::transcript::check;

    #[test]
    fn a_pause_of_writes_lets_reads_through_and_keeps_the_data_still() {
        check(
            r"
            a> SET due v PX 5        | +OK
            t> MULTI                 | +OK
            t> INCR n                | +QUEUED
            w> CLIENT PAUSE 99 WRITE | +OK
            a> SET k                 | -ERR wrong number of arguments for 'set' command
            a> SET k v               | (blocked)
            t> EXEC                  | (blocked)
            clock +6ms
            upkeep
            w> GET due               | $-1
            w> DBSIZE                | :1
            w> INFO clients          | $... blocked_clients:2 ...
            w> CLIENT UNPAUSE        | +OK
            a>                       | +OK
            t>                       | *1 :1
            ",
        );
    }

    #[test]
    fn pauses_add_up_to_the_longest_and_the_strictest() {
        check(
            r"
            w> MULTI                  | +OK
            w> CLIENT PAUSE 100 WRITE | +QUEUED
            w> CLIENT PAUSE 10        | +QUEUED
            w> SET k v                | +QUEUED
            w> EXEC                   | *3 +OK +OK +OK
            clock +99ms
            a> PING                   | (blocked)
            clock +1ms
            a>                        | +PONG
            ",
        );
    }
}
