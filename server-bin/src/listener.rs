//! Listening sockets, and the first moments of each connection.

use std::future::poll_fn;
use std::net::{SocketAddr, ToSocketAddrs};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;
use std::{fs, io};

use anyhow::{Context, ensure};
use engine::settings::Settings;
use engine::{Engine, Peer};
use parking_lot::Mutex;
use rustix::io::Errno;
use socket2::{Domain, SockAddr, SockRef, Socket, TcpKeepalive, Type};
use tokio::net::{TcpListener, TcpStream, UnixListener};

use crate::owned_file::OwnedFile;
use crate::{connection, tls};

/// The wait after a failed accept, which most likely ran out of descriptors.
pub const ACCEPT_RETRY: Duration = Duration::from_millis(100);

pub enum Listener {
    Tcp { sockets: Arc<TcpSockets>, is_tls: bool },
    Unix(UnixListener, PathBuf),
}

/// The listening sockets of one port at the addresses of `bind`, which `CONFIG SET` can replace.
#[derive(Default)]
pub struct TcpSockets {
    open: Mutex<Vec<TcpListener>>,
    acceptor: Mutex<Option<Waker>>,
}

impl TcpSockets {
    /// Closes the present sockets first, since the new ones may need the same port.
    pub fn replace(&self, settings: &Settings, port: u16) -> anyhow::Result<()> {
        self.open.lock().clear();
        let mut opened = Vec::new();
        for address in settings.bind.iter().filter(|_| port != 0) {
            let host = address.host();
            match bind_tcp(host, port, settings) {
                Ok(listener) => opened.push(listener),
                Err(error) if is_unavailable(&error, address.is_optional()) => {
                    tracing::info!("not listening on {host:?}: {error}");
                }
                Err(error) => {
                    return Err(error).context(format!("cannot listen on {host:?}, port {port}"));
                }
            }
        }
        *self.open.lock() = opened;
        self.acceptor.lock().take().into_iter().for_each(Waker::wake);
        Ok(())
    }

    pub async fn accept(&self) -> io::Result<(TcpStream, SocketAddr)> {
        poll_fn(|task| {
            *self.acceptor.lock() = Some(task.waker().clone());
            let mut open = self.open.lock();
            for index in 0..open.len() {
                if let Poll::Ready(accepted) = open[index].poll_accept(task) {
                    // A busy address must not starve the others.
                    open.rotate_left(index + 1);
                    return Poll::Ready(accepted);
                }
            }
            Poll::Pending
        })
        .await
    }
}

/// The sockets of `port` and of `tls-port`.
#[derive(Default)]
pub struct ClientPorts {
    plain: Arc<TcpSockets>,
    tls: Arc<TcpSockets>,
}

impl ClientPorts {
    pub fn replace(&self, settings: &Settings) -> anyhow::Result<()> {
        ensure!(
            settings.tls_port == 0 || settings.tls_port != settings.port,
            "port and tls-port are the same; to serve only TLS, write 'port 0'"
        );
        // The two may be changing places.
        self.tls.open.lock().clear();
        self.plain.replace(settings, settings.port)?;
        self.tls.replace(settings, settings.tls_port)
    }
}

/// Opens every socket that the settings ask for. Gives the file of the Unix socket too.
pub fn bind_all(
    settings: &Settings,
    tcp: &ClientPorts,
    is_needed: bool,
) -> anyhow::Result<(Vec<Listener>, Option<OwnedFile>)> {
    tcp.replace(settings)?;
    let kinds = [(&tcp.plain, false), (&tcp.tls, true)];
    let listeners =
        kinds.map(|(sockets, is_tls)| Listener::Tcp { sockets: sockets.clone(), is_tls });
    let (mut listeners, mut socket_file) = (Vec::from(listeners), None);
    if let Some(path) = &settings.unixsocket {
        let (listener, file) =
            bind_unix(path, settings).with_context(|| format!("cannot listen on {path:?}"))?;
        listeners.push(Listener::Unix(listener, path.clone()));
        socket_file = Some(file);
    }
    ensure!(
        !is_needed
            || socket_file.is_some()
            || kinds.iter().any(|(it, _)| !it.open.lock().is_empty()),
        "there is nowhere to listen: check port, tls-port, bind and unixsocket"
    );
    Ok((listeners, socket_file))
}

/// Whether the machine lacks the address's whole family, or just an address that may be missing.
fn is_unavailable(error: &io::Error, is_optional: bool) -> bool {
    match Errno::from_io_error(error) {
        Some(Errno::AFNOSUPPORT | Errno::PROTONOSUPPORT) => true,
        errno => is_optional && errno == Some(Errno::ADDRNOTAVAIL),
    }
}

fn bind_tcp(host: &str, port: u16, settings: &Settings) -> io::Result<TcpListener> {
    // As in Redis, a host name stands for its IPv4 address.
    let address = (host, port).to_socket_addrs()?.min_by_key(SocketAddr::is_ipv6);
    let address = address.ok_or(io::ErrorKind::NotFound)?;
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if address.is_ipv6() {
        socket.set_only_v6(true)?;
    }
    if settings.socket_mark_id != 0 {
        mark(&socket, settings.socket_mark_id).map_err(|error| {
            io::Error::other(format!("socket-mark-id needs Linux and CAP_NET_ADMIN: {error}"))
        })?;
    }
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(settings.tcp_backlog)?;
    tracing::info!("listening on {address}");
    TcpListener::from_std(socket.into())
}

#[cfg(target_os = "linux")]
fn mark(socket: &Socket, id: u32) -> io::Result<()> {
    socket.set_mark(id)
}

#[cfg(not(target_os = "linux"))]
fn mark(_: &Socket, _: u32) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

fn bind_unix(path: &Path, settings: &Settings) -> io::Result<(UnixListener, OwnedFile)> {
    // A crash leaves the socket behind. Any other file, or a socket in use, is not ours to remove.
    let is_socket = fs::symlink_metadata(path).is_ok_and(|file| file.file_type().is_socket());
    let is_refused = |error: io::Error| error.kind() == io::ErrorKind::ConnectionRefused;
    if is_socket && std::os::unix::net::UnixStream::connect(path).is_err_and(is_refused) {
        fs::remove_file(path)?;
    }
    let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
    socket.set_nonblocking(true)?;
    socket.bind(&SockAddr::unix(path)?)?;
    let file = OwnedFile(path.to_owned());
    // Nobody can connect before `listen`, so the permissions are never too wide.
    if settings.unixsocketperm.0 != 0 {
        fs::set_permissions(path, fs::Permissions::from_mode(settings.unixsocketperm.0))?;
    }
    socket.listen(settings.tcp_backlog)?;
    tracing::info!("listening on {path:?}");
    Ok((UnixListener::from_std(socket.into())?, file))
}

impl Listener {
    /// Gives each new connection a task of its own, for ever.
    pub async fn serve(self, engine: Arc<Engine>) {
        loop {
            if let Err(error) = self.accept(&engine).await {
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(ACCEPT_RETRY).await;
            }
        }
    }

    async fn accept(&self, engine: &Arc<Engine>) -> io::Result<()> {
        match self {
            Self::Tcp { sockets, is_tls } => {
                let (stream, address) = sockets.accept().await?;
                let settings = engine.settings();
                let tuned = tune(&SockRef::from(&stream), settings.tcp_keepalive);
                match tuned.and_then(|()| stream.local_addr()) {
                    Ok(local) => {
                        let peer = Peer::tcp(address, local, stream.as_raw_fd());
                        let admitted = engine.connect(peer.with_tls(*is_tls));
                        match is_tls {
                            true => tokio::spawn(tls::serve_client(stream, admitted, settings)),
                            false => tokio::spawn(connection::serve(stream, admitted)),
                        };
                    }
                    Err(error) => tracing::debug!("lost the connection from {address}: {error}"),
                }
            }
            Self::Unix(listener, path) => {
                let (stream, _) = listener.accept().await?;
                let admitted = engine.connect(Peer::unix(path, stream.as_raw_fd()));
                tokio::spawn(connection::serve(stream, admitted));
            }
        }
        Ok(())
    }
}

pub fn tune(socket: &Socket, keepalive_seconds: u32) -> io::Result<()> {
    /// Linux refuses a longer time.
    const MAX_KEEPALIVE_SECONDS: u32 = 32_767;

    socket.set_tcp_nodelay(true)?;
    if keepalive_seconds == 0 {
        return Ok(());
    }
    // Three probes over a second period of silence, so a dead peer goes after two periods.
    let idle = Duration::from_secs(keepalive_seconds.min(MAX_KEEPALIVE_SECONDS).into());
    let interval = (idle / 3).max(Duration::from_secs(1));
    socket.set_tcp_keepalive(
        &TcpKeepalive::new().with_time(idle).with_interval(interval).with_retries(3),
    )
}
