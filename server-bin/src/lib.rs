//! The Cinnabar server: its config, its listeners, and the tasks that drive the engine. What to
//! answer is decided elsewhere; this crate moves bytes and tends the process.

pub mod allocator;
pub mod check;
mod cluster;
mod commands;
pub mod config;
mod connection;
mod listener;
mod logging;
mod outbound;
mod process;
pub mod replication;
mod sentinel;
mod server;

pub use server::run;

/// Our own version. What clients should compare is [`engine::REDIS_VERSION`].
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
