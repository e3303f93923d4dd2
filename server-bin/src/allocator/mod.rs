//! The server's allocator: `Counting(Mimalloc)`. A binary installs it; no library does.

#![allow(unsafe_code)]

mod counting;
mod mapped;
mod mimalloc;
mod upkeep;

pub use counting::{Counting, allocated_bytes};
pub use mimalloc::Mimalloc;
pub use upkeep::{give_up_empty_pages, tend_in_background};
