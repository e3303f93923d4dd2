//! What is done around a command while someone observes the server: by `MONITOR`, `HOTKEYS`,
//! tracking or keyspace notifications. While nobody does, commands do not come here.

use resp_proto::ReplyBuf;
use store_core::Key;

use super::{Caller, Cx};
use crate::client::Waiter;
use crate::conditions::Condition;
use crate::pubsub::Hub;
use crate::table::Command;
use crate::{CmdError, Flag, Scope};

/// How many tracked keys a command may evict beyond those that it adds.
const EXTRA_EVICTIONS: usize = 1000;

impl Cx<'_> {
    /// Lets `work` use the pub/sub lock, which is then kept until the shards are unlocked. Under
    /// [`Scope::All`] nobody else can publish, and a long script must not hold up a client that leaves.
    #[inline]
    pub(crate) fn with_hub<R>(&mut self, work: impl FnOnce(&mut Hub, &Self) -> R) -> R {
        let mut hub = self.hub.take().unwrap_or_else(|| self.engine.hub.lock());
        let result = work(&mut hub, self);
        if matches!(self.scope, Scope::Keys | Scope::Walk) {
            self.hub = Some(hub);
        }
        result
    }

    /// Takes the pub/sub lock now, unless it would not be kept.
    pub(super) fn hold_hub(&mut self) {
        self.with_hub(|_, _| ());
    }

    pub(crate) fn is_in_script(&self) -> bool {
        self.caller == Caller::Script
    }

    /// Like [`Self::handle_unobserved`].
    #[inline(never)]
    pub(super) fn handle_observed(
        &mut self,
        command: &Command,
        words: &[&[u8]],
        keys: &[Key<'_>],
        out: &mut ReplyBuf,
    ) -> Result<(), CmdError> {
        let spec = &command.spec;
        // A script is shown ahead of the commands that it calls, and only those read keys.
        let runs_script = spec.has(Flag::SkipMonitor);
        if runs_script {
            self.feed_monitors(spec, words);
        }
        // As in Redis, a script's cost goes to the keys that it declares.
        let is_surveyed = self.engine.conditions.has(Condition::HotKeys) && !self.is_in_script();
        let (started, unsent_before) = (is_surveyed.then(|| self.engine.host.now()), out.len());
        self.start_noticing_lookups();
        let outcome = self.handle_unobserved(command, words, keys, out);
        self.stop_noticing_lookups();
        if outcome.as_ref().is_err_and(CmdError::is_postponement) {
            return outcome;
        }
        // A blocked command may be tried many times before it has a reply.
        if let Some(started) = started.filter(|_| !self.is_retry() || out.len() > unsent_before) {
            let error_bytes = outcome.as_ref().err().map_or(0, |error| error.as_bytes().len() + 3);
            let reply_bytes = out.len().saturating_sub(unsent_before) + error_bytes;
            self.engine.note_hot_keys((spec, words), started, reply_bytes);
        }
        if self.is_retry() {
            return outcome;
        }
        if !runs_script {
            self.feed_monitors(spec, words);
            if spec.has(Flag::ReadOnly) && self.client.activity.tracking.tracks_reads() {
                spec.for_each_key(words, |name| self.track(self.client.handle.id, name));
            }
        }
        if self.engine.conditions.has(Condition::Tracking) {
            self.after_command_under_tracking(command, words);
        }
        outcome
    }

    fn after_command_under_tracking(&mut self, command: &Command, words: &[&[u8]]) {
        self.engine.limit_tracked_keys(self.settings(), words.len() + EXTRA_EVICTIONS);
        // What `CLIENT CACHING` says holds for a whole transaction or script.
        if self.caller == Caller::Client
            && !self.client.transaction.is_open
            && !command.full_name.starts_with("client|")
        {
            self.client.activity.tracking.has_exception = false;
        }
    }

    /// Tracks what a blocked command has read, once its reply is on its way. Its keys in other
    /// shards were tracked when it blocked.
    pub(super) fn track_for_waiter(&self, waiter: &Waiter) {
        let spec = &self.engine.commands.all()[waiter.command].spec;
        if waiter.activity.tracking.tracks_reads() && spec.has(Flag::ReadOnly) {
            for key in waiter.keys(self.engine).filter(|&key| self.can_reach(key)) {
                self.track(waiter.client.id, key.name());
            }
        }
    }
}
