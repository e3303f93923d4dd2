//! Holds replies back, with no lock, until the journal is safe as far as they depend on it.
//!
//! The client's later commands go on running meanwhile, so its output is marked off in stretches,
//! each with what it depends on.

use std::collections::VecDeque;
use std::pin::Pin;
use std::task::{Context, Poll};

use event_listener::EventListener;

use super::{Client, ClientHandle};
use crate::Engine;
use crate::conditions::Condition;
use crate::journal::{Dependency, Position, Verdict};

/// Past this, new replies join the last stretch.
const MAX_STRETCHES: usize = 32;

#[derive(Default)]
pub struct Held {
    /// Whatever depends on no more than this has been released.
    released_through: Position,
    /// The length of each stretch at the end of the output, oldest first.
    stretches: VecDeque<(usize, Dependency)>,
    /// How much output has been added after them.
    new_bytes: usize,
    /// It has let the other clients that are ready run, so that one write serves them all.
    has_given_way: bool,
    listener: Option<EventListener>,
    /// Nothing more may leave.
    is_abandoned: bool,
}

impl Held {
    /// Says that `bytes` were added to the output.
    #[inline]
    pub fn note_output(&mut self, bytes: usize) {
        self.new_bytes += bytes;
    }

    /// How many bytes at the end of the output must stay. While [`Self::is_holding`], `task` hears
    /// when to ask again.
    #[inline]
    pub fn poll(&mut self, engine: &Engine, client: &mut Client, task: &mut Context<'_>) -> usize {
        let (has_mail, released_before) = (client.has_new_mail, self.released_through);
        client.account_for_mail(engine);
        let (new_bytes, mut held_bytes) = (std::mem::take(&mut self.new_bytes), 0);
        if client.depends.seen > released_before {
            self.mark_off(new_bytes, client.depends);
            self.release(engine, client, task);
            held_bytes = self.stretches.iter().map(|&(bytes, _)| bytes).sum();
        }
        // Only now, since abandoning replies goes on to lift the limit that held them.
        if client.handle.abandoned_after.get() != Position::END {
            self.review_abandonment(client, has_mail, released_before);
        }
        if self.is_abandoned { usize::MAX } else { held_bytes }
    }

    #[cold]
    fn review_abandonment(&mut self, client: &Client, has_mail: bool, released: Position) {
        let handle = &client.handle;
        let safe = handle.abandoned_after.replace(Position::END).max(released);
        if client.depends.seen > safe || has_mail || handle.has_mail() {
            tracing::debug!("closing client {}, whose reply cannot be made safe", handle.id);
            self.is_abandoned = true;
            handle.kill();
        }
    }

    pub fn is_holding(&self) -> bool {
        !self.stretches.is_empty() || self.is_abandoned
    }

    /// A stretch may be empty: a client that has turned its replies off still keeps the AOF going.
    fn mark_off(&mut self, bytes: usize, depends: Dependency) {
        let is_full = self.stretches.len() == MAX_STRETCHES;
        match self.stretches.back_mut() {
            Some(last) if last.1 == depends || is_full => *last = (last.0 + bytes, depends),
            _ => self.stretches.push_back((bytes, depends)),
        }
    }

    fn release(&mut self, engine: &Engine, client: &Client, task: &mut Context<'_>) {
        let safety = &engine.journal.safety;
        // One that has fired and is dropped unheard wakes the next client, whose own would do the
        // same, round and round for as long as they all wait.
        let mut listener = self.listener.take();
        listener.take_if(|armed| Pin::new(armed).poll(task).is_ready());
        while let Some(&(_, depends)) = self.stretches.front() {
            let verdict = safety.judge(depends, engine.conditions.has(Condition::AofFailing));
            if verdict == Verdict::Safe {
                self.stretches.pop_front();
                // The next stretch may differ only in what it acknowledges.
                if self.stretches.front().is_none_or(|next| next.1.seen > depends.seen) {
                    (self.released_through, self.has_given_way) = (depends.seen, false);
                }
                continue;
            } else if verdict == Verdict::NeedsReplicas {
                match safety.await_replicas(depends.seen, client.handle.id, task.waker()) {
                    true => return,
                    false => continue,
                }
            } else if verdict == Verdict::NeedsRepair
                && engine.persistence.aof.has_given_up_on(engine, depends)
            {
                tracing::warn!(
                    "closing client {}, whose write is not in the AOF",
                    client.handle.id
                );
                return client.handle.kill();
            } else if verdict == Verdict::NeedsAof {
                let has_company = depends.seen.0 > self.released_through.0 + 1;
                if has_company && !std::mem::replace(&mut self.has_given_way, true) {
                    return task.waker().wake_by_ref();
                } else if engine.persistence.aof.hurry(engine) {
                    continue;
                }
            }
            // Listen and then look again, or a change between the two would be missed.
            listener = match listener.as_mut().map(|armed| Pin::new(armed).poll(task)) {
                None => Some(safety.changed.listen()),
                Some(Poll::Ready(())) => None,
                Some(Poll::Pending) => break,
            };
        }
        self.listener = listener.filter(|_| self.is_holding());
    }
}

impl ClientHandle {
    /// Has the client closed if it has a reply that depends on a write after `confirmed`.
    pub fn abandon_after(&self, confirmed: Position) {
        self.abandoned_after.lower(confirmed);
        self.nudge();
    }
}
