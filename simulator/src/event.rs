//! What happens to a node.

use crate::{NodeId, Socket};

/// Something for a node to handle. `M` is a message and `T` names a timer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event<M, T> {
    /// Its process starts. Every node begins with this, on an empty disk.
    Started(Disk),
    /// Its process is gone, with its sockets and timers. Forget what it held in memory.
    Crashed,
    /// A timer is due.
    Timer(T),
    /// Another node has connected to it.
    Accepted {
        /// Its end of the new connection.
        socket: Socket,
        /// Who connected.
        from: NodeId,
    },
    /// A connection that it asked for is open.
    Connected(Socket),
    /// A connection that it asked for will never open.
    Refused(Socket),
    /// The next message of a connection.
    Received(Socket, M),
    /// The far end has closed a connection, or it was reset.
    Closed(Socket),
}

/// What a starting node finds of its files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disk {
    /// All that it wrote: only the process ended.
    Intact,
    /// What it synced, and perhaps more: the machine lost power.
    Synced,
    /// Nothing.
    Empty,
}

impl<M, T> Event<M, T> {
    pub(crate) fn socket(&self) -> Option<Socket> {
        match *self {
            Self::Started(_) | Self::Crashed | Self::Timer(_) => None,
            Self::Accepted { socket, .. }
            | Self::Connected(socket)
            | Self::Refused(socket)
            | Self::Received(socket, _)
            | Self::Closed(socket) => Some(socket),
        }
    }

    /// Whether it tells the caller about the process, rather than being seen by the process.
    pub(crate) fn is_life_cycle(&self) -> bool {
        matches!(self, Self::Started(_) | Self::Crashed)
    }
}
