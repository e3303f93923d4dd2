//! Whether this node of a cluster serves a command, a transaction or a script's call.
//!
//! The table changes only while the gate is closed, and the keys are locked, so the answer holds
//! for as long as the command runs.

use smallvec::SmallVec;
use store_core::Key;

use super::Cx;
use super::batch::{Batch, Call};
use crate::commands::admitted_as;
use crate::conditions::Condition;
use crate::routing::{Asking, Redirection};
use crate::table::Command;
use crate::{CmdError, Flag, Route, Routing, Spec};

/// A command with its words. Its name is first among those.
type Request<'a> = (&'a Spec, &'a [&'a [u8]]);

impl Cx<'_> {
    #[inline]
    pub(super) fn load_routing(&mut self) {
        if let Some(routing) = &self.engine.routing {
            self.routing = Some(routing.load());
        }
    }

    /// Whether the rules of a cluster apply. They do not to what a journal or a master sends.
    #[inline]
    pub fn is_routed(&self) -> bool {
        self.routing.is_some()
    }

    /// The server's mode, for `HELLO` and `INFO`.
    pub(crate) fn mode(&self) -> &'static str {
        if self.engine.host.is_sentinel() {
            return "sentinel";
        }
        if self.settings.cluster_enabled { "cluster" } else { "standalone" }
    }

    /// Whether the client has come by the TLS port.
    pub fn is_client_tls(&self) -> bool {
        self.client.handle.peer.is_tls
    }

    pub(crate) fn refuse_in_cluster(&self, command: &str) -> Result<(), CmdError> {
        match self.settings.cluster_enabled {
            true => Err(format!("ERR {command} is not allowed in cluster mode").into()),
            false => Ok(()),
        }
    }

    #[inline(always)]
    pub(super) fn permit_by_routing(
        &mut self,
        batch: &Batch<'_>,
        call: &Call<'_>,
        spec: &Spec,
    ) -> Result<(), CmdError> {
        let (words, keys) = batch.parts(call);
        // Beside a slow script it has no locks, and is about to be refused.
        if self.busy_with.is_some() | spec.has(Flag::Unrouted) {
            return Ok(());
        }
        self.route(keys, std::iter::once((spec, words))).map_err(|to| self.tell_of(to))
    }

    /// Fails unless this node serves all of a transaction.
    pub(super) fn permit_queue_by_routing(&mut self, batch: &Batch<'_>) -> Result<(), CmdError> {
        if !self.is_routed() {
            return Ok(());
        }
        let calls =
            batch.calls.iter().filter_map(|call| Some((&call.command?.spec, batch.parts(call))));
        let calls = calls.filter(|(spec, _)| !spec.has(Flag::Unrouted));
        let keys: SmallVec<[_; 16]> =
            calls.clone().flat_map(|(_, (_, keys))| keys).copied().collect();
        self.route(&keys, calls.map(|(spec, (words, _))| (spec, words)))
            .map_err(|to| self.tell_of(to))
    }

    /// A blocked command may find that its key has been migrated.
    pub(super) fn permit_retry_by_routing(
        &mut self,
        command: &Command,
        words: &[&[u8]],
    ) -> Result<(), CmdError> {
        if !self.is_routed() {
            return Ok(());
        }
        self.route_words(&command.spec, words).map(drop).map_err(|to| self.tell_of(to))
    }

    /// Gives the slot of a command that a script calls, if it has keys.
    pub(super) fn route_for_script(
        &mut self,
        command: &Command,
        words: &[&[u8]],
    ) -> Result<Option<u16>, CmdError> {
        self.route_words(&command.spec, words).map_err(|to| to.error_in_script(&command.full_name))
    }

    fn route_words(&mut self, spec: &Spec, words: &[&[u8]]) -> Result<Option<u16>, Redirection> {
        let mut keys = SmallVec::<[_; 4]>::new();
        spec.for_each_key(words, |name| keys.push(self.engine.keyspace.key(name)));
        self.route(&keys, std::iter::once((spec, words)))?;
        Ok(keys.first().map(|key| key.hash_slot()))
    }

    #[cold]
    fn tell_of(&self, redirection: Redirection) -> CmdError {
        redirection.error(self.routes(), &self.client.handle.peer)
    }

    #[inline(always)]
    fn routes(&self) -> &Routing {
        &self.routing.as_ref().expect("the caller has found this to be a cluster").table
    }

    /// Decides for `requests` as one, in Redis's order. `keys` are those of them all.
    #[inline(always)]
    fn route<'r>(
        &mut self,
        keys: &[Key<'_>],
        requests: impl Iterator<Item = Request<'r>> + Clone,
    ) -> Result<(), Redirection> {
        let Some((first, others)) = keys.split_first() else { return Ok(()) };
        let slot = first.hash_slot();
        if others.iter().any(|key| key.hash_slot() != slot) {
            Err(Redirection::CrossSlot)
        } else if self.routing.as_ref().is_some_and(|routes| !routes.is_settled(slot)) {
            self.route_unsettled(slot, keys, requests)
        } else {
            Ok(())
        }
    }

    /// The rest of [`Self::route`], for a slot that is not simply this node's.
    #[inline(never)]
    fn route_unsettled<'r>(
        &mut self,
        slot: u16,
        keys: &[Key<'_>],
        requests: impl Iterator<Item = Request<'r>> + Clone,
    ) -> Result<(), Redirection> {
        let (routing, engine) = (self.routes(), self.engine);
        let has = |flag| requests.clone().any(|(spec, _)| spec.has(flag));
        let writes = || {
            requests.clone().any(|(spec, words)| match spec.has(Flag::RunsScript) {
                true => admitted_as(engine, spec, words).has(Flag::Write),
                false => spec.has(Flag::Write),
            })
        };
        let names_channels =
            || requests.clone().any(|(spec, _)| !spec.key_specs().is_empty() && !spec.has_keys());
        let route = routing.slots[usize::from(slot)];
        if routing.is_down && route != Route::Unassigned {
            match names_channels() {
                true if routing.allows_shard_channels_when_down => {}
                false if routing.allows_reads_when_down && !writes() => {}
                false if routing.allows_reads_when_down => return Err(Redirection::DownForWrites),
                _ => return Err(Redirection::Down),
            }
        }
        let activity = &self.client.activity;
        match route {
            Route::Mine => Ok(()),
            Route::Unassigned => Err(Redirection::Unassigned),
            Route::MigratingTo(_) | Route::Importing(_)
                if requests.clone().all(|(spec, _)| spec.has(Flag::MovesKeys)) =>
            {
                Ok(())
            }
            Route::MigratingTo(_) if names_channels() => Ok(()),
            Route::MigratingTo(node) => match self.count_missing(keys) {
                0 => Ok(()),
                _ if self.may_lack_keys() => Err(Redirection::Unready),
                missing if missing < keys.len() => Err(Redirection::Unstable),
                _ => Err(Redirection::Ask { slot, node }),
            },
            Route::Importing(_) if activity.asking != Asking::No || has(Flag::Asking) => {
                let needs_all = keys.iter().any(|key| *key != keys[0]) && !names_channels();
                match needs_all && self.count_missing(keys) > 0 {
                    true => Err(Redirection::Unstable),
                    false => Ok(()),
                }
            }
            Route::MyMasters(_) if (activity.reads_replicas || names_channels()) && !writes() => {
                Ok(())
            }
            Route::Importing(node) | Route::MyMasters(node) | Route::At(node) => {
                Err(Redirection::Moved { slot, node })
            }
        }
    }

    /// An `ASK` for a key that is still to come would let the client write another on the target.
    fn may_lack_keys(&self) -> bool {
        self.engine.conditions.has_any(&[
            Condition::Loading,
            Condition::Fenced,
            Condition::TakingOver,
        ])
    }

    #[inline(never)]
    fn count_missing(&mut self, keys: &[Key<'_>]) -> usize {
        keys.iter().filter(|&&key| !self.access.slot(0, key).exists()).count()
    }
}
