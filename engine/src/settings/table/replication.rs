//! Settings without effect: the details of replication.

use super::*;

table! {
    /// Frees old data in the background at a full sync. Here it always is.
    switch("replica-lazy-flush", "no").alias("slave-lazy-flush");
    /// How much of the master's stream a replica holds during a full sync. Here the master holds it.
    size("replica-full-sync-buffer-limit", 0, "0");
    /// What to do when a master's command fails. Here the replica logs it and syncs again.
    choice("propagation-error-behavior", &["ignore", "panic", "panic-on-replicas"], "ignore");
    /// Seconds to wait for more replicas to share a full sync. Here each has its own at once.
    int("repl-diskless-sync-delay", 0, INT_MAX, "5");
    /// How many waiting replicas end that wait early.
    int("repl-diskless-sync-max-replicas", 0, INT_MAX, "0");
    /// When a replica loads straight from the socket. Here it always acts as `swapdb`.
    choice("repl-diskless-load", &["disabled", "on-empty-db", "swapdb", "flushdb"], "disabled");
    /// Sends a full sync on a second connection.
    switch("repl-rdb-channel", "yes").hidden();
}
