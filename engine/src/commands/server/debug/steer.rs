//! Subcommands that hold up the server, or its background work.

use std::sync::atomic::Ordering;
use std::time::Duration;

use super::Subcommand;
use crate::commands::prelude::*;
use crate::number::parse_double;

pub const SLEEP: Subcommand = Subcommand {
    name: "SLEEP",
    syntax: "seconds",
    summary: "Holds up this thread, and every command that uses a key, for that long.",
    arguments: 1..=1,
    handler: sleep,
};

fn sleep(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    // As in Redis, whatever is not a length of time is no time.
    let seconds = parse_double(args.bytes()?).unwrap_or_default();
    cx.engine.host.sleep(Duration::try_from_secs_f64(seconds).unwrap_or_default());
    out.ok();
    Ok(())
}

pub const CHANGE_REPL_ID: Subcommand = Subcommand {
    name: "CHANGE-REPL-ID",
    syntax: "",
    summary: "Forgets the replication stream, so that every link starts again with a full sync.",
    arguments: 0..=0,
    handler: |cx, _, out| {
        cx.engine.forget_history();
        out.ok();
        Ok(())
    },
};

pub const SET_ACTIVE_EXPIRE: Subcommand = Subcommand {
    name: "SET-ACTIVE-EXPIRE",
    syntax: "0 | 1",
    summary: "With 0, a key or field that is due stays in memory until it is looked up.",
    arguments: 1..=1,
    handler: |cx, args, out| {
        cx.engine.paused_upkeep.expiry.store(!is_on(args), Ordering::Relaxed);
        out.ok();
        Ok(())
    },
};

pub const PAUSE_CRON: Subcommand = Subcommand {
    name: "PAUSE-CRON",
    syntax: "0 | 1",
    summary: "With 1, stops active expiry, the checks on idle clients and the sampling of rates.",
    arguments: 1..=1,
    handler: |cx, args, out| {
        cx.engine.paused_upkeep.all.store(is_on(args), Ordering::Relaxed);
        out.ok();
        Ok(())
    },
};

pub const SET_DISABLE_DENY_SCRIPTS: Subcommand = Subcommand {
    name: "SET-DISABLE-DENY-SCRIPTS",
    syntax: "0 | 1",
    summary: "With 1, scripts may call DEBUG PROTOCOL and DEBUG SLEEP.",
    arguments: 1..=1,
    handler: |cx, args, out| {
        cx.engine.scripting.may_debug.store(is_on(args), Ordering::Relaxed);
        out.ok();
        Ok(())
    },
};

/// As in Redis, a word that is no number means 0.
fn is_on(mut args: Args<'_>) -> bool {
    args.int().is_ok_and(|number| number != 0)
}

pub const QUICKLIST_PACKED_THRESHOLD: Subcommand = Subcommand {
    name: "QUICKLIST-PACKED-THRESHOLD",
    syntax: "size",
    summary: "Has no effect: it tunes a part of Redis that lists here do not have.",
    arguments: 1..=1,
    handler: |_, _, out| {
        out.ok();
        Ok(())
    },
};

pub const REPLYBUFFER: Subcommand = Subcommand {
    name: "REPLYBUFFER",
    syntax: "option value",
    summary: "Has no effect: it tunes a buffer of Redis that clients here do not have.",
    arguments: 2..=2,
    ..QUICKLIST_PACKED_THRESHOLD
};
