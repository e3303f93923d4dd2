//! The settings that the protocol obeys.

use std::fmt;
use std::time::Duration;

/// Where a server listens.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Address {
    /// A name or an IP address.
    pub host: String,
    /// Its TCP port.
    pub port: u16,
}

impl Address {
    /// Whether both name the same server, as far as their text shows.
    pub fn is(&self, other: &Self) -> bool {
        self.port == other.port && self.host.eq_ignore_ascii_case(&other.host)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}", self.host.escape_debug(), self.port)
    }
}

/// A node's settings. The defaults are Redis's.
#[derive(Clone)]
pub struct Config {
    /// How much of the stream is kept for replicas that reconnect.
    pub backlog_bytes: u64,
    /// How long a master keeps that after its last replica has left.
    pub backlog_ttl: Option<Duration>,
    /// The silence that ends a link, on either side.
    pub timeout: Duration,
    /// The time between a master's pings.
    pub ping_period: Duration,
    /// A replica that has not acknowledged for more whole seconds than this is not a good one.
    pub max_lag: Duration,
    /// A replica for which this much is waiting is dropped.
    pub hard_limit_bytes: Option<u64>,
    /// So is one for which this much has been waiting for this long.
    pub soft_limit: Option<(u64, Duration)>,
    /// The arguments of the `AUTH` that a replica sends, if any.
    pub credentials: Vec<Vec<u8>>,
    /// The address that a replica gives its master, in place of its connection's.
    pub announced_host: Option<String>,
    /// The port that a replica gives its master.
    pub announced_port: u16,
    /// Shown to Sentinels, which promote the lowest first, and never 0.
    pub priority: u32,
    /// Shown to Sentinels, which tell clients only of replicas that have it.
    pub is_announced: bool,
    /// Whether a replica refuses its clients' writes. Here it is only shown.
    pub is_read_only: bool,
    /// A master does not wait for replicas, whatever its arbiters.
    pub is_async: bool,
    /// Arbiters may promote this replica, so its master is to wait for it.
    pub is_promotable: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            backlog_bytes: 1 << 20,
            backlog_ttl: Some(Duration::from_secs(3600)),
            timeout: Duration::from_secs(60),
            ping_period: Duration::from_secs(10),
            max_lag: Duration::from_secs(10),
            hard_limit_bytes: Some(256 << 20),
            soft_limit: Some((64 << 20, Duration::from_secs(60))),
            credentials: Vec::new(),
            announced_host: None,
            announced_port: 6379,
            priority: 100,
            is_announced: true,
            is_read_only: true,
            is_async: false,
            is_promotable: true,
        }
    }
}
