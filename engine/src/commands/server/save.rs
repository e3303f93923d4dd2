//! Asking for the RDB file to be written.

use crate::commands::prelude::*;
use crate::exec::Caller;
use crate::persistence::SaveKind;

pub const COMMANDS: &[Spec] = &[SAVE, BGSAVE, LASTSAVE];

const IN_PROGRESS: CmdError = CmdError::new("ERR Background save already in progress");
/// As in Redis, the reason is only in the log.
pub const SAVE_FAILED: CmdError = CmdError::new("ERR");

const SAVE: Spec = Spec::new("save", save)
    .arity(1)
    .flags(&[Flag::Admin, Flag::NoScript, Flag::NoAsyncLoading, Flag::NoMulti])
    .scope(Scope::Walk)
    .doc("1.0.0", "", "Writes the RDB file, and replies once it is on disk. Other clients go on.");

/// Runs again each time that the save it waits for takes a step.
fn save(cx: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    loop {
        let own = cx.client.awaited_save.take();
        match own.as_ref().and_then(|save| Some((save.outcome()?, save.is_cancelled()))) {
            Some((true, _)) => break,
            Some((false, false)) => return Err(SAVE_FAILED),
            _ => {}
        }
        let save = match own.filter(|save| save.outcome().is_none()) {
            Some(own) => cx.client.awaited_save.insert(own).clone(),
            None => match start(cx, SaveKind::Requested)? {
                Ok(own) => cx.client.awaited_save.insert(own).clone(),
                Err(other) if other.is_running_in_background() => return Err(IN_PROGRESS),
                Err(other) => other,
            },
        };
        if let Some(step) = save.next_step() {
            cx.client.wait_for(step);
            return Err(CmdError::POSTPONED);
        }
    }
    out.ok();
    Ok(())
}

const BGSAVE: Spec = Spec::new("bgsave", bgsave)
    .flags(&[Flag::Admin, Flag::NoScript, Flag::NoAsyncLoading])
    .scope(Scope::Walk)
    .doc(
        "1.0.0",
        "[SCHEDULE]",
        "Starts to write the RDB file. SCHEDULE waits for an AOF rewrite to end.",
    );

fn bgsave(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    const OTHER_SNAPSHOT: CmdError = CmdError::new(
        "ERR Another child process is active (AOF?): can't BGSAVE right now. Use BGSAVE SCHEDULE \
         in order to schedule a BGSAVE whenever possible.",
    );

    let is_nested = cx.caller != Caller::Client;
    let may_wait = args.flag("SCHEDULE") || is_nested;
    args.end()?;
    let persistence = &cx.engine.persistence;
    let is_busy = persistence.turns.is_busy();
    if is_busy && !may_wait && persistence.saves.current().is_none() {
        return Err(OTHER_SNAPSHOT);
    }
    match start(cx, SaveKind::Background)? {
        Ok(own) if !is_busy && !is_nested => {
            // The client's next command must come after the snapshot's instant.
            if let Some(step) = own.next_step().filter(|_| own.started_at().is_none()) {
                cx.client.wait_for(step);
            }
            out.status("Background saving started");
        }
        Err(other) if other.started_at().is_some() || !may_wait => return Err(IN_PROGRESS),
        _ => out.status("Background saving scheduled"),
    }
    Ok(())
}

fn start(cx: &Cx<'_>, kind: SaveKind) -> Result<crate::persistence::Started, CmdError> {
    cx.engine.start_save(kind, ()).or(Err(SAVE_FAILED))
}

const LASTSAVE: Spec = Spec::new("lastsave", lastsave)
    .arity(1)
    .flags(&[Flag::Loading, Flag::Stale, Flag::Fast])
    .categories(&["admin", "dangerous"])
    .tips(tips::VARIES)
    .doc("1.0.0", "", "Gives the Unix time of the last save that succeeded, or else of start-up.");

fn lastsave(cx: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    out.int(cx.engine.last_save_time().as_secs() as i64);
    Ok(())
}
