//! The servers that the tools drive: where their programs come from, how one is started and
//! stopped, and how to talk to it.

mod client;
mod peer;
mod process;
mod program;

pub use client::{Client, Reply};
pub use peer::Peer;
pub use process::Server;
pub use program::{OurProgram, Program, target_dir};
