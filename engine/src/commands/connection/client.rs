//! `CLIENT`, and those of its subcommands that concern only the caller.

use super::{kill, listing, suspend, tracking};
use crate::client::ReplyMode;
use crate::commands::help;
use crate::commands::prelude::*;
use crate::error::until_nul;

pub const COMMANDS: &[Spec] = &[CLIENT];

const CLIENT: Spec = Spec::container(
    "client",
    &[
        ID,
        GETNAME,
        SETNAME,
        SETINFO,
        listing::INFO,
        listing::LIST,
        kill::KILL,
        suspend::PAUSE,
        suspend::UNPAUSE,
        suspend::UNBLOCK,
        tracking::TRACKING,
        tracking::CACHING,
        tracking::GETREDIR,
        tracking::TRACKINGINFO,
        REPLY,
        NO_EVICT,
        NO_TOUCH,
        help::HELP,
    ],
)
.doc("2.4.0", "", "Inspects and controls connections.");

/// The flags that the subcommands share.
pub(super) const FLAGS: &[Flag] = &[Flag::NoScript, Flag::Loading, Flag::Stale];

const ID: Spec = Spec::new("id", id).arity(2).flags(FLAGS).doc(
    "5.0.0",
    "",
    "Gives the connection's number, which no other will have.",
);

fn id(cx: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    out.int(cx.client.handle.id);
    Ok(())
}

const GETNAME: Spec = Spec::new("getname", getname).arity(2).flags(FLAGS).doc(
    "2.6.9",
    "",
    "Gives the connection's name, or null.",
);

fn getname(cx: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let status = cx.client.handle.status.lock();
    out.bulk_or_null(Some(&status.name).filter(|name| !name.is_empty()));
    Ok(())
}

const SETNAME: Spec = Spec::new("setname", setname)
    .arity(3)
    .flags(FLAGS)
    .tips(tips::ON_ALL_NODES)
    .doc("2.6.9", "connection-name", "Names the connection; an empty name removes it.");

fn setname(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    cx.client.handle.status.lock().name = read_name(&mut args)?;
    out.ok();
    Ok(())
}

pub(super) fn read_name(args: &mut Args<'_>) -> Result<Vec<u8>, CmdError> {
    label(b"Client names", args.bytes()?)
}

/// Checks a text for `CLIENT LIST`, where a space or a line break would forge a field or a client.
/// As in Redis, what follows a NUL is kept, but neither checked nor listed.
fn label(subject: &[u8], text: &[u8]) -> Result<Vec<u8>, CmdError> {
    if !until_nul(text).iter().all(u8::is_ascii_graphic) {
        let complaint = " cannot contain spaces, newlines or special characters.";
        return Err(CmdError::quoting("ERR ", subject, complaint));
    }
    Ok(text.to_vec())
}

const SETINFO: Spec =
    Spec::new("setinfo", setinfo).arity(4).flags(FLAGS).tips(tips::ON_ALL_NODES).doc(
        "7.2.0",
        "(LIB-NAME libname | LIB-VER libver)",
        "Records the name or the version of the client's library.",
    );

fn setinfo(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (option, value) = (args.bytes()?, args.bytes()?);
    let mut status = cx.client.handle.status.lock();
    let field = if option.eq_ignore_ascii_case(b"LIB-NAME") {
        &mut status.library_name
    } else if option.eq_ignore_ascii_case(b"LIB-VER") {
        &mut status.library_version
    } else {
        return Err(CmdError::quoting("ERR Unrecognized option '", option, "'"));
    };
    *field = label(option, value)?;
    out.ok();
    Ok(())
}

const REPLY: Spec = Spec::new("reply", reply).arity(3).flags(FLAGS).doc(
    "3.2.0",
    "(ON | OFF | SKIP)",
    "Turns the connection's replies on or off, or drops that of the next command.",
);

fn reply(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let modes = [("ON", ReplyMode::On), ("OFF", ReplyMode::Off), ("SKIP", ReplyMode::SkipNext)];
    let mode = args.one_of(&modes).ok_or(CmdError::SYNTAX)?;
    if (cx.client.reply_mode, mode) != (ReplyMode::Off, ReplyMode::SkipNext) {
        cx.client.reply_mode = mode;
    }
    out.ok();
    Ok(())
}

const NO_EVICT: Spec = Spec::new("no-evict", no_evict)
    .arity(3)
    .flags(FLAGS)
    .flags(&[Flag::Admin])
    .doc("7.0.0", "(ON | OFF)", "Marks the connection as one not to drop for the sake of memory.");

fn no_evict(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    switch(&mut cx.client.activity.no_evict, args, out)
}

const NO_TOUCH: Spec = Spec::new("no-touch", no_touch).arity(3).flags(FLAGS).doc(
    "7.2.0",
    "(ON | OFF)",
    "Keeps the connection's commands from counting as uses of keys.",
);

fn no_touch(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    switch(&mut cx.client.activity.no_touch, args, out)
}

fn switch(is_on: &mut bool, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    *is_on = args.one_of(&[("ON", true), ("OFF", false)]).ok_or(CmdError::SYNTAX)?;
    out.ok();
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::transcript::check;

    #[test]
    fn labels_are_printable_and_have_no_spaces() {
        check(
            r#"
            a> CLIENT ID                      | :1
            b> CLIENT ID                      | :2
            a> CLIENT GETNAME                 | $-1
            a> CLIENT SETNAME web             | +OK
            a> CLIENT SETNAME "a b"           | -ERR Client names cannot contain spaces, newlines or special characters.
            a> CLIENT SETNAME "a\nid=9"       | -ERR Client names cannot ...
            a> CLIENT SETNAME "caf\xc3\xa9"   | -ERR Client names cannot ...
            a> CLIENT GETNAME                 | $3 web
            a> CLIENT SETNAME "a\x00 b=c"     | +OK
            a> CLIENT GETNAME                 | $6 a\x00 b=c
            a> CLIENT INFO                    | $... name=a age=0 ...
            a> CLIENT SETNAME ""              | +OK
            a> CLIENT GETNAME                 | $-1
            a> CLIENT SETINFO lib-VER "1 2"   | -ERR lib-VER cannot contain spaces, newlines or special characters.
            a> CLIENT SETINFO colour "a b"    | -ERR Unrecognized option 'colour'
            a> CLIENT HELP                    | *...+SETINFO...
            "#,
        );
    }

    #[test]
    fn commands_run_while_their_replies_are_dropped() {
        check(
            r"
            a> CLIENT REPLY maybe | -ERR syntax error
            a> CLIENT REPLY SKIP  |
            a> CLIENT REPLY SKIP  |
            a> INCR n             |
            a> INCR n             | :2
            a> CLIENT REPLY OFF   |
            a> CLIENT REPLY SKIP  |
            a> NONSENSE           |
            a> INCR n             |
            a> CLIENT REPLY ON    | +OK
            a> CLIENT REPLY SKIP  |
            a> CLIENT REPLY ON    | +OK
            a> GET n              | $1 3
            ",
        );
    }

    #[test]
    fn under_no_touch_only_touch_uses_a_key() {
        check(
            r"
            a> SET k v               | +OK
            a> CLIENT NO-TOUCH maybe | -ERR syntax error
            a> CLIENT NO-TOUCH on    | +OK
            clock +3000ms
            a> GET k                 | $1 v
            a> OBJECT IDLETIME k     | :3
            a> TOUCH k               | :1
            a> OBJECT IDLETIME k     | :0
            a> CLIENT NO-TOUCH off   | +OK
            clock +3000ms
            a> GET k                 | $1 v
            a> OBJECT IDLETIME k     | :0
            ",
        );
    }
}
