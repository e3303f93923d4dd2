//! The settings that a node goes by.

use crate::{Address, Host, Millis};

/// The bus port is this much above the client port, unless it is set.
pub(crate) const BUS_PORT_OFFSET: u16 = 10000;

/// Redis's `cluster-*` settings, and one of our own.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Config {
    /// Where others reach this node. With an empty host, they take the one that it connects from.
    pub address: Address,
    /// The bus is encrypted, so messages and `CLUSTER MEET` name the TLS port first.
    pub is_bus_tls: bool,
    /// A replica connects to its master's TLS port.
    pub is_replication_tls: bool,
    /// The host name to give out, or nothing.
    pub hostname: String,
    /// What to call this node in logs, or nothing.
    pub human_name: String,
    /// How clients are told of a node.
    pub endpoint_type: EndpointType,
    /// How long a node may leave a ping unanswered before it is suspected.
    pub node_timeout: Millis,
    /// How often each node is pinged, if not twice in a node timeout.
    pub ping_interval: Option<Millis>,
    /// The cluster is down while any slot has no working master.
    pub requires_full_coverage: bool,
    /// This node may move to another master by itself.
    pub allows_replica_migration: bool,
    /// How many working replicas must stay behind when one moves.
    pub migration_barrier: usize,
    /// This replica takes over only when told to.
    pub no_failover: bool,
    /// For how many node timeouts a cut-off replica may still take over; 0 for ever.
    pub replica_validity_factor: u64,
    /// How often a master pings its replicas, which is added to that time.
    pub replication_ping_period: Millis,
    /// At most this many masters store the shards' in-sync sets. It is the same on every node.
    pub max_arbiters: usize,
}

/// How redirections and `CLUSTER SLOTS` name a node.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EndpointType {
    /// By its address.
    Ip,
    /// By its host name, or `?` if it has none.
    Hostname,
    /// By its port alone, on the host that the client is talking to.
    Unknown,
}

impl Config {
    /// Redis's defaults, for a node whose clients connect to `port`. The bus port is 0 if there is
    /// no room for it above that.
    pub fn on_port(port: u16) -> Self {
        let bus_port = port.checked_add(BUS_PORT_OFFSET).unwrap_or(0);
        Self {
            address: Address { host: Host::default(), port, tls_port: 0, bus_port },
            is_bus_tls: false,
            is_replication_tls: false,
            hostname: String::new(),
            human_name: String::new(),
            endpoint_type: EndpointType::Ip,
            node_timeout: 15_000,
            ping_interval: None,
            requires_full_coverage: true,
            allows_replica_migration: true,
            migration_barrier: 1,
            no_failover: false,
            replica_validity_factor: 10,
            replication_ping_period: 10_000,
            max_arbiters: 64,
        }
    }

    /// Cuts times down to decades, so that sums of a few cannot overflow.
    pub(crate) fn bounded(self) -> Self {
        let bound = |time: Millis| time.min(1 << 40);
        Self {
            node_timeout: bound(self.node_timeout),
            ping_interval: self.ping_interval.map(bound),
            replication_ping_period: bound(self.replication_ping_period),
            max_arbiters: self.max_arbiters.max(1),
            ..self
        }
    }
}
