//! How a connection opens: logging in and choosing a protocol.

use resp_proto::Protocol;

use super::client::read_name;
use crate::REDIS_VERSION;
use crate::acl::DEFAULT_USER;
use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] = &[AUTH, HELLO];

/// The flags of the commands that a client can send whatever state it or the server is in.
pub(super) const ALWAYS_ALLOWED: &[Flag] =
    &[Flag::NoScript, Flag::Loading, Flag::Stale, Flag::Fast, Flag::NoAuth, Flag::AllowBusy];

const NO_PASSWORD_SET: CmdError = CmdError::new(
    "ERR AUTH <password> called without any password configured for the default user. Are you \
     sure your configuration is correct?",
);
const HELLO_NEEDS_LOGIN: CmdError = CmdError::new(
    "NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO \
     <proto> AUTH <user> <pass> option can be used to authenticate the client and select the RESP \
     protocol version at the same time",
);

const AUTH: Spec = Spec::new("auth", auth).arity(-2).flags(ALWAYS_ALLOWED).secrets(|_| true).doc(
    "1.0.0",
    "[username] password",
    "Logs the connection in.",
);

fn auth(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    match args.rest() {
        [_] if !cx.settings().asks_for_password() => return Err(NO_PASSWORD_SET),
        [password] => cx.log_in(args.name_as_sent(), DEFAULT_USER, password)?,
        [user, password] => cx.log_in(args.name_as_sent(), user, password)?,
        _ => return Err(CmdError::SYNTAX),
    }
    out.ok();
    Ok(())
}

const HELLO: Spec = Spec::new("hello", hello).flags(ALWAYS_ALLOWED).secrets(follows_auth).doc(
    "6.0.0",
    "[protover:int [AUTH (username password)] [SETNAME clientname]]",
    "Chooses the protocol, perhaps logs in and names the connection, and describes the server.",
);

fn follows_auth(before: &[&[u8]]) -> bool {
    before.iter().rev().take(2).any(|word| word.eq_ignore_ascii_case(b"AUTH"))
}

fn hello(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let protocol = if args.is_empty() { out.protocol() } else { read_protocol(&mut args)? };
    let (mut login, mut name) = (None, None);
    while !args.is_empty() {
        if args.len() > 2 && args.flag("AUTH") {
            login = Some((args.bytes()?, args.bytes()?));
        } else if args.len() > 1 && args.flag("SETNAME") {
            name = Some(read_name(&mut args)?);
        } else {
            return Err(CmdError::quoting(
                "ERR Syntax error in HELLO option '",
                args.bytes()?,
                "'",
            ));
        }
    }
    if let Some((user, password)) = login {
        cx.log_in(args.name_as_sent(), user, password)?;
    }
    if cx.client.login.is_awaited {
        return Err(HELLO_NEEDS_LOGIN);
    }
    if let Some(name) = name {
        cx.client.handle.status.lock().name = name;
    }
    cx.switch_protocol(protocol, out);

    let has_role = !cx.engine.host.is_sentinel();
    out.map(6 + usize::from(has_role));
    ["server", "redis", "version", REDIS_VERSION, "proto"].iter().for_each(|word| out.bulk(word));
    out.int(protocol as i64);
    out.bulk("id");
    out.int(cx.client.handle.id);
    let role = if cx.engine.is_replica() { "replica" } else { "master" };
    ["mode", cx.mode()].iter().for_each(|word| out.bulk(word));
    ["role", role].iter().filter(|_| has_role).for_each(|word| out.bulk(word));
    out.bulk("modules");
    out.array(0);
    Ok(())
}

fn read_protocol(args: &mut Args<'_>) -> Result<Protocol, CmdError> {
    match args.int() {
        Ok(2) => Ok(Protocol::Resp2),
        Ok(3) => Ok(Protocol::Resp3),
        Ok(_) => Err(CmdError::new("NOPROTO unsupported protocol version")),
        Err(_) => Err(CmdError::new("ERR Protocol version is not an integer or out of range")),
    }
}

#[cfg(test)]
mod tests {
    use crate::settings::Settings;
    use crate::stats::Count;
    use crate::transcript::{Rig, check};

    fn rig_with_password() -> Rig {
        let mut settings = Settings::default();
        settings.requirepass = Some(b"sesame".to_vec().into());
        Rig::new(settings)
    }

    #[test]
    fn only_the_exact_password_of_the_default_user_logs_in() {
        let mut rig = rig_with_password();
        rig.check(
            r#"
            a> GET k                | -NOAUTH Authentication required.
            a> AUTH sesam           | -WRONGPASS invalid username-password pair or user is disabled.
            a> AUTH "sesame\x00"    | -WRONGPASS ...
            a> AUTH ""              | -WRONGPASS ...
            a> AUTH DEFAULT sesame  | -WRONGPASS ...
            a> AUTH default sesame x | -ERR syntax error
            a> GET k                | -NOAUTH Authentication required.
            a> AUTH sesame          | +OK
            a> AUTH wrong           | -WRONGPASS ...
            a> GET k                | $-1
            b> GET k                | -NOAUTH Authentication required.
            b> AUTH default sesame  | +OK
            b> RESET                | +RESET
            b> GET k                | -NOAUTH Authentication required.
            b> QUIT                 | +OK (closed)
            journal                 |
            "#,
        );
        assert_eq!(rig.engine.stats.total().counts[Count::AuthFailures], 5);
    }

    #[test]
    fn without_a_password_the_default_user_takes_any() {
        check(
            r"
            a> AUTH x         | -ERR AUTH <password> called without any password configured ...
            a> AUTH default x | +OK
            a> AUTH other x   | -WRONGPASS ...
            ",
        );
    }

    #[test]
    fn one_hello_logs_in_names_the_connection_and_switches_protocol() {
        rig_with_password().check(
            r"
            a> HELLO 3 SETNAME early                   | -NOAUTH HELLO must be called with ...
            a> HELLO 3 AUTH default wrong              | -WRONGPASS ...
            a> HELLO 3 AUTH default sesame what        | -ERR Syntax error in HELLO option 'what'
            a> PING                                    | -NOAUTH Authentication required.
            a> HELLO 3 setname web auth default sesame | %7 $6 server $5 redis $7 version $5 8.8.0 $5 proto :3 $2 id :1 $4 mode $10 standalone $4 role $6 master $7 modules *0
            a> CLIENT GETNAME                          | $3 web
            a> GET k                                   | _
            a> HELLO                                   | %7 ...
            a> HELLO 2                                 | *14 ... $5 proto :2 ...
            ",
        );
    }

    #[test]
    fn a_refused_hello_changes_nothing() {
        check(
            r#"
            a> HELLO x                        | -ERR Protocol version is not an integer or out of range
            a> HELLO 4 what                   | -NOPROTO unsupported protocol version
            a> HELLO 3 AUTH secret            | -ERR Syntax error in HELLO option 'AUTH'
            a> HELLO 3 SETNAME                | -ERR Syntax error in HELLO option 'SETNAME'
            a> HELLO 3 AUTH u p SETNAME "a b" | -ERR Client names cannot contain spaces, ...
            a> HELLO 3 SETNAME web AUTH u p   | -WRONGPASS ...
            a> CLIENT GETNAME                 | $-1
            "#,
        );
    }
}
