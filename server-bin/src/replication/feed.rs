//! A master's connection to one replica: the stream goes out, and acknowledgements come in.

use std::future::poll_fn;
use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::task::Poll;

use engine::{Session, SyncCount};
use replication::{Handshake, Offer, ReplicaId, Request};
use resp_proto::{RequestParser, Scratch};
use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::Notify;
use tokio::task::yield_now;

use super::{Replication, full_sync};
use crate::connection::Input;

/// The most that is taken from the backlog at a time, while writers wait for its lock.
pub const PIECE_BYTES: usize = 128 << 10;
/// A replica has nothing long to say.
const MAX_INPUT_BYTES: usize = 64 << 10;

/// A client that may become a replica.
#[derive(Default)]
pub struct Applicant {
    pub(super) handshake: Handshake,
    pub(super) admitted_by: Option<Arc<Replication>>,
}

#[derive(Default)]
pub struct Signals {
    pub more: Notify,
    pub dropped: Notify,
}

/// A replica that the node knows of, until this is dropped.
pub struct Feed {
    pub driver: Arc<Replication>,
    pub id: ReplicaId,
    pub handshake: Handshake,
    signals: Arc<Signals>,
}

impl Applicant {
    /// If its `SYNC` or `PSYNC` was accepted, serves it as a replica until the connection ends.
    pub async fn serve<S>(self, stream: &mut S, session: &mut Session)
    where
        S: AsyncRead + AsyncWrite + AsFd + Unpin,
    {
        let Self { handshake, admitted_by: Some(driver) } = self else { return };
        if driver.engine.settings().repl_disable_tcp_nodelay {
            // It fails on a Unix socket, which has no such delay.
            _ = SockRef::from(&*stream).set_tcp_nodelay(false);
        }
        let (id, host) = session.become_replica();
        let feed = Feed { driver, id: ReplicaId(id), handshake, signals: Arc::default() };
        feed.driver.state.lock().feeds.insert(feed.id, feed.signals.clone());
        let attached = feed
            .driver
            .update(|node, now| node.attach(feed.id, &host, feed.handshake.clone(), now));
        let Some(offer) = attached else { return };
        let (reader, mut writer) = tokio::io::split(stream);
        let ended = tokio::select! {
            () = feed.signals.dropped.notified() => Ok(()),
            ended = feed.listen(reader, session) => ended,
            ended = feed.send_all(&mut writer, offer) => ended,
        };
        if let Err(error) = ended {
            tracing::warn!("closing the replica at {}: {error}", host.escape_debug());
        }
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.driver.state.lock().feeds.remove(&self.id);
        self.driver.update(|node, _| node.detach(self.id));
    }
}

impl Feed {
    async fn send_all(
        &self,
        writer: &mut (impl AsyncWrite + Unpin),
        offer: Offer,
    ) -> io::Result<()> {
        let engine = &self.driver.engine;
        match offer {
            Offer::Continue(line) => {
                engine.count(SyncCount::Partial, 1);
                self.send(writer, line.as_bytes()).await?;
            }
            Offer::Snapshot => {
                let was_refused = matches!(self.handshake.request, Request::Resume(..));
                engine.count(SyncCount::RefusedPartial, was_refused.into());
                engine.count(SyncCount::Full, 1);
                full_sync::send(self, writer).await?;
            }
        }
        if self.handshake.is_snapshot_only {
            return writer.shutdown().await;
        }
        let mut piece = Vec::new();
        loop {
            piece.clear();
            let taken = self.driver.state.lock().node.take_stream(self.id, &mut piece, PIECE_BYTES);
            self.send(writer, &piece).await?;
            if taken < PIECE_BYTES {
                self.signals.more.notified().await;
                // The clients that are ready go first, so that one write carries all their effects.
                yield_now().await;
            }
        }
    }

    pub async fn send(
        &self,
        writer: &mut (impl AsyncWrite + Unpin),
        bytes: &[u8],
    ) -> io::Result<()> {
        self.driver.engine.count(SyncCount::BytesSent, bytes.len());
        writer.write_all(bytes).await
    }

    async fn listen(
        &self,
        mut reader: impl AsyncRead + Unpin,
        session: &mut Session,
    ) -> io::Result<()> {
        let (mut input, mut parser) = (Input::default(), RequestParser::default());
        loop {
            let read = poll_fn(|task| match session.is_killed(task.waker()) {
                true => Poll::Ready(Ok(0)),
                false => input.poll_fill(task, &mut reader),
            });
            let bytes @ 1.. = read.await.unwrap_or(0) else { return Ok(()) };
            session.note_heard(bytes);
            let scratch = Scratch::default();
            loop {
                let mut words = Vec::new();
                let parsed = parser.parse(input.unread(), &scratch, &mut words);
                let Some(used) = parsed.map_err(io::Error::other)? else { break };
                self.driver.update(|node, now| node.hear_replica(self.id, &words, now));
                input.consume(used);
            }
            if input.len() > MAX_INPUT_BYTES {
                return Err(io::Error::other("it has sent a command that is far too long"));
            }
            self.driver.engine.review_acks();
            tokio::task::coop::consume_budget().await;
        }
    }
}
