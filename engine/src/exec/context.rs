//! All that a handler can reach: its keys, its client and the settings.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::MutexGuard;
use store_core::{Access, DbIndex, Key, Millis, ShardId};

use super::blocking::Ready;
use super::laps::Lap;
use super::notify::Lookups;
use super::room::Room;
use super::{Caller, Recorder};
use crate::client::Client;
use crate::conditions::Condition;
use crate::pause::Pause;
use crate::pubsub::Hub;
use crate::routing::Routes;
use crate::scripts::ScriptKind;
use crate::settings::Settings;
use crate::tracking::Changes;
use crate::{Engine, Scope};

/// A handler's context. Whatever the command's [`Scope`] promised is locked.
pub struct Cx<'a> {
    pub(crate) engine: &'a Engine,
    pub(crate) client: &'a mut Client,
    pub(crate) recorder: Recorder,
    pub(super) access: Access<'a>,
    pub(super) settings: arc_swap::Guard<Arc<Settings>>,
    /// In a cluster, for the commands of clients.
    pub(super) routing: Option<arc_swap::Guard<Arc<Routes>>>,
    pub(super) scope: Scope,
    /// The shards of the run's later commands are no longer held.
    pub(super) is_run_cut_short: bool,
    pub(crate) caller: Caller,
    /// The reading of the system clock from which [`Self::now`] comes.
    pub(crate) clock_reading: Duration,
    /// The pause that is in force at that time.
    pub(crate) pause: Option<Pause>,
    /// The slow script beside which the command runs, without the gate.
    pub(super) busy_with: Option<ScriptKind>,
    /// It has been allowed to write, though the server is a replica.
    pub(super) writes_locally: bool,
    pub(super) lap: Lap,
    pub(super) room: Room,
    /// The keys whose waiters are to be served before anything is unlocked.
    pub(super) ready: VecDeque<Ready>,
    /// The pub/sub lock, from its first use until the shards are unlocked.
    pub(super) hub: Option<MutexGuard<'a, Hub>>,
    pub(super) lookups: Lookups,
    pub(crate) unbroadcast: Changes,
}

impl Drop for Cx<'_> {
    #[inline]
    fn drop(&mut self) {
        self.engine.stats.local().counts.add(&self.recorder.counts);
    }
}

impl<'a> Cx<'a> {
    #[inline]
    pub(crate) fn new(engine: &'a Engine, client: &'a mut Client) -> Self {
        Self {
            engine,
            client,
            recorder: Recorder::default(),
            access: engine.keyspace.access(),
            settings: engine.settings.load(),
            routing: None,
            scope: Scope::None,
            is_run_cut_short: false,
            caller: Caller::Client,
            clock_reading: Duration::ZERO,
            pause: None,
            busy_with: None,
            writes_locally: false,
            lap: Lap::default(),
            room: Room::Unasked,
            ready: VecDeque::new(),
            hub: None,
            lookups: Lookups::default(),
            unbroadcast: Changes::new(),
        }
    }

    /// The time, which stands still for the whole command.
    #[inline]
    pub fn now(&self) -> Millis {
        self.access.now()
    }

    /// The settings in force for this command.
    #[inline]
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Puts new settings in force. Needs [`Scope::All`].
    pub(crate) fn replace_settings(&mut self, settings: Settings) {
        self.engine.conditions.set(Condition::Notifying, settings.notify_keyspace_events.is_on());
        self.engine.clients.budget.configure(&settings);
        self.store_settings(settings);
        self.engine.evict_clients();
        self.engine.eviction.start_over();
        self.engine.host.settings_changed(&self.settings);
        self.engine.replicator().inspect(|replicator| replicator.configure(&self.settings));
    }

    pub(super) fn store_settings(&mut self, mut settings: Settings) {
        debug_assert_eq!(self.scope, Scope::All);
        let old = &self.settings.users;
        settings.users.version = old.version + u64::from(!settings.users.is(old));
        self.engine.settings.store(Arc::new(settings));
        self.load_settings();
    }

    /// The host's own state for this client, which starts as the default. It keeps one at a time.
    pub fn attachment<T: Any + Send + Sync + Default>(&mut self) -> &mut T {
        let attachment = &mut self.client.attachment;
        attachment.take_if(|other| !other.is::<T>());
        attachment.get_or_insert_with(|| Box::<T>::default()).downcast_mut().expect("it is a `T`")
    }

    /// Runs no more of the client's commands. After its replies, its session asks to be closed.
    pub fn end_session(&mut self) {
        self.client.is_closing = true;
    }

    /// The database that the client has selected.
    #[inline]
    pub fn db(&self) -> DbIndex {
        self.client.activity.db
    }
}

/// Whole shards.
impl<'a> Cx<'a> {
    /// The shard that holds `key`.
    pub fn shard_of(&self, key: Key<'_>) -> ShardId {
        self.engine.keyspace.shard_of(key)
    }

    /// Works in one shard. Needs [`Scope::Walk`] or [`Scope::All`].
    pub fn in_shard<R>(&mut self, shard: ShardId, work: impl FnOnce(&mut Access<'a>) -> R) -> R {
        if self.scope == Scope::All {
            return work(&mut self.access);
        }
        debug_assert_eq!(self.scope, Scope::Walk);
        self.hub = None;
        self.access.lock_shard(shard);
        let result = work(&mut self.access);
        self.release();
        result
    }

    /// Works in every shard in turn, or in none unless it [reaches them](Self::reaches_shards).
    pub(crate) fn in_each_shard(&mut self, mut work: impl FnMut(&mut Access<'a>, ShardId)) {
        if self.reaches_shards() {
            for shard in self.engine.keyspace.shards() {
                self.in_shard(shard, |access| work(access, shard));
            }
        }
    }

    /// Only [`Engine::look_on`] describes the server without that.
    pub(crate) fn reaches_shards(&self) -> bool {
        self.scope != Scope::None
    }

    /// Does `work` that locks shards by itself. Needs [`Scope::All`], which keeps other commands out.
    pub(crate) fn without_shards<R>(&mut self, work: impl FnOnce() -> R) -> R {
        self.everything().unlock();
        let result = work();
        self.access.lock_on_demand();
        result
    }

    /// Does `work` that locks one shard at a time by itself, and changes no data. Needs
    /// [`Scope::Walk`].
    pub(crate) fn across_shards<R>(&mut self, work: impl FnOnce(&mut Access<'a>) -> R) -> R {
        debug_assert_eq!(self.scope, Scope::Walk);
        work(&mut self.access)
    }

    /// The whole keyspace. Needs [`Scope::All`].
    pub fn everything(&mut self) -> &mut Access<'a> {
        debug_assert_eq!(self.scope, Scope::All);
        &mut self.access
    }
}
