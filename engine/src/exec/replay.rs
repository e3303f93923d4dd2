//! Running commands that were journalled, so that they do just what they did the first time.
//!
//! Nothing expires, since the journal says when each key went. Nothing is refused for memory or for
//! a limit that the settings have now, nothing blocks, and nothing is journalled again.

use std::sync::Arc;

use arc_swap::Guard;
use bytes::Buf;
use resp_proto::ReplyBuf;

use super::{Batch, Caller, Cx};
use crate::client::Client;
use crate::settings::Settings;
use crate::{CmdError, Destinations, Engine, Flag, Scope};

const NOT_REPLAYABLE: CmdError = CmdError::new("ERR this command is never journalled");
/// No real `proto-max-bulk-len` was above this, and a damaged offset must not ask for more memory.
const MAX_STRING_BYTES: usize = u32::MAX as usize;

/// The state of one stream of commands: its database, above all.
pub struct Replay {
    client: Client,
    settings: Arc<Settings>,
    replies: ReplyBuf,
}

impl Replay {
    pub fn new(engine: &Engine) -> Self {
        let mut settings = Settings::clone(&engine.settings());
        settings.maxmemory = 0;
        settings.proto_max_bulk_len = settings.proto_max_bulk_len.max(MAX_STRING_BYTES);
        settings.cf_max_expansions = usize::MAX;
        let client = Client::new(engine.clients.nobody.clone(), true);
        Self { client, settings: Arc::new(settings), replies: ReplyBuf::default() }
    }

    /// Runs `commands`. One that fails goes to `on_error` with its index, and the replay stops if
    /// that fails too. The caller has the gate to itself, and holds no shard.
    pub fn run<'a, E>(
        &mut self,
        engine: &'a Engine,
        commands: impl Iterator<Item = impl Iterator<Item = &'a [u8]>>,
        mut on_error: impl FnMut(usize, CmdError) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut cx = Cx::new(engine, &mut self.client);
        (cx.scope, cx.caller) = (Scope::All, Caller::Replay);
        cx.settings = Guard::from_inner(self.settings.clone());
        cx.recorder.destinations = Destinations::NONE;
        cx.access.set_now(engine.now());
        cx.access.stop_expiry();

        let (mut commands, mut batch, mut done) = (commands.peekable(), Batch::new(engine), 0);
        while commands.peek().is_some() {
            batch.refill(&mut commands);
            cx.access.lock_on_demand();
            let reached = cx.access.try_lock(&batch.keys);
            cx.prefetch_keys(&mut batch.keys[..reached]);
            cx.prefetch_members(&batch, &batch.calls);
            for call in &batch.calls {
                let (words, keys) = batch.parts(call);
                let outcome = match call.command.filter(|_| call.is_well_formed) {
                    None => Err(batch.complaint(call)),
                    Some(command) if command.spec.has(Flag::Admin) => Err(NOT_REPLAYABLE),
                    Some(command) => cx.handle(command, words, keys, &mut self.replies),
                };
                outcome.or_else(|error| on_error(done, error))?;
                done += 1;
            }
            // Serving a blocked client would be a new write, which no journal would hear of.
            cx.ready.clear();
            cx.release();
            let unread = self.replies.len();
            self.replies.advance(unread);
        }
        Ok(())
    }
}

impl Cx<'_> {
    /// Whether the command comes from a journal, and so has been accepted once already.
    #[inline]
    pub(crate) fn is_replay(&self) -> bool {
        !self.access.expires_keys()
    }
}
