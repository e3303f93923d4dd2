//! A server inside another program. One thread, `cinnabar`, starts it, waits, and takes it down, so
//! none of that depends on the caller's thread or runtime.

mod client;
mod setup;

use std::net::SocketAddr;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Context, ensure};
use client::Sessions;
pub use client::{CallError, Client};
use setup::Prepared;
pub use setup::Setup;
use tokio::sync::oneshot;

use crate::server::Running;
use crate::threads::{self, block_on};

/// How long stopping waits for what cannot be broken off, such as a `MIGRATE` to a silent server.
const RELEASE_PATIENCE: Duration = Duration::from_secs(60);

/// Why a server did not start, or did not stop cleanly.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl From<anyhow::Error> for Error {
    fn from(error: anyhow::Error) -> Self {
        Self(format!("{error:#}"))
    }
}

type Outcome = Result<(), Error>;

/// A server that runs on threads of its own inside this program. Dropping it [stops](Self::stop) it.
///
/// It leaves alone the working directory, signals, limits, the allocator and the `tracing`
/// subscriber, to which it sends its log.
#[must_use = "dropping a server stops it"]
pub struct Server {
    address: Option<SocketAddr>,
    sessions: Arc<Sessions>,
    /// Dropping it asks the server to stop.
    keep_on: Option<oneshot::Sender<()>>,
    ended: oneshot::Receiver<Outcome>,
    thread: Option<JoinHandle<()>>,
}

impl Server {
    /// Starts a server, and returns once its data is loaded. `setup` is lines of a `redis.conf`, or
    /// a [`Setup`].
    ///
    /// Unless they say otherwise, it has two threads and a free port of 127.0.0.1. It keeps its data
    /// only if they name a `dir`, and then as the program does: with the AOF on.
    pub fn start(setup: impl Into<Setup>) -> Result<Self, Error> {
        block_on(Self::start_async(setup))
    }

    /// Like [`Self::start`], without blocking the thread. Any executor will do.
    pub fn start_async<S: Into<Setup>>(
        setup: S,
    ) -> impl Future<Output = Result<Self, Error>> + Send + use<S> {
        let setup = setup.into();
        async move {
            let (sessions, (ready, when_ready)) = (Arc::<Sessions>::default(), oneshot::channel());
            let ((keep_on, stop), (end, ended)) = (oneshot::channel(), oneshot::channel());
            let its_sessions = sessions.clone();
            let life =
                move || _ = end.send(live(setup, &its_sessions, ready, stop).map_err(Error::from));
            let thread = engine::spawn_thread("cinnabar", life).context("cannot start a thread")?;
            let mut this = Self {
                address: None,
                sessions,
                keep_on: Some(keep_on),
                ended,
                thread: Some(thread),
            };
            match when_ready.await {
                Ok(address) => this.address = address,
                Err(_) => this.end().await?,
            }
            Ok(this)
        }
    }

    /// Where it listened at the start: its `port`, at the first address of `bind`.
    ///
    /// # Panics
    /// If it was given `port 0`.
    #[track_caller]
    pub fn address(&self) -> SocketAddr {
        self.address.expect("a server with `port 0` has no TCP address")
    }

    /// The port of [`Self::address`].
    #[track_caller]
    pub fn port(&self) -> u16 {
        self.address().port()
    }

    /// [`Self::address`] as clients take it: `redis://127.0.0.1:PORT`.
    #[track_caller]
    pub fn url(&self) -> String {
        format!("redis://{}", self.address())
    }

    /// A new client that needs no socket.
    pub fn client(&self) -> Result<Client, CallError> {
        self.sessions.connect()
    }

    /// Saves as `SHUTDOWN` does, closes every client, and returns once the server's threads, sockets,
    /// file locks and memory are gone. It stops even if saving fails, and then says so.
    pub fn stop(self) -> Result<(), Error> {
        block_on(self.stop_async())
    }

    /// Like [`Self::stop`], without blocking the thread.
    pub async fn stop_async(mut self) -> Result<(), Error> {
        self.end().await
    }

    async fn end(&mut self) -> Outcome {
        self.keep_on = None;
        (&mut self.ended).await.expect("the thread reports before it ends, or else aborts")
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.keep_on = None;
        if let Some(thread) = self.thread.take() {
            _ = thread.join();
        }
        if let Ok(Err(error)) = self.ended.try_recv() {
            tracing::error!("the server did not stop cleanly: {error}");
        }
    }
}

impl std::fmt::Debug for Server {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Server").field("address", &self.address).finish_non_exhaustive()
    }
}

/// The whole life of a server. It ends without a word on `ready` only with an error.
fn live(
    setup: Setup,
    sessions: &Sessions,
    ready: oneshot::Sender<Option<SocketAddr>>,
    stop: oneshot::Receiver<()>,
) -> anyhow::Result<()> {
    let Prepared { config, owner, address, reservations } = setup.prepare()?;
    let runtime = threads::workers(config.settings.threads).build();
    let runtime = runtime.context("cannot start the worker threads")?;
    let mut server = {
        let _among_the_workers = runtime.enter();
        Running::start(config, owner.clone())?
    };
    drop(reservations);
    let engine = server.engine.clone();
    let served = runtime.block_on(async {
        server.load().await?;
        sessions.open(engine.clone());
        _ = ready.send(address);
        anyhow::Ok(tokio::select! {
            biased;
            () = server.host.shutdown.notified() => false,
            _ = stop => true,
        })
    });
    let saved = served.and_then(|must_save| {
        tracing::info!("stopping");
        must_save.then(|| engine.shut_down_regardless()).transpose()?;
        Ok(())
    });

    drop(server);
    sessions.close();
    drop(runtime);
    let is_released = engine.release(RELEASE_PATIENCE);
    saved?;
    ensure!(!owner.has_given_up(), "the server has stopped by itself; its log says why");
    ensure!(is_released, "one of the server's threads is still busy, and holds its memory");
    Ok(())
}
