//! The real binary, over real sockets.

#![cfg(feature = "program")]

mod access;
mod blocking;
mod checking;
mod crashes;
mod eviction;
mod harness;
mod life_cycle;
mod limits;
mod memory;
mod metrics;
mod saving;
mod scripts;
mod service;
mod serving;
