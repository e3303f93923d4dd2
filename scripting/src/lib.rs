#![doc = include_str!("../README.md")]
#![deny(missing_docs)]

mod convert;
mod digest;
mod error;
mod flags;
mod functions;
mod host;
mod libraries;
mod lua;
mod run;
mod sandbox;
mod scripts;
#[cfg(test)]
mod tests;
mod usage;

pub use digest::Digest;
pub use error::ScriptError;
pub use flags::{Flag, Flags};
pub use functions::{Function, Functions, Library, Policy};
pub use host::{Host, Permission, Replication};
pub use run::Callable;
pub use scripts::Scripts;
pub use usage::Usage;

/// The version of Redis that scripts are told they run in.
const REDIS_VERSION: [u32; 3] = [8, 8, 0];
