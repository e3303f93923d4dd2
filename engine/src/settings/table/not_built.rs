//! Settings that someone relies on for their data, their access control or the server's role, and
//! whose feature is missing. Ignoring one would fail them silently, so only harmless values pass.

use super::*;

const NO_TLS: Str = "this server has no TLS yet";

table! {
    /// The port for TLS clients.
    port("tls-port", "0").only(&["0"], NO_TLS);
    /// Encrypts the link to the master.
    switch("tls-replication", "no").only(&["no"], NO_TLS);
    /// Encrypts the cluster bus.
    switch("tls-cluster", "no").only(&["no"], NO_TLS);

    /// Loads a module.
    list("loadmodule", "a path and arguments", "").file_only().only(&[], "this server cannot load modules");
}
