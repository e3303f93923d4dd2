//! Settings without effect: the details of replication.

use super::*;
use crate::settings::forms;

table! {
    /// The user as whom a replica logs in.
    word("masteruser", "name", "");
    /// The password with which a replica logs in.
    word("masterauth", "password", "");
    /// Refuses clients' writes on a replica.
    switch("replica-read-only", "yes").alias("slave-read-only");
    /// Answers reads while cut off from the master.
    switch("replica-serve-stale-data", "yes").alias("slave-serve-stale-data");
    /// Frees old data in the background at a full sync.
    switch("replica-lazy-flush", "no").alias("slave-lazy-flush");
    /// Leaves eviction to the master.
    switch("replica-ignore-maxmemory", "yes").alias("slave-ignore-maxmemory");
    /// Keeps a replica going when it cannot write to disk.
    switch("replica-ignore-disk-write-errors", "no");
    /// Sentinel promotes the lowest number first, and never 0.
    int("replica-priority", 0, INT_MAX, "100").alias("slave-priority");
    /// Lets Sentinel tell clients of this replica.
    switch("replica-announced", "yes");
    /// The address that a replica gives its master.
    word("replica-announce-ip", "address", "").alias("slave-announce-ip");
    /// The port that a replica gives its master.
    port("replica-announce-port", "0").alias("slave-announce-port");
    /// How much of the master's stream a replica holds during a full sync.
    size("replica-full-sync-buffer-limit", 0, "0");
    /// Seconds of lag at which a replica no longer counts as keeping up.
    int("min-replicas-max-lag", 0, INT_MAX, "10").alias("min-slaves-max-lag");
    /// What to do when a replayed command fails.
    choice("propagation-error-behavior", &["ignore", "panic", "panic-on-replicas"], "ignore");
    /// Seconds that a shutdown waits for replicas.
    int("shutdown-timeout", 0, INT_MAX, "10");

    /// How much of the stream is kept for replicas that reconnect.
    size("repl-backlog-size", 1, "1048576").refine(|bytes| forms::clamp(bytes, 16384, LONG_MAX));
    /// Seconds for which the backlog outlives the last replica.
    int("repl-backlog-ttl", 0, LONG_MAX, "3600");
    /// Seconds of silence that end a replication link.
    int("repl-timeout", 1, INT_MAX, "60");
    /// Seconds between a master's pings.
    int("repl-ping-replica-period", 1, INT_MAX, "10").alias("repl-ping-slave-period");
    /// Lets TCP gather the stream into fewer packets.
    switch("repl-disable-tcp-nodelay", "no");
    /// Sends a full sync without writing a file.
    switch("repl-diskless-sync", "yes");
    /// Seconds to wait for more replicas to share that sync.
    int("repl-diskless-sync-delay", 0, INT_MAX, "5");
    /// How many waiting replicas end that wait early.
    int("repl-diskless-sync-max-replicas", 0, INT_MAX, "0");
    /// When a replica loads straight from the socket.
    choice("repl-diskless-load", &["disabled", "on-empty-db", "swapdb", "flushdb"], "disabled");
    /// Sends a full sync on a second connection.
    switch("repl-rdb-channel", "yes").hidden();
}
