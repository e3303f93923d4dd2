//! From words to effects: planning a batch of commands, locking for it, and what handlers see.
//!
//! The order of locks is the gate, then shards, then pub/sub, then the journal. Only [`run`], [`transaction`] and
//! [`Cx::in_shard`] take them for commands.

mod access;
mod admit;
mod announce;
mod args;
mod batch;
mod blocking;
mod context;
mod errand;
mod event;
mod follow;
mod gate;
mod laps;
mod lookup;
mod members;
mod nested;
mod notify;
mod observe;
mod per_thread;
mod recorder;
mod redirect;
mod replay;
mod room;
mod run;
mod script;
mod slots;
mod transaction;
mod unprompted;

pub(crate) use access::explain;
pub use args::Args;
pub(crate) use batch::Batch;
pub use context::Cx;
pub(crate) use errand::Errand;
pub use event::Event;
pub use follow::{Admitted, Delay, Divergence, MasterSession};
pub(crate) use gate::Gate;
pub(crate) use nested::Caller;
pub(crate) use per_thread::PerThread;
use recorder::Recorder;
pub(crate) use replay::Replay;
pub(crate) use script::ScriptCall;
