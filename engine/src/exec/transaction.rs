//! `EXEC`: locking for all that a client has queued and watched, and running it as one step.

use std::sync::atomic::Ordering;

use resp_proto::ReplyBuf;
use store_core::Key;

use super::{Batch, Caller, Cx};
use crate::client::Watched;
use crate::stats::Count;
use crate::{CmdError, Scope};

impl Cx<'_> {
    /// Adds a command, which has been admitted, to the open transaction.
    #[inline]
    pub(super) fn queue(&mut self, words: &[&[u8]], out: &mut ReplyBuf) {
        let transaction = &mut self.client.transaction;
        if !transaction.is_spoiled {
            transaction.queue.push(words);
        }
        if transaction.queue.size() > self.settings.client_query_buffer_limit {
            self.client.handle.kill_for_limit(self.engine, Count::InputLimitDisconnections);
        }
        out.raw(b"+QUEUED\r\n");
    }

    /// Makes the next `EXEC` fail if `key` changes before it.
    pub(crate) fn watch(&mut self, key: Key<'_>) {
        let existed = self.slot_unnoticed(key).exists();
        // A key that was already due goes now, before it could count as a change.
        self.announce_expired();
        let (db, handle) = (self.db(), &self.client.handle);
        if handle.is_watch_tripped.load(Ordering::Relaxed) {
            return;
        }
        let is_new = self.engine.interests.add(&self.engine.keyspace, key, |interest| {
            interest.watchers.insert((db, handle.id), handle.clone()).is_none()
        });
        if is_new {
            self.client.transaction.watched.push(Watched { db, name: key.name().into(), existed });
        }
    }

    /// Runs the open transaction and ends it, unless it has to be postponed. No lock may be held.
    pub(crate) fn run_transaction(&mut self, out: &mut ReplyBuf) -> Result<(), CmdError> {
        let transaction = &mut self.client.transaction;
        let (queue, watched) =
            (std::mem::take(&mut transaction.queue), std::mem::take(&mut transaction.watched));
        let (mut batch, mut words) = (Batch::new(self.engine), queue.words.iter());
        queue.lengths.iter().for_each(|&length| batch.push(words.by_ref().take(length)));
        batch.keys.extend(watched.iter().map(|key| self.engine.keyspace.key(&key.name)));
        self.note_input_size(queue.size());
        let needs_all = batch.calls.iter().any(|call| call.scope > Scope::Keys);

        let mut scope = if needs_all { Scope::All } else { Scope::Keys };
        let outcome = loop {
            match self.inside_gate(scope, |cx| cx.run_queue(&mut batch, &watched, out)) {
                Some(Some(outcome)) => break outcome,
                Some(None) => scope = Scope::All,
                None => break Err(CmdError::POSTPONED),
            }
        };
        self.scope = Scope::None;
        drop((batch, words));
        (self.client.transaction.queue, self.client.transaction.watched) = (queue, watched);
        match outcome {
            Err(error) if error.is_postponement() => Err(error),
            Err(error) => Err(self.abort_transaction(&error)),
            Ok(()) => {
                self.client.discard(self.engine);
                Ok(())
            }
        }
    }

    /// Gives nothing, having run nothing, if it turns out to need [`Scope::All`].
    fn run_queue(
        &mut self,
        batch: &mut Batch<'_>,
        watched: &[Watched],
        out: &mut ReplyBuf,
    ) -> Option<Result<(), CmdError>> {
        if self.scope == Scope::All {
            self.access.lock_on_demand();
        } else {
            self.access.lock(&batch.keys);
            if self.first_to_feed_a_mover(&batch.calls, &batch.keys).is_some() {
                self.access.unlock();
                return None;
            }
            self.prefetch_keys(&mut batch.keys);
            self.prefetch_members(batch, &batch.calls);
        }
        self.settings = self.engine.settings.load();
        self.read_clock();
        let outcome = self.run_locked_queue(batch, watched, out);
        // Waiters come after the transaction, and must not get what fell due during it.
        self.move_time_on();
        self.end_unit();
        self.release();
        Some(outcome)
    }

    fn run_locked_queue(
        &mut self,
        batch: &Batch<'_>,
        watched: &[Watched],
        out: &mut ReplyBuf,
    ) -> Result<(), CmdError> {
        let calls = batch.calls.iter().map(|call| (call, call.command.expect("it was admitted")));
        calls
            .clone()
            .try_for_each(|(call, command)| self.permit(&command.spec, batch.parts(call).0))?;
        let watched_keys = &batch.keys[batch.keys.len() - watched.len()..];
        let has_expired = (watched.iter().zip(watched_keys))
            .any(|(watched, &key)| watched.existed && !self.access.slot(watched.db, key).exists());
        if has_expired || self.client.handle.is_watch_tripped.load(Ordering::Relaxed) {
            out.null_array();
            return Ok(());
        }
        if self.client.activity.is_subscribed() {
            // What was published before it must not arrive after an `UNSUBSCRIBE` in it.
            self.hold_hub();
            self.collect_mail_before_reply(out);
        }
        out.array(batch.calls.len());
        self.nested(Caller::Transaction, |cx| {
            for (call, command) in calls {
                let (words, keys) = batch.parts(call);
                if let Err(error) = cx.invoke(command, words, keys, out) {
                    out.error(error.as_bytes());
                }
            }
        });
        Ok(())
    }

    /// Drops the transaction because `EXEC` is refused with `error`, and gives the reply.
    pub(super) fn abort_transaction(&mut self, error: &CmdError) -> CmdError {
        self.client.discard(self.engine);
        let reason = error.as_bytes().strip_prefix(b"ERR ").unwrap_or(error.as_bytes());
        CmdError::quoting("EXECABORT Transaction discarded because of: ", reason, "")
    }
}
