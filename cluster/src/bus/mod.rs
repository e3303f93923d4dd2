//! The messages that nodes exchange, in the bytes of Redis 8.8 and Valkey 9.1.
//!
//! Extensions and kinds of message that are not known are passed over, so newer peers fit in.
//! Anything else that is wrong is an error, after which the link is of no use.

mod decode;
mod encode;
mod layout;
mod note;
#[cfg(test)]
mod tests;

use bytes::Bytes;
pub use decode::{Malformed, decode};
pub use note::{Note, Topic};

use crate::{Address, Epoch, NodeId, SlotSet};

/// One message.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Message {
    /// A *light* message, which can only be a publication, has none.
    pub header: Option<Header>,
    /// What it says.
    pub body: Body,
}

impl Message {
    /// Turns its addresses into those of an encrypted bus, or back.
    pub(crate) fn with_ports_swapped(mut self) -> Self {
        let swap = |address: &mut Address| *address = address.swapped_if(true);
        self.header.iter_mut().for_each(|header| swap(&mut header.address));
        if let Body::Ping(news) | Body::Pong(news) | Body::Meet(news) = &mut self.body {
            news.gossip.iter_mut().for_each(|gossip| swap(&mut gossip.address));
        }
        self
    }
}

/// What the sender says of itself. A replica gives its master's epoch and slots.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Header {
    /// Who it is.
    pub sender: NodeId,
    /// Its host is empty unless one is announced.
    pub address: Address,
    /// Its role and abilities.
    pub flags: Flags,
    /// Whose replica it is.
    pub master: Option<NodeId>,
    /// The latest epoch that it knows of.
    pub current_epoch: Epoch,
    /// The epoch of its claim to `slots`.
    pub config_epoch: Epoch,
    /// The slots that it claims.
    pub slots: SlotSet,
    /// How far it is in the replication stream.
    pub offset: u64,
    /// It takes the cluster to be up.
    pub is_up: bool,
    /// It is holding writes for a manual failover, so `offset` is final.
    pub is_paused: bool,
    /// It asks for votes although its master has not failed.
    pub is_forced: bool,
    /// It can read extensions.
    pub reads_extensions: bool,
    /// It reads [`Note`]s, and respects in-sync sets. Redis and Valkey ignore this mark.
    pub knows_records: bool,
    /// It is under the promise, so it takes over only if the votes show it to be a member.
    pub is_bound: bool,
}

/// The bits that describe a node.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Flags(pub u16);

impl Flags {
    pub(crate) const MASTER: u16 = 1;
    pub(crate) const REPLICA: u16 = 1 << 1;
    pub(crate) const SUSPECTED: u16 = 1 << 2;
    pub(crate) const FAILED: u16 = 1 << 3;
    pub(crate) const MYSELF: u16 = 1 << 4;
    pub(crate) const NO_ADDRESS: u16 = 1 << 6;
    pub(crate) const NO_FAILOVER: u16 = 1 << 9;
    pub(crate) const READS_EXTENSIONS: u16 = 1 << 10;
    /// Valkey's, which Redis ignores.
    pub(crate) const READS_LIGHT_MESSAGES: u16 = 1 << 11;

    pub(crate) fn has_any(self, bits: u16) -> bool {
        self.0 & bits != 0
    }
}

/// What a message says.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Body {
    /// Asks for a `Pong`.
    Ping(News),
    /// Answers a `Ping` or a `Meet`, or spreads a change.
    Pong(News),
    /// A `Ping` that asks a stranger to accept the sender.
    Meet(News),
    /// A majority suspects this node.
    Fail(NodeId),
    /// A client published this.
    Publish(Publication),
    /// The sender would take over its master's slots in the header's current epoch.
    VoteRequest,
    /// The sender agrees, for the header's current epoch.
    Vote,
    /// Corrects a claim that is out of date.
    Update(Claim),
    /// A replica asks its master to hold writes and hand over.
    StartManualFailover,
    /// Our own addition.
    InSync(Note),
    /// A kind that means nothing here, such as a module's.
    Other(u16),
}

/// What a heartbeat carries.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct News {
    /// About other nodes.
    pub gossip: Vec<Gossip>,
    /// More about the sender.
    pub extensions: Vec<Extension>,
}

impl News {
    pub(crate) fn shard(&self) -> Option<NodeId> {
        self.extensions.iter().find_map(|extension| match extension {
            Extension::Shard(shard) => Some(*shard),
            _ => None,
        })
    }
}

/// The sender's view of another node.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Gossip {
    /// Which.
    pub id: NodeId,
    /// Where it listens.
    pub address: Address,
    /// Its role and condition.
    pub flags: Flags,
    /// The Unix second since which an answer is awaited, or 0.
    pub awaited_since: u32,
    /// The Unix second of its last answer.
    pub answered_at: u32,
}

/// The extensions that Redis and Valkey agree on. From number 4 on, each has its own.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Extension {
    /// The sender's host name.
    Hostname(Box<str>),
    /// What to call it in logs.
    HumanName(Box<str>),
    /// A node to forget, and for how many seconds to ignore gossip about it.
    Forgotten(NodeId, u64),
    /// The sender's shard.
    Shard(NodeId),
}

/// A message for subscribers.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Publication {
    /// It is from `SPUBLISH`, and goes to one shard only.
    pub is_sharded: bool,
    /// Where it was published.
    pub channel: Bytes,
    /// What was published.
    pub payload: Bytes,
}

/// A master's claim to slots.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Claim {
    /// Whose.
    pub owner: NodeId,
    /// As of when.
    pub epoch: Epoch,
    /// To what.
    pub slots: SlotSet,
}

/// The kinds of message by number, as `CLUSTER INFO` names them.
pub(crate) const KIND_NAMES: [&str; 11] = [
    "ping",
    "pong",
    "meet",
    "fail",
    "publish",
    "auth-req",
    "auth-ack",
    "update",
    "mfstart",
    "module",
    "publishshard",
];

impl Body {
    /// Its number on the wire.
    pub fn kind(&self) -> u16 {
        use layout::kind::*;
        match self {
            Self::Ping(_) => PING,
            Self::Pong(_) => PONG,
            Self::Meet(_) => MEET,
            Self::Fail(_) => FAIL,
            Self::Publish(Publication { is_sharded: false, .. }) => PUBLISH,
            Self::Publish(_) => PUBLISH_SHARD,
            Self::VoteRequest => VOTE_REQUEST,
            Self::Vote => VOTE,
            Self::Update(_) => UPDATE,
            Self::StartManualFailover => START_MANUAL_FAILOVER,
            Self::InSync(_) => IN_SYNC,
            Self::Other(kind) => *kind,
        }
    }

    pub(crate) fn news(&self) -> Option<&News> {
        match self {
            Self::Ping(news) | Self::Pong(news) | Self::Meet(news) => Some(news),
            _ => None,
        }
    }
}
