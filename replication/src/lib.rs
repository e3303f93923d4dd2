#![doc = include_str!("../README.md")]
#![deny(missing_docs)]
#![forbid(unsafe_code)]

mod backlog;
mod checkpoints;
mod config;
mod failover;
mod framing;
mod handshake;
mod history;
pub mod in_sync;
mod link;
mod master;
mod node;
mod refusal;
mod report;
#[cfg(feature = "simulation")]
pub mod simulation;
mod stream;

pub use config::{Address, Config};
pub use failover::FailoverRequest;
pub use framing::Framing;
pub use handshake::{Contents, Handshake, Request};
pub use history::{Bookmark, ReplId, aux_field};
pub use link::{Expect, LinkId};
pub use master::{Offer, ReplicaId};
pub use node::{Action, Node, Standing};
pub use refusal::Refusal;
pub use stream::{Commands, StreamReader};
