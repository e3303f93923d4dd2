//! The start of each encrypted connection.
//!
//! A signature takes up to milliseconds, so a handshake computes on the runtime's blocking threads,
//! and holds none of them while it waits for the peer.

use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use engine::settings::{CertificateUser, Settings};
use engine::{Refusal, Session};
use parking_lot::Mutex;
use rustls::pki_types::UnixTime;
use rustls::{CertificateError, ClientConnection, Error, InvalidMessage, StreamOwned};
use tokio::net::TcpStream;
use tokio::sync::{Notify, Semaphore};
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tokio_rustls::{TlsAcceptor, TlsConnector};

use super::Context;
use super::certificate::Certificate;
use super::stream::{Encrypted, ReadAhead, Stream};
use crate::connection;

const TIME_LIMIT: Duration = Duration::from_secs(10);
/// How many clients that are turned away may be shaking hands, only to be told why.
const MAX_REFUSALS: usize = 8;
/// Links retry many times a second.
const WARNING_PERIOD: Duration = Duration::from_secs(1);

/// What the handshakes of one context share.
pub struct Shared {
    /// Turns to compute. Servers have their own, so that a crowd of clients causes no failover.
    client_turns: Semaphore,
    server_turns: Semaphore,
    refusals: Semaphore,
    warned_at: Mutex<Option<Instant>>,
}

impl Shared {
    pub fn new(threads: usize) -> Self {
        let turns = threads.min(64);
        Self {
            client_turns: Semaphore::new(turns),
            server_turns: Semaphore::new(turns),
            refusals: Semaphore::new(MAX_REFUSALS),
            warned_at: Mutex::default(),
        }
    }

    /// Logs a failure, and gives it in plain words.
    fn explain(&self, peer: SocketAddr, error: io::Error) -> io::Error {
        let cause = error.get_ref().and_then(|cause| cause.downcast_ref::<Error>());
        let words = cause.map_or_else(|| error.to_string(), in_plain_words);
        // Without a cause in TLS it is most likely a probe of the port.
        let (mut warned_at, text) =
            (self.warned_at.lock(), format!("TLS with {peer} failed: {words}"));
        if cause.is_some() && warned_at.is_none_or(|at| at.elapsed() >= WARNING_PERIOD) {
            *warned_at = Some(Instant::now());
            tracing::warn!("{text}");
        } else {
            tracing::debug!("{text}");
        }
        io::Error::new(error.kind(), text)
    }

    async fn finish<T: Send + 'static>(
        &self,
        peer: SocketAddr,
        turns: &Semaphore,
        handshake: impl Future<Output = io::Result<T>> + Send + 'static,
    ) -> io::Result<T> {
        let outcome = timeout(TIME_LIMIT, compute_aside(turns, Box::pin(handshake))).await;
        outcome.unwrap_or_else(|late| Err(late.into())).map_err(|error| self.explain(peer, error))
    }
}

fn in_plain_words(error: &Error) -> String {
    match error {
        Error::InvalidCertificate(CertificateError::Other(fault)) => fault.to_string(),
        Error::InvalidCertificate(CertificateError::UnknownIssuer) => {
            "its certificate is from no valid authority in tls-ca-cert-file or tls-ca-cert-dir"
                .into()
        }
        Error::NoCertificatesPresented => "it has shown no certificate".into(),
        Error::InvalidMessage(InvalidMessage::InvalidContentType) => "it does not speak TLS".into(),
        Error::PeerIncompatible(why) => {
            format!("it shares no version, cipher or kind of key with this server ({why:?})")
        }
        Error::AlertReceived(alert) => format!("it has refused this server ({alert:?})"),
        other => other.to_string(),
    }
}

async fn compute_aside<T: Send + 'static>(
    turns: &Semaphore,
    mut work: Pin<Box<dyn Future<Output = io::Result<T>> + Send>>,
) -> io::Result<T> {
    struct Readiness(Notify);
    impl Wake for Readiness {
        fn wake(self: Arc<Self>) {
            self.0.notify_one();
        }
    }

    let readiness = Arc::new(Readiness(Notify::new()));
    loop {
        let (waker, turn) = (Waker::from(readiness.clone()), turns.acquire().await);
        let step = move || (work.as_mut().poll(&mut task::Context::from_waker(&waker)), work);
        match spawn_blocking(step).await? {
            (Poll::Ready(outcome), _) => return outcome,
            (Poll::Pending, rest) => work = rest,
        }
        drop(turn);
        readiness.0.notified().await;
    }
}

/// Like [`connection::serve`]. The client is admitted first, so its handshake counts towards
/// `maxclients`.
pub async fn serve_client(
    socket: TcpStream,
    mut admitted: Result<Session, Refusal>,
    settings: Arc<Settings>,
) {
    // Boxed, so that the task does not keep the room that this takes.
    if let Some(stream) = Box::pin(accept_client(socket, admitted.as_mut().ok(), settings)).await {
        connection::serve(stream, admitted).await;
    }
}

async fn accept_client(
    socket: TcpStream,
    session: Option<&mut Session>,
    settings: Arc<Settings>,
) -> Option<Encrypted> {
    let (context, peer) = (Context::of(&settings).ok()?, socket.peer_addr().ok()?);
    let (shared, handshake) = (&context.handshakes, accept(socket, context.for_clients.clone()));
    let handshake = shared.finish(peer, &shared.client_turns, handshake);
    let Some(session) = session else {
        let _place = shared.refusals.try_acquire().ok()?;
        return handshake.await.ok();
    };
    let killed = poll_fn(|task| match session.is_killed(task.waker()) {
        true => Poll::Ready(()),
        false => Poll::Pending,
    });
    let stream = tokio::select! {
        stream = handshake => stream.ok()?,
        () = killed => return None,
    };
    if let Some(certificate) = stream.peer_certificate() {
        let certificate = Certificate::parse(certificate).ok()?;
        // A session can be resumed again and again, with no other check.
        certificate.check_dates(UnixTime::now()).ok()?;
        if settings.tls_auth_clients_user == CertificateUser::CommonName
            && let Some(name) = certificate.common_name()
        {
            session.log_in_by_certificate(&name);
        }
    }
    Some(stream)
}

async fn accept(socket: TcpStream, config: Arc<rustls::ServerConfig>) -> io::Result<Encrypted> {
    TlsAcceptor::from(config).accept(ReadAhead::new(socket)).await.map(Encrypted::new)
}

/// Answers another node on the bus.
pub async fn accept_node(socket: TcpStream, settings: Arc<Settings>) -> io::Result<Stream> {
    if !settings.tls_cluster {
        return Ok(Box::new(socket));
    }
    let (context, peer) = (Context::of(&settings)?, socket.peer_addr()?);
    let (shared, handshake) = (&context.handshakes, accept(socket, context.for_nodes.clone()));
    Ok(Box::new(shared.finish(peer, &shared.server_turns, handshake).await?))
}

/// Given only an address, it sends no server name, and neither does Redis.
pub async fn connect(socket: TcpStream, settings: &Settings) -> io::Result<Stream> {
    let (context, peer) = (Context::of(settings)?, socket.peer_addr()?);
    let (shared, connector) = (&context.handshakes, TlsConnector::from(context.outgoing.clone()));
    let handshake = async move {
        connector.connect(peer.ip().into(), ReadAhead::new(socket)).await.map(Encrypted::new)
    };
    Ok(Box::new(shared.finish(peer, &shared.server_turns, handshake).await?))
}

/// Like [`connect`], within the socket's own time limits. What is written must be flushed.
pub fn connect_blocking(
    mut socket: std::net::TcpStream,
    settings: &Settings,
) -> io::Result<StreamOwned<ClientConnection, std::net::TcpStream>> {
    let (context, peer) = (Context::of(settings)?, socket.peer_addr()?);
    let session = ClientConnection::new(context.outgoing.clone(), peer.ip().into());
    let mut session = session.map_err(io::Error::other)?;
    while session.is_handshaking() {
        session
            .complete_io(&mut socket)
            .map_err(|error| context.handshakes.explain(peer, error))?;
    }
    Ok(StreamOwned::new(session, socket))
}
