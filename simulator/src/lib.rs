//! A network of numbered nodes on a fake clock, in which one seed picks every delay and fault. It
//! knows no protocol: the caller keeps the nodes' state and disks, takes one [`Event`] at a time,
//! and answers by connecting, sending and setting timers.
//!
//! A run replays exactly if the caller is deterministic too: take randomness from [`Sim::rng`], and
//! never act in the order of a `HashMap`.
//!
//! ```
//! use simulator::{Event, Faults, Sim};
//!
//! // Node 0 keeps pinging node 1, and reconnects when it must.
//! simulator::run_seeds(20, |seed| {
//!     let mut sim: Sim<&str, ()> = Sim::new(seed, 2);
//!     let (mut link, mut last_pong_at) = (None, 0);
//!     let mut run = |sim: &mut Sim<&str, ()>, until| {
//!         while let Some(event) = sim.next_until(until) {
//!             match event {
//!                 (0, Event::Started(_) | Event::Timer(())) => {
//!                     let socket = *link.get_or_insert_with(|| sim.connect(0, 1));
//!                     sim.send(socket, "ping", 4);
//!                     sim.set_timer(0, 100, ());
//!                 }
//!                 (0, Event::Crashed | Event::Refused(_) | Event::Closed(_)) => link = None,
//!                 (0, Event::Received(..)) => last_pong_at = sim.now(),
//!                 (1, Event::Received(socket, _)) => sim.send(socket, "pong", 4),
//!                 _ => {}
//!             }
//!         }
//!     };
//!     sim.start_faults(Faults::among(0..2));
//!     run(&mut sim, 30_000);
//!     sim.stop_faults();
//!     run(&mut sim, 32_000);
//!     assert!(last_pong_at > 31_800);
//! });
//! ```

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod agenda;
mod event;
mod fault;
mod network;
mod runner;
mod schedule;
mod sim;
#[cfg(test)]
mod tests;

pub use event::{Disk, Event};
pub use fault::Fault;
pub use network::{Socket, Traffic};
pub use runner::run_seeds;
pub use schedule::{FaultKind, Faults};
pub use sim::Sim;

/// A node's number, counted from zero.
pub type NodeId = usize;

/// A time, or a length of time, in milliseconds.
pub type Millis = u64;
