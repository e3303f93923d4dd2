//! Settings without effect: the details of snapshots and append-only files.

use super::*;

table! {
    /// Deletes snapshots that were made only for replication.
    switch("rdb-del-sync-files", "no");
    /// Syncs a snapshot to disk as it is written.
    switch("rdb-save-incremental-fsync", "yes");
    /// Bytes loaded between turns of answering clients.
    int("loading-process-events-interval-bytes", 1024, INT_MAX, "524288").hidden();
    /// When loaded values are checked in depth. Here they always are.
    choice("sanitize-dump-payload", &["no", "yes", "clients"], "no");

    /// How often the append-only file is synced to disk.
    choice("appendfsync", &["everysec", "always", "no"], "everysec");
    /// Skips those syncs during a snapshot or rewrite.
    switch("no-appendfsync-on-rewrite", "no");
    /// The growth that starts a rewrite.
    int("auto-aof-rewrite-percentage", 0, INT_MAX, "100");
    /// The size below which no rewrite starts by itself.
    size("auto-aof-rewrite-min-size", 0, "67108864");
    /// Syncs a rewrite to disk as it is written.
    switch("aof-rewrite-incremental-fsync", "yes");
    /// Writes the base file as a snapshot.
    switch("aof-use-rdb-preamble", "yes");
    /// Notes the time in the append-only file.
    switch("aof-timestamp-enabled", "no");
    /// Loads an append-only file whose last command is cut short.
    switch("aof-load-truncated", "yes");
    /// How many damaged bytes at the end of that file may be dropped.
    int("aof-load-corrupt-tail-max-size", 0, LONG_MAX, "0");
    /// Keeps superseded append-only files, for tests.
    switch("aof-disable-auto-gc", "no").hidden();
}
