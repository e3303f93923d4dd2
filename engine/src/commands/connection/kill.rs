//! Closing clients' connections.

use super::client::FLAGS;
use super::listing::{ClientType, seconds_between};
use crate::client::ClientHandle;
use crate::commands::prelude::*;

pub const KILL: Spec = Spec::new("kill", kill).arity(-3).flags(FLAGS).flags(&[Flag::Admin]).doc(
    "2.4.0",
    "(address | (ID client-id:int | TYPE (NORMAL | MASTER | REPLICA | PUBSUB) | USER username \
     | ADDR address | LADDR address | SKIPME (YES | NO) | MAXAGE seconds:int)...)",
    "Closes the connection from one address, or all that pass every filter.",
);

fn kill(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    if let [address] = args.rest() {
        let filter = Filter { address: Some(address), includes_caller: true, ..Filter::default() };
        if kill_matching(cx, &filter) == 0 {
            return Err(CmdError::new("ERR No such client"));
        }
        out.ok();
    } else {
        out.count(kill_matching(cx, &Filter::read(cx, args)?));
    }
    Ok(())
}

fn kill_matching(cx: &mut Cx<'_>, filter: &Filter<'_>) -> usize {
    let (registry, caller) = (&cx.engine.clients, cx.client.handle.id);
    let mut clients =
        filter.id.map_or_else(|| registry.all(), |id| Vec::from_iter(registry.get(id)));
    clients.retain(|client| {
        (filter.includes_caller || client.id != caller) && filter.matches(client, cx.now())
    });
    clients.iter().for_each(|client| cx.close_client(client));
    clients.len()
}

/// The last of a repeated option counts.
#[derive(Default)]
struct Filter<'a> {
    id: Option<i64>,
    client_type: Option<ClientType>,
    address: Option<&'a [u8]>,
    local_address: Option<&'a [u8]>,
    user: Option<&'a [u8]>,
    /// `MAXAGE` is the age that clients may not reach.
    min_age_seconds: i64,
    includes_caller: bool,
}

impl<'a> Filter<'a> {
    fn read(cx: &Cx<'_>, mut args: Args<'a>) -> Result<Self, CmdError> {
        let mut filter = Self::default();
        while args.len() > 1 {
            if args.flag("ID") {
                let id = args.int().ok().filter(|&id| id > 0);
                filter.id =
                    Some(id.ok_or(CmdError::new("ERR client-id should be greater than 0"))?);
            } else if args.flag("MAXAGE") {
                filter.min_age_seconds = match args.int() {
                    Ok(seconds @ 1..) => Ok(seconds),
                    Ok(_) => Err(CmdError::new("ERR maxage should be greater than 0")),
                    Err(_) => Err(CmdError::new("ERR maxage is not an integer or out of range")),
                }?;
            } else if args.flag("TYPE") {
                filter.client_type = Some(ClientType::read(&mut args)?);
            } else if args.flag("ADDR") {
                filter.address = Some(args.bytes()?);
            } else if args.flag("LADDR") {
                filter.local_address = Some(args.bytes()?);
            } else if args.flag("USER") {
                let user = *filter.user.insert(args.bytes()?);
                if !cx.settings().users.contains(user) {
                    return Err(CmdError::quoting("ERR No such user '", user, "'"));
                }
            } else if args.flag("SKIPME") {
                filter.includes_caller =
                    args.one_of(&[("YES", false), ("NO", true)]).ok_or(CmdError::SYNTAX)?;
            } else {
                break;
            }
        }
        args.end()?;
        Ok(filter)
    }

    /// By all but the id.
    fn matches(&self, client: &ClientHandle, now: Millis) -> bool {
        let peer = &client.peer;
        self.client_type.is_none_or(|wanted| wanted == ClientType::of(client))
            && self.address.is_none_or(|address| address == peer.address.as_bytes())
            && self.local_address.is_none_or(|address| address == peer.local_address.as_bytes())
            && self.user.is_none_or(|user| client.status.lock().user.as_deref() == Some(user))
            && seconds_between(client.connected_at, now) >= self.min_age_seconds
    }
}

#[cfg(test)]
mod tests {
    use crate::transcript::check;

    #[test]
    fn a_lone_address_kills_one_client_and_it_may_be_the_caller() {
        check(
            r"
            a> PING                       | +PONG
            b> CLIENT KILL 127.0.0.1:5000 | +OK
            b> CLIENT KILL 127.0.0.1:5000 | -ERR No such client
            a> SET k v                    | (closed)
            b> EXISTS k                   | :0
            b> CLIENT KILL 127.0.0.1:5001 | +OK (closed)
            ",
        );
    }

    #[test]
    fn a_client_must_pass_every_filter() {
        check(
            r"
            a> PING                                          | +PONG
            clock +5000ms
            b> PING                                          | +PONG
            c> PING                                          | +PONG
            d> PING                                          | +PONG
            e> CLIENT KILL MAXAGE 6                          | :0
            e> CLIENT KILL MAXAGE 5                          | :1
            a> PING                                          | (closed)
            e> CLIENT KILL ID 2 ADDR 127.0.0.1:5002          | :0
            e> CLIENT KILL ID 3 ID 2                         | :1
            b> PING                                          | (closed)
            e> CLIENT KILL TYPE pubsub                       | :0
            e> CLIENT KILL LADDR 127.0.0.1:1                 | :0
            e> CLIENT KILL LADDR 127.0.0.1:6379 USER default | :2
            e> CLIENT KILL TYPE normal SKIPME no             | :1 (closed)
            ",
        );
    }

    #[test]
    fn a_bad_filter_kills_nobody() {
        check(
            r"
            a> PING                      | +PONG
            b> CLIENT KILL ID 1 ID       | -ERR syntax error
            b> CLIENT KILL ID 1 what now | -ERR syntax error
            b> CLIENT KILL ID 0 what     | -ERR client-id should be greater than 0
            b> CLIENT KILL ID x          | -ERR client-id should be greater than 0
            b> CLIENT KILL MAXAGE 0      | -ERR maxage should be greater than 0
            b> CLIENT KILL MAXAGE x      | -ERR maxage is not an integer or out of range
            b> CLIENT KILL TYPE odd      | -ERR Unknown client type 'odd'
            b> CLIENT KILL USER nobody   | -ERR No such user 'nobody'
            b> CLIENT KILL SKIPME maybe  | -ERR syntax error
            a> PING                      | +PONG
            ",
        );
    }
}
