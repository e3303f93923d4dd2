//! The checks that come before any handler, in Redis's order, and what follows a refusal.

use super::batch::{Batch, Call};
use super::{Caller, Cx};
use crate::client::{Hold, OutputClass};
use crate::commands::admitted_as;
use crate::table::Command;
use crate::{CmdError, Flag, Spec};

const NOT_IN_TRANSACTION: CmdError = CmdError::new("ERR Command not allowed inside a transaction");
const DEBUG_NOT_ALLOWED: CmdError = CmdError::new(
    "ERR DEBUG command not allowed. If the enable-debug-command option is set to \"local\", you \
     can run it from a local connection, otherwise you need to set this option in the \
     configuration file, and then restart the server.",
);
pub(super) const OUT_OF_MEMORY: CmdError =
    CmdError::new("OOM command not allowed when used memory > 'maxmemory'.");

impl Cx<'_> {
    #[inline(always)]
    pub(super) fn admit<'b>(
        &mut self,
        batch: &Batch<'_>,
        call: &Call<'b>,
    ) -> Result<&'b Command, CmdError> {
        let Some(command) = call.command.filter(|_| call.is_well_formed) else {
            self.drop_if_http(batch.words[call.words.start]);
            return Err(batch.complaint(call));
        };
        if command.spec.has(Flag::Debug)
            && !self.settings.enable_debug_command.allows(&self.client.handle.peer)
        {
            return Err(DEBUG_NOT_ALLOWED);
        }
        if self.client.login.is_checked {
            self.permit_by_login(command, batch.parts(call).0)?;
        }
        if self.client.transaction.is_open && command.spec.has(Flag::NoMulti) {
            return Err(NOT_IN_TRANSACTION);
        }
        if self.client.activity.class != OutputClass::Normal {
            self.client.forget_lost_channels();
            self.permit_for_listener(command)?;
        }
        // Ahead of routing: a key that has gone from here must not be written on the target yet.
        if !self.client.transaction.is_open {
            self.wait_out_transit(&command.spec, batch.parts(call).1)?;
        }
        if self.routing.is_some() {
            self.permit_by_routing(batch, call, &command.spec)?;
        }
        self.permit(&command.spec, batch.parts(call).0)?;
        Ok(command)
    }

    /// The checks on a client that is a subscriber or a monitor.
    #[cold]
    fn permit_for_listener(&self, command: &Command) -> Result<(), CmdError> {
        let (activity, spec) = (&self.client.activity, &command.spec);
        if activity.is_in_subscribed_mode() && !spec.has(Flag::AllowSubscribed) {
            let rule = "': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are \
                        allowed in this context";
            return Err(CmdError::quoting(
                "ERR Can't execute '",
                command.full_name.as_bytes(),
                rule,
            ));
        }
        let uses_data = [Flag::ReadOnly, Flag::Write, Flag::MayWrite].map(|flag| spec.has(flag));
        if activity.is_monitor && uses_data.contains(&true) {
            return Err(CmdError::new("ERR Replica can't interact with the keyspace"));
        }
        Ok(())
    }

    /// The checks on the state of the server. `EXEC` repeats them for each command that it holds.
    #[inline(always)]
    pub(super) fn permit(&mut self, spec: &Spec, words: &[&[u8]]) -> Result<(), CmdError> {
        let may_add_data = spec.has(Flag::DenyOom) | spec.has(Flag::RunsScript);
        if may_add_data && self.is_over_limit() {
            self.ask_for_room()?;
        }
        if spec.has(Flag::RunsScript) && (self.is_unusual() || self.is_out_of_memory()) {
            return self.permit_script(spec, words);
        }
        self.permit_by_flags(spec)
    }

    #[cold]
    fn permit_script(&mut self, spec: &Spec, words: &[&[u8]]) -> Result<(), CmdError> {
        self.permit_by_flags(&admitted_as(self.engine, spec, words))
    }

    #[inline(always)]
    fn permit_by_flags(&mut self, spec: &Spec) -> Result<(), CmdError> {
        if spec.has(Flag::DenyOom) && self.is_out_of_memory() {
            return Err(OUT_OF_MEMORY);
        }
        self.permit_but_for_memory(spec)
    }

    #[inline(always)]
    pub(super) fn permit_but_for_memory(&mut self, spec: &Spec) -> Result<(), CmdError> {
        if self.is_unusual() { self.permit_under_conditions(spec) } else { Ok(()) }
    }

    #[inline(always)]
    fn is_unusual(&self) -> bool {
        self.engine.conditions.any() | self.pause.is_some() | self.busy_with.is_some()
    }

    #[cold]
    fn permit_under_conditions(&mut self, spec: &Spec) -> Result<(), CmdError> {
        // `WATCH` is allowed in Redis, but needs shards that the script may hold.
        if !spec.has(Flag::AllowBusy) || !spec.key_specs().is_empty() {
            self.refuse_if_busy()?;
        }
        self.permit_by_persistence(spec)?;
        self.permit_by_role(spec)?;
        // A successor goes by the stream as it stood when the writes stopped.
        let is_too_late = spec.has(Flag::MovesSlots) && self.engine.is_failing_over();
        self.sit_out_pause(spec.has(Flag::Write) || spec.has(Flag::MayWrite) || is_too_late)
    }

    /// Postpones the running command if `CLIENT PAUSE` holds back its kind.
    pub(crate) fn sit_out_pause(&mut self, may_write: bool) -> Result<(), CmdError> {
        match self.pause {
            Some(pause) if (may_write || pause.is_total) && self.caller != Caller::Script => {
                self.client.hold = Some(Hold::Pause(pause.until));
                Err(CmdError::POSTPONED)
            }
            _ => Ok(()),
        }
    }

    /// Counts a refusal, and gives the error that the client gets. A transaction cannot survive it.
    #[cold]
    pub(super) fn refuse(&mut self, command: Option<&Command>, error: CmdError) -> CmdError {
        let error = match command {
            Some(command) if command.full_name == "exec" => self.abort_transaction(&error),
            _ => error,
        };
        self.client.errand = None;
        self.client.activity.tracking.has_exception &= self.client.transaction.is_open;
        self.client.transaction.is_spoiled = self.client.transaction.is_open;
        self.engine.stats.count_error(&error, command.map(|command| command.id), false);
        error
    }

    /// A web page can make a browser post to this port, with commands in the body.
    #[cold]
    fn drop_if_http(&mut self, name: &[u8]) {
        if name.eq_ignore_ascii_case(b"post") || name.eq_ignore_ascii_case(b"host:") {
            tracing::debug!("closing client {}, which speaks HTTP", self.client.handle.id);
            self.client.handle.kill();
        }
    }
}
