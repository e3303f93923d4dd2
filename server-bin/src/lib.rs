#![doc = include_str!("../README.md")]
#![deny(missing_docs)]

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
mod tls;

pub use embedded::{CallError, Client, Error, Server, Setup};
pub use resp_proto::Frame;

/// Our own version. What clients should compare is [`engine::REDIS_VERSION`].
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
