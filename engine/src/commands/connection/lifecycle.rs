//! Choosing a database, starting afresh and leaving.

use resp_proto::Protocol;

use super::login::ALWAYS_ALLOWED;
use crate::acl::Login;
use crate::client::ReplyMode;
use crate::commands::keyspace::read_db;
use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] = &[SELECT, RESET, QUIT];

const SELECT: Spec = Spec::new("select", select)
    .arity(2)
    .flags(&[Flag::Loading, Flag::Stale, Flag::Fast])
    .doc("1.0.0", "index:int", "Chooses the database that the connection's commands work in.");

fn select(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    if args.clone().int().is_ok_and(|db| db != 0 && i32::try_from(db).is_ok()) {
        cx.refuse_in_cluster("SELECT")?;
    }
    cx.client.activity.db = read_db(cx, &mut args)?;
    out.ok();
    Ok(())
}

const AT_ANY_TIME: &[Flag] = &[Flag::NoQueue, Flag::AllowSubscribed];

const RESET: Spec = Spec::new("reset", reset)
    .arity(1)
    .flags(ALWAYS_ALLOWED)
    .flags(AT_ANY_TIME)
    .doc("6.2.0", "", "Logs the connection out and undoes all that it has chosen.");

/// The library's name and version stay: it is still the same library that speaks.
fn reset(cx: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    cx.client.set_login(Login::first(&cx.settings().users));
    let client = &mut *cx.client;
    client.discard(cx.engine);
    client.stop_listening(cx.engine);
    (client.activity.db, client.activity.no_touch, client.activity.no_evict) = (0, false, false);
    client.activity.reads_replicas = false;
    client.handle.status.lock().name = Vec::new();
    // A `CLIENT REPLY SKIP` just before applies to this reply too.
    if client.reply_mode == ReplyMode::Off {
        client.reply_mode = ReplyMode::On;
    }
    cx.switch_protocol(Protocol::Resp2, out);
    out.status("RESET");
    Ok(())
}

const QUIT: Spec = Spec::new("quit", quit).flags(ALWAYS_ALLOWED).flags(AT_ANY_TIME).doc(
    "1.0.0",
    "",
    "Closes the connection once its replies are sent.",
);

fn quit(cx: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    cx.client.is_closing = true;
    out.ok();
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::settings::Settings;
    use crate::transcript::{Rig, check};

    #[test]
    fn each_client_selects_its_own_database() {
        check(
            r"
            a> SELECT 15         | +OK
            a> SELECT 16         | -ERR DB index is out of range
            a> SELECT -1         | -ERR DB index is out of range
            a> SELECT x          | -ERR value is not an integer or out of range
            a> SELECT 4294967296 | -ERR value is out of range, value must between -2147483648 and 2147483647
            a> SET k v           | +OK
            b> GET k             | $-1
            journal              | SELECT 15; SET k v
            ",
        );
    }

    #[test]
    fn reset_undoes_all_but_the_library() {
        check(
            r"
            a> HELLO 3 SETNAME web        | %7 ...
            a> SELECT 2                   | +OK
            a> CLIENT SETINFO LIB-NAME py | +OK
            a> CLIENT NO-EVICT ON         | +OK
            a> CLIENT NO-TOUCH ON         | +OK
            a> CLIENT INFO                | =... name=web ... flags=eT db=2 ... resp=3 lib-name=py ...
            a> CLIENT REPLY OFF           |
            a> RESET                      | +RESET
            a> CLIENT INFO                | $... name= ... flags=N db=0 ... resp=2 lib-name=py ...
            a> CLIENT REPLY SKIP          |
            a> RESET                      |
            a> PING                       | +PONG
            ",
        );
    }

    #[test]
    fn nothing_runs_after_quit() {
        let mut rig = Rig::new(Settings::default());
        assert_eq!(rig.perform("a> PING\r\nQUIT now\r\nSET k v"), "+PONG +OK (closed)");
        rig.check("b> EXISTS k | :0");
    }
}
