//! Every connection that the server opens: to its master, on the bus, as a Sentinel, for `MIGRATE`.

use std::io::{self, Read, Write};
use std::net::{self, SocketAddr, ToSocketAddrs};
use std::time::Duration;

use engine::settings::Settings;
use rustls::{ClientConnection, StreamOwned};
use socket2::{Domain, SockRef, Socket, Type};
use tokio::net::{TcpSocket, TcpStream, lookup_host};

use crate::listener::tune;
use crate::tls::{self, Stream};

/// Tries each address of `host` in turn. The caller limits the time.
pub async fn connect(
    host: &str,
    port: u16,
    is_tls: bool,
    settings: &Settings,
) -> io::Result<Stream> {
    let socket = connect_tcp(host, port, settings).await?;
    if is_tls { tls::connect(socket, settings).await } else { Ok(Box::new(socket)) }
}

async fn connect_tcp(host: &str, port: u16, settings: &Settings) -> io::Result<TcpStream> {
    let attempt = async |address| {
        let socket = socket_for(address, settings)?;
        socket.set_nonblocking(true)?;
        let stream = TcpSocket::from_std_stream(socket.into()).connect(address).await?;
        refuse_itself(&SockRef::from(&stream))?;
        Ok(stream)
    };
    let mut outcome = Err(io::ErrorKind::AddrNotAvailable.into());
    for address in ipv4_first(lookup_host((host, port)).await?) {
        outcome = attempt(address).await;
        if outcome.is_ok() {
            break;
        }
    }
    outcome
}

fn ipv4_first(addresses: impl Iterator<Item = SocketAddr>) -> Vec<SocketAddr> {
    let mut addresses = Vec::from_iter(addresses);
    addresses.sort_by_key(SocketAddr::is_ipv6);
    addresses
}

fn socket_for(address: SocketAddr, settings: &Settings) -> io::Result<Socket> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    tune(&socket, settings.tcp_keepalive)?;
    if let Some(source) = &settings.bind_source_addr
        && let Err(error) = bind_source(&socket, source, address)
    {
        // Like Redis, it leaves the choice to the system then.
        tracing::debug!("cannot connect to {address} from {source:?}: {error}");
    }
    Ok(socket)
}

fn bind_source(socket: &Socket, source: &str, target: SocketAddr) -> io::Result<()> {
    let found = (source, 0).to_socket_addrs()?.find(|it| it.is_ipv6() == target.is_ipv6());
    socket.bind(&found.ok_or(io::ErrorKind::AddrNotAvailable)?.into())
}

/// Retrying a free port of this machine ends, once in a while, with a socket that meets itself. It
/// would keep the port's server from listening there again.
fn refuse_itself(socket: &Socket) -> io::Result<()> {
    if socket.local_addr()? != socket.peer_addr()? {
        return Ok(());
    }
    socket.set_linger(Some(Duration::ZERO))?;
    Err(io::ErrorKind::ConnectionRefused.into())
}

/// A connection for `MIGRATE`, which may have to wait on a worker's thread, where no runtime can.
pub enum Blocking {
    Plain(net::TcpStream),
    Tls(Box<StreamOwned<ClientConnection, net::TcpStream>>),
}

impl Blocking {
    /// Like [`connect`], with a limit for each step. As in Redis, `tls-cluster` encrypts it.
    pub fn connect(
        host: &str,
        port: u16,
        timeout: Duration,
        settings: &Settings,
    ) -> io::Result<Self> {
        let attempt = |address: SocketAddr| {
            let socket = socket_for(address, settings)?;
            socket.connect_timeout(&address.into(), timeout)?;
            refuse_itself(&socket).map(|()| socket)
        };
        let addresses = ipv4_first((host, port).to_socket_addrs()?).into_iter();
        let none = Err(io::ErrorKind::AddrNotAvailable.into());
        let socket = addresses.fold(none, |outcome, address| outcome.or_else(|_| attempt(address)));
        let socket = net::TcpStream::from(socket?);
        if !settings.tls_cluster {
            return Ok(Self::Plain(socket));
        }
        limit_time(&socket, timeout)?;
        Ok(Self::Tls(tls::connect_blocking(socket, settings)?.into()))
    }

    fn writer(&mut self) -> &mut dyn Write {
        match self {
            Self::Plain(socket) => socket,
            Self::Tls(stream) => stream,
        }
    }
}

fn limit_time(socket: &net::TcpStream, timeout: Duration) -> io::Result<()> {
    socket.set_read_timeout(Some(timeout))?;
    socket.set_write_timeout(Some(timeout))
}

impl engine::Stream for Blocking {
    fn set_timeout(&self, timeout: Duration) -> io::Result<()> {
        match self {
            Self::Plain(socket) => limit_time(socket, timeout),
            Self::Tls(stream) => limit_time(&stream.sock, timeout),
        }
    }
}

impl Read for Blocking {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Plain(socket) => socket.read(buffer),
            Self::Tls(stream) => stream.read(buffer),
        }
    }
}

impl Write for Blocking {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer().flush()
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::net::TcpListener;

    use super::*;

    #[tokio::test]
    async fn connections_come_from_the_source_address_if_it_can_be_used() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        for (source, seen) in [("127.0.0.7", "127.0.0.7"), ("::1", "127.0.0.1")] {
            let mut settings = Settings::default();
            settings.bind_source_addr = Some(source.into());
            let stream = connect_tcp("127.0.0.1", port, &settings).await.unwrap();
            assert!(SockRef::from(&stream).keepalive().unwrap() && stream.nodelay().unwrap());
            Blocking::connect("127.0.0.1", port, Duration::from_secs(60), &settings).unwrap();
            for _ in 0..2 {
                assert_eq!(listener.accept().unwrap().1.ip().to_string(), seen);
            }
        }
    }

    #[test]
    fn a_socket_that_meets_itself_is_refused_and_frees_its_port() {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
        socket.bind(&SocketAddr::from(([127, 0, 0, 9], 0)).into()).unwrap();
        let address = socket.local_addr().unwrap();
        socket.connect(&address).unwrap();
        assert_eq!(refuse_itself(&socket).unwrap_err().kind(), io::ErrorKind::ConnectionRefused);
        drop(socket);
        TcpListener::bind(address.as_socket().unwrap()).unwrap();
    }
}
