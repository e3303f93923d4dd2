//! Free ports that stay free while their server is down.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Context, Result};
use socket2::{Domain, Socket, Type};

/// A loopback port that the system hands to nobody else while this lives.
pub struct Port {
    pub address: SocketAddr,
    /// Bound, but not listening. Linux lets a server with `SO_REUSEADDR` listen beside it.
    _claim: Option<Socket>,
}

impl Port {
    pub fn reserve() -> Result<Self> {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
        socket.bind(&SocketAddr::from((Ipv4Addr::LOCALHOST, 0)).into())?;
        // Set before binding, it would let the system choose a port that another has claimed.
        socket.set_reuse_address(true)?;
        let address = socket.local_addr()?.as_socket().context("the socket has no port")?;
        Ok(Self { address, _claim: cfg!(target_os = "linux").then_some(socket) })
    }
}
