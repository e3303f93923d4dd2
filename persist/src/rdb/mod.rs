//! RDB files, and the payloads of `DUMP` and `FUNCTION DUMP`.
//!
//! ```text
//! file     "REDIS0011" | aux field... | library... | (SELECT db | record...)... | END | CRC-64
//! record   deadline? | idle time or frequency? | type | key | value
//! payload  type | value | version (2 bytes) | CRC-64
//! ```
//!
//! | To | Use |
//! |---|---|
//! | write a file | [`Writer`], with the greatest [`Version::needed_by`] of its entries |
//! | encode entries elsewhere, for [`Writer::encoded`] | [`Encoder`] |
//! | read a file | [`Reader`], whose [`Batch`]es any thread can decode |
//! | move one value | [`dump`] and [`Payload`] |
//! | move function libraries | [`dump_libraries`] and [`Payload::libraries`] |
//!
//! Whatever the bytes, reading gives sound values or an [`Error`], and allocates only for bytes
//! that are really there.

mod checksum;
mod error;
mod format;
mod listpack;
mod lzf;
mod packed;
mod payload;
mod read;
mod write;

pub(crate) use error::ShownKey;
pub use error::{Error, Fault};
pub use format::{Usage, Version, has_signature};
pub use payload::{Payload, dump, dump_libraries};
pub use read::{Batch, Limits, Part, ReadOptions, Reader, Record, Records};
pub use write::{Encoder, WriteOptions, Writer};
