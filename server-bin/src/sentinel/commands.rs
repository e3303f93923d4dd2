//! The commands that a Sentinel serves.

use std::sync::LazyLock;

use bytes::Bytes;
use engine::{Args, Channels, CmdError, CommandTable, Cx, Flag, Group, HELP, Spec};
use resp_proto::{Frame, ReplyBuf};
use sentinel::{HELLO_CHANNEL, SUBCOMMANDS};
use tokio::sync::oneshot;

use super::Message;
use crate::host::ServerHost;

#[rustfmt::skip]
const BUILT_IN: &[&str] = &[
    "acl", "auth", "client", "command", "hello", "info", "ping", "shutdown",
    "subscribe", "unsubscribe", "psubscribe", "punsubscribe",
];

static SPECS: LazyLock<Vec<Spec>> = LazyLock::new(|| {
    let subcommands = SUBCOMMANDS.iter().map(|it| {
        let spec = Spec::new(it.name, run_subcommand).arity(it.arity).flags(&[Flag::Admin]);
        spec.doc(it.since, it.syntax, it.summary)
    });
    subcommands.chain([HELP]).collect()
});

pub fn table() -> CommandTable {
    let sentinel = Spec::container("sentinel", &SPECS).flags(&[Flag::Admin]).doc(
        "2.8.4",
        "",
        "Asks and commands a Sentinel.",
    );
    let mut table = CommandTable::built_in_among(BUILT_IN, &["no-touch"]);
    table.add(Group::Server, &[sentinel, ROLE]);
    table.add(Group::PubSub, &[PUBLISH]);
    table
}

fn ask<T>(
    cx: &Cx<'_>,
    question: impl FnOnce(oneshot::Sender<T>) -> Message,
) -> Result<T, CmdError> {
    let inbox = cx.host::<ServerHost>().and_then(|host| host.sentinel.get());
    inbox.and_then(|it| it.ask(question)).ok_or(CmdError::new("ERR The Sentinel has stopped"))
}

fn run_subcommand(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let words = [args.name_as_sent()].into_iter().chain(args.rest().iter().copied());
    let words = words.map(Bytes::copy_from_slice).collect();
    match ask(cx, |answer| Message::Command(words, answer))? {
        Frame::Error(text) => return Err(text.to_vec().into()),
        reply => reply.write(out),
    }
    Ok(())
}

const ROLE: Spec = Spec::new("role", role)
    .arity(1)
    .flags(&[Flag::NoScript, Flag::Loading, Flag::Stale, Flag::Fast])
    .categories(&["admin", "dangerous"])
    .doc("2.8.12", "", "Says that this is a Sentinel, and names its masters.");

fn role(cx: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    ask(cx, Message::Role)?.write(out);
    Ok(())
}

const PUBLISH: Spec = Spec::new("publish", publish)
    .arity(3)
    .flags(&[Flag::PubSub, Flag::Loading, Flag::Stale, Flag::Fast])
    .channels(Channels::First)
    .doc("2.0.0", "channel message", "Takes the hello of another Sentinel.");

fn publish(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    if args.bytes()? != HELLO_CHANNEL.as_bytes() {
        return Err(CmdError::new("ERR Only HELLO messages are accepted by Sentinel instances."));
    }
    let hello = Bytes::copy_from_slice(args.bytes()?);
    ask(cx, |taken| Message::Hello(hello, taken))?;
    out.int(1);
    Ok(())
}
