//! The sections on the data: how much there is, and where else it is kept.

use std::collections::BTreeMap;

use store_core::{DbIndex, DbSize, LengthClass, Type};

use super::Report;
use super::report::round_size;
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
    cx.in_each_shard(|access, shard| {
        access.sizes(shard).for_each(|(db, size)| *sizes.entry(db).or_default() += size);
    });
    for (db, DbSize { keys, expiring, remaining_ms, with_expiring_fields: hashes }) in sizes {
        let average_ms = remaining_ms.max(0) / expiring.max(1) as i128;
        report.field(
            &format!("db{db}"),
            format_args!("keys={keys},expires={expiring},avg_ttl={average_ms},subexpiry={hashes}"),
        );
    }
}

pub fn key_sizes(cx: &mut Cx<'_>, report: &mut Report) {
    let mut counts = BTreeMap::<(DbIndex, LengthClass), usize>::new();
    cx.in_each_shard(|access, shard| {
        access.lengths(shard).for_each(|(db, class, keys)| {
            *counts.entry((db, class)).or_default() += keys;
        });
    });
    let counts = Vec::from_iter(counts);
    let row = |((db, class), _): &((DbIndex, LengthClass), usize)| (*db, class.value_type());
    for bins in counts.chunk_by(|bin, next| row(bin) == row(next)) {
        let (db, value_type) = row(&bins[0]);
        let subject = match value_type {
            Type::String => "strings_sizes".into(),
            Type::Hash => "hashes_items".into(),
            other => format!("{}s_items", other.name()),
        };
        let show = |&((_, class), keys): &((_, LengthClass), _)| {
            format!("{}={keys}", round_size(class.least()))
        };
        let bins: Vec<_> = bins.iter().map(show).collect();
        report.field(&format!("db{db}_distrib_{subject}"), bins.join(","));
    }
}
