//! `EXEC`: locking for all that a client has queued and watched, and running it as one step.
//!
//! Commands are queued within ordinary runs, so an `EXEC` that came with them finds their shards
//! locked and their keys in the cache.

use std::sync::atomic::Ordering;

use resp_proto::ReplyBuf;
use store_core::Key;

use super::batch::{Call, MAX_CALLS};
use super::{Batch, Caller, Cx};
use crate::client::{Watched, name_bytes};
use crate::stats::Count;
use crate::{CmdError, Flag, Scope};

const SPOILED: CmdError =
    CmdError::new("EXECABORT Transaction discarded because of previous errors.");
const ADMITTED: &str = "only known commands are queued";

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
            self.client.transaction.watched_bytes += name_bytes(key.name());
            self.client.transaction.watched.push(Watched { db, name: key.name().into(), existed });
        }
    }

    /// Runs the open transaction and ends it, unless it has to be postponed.
    pub(crate) fn run_transaction(&mut self, out: &mut ReplyBuf) -> Result<(), CmdError> {
        let transaction = &mut self.client.transaction;
        let (queue, watched) =
            (std::mem::take(&mut transaction.queue), std::mem::take(&mut transaction.watched));
        let (mut batch, mut words) = (Batch::new(self.engine), queue.words.iter());
        queue.lengths.iter().for_each(|&length| batch.push(words.by_ref().take(length)));
        batch.keys.extend(watched.iter().map(|key| self.engine.keyspace.key(&key.name)));
        self.note_input_size(queue.size());
        let outcome = self.admit_queue(&batch).map(|()| self.run_queue(&mut batch, &watched, out));
        drop((batch, words));
        (self.client.transaction.queue, self.client.transaction.watched) = (queue, watched);
        match outcome {
            Err(error) | Ok(Err(error)) if error.is_postponement() => Err(error),
            Ok(Err(error)) => Err(self.abort_transaction(&error)),
            outcome => {
                self.client.discard(self.engine);
                outcome.map(drop)
            }
        }
    }

    /// Locks for the queue, and checks it as a whole. Unlike the refusal of one of its commands, an
    /// error from here is the reply of `EXEC` as it stands.
    fn admit_queue(&mut self, batch: &Batch<'_>) -> Result<(), CmdError> {
        self.lock_for_queue(batch)?;
        for call in &batch.calls {
            self.wait_out_transit(&call.command.expect(ADMITTED).spec, batch.parts(call).1)?;
        }
        self.permit_queue_by_routing(batch)?;
        if self.client.transaction.is_spoiled { Err(SPOILED) } else { Ok(()) }
    }

    /// Adds the shards of the queue to those of the run, or sends the transaction back for the gate.
    fn lock_for_queue(&mut self, batch: &Batch<'_>) -> Result<(), CmdError> {
        if self.scope == Scope::All {
            return Ok(());
        }
        let names_its_keys = batch.calls.iter().all(|call| call.scope <= Scope::Keys);
        if names_its_keys && self.access.try_lock(&batch.keys) < batch.keys.len() {
            // To wait, it gives up the shards of the commands after it, so the run ends with it.
            self.release();
            self.is_run_cut_short = true;
            self.access.lock(&batch.keys);
            self.read_clock();
        }
        if !names_its_keys || self.first_to_feed_a_mover(&batch.calls, &batch.keys).is_some() {
            self.client.transaction.needs_all = true;
            return Err(CmdError::POSTPONED);
        }
        Ok(())
    }

    fn run_queue(
        &mut self,
        batch: &mut Batch<'_>,
        watched: &[Watched],
        out: &mut ReplyBuf,
    ) -> Result<(), CmdError> {
        for call in &batch.calls {
            self.permit(&call.command.expect(ADMITTED).spec, batch.parts(call).0)?;
        }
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
        let was_master = !self.engine.is_replica();
        self.nested(Caller::Transaction, |cx| {
            for (index, call) in batch.calls.iter().enumerate() {
                if batch.calls.len() > MAX_CALLS && index % MAX_CALLS == 0 {
                    let next = &batch.calls[index..batch.calls.len().min(index + MAX_CALLS)];
                    cx.prefetch_keys(
                        &mut batch.keys[call.keys.start..next[next.len() - 1].keys.end],
                    );
                }
                let (command, (words, keys)) = (call.command.expect(ADMITTED), batch.parts(call));
                let is_checked = cx.client.login.is_checked;
                let permitted = if is_checked { cx.permit_queued(command, words) } else { Ok(()) };
                if let Err(error) = permitted.and_then(|()| cx.invoke(command, words, keys, out)) {
                    out.error(error.as_bytes());
                }
            }
        });
        if was_master && self.engine.is_replica() && batch.calls.iter().any(may_write) {
            // Its writes reach the journal only now that no stream takes them.
            self.engine.forget_history();
        }
        // Waiters come after the transaction, and must not get what fell due during it.
        self.move_time_on();
        Ok(())
    }

    /// Drops the transaction because `EXEC` is refused with `error`, and gives the reply.
    pub(super) fn abort_transaction(&mut self, error: &CmdError) -> CmdError {
        self.client.discard(self.engine);
        let reason = error.as_bytes().strip_prefix(b"ERR ").unwrap_or(error.as_bytes());
        CmdError::quoting("EXECABORT Transaction discarded because of: ", reason, "")
    }
}

fn may_write(call: &Call<'_>) -> bool {
    let spec = &call.command.expect(ADMITTED).spec;
    [Flag::Write, Flag::MayWrite, Flag::RunsScript].iter().any(|&flag| spec.has(flag))
}
