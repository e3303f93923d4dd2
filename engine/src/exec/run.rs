//! Executes a batch, and does all the locking for it.
//!
//! Neighbouring commands of one scope form a *run*, which takes its locks once, reads the clock
//! once and appends to the journal once. A run waits only for the shards of its first command; it
//! ends early at a command whose shards are busy, so it never holds up others while it waits.

use resp_proto::ReplyBuf;
use store_core::Key;

use super::batch::{Batch, Call};
use super::{Args, Cx};
use crate::client::ReplyMode;
use crate::table::Command;
use crate::{CmdError, Flag, Scope};

const NOT_AUTHENTICATED: CmdError = CmdError::new("NOAUTH Authentication required.");
const DEBUG_NOT_ALLOWED: CmdError = CmdError::new(
    "ERR DEBUG command not allowed. If the enable-debug-command option is set to \"local\", you \
     can run it from a local connection, otherwise you need to set this option in the \
     configuration file, and then restart the server.",
);
const OUT_OF_MEMORY: CmdError =
    CmdError::new("OOM command not allowed when used memory > 'maxmemory'.");

/// Past this, prefetched lines would leave the cache before they were used.
const MAX_PREFETCHED_KEYS: usize = 1024;

/// A command that wrote more than this was not brief after all.
const BRIEF_REPLY_BYTES: usize = 16 * 1024;

impl Cx<'_> {
    /// Executes the batch until it ends or the client must pause, and says how many calls it ran.
    #[inline]
    pub(crate) fn execute(&mut self, batch: &mut Batch<'_>, out: &mut ReplyBuf) -> usize {
        let mut done = 0;
        while done < batch.calls.len() && !self.client.must_pause(out) {
            let gate = &self.engine.gate;
            let ran = match batch.calls[done].scope {
                Scope::None => Ok(self.run(batch, done, out)),
                Scope::Keys | Scope::Walk => {
                    gate.try_shared().map(|_gate| self.run(batch, done, out))
                }
                Scope::All => gate.try_exclusive().map(|_gate| self.run(batch, done, out)),
            };
            match ran {
                Ok(ran) => done += ran,
                Err(opened) => self.client.wait_for(opened),
            }
        }
        done
    }

    /// Runs call `first` and those that can join it. The caller holds the gate.
    fn run(&mut self, batch: &mut Batch<'_>, first: usize, out: &mut ReplyBuf) -> usize {
        self.scope = batch.calls[first].scope;
        let len = self.lock(&batch.calls[first..], &mut batch.keys);
        let calls = &batch.calls[first..][..len];
        self.prefetch_members(batch, calls);
        self.settings = self.engine.settings.load();
        self.read_clock();
        // Brief commands share a lap; any other gets its own, so none sees a stale time after it.
        let (mut done, mut lap_start) = (0, 0);
        for call in calls {
            if !call.is_brief && lap_start < done {
                self.end_lap(&calls[std::mem::replace(&mut lap_start, done)..done]);
            }
            let unsent_before = out.len();
            let has_run = self.answer(batch, call, out);
            done += 1;
            if !call.is_brief || !has_run || out.len() > unsent_before + BRIEF_REPLY_BYTES {
                let lap =
                    &calls[std::mem::replace(&mut lap_start, done)..done - usize::from(!has_run)];
                self.end_lap(lap);
            }
            if self.client.must_pause(out) {
                break;
            }
        }
        self.recorder.release(self.engine, &mut self.access);
        if lap_start < done {
            self.end_lap(&calls[lap_start..done]);
        }
        done
    }

    /// Takes the shards for a run, and says how many of `calls` are in it.
    #[inline]
    fn lock(&mut self, calls: &[Call<'_>], keys: &mut [Key<'_>]) -> usize {
        let calls = &calls[..calls.iter().take_while(|call| call.scope == self.scope).count()];
        if self.scope == Scope::All {
            self.access.lock_on_demand();
        }
        if self.scope != Scope::Keys {
            return calls.len();
        }
        let (first, last) = (&calls[0].keys, &calls[calls.len() - 1].keys);
        self.access.lock(&keys[first.clone()]);
        let end = first.end + self.access.try_lock(&keys[first.end..last.end]);
        if end - first.start > 1 {
            let db = self.db();
            self.access
                .prefetch(db, &mut keys[first.start..end.min(first.start + MAX_PREFETCHED_KEYS)]);
        }
        calls.partition_point(|call| call.keys.end <= end)
    }

    /// Gives one call its reply. Says whether it reached its handler.
    #[inline(always)]
    fn answer(&mut self, batch: &Batch<'_>, call: &Call<'_>, out: &mut ReplyBuf) -> bool {
        let (start, words) = (out.mark(), &batch.words[call.words.clone()]);
        self.client.activity.last_command = call.command.map(|command| command.id);
        let (has_run, outcome) = match self.admit(batch, call) {
            Ok(command) => {
                let handler =
                    command.spec.handler.expect("a container's arity asks for a subcommand");
                let keys = &batch.keys[call.keys.clone()];
                let outcome =
                    handler(self, Args::new(command, words, keys, &self.engine.keyspace), out);
                let db = self.db();
                self.recorder.end_command(self.engine, &mut self.access, db, words);
                self.client.activity.commands += 1;
                (true, outcome)
            }
            Err(error) => (false, Err(error)),
        };
        if let Err(error) = outcome {
            out.truncate(start);
            out.error(error.as_bytes());
            self.count_error(call.command, has_run, &error);
        }
        if self.client.reply_mode != ReplyMode::On {
            out.truncate(start);
            self.client.reply_mode.advance();
        }
        has_run
    }

    /// The checks that come before any handler, in Redis's order.
    #[inline(always)]
    fn admit<'b>(&mut self, batch: &Batch<'_>, call: &Call<'b>) -> Result<&'b Command, CmdError> {
        let Some(command) = call.command.filter(|_| call.is_well_formed) else {
            self.drop_if_http(batch.words[call.words.start]);
            return Err(batch.complaint(call));
        };
        if command.spec.has(Flag::Debug)
            && !self.settings.enable_debug_command.allows(&self.client.handle.peer)
        {
            return Err(DEBUG_NOT_ALLOWED);
        }
        if self.client.must_log_in(&self.settings) && !command.spec.has(Flag::NoAuth) {
            return Err(NOT_AUTHENTICATED);
        }
        let limit = self.settings.maxmemory;
        if limit > 0 && command.spec.has(Flag::DenyOom) && self.engine.host.used_memory() > limit {
            return Err(OUT_OF_MEMORY);
        }
        Ok(command)
    }

    /// A web page can make a browser post to this port, with commands in the body.
    #[cold]
    fn drop_if_http(&mut self, name: &[u8]) {
        if name.eq_ignore_ascii_case(b"post") || name.eq_ignore_ascii_case(b"host:") {
            tracing::debug!("closing client {}, which speaks HTTP", self.client.handle.id);
            self.client.handle.kill();
        }
    }

    #[cold]
    fn count_error(&self, command: Option<&Command>, has_run: bool, error: &CmdError) {
        let mut tally = self.engine.stats.local();
        *tally.errors.entry(error.code().to_vec()).or_default() += 1;
        if let Some(command) = command {
            let stats = &mut tally.commands[command.id];
            *if has_run { &mut stats.failed } else { &mut stats.rejected } += 1;
        }
    }

    /// Reads the clock, and shares the time since its last reading among `calls`, which have run.
    fn end_lap(&mut self, calls: &[Call<'_>]) {
        let started = self.clock_reading;
        self.read_clock();
        let elapsed = self.clock_reading.saturating_sub(started).as_nanos() as u64;
        let each = elapsed.checked_div(calls.len() as u64).unwrap_or(0);
        let mut tally = self.engine.stats.local();
        tally.counts.add(&std::mem::take(&mut self.recorder.counts));
        for command in calls.iter().filter_map(|call| call.command) {
            let stats = &mut tally.commands[command.id];
            stats.calls += 1;
            stats.nanos += each;
        }
    }

    #[inline]
    pub(crate) fn read_clock(&mut self) {
        self.clock_reading = self.engine.host.now();
        self.access.set_now(self.engine.clock.advance(self.clock_reading));
        self.client.activity.last_active = self.now();
    }
}
