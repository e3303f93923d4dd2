//! The handlers, a folder for each subject. Each spec stands beside its handler, and each file
//! lists its own in `COMMANDS`.

mod bitmap;
mod cluster;
mod collection;
mod connection;
mod deadline;
mod filter;
mod geo;
mod hash;
pub(crate) mod help;
mod hyperloglog;
mod keyspace;
mod list;
mod pubsub;
mod scripting;
mod server;
mod set;
mod sort;
mod sorted_set;
mod stream;
mod string;
#[cfg(test)]
mod tests;
mod timeout;
pub mod tips;
mod transaction;

pub use self::connection::describe_client;
pub use self::scripting::admitted_as;
pub use self::server::info::describe_server;

use crate::{Group, Spec};

/// What nearly every file of handlers uses.
mod prelude {
    pub use resp_proto::ReplyBuf;
    pub use store_core::{Key, Millis};

    pub use super::help::HELP;
    pub(super) use super::tips;
    pub use crate::{Args, CmdError, Cx, Event, Flag, KeySpec, KeyUse, Scope, Spec, effect};
}

pub fn all() -> impl Iterator<Item = (Group, &'static [Spec])> {
    [
        string::FILES,
        hash::FILES,
        list::FILES,
        set::FILES,
        sorted_set::FILES,
        sort::FILES,
        bitmap::FILES,
        hyperloglog::FILES,
        stream::FILES,
        filter::FILES,
        geo::FILES,
        keyspace::FILES,
        pubsub::FILES,
        transaction::FILES,
        scripting::FILES,
        connection::FILES,
        server::FILES,
        cluster::FILES,
    ]
    .into_iter()
    .flatten()
    .copied()
}
