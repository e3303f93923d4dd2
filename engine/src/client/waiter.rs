//! A blocked command. It is run again by whoever makes one of its keys ready.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use parking_lot::Mutex;
use resp_proto::ReplyBuf;
use store_core::{DbIndex, Key, Millis, Type};

use super::{Activity, ClientHandle};
use crate::journal::AckGoal;
use crate::words::Words;
use crate::{CmdError, Engine};

/// What a waiter needs to find at a key.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    List,
    SortedSet,
    Stream,
    /// News of a consumer group, which may be that it is gone.
    Group,
}

impl Need {
    pub const ALL: [Self; 4] = [Self::List, Self::SortedSet, Self::Stream, Self::Group];

    pub fn may_be_met_by(self, found: Option<Type>) -> bool {
        match self {
            Self::List => found == Some(Type::List),
            Self::SortedSet => found == Some(Type::SortedSet),
            Self::Stream => found == Some(Type::Stream),
            Self::Group => true,
        }
    }
}

/// Where a waiter stands among those of a key: by [group](Terms::group), and then by ticket, which
/// is the order of arrival.
pub type Place = (DbIndex, Need, Option<Arc<[u8]>>, u64);

/// How a command waits.
#[derive(Debug, Clone)]
pub struct Terms {
    pub need: Need,
    /// Its consumer group. Where one member finds no new entry, so would the others.
    pub group: Option<Arc<[u8]>>,
    /// The places, among its arguments, of the keys that it waits for.
    pub keys: Range<usize>,
    pub deadline: Option<Millis>,
    /// It also writes a key that it does not wait for, whose shard a writer would not hold.
    pub is_mover: bool,
    /// The passing of time alone may satisfy it, so its session tries it again now and then.
    pub polls: bool,
    /// It waits for this, and for no key.
    pub acks: Option<AckGoal>,
}

impl Terms {
    pub fn new(need: Need, keys: Range<usize>, deadline: Option<Millis>) -> Self {
        Self { need, group: None, keys, deadline, is_mover: false, polls: false, acks: None }
    }

    pub fn for_acks(goal: AckGoal, deadline: Option<Millis>) -> Self {
        Self { acks: Some(goal), ..Self::new(Need::Group, 0..0, deadline) }
    }
}

pub struct Waiter {
    pub terms: Terms,
    /// An id in the command table.
    pub command: usize,
    /// The command's name and arguments.
    pub words: Words,
    pub ticket: u64,
    /// That of the users by which it was allowed.
    pub users_version: u64,
    pub client: Arc<ClientHandle>,
    /// As of the moment that it blocked.
    pub activity: Activity,
    /// `CLIENT REPLY` asked for its reply to be dropped.
    pub is_silent: bool,
    /// The one claim that decides between an answer, a timeout and a disconnection.
    pub is_over: Mutex<bool>,
}

impl Waiter {
    pub fn keys<'a>(&'a self, engine: &'a Engine) -> impl Iterator<Item = Key<'a>> {
        let Range { start, end } = self.terms.keys;
        self.words.iter().skip(1).take(end).skip(start).map(|name| engine.keyspace.key(name))
    }

    /// Joins the queue of each of its keys, whose shards the caller holds.
    pub fn enlist(self: &Arc<Self>, engine: &Engine) {
        let Engine { interests, keyspace, .. } = engine;
        // `CLIENT UNBLOCK` must not settle it halfway through.
        let _claim = self.is_over.lock();
        for key in self.keys(engine) {
            interests.add(keyspace, key, |interest| {
                interest.waiters.insert(self.place(), self.clone());
                interest.movers += usize::from(self.terms.is_mover);
                interest.pollers += usize::from(self.terms.polls);
            });
        }
        if self.terms.is_mover {
            interests.movers.fetch_add(1, Ordering::Relaxed);
        }
        if self.terms.acks.is_some() {
            engine.journal.safety.enlist(self);
        }
        self.client.status.lock().waiter = Some(self.clone());
    }

    /// Unless the wait is over, lets `answer` end it by writing a reply. Says whether it did.
    pub fn settle(&self, engine: &Engine, answer: impl FnOnce(&mut ReplyBuf)) -> bool {
        let mut is_over = self.is_over.lock();
        if *is_over {
            return false;
        }
        let mut reply = ReplyBuf::default();
        reply.set_protocol(self.activity.protocol);
        let (settings, started) = (engine.settings.load(), engine.host.now());
        reply.set_limit(self.activity.class.max_bytes(&settings));
        let gets_pushes = self.activity.tracking.is_on() || self.activity.is_subscribed();
        if gets_pushes {
            self.client.mailbox.lock().expect_reply();
        }
        answer(&mut reply);
        if reply.is_empty() && !reply.overflowed() {
            if gets_pushes {
                self.client.post(|mailbox| mailbox.add_reply(&mut reply));
            }
            return false;
        }
        *is_over = true;
        let elapsed = engine.host.now().saturating_sub(started);
        if settings.is_slow(elapsed) {
            let (command, words) = (&engine.commands.all()[self.command], self.words.iter());
            engine.log_slow_command(Some(&self.client), command, &Vec::from_iter(words), elapsed);
        }
        self.leave(engine);
        if self.is_silent {
            reply = ReplyBuf::default();
        }
        self.client.post(|mailbox| mailbox.add_reply(&mut reply));
        self.client.nudge();
        true
    }

    /// Unless the wait is over, ends it with `error`, and the connection after that.
    pub fn settle_and_close(&self, engine: &Engine, error: CmdError) {
        self.settle(engine, |out| {
            self.client.is_dismissed.store(true, Ordering::Relaxed);
            engine.stats.count_error(&error, Some(self.command), false);
            out.error(error.as_bytes());
        });
    }

    /// Writes the reply for a wait that has lasted too long.
    pub fn time_out(&self, engine: &Engine, out: &mut ReplyBuf) {
        match self.terms.acks {
            Some(goal) => goal.reply(engine, out),
            None => out.null_array(),
        }
    }

    /// Ends the wait without a reply.
    pub fn cancel(&self, engine: &Engine) {
        if !std::mem::replace(&mut *self.is_over.lock(), true) {
            self.leave(engine);
        }
    }

    fn leave(&self, engine: &Engine) {
        let Engine { interests, keyspace, .. } = engine;
        for key in self.keys(engine) {
            interests.visit(keyspace, key, |interest| {
                interest.waiters.remove(&self.place());
                interest.movers -= usize::from(self.terms.is_mover);
                interest.pollers -= usize::from(self.terms.polls);
            });
        }
        if self.terms.is_mover {
            interests.movers.fetch_sub(1, Ordering::Relaxed);
        }
        if self.terms.acks.is_some() {
            engine.journal.safety.strike_off(self);
        }
        self.client.status.lock().waiter = None;
    }

    pub fn place(&self) -> Place {
        (self.activity.db, self.terms.need, self.terms.group.clone(), self.ticket)
    }
}
