//! The state that all clients and threads share.

use std::sync::{Arc, Weak};

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use store_core::{Keyspace, Millis};

use crate::acl::Denials;
use crate::client::Registry;
use crate::clock::Clock;
use crate::conditions::{Condition, Conditions};
use crate::defrag::Defragmenter;
use crate::eviction::Eviction;
use crate::exec::Gate;
use crate::hot_keys::HotKeys;
use crate::interest::Interests;
use crate::journal::Journal;
use crate::migration::Links;
use crate::pause::Pauses;
use crate::persistence::Persistence;
use crate::pubsub::{Hub, Kind};
use crate::role::Replication;
use crate::routing::Routes;
use crate::scripts::Scripting;
use crate::settings::Settings;
use crate::slowlog::SlowLog;
use crate::stats::{Start, Stats};
use crate::tracking::Tracking;
use crate::upkeep::PausedUpkeep;
use crate::{CommandTable, Host, InProcess, JournalSink, Position, Routing};

/// A server's data and commands, without its sockets.
///
/// Keys that are due are never seen, but only [`Engine::expire_due`] frees those that nobody asks
/// for, and only [`Engine::tick`] drops idle clients and measures rates; a long-lived host calls
/// both.
pub struct Engine {
    this: Weak<Self>,
    pub(crate) keyspace: Keyspace,
    pub(crate) defragmenter: Defragmenter,
    pub(crate) gate: Gate,
    pub(crate) commands: CommandTable,
    pub(crate) clients: Registry,
    pub(crate) interests: Interests,
    /// Only in a cluster.
    pub(crate) routing: Option<ArcSwap<Routes>>,
    pub(crate) hub: Mutex<Hub>,
    pub(crate) tracking: Tracking,
    pub(crate) hot_keys: HotKeys,
    pub(crate) slow_log: Mutex<SlowLog>,
    pub(crate) denials: Mutex<Denials>,
    pub(crate) conditions: Conditions,
    pub(crate) eviction: Eviction,
    pub(crate) pause: Mutex<Pauses>,
    pub(crate) journal: Journal,
    pub(crate) replication: Replication,
    pub(crate) migration_links: Links,
    pub(crate) scripting: Scripting,
    pub(crate) persistence: Persistence,
    pub(crate) stats: Stats,
    pub(crate) start: Start,
    pub(crate) paused_upkeep: PausedUpkeep,
    pub(crate) clock: Clock,
    pub(crate) settings: ArcSwap<Settings>,
    pub(crate) host: Arc<dyn Host>,
}

impl Engine {
    /// An empty engine with the built-in commands, for use inside a program.
    pub fn new(settings: Settings) -> Arc<Self> {
        Self::with_host(settings, CommandTable::built_in(), Arc::new(InProcess))
    }

    /// An empty engine whose host chooses the commands and answers for the process.
    pub fn with_host(
        mut settings: Settings,
        commands: CommandTable,
        host: Arc<dyn Host>,
    ) -> Arc<Self> {
        let keyspace = if settings.cluster_enabled {
            settings.databases = 1;
            Keyspace::with_slots(shard_count(settings.threads), resp_proto::key_slot)
        } else {
            Keyspace::new(shard_count(settings.threads))
        };
        settings.users.complete(settings.requirepass.as_ref());
        let conditions = Conditions::default();
        conditions.set(Condition::Notifying, settings.notify_keyspace_events.is_on());
        Arc::new_cyclic(|this| Self {
            this: this.clone(),
            interests: Interests::new(&keyspace),
            keyspace,
            routing: settings
                .cluster_enabled
                .then(|| ArcSwap::from_pointee(Routing::default().into())),
            hub: Mutex::default(),
            tracking: Tracking::default(),
            hot_keys: HotKeys::new(settings.threads),
            slow_log: Mutex::default(),
            denials: Mutex::default(),
            conditions,
            eviction: Eviction::new(settings.threads),
            pause: Mutex::default(),
            defragmenter: Defragmenter::default(),
            gate: Gate::new(settings.threads),
            scripting: Scripting::new(&settings),
            stats: Stats::new(settings.threads, commands.len()),
            start: Start::now(&*host),
            paused_upkeep: PausedUpkeep::default(),
            commands,
            clients: Registry::new(&settings),
            journal: Journal::default(),
            replication: Replication::default(),
            migration_links: Links::default(),
            persistence: Persistence::default(),
            clock: Clock::default(),
            settings: ArcSwap::from_pointee(settings),
            host,
        })
    }

    /// The settings now in force.
    pub fn settings(&self) -> Arc<Settings> {
        self.settings.load_full()
    }

    /// Sends the effects of all later writes that are for replicas to `sink`, or nowhere. Waits for
    /// running commands.
    pub fn set_journal(&self, sink: Option<Box<dyn JournalSink>>) {
        let _everything = self.gate.exclusive();
        self.journal.set_sink(sink);
    }

    /// Holds every reply that depends on a write after `position`, until a later call allows it.
    /// At first that is [`Position::END`], which holds none.
    pub fn confirm(&self, position: Position) {
        self.journal.safety.confirm(position);
    }

    /// Closes each client that has a reply which is held for [`Self::confirm`], and holds no more.
    /// No command may be running.
    pub fn abandon_unconfirmed(&self) {
        let confirmed = self.journal.safety.confirmed.get();
        self.clients.all().iter().for_each(|client| client.abandon_after(confirmed));
        self.confirm(Position::END);
    }

    /// The position of the last write.
    pub fn last_position(&self) -> Position {
        self.journal.position()
    }

    /// The engine, for another thread to hold.
    pub(crate) fn shared(&self) -> Arc<Self> {
        self.this.upgrade().expect("an engine is only ever reached through its `Arc`")
    }

    /// Sends a message of the host's own to the subscribers of `channel`.
    pub fn publish(&self, channel: &[u8], message: &[u8]) {
        self.hub.lock().publish((self, &self.settings()), Kind::Channel, channel, message);
    }

    pub(crate) fn now(&self) -> Millis {
        self.clock.advance(self.host.now())
    }
}

/// A thread holds the shards of a whole batch at once, so shards must far outnumber threads for
/// batches not to meet. With one thread nothing meets, and a few shards stay in the nearest cache.
fn shard_count(threads: usize) -> usize {
    if threads == 1 { 4 } else { threads * 1024 }
}
