#![doc = include_str!("../README.md")]
#![deny(missing_docs)]
#![forbid(unsafe_code)]

pub mod acl;
mod backoff;
mod client;
mod clock;
mod closing;
mod cluster_node;
mod commands;
mod conditions;
mod defrag;
mod engine;
mod error;
mod eviction;
mod exec;
#[cfg(test)]
mod generated_docs;
mod host;
mod hot_keys;
mod interest;
mod journal;
mod latency;
mod long_double;
mod migration;
pub mod monitoring;
mod number;
mod panics;
mod pause;
pub mod persistence;
mod prefix_index;
mod pubsub;
mod role;
mod routing;
mod scripts;
pub mod settings;
mod signal;
mod slowlog;
mod stats;
mod system;
mod table;
mod tracking;
#[cfg(test)]
mod transcript;
mod upkeep;
mod words;

pub use backoff::Backoff;
pub use client::{Next, Peer, Progress, Refusal, Session, Wait};
pub use cluster_node::ClusterNode;
pub use commands::help::HELP;
pub use commands::tips;
pub use engine::Engine;
pub use error::CmdError;
pub use exec::{Admitted, Args, Cx, Delay, Divergence, Event, MasterSession};
pub use host::{Allocator, Host, InProcess, Milestone};
pub use journal::{EffectWord, JournalSink, Position};
pub use migration::Stream;
pub use panics::{abort_on_panic, spawn_thread};
use resp_proto::glob;
pub use role::{Replicator, Role, Source, StreamMemory, SyncCount};
pub use routing::{ChannelKind, Endpoint, Route, Routing};
pub use store_core::defrag::Extent;
pub use table::{
    Channels, CommandTable, Flag, FromWords, Group, KeySpec, KeyUse, RenameError, Scope, Spec,
};

/// The version of Redis whose behaviour clients can count on.
pub const REDIS_VERSION: &str = "8.8.0";
