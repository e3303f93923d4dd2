//! `nodes.conf`, in the format that Redis and Valkey read and write. `CLUSTER NODES` has the same
//! lines with fewer fields.

mod read;
#[cfg(test)]
pub(crate) mod tests;
mod write;

pub use read::ConfError;
pub(crate) use read::read_slots;

// Our additions to the `vars` lines, which the others skip.
/// There only just after a slot's import.
const IMPORTED_SLOTS: &str = "importedSlots";
/// One for each shard that this node is an arbiter of.
const RECORD: &str = "inSyncRecord";
/// There until the server has given up its term in the shard that it has left.
const LEFT_SHARD: &str = "hasLeftShard";
/// The slots and moves of a replica's master, as its stream last gave them.
const LEGACY: &str = "mastersSlots";
