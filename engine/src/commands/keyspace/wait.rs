//! `WAIT` and `WAITAOF`: waiting until a client's writes have reached replicas or disks.

use crate::client::Terms;
use crate::commands::prelude::*;
use crate::commands::{collection, timeout};
use crate::journal::{AckGoal, NEEDS_AOF};

pub const COMMANDS: &[Spec] = &[WAIT, WAITAOF];

const fn waiting(spec: Spec) -> Spec {
    // Under the gate, it cannot begin to wait just as the server becomes a replica.
    spec.flags(&[Flag::Blocking])
        .scope(Scope::Walk)
        .categories(&["connection"])
        .tips(&["request_policy:all_shards", "response_policy:agg_min"])
}

const WAIT: Spec = waiting(Spec::new("wait", wait)).arity(3).doc(
    "3.0.0",
    "numreplicas:int timeout:int",
    "Waits until that many replicas have the connection's writes, and says how many do.",
);

fn wait(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    if cx.engine.is_replica() {
        return Err(CmdError::new(
            "ERR WAIT cannot be used with replica instances. Please also note that since Redis 4.0 \
             if a replica is configured to be writable (which is not the default) writes to \
             replicas are just local and are not propagated.",
        ));
    }
    let replicas = args.int()?;
    wait_for(cx, args, None, replicas, out)
}

const WAITAOF: Spec = waiting(Spec::new("waitaof", waitaof)).arity(4).doc(
    "7.2.0",
    "numlocal:int numreplicas:int timeout:int",
    "Waits until the connection's writes are synced to disk, here and on that many replicas.",
);

fn waitaof(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let local = match args.int()? {
        count @ 0..=1 => count == 1,
        _ => return Err(CmdError::new("ERR value is out of range, value must between 0 and 1")),
    };
    let replicas = collection::non_negative(&mut args)? as i64;
    wait_for(cx, args, Some(local), replicas, out)
}

fn wait_for(
    cx: &mut Cx<'_>,
    mut args: Args<'_>,
    local: Option<bool>,
    replicas: i64,
    out: &mut ReplyBuf,
) -> Result<(), CmdError> {
    let deadline = timeout::after_milliseconds(args.bytes()?, cx.now())?;
    if cx.engine.is_replica() {
        return Err(CmdError::new(
            "ERR WAITAOF cannot be used with replica instances. Please also note that writes to \
             replicas are just local and are not propagated.",
        ));
    } else if local == Some(true) && !cx.engine.persistence.aof.is_enabled() {
        return Err(NEEDS_AOF);
    }
    cx.client.account_for_mail(cx.engine);
    let position = cx.client.depends.wrote.max(cx.client.last_append);
    let goal = AckGoal { position, replicas, local };
    if goal.is_met(cx.engine) || cx.cannot_block() {
        goal.reply(cx.engine, out);
    } else {
        cx.block(&args, Terms::for_acks(goal, deadline), out);
        cx.engine.replicator().filter(|_| replicas > 0).inspect(|it| it.request_acks());
    }
    Ok(())
}
