//! Which node of a cluster serves each slot: a plain table, which the host replaces.
//!
//! `exec/redirect.rs` holds commands to it, and `exec/slots.rs` has the calls of the host.
//!
//! ```
//! use engine::{Engine, Peer, Route, Routing, settings::Settings};
//! use resp_proto::{Frame, key_slot};
//!
//! let mut settings = Settings::default();
//! settings.cluster_enabled = true;
//! let engine = Engine::new(settings);
//!
//! let mut routing = Routing { is_down: false, ..Routing::default() };
//! routing.addresses.push("10.0.0.7:6379".into());
//! routing.slots.fill(Route::Mine);
//! routing.slots[usize::from(key_slot(b"foo"))] = Route::At(0);
//! engine.alone(|cx| cx.set_routing(routing));
//!
//! let reply = engine.connect(Peer::in_process())?.call(&["GET", "foo"]);
//! assert_eq!(reply, Some(Frame::Error("MOVED 12182 10.0.0.7:6379".into())));
//! # Ok::<(), engine::Refusal>(())
//! ```

#[cfg(test)]
mod tests;

use resp_proto::SLOTS;

use crate::client::Client;
use crate::{CmdError, Peer};

/// What this node does with one slot. Each number is a place in [`Routing::addresses`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Route {
    /// No node has it.
    Unassigned,
    /// It is this node's.
    Mine,
    /// It is this node's, and its keys are moving to that one.
    MigratingTo(u16),
    /// It is that node's, and its keys are moving here.
    Importing(u16),
    /// It is that node's, of which this is a replica.
    MyMasters(u16),
    /// It is that node's.
    At(u16),
}

/// A node as redirections name it, by `cluster-preferred-endpoint-type`: `host:port` or `:port`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Endpoint {
    /// For most clients.
    pub plain: String,
    /// For clients that use TLS.
    pub tls: String,
}

impl From<&str> for Endpoint {
    /// The same for all clients.
    fn from(address: &str) -> Self {
        Self { plain: address.into(), tls: address.into() }
    }
}

/// All that commands need to know of the cluster. By default it is down and has no slots.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Routing {
    /// The route of each slot.
    pub slots: Box<[Route; SLOTS]>,
    /// The other nodes.
    pub addresses: Vec<Endpoint>,
    /// Commands on keys get `CLUSTERDOWN`.
    pub is_down: bool,
    /// Reads are served even then.
    pub allows_reads_when_down: bool,
    /// So are shard channels.
    pub allows_shard_channels_when_down: bool,
}

impl Default for Routing {
    fn default() -> Self {
        Self {
            slots: Box::new([Route::Unassigned; SLOTS]),
            addresses: Vec::new(),
            is_down: true,
            allows_reads_when_down: false,
            allows_shard_channels_when_down: true,
        }
    }
}

/// A table that is in force.
pub(crate) struct Routes {
    pub table: Routing,
    /// A bit for each slot that is simply served. Unlike the table, these stay in the nearest cache.
    settled: [u64; SLOTS / 64],
}

impl Routes {
    #[inline(always)]
    pub fn is_settled(&self, slot: u16) -> bool {
        self.settled[usize::from(slot / 64)] >> (slot % 64) & 1 != 0
    }
}

impl From<Routing> for Routes {
    fn from(table: Routing) -> Self {
        let mut settled = [0; _];
        for (slot, route) in table.slots.iter().enumerate() {
            settled[slot / 64] |= u64::from(*route == Route::Mine && !table.is_down) << (slot % 64);
        }
        Self { table, settled }
    }
}

/// Which nodes a message is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChannelKind {
    /// All of them: `PUBLISH`.
    Plain,
    /// The master of the channel's slot, and its replicas: `SPUBLISH`.
    Shard,
}

/// What is left of a client's `ASKING`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Asking {
    #[default]
    No,
    /// It is the running command.
    Given,
    /// It holds for the running command or transaction.
    InForce,
}

impl Client {
    /// Moves on past a command.
    pub fn advance_asking(&mut self) {
        let goes_on = self.activity.asking == Asking::Given || self.transaction.is_open;
        self.activity.asking = if goes_on { Asking::InForce } else { Asking::No };
    }
}

/// Why a command is not served here.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Redirection {
    Moved {
        slot: u16,
        node: u16,
    },
    Ask {
        slot: u16,
        node: u16,
    },
    CrossSlot,
    /// Some of its keys have moved, and some have not.
    Unstable,
    /// Its keys may have moved, or this node may not have all its data yet.
    Unready,
    Unassigned,
    Down,
    DownForWrites,
}

impl Redirection {
    /// What a client is told.
    #[cold]
    pub fn error(self, routing: &Routing, peer: &Peer) -> CmdError {
        let to = |code, slot, node: u16| {
            let Endpoint { plain, tls } = &routing.addresses[usize::from(node)];
            format!("{code} {slot} {}", if peer.is_tls { tls } else { plain }).into()
        };
        CmdError::new(match self {
            Self::Moved { slot, node } => return to("MOVED", slot, node),
            Self::Ask { slot, node } => return to("ASK", slot, node),
            Self::CrossSlot => "CROSSSLOT Keys in request don't hash to the same slot",
            Self::Unstable => "TRYAGAIN Multiple keys request during rehashing of slot",
            Self::Unready => "LOADING This master cannot tell yet whether the keys have moved",
            Self::Unassigned => "CLUSTERDOWN Hash slot not served",
            Self::Down => "CLUSTERDOWN The cluster is down",
            Self::DownForWrites => "CLUSTERDOWN The cluster is down and only accepts read commands",
        })
    }

    /// What a script is told, which cannot go elsewhere.
    pub fn error_in_script(self, command: &str) -> CmdError {
        let attempt = match self {
            Self::Moved { .. } | Self::Ask { .. } | Self::Unready => {
                "access a non local key in a cluster node"
            }
            Self::Unassigned => "access a slot not served",
            Self::Down => "execute a command while the cluster is down",
            Self::DownForWrites => "execute a write command while the cluster is down and readonly",
            Self::CrossSlot => {
                let fault = "attempted to access keys that don't hash to the same slot";
                return format!("ERR Command '{command}' in script {fault}").into();
            }
            Self::Unstable => {
                let reason = "undeclared keys were accessed during rehashing of the slot";
                return format!(
                    "ERR Unable to execute command '{command}' in script because {reason}"
                )
                .into();
            }
        };
        format!("ERR Script attempted to {attempt}").into()
    }
}
