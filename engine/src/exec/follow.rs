//! Applying a master's stream on a replica.
//!
//! It locks as a client does, a few commands at a time and never part of a transaction, so readers
//! go on beside it. The effects go to the AOF alone: replicas get the master's own bytes.

use std::sync::Arc;
use std::task::Waker;

use bytes::Buf;
use parking_lot::RwLockReadGuard;
use store_core::DbIndex;

use super::batch::{Batch, Call, MAX_CALLS};
use super::gate::Exclusive;
use super::replay::Replay;
use crate::client::{Client, Link};
use crate::conditions::Condition;
use crate::journal::Destinations;
use crate::settings::Settings;
use crate::{CmdError, Engine, Peer, Position, Scope, Wait};

/// The master, as a client of its replica. Dropping it disconnects.
pub struct MasterSession {
    engine: Arc<Engine>,
    replay: Replay,
    /// Those from which the replay's were made.
    settings: Arc<Settings>,
}

/// Why a master's commands cannot run just now.
pub enum Delay {
    /// Until this ends.
    Wait(Wait),
    /// The server is paused, is not a replica yet, has stopped, or cannot write its AOF. Try again
    /// in a while.
    Halted,
}

/// A command of the master that failed here, so that the data now differs.
#[derive(Debug, thiserror::Error)]
#[error("its {} failed: {error:?}", name.escape_ascii())]
pub struct Divergence {
    name: Vec<u8>,
    error: CmdError,
}

/// Commands that may run. Until it is dropped, no snapshot starts and the role stays as it is.
pub struct Admitted<'a> {
    engine: &'a Engine,
    replay: &'a mut Replay,
    batch: Batch<'a>,
    gate: Entry<'a>,
}

enum Entry<'a> {
    Shared { _guard: RwLockReadGuard<'a, ()> },
    Alone { _guard: Exclusive<'a> },
}

impl Engine {
    /// Starts on a master's stream, in which `db` is selected. No limit on clients applies.
    pub fn connect_master(self: &Arc<Self>, peer: Peer, db: DbIndex) -> MasterSession {
        self.host.reach(crate::Milestone::Synced);
        let mut client = Client::new(self.clients.enrol(peer, self.now()));
        (client.activity.db, client.activity.link) = (db, Some(Link::Master));
        client.handle.status.lock().activity = client.activity;
        let settings = self.settings();
        let replay = Replay::by(client, &settings, Destinations { aof: true, replicas: false });
        MasterSession { engine: self.clone(), replay, settings }
    }

    /// How far the AOF is as safe as `appendfsync` asks, if there is a whole one.
    pub fn aof_position(&self) -> Option<Position> {
        Some(self.journal.safety.in_aof()).filter(|&position| position != Position::END)
    }

    /// How far the AOF is synced, if there is one.
    pub fn synced_position(&self) -> Option<Position> {
        self.journal.safety.synced_position()
    }
}

impl MasterSession {
    /// Gets ready to run `commands`, in which every `MULTI` has its `EXEC`.
    pub fn admit<'a>(
        &'a mut self,
        commands: impl Iterator<Item = &'a [&'a [u8]]>,
    ) -> Result<Admitted<'a>, Delay> {
        let (engine, mut batch) = (&*self.engine, Batch::for_replay(&self.engine));
        commands.for_each(|words| batch.push(words.iter().copied()));
        let wait = |event| Delay::Wait(Wait(event));
        engine.snapshot_backlog().map_or(Ok(()), |caught_up| Err(wait(caught_up)))?;

        let shared = engine.gate.try_shared().map_err(wait)?;
        // Serving a local `BLMOVE` may take any shard.
        let may_serve_movers = !engine.settings.load().replica_read_only || engine.has_movers();
        let gate = if may_serve_movers || batch.calls.iter().any(|call| call.scope > Scope::Keys) {
            drop(shared);
            Entry::Alone { _guard: engine.gate.try_exclusive().map_err(wait)? }
        } else {
            Entry::Shared { _guard: shared }
        };

        let (settings, conditions) = (engine.settings(), &engine.conditions);
        if conditions.has(Condition::Stopped)
            || (conditions.has(Condition::AofFailing) && !settings.replica_ignore_disk_write_errors)
            || !engine.is_replica()
            || engine.pause_at(engine.now()).is_some()
        {
            return Err(Delay::Halted);
        } else if !Arc::ptr_eq(&settings, &self.settings) {
            self.replay.go_by(&settings);
            self.settings = settings;
        }
        Ok(Admitted { engine, replay: &mut self.replay, batch, gate })
    }

    /// Writes what has been applied to the AOF, unless another thread is doing that.
    pub fn write_aof(&self) {
        if self.replay.client.depends.wrote > self.engine.journal.safety.in_aof() {
            self.engine.persistence.aof.hurry(&self.engine);
        }
    }

    /// What to wait for before asking again, unless the AOF has all that was applied, as safely as
    /// `appendfsync` asks.
    pub fn await_aof(&self) -> Option<Wait> {
        let (engine, safety) = (&self.engine, &self.engine.journal.safety);
        let is_failing = || engine.conditions.has(Condition::AofFailing);
        let needed = engine.journal.position();
        let is_done = || {
            needed <= safety.in_aof()
                || (is_failing() && engine.settings.load().replica_ignore_disk_write_errors)
        };
        if is_done() {
            return None;
        }
        let changed = safety.changed.listen();
        if !is_failing() {
            engine.persistence.aof.hurry(engine);
        }
        (!is_done()).then_some(Wait(changed))
    }

    /// Like [`Session::is_killed`](crate::Session::is_killed).
    pub fn is_killed(&self, waker: &Waker) -> bool {
        self.replay.client.handle.poll_killed(waker)
    }
}

impl Drop for MasterSession {
    fn drop(&mut self) {
        self.engine.clients.remove(self.replay.client.handle.id);
    }
}

impl Admitted<'_> {
    /// Runs them, up to the first that fails. Gives the database that is then selected, and the
    /// position of the last write.
    pub fn apply(&mut self) -> Result<(DbIndex, Position), Divergence> {
        let Self { engine, replay, batch, gate } = self;
        let scope = if matches!(gate, Entry::Alone { .. }) { Scope::All } else { Scope::Keys };
        let (mut cx, replies) = replay.enter(engine, scope);
        let (mut start, mut outcome, mut is_in_transaction) = (0, Ok(()), false);
        crate::abort_on_panic(|| {
            while start < batch.calls.len() && outcome.is_ok() {
                let end = start + run_length(&batch.calls[start..]);
                let keys = batch.calls[start].keys.start..batch.calls[end - 1].keys.end;
                cx.lock_for_replay(&mut batch.keys[keys]);
                cx.prefetch_members(batch, &batch.calls[start..end]);
                outcome = batch.calls[start..end].iter().try_for_each(|call| {
                    let (words, keys) = batch.parts(call);
                    match bracket(call) {
                        Some(opens) => is_in_transaction = opens,
                        None => batch
                            .replayable(call)
                            .and_then(|command| cx.invoke(command, words, keys, replies))
                            .map_err(|error| Divergence { name: words[0].to_vec(), error })?,
                    }
                    if !is_in_transaction {
                        cx.end_unit();
                    }
                    Ok(())
                });
                cx.release();
                replies.advance(replies.len());
                start = end;
            }
        });
        cx.end_lap();
        drop(cx);
        let client = &mut replay.client;
        // Nobody waits for the reply of a `FLUSHALL`.
        client.hold = None;
        client.activity.last_active = engine.now();
        client.activity.last_command = batch.calls.last().and_then(|call| Some(call.command?.id));
        client.handle.status.lock().activity = client.activity;
        outcome.map(|()| (client.activity.db, client.depends.wrote))
    }
}

/// Whether a call is a `MULTI` or an `EXEC`, and if so whether it is the first.
#[inline]
fn bracket(call: &Call<'_>) -> Option<bool> {
    match call.command?.spec.name {
        "multi" => Some(true),
        "exec" => Some(false),
        _ => None,
    }
}

/// How many of `calls` to lock for at once.
fn run_length(calls: &[Call<'_>]) -> usize {
    let mut is_in_transaction = false;
    let is_last = |(index, call)| {
        is_in_transaction = bracket(call).unwrap_or(is_in_transaction);
        index + 1 >= MAX_CALLS && !is_in_transaction
    };
    calls.iter().enumerate().position(is_last).map_or(calls.len(), |last| last + 1)
}
