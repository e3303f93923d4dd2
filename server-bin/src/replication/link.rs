//! A replica's connection to its master: the handshake, a full sync if need be, and then the stream.

use std::future::poll_fn;
use std::io::{self, BufRead, Read};
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use engine::{Delay, MasterSession, Peer, SyncCount};
use replication::{Address, Bookmark, Commands, Expect, Framing, LinkId, StreamReader};
use resp_proto::Scratch;
use tokio::io::{AsyncWriteExt, ReadHalf};
use tokio::sync::{mpsc, oneshot};
use tokio::task::yield_now;
use tokio::time::sleep;

use super::{Replication, blocking};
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

struct Link {
    driver: Arc<Replication>,
    id: LinkId,
    socket: ReadHalf<Stream>,
    input: Input,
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
                    let (alive, _until_dropped) = oneshot::channel();
                    let download = Download { link: self, alive, has_broken: false };
                    let Some((link, db)) =
                        blocking(move || download.run(framing, is_suspect)).await
                    else {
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

    async fn fill(&mut self, session: Option<&mut MasterSession>) -> io::Result<()> {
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

/// A link, as the threads that load a snapshot read it.
struct Download {
    link: Link,
    /// It closes when the link's task ends.
    alive: oneshot::Sender<()>,
    /// The connection failed, which says nothing against the snapshot.
    has_broken: bool,
}

impl Download {
    /// Gives the link back, with the database that the stream has selected, unless it is over.
    fn run(mut self, framing: Framing, is_suspect: bool) -> Option<(Link, u32)> {
        let outcome = self.load(framing, is_suspect);
        let Self { link, has_broken, .. } = self;
        match outcome {
            Ok(db) => return db.map(|db| (link, db)),
            Err(error) => link.driver.update(|node, now| match has_broken {
                true => node.link_lost(link.id, format_args!("{error:#}"), now),
                false => node.sync_failed(link.id, format_args!("{error:#}"), now),
            }),
        }
        None
    }

    fn load(&mut self, framing: Framing, is_suspect: bool) -> anyhow::Result<Option<u32>> {
        let (driver, id) = (self.link.driver.clone(), self.link.id);
        let engine = &driver.engine;
        let loaded = engine.read_snapshot(&mut *self).context("its snapshot cannot be loaded")?;
        let mut trailer = vec![0; framing.trailer().len()];
        self.read_exact(&mut trailer)?;
        if !framing.is_whole(loaded.bytes, &trailer) {
            bail!("its snapshot does not end where it was said to");
        }
        driver.update(|node, now| node.snapshot_arrived(id, now));

        let saved = if is_suspect { engine.save_aside_if_shrinking(&loaded) } else { Ok(None) };
        let saved = saved.context(
            "it has lost most of its keys, and this replica's cannot be saved aside; to follow it \
             anyway, send REPLICAOF NO ONE and then REPLICAOF again",
        )?;
        if let Some(path) = saved {
            tracing::warn!(
                "the master has lost most of its keys, so this replica's are saved in {path:?}"
            );
        }
        let db = Bookmark::selected_db(&loaded.aux).unwrap_or(0);
        ensure!((db as usize) < engine.settings().databases, "it uses database {db}");
        Ok(engine.alone(|cx| {
            driver.change(cx, |node, _| node.snapshot_accepted(id, db)).then_some(())?;
            let replaced = cx.replace_data(loaded);
            driver.update(|node, now| match &replaced {
                Ok(()) => node.applied(id, db, 0, now),
                Err(error) => node.apply_failed(error, now),
            });
            replaced.ok().map(|()| db)
        }))
    }
}

impl BufRead for Download {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.link.input.unread().is_empty() {
            let runtime = self.link.driver.runtime.clone();
            let filled = runtime.block_on(async {
                tokio::select! {
                    filled = self.link.fill(None) => filled,
                    () = self.alive.closed() => Err(io::ErrorKind::NotConnected.into()),
                }
            });
            filled.inspect_err(|_| self.has_broken = true)?;
        }
        Ok(self.link.input.unread())
    }

    fn consume(&mut self, bytes: usize) {
        self.link.input.consume(bytes);
    }
}

impl Read for Download {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?.read(out).inspect(|&bytes| self.consume(bytes))
    }
}
