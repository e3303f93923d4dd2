//! Running commands that were journalled, so that they do just what they did the first time.
//!
//! Nothing expires, since the journal says when each key went. Nothing is refused for memory or for
//! a limit that the settings have now, and nothing blocks.

use std::sync::Arc;

use arc_swap::Guard;
use bytes::Buf;
use resp_proto::ReplyBuf;
use store_core::Key;

use super::batch::Call;
use super::{Batch, Caller, Cx};
use crate::client::Client;
use crate::journal::Destinations;
use crate::settings::Settings;
use crate::table::Command;
use crate::{CmdError, Engine, Flag, Scope};

const NOT_REPLAYABLE: CmdError = CmdError::new("ERR this command is never journalled");
/// No real `proto-max-bulk-len` was above this, and a damaged offset must not ask for more memory.
const MAX_STRING_BYTES: usize = u32::MAX as usize;

/// The state of one stream of commands: its database, above all.
pub struct Replay {
    pub(super) client: Client,
    settings: Arc<Settings>,
    destinations: Destinations,
    replies: ReplyBuf,
}

impl Replay {
    /// For commands that are not to be journalled again.
    pub fn new(engine: &Engine) -> Self {
        let client = Client::new(engine.clients.nobody.clone());
        Self::by(client, &engine.settings(), Destinations::NONE)
    }

    pub(super) fn by(client: Client, settings: &Settings, destinations: Destinations) -> Self {
        Self {
            client,
            settings: without_limits(settings),
            destinations,
            replies: ReplyBuf::default(),
        }
    }

    pub(super) fn go_by(&mut self, settings: &Settings) {
        self.settings = without_limits(settings);
    }

    /// The caller holds the gate as `scope` needs it.
    pub(super) fn enter<'a>(
        &'a mut self,
        engine: &'a Engine,
        scope: Scope,
    ) -> (Cx<'a>, &'a mut ReplyBuf) {
        let mut cx = Cx::new(engine, &mut self.client);
        (cx.scope, cx.caller) = (scope, Caller::Replay);
        cx.settings = Guard::from_inner(self.settings.clone());
        cx.recorder.destinations = self.destinations;
        cx.read_clock();
        cx.access.set_tracking(self.settings.tracking());
        cx.access.set_now(engine.now());
        cx.access.stop_expiry();
        (cx, &mut self.replies)
    }

    /// Runs `commands`. One that fails goes to `on_error` with its index, and the replay stops if
    /// that fails too. The caller has the gate to itself, and holds no shard.
    pub fn run<'a, E>(
        &mut self,
        engine: &'a Engine,
        commands: impl Iterator<Item = impl Iterator<Item = &'a [u8]>>,
        mut on_error: impl FnMut(usize, CmdError) -> Result<(), E>,
    ) -> Result<(), E> {
        let (mut cx, replies) = self.enter(engine, Scope::All);
        let (mut commands, mut batch, mut done) =
            (commands.peekable(), Batch::for_replay(engine), 0);
        while commands.peek().is_some() {
            batch.refill(&mut commands);
            cx.lock_for_replay(&mut batch.keys);
            cx.prefetch_members(&batch, &batch.calls);
            for call in &batch.calls {
                let (words, keys) = batch.parts(call);
                let outcome =
                    batch.replayable(call).and_then(|it| cx.handle(it, words, keys, replies));
                outcome.or_else(|error| on_error(done, error))?;
                done += 1;
            }
            // Serving a blocked client would be a new write, which no journal would hear of.
            cx.ready.clear();
            cx.release();
            replies.advance(replies.len());
        }
        Ok(())
    }
}

fn without_limits(settings: &Settings) -> Arc<Settings> {
    let mut settings = settings.clone();
    settings.maxmemory = 0;
    settings.proto_max_bulk_len = settings.proto_max_bulk_len.max(MAX_STRING_BYTES);
    settings.cf_max_expansions = usize::MAX;
    Arc::new(settings)
}

impl<'a> Batch<'a> {
    #[inline]
    pub(super) fn replayable(&self, call: &Call<'a>) -> Result<&'a Command, CmdError> {
        match call.command.filter(|_| call.is_well_formed) {
            None => Err(self.complaint(call)),
            Some(Command { spec, .. })
                if spec.has(Flag::Admin)
                    && !spec.has(Flag::Write)
                    && !spec.has(Flag::MovesSlots) =>
            {
                Err(NOT_REPLAYABLE)
            }
            Some(command) => Ok(command),
        }
    }
}

impl Cx<'_> {
    pub(super) fn lock_for_replay(&mut self, keys: &mut [Key<'_>]) {
        let reached = if self.scope == Scope::All {
            self.access.lock_on_demand();
            self.access.try_lock(keys)
        } else {
            self.access.lock(keys);
            keys.len()
        };
        self.prefetch_keys(&mut keys[..reached]);
    }

    /// Whether the command comes from a journal, and so has been accepted once already.
    #[inline]
    pub(crate) fn is_replay(&self) -> bool {
        !self.access.expires_keys()
    }
}
