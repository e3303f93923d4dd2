//! Running a handler: for a client, or from inside a transaction or a script.

use resp_proto::ReplyBuf;
use store_core::Key;

use super::{Args, Cx};
use crate::CmdError;
use crate::table::Command;

/// A command that wrote more than this was not brief after all.
const BRIEF_REPLY_BYTES: usize = 16 * 1024;

/// On whose word the running command runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    Client,
    Transaction,
    Script,
    /// It blocked, and is being tried again.
    Retry,
    /// It was journalled, and is being [replayed](super::Replay).
    Replay,
}

impl Cx<'_> {
    /// Runs the commands that `work` invokes as parts of the running one: time stands still, none
    /// of them blocks, their effects are journalled as one, and waiters are served after the last.
    #[inline]
    pub(crate) fn nested<R>(&mut self, caller: Caller, work: impl FnOnce(&mut Self) -> R) -> R {
        let outer = std::mem::replace(&mut self.caller, caller);
        let result = work(self);
        self.caller = outer;
        result
    }

    /// Whether the running command is one of an `EXEC`.
    pub fn is_in_transaction(&self) -> bool {
        self.caller == Caller::Transaction
    }

    /// Runs a command that has been admitted and whose keys are locked, records it and counts it.
    /// `keys` are those that were hashed beforehand, if any. After an error nothing is in `out`.
    #[inline(always)]
    pub(crate) fn invoke(
        &mut self,
        command: &Command,
        words: &[&[u8]],
        keys: &[Key<'_>],
        out: &mut ReplyBuf,
    ) -> Result<(), CmdError> {
        let is_brief = command.spec.is_brief() & self.may_share_lap();
        if !is_brief {
            self.start_alone();
        }
        let (started, unsent_before) = (self.lap.started, out.len());
        let outcome = self.handle(command, words, keys, out);
        if outcome.as_ref().is_err_and(CmdError::is_postponement) {
            return outcome;
        }
        self.client.activity.commands += 1;
        if !is_brief {
            self.time_alone(command, words, started);
        } else {
            self.add_to_lap(command.id);
            if out.len() > unsent_before + BRIEF_REPLY_BYTES {
                self.end_lap_with_long(command, words);
            }
        }
        outcome
    }

    /// Like [`Self::invoke`], but counts only a failure.
    #[inline(always)]
    pub(super) fn handle(
        &mut self,
        command: &Command,
        words: &[&[u8]],
        keys: &[Key<'_>],
        out: &mut ReplyBuf,
    ) -> Result<(), CmdError> {
        match self.engine.conditions.is_observed() | command.is_renamed {
            true if command.is_renamed => self.handle_renamed(command, words, keys, out),
            true => self.handle_observed(command, words, keys, out),
            false => self.handle_unobserved(command, words, keys, out),
        }
    }

    /// The journal and monitors get the command under its own name.
    #[inline(never)]
    fn handle_renamed(
        &mut self,
        command: &Command,
        words: &[&[u8]],
        keys: &[Key<'_>],
        out: &mut ReplyBuf,
    ) -> Result<(), CmdError> {
        let own_name = command.full_name.split('|').next().unwrap_or_default();
        self.handle_observed(command, &[&[own_name.as_bytes()], &words[1..]].concat(), keys, out)
    }

    #[inline(always)]
    pub(super) fn handle_unobserved(
        &mut self,
        command: &Command,
        words: &[&[u8]],
        keys: &[Key<'_>],
        out: &mut ReplyBuf,
    ) -> Result<(), CmdError> {
        let handler = command.spec.handler.expect("a container's arity asks for a subcommand");
        let start = out.mark();
        let outcome = handler(self, Args::new(command, words, keys, &self.engine.keyspace), out);
        self.announce_expired();
        let db = self.db();
        self.recorder.end_command(self.engine, db, words);
        if let Err(error) = &outcome
            && !error.is_postponement()
        {
            out.truncate(start);
            self.engine.stats.count_error(error, Some(command.id), true);
        }
        outcome
    }
}
