//! Both sides of Redis's replication protocol. It knows nothing of sockets or of the keyspace.
//!
//! A [`Node`] is one server's part: a master, a replica, or a replica with replicas of its own.
//! Messages, the time and a seed go in. Answers come back from the calls, and [`Action`]s from
//! [`Node::poll`], which the caller carries out in order. Times are durations since any one instant.
//! [`in_sync`] adds failover that loses no acknowledged write.
//!
//! ```
//! use std::time::Duration;
//! use replication::{Config, Handshake, Node, Offer, ReplicaId, Request};
//!
//! let (mut master, replica, now) = (Node::new(Config::default(), 7), ReplicaId(1), Duration::ZERO);
//! let mut handshake = Handshake::default();
//! handshake.request = Request::psync(b"?", b"-1")?;
//! master.admit(&handshake, now)?;
//! assert_eq!(master.attach(replica, "127.0.0.1", handshake, now), Some(Offer::Snapshot));
//!
//! // The caller takes a snapshot at this instant, and sends it after the line.
//! let line = master.begin_snapshot(replica).unwrap();
//! assert!(line.starts_with("+FULLRESYNC ") && line.ends_with(" 0\r\n"));
//! master.append(b"*2\r\n$4\r\nINCR\r\n$1\r\nn\r\n", 1);
//! master.end_snapshot(replica, now);
//!
//! let mut wire = Vec::new();
//! master.take_stream(replica, &mut wire, 4096);
//! master.hear_replica(replica, &[b"REPLCONF", b"ACK", wire.len().to_string().as_bytes()], now);
//! assert_eq!(master.count_holders(1, false), 1);
//! # Ok::<(), replication::Refusal>(())
//! ```

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod backlog;
mod checkpoints;
mod config;
mod failover;
mod framing;
mod handshake;
mod history;
pub mod in_sync;
mod link;
mod master;
mod node;
mod refusal;
mod report;
mod stream;

pub use config::{Address, Config};
pub use failover::FailoverRequest;
pub use framing::Framing;
pub use handshake::{Contents, Handshake, Request};
pub use history::{Bookmark, ReplId};
pub use link::{Expect, LinkId};
pub use master::{Offer, ReplicaId};
pub use node::{Action, Node, Standing};
pub use refusal::Refusal;
pub use stream::{Commands, StreamReader};
