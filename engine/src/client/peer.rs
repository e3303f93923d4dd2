//! Where a client has come from.

use std::net::SocketAddr;
use std::path::Path;

/// The other end of a connection.
#[derive(Debug, Clone)]
pub struct Peer {
    pub(crate) address: String,
    pub(crate) local_address: String,
    pub(crate) fd: i32,
    /// Whether it is on this machine.
    pub(crate) is_local: bool,
    pub(crate) is_unix: bool,
    pub(crate) is_tls: bool,
}

impl Peer {
    /// A client at `address`, on the socket `fd`.
    pub fn tcp(address: SocketAddr, local_address: SocketAddr, fd: i32) -> Self {
        Self {
            address: address.to_string(),
            local_address: local_address.to_string(),
            fd,
            is_local: address.ip().to_canonical().is_loopback(),
            is_unix: false,
            is_tls: false,
        }
    }

    /// Marks it as one that is to be sent to other nodes' TLS ports.
    #[must_use]
    pub fn with_tls(self, is_tls: bool) -> Self {
        Self { is_tls, ..self }
    }

    /// A client of the Unix socket at this path, on the socket `fd`.
    pub fn unix(socket: &Path, fd: i32) -> Self {
        let address = format!("{}:0", socket.display());
        Self { local_address: address.clone(), address, fd, is_unix: true, ..Self::in_process() }
    }

    /// A caller in the same program, with no socket.
    pub fn in_process() -> Self {
        let address = "in-process:0".to_owned();
        Self {
            local_address: address.clone(),
            address,
            fd: -1,
            is_local: true,
            is_unix: false,
            is_tls: false,
        }
    }
}
