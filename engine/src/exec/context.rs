//! All that a handler can reach: its keys, its client and the settings.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use event_listener::Listener;
use parking_lot::MutexGuard;
use store_core::{Access, DbIndex, Entry, Key, Millis, Reach, ShardId, Slot, Type};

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
use crate::stats::Count;
use crate::tracking::Changes;
use crate::{EffectWord, Engine, Scope, abort_on_panic};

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

impl Engine {
    /// Does `work` that no client asked for, with the gate shared and one shard at a time. If the
    /// gate is closed, it does nothing.
    pub(crate) fn walk<R>(&self, work: impl FnOnce(&mut Cx<'_>) -> R) -> Option<R> {
        let _gate = self.gate.try_shared().ok()?;
        Some(self.walk_inside_gate(work))
    }

    /// Like [`Self::walk`], for `work` that only looks. If the gate stays closed for longer than
    /// `patience`, it is done outside, and reaches no shard.
    pub(crate) fn look_on<R>(&self, patience: Duration, work: impl FnOnce(&mut Cx<'_>) -> R) -> R {
        let deadline = Instant::now() + patience;
        loop {
            match self.gate.try_shared() {
                Ok(_gate) => return self.walk_inside_gate(work),
                Err(_) if self.conditions.has(Condition::Busy) || Instant::now() >= deadline => {
                    break;
                }
                Err(opened) => _ = opened.wait_deadline(deadline),
            }
        }
        let mut client = Client::new(self.clients.nobody.clone());
        let mut cx = Cx::new(self, &mut client);
        cx.clock_reading = self.host.now();
        work(&mut cx)
    }

    /// Like [`Self::walk`], for a thread that has the gate and holds no shard.
    pub(super) fn walk_inside_gate<R>(&self, work: impl FnOnce(&mut Cx<'_>) -> R) -> R {
        let mut client = Client::new(self.clients.nobody.clone());
        let mut cx = Cx::new(self, &mut client);
        cx.scope = Scope::Walk;
        cx.read_clock();
        abort_on_panic(|| work(&mut cx))
    }
}

impl Engine {
    /// Does `work` that no client asked for, under [`Scope::All`]. It blocks the thread until it can.
    pub fn alone<R>(&self, work: impl FnOnce(&mut Cx<'_>) -> R) -> R {
        let _everything = self.gate.exclusive();
        let mut client = Client::new(self.clients.nobody.clone());
        let mut cx = Cx::new(self, &mut client);
        cx.scope = Scope::All;
        cx.access.lock_on_demand();
        cx.read_clock();
        abort_on_panic(|| {
            let result = work(&mut cx);
            cx.release();
            result
        })
    }

    /// Does `work` unless the gate is closed, or the server has shut down.
    pub fn while_serving(&self, work: impl FnOnce()) {
        if let Ok(_gate) = self.gate.try_shared()
            && !self.conditions.has(Condition::Stopped)
        {
            work();
        }
    }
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
    pub fn replace_settings(&mut self, settings: Settings) {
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

/// Keys.
impl<'a> Cx<'a> {
    /// Looks a key up to read it. That is a use of the key, and a hit or a miss.
    #[inline(always)]
    pub fn read<'s>(&'s mut self, key: Key<'s>) -> Option<&'s Entry> {
        self.slot_to_read(key).into_entry()
    }

    /// Looks a key up to say something about it. That is a hit or a miss, but not a use.
    #[inline]
    pub fn inspect<'s>(&'s mut self, key: Key<'s>) -> Option<&'s Entry> {
        self.look_up(self.db(), key, None, false, true).into_entry()
    }

    /// Like [`Self::inspect`], for a command of one lookup whose miss is not notified.
    pub fn introspect<'s>(&'s mut self, key: Key<'s>) -> Option<&'s Entry> {
        self.stop_noticing_lookups();
        self.inspect(key)
    }

    /// Looks a key up to write it. That is a use, and neither a hit nor a miss.
    #[inline(always)]
    pub fn slot<'s>(&'s mut self, key: Key<'s>) -> Slot<'s> {
        self.slot_in(self.db(), key)
    }

    /// Looks a key up in a way that is no use of it, and neither a hit nor a miss.
    pub fn slot_unnoticed<'s>(&'s mut self, key: Key<'s>) -> Slot<'s> {
        self.look_up(self.db(), key, None, false, false)
    }

    /// The type of a key's value, looked up as by [`Self::slot_unnoticed`].
    #[inline]
    pub fn type_of(&mut self, key: Key<'_>) -> Option<Type> {
        self.slot_unnoticed(key).entry().map(|entry| entry.value().value_type())
    }

    /// Like [`Self::slot`], in another database.
    #[inline(always)]
    pub fn slot_in<'s>(&'s mut self, db: DbIndex, key: Key<'s>) -> Slot<'s> {
        self.look_up(db, key, None, true, false)
    }

    /// Like [`Self::read`], for a command that may write the key as well.
    #[inline(always)]
    pub fn slot_to_read<'s>(&'s mut self, key: Key<'s>) -> Slot<'s> {
        self.look_up(self.db(), key, None, true, true)
    }

    /// Like [`Self::read`]. If the key holds a hash, no field within `reach` is due.
    #[inline(always)]
    pub fn read_hash<'s>(&'s mut self, key: Key<'s>, reach: Reach<'_>) -> Option<&'s Entry> {
        self.look_up(self.db(), key, Some(reach), true, true).into_entry()
    }

    /// Like [`Self::slot`]. If the key holds a hash, no field within `reach` is due.
    #[inline(always)]
    pub fn hash_slot<'s>(&'s mut self, key: Key<'s>, reach: Reach<'_>) -> Slot<'s> {
        self.look_up(self.db(), key, Some(reach), true, false)
    }

    /// A key that this command has already looked up, for using several entries at once.
    #[inline]
    pub fn peek(&self, key: Key<'_>) -> Option<&Entry> {
        self.access.peek(self.db(), key)
    }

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

    #[inline(always)]
    fn look_up<'s>(
        &'s mut self,
        db: DbIndex,
        key: Key<'s>,
        reach: Option<Reach<'_>>,
        is_use: bool,
        is_read: bool,
    ) -> Slot<'s> {
        if self.lookups.are_noticed {
            self.notice_lookup(db, key, reach, is_read);
        }
        let mut slot = match reach {
            Some(reach) => self.access.hash_slot(db, key, reach),
            None => self.access.slot(db, key),
        };
        if is_use && !self.client.activity.no_touch {
            slot.touch();
        }
        if is_read {
            self.recorder.counts[if slot.exists() { Count::Hits } else { Count::Misses }] += 1;
        }
        slot
    }
}

/// Recording writes.
impl Cx<'_> {
    /// Journals the removal of a key that may be large in place of the command. Redis frees it
    /// in the background only if it is told to.
    pub(crate) fn effect_removal(&mut self, key: Key<'_>) {
        let name = if self.settings.lazyfree_lazy_server_del { "UNLINK" } else { "DEL" };
        self.effect(crate::effect![name, key]);
    }

    /// Journals `words` in place of the command, for one that would not do the same again at
    /// another time or on another server. Several calls add up. See [`effect!`](crate::effect).
    #[inline]
    pub fn effect<'w>(&mut self, words: impl IntoIterator<Item = EffectWord<'w>, IntoIter: Clone>) {
        if self.engine.journal.is_on() {
            self.recorder.state_effect(words.into_iter());
        }
    }
}
