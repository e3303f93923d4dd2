//! Stopping the server.

use crate::commands::prelude::*;
use crate::conditions::Condition;
use crate::settings::ShutdownFlags;

pub const COMMANDS: &[Spec] = &[SHUTDOWN];

const FAILED: CmdError = CmdError::new("ERR Errors trying to SHUTDOWN. Check logs.");
const NOT_IN_PROGRESS: CmdError = CmdError::new("ERR No shutdown in progress.");

const SHUTDOWN: Spec = Spec::new("shutdown", shutdown)
    .flags(&[Flag::Admin, Flag::NoScript, Flag::Loading, Flag::Stale])
    .flags(&[Flag::NoMulti, Flag::AllowBusy])
    .scope(Scope::All)
    .doc(
        "1.0.0",
        "[NOSAVE | SAVE] [NOW] [FORCE] [ABORT]",
        "Stops the server, after saving if there are `save` rules. A failed save refuses it, unless FORCE is given.",
    );

fn shutdown(cx: &mut Cx<'_>, args: Args<'_>, _: &mut ReplyBuf) -> Result<(), CmdError> {
    const OPTIONS: [&str; 5] = ["NOSAVE", "SAVE", "NOW", "FORCE", "ABORT"];
    let mut given = [false; OPTIONS.len()];
    for word in args.rest() {
        let option = OPTIONS.iter().position(|name| word.eq_ignore_ascii_case(name.as_bytes()));
        given[option.ok_or(CmdError::SYNTAX)?] = true;
    }
    let [nosave, save, now, force, abort] = given;
    if (save && nosave) || (abort && (nosave || save || now || force)) {
        return Err(CmdError::SYNTAX);
    }
    if !nosave {
        cx.refuse_if_busy()?;
    }
    // No other command runs during a shutdown, even while it waits for replicas.
    if abort {
        return Err(NOT_IN_PROGRESS);
    }
    let (engine, flags) = (cx.engine, ShutdownFlags { save, nosave, now, force });
    cx.append_to_journal();
    let save = || engine.save_for_shutdown(flags);
    // Beside a slow script, this has neither the gate nor anything to save.
    if cx.refuse_if_busy().is_ok() { cx.without_shards(save) } else { save() }.or(Err(FAILED))?;
    if !cx.engine.host.shut_down() {
        tracing::warn!("SHUTDOWN is refused by the program that embeds the server");
        return Err(FAILED);
    }
    engine.conditions.set(Condition::Stopped, true);
    cx.client.is_closing = true;
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicBool, Ordering};

    use crate::transcript::check;
    use crate::{CommandTable, Engine, Host, Next, Peer};

    #[derive(Default)]
    struct Stoppable(AtomicBool);

    impl Host for Stoppable {
        fn shut_down(&self) -> bool {
            self.0.store(true, Ordering::Relaxed);
            true
        }
    }

    #[test]
    fn stops_without_a_reply_unless_data_would_be_lost_unasked() {
        for (options, stops) in
            [("", true), ("nosave NOW", true), ("SAVE FORCE", true), ("SAVE", false)]
        {
            let host = Arc::new(Stoppable::default());
            let engine =
                Engine::with_host(Default::default(), CommandTable::built_in(), host.clone());
            let mut session = engine.connect(Peer::in_process()).unwrap();
            let progress = session.serve(format!("SHUTDOWN {options}\r\nPING\r\n").as_bytes());
            let refusal = "-ERR Errors trying to SHUTDOWN. Check logs.\r\n+PONG\r\n";
            assert_eq!(session.replies().drain(), if stops { "" } else { refusal });
            assert_eq!(host.0.load(Ordering::Relaxed), stops);
            assert_eq!(matches!(progress.next, Next::Close), stops);
        }
    }

    #[test]
    fn refuses_bad_options_and_a_host_that_will_not_stop() {
        check(
            r"
            a> SHUTDOWN soon        | -ERR syntax error
            a> SHUTDOWN SAVE NOSAVE | -ERR syntax error
            a> SHUTDOWN ABORT NOW   | -ERR syntax error
            a> SHUTDOWN ABORT       | -ERR No shutdown in progress.
            a> SHUTDOWN             | -ERR Errors trying to SHUTDOWN. Check logs.
            ",
        );
    }
}
