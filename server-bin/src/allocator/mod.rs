//! The server's allocator: `Counting(Mimalloc)`. A binary installs it; no library does.
//! A program that embeds a server needs [`Counting`], around any allocator, only for `maxmemory`.

#![allow(unsafe_code)]

mod counting;
#[cfg(feature = "program")]
mod mapped;
#[cfg(feature = "program")]
mod mimalloc;
#[cfg(feature = "program")]
mod upkeep;

pub use counting::{Counting, allocated_bytes, is_counting};
#[cfg(feature = "program")]
pub use mimalloc::Mimalloc;
#[cfg(feature = "program")]
pub use upkeep::{give_up_empty_pages, tend_in_background};
