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

    /// Syncs a rewrite to disk as it is written. Here it always is.
    switch("aof-rewrite-incremental-fsync", "yes");
    /// Writes the AOF's base as an RDB file. Here it always is one.
    switch("aof-use-rdb-preamble", "yes");
    /// Keeps superseded append-only files, for tests.
    switch("aof-disable-auto-gc", "no").hidden();
}
