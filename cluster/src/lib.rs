//! One node of a Redis Cluster: the slot map, the bus protocol, gossip, failover, `nodes.conf` and
//! the replies to `CLUSTER`. It knows nothing of sockets, files, the clock or the keyspace.
//!
//! Messages, the time and a seed go into a [`Cluster`]. [`Action`]s come out of [`Cluster::poll`],
//! and the caller carries them out in order. Here one node meets another and learns its slots:
//!
//! ```
//! use cluster::{Action, Cluster, Config, NoKeys, key_slot};
//! use resp_proto::ReplyBuf;
//!
//! let (ip, now, mut out) = ("127.0.0.1".parse()?, 1_000_000, ReplyBuf::default());
//! let mut a = Cluster::new(Config::on_port(7000), 1, now);
//! let mut b = Cluster::new(Config::on_port(7001), 2, now);
//! b.command(&["ADDSLOTSRANGE", "0", "16383"], &NoKeys, &mut out, now)?;
//! a.command(&["MEET", "127.0.0.1", "7001"], &NoKeys, &mut out, now)?;
//!
//! let from_a = b.accept(ip, ip, now);
//! while let Some(action) = a.poll() {
//!     match action {
//!         Action::Connect(link, _address) => a.link_opened(link, now),
//!         Action::Send(links, message) => {
//!             b.receive(from_a, &message, now);
//!             while let Some(action) = b.poll() {
//!                 if let Action::Send(_, answer) = action {
//!                     a.receive(links[0], &answer, now);
//!                 }
//!             }
//!         }
//!         _ => {} // A server also saves `nodes.conf`, routes its clients, and so on.
//!     }
//! }
//! assert_eq!(a.slots().owner(key_slot(b"{user:1}:name")), Some(b.id()));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]
#![warn(missing_docs)]

pub mod bus;
mod command;
mod config;
mod failover;
mod gossip;
mod health;
mod id;
mod in_sync;
mod links;
mod machine;
mod node;
mod nodes_conf;
mod ownership;
mod publish;
mod slots;
mod standing;

pub use command::{NoKeys, Refusal, Server};
pub use config::{Config, EndpointType};
pub use id::NodeId;
pub use in_sync::Duty;
pub use links::LinkId;
pub use machine::{Action, Cluster};
pub use node::{Address, Host};
pub use nodes_conf::ConfError;
pub use slots::{SLOTS, Slot, SlotMap, SlotSet, key_slot};
pub use standing::{Progress, Route, Standing};

/// A length of time in milliseconds, or a Unix time that never runs backwards.
pub type Millis = u64;

/// The cluster's logical clock. Of two claims to a slot, that of the later epoch holds.
pub type Epoch = u64;
