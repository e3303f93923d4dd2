//! What is known of one node.

use std::fmt;
use std::net::IpAddr;

use arrayvec::ArrayString;

use crate::{EndpointType, Epoch, LinkId, Millis, NodeId};

/// An IP address, or a name that is short enough to be announced in place of one. It may be empty.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Host(ArrayString<45>);

impl Host {
    /// Refuses what is too long, or could not be read back from `nodes.conf`.
    pub fn parse(text: &[u8]) -> Option<Self> {
        ArrayString::from(plain_word(text)?).ok().map(Self)
    }

    /// The host as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl From<IpAddr> for Host {
    fn from(ip: IpAddr) -> Self {
        Self::parse(ip.to_canonical().to_string().as_bytes()).expect("an IP address fits")
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// `text`, if it has nothing that separates fields in `CLUSTER NODES` and `nodes.conf`.
pub(crate) fn plain_word(text: &[u8]) -> Option<&str> {
    let is_plain =
        |&byte: &u8| byte.is_ascii_graphic() && !matches!(byte, b',' | b'=' | b'"' | b'\'' | b'\\');
    text.iter().all(is_plain).then(|| str::from_utf8(text).ok())?
}

/// Where a node listens.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Address {
    /// Empty while it is unknown.
    pub host: Host,
    /// For clients and replicas.
    pub port: u16,
    /// For clients that use TLS, or 0.
    pub tls_port: u16,
    /// For other nodes.
    pub bus_port: u16,
}

impl Address {
    /// The port for clients of one kind.
    pub fn client_port(&self, is_tls: bool) -> u16 {
        if is_tls { self.tls_port } else { self.port }
    }

    /// Where only one port can be named, or one comes first, a cluster that uses TLS means that one.
    pub(crate) fn swapped_if(self, is_tls: bool) -> Self {
        if is_tls { Self { port: self.tls_port, tls_port: self.port, ..self } } else { self }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Master,
    /// Gossip tells that a node is a replica, but not whose. The master may be a stranger yet.
    Replica(Option<NodeId>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Condition {
    Working,
    /// `PFAIL`: it has not answered this node.
    Suspected,
    /// `FAIL`: since this time, a majority of the voters is known to suspect it.
    Failed(Millis),
}

/// An address that has not answered yet. Its node has a made-up id until it does.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Handshake {
    pub since: Millis,
    /// The other side does not know this node, and is to be told to accept it.
    pub is_meeting: bool,
}

#[derive(Debug, Clone)]
pub(crate) struct Node {
    pub id: NodeId,
    pub shard: NodeId,
    pub address: Address,
    pub hostname: Box<str>,
    pub human_name: Box<str>,
    pub role: Role,
    /// The epoch of its latest claim as a master.
    pub epoch: Epoch,
    /// The cluster's epoch when it was first heard to have stopped being a master.
    pub demoted_in: Option<Epoch>,
    /// How far it is in its shard's replication stream.
    pub offset: u64,
    pub no_failover: bool,
    pub reads_extensions: bool,
    pub reads_light_messages: bool,
    /// It has been heard since this node started, and is one of ours.
    pub knows_records: bool,
    pub handshake: Option<Handshake>,
    /// It has just joined, and its next ping is answered with gossip about every node.
    pub is_newcomer: bool,

    /// The link that this node made to it, for pings and their answers.
    pub link: Option<LinkId>,
    pub inbound_link: Option<LinkId>,
    /// It can tell that what comes over `link` is from this node.
    pub knows_our_link: bool,
    /// When it was pinged or its link was lost, if it has not answered since.
    pub awaited_since: Option<Millis>,
    /// When it last answered a ping, ours or (by gossip) another's.
    pub answered_at: Millis,
    /// When any message last came from it.
    pub heard_at: Millis,
    pub condition: Condition,
    /// The voters that suspect it, and when each last said so.
    pub reports: Vec<(NodeId, Millis)>,
    /// It was promoted and has had no replica since, so a spare one may move to it.
    pub wants_replica: bool,
}

impl Node {
    pub fn new(id: NodeId, address: Address) -> Self {
        Self {
            id,
            // A shard of its own, until it says which.
            shard: id,
            address,
            hostname: Box::default(),
            human_name: Box::default(),
            role: Role::Master,
            epoch: 0,
            demoted_in: None,
            offset: 0,
            no_failover: false,
            reads_extensions: false,
            reads_light_messages: false,
            knows_records: false,
            handshake: None,
            is_newcomer: false,
            link: None,
            inbound_link: None,
            knows_our_link: false,
            awaited_since: None,
            answered_at: 0,
            heard_at: 0,
            condition: Condition::Working,
            reports: Vec::new(),
            wants_replica: false,
        }
    }

    pub fn is_master(&self) -> bool {
        self.role == Role::Master
    }

    pub fn master(&self) -> Option<NodeId> {
        match self.role {
            Role::Master => None,
            Role::Replica(master) => master,
        }
    }

    pub fn is_working(&self) -> bool {
        self.condition == Condition::Working
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.condition, Condition::Failed(_))
    }

    /// The host that clients are sent to.
    pub fn endpoint(&self, kind: EndpointType) -> &str {
        match kind {
            EndpointType::Ip => self.address.host.as_str(),
            EndpointType::Hostname if self.hostname.is_empty() => "?",
            EndpointType::Hostname => &self.hostname,
            EndpointType::Unknown => "",
        }
    }
}

/// For the log.
impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.human_name {
            "" => {
                let Address { host, port, .. } = self.address.swapped_if(self.address.port == 0);
                write!(f, "{} ({host}:{port})", self.id)
            }
            name => write!(f, "{} ({name})", self.id),
        }
    }
}
