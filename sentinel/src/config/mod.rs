//! All that a Sentinel keeps across a restart: what its user asked for, and what it has learnt.

mod directives;
mod options;
mod policy;

use bytes::Bytes;
pub use directives::ConfigError;
pub use options::Options;
pub use policy::Policy;
use replication::in_sync::Arbiter;

use crate::Epoch;
use crate::address::Address;

const ID_LEN: usize = 40;

/// The `sentinel` lines of a config file, in Redis's format.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Config {
    pub(crate) id: Option<String>,
    pub(crate) epoch: Epoch,
    pub(crate) options: Options,
    pub(crate) groups: Vec<GroupConfig>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct GroupConfig {
    pub name: String,
    pub master: Address,
    pub policy: Policy,
    pub config_epoch: Epoch,
    /// The last epoch in which this Sentinel voted.
    pub leader_epoch: Epoch,
    pub replicas: Vec<Address>,
    /// The other Sentinels, with their ids.
    pub peers: Vec<(Address, String)>,
    /// It is left out of the file unless it has a record, since Redis would not load that.
    pub arbiter: Arbiter,
}

impl GroupConfig {
    pub fn new(name: &str, master: Address, policy: Policy) -> Self {
        let (config_epoch, leader_epoch, replicas, peers, arbiter) = Default::default();
        let name = name.into();
        Self { name, master, policy, config_epoch, leader_epoch, replicas, peers, arbiter }
    }
}

/// Why an option was not set.
#[derive(Debug, Clone, Copy)]
pub enum Refused {
    UnknownName,
    /// With what the value should be.
    BadValue(&'static str),
}

/// The id of a Sentinel, or the run id of a node.
pub fn parse_id(word: &[u8]) -> Option<&str> {
    let is_id = word.len() == ID_LEN && word.iter().all(u8::is_ascii_alphanumeric);
    str::from_utf8(word).ok().filter(|_| is_id)
}

pub fn random_id(rng: &mut fastrand::Rng) -> String {
    (0..ID_LEN).map(|_| rng.digit(16)).collect()
}

/// An empty value takes a setting away.
fn unless_empty(value: &[u8]) -> Option<Bytes> {
    (!value.is_empty()).then(|| Bytes::copy_from_slice(value))
}
