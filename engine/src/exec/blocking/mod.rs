//! Commands that wait for a key.
//!
//! The writer that makes a key ready runs its waiters' commands again, in order of arrival, before
//! it unlocks. So no other client sees the element that a waiter gets.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use resp_proto::ReplyBuf;
use smallvec::SmallVec;
use store_core::{DbIndex, Key};

use super::batch::Call;
use super::{Args, Caller, Cx};
use crate::client::{Hold, Need, ReplyMode, Terms, Waiter};
use crate::conditions::Condition;
use crate::{Engine, Flag, Scope};

/// How often a waiter that [polls](Terms::polls) is tried again.
const POLL_PERIOD: Duration = Duration::from_millis(50);
/// A retry that finds nothing still marks a consumer as seen. For that alone, all members of a group
/// are tried at most this often.
const ROLL_CALL_MILLIS: u64 = 100;

/// A key whose waiters should be tried.
pub struct Ready {
    pub db: DbIndex,
    pub name: SmallVec<[u8; 32]>,
    pub need: Need,
}

impl Ready {
    pub fn is(&self, db: DbIndex, key: Key<'_>, need: Need) -> bool {
        (self.db, &self.name[..], self.need) == (db, key.name(), need)
    }
}

#[derive(PartialEq, Eq)]
enum Retry {
    FoundNothing,
    /// The waiter has its reply, or has gone.
    IsOver,
}

/// For handlers.
impl Cx<'_> {
    /// Makes the command wait, and run again with `args`, which are all of its arguments. Inside a
    /// transaction or a script it cannot, and times out at once.
    pub(crate) fn block(&mut self, args: &Args<'_>, terms: Terms, out: &mut ReplyBuf) {
        self.block_as(args, args.rest().iter().copied(), terms, out);
    }

    /// Like [`Self::block`], for a command that must run again with other `arguments`.
    pub(crate) fn block_as<'w>(
        &mut self,
        args: &Args<'w>,
        arguments: impl Iterator<Item = &'w [u8]>,
        terms: Terms,
        out: &mut ReplyBuf,
    ) {
        if self.cannot_block() {
            return out.null_array();
        } else if self.is_retry() {
            return;
        }
        let waiter = Arc::new(Waiter {
            terms,
            command: args.command().id,
            words: [args.name_as_sent()].into_iter().chain(arguments).collect(),
            ticket: self.engine.interests.next_ticket(),
            users_version: self.client.login.version,
            client: self.client.handle.clone(),
            activity: self.client.activity,
            is_silent: self.client.reply_mode != ReplyMode::On,
            is_over: false.into(),
        });
        waiter.enlist(self.engine);
        waiter.review_acks(self.engine);
        self.client.hold = Some(Hold::Keys(waiter));
    }

    pub(crate) fn cannot_block(&self) -> bool {
        !matches!(self.caller, Caller::Client | Caller::Retry)
    }

    /// Whether the command has blocked before.
    pub(crate) fn is_retry(&self) -> bool {
        self.caller == Caller::Retry
    }

    /// Whether a blocking command may look at `key`. On a retry only the writer's shards are held;
    /// a key elsewhere has nothing for it, or else another writer is about to try it too.
    pub(crate) fn can_reach(&self, key: Key<'_>) -> bool {
        self.access.can_reach(key)
    }
}

impl Engine {
    #[inline]
    pub(super) fn has_movers(&self) -> bool {
        self.interests.movers.load(Ordering::Relaxed) > 0
    }
}

/// For writers.
impl Cx<'_> {
    /// Which of `calls`, whose shards are held, may wake a [mover](Terms::is_mover), and so must run
    /// under [`Scope::All`].
    #[inline]
    pub(super) fn first_to_feed_a_mover(
        &self,
        calls: &[Call<'_>],
        keys: &[Key<'_>],
    ) -> Option<usize> {
        let (interests, keyspace) = (&self.engine.interests, &self.engine.keyspace);
        if !self.engine.has_movers() {
            return None;
        }
        let has_mover = |&key: &Key<'_>| {
            interests.may_include(keyspace, key)
                && interests.visit(keyspace, key, |interest| interest.movers > 0) == Some(true)
        };
        calls.iter().position(|call| {
            call.command.is_some_and(|command| command.spec.has(Flag::Write))
                && keys[call.keys.clone()].iter().any(has_mover)
        })
    }

    /// Serves the waiters of every ready key, and of those that they make ready in turn.
    #[inline(never)]
    pub(super) fn serve_waiters(&mut self) {
        let (interests, keyspace) = (&self.engine.interests, &self.engine.keyspace);
        while let Some(Ready { db, name, need }) = self.ready.pop_front() {
            let (key, mut place) = (keyspace.key(&name), (db, need, None, 0));
            let tries_all = need != Need::Group || self.is_roll_call_due(key);
            loop {
                let found = self.access.slot(db, key).entry().map(|it| it.value().value_type());
                let next = need.may_be_met_by(found).then(|| {
                    interests.visit(keyspace, key, |interest| interest.waiter_from(&place).cloned())
                });
                let Some(waiter) = next.flatten().flatten() else { break };
                let skips_group = self.retry(&waiter) == Retry::FoundNothing && !tries_all;
                place = waiter.place();
                place.3 = if skips_group { u64::MAX } else { waiter.ticket + 1 };
            }
        }
    }

    fn is_roll_call_due(&self, key: Key<'_>) -> bool {
        let now = self.now();
        let is_due = self.engine.interests.visit(&self.engine.keyspace, key, |interest| {
            let is_due = now.0.abs_diff(interest.roll_called_at.0) >= ROLL_CALL_MILLIS;
            if is_due {
                interest.roll_called_at = now;
            }
            // One that claims idle entries may find what the others do not.
            is_due || interest.pollers > 0
        });
        is_due == Some(true)
    }

    fn retry(&mut self, waiter: &Waiter) -> Retry {
        let engine = self.engine;
        if engine.conditions.has(Condition::Notifying) {
            // Others take a waiter's claim while they hold this lock.
            self.hold_hub();
        }
        let mut has_run = false;
        let is_served = waiter.settle(engine, |out| {
            // Its connection may have closed without its own task having noticed yet.
            if waiter.client.is_killed() || engine.host.has_hung_up(waiter.client.peer.fd) {
                return;
            }
            has_run = true;
            let words: SmallVec<[&[u8]; 8]> = waiter.words.iter().collect();
            let handle = std::mem::replace(&mut self.client.handle, waiter.client.clone());
            let activity = std::mem::replace(&mut self.client.activity, waiter.activity);
            let command = &engine.commands.all()[waiter.command];
            let outcome = self.nested(Caller::Retry, |cx| {
                cx.permit_retry_by_user(waiter, command, &words)?;
                cx.permit_retry_by_routing(command, &words)?;
                cx.handle(command, &words, &[], out)
            });
            (self.client.handle, self.client.activity) = (handle, activity);
            if let Err(error) = outcome {
                out.error(error.as_bytes());
            }
            // The reply leaves at once, and must not be ahead of the journal.
            self.recorder.end_unit();
            self.append_to_journal();
            if command.spec.has(Flag::Write) && !out.is_empty() {
                waiter.client.served_at.set(self.client.depends.wrote);
            }
        });
        if is_served {
            self.track_for_waiter(waiter);
        }
        if has_run && !is_served { Retry::FoundNothing } else { Retry::IsOver }
    }
}

/// For the session that waits.
impl Cx<'_> {
    /// Times the client's blocked command out, if that is due, and lets the client go on once the
    /// command has its reply.
    #[inline]
    pub(crate) fn review_block(&mut self) {
        if let Some(Hold::Keys(waiter)) = &self.client.hold {
            self.review(&waiter.clone());
        }
    }

    fn review(&mut self, waiter: &Waiter) {
        self.read_clock();
        if waiter.terms.polls {
            self.poll(waiter);
        }
        if waiter.terms.deadline.is_some_and(|deadline| deadline.is_due(self.now())) {
            waiter.settle(self.engine, |out| waiter.time_out(self.engine, out));
        }
        if *waiter.is_over.lock() {
            self.client.hold = None;
            self.client.is_closing |= waiter.client.is_dismissed.load(Ordering::Relaxed);
        }
    }

    fn poll(&mut self, waiter: &Waiter) {
        let Ok(_gate) = self.engine.gate.try_shared() else { return };
        self.scope = Scope::Keys;
        self.load_settings();
        self.access.lock(&waiter.keys(self.engine).collect::<Vec<_>>());
        self.read_clock();
        if self.pause.is_none() {
            self.retry(waiter);
        }
        self.release();
    }

    /// How long the client may sleep, if nothing wakes it, before [`Self::review_block`] has work.
    pub(crate) fn patience(&self, terms: &Terms) -> Option<Duration> {
        let left = terms.deadline.map(|deadline| deadline.0.saturating_sub(self.now().0));
        let left = left.map(|ms| Duration::from_millis(ms.max(0) as u64 + 1));
        left.into_iter().chain(terms.polls.then_some(POLL_PERIOD)).min()
    }
}

#[cfg(test)]
mod tests;
