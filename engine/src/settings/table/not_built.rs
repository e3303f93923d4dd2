//! Settings whose feature is missing. Ignoring one would fail its user silently.

use super::*;

table! {
    /// Loads a module.
    list("loadmodule", "a path and arguments", "").file_only().refused("this server cannot load modules");
}
