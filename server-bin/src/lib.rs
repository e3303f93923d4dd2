//! The Cinnabar server: its config, its listeners, and the tasks that drive the engine. What to
//! answer is decided elsewhere; this crate moves bytes and tends the process.

pub mod allocator;
mod cluster;
mod commands;
pub mod config;
mod connection;
mod embedded;
mod host;
mod listener;
mod metrics;
mod outbound;
mod owned_file;
#[cfg(feature = "program")]
pub mod process;
mod replication;
mod sentinel;
mod server;
mod threads;

pub use embedded::{CallError, Client, Error, Server, Setup};
pub use resp_proto::Frame;

/// Our own version. What clients should compare is [`engine::REDIS_VERSION`].
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
