//! Settings without effect: connections and access control.

use super::*;
use crate::settings::Permission;

table! {
    /// Threads for socket I/O. Here, `threads` sets how many do all the work.
    int("io-threads", 1, 128, "1").immutable();
    /// Retired.
    retired("io-threads-do-reads");
    /// How many pipelined commands are parsed ahead.
    int("lookahead", 1, INT_MAX, "16");
    /// How many keys are prefetched together.
    int("prefetch-batch-max-size", 0, 128, "16").hidden();
    /// Connections accepted in one turn of the event loop.
    int("max-new-connections-per-cycle", 1, 1000, "10");
    /// TLS connections accepted in one turn of the event loop.
    int("max-new-tls-connections-per-cycle", 1, 1000, "1");

    /// Which clients may use `MODULE`.
    choice("enable-module-command", Permission::WORDS, "no").immutable();

    /// Diffie-Hellman parameters. Here, keys are exchanged only on elliptic curves.
    word("tls-dh-params-file", "path", "");
}
