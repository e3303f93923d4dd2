//! Executes a batch, and does the locking for it.
//!
//! Neighbouring commands of one scope form a *run*, which takes its locks once, reads the clock
//! once and appends to the journal once. A run waits only for the shards of its first command; it
//! ends early at a command whose shards are busy, so it never holds up others while it waits.

use resp_proto::ReplyBuf;
use store_core::Key;

use super::Cx;
use super::batch::{Batch, Call};
use super::room::Room;
use crate::client::ReplyMode;
use crate::conditions::Condition;
use crate::routing::Asking;
use crate::{Flag, Scope, abort_on_panic};

/// Past this, prefetched lines would leave the cache before they were used.
const MAX_PREFETCHED_KEYS: usize = 1024;

impl Cx<'_> {
    /// Executes the batch until it ends or the client must pause, and says how many calls it ran.
    #[inline]
    pub(crate) fn execute(&mut self, batch: &mut Batch<'_>, out: &mut ReplyBuf) -> usize {
        let mut done = 0;
        while done < batch.calls.len() && !self.client.must_pause(out) {
            if self.engine.conditions.has(Condition::Busy) {
                done += self.answer_beside_script(batch, done, out);
                continue;
            }
            let needs_all = self.client.transaction.needs_all;
            let scope = if needs_all { Scope::All } else { batch.calls[done].scope };
            if self.settings.maxmemory > 0 {
                let may_start = self.make_room(scope);
                // The client hears of what was evicted before it reads any reply that came later.
                self.client.collect_mail(out);
                if !may_start {
                    continue;
                }
            }
            done += self.inside_gate(scope, |cx| cx.run(batch, done, out)).unwrap_or(0);
        }
        done
    }

    /// Does `work` with the gate as `scope` needs it. If it is closed, the client waits instead.
    #[inline(always)]
    pub(super) fn inside_gate<R>(
        &mut self,
        scope: Scope,
        work: impl FnOnce(&mut Self) -> R,
    ) -> Option<R> {
        let gate = &self.engine.gate;
        let (mut _shared, mut _exclusive) = (None, None);
        let entered = match scope {
            Scope::None => Ok(()),
            Scope::Keys | Scope::Walk => gate.try_shared().map(|guard| _shared = Some(guard)),
            Scope::All => gate.try_exclusive().map(|guard| _exclusive = Some(guard)),
        };
        self.scope = scope;
        match entered {
            Ok(()) => return Some(abort_on_panic(|| work(self))),
            // A script that became slow before the wait began would not end it.
            Err(_) if self.engine.conditions.has(Condition::Busy) => {}
            Err(opened) => self.client.wait_for(opened),
        }
        None
    }

    /// Runs call `first` and those that can join it. The caller holds the gate.
    fn run(&mut self, batch: &mut Batch<'_>, first: usize, out: &mut ReplyBuf) -> usize {
        let len = self.lock(&mut batch.calls[first..], &mut batch.keys);
        let calls = &batch.calls[first..][..len];
        if self.scope == Scope::Keys {
            self.prefetch_members(batch, calls);
        }
        self.load_settings();
        self.load_routing();
        self.read_clock();
        let mut done = 0;
        for call in calls {
            // A transaction that has the gate to itself keeps it until its `EXEC`.
            let can_join = call.scope == self.scope
                || (self.scope == Scope::All && self.client.transaction.is_open);
            if !can_join || !self.answer(batch, call, out) {
                break;
            }
            done += 1;
            if self.client.must_pause(out) | self.is_run_cut_short {
                break;
            }
        }
        self.is_run_cut_short = false;
        self.release();
        match calls[..done].last() {
            Some(last) => self.end_last_lap(last.command, batch.parts(last).0),
            None => self.end_lap(),
        }
        self.client.collect_mail(out);
        done
    }

    /// Takes the shards for a run, and says how many of `calls` may be in it.
    #[inline]
    fn lock(&mut self, calls: &mut [Call<'_>], keys: &mut [Key<'_>]) -> usize {
        if self.scope == Scope::All {
            self.access.lock_on_demand();
            // Scripts will most likely use the keys that they declare.
            let scripts = calls.iter().take_while(|call| call.scope == Scope::All);
            let keys = &mut keys[calls[0].keys.start..scripts.last().unwrap_or(&calls[0]).keys.end];
            let reached = self.access.try_lock(keys);
            self.prefetch_keys(&mut keys[..reached]);
        }
        if self.scope != Scope::Keys {
            return calls.len();
        }
        let alike = calls.iter().take_while(|call| call.scope == Scope::Keys).count();
        let (first, last) = (calls[0].keys.clone(), &calls[alike - 1].keys);
        self.access.lock(&keys[first.clone()]);
        let end = first.end + self.access.try_lock(&keys[first.end..last.end]);
        self.prefetch_keys(&mut keys[first.start..end]);
        let len = calls[..alike].partition_point(|call| call.keys.end <= end);
        let feeder = self.first_to_feed_a_mover(&calls[..len], keys);
        feeder.inspect(|&feeder| calls[feeder].scope = Scope::All).unwrap_or(len)
    }

    #[inline]
    pub(super) fn prefetch_keys(&self, keys: &mut [Key<'_>]) {
        if let len @ 2.. = keys.len().min(MAX_PREFETCHED_KEYS) {
            self.access.prefetch(self.db(), &mut keys[..len]);
        }
    }

    /// Gives one call its reply, or makes it wait for one. Says no if it must be sent in again.
    #[inline(always)]
    pub(super) fn answer(
        &mut self,
        batch: &Batch<'_>,
        call: &Call<'_>,
        out: &mut ReplyBuf,
    ) -> bool {
        let (start, (words, keys)) = (out.mark(), batch.parts(call));
        self.client.activity.last_command = call.command.map(|command| command.id);
        let outcome = match self.admit(batch, call) {
            Ok(command) if self.client.transaction.is_open && !command.spec.has(Flag::NoQueue) => {
                self.queue(words, out);
                Ok(())
            }
            Ok(command) => self.invoke(command, words, keys, out),
            Err(error) if error.is_postponement() => return false,
            Err(error) => Err(self.refuse(call.command, error)),
        };
        if let Err(error) = outcome {
            if error.is_postponement() {
                return false;
            }
            out.error(error.as_bytes());
        }
        if self.client.reply_mode != ReplyMode::On {
            out.truncate(start);
            self.client.reply_mode.advance();
        }
        if self.client.activity.asking != Asking::No {
            self.client.advance_asking();
        }
        self.room = Room::Unasked;
        self.end_unit();
        self.client.collect_mail(out);
        true
    }

    /// Ends a step that clients see as one: a command, a transaction or a script.
    #[inline(always)]
    pub(super) fn end_unit(&mut self) {
        self.announce_expired();
        self.recorder.end_unit();
        if !self.ready.is_empty() {
            self.serve_waiters();
            // That time is not the next command's.
            self.end_lap();
            self.read_clock();
        }
    }

    /// Unlocks the shards, but only once the journal has all that was done under them. That is
    /// why the journal's order is one in which the writes could have happened.
    #[inline]
    pub(super) fn release(&mut self) {
        self.announce_expired();
        // What active expiry removes need not be replayed as one.
        self.append_to_journal();
        if !self.ready.is_empty() {
            self.serve_waiters();
            return self.release();
        }
        if !self.unbroadcast.is_empty() {
            self.broadcast_invalidations();
        }
        self.hub = None;
        self.access.unlock();
    }
}
