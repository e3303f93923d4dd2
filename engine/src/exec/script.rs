//! Running a script: the commands that it calls, and the other clients once it runs long.
//!
//! A script has the gate to itself to its end. Past `busy-reply-threshold` it wakes the clients that
//! wait there, and from then on they are answered without the gate: with `BUSY`, but for the few
//! commands that need no data.

use std::sync::atomic::Ordering;
use std::time::Duration;

use resp_proto::ReplyBuf;
use scripting::{Callable, Permission, Replication, ScriptError};

use super::admit::OUT_OF_MEMORY;
use super::batch::Batch;
use super::{Args, Caller, Cx};
use crate::conditions::Condition;
use crate::journal::Destinations;
use crate::scripts::{ScriptKind, SlowScript};
use crate::table::Command;
use crate::{CmdError, Flag, Scope, Spec};

const UNKNOWN_COMMAND: CmdError = CmdError::new("ERR Unknown Redis command called from script");
const WRONG_ARITY: CmdError =
    CmdError::new("ERR Wrong number of args calling Redis command from script");
const NOT_FROM_SCRIPT: CmdError =
    CmdError::new("ERR This Redis command is not allowed from script");
const READ_ONLY: CmdError =
    CmdError::new("ERR Write commands are not allowed from read-only scripts.");
const MAY_WRITE: CmdError =
    CmdError::new("ERR Can not execute a script with write flag using *_ro command.");
const STALE: CmdError = CmdError::new("ERR Can not execute the command on a stale replica");
const NOT_IN_CLUSTER: CmdError =
    CmdError::new("ERR Can not run script on cluster, 'no-cluster' flag is set.");
const OTHER_SLOT: CmdError =
    CmdError::new("ERR Script attempted to access keys that do not hash to the same slot");
const KILLED: CmdError = CmdError::new("ERR Script killed by user with SCRIPT KILL...");

/// How often a slow script makes sure that its thread is not needed for other clients.
const HAND_OVER_PERIOD: Duration = Duration::from_millis(100);

/// A script as a client has asked for it.
pub struct ScriptCall<'a> {
    pub kind: ScriptKind,
    /// All the arguments of the command.
    pub args: Args<'a>,
    pub keys: &'a [&'a [u8]],
    pub arguments: &'a [&'a [u8]],
}

impl Cx<'_> {
    /// Runs `script` and writes its reply, which may be an error. Needs [`Scope::All`].
    #[inline]
    pub(crate) fn run_script(
        &mut self,
        script: Callable<'_>,
        call: &ScriptCall<'_>,
        out: &mut ReplyBuf,
    ) -> Result<(), CmdError> {
        let (command, flags) = (call.args.command(), script.flags());
        let declares_writes = flags.map(|flags| !flags.has(scripting::Flag::NoWrites));
        let declares = |flag| flags.map(|flags| flags.has(flag));
        if self.is_routed() && declares(scripting::Flag::NoCluster) == Some(true) {
            return Err(NOT_IN_CLUSTER);
        }
        let is_asked_to_read = command.spec.has(Flag::ReadOnly);
        if is_asked_to_read && declares_writes == Some(true) {
            return Err(MAY_WRITE);
        }
        let (db, destinations) = (self.db(), self.recorder.destinations);
        let outcome = self.nested(Caller::Script, |cx| {
            let mut host = ScriptHost {
                call,
                name: script.name(),
                is_read_only: is_asked_to_read || declares_writes == Some(false),
                // One that declares its flags was admitted by them.
                is_out_of_memory: flags.is_none() && cx.is_out_of_memory(),
                has_written: false,
                may_cross_slots: declares(scripting::Flag::AllowCrossSlotKeys) != Some(false),
                slot: None,
                started: cx.lap.started,
                handed_over: None,
                cx,
            };
            let outcome = script.run(call.keys, call.arguments, &mut host, out);
            host.finish();
            outcome
        });
        self.client.activity.db = db;
        self.journal_to(destinations);
        if let Err(error) = outcome {
            self.report_script_error(command, error, out);
        }
        Ok(())
    }

    #[cold]
    fn report_script_error(&self, command: &Command, error: ScriptError, out: &mut ReplyBuf) {
        out.error(&error.text);
        match error.is_from_command {
            true => self.engine.stats.local().commands[command.id].failed += 1,
            false => self.engine.stats.count_error(&error.text.into(), Some(command.id), true),
        }
    }

    /// Answers call `index` without the gate if a slow script has that, and says how many it answered.
    #[cold]
    pub(super) fn answer_beside_script(
        &mut self,
        batch: &Batch<'_>,
        index: usize,
        out: &mut ReplyBuf,
    ) -> usize {
        self.busy_with = self.engine.scripting.slow.lock().as_ref().map(|script| script.kind);
        if self.busy_with.is_none() {
            return 0;
        }
        self.scope = Scope::None;
        self.load_settings();
        self.read_clock();
        let is_answered = self.answer(batch, &batch.calls[index], out);
        self.busy_with = None;
        self.end_lap();
        is_answered.into()
    }

    /// Fails if the command runs beside a slow script, and so cannot reach the data.
    pub(crate) fn refuse_if_busy(&self) -> Result<(), CmdError> {
        self.busy_with.map_or(Ok(()), |kind| Err(kind.busy_error()))
    }
}

/// The engine, as one run of a script sees it.
struct ScriptHost<'a, 'cx> {
    cx: &'a mut Cx<'cx>,
    call: &'a ScriptCall<'a>,
    name: &'a [u8],
    is_read_only: bool,
    /// As of its start, since it must not be refused for the memory that it takes itself.
    is_out_of_memory: bool,
    has_written: bool,
    may_cross_slots: bool,
    /// The one that it keeps to, once that is known.
    slot: Option<u16>,
    started: Duration,
    /// When it last handed over its thread, if it is slow.
    handed_over: Option<Duration>,
}

impl scripting::Host for ScriptHost<'_, '_> {
    fn call(&mut self, words: &[&[u8]], out: &mut ReplyBuf) {
        let engine = self.cx.engine;
        let command = engine.commands.resolve(words);
        let outcome = match self.admit(command, words) {
            Ok(command) => self.cx.invoke(command, words, &[], out),
            Err(error) => {
                engine.stats.count_error(&error, command.map(|command| command.id), false);
                Err(error)
            }
        };
        if let Err(error) = outcome {
            out.error(error.as_bytes());
        }
    }

    fn permission(&mut self, words: &[&[u8]]) -> Permission {
        match self.cx.engine.commands.resolve(words) {
            None => Permission::UnknownCommand,
            Some(command) if !command.spec.accepts(words.len()) => Permission::WrongArity,
            Some(command) if self.cx.objection(command, words).is_some() => Permission::Denied,
            Some(_) => Permission::Granted,
        }
    }

    fn set_replication(&mut self, Replication { aof, replicas }: Replication) {
        if !self.cx.is_replay() {
            self.cx.journal_to(Destinations { aof, replicas });
        }
    }

    fn may_continue(&mut self) -> bool {
        let engine = self.cx.engine;
        let now = engine.host.now();
        match self.handed_over {
            _ if engine.conditions.has(Condition::Closed) => return false,
            None if now.saturating_sub(self.started)
                < Duration::from_millis(self.cx.settings.busy_reply_threshold as u64) =>
            {
                return true;
            }
            None => self.become_slow(now),
            Some(last) if now.abs_diff(last) < HAND_OVER_PERIOD => {}
            Some(_) => self.hand_over(now),
        }
        engine.scripting.slow.lock().as_ref().is_some_and(|script| !script.is_killed)
    }
}

impl ScriptHost<'_, '_> {
    #[inline]
    fn admit<'c>(
        &mut self,
        command: Option<&'c Command>,
        words: &[&[u8]],
    ) -> Result<&'c Command, CmdError> {
        let command = command.ok_or(UNKNOWN_COMMAND)?;
        let spec = &command.spec;
        if !spec.accepts(words.len()) {
            return Err(WRONG_ARITY);
        }
        if spec.has(Flag::NoScript) && !self.is_test_aid(spec, words) {
            return Err(NOT_FROM_SCRIPT);
        }
        if self.cx.client.login.is_checked {
            self.cx.permit_by_user("ERR ACL failure in script: ", command, words)?;
        }
        if self.is_read_only && (spec.has(Flag::Write) || spec.has(Flag::MayWrite)) {
            return Err(READ_ONLY);
        }
        if self.cx.is_replay() {
            return Ok(command);
        } else if self.cx.is_stale() && !spec.has(Flag::Stale) {
            return Err(STALE);
        }
        let is_first_write = spec.has(Flag::Write) && !self.has_written;
        if is_first_write {
            self.cx.permit_but_for_memory(spec)?;
            if self.is_out_of_memory && spec.has(Flag::DenyOom) {
                return Err(OUT_OF_MEMORY);
            }
        }
        if self.cx.is_routed() {
            self.keep_to_slot(command, words)?;
        }
        if is_first_write {
            self.start_writing()?;
        }
        Ok(command)
    }

    #[inline(never)]
    fn keep_to_slot(&mut self, command: &Command, words: &[&[u8]]) -> Result<(), CmdError> {
        let used = self.cx.route_for_script(command, words)?;
        let Some(used) = used.filter(|_| !self.may_cross_slots) else { return Ok(()) };
        let declared = || self.call.keys.first().map_or(used, |key| resp_proto::key_slot(key));
        if *self.slot.get_or_insert_with(declared) == used { Ok(()) } else { Err(OTHER_SLOT) }
    }

    /// Test suites need these inside scripts. Some other commands would deadlock there.
    #[cold]
    fn is_test_aid(&self, spec: &Spec, words: &[&[u8]]) -> bool {
        spec.has(Flag::Debug)
            && self.cx.engine.scripting.may_debug.load(Ordering::Relaxed)
            && [&b"PROTOCOL"[..], b"SLEEP"].iter().any(|name| words[1].eq_ignore_ascii_case(name))
    }

    /// From its first write on nothing may stop a script, or it would be left half done.
    #[inline]
    fn start_writing(&mut self) -> Result<(), CmdError> {
        if self.handed_over.is_some()
            && let Some(script) = &mut *self.cx.engine.scripting.slow.lock()
        {
            if script.is_killed {
                return Err(KILLED);
            }
            script.has_written = true;
        }
        self.has_written = true;
        Ok(())
    }

    #[cold]
    fn become_slow(&mut self, now: Duration) {
        let (engine, ScriptCall { kind, args, .. }) = (self.cx.engine, self.call);
        tracing::warn!(
            "script {} has run for {} ms; other clients get BUSY until it ends, or until {}",
            self.name.escape_ascii(),
            now.saturating_sub(self.started).as_millis(),
            kind.kill_command(),
        );
        *engine.scripting.slow.lock() = Some(SlowScript {
            kind: *kind,
            name: self.name.to_vec(),
            words: [args.name_as_sent()]
                .iter()
                .chain(args.rest())
                .map(|word| word.to_vec())
                .collect(),
            started: self.started,
            has_written: self.has_written,
            is_killed: false,
        });
        engine.conditions.set(Condition::Busy, true);
        engine.gate.wake_waiters();
        self.hand_over(now);
    }

    fn hand_over(&mut self, now: Duration) {
        self.cx.engine.host.hand_over_thread();
        self.handed_over = Some(now);
    }

    #[inline]
    fn finish(self) {
        if self.handed_over.is_some() {
            self.cx.engine.conditions.set(Condition::Busy, false);
            *self.cx.engine.scripting.slow.lock() = None;
        }
    }
}
