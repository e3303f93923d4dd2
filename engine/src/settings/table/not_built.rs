//! Settings that someone relies on for their data, their access control or the server's role, and
//! whose feature is missing. Ignoring one would fail them silently, so only harmless values pass.

use super::*;

table! {
    /// Loads a module.
    list("loadmodule", "a path and arguments", "").file_only().only(&[], "this server cannot load modules");
}
