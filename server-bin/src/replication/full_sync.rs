//! Sending a full sync: a snapshot, and then the writes that were made meanwhile.
//!
//! Both wait for the replica in a [`Spool`], so a slow replica costs disk and not memory, holds up no
//! writer, and need not start again because of a buffer's limit.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use replication::{Contents, Framing, ReplicaId};
use tokio::io::AsyncWrite;
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use super::feed::{Feed, PIECE_BYTES};
use super::spool::Spool;
use super::{Replication, blocking};

/// How much one trip to a blocking thread fetches.
const BATCH_BYTES: usize = 1 << 20;
/// How often a replica that is kept waiting gets an empty line.
const KEEP_ALIVE_PERIOD: Duration = Duration::from_millis(500);
/// How often the stream is moved out of the backlog, and a waiting snapshot looks who waits for it.
const POLL_PERIOD: Duration = Duration::from_millis(5);

/// How long a replica may keep others waiting, where the disk cannot take its snapshot.
const STALL_LIMIT: Duration = Duration::from_secs(5);

/// A spool between a thread that fills it and a task that empties it.
struct Pipe {
    state: Mutex<PipeState>,
    changed: Condvar,
}

struct PipeState {
    spool: Spool,
    /// Nothing more goes in.
    is_closed: bool,
}

impl Pipe {
    fn new(driver: &Replication, limit_bytes: u64) -> Arc<Self> {
        let spool = Spool::new(driver.engine.settings().dir.clone(), limit_bytes);
        Arc::new(Self {
            state: Mutex::new(PipeState { spool, is_closed: false }),
            changed: Condvar::new(),
        })
    }

    fn close(&self) {
        self.state.lock().is_closed = true;
        self.changed.notify_all();
    }
}

/// Calls its function when it is dropped.
struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

pub async fn send(feed: &Feed, writer: &mut (impl AsyncWrite + Unpin)) -> io::Result<()> {
    let (driver, id) = (&feed.driver, feed.id);
    let stream = Pipe::new(driver, driver.engine.settings().repl_spill_limit as u64);
    let keep_spooling = async {
        loop {
            sleep(POLL_PERIOD).await;
            let (driver, stream) = (driver.clone(), stream.clone());
            blocking(move || spool_stream(&driver, id, &stream)).await;
        }
    };
    let send_both = async {
        send_snapshot(feed, writer).await?;
        if feed.handshake.is_snapshot_only {
            return Ok(());
        }
        while !driver.state.lock().node.is_ready_for_stream(id) {
            sleep(POLL_PERIOD).await;
        }
        let pop_or_close = |stream: &Pipe| {
            let mut state = stream.state.lock();
            state.is_closed = state.spool.len() == 0;
            state.spool.pop(BATCH_BYTES)
        };
        drain(feed, writer, &stream, pop_or_close).await?;
        driver.update(|node, _| node.note_caught_up(id));
        Ok(())
    };
    tokio::select! {
        never = keep_spooling => never,
        sent = send_both => sent,
    }
}

fn spool_stream(driver: &Replication, id: ReplicaId, stream: &Pipe) {
    let (mut piece, mut taken) = (Vec::new(), PIECE_BYTES);
    while taken == PIECE_BYTES {
        let mut state = stream.state.lock();
        if state.is_closed || !state.spool.has_room() {
            return;
        }
        piece.clear();
        taken = driver.state.lock().node.take_stream(id, &mut piece, PIECE_BYTES);
        if taken > 0 {
            state.spool.push(&piece);
        }
    }
}

/// Sends what `pop` gives, on a thread where it may block, until that is nothing.
async fn drain(
    feed: &Feed,
    writer: &mut (impl AsyncWrite + Unpin),
    pipe: &Arc<Pipe>,
    pop: fn(&Pipe) -> io::Result<Vec<Vec<u8>>>,
) -> io::Result<()> {
    loop {
        let pipe = pipe.clone();
        let pieces = blocking(move || pop(&pipe)).await?;
        if pieces.is_empty() {
            return Ok(());
        }
        for piece in pieces {
            feed.send(writer, &piece).await?;
            feed.driver.update(|node, now| node.note_progress(feed.id, now));
        }
    }
}

async fn send_snapshot(feed: &Feed, writer: &mut (impl AsyncWrite + Unpin)) -> io::Result<()> {
    let (driver, id, contents) = (&feed.driver, feed.id, feed.handshake.contents);
    let is_valkey_9 = feed.handshake.is_valkey_9();
    let is_diskless = driver.engine.settings().repl_diskless_sync;
    let streaming =
        is_diskless.then(|| driver.update(|node, _| node.streaming_framing(id))).flatten();

    let (turn, pipe) = (driver.engine.ask_for_snapshot(), Pipe::new(driver, u64::MAX));
    let is_cancelled = turn.cancel_flag().clone();
    let _give_up = OnDrop(|| {
        is_cancelled.store(true, Ordering::Relaxed);
        pipe.close();
    });
    let ((begin, begun), (end, mut ended)) = (oneshot::channel(), oneshot::channel());
    let mut out = SnapshotWriter {
        driver: driver.clone(),
        pipe: pipe.clone(),
        is_drained: streaming.is_some(),
    };
    engine::spawn_thread("full-sync", move || {
        let driver = out.driver.clone();
        let (mut image, (line, moves)) = turn.start(&driver.engine, || {
            let node = driver.engine.cluster_node::<crate::cluster::Node>();
            let moves = node.and_then(|node| node.moves_for_snapshot());
            (driver.update(|node, _| node.begin_snapshot(id)), moves)
        });
        _ = begin.send(line);
        if contents != Contents::Everything {
            image.leave_out_keys(contents == Contents::Functions);
        }
        if is_valkey_9 {
            image.suit_valkey();
        }
        let moves = moves.iter().map(|(name, value)| (*name, &value[..]));
        let fields = Vec::from_iter([("aof-base", "0")].into_iter().chain(moves));
        let written = image.write_rdb(&mut out, &fields);
        drop((image, turn));
        _ = end.send(written);
        out.pipe.close();
    })?;

    let line = keep_alive_until(feed, writer, begun).await?.ok_or(io::ErrorKind::NotConnected)?;
    feed.send(writer, line.as_bytes()).await?;
    let framing = match streaming {
        Some(framing) => framing,
        None => {
            keep_alive_until(feed, writer, &mut ended).await??;
            Framing::Length(pipe.state.lock().spool.len())
        }
    };
    feed.send(writer, framing.header().as_bytes()).await?;
    drain(feed, writer, &pipe, |pipe| {
        let mut state = pipe.state.lock();
        pipe.changed.wait_while(&mut state, |it| it.spool.len() == 0 && !it.is_closed);
        pipe.changed.notify_all();
        state.spool.pop(BATCH_BYTES)
    })
    .await?;
    if streaming.is_some() {
        ended.await.map_err(io::Error::other)??;
    }
    driver.update(|node, now| node.end_snapshot(id, now));
    feed.send(writer, framing.trailer()).await
}

async fn keep_alive_until<T>(
    feed: &Feed,
    writer: &mut (impl AsyncWrite + Unpin),
    mut event: impl Future<Output = Result<T, oneshot::error::RecvError>> + Unpin,
) -> io::Result<T> {
    loop {
        if let Ok(outcome) = timeout(KEEP_ALIVE_PERIOD, &mut event).await {
            return outcome.map_err(io::Error::other);
        }
        feed.send(writer, b"\n").await?;
        feed.driver.update(|node, now| node.note_progress(feed.id, now));
    }
}

/// Goes at the replica's pace for as long as that keeps nobody waiting, and otherwise at the disk's.
struct SnapshotWriter {
    driver: Arc<Replication>,
    pipe: Arc<Pipe>,
    /// The pipe is emptied while it is filled.
    is_drained: bool,
}

impl Write for SnapshotWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let bytes = &bytes[..bytes.len().min(BATCH_BYTES)];
        let (mut state, started) = (self.pipe.state.lock(), Instant::now());
        loop {
            let may_spill = !self.is_drained || self.driver.engine.is_snapshot_in_the_way();
            if state.is_closed {
                return Err(io::ErrorKind::BrokenPipe.into());
            } else if state.spool.has_room_in_memory() || (may_spill && state.spool.has_room()) {
                break;
            } else if !self.is_drained || (may_spill && started.elapsed() > STALL_LIMIT) {
                return Err(io::Error::other("its snapshot cannot be written to disk"));
            }
            self.pipe.changed.wait_for(&mut state, POLL_PERIOD);
        }
        state.spool.push(bytes);
        self.pipe.changed.notify_all();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
