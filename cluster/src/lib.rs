#![doc = include_str!("../README.md")]
#![deny(missing_docs)]
#![forbid(unsafe_code)]

pub mod bus;
mod command;
mod config;
mod failover;
mod gossip;
mod health;
mod id;
mod in_sync;
mod links;
mod machine;
mod node;
mod nodes_conf;
mod ownership;
mod publish;
mod slots;
mod standing;

pub use command::{NoKeys, Refusal, Server};
pub use config::{Config, EndpointType};
pub use id::NodeId;
pub use in_sync::Duty;
pub use links::LinkId;
pub use machine::{Action, Cluster};
pub use node::{Address, Host};
pub use nodes_conf::ConfError;
pub use slots::{SLOTS, Slot, SlotMap, SlotSet, key_slot};
pub use standing::{Endpoint, Progress, Route, Standing};

/// A length of time in milliseconds, or a Unix time that never runs backwards.
pub type Millis = u64;

/// The cluster's logical clock. Of two claims to a slot, that of the later epoch holds.
pub type Epoch = u64;

/// The clock stops here, since a later epoch is read neither from the bus nor from `nodes.conf`.
pub(crate) const LAST_EPOCH: Epoch = i64::MAX as Epoch;
