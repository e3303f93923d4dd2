//! The server's allocator: `Counting(Mimalloc)`. A binary installs it; no library does.

#![allow(unsafe_code)]

mod counting;
mod mimalloc;

pub use counting::{Counting, allocated_bytes};
pub use mimalloc::{Mimalloc, release_free_memory_in_background};
