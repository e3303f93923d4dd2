//! The commands of replication.

use std::sync::Arc;

use engine::{Args, CmdError, Cx, Flag, Scope, Spec};
use replication::in_sync::Order;
use replication::{Address, FailoverRequest, Node, Refusal, Request};
use resp_proto::ReplyBuf;

use super::{Applicant, Replication};

/// They belong to [`engine::Group::Server`].
pub const COMMANDS: &[Spec] = &[REPLICAOF, SLAVEOF, SYNC, PSYNC, REPLCONF, ROLE, FAILOVER, INSYNC];

const NO_FAILOVER_IN_CLUSTER: &str =
    "ERR FAILOVER not allowed in cluster mode. Use CLUSTER FAILOVER command instead.";
const MASTER_SYNTAX: &str = "(host port:int | NO ONE)";

const fn for_admins(spec: Spec, arity: i32) -> Spec {
    spec.arity(arity).flags(&[Flag::Admin, Flag::NoScript])
}

const fn choosing_master(spec: Spec) -> Spec {
    for_admins(spec, 3).flags(&[Flag::Stale, Flag::NoAsyncLoading]).scope(Scope::All)
}

const fn syncing(spec: Spec, arity: i32) -> Spec {
    for_admins(spec, arity).flags(&[Flag::NoAsyncLoading, Flag::NoMulti]).scope(Scope::All)
}

fn driver(cx: &Cx<'_>) -> Arc<Replication> {
    cx.replicator().expect("a server with these commands has replication")
}

fn refused(refusal: Refusal) -> CmdError {
    refusal.to_string().into()
}

/// There, the cluster decides on roles.
fn refuse_in_cluster(cx: &Cx<'_>, error: &'static str) -> Result<(), CmdError> {
    if cx.settings().cluster_enabled { Err(CmdError::new(error)) } else { Ok(()) }
}

const REPLICAOF: Spec = choosing_master(Spec::new("replicaof", replicaof)).doc(
    "5.0.0",
    MASTER_SYNTAX,
    "Makes the server a replica of another, or a master.",
);

const SLAVEOF: Spec = choosing_master(Spec::new("slaveof", replicaof)).doc(
    "1.0.0",
    MASTER_SYNTAX,
    "An older name for REPLICAOF.",
);

fn replicaof(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    refuse_in_cluster(cx, "ERR REPLICAOF not allowed in cluster mode.")?;
    let host = args.bytes()?;
    if host.eq_ignore_ascii_case(b"no") && args.flag("ONE") {
        driver(cx).change(cx, |node, _| node.promote()).map_err(refused)?;
        out.ok();
        return Ok(());
    }
    let port = args.int().ok().and_then(|port| port.try_into().ok());
    let port = port.ok_or(CmdError::new("ERR Invalid master port"))?;
    let master = Address { host: String::from_utf8_lossy(host).into_owned(), port };
    match driver(cx).change(cx, |node, now| node.follow(master, now)).map_err(refused)? {
        true => out.ok(),
        false => out.raw(b"+OK Already connected to specified master\r\n"),
    }
    Ok(())
}

const SYNC: Spec = syncing(Spec::new("sync", |cx, _, _| start_feed(cx, Request::Legacy)), 1).doc(
    "1.0.0",
    "",
    "Turns the connection into a replica's: it gets a snapshot, and then every write.",
);

const PSYNC: Spec = syncing(Spec::new("psync", psync), -3).doc(
    "2.8.0",
    "replicationid offset:int",
    "Like SYNC, but goes on from an offset if the backlog still has it.",
);

fn psync(cx: &mut Cx<'_>, mut args: Args<'_>, _: &mut ReplyBuf) -> Result<(), CmdError> {
    let request = Request::psync(args.bytes()?, args.bytes()?).map_err(refused)?;
    if args.flag("FAILOVER") {
        refuse_in_cluster(cx, NO_FAILOVER_IN_CLUSTER)?;
        driver(cx).change(cx, |node, _| node.take_over(request)).map_err(refused)?;
    }
    start_feed(cx, request)
}

fn start_feed(cx: &mut Cx<'_>, request: Request) -> Result<(), CmdError> {
    let (driver, mut handshake) = (driver(cx), cx.attachment::<Applicant>().handshake.clone());
    handshake.request = request;
    driver.change(cx, |node, now| node.admit(&handshake, now)).map_err(refused)?;
    *cx.attachment() = Applicant { handshake, admitted_by: Some(driver) };
    cx.end_session();
    Ok(())
}

const REPLCONF: Spec = for_admins(Spec::new("replconf", replconf), -1)
    .flags(&[Flag::Loading, Flag::Stale, Flag::AllowBusy])
    .doc("3.0.0", "", "Tells a master about its replica.");

fn replconf(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let has_reply = cx.attachment::<Applicant>().handshake.configure(args.rest());
    // The reply of `EXEC` has a place for each of its commands.
    if has_reply.map_err(refused)? || cx.is_in_transaction() {
        out.ok();
    }
    Ok(())
}

const ROLE: Spec = Spec::new("role", role)
    .arity(1)
    .flags(&[Flag::NoScript, Flag::Loading, Flag::Stale, Flag::Fast])
    .categories(&["admin", "dangerous"])
    .doc(
        "2.8.12",
        "",
        "Says whether the server is a master or a replica, and how far each has got.",
    );

fn role(cx: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    driver(cx).state.lock().node.reply_role(out);
    Ok(())
}

const FAILOVER: Spec =
    for_admins(Spec::new("failover", failover), -1).flags(&[Flag::Stale]).scope(Scope::All).doc(
        "6.2.0",
        "[TO host port:int [FORCE]] [ABORT] [TIMEOUT milliseconds:int]",
        "Holds writes until a replica has them all, and changes places with it.",
    );

fn failover(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    refuse_in_cluster(cx, NO_FAILOVER_IN_CLUSTER)?;
    let outcome = if args.len() == 1 && args.flag("ABORT") {
        driver(cx).change(cx, |node, _| node.abort_failover())
    } else {
        FailoverRequest::parse(args.rest())
            .and_then(|request| driver(cx).change(cx, |node, now| node.fail_over(request, now)))
    };
    outcome.map(|()| out.ok()).map_err(refused)
}

const INSYNC: Spec = for_admins(Spec::new("insync", insync), -2)
    .flags(&[Flag::Stale])
    // Polls come ten a second from each Sentinel, and must hold up no client.
    .scope_by(|words| if words[1].eq_ignore_ascii_case(b"poll") { Scope::None } else { Scope::All })
    .doc(
        "8.8.0",
        "(POLL arbiter state arbiters | RELEASE | LEAD record | FOLLOW host port:int term:int | DETACH)",
        "Lets a Sentinel store a master's in-sync set, and give out roles under it. Redis lacks it.",
    );

fn insync(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    refuse_in_cluster(cx, "ERR INSYNC not allowed in cluster mode.")?;
    let (driver, order) = (driver(cx), Order::parse(args.rest()).map_err(refused)?);
    let is_poll = matches!(order, Order::Poll(..));
    let obey = |node: &mut Node, now| node.obey(order, now);
    let answer = if is_poll { driver.update(obey) } else { driver.change(cx, obey) };
    let words = answer.map_err(refused)?;
    out.array(words.len());
    words.iter().for_each(|word| out.bulk(word));
    Ok(())
}
