//! Transactions. Queueing and locking are in `exec/transaction.rs`.

use crate::Group;
use crate::commands::prelude::*;

pub const FILES: &[(Group, &[Spec])] =
    &[(Group::Transactions, &[MULTI, EXEC, DISCARD, WATCH, UNWATCH])];

const FLAGS: &[Flag] = &[Flag::NoScript, Flag::Loading, Flag::Stale];

const fn preparing(spec: Spec) -> Spec {
    spec.arity(1).flags(FLAGS).flags(&[Flag::Fast, Flag::AllowBusy])
}

/// Its scope lets a pipeline of transactions be one run.
const MULTI: Spec = preparing(Spec::new("multi", multi))
    .flags(&[Flag::NoQueue])
    .scope(Scope::Keys)
    .doc("1.2.0", "", "Starts to queue commands for EXEC.");

fn multi(cx: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    if std::mem::replace(&mut cx.client.transaction.is_open, true) {
        return Err(CmdError::new("ERR MULTI calls can not be nested"));
    }
    out.ok();
    Ok(())
}

/// It is brief in that the commands which it runs are timed for themselves.
const EXEC: Spec = Spec::new("exec", exec)
    .arity(1)
    .flags(FLAGS)
    .flags(&[Flag::SkipSlowlog, Flag::NoQueue, Flag::Brief])
    .scope(Scope::Keys)
    .doc("1.2.0", "", "Runs the queued commands as one step, unless a watched key has changed.");

fn exec(cx: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    if !cx.client.transaction.is_open {
        return Err(CmdError::new("ERR EXEC without MULTI"));
    }
    cx.run_transaction(out)
}

const DISCARD: Spec = preparing(Spec::new("discard", discard)).flags(&[Flag::NoQueue]).doc(
    "2.0.0",
    "",
    "Drops the queued commands, and stops watching.",
);

fn discard(cx: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    if !cx.client.transaction.is_open {
        return Err(CmdError::new("ERR DISCARD without MULTI"));
    }
    cx.client.discard(cx.engine);
    out.ok();
    Ok(())
}

const WATCH: Spec = preparing(Spec::new("watch", watch))
    .arity(-2)
    .flags(&[Flag::NoQueue])
    .keys(KeySpec::range(1, -1, KeyUse::INSPECT))
    .doc("2.2.0", "key...", "Makes the next EXEC run nothing if any of the keys changes first.");

fn watch(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    if cx.client.transaction.is_open {
        return Err(CmdError::new("ERR WATCH inside MULTI is not allowed"));
    }
    args.keys().for_each(|key| cx.watch(key));
    out.ok();
    Ok(())
}

const UNWATCH: Spec =
    preparing(Spec::new("unwatch", unwatch)).doc("2.2.0", "", "Stops watching every key.");

fn unwatch(cx: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    cx.client.unwatch(cx.engine);
    out.ok();
    Ok(())
}

#[cfg(test)]
mod tests;
