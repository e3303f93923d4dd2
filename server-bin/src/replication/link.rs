//! A replica's connection to its master: the handshake, a full sync if need be, and then the stream.

use std::future::poll_fn;
use std::io;
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use anyhow::ensure;
use engine::{Delay, MasterSession, Peer, SyncCount};
use replication::{Address, Commands, Expect, LinkId, StreamReader};
use resp_proto::Scratch;
use tokio::io::{AsyncWriteExt, ReadHalf};
use tokio::sync::mpsc;
use tokio::task::yield_now;
use tokio::time::sleep;

use super::Replication;
use super::download::download;
use crate::connection::Input;
use crate::outbound;
use crate::tls::Stream;

const MAX_LINE_BYTES: usize = 64 << 10;
/// How often a replica that is halted looks whether it can go on.
const HALT_PERIOD: Duration = Duration::from_millis(10);

type Outbox = mpsc::UnboundedReceiver<Vec<u8>>;

/// Runs until the connection fails, or the sender of `outbox` is dropped.
pub async fn run(driver: Arc<Replication>, id: LinkId, master: Address, mut outbox: Outbox) {
    let _turn = driver.link_turn.lock().await;
    let converse = async {
        let settings = driver.engine.settings();
        let stream = tokio::select! {
            stream = outbound::connect(&master.host, master.port, settings.tls_replication, &settings) => stream?,
            _ = outbox.recv() => return Ok(()),
        };
        let tcp = stream.socket();
        let peer = Peer::tcp(tcp.peer_addr()?, tcp.local_addr()?, tcp.as_raw_fd());
        let (socket, mut writer) = tokio::io::split(stream);
        let speak = async {
            while let Some(bytes) = outbox.recv().await {
                writer.write_all(&bytes).await?;
            }
            Ok(())
        };
        driver.update(|node, now| node.link_opened(id, now));
        let link = Link { driver: driver.clone(), id, socket, input: Input::default() };
        tokio::select! {
            ended = speak => ended,
            ended = link.listen(peer) => ended,
        }
    };
    if let Err(error) = converse.await {
        driver.update(|node, now| node.link_lost(id, format_args!("{error:#}"), now));
    }
}

pub struct Link {
    pub driver: Arc<Replication>,
    pub id: LinkId,
    socket: ReadHalf<Stream>,
    pub input: Input,
}

impl Link {
    async fn listen(mut self, peer: Peer) -> anyhow::Result<()> {
        let db = loop {
            let Some(end) = self.input.unread().iter().position(|&byte| byte == b'\n') else {
                ensure!(self.input.len() < MAX_LINE_BYTES, "it has sent a line without an end");
                self.fill(None).await?;
                continue;
            };
            let line = &self.input.unread()[..end];
            let expected = self.driver.update(|node, now| node.hear_master(self.id, line, now));
            self.input.consume(end + 1);
            match expected {
                Expect::Line => {}
                Expect::Stream(db) => break db,
                Expect::End => return Ok(()),
                Expect::Snapshot { framing, is_suspect } => {
                    let Some((link, db)) = download(self, framing, is_suspect).await else {
                        return Ok(());
                    };
                    self = link;
                    break db;
                }
            }
        };
        let session = self.driver.engine.connect_master(peer, db);
        self.follow(session).await
    }

    pub async fn fill(&mut self, session: Option<&mut MasterSession>) -> io::Result<()> {
        let Self { input, socket, .. } = self;
        let read = poll_fn(move |task| {
            match session.as_ref().is_some_and(|it| it.is_killed(task.waker())) {
                true => Poll::Ready(Err(io::Error::other("a client has killed the connection"))),
                false => input.poll_fill(task, socket),
            }
        });
        let bytes @ 1.. = read.await? else {
            return Err(io::Error::other("it has closed the connection"));
        };
        self.driver.engine.count(SyncCount::BytesReceived, bytes);
        self.driver.state.lock().node.note_heard(self.id, self.driver.now());
        Ok(())
    }

    async fn follow(mut self, mut session: MasterSession) -> anyhow::Result<()> {
        let (mut reader, mut is_first) = (StreamReader::default(), true);
        loop {
            let scratch = Scratch::default();
            let commands = reader.read(self.input.unread(), &scratch)?;
            while !commands.bytes.is_empty() {
                match self.apply(&mut session, &commands) {
                    Ok(true) => break,
                    Ok(false) => return Ok(()),
                    Err(Delay::Wait(wait)) => wait.await,
                    Err(Delay::Halted) => sleep(HALT_PERIOD).await,
                }
            }
            let (id, used, has_notice) = (self.id, commands.used, commands.notice.is_some());
            if let Some(notice) = commands.notice {
                self.driver.update(|node, now| node.hear_notice(id, notice, now));
            }
            self.input.consume(used);
            if (used > 0 || std::mem::take(&mut is_first))
                && self.driver.state.lock().node.is_awaited()
            {
                while let Some(wait) = session.await_aof() {
                    wait.await;
                }
                self.driver.update(|node, now| node.note_kept(id, now));
            }
            // A master that always has more must not keep the thread to itself.
            yield_now().await;
            if !has_notice {
                self.fill(Some(&mut session)).await?;
            }
        }
    }

    /// Says whether the link goes on.
    fn apply(&self, session: &mut MasterSession, commands: &Commands<'_>) -> Result<bool, Delay> {
        let (driver, id) = (&self.driver, self.id);
        let mut admitted = session.admit(commands.iter())?;
        if !driver.update(|node, _| node.accept(id, commands.bytes)) {
            return Ok(false);
        }
        let outcome = admitted.apply();
        driver.update(|node, now| match &outcome {
            Ok((db, position)) => node.applied(id, *db, position.0, now),
            Err(divergence) => node.apply_failed(divergence, now),
        });
        drop(admitted);
        session.write_aof();
        let synced = driver.engine.synced_position();
        driver.update(|node, now| {
            let has_spoken = synced.is_some_and(|synced| node.note_synced(synced.0, now));
            if commands.wants_ack && !has_spoken {
                node.acknowledge(now);
            }
        });
        Ok(outcome.is_ok())
    }
}
