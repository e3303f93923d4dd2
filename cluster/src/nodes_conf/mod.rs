//! `nodes.conf`, in the format that Redis and Valkey read and write. `CLUSTER NODES` has the same
//! lines with fewer fields.

mod read;
#[cfg(test)]
pub(crate) mod tests;
mod write;

pub use read::ConfError;

/// Our one addition to the `vars` line, there only just after a slot's import. The others skip it.
const IMPORTED_SLOTS: &str = "importedSlots";
