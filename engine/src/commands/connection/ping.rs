//! Commands that only answer.

use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] = &[PING, ECHO];

const PING: Spec = Spec::new("ping", ping)
    .flags(&[Flag::Fast, Flag::AllowSubscribed])
    .tips(tips::ON_ALL_SHARDS)
    .doc("1.0.0", "[message]", "Answers PONG, or the message.");

fn ping(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    match args.rest() {
        message @ ([] | [_]) if cx.client.activity.is_in_subscribed_mode() => {
            out.array(2);
            out.bulk("pong");
            out.bulk(message.first().copied().unwrap_or_default());
        }
        [] => out.raw(b"+PONG\r\n"),
        [message] => out.bulk(message),
        _ => return Err(args.wrong_arity()),
    }
    Ok(())
}

const ECHO: Spec = Spec::new("echo", echo)
    .arity(2)
    .flags(&[Flag::Loading, Flag::Stale, Flag::Fast])
    .doc("1.0.0", "message", "Answers with the message.");

fn echo(_: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    out.bulk(args.bytes()?);
    Ok(())
}
