//! What the host of a cluster's node asks of the engine: a new routing table, the keys of a slot,
//! and messages to and from other nodes.

use std::sync::Arc;

use store_core::{Access, ShardId};

use super::{Cx, Event};
use crate::client::Waiter;
use crate::pubsub::Kind;
use crate::routing::{Redirection, Routes};
use crate::words::Words;
use crate::{ChannelKind, Engine, Route, Routing, Scope};

impl Engine {
    /// Gives a message from another node to the subscribers here. It needs no gate.
    pub fn deliver(&self, kind: ChannelKind, channel: &[u8], payload: &[u8]) {
        let kind = if kind == ChannelKind::Shard { Kind::ShardChannel } else { Kind::Channel };
        self.hub.lock().publish((self, &self.settings.load()), kind, channel, payload);
    }
}

/// Outside a cluster there are no slots, and these do nothing.
impl<'a> Cx<'a> {
    /// Puts a table in force, and redirects the clients that are blocked on, or subscribed to, a
    /// slot that is no longer served here. Needs [`Scope::All`].
    pub fn set_routing(&mut self, routing: Routing) {
        debug_assert_eq!(self.scope, Scope::All);
        let (engine, routes) = (self.engine, Arc::new(Routes::from(routing)));
        let Some(shared) = &engine.routing else { return };
        let routing = &routes.table;
        shared.store(routes.clone());
        self.load_routing();

        let mut waiters = Vec::new();
        engine.interests.for_each(|_, it| waiters.extend(it.waiters.values().cloned()));
        for waiter in waiters {
            if let Some(error) = self
                .redirection_of(&waiter, routing)
                .map(|to| to.error(routing, &waiter.client.peer))
                && waiter.settle(engine, |out| out.error(error.as_bytes()))
            {
                engine.stats.count_error(&error, Some(waiter.command), false);
            }
        }
        let is_lost = |channel: &[u8]| {
            let route = routing.slots[usize::from(resp_proto::key_slot(channel))];
            matches!(route, Route::Unassigned | Route::At(_))
        };
        self.with_hub(|hub, _| hub.close_shard_channels(engine, is_lost));
    }

    fn redirection_of(&self, waiter: &Waiter, routing: &Routing) -> Option<Redirection> {
        let slot = waiter.keys(self.engine).next()?.hash_slot();
        let writes = self.engine.commands.all()[waiter.command].spec.has(crate::Flag::Write);
        match routing.slots[usize::from(slot)] {
            _ if routing.is_down => Some(Redirection::Down),
            Route::Mine | Route::MigratingTo(_) | Route::Importing(_) => None,
            Route::MyMasters(_) if waiter.activity.reads_replicas && !writes => None,
            Route::MyMasters(node) | Route::At(node) => Some(Redirection::Moved { slot, node }),
            Route::Unassigned => Some(Redirection::Unassigned),
        }
    }

    /// How many keys a slot has, with those that are due. Needs [`Scope::Walk`] or [`Scope::All`].
    pub fn count_keys_in_slot(&mut self, slot: u16) -> usize {
        self.in_slot(slot, |access, shard| access.count(shard, 0))
    }

    /// Up to `limit` of those keys. Needs [`Scope::Walk`] or [`Scope::All`].
    pub fn keys_in_slot(&mut self, slot: u16, limit: usize) -> Vec<Vec<u8>> {
        self.in_slot(slot, |access, shard| {
            access.names(shard, 0).take(limit).map(<[u8]>::to_vec).collect()
        })
    }

    /// The slots that have keys, in order. Needs [`Scope::Walk`] or [`Scope::All`].
    pub fn slots_with_keys(&mut self) -> Vec<u16> {
        (0..resp_proto::SLOTS as u16).filter(|&slot| self.count_keys_in_slot(slot) > 0).collect()
    }

    /// Deletes the keys of a slot, each with a `DEL` in the journal and no notification, and counts
    /// them. Needs [`Scope::All`].
    pub fn delete_keys_in_slot(&mut self, slot: u16) -> usize {
        debug_assert_eq!(self.scope, Scope::All);
        let names: Words = self.in_slot(slot, |access, shard| access.names(shard, 0).collect());
        let mut count = 0;
        for key in names.iter().map(|name| self.engine.keyspace.key(name)) {
            if self.access.slot(0, key).delete() {
                self.recorder.record_deleted(self.engine, 0, key.name());
                self.recorder.counts[crate::stats::Count::Changes] += 1;
                self.announce(0, key, Event::Unannounced, std::iter::empty());
                count += 1;
            }
        }
        count
    }

    /// Tells replicas of a change to these slots. Until they have it, as if it were a write to each,
    /// this command's reply waits, and so do those about the slots' keys. Needs [`Scope::All`].
    pub fn tell_replicas_of_slots(&mut self, words: &[&[u8]], slots: impl Iterator<Item = u16>) {
        debug_assert_eq!(self.scope, Scope::All);
        // Counting locks the slot's shard, and the journal leaves its position on those it finds locked.
        slots.for_each(|slot| _ = self.count_keys_in_slot(slot));
        self.tell_replicas(words);
    }

    fn in_slot<R: Default>(
        &mut self,
        slot: u16,
        work: impl FnOnce(&mut Access<'a>, ShardId) -> R,
    ) -> R {
        let Some(shard) = self.engine.keyspace.shard_of_slot(slot) else { return R::default() };
        self.in_shard(shard, |access| work(access, shard))
    }

    /// Hands a client's message to the host. The caller has the pub/sub lock, which orders them.
    #[inline]
    pub(crate) fn publish_to_cluster(&self, kind: Kind, channel: &[u8], payload: &[u8]) {
        if self.is_routed() {
            let kind =
                if kind == Kind::ShardChannel { ChannelKind::Shard } else { ChannelKind::Plain };
            self.engine.host.published(kind, channel, payload);
        }
    }
}
