//! Settings that someone relies on for their data, their access control or the server's role, and
//! whose feature is missing. Ignoring one would fail them silently, so only harmless values pass.

use super::*;
use crate::settings::forms;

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

    /// Drops clients when their buffers together pass this size.
    word("maxmemory-clients", "size or percentage", "0").refine(forms::size_or_percent)
        .only(&["0"], "this server limits each client's buffers, but not yet their sum");
}
