//! Redis's scripting: a Lua 5.1 sandbox, the cache of `EVAL` scripts, and function libraries. It
//! knows nothing of the keyspace: a script's commands go to a [`Host`].
//!
//! ```
//! use resp_proto::ReplyBuf;
//! use scripting::{Host, Scripts};
//!
//! /// Answers every command with its last word.
//! struct Echo;
//!
//! impl Host for Echo {
//!     fn call(&mut self, words: &[&[u8]], out: &mut ReplyBuf) {
//!         out.bulk(words[words.len() - 1]);
//!     }
//! }
//!
//! let mut scripts = Scripts::new(64 << 20);
//! let mut out = ReplyBuf::default();
//! let script = scripts.compile(b"return {redis.call('ECHO', KEYS[1]), ARGV[1] * 2}")?;
//! script.run(&[b"key"], &[b"21"], &mut Echo, &mut out)?;
//! assert_eq!(out.drain(), "*2\r\n$3\r\nkey\r\n:42\r\n");
//! # Ok::<(), scripting::ScriptError>(())
//! ```
//!
//! A script reaches no file, process or bytecode loader, and cannot change what the next one sees.
//! Its memory is limited, and it uses a little over 1 MiB of its thread's stack at most.

#![warn(missing_docs)]

mod convert;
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

pub use error::ScriptError;
pub use flags::{Flag, Flags};
pub use functions::{Function, Functions, Library, Policy};
pub use host::{Host, Permission, Replication};
pub use run::Callable;
pub use scripts::{Digest, Scripts};
pub use usage::Usage;

/// The version of Redis that scripts are told they run in.
const REDIS_VERSION: [u32; 3] = [8, 8, 0];
