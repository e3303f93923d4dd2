//! `DEBUG`: what test suites need to steer a server and to look inside it. It is refused unless
//! `enable-debug-command` allows it.
//!
//! As in Redis, it is one command, whose subcommands have no specs. To add one, declare a
//! [`Subcommand`] beside its handler and list it in [`SUBCOMMANDS`]. Each runs under [`Scope::All`].

mod bus;
mod digest;
mod keys;
mod reload;
mod replies;
mod steer;
#[cfg(test)]
mod tests;

use std::ops::RangeInclusive;

use crate::commands::help::reply_help;
use crate::commands::prelude::*;
use crate::table::Handler;

pub const COMMANDS: &[Spec] = &[DEBUG];

const SUBCOMMANDS: &[Subcommand] = &[
    steer::CHANGE_REPL_ID,
    bus::CLUSTERLINK,
    digest::DIGEST,
    digest::DIGEST_VALUE,
    bus::DROP_CLUSTER_PACKET_FILTER,
    replies::ERROR,
    reload::LOADAOF,
    replies::LOG,
    keys::OBJECT,
    steer::PAUSE_CRON,
    keys::POPULATE,
    replies::PROTOCOL,
    steer::QUICKLIST_PACKED_THRESHOLD,
    reload::RELOAD,
    steer::REPLYBUFFER,
    steer::SET_ACTIVE_EXPIRE,
    steer::SET_DISABLE_DENY_SCRIPTS,
    steer::SLEEP,
    replies::STRINGMATCH_TEST,
    Subcommand {
        name: "HELP",
        syntax: "",
        summary: "Lists the subcommands.",
        arguments: 0..=0,
        handler: help,
    },
];

struct Subcommand {
    name: &'static str,
    syntax: &'static str,
    summary: &'static str,
    /// How many words may follow its name.
    arguments: RangeInclusive<usize>,
    /// Gets the words after the name.
    handler: Handler,
}

const DEBUG: Spec = Spec::new("debug", debug)
    .arity(-2)
    .flags(&[Flag::Admin, Flag::NoScript, Flag::Loading, Flag::Stale, Flag::Debug])
    .scope(Scope::All)
    .doc("1.0.0", "subcommand [argument...]", "Steers and inspects the server, for tests.");

fn debug(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let name = args.bytes()?;
    let fits = |sub: &&Subcommand| {
        name.eq_ignore_ascii_case(sub.name.as_bytes()) && sub.arguments.contains(&args.len())
    };
    let subcommand = SUBCOMMANDS.iter().find(fits);
    (subcommand.ok_or_else(|| CmdError::bad_subcommand("debug", name))?.handler)(cx, args, out)
}

fn help(_: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    reply_help(out, "debug", SUBCOMMANDS.iter().map(|sub| [sub.name, sub.syntax, sub.summary]));
    Ok(())
}
