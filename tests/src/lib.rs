//! Real server processes for tests and tools: single ones, and groups with replicas, Sentinels or
//! slots. It knows a server only as a program that speaks RESP, so each node may be ours, Redis or
//! Valkey. Each runs on free loopback ports, in a temporary folder, and is killed when dropped.
//!
//! ```no_run
//! use testbed::{Peer, Program, Setup, Topology, wait_until};
//!
//! let (ours, redis) = (Setup::new(&Program::ours()?), Setup::new(&Peer::REDIS.get()?));
//! let nodes = [redis.clone(), ours.with("replica-priority 1"), redis.clone()];
//! let mut group = Topology::sentinel(&nodes, &vec![redis; 3])?;
//!
//! group.nodes[0].run("SET greeting hello")?;
//! group.await_equal_data()?;
//! group.nodes[0].kill();
//! wait_until("a failover", || Ok(group.master_by_sentinels()? == 1))?;
//! assert_eq!(group.nodes[1].text("GET greeting")?, "hello");
//! # Ok::<(), anyhow::Error>(())
//! ```

#![forbid(unsafe_code)]

mod client;
pub mod data;
mod peer;
mod port;
mod program;
mod proxy;
pub mod reply;
mod server;
mod setup;
mod tls;
mod topology;
mod view;
mod wait;

pub use client::{Client, Reply};
pub use peer::Peer;
pub use port::Port;
pub use program::{Program, target_dir, workspace_dir};
pub use proxy::Proxy;
pub use server::{SHOW_LOGS, Server};
pub use setup::{Host, Setup};
pub use tls::{Authority, Identity, Stream};
pub use topology::{ClusterNode, MASTER_NAME, Topology};
pub use view::View;
pub use wait::{PATIENCE, eventually, wait_until};
