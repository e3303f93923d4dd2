//! From words to effects: planning a batch of commands, locking for it, and what handlers see.
//!
//! The order of locks is the gate, then shards, then the journal. Only [`run`] and [`Cx::in_shard`]
//! take them for commands.

mod args;
mod batch;
mod context;
mod event;
mod gate;
mod members;
mod per_thread;
mod recorder;
mod run;

pub use args::Args;
pub(crate) use batch::Batch;
pub use context::Cx;
pub use event::Event;
pub(crate) use gate::Gate;
pub(crate) use per_thread::PerThread;
pub(crate) use recorder::Recorder;
