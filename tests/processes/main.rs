//! Tests that need several real processes, or the peers. `cargo xtask test [FILTER]` runs them.

mod access;
mod cluster;
mod config_rewrite;
mod migrate;
mod replication;
mod sentinel;
mod tls;
mod topologies;
