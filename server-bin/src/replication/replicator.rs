//! Answers to what the engine asks of replication.

use std::time::{Duration, Instant};

use engine::settings::{ReplicationAck, Settings};
use engine::{Cx, Position, Replicator, Source, StreamMemory};
use replication::Bookmark;
use replication::in_sync::{Memo, Past};

use super::{Replication, State, config, needed_replicas};
use crate::threads::{block_in_place, vital};

const LEVEL_POLL_PERIOD: Duration = Duration::from_millis(2);

impl Replicator for Replication {
    #[inline]
    fn append(&self, commands: &[u8], position: Position) {
        let state = &mut *self.state.lock();
        state.node.append(commands, position.0);
        state.release.note_write(position, &state.node, &self.engine);
        self.act(state);
    }

    fn count_holders(&self, position: Position, on_disk: bool) -> usize {
        self.state.lock().node.count_holders(position.0, on_disk)
    }

    fn request_acks(&self) {
        self.update(|node, _| node.request_acks());
    }

    fn await_replicas(&self, patience: Duration) {
        let (is_level, started) = (|| self.state.lock().node.are_replicas_level(), Instant::now());
        if is_level() || patience.is_zero() {
            return;
        }
        tracing::info!("Waiting for replicas before shutting down.");
        self.request_acks();
        // Another thread takes over this one's tasks, which send the stream.
        block_in_place(|| {
            while !is_level() && started.elapsed() < patience {
                std::thread::sleep(LEVEL_POLL_PERIOD);
            }
        });
        if !is_level() {
            tracing::warn!("a replica still lacks some writes");
        }
    }

    fn note_synced(&self, position: Position) {
        self.update(|node, now| node.note_synced(position.0, now));
    }

    fn bookmark(&self) -> Vec<(&'static str, String)> {
        self.state.lock().node.bookmark().iter().flat_map(Bookmark::fields).collect()
    }

    fn resume(&self, cx: &mut Cx<'_>, source: Source, fields: &[(Vec<u8>, Vec<u8>)]) {
        let bookmark = Bookmark::from_fields(fields);
        let bookmark = bookmark.filter(|it| (it.db as usize) < cx.settings().databases);
        {
            let State { node, memo, mark, .. } = &mut *self.state.lock();
            let (saved, holding) = memo.read(source, node.memo());
            let ack = cx.settings().replication_ack;
            let must_wait = ack == ReplicationAck::InSync;
            let past = Past {
                memo: saved.map(|it| Memo { is_bound: it.is_bound || must_wait, ..it }),
                holding,
                is_marked: must_wait || (saved.is_none() && mark.read()),
                may_be_known: ack == ReplicationAck::Auto && mark.may_be_known(cx.settings()),
            };
            node.start_from(past, self.now());
        }
        self.change(cx, |node, now| bookmark.map(|bookmark| node.resume(bookmark, now)));
        self.runtime.spawn(vital(self.shared().tick()));
    }

    fn forget_history(&self) {
        self.update(|node, now| node.start_over(now));
    }

    fn configure(&self, settings: &Settings) {
        self.state.lock().needed_replicas = needed_replicas(settings);
        self.state.lock().mark.configure(settings);
        self.state.lock().memo.configure(settings);
        self.update(|node, _| node.configure(config(settings)));
    }

    fn is_in_full_sync(&self) -> bool {
        self.state.lock().node.is_in_full_sync()
    }

    fn info(&self, settings: &Settings) -> Vec<(String, String)> {
        self.state.lock().node.info(needed_replicas(settings) > 0, self.now())
    }

    fn memory(&self) -> StreamMemory {
        let node = &self.state.lock().node;
        let (all, unsent) = (node.backlog_bytes() as usize, node.excess_bytes() as usize);
        StreamMemory { backlog: all - unsent, unsent }
    }
}
