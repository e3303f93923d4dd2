//! The sections on clients and what they have asked for.

use std::collections::BTreeSet;
use std::time::Duration;

use store_core::DbIndex;

use super::Report;
use crate::Cx;
use crate::client::{Link, Need};
use crate::pubsub::Kind;
use crate::stats::{CommandStats, Count, SlowCalls};

pub fn clients(cx: &mut Cx<'_>, report: &mut Report) {
    let clients = cx.engine.clients.all();
    let (mut most_unread, mut most_unsent) = (0, 0);
    let (mut blocked, mut timed, mut tracking, mut subscribed, mut replicas) = (0, 0, 0, 0, 0);
    for client in &clients {
        most_unsent = client.unsent_bytes().max(most_unsent);
        let status = client.status.lock();
        let (activity, waiter) = (&status.activity, status.waiter.as_ref());
        most_unread = activity.unread_bytes.max(most_unread);
        replicas += usize::from(activity.link == Some(Link::Replica));
        tracking += usize::from(activity.tracking.is_on());
        subscribed += usize::from(activity.is_subscribed());
        blocked += usize::from(waiter.is_some() || activity.is_paused);
        timed += usize::from(waiter.is_some_and(|waiter| waiter.terms.deadline.is_some()));
    }
    let (mut watchers, mut watched, mut awaited, mut by_groups) = (BTreeSet::new(), 0, 0, 0);
    cx.engine.interests.for_each(|_, interest| {
        watchers.extend(interest.watchers.keys().map(|&(_, id)| id));
        watched += count_databases(interest.watchers.keys().map(|&(db, _)| db));
        let waiters = interest.waiters.keys();
        awaited += count_databases(waiters.clone().map(|&(db, ..)| db));
        by_groups += count_databases(waiters.filter(|it| it.1 == Need::Group).map(|it| it.0));
    });
    report.field("connected_clients", clients.len() - replicas);
    report.field(
        "cluster_connections",
        cx.engine.host.cluster_node().map_or(0, |it| it.connections()),
    );
    report.field("maxclients", cx.settings().maxclients);
    report.field("client_recent_max_input_buffer", most_unread);
    report.field("client_recent_max_output_buffer", most_unsent);
    report.field("blocked_clients", blocked);
    report.field("tracking_clients", tracking);
    report.field("pubsub_clients", subscribed);
    report.field("watching_clients", watchers.len());
    report.field("clients_in_timeout_table", timed);
    report.field("total_watched_keys", watched);
    report.field("total_blocking_keys", awaited);
    report.field("total_blocking_keys_on_nokey", by_groups);
}

fn count_databases(dbs: impl Iterator<Item = DbIndex>) -> usize {
    dbs.collect::<BTreeSet<_>>().len()
}

pub fn stats(cx: &mut Cx<'_>, report: &mut Report) {
    let (total, rates) = (cx.engine.stats.total(), cx.engine.stats.rates());
    let counts = &total.counts;
    let kilobytes = |bytes: f64| format!("{:.2}", bytes / 1024.0);
    report.field("total_connections_received", counts[Count::ConnectionsReceived]);
    report.field("total_commands_processed", total.calls());
    report.field("instantaneous_ops_per_sec", rates.commands.round());
    let (input_bytes, output_bytes) = counts.network_bytes();
    report.field("total_net_input_bytes", input_bytes);
    report.field("total_net_output_bytes", output_bytes);
    report.field("total_net_repl_input_bytes", counts[Count::ReplicationInputBytes]);
    report.field("total_net_repl_output_bytes", counts[Count::ReplicationOutputBytes]);
    report.field("instantaneous_input_kbps", kilobytes(rates.input_bytes));
    report.field("instantaneous_output_kbps", kilobytes(rates.output_bytes));
    report.field("instantaneous_input_repl_kbps", kilobytes(rates.replication_input_bytes));
    report.field("instantaneous_output_repl_kbps", kilobytes(rates.replication_output_bytes));
    report.field("rejected_connections", counts[Count::ConnectionsRejected]);
    report.field("sync_full", counts[Count::FullSyncs]);
    report.field("sync_partial_ok", counts[Count::PartialSyncs]);
    report.field("sync_partial_err", counts[Count::RefusedPartialSyncs]);
    report.field("expired_subkeys", counts[Count::ExpiredFields]);
    report.field("expired_subkeys_active", counts[Count::ExpiredFieldsActive]);
    report.field("expired_keys", counts[Count::ExpiredKeys]);
    report.field("expired_keys_active", counts[Count::ExpiredKeysActive]);
    report.field("expired_time_cap_reached_count", counts[Count::ExpiryOverruns]);
    report.field("expire_cycle_cpu_milliseconds", counts[Count::ExpiryMicros] / 1000);
    report.field("evicted_keys", counts[Count::EvictedKeys]);
    report.field("evicted_clients", counts[Count::EvictedClients]);
    report.field("evicted_scripts", total.counts[Count::EvictedScripts]);
    let exceeded_ms = cx.engine.eviction.exceeded_ms(cx.clock_reading);
    report.field("total_eviction_exceeded_time", counts[Count::OverLimitMillis] + exceeded_ms);
    report.field("current_eviction_exceeded_time", exceeded_ms);
    report.field("keyspace_hits", counts[Count::Hits]);
    report.field("keyspace_misses", counts[Count::Misses]);
    let names = ["pubsub_channels", "pubsub_patterns", "pubsubshard_channels"];
    for (name, kind) in names.into_iter().zip(Kind::ALL) {
        report.field(name, cx.with_hub(|hub, _| hub.count(kind)));
    }
    report.zeros(&["latest_fork_usec", "total_forks"]);
    report.field("migrate_cached_sockets", cx.engine.migration_links.len());
    report.field("active_defrag_hits", counts[Count::DefragHits]);
    report.field("active_defrag_misses", counts[Count::DefragMisses]);
    report.field("active_defrag_key_hits", counts[Count::DefragKeyHits]);
    report.field("active_defrag_key_misses", counts[Count::DefragKeyMisses]);
    let defrag_ms = cx.engine.defragmenter.active_ms(cx.clock_reading);
    report.field("total_active_defrag_time", counts[Count::DefragMillis] + defrag_ms);
    report.field("current_active_defrag_time", defrag_ms);
    let names = ["tracking_total_keys", "tracking_total_items", "tracking_total_prefixes"];
    for (name, count) in names.into_iter().zip(cx.engine.tracking.count()) {
        report.field(name, count);
    }
    report.field("total_error_replies", total.errors.values().sum::<u64>());
    report.field("total_reads_processed", counts[Count::Reads]);
    report.field("total_writes_processed", counts[Count::Writes]);
    let mut slow = SlowCalls::default();
    total.commands.iter().for_each(|command| slow.merge(command.slow));
    report.field("slowlog_commands_count", slow.count);
    report.field("slowlog_commands_time_ms_max", millis(slow.longest));
    report.field("slowlog_commands_time_ms_sum", millis(slow.total));
    for (name, count) in [
        ("client_query_buffer_limit_disconnections", Count::InputLimitDisconnections),
        ("client_output_buffer_limit_disconnections", Count::OutputLimitDisconnections),
        ("acl_access_denied_auth", Count::AuthFailures),
        ("acl_access_denied_cmd", Count::DeniedCommands),
        ("acl_access_denied_key", Count::DeniedKeys),
        ("acl_access_denied_channel", Count::DeniedChannels),
        ("acl_access_denied_tls_cert", Count::DeniedCertificates),
    ] {
        report.field(name, counts[count]);
    }
}

pub fn hot_keys(cx: &mut Cx<'_>, report: &mut Report) {
    if let Some(survey) = cx.engine.hot_keys_survey() {
        report.field("hotkeys-tracking-active", u8::from(survey.end.is_none()));
        report.field("hotkeys-cmd-cpu-time", cx.engine.hot_keys.totals().overhead.as_millis());
    }
}

pub fn commands(cx: &mut Cx<'_>, report: &mut Report) {
    for (command, stats) in cx.engine.commands.all().iter().zip(cx.engine.stats.total().commands) {
        let CommandStats { calls, nanos, rejected, failed, slow } = stats;
        if calls + rejected + failed > 0 {
            let (usec, each) = (nanos / 1000, nanos as f64 / 1000.0 / calls.max(1) as f64);
            let (total, longest) = (millis(slow.total), millis(slow.longest));
            let slow = match slow.count {
                0 => String::new(),
                count => format!(
                    ",slowlog_count={count},slowlog_time_ms_sum={total},slowlog_time_ms_max={longest}"
                ),
            };
            report.field(
                &format!("cmdstat_{}", command.full_name),
                format_args!(
                    "calls={calls},usec={usec},usec_per_call={each:.2},\
                     rejected_calls={rejected},failed_calls={failed}{slow}"
                ),
            );
        }
    }
}

pub fn latencies(cx: &mut Cx<'_>, report: &mut Report) {
    let percents = &cx.settings().latency_tracking_info_percentiles;
    if !cx.settings().latency_tracking || percents.is_empty() {
        return;
    }
    for (id, histogram) in cx.engine.stats.histograms() {
        let usec = |percent| histogram.percentile(percent) as f64 / 1000.0;
        let parts: Vec<_> = percents.iter().map(|&it| format!("p{it}={:.3}", usec(it))).collect();
        let name = &cx.engine.commands.all()[id].full_name;
        report.field(&format!("latency_percentiles_usec_{name}"), parts.join(","));
    }
}

fn millis(time: Duration) -> String {
    format!("{:.2}", time.as_secs_f64() * 1000.0)
}

pub fn errors(cx: &mut Cx<'_>, report: &mut Report) {
    for (code, count) in cx.engine.stats.total().errors {
        report.field(&format!("errorstat_{}", code.escape_ascii()), format_args!("count={count}"));
    }
}
