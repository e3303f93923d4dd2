//! The sections on the data: how much there is, and where else it is kept.

use std::collections::BTreeMap;

use store_core::{DbIndex, DbSize};

use super::Report;
use crate::Cx;

pub fn replication(cx: &mut Cx<'_>, report: &mut Report) {
    if let Some(replicator) = cx.engine.replicator() {
        let fields = replicator.info(cx.settings());
        return fields.iter().for_each(|(name, value)| report.field(name, value));
    }
    report.field("role", "master");
    report.field("connected_slaves", 0);
    report.field("master_failover_state", "no-failover");
    report.field("master_repl_offset", 0);
    report.field("second_repl_offset", -1);
    report.zeros(&[
        "repl_backlog_active",
        "repl_backlog_first_byte_offset",
        "repl_backlog_histlen",
    ]);
}

pub fn cluster(cx: &mut Cx<'_>, report: &mut Report) {
    report.field("cluster_enabled", u8::from(cx.settings().cluster_enabled));
}

/// Counts a shard at a time, so that watching a server does not pause it.
pub fn keyspace(cx: &mut Cx<'_>, report: &mut Report) {
    let mut sizes = BTreeMap::<DbIndex, DbSize>::new();
    for shard in cx.engine.keyspace.shards() {
        cx.in_shard(shard, |access| {
            access.sizes(shard).for_each(|(db, size)| *sizes.entry(db).or_default() += size);
        });
    }
    for (db, DbSize { keys, expiring, remaining_ms, with_expiring_fields: hashes }) in sizes {
        let average_ms = remaining_ms.max(0) / expiring.max(1) as i128;
        report.field(
            &format!("db{db}"),
            format_args!("keys={keys},expires={expiring},avg_ttl={average_ms},subexpiry={hashes}"),
        );
    }
}
