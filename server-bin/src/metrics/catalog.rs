//! Which fields of `INFO` become which metrics. Nothing is counted for their sake alone.

use std::collections::BTreeMap;
use std::time::Duration;

use engine::Engine;

use super::page::{Labels, Metric, Page};

/// The fields that are one figure each. A field that `INFO` leaves out has no metric either.
#[rustfmt::skip]
const FIGURES: &[(&str, Metric)] = &[
    ("uptime_in_seconds", Metric("uptime_seconds", "How long the server has run.")),
    ("connected_clients", Metric("clients_connected", "Clients, without replicas.")),
    ("maxclients", Metric("clients_max", "The most clients that may connect.")),
    ("blocked_clients", Metric("clients_blocked", "Clients that wait in a blocking command or a pause.")),
    ("pubsub_clients", Metric("clients_subscribed", "Clients with a subscription.")),
    ("tracking_clients", Metric("clients_tracking", "Clients with CLIENT TRACKING on.")),
    ("total_connections_received", Metric("connections_received_total", "Connections that were accepted.")),
    ("rejected_connections", Metric("connections_rejected_total", "Connections refused by maxclients or protected mode.")),
    ("evicted_clients", Metric("clients_evicted_total", "Clients closed by maxmemory-clients.")),
    ("client_query_buffer_limit_disconnections", Metric("clients_over_input_limit_total", "Clients closed for too much input.")),
    ("client_output_buffer_limit_disconnections", Metric("clients_over_output_limit_total", "Clients closed for too much unsent output.")),
    ("acl_access_denied_auth", Metric("auth_failures_total", "Logins that failed.")),
    ("acl_access_denied_cmd", Metric("acl_denied_commands_total", "Commands refused by a command rule.")),
    ("acl_access_denied_key", Metric("acl_denied_keys_total", "Commands refused by a key rule.")),
    ("acl_access_denied_channel", Metric("acl_denied_channels_total", "Commands refused by a channel rule.")),
    ("total_net_input_bytes", Metric("network_input_bytes_total", "Bytes from clients, replicas and the master.")),
    ("total_net_output_bytes", Metric("network_output_bytes_total", "Bytes to clients, replicas and the master.")),
    ("total_commands_processed", Metric("commands_processed_total", "Commands that have run.")),
    ("slowlog_commands_count", Metric("slow_commands_total", "Commands that went into the slow log.")),
    ("keyspace_hits", Metric("keyspace_hits_total", "Reads of a key that existed.")),
    ("keyspace_misses", Metric("keyspace_misses_total", "Reads of a key that did not.")),
    ("expired_keys", Metric("keys_expired_total", "Keys removed for being due.")),
    ("evicted_keys", Metric("keys_evicted_total", "Keys removed for maxmemory.")),
    ("pubsub_channels", Metric("pubsub_channels", "Channels with a subscriber.")),
    ("used_cpu_user", Metric("cpu_user_seconds_total", "Processor time in the server's own code.")),
    ("used_cpu_sys", Metric("cpu_system_seconds_total", "Processor time in the kernel.")),
    ("threads", Metric("threads", "Threads that execute commands.")),
    ("used_memory", Metric("memory_used_bytes", "Memory that is allocated.")),
    ("used_memory_rss", Metric("memory_resident_bytes", "Memory that is resident.")),
    ("used_memory_peak", Metric("memory_peak_bytes", "The most that was seen allocated.")),
    ("used_memory_dataset", Metric("memory_dataset_bytes", "Memory in keys and values.")),
    ("used_memory_vm_total", Metric("memory_lua_bytes", "Memory in Lua's heaps.")),
    ("maxmemory", Metric("memory_max_bytes", "The maxmemory setting; 0 for no limit.")),
    ("mem_clients_normal", Metric("memory_clients_bytes", "Memory that counts towards maxmemory-clients.")),
    ("mem_total_replication_buffers", Metric("memory_replication_bytes", "Memory in the replication stream.")),
    ("current_cow_size", Metric("memory_snapshot_bytes", "Memory that a running snapshot retains.")),
    ("loading", Metric("loading", "Whether data is being loaded.")),
    ("rdb_changes_since_last_save", Metric("rdb_unsaved_changes", "Changes since the last save.")),
    ("rdb_bgsave_in_progress", Metric("rdb_save_in_progress", "Whether a background save is running.")),
    ("rdb_last_save_time", Metric("rdb_last_save_timestamp_seconds", "When the last save succeeded.")),
    ("rdb_last_bgsave_status", Metric("rdb_last_save_ok", "Whether the last background save succeeded.")),
    ("rdb_saves", Metric("rdb_saves_total", "Saves that were started.")),
    ("aof_enabled", Metric("aof_enabled", "Whether the append-only file is on.")),
    ("aof_last_write_status", Metric("aof_last_write_ok", "Whether the append-only file can be written.")),
    ("aof_current_size", Metric("aof_size_bytes", "The size of the append-only files.")),
    ("aof_buffer_length", Metric("aof_unwritten_bytes", "What waits to be written to them.")),
    ("aof_rewrite_in_progress", Metric("aof_rewrite_in_progress", "Whether they are being rewritten.")),
    ("aof_last_bgrewrite_status", Metric("aof_last_rewrite_ok", "Whether the last rewrite succeeded.")),
    ("aof_rewrites", Metric("aof_rewrites_total", "Rewrites that were started.")),
    ("master_repl_offset", Metric("replication_offset_bytes", "How far the replication stream has come.")),
    ("connected_slaves", Metric("replicas_connected", "Replicas that are connected.")),
    ("master_link_status", Metric("master_link_up", "Whether this replica follows its master.")),
    ("master_last_io_seconds_ago", Metric("master_silence_seconds", "How long ago the master was heard; -1 while the link is down.")),
    ("master_sync_in_progress", Metric("master_sync_in_progress", "Whether this replica is in a full sync.")),
    ("sync_full", Metric("full_syncs_total", "Full syncs given to replicas.")),
    ("sync_partial_ok", Metric("partial_syncs_total", "Replicas that resumed from the backlog.")),
    ("sync_partial_err", Metric("partial_syncs_refused_total", "Replicas that could not resume.")),
    ("replication_ack", Metric("replication_lossless", "Whether replies wait for the in-sync set.")),
    ("in_sync_record_pending", Metric("in_sync_record_pending", "Whether a change of that set waits for the arbiters.")),
    ("cluster_state", Metric("cluster_up", "Whether this node finds the cluster able to serve.")),
    ("cluster_slots_assigned", Metric("cluster_slots_assigned", "Slots that have a master.")),
    ("cluster_slots_pfail", Metric("cluster_slots_suspected", "Slots whose master this node suspects.")),
    ("cluster_slots_fail", Metric("cluster_slots_failed", "Slots whose master has failed.")),
    ("cluster_known_nodes", Metric("cluster_known_nodes", "Nodes that this one knows, with itself.")),
    ("cluster_size", Metric("cluster_masters", "Masters that have slots.")),
    ("cluster_current_epoch", Metric("cluster_current_epoch", "The highest epoch that this node knows.")),
    ("cluster_stats_messages_sent", Metric("cluster_messages_sent_total", "Messages sent on the bus.")),
    ("cluster_stats_messages_received", Metric("cluster_messages_received_total", "Messages received on the bus.")),
    ("sentinel_masters", Metric("sentinel_masters", "Masters that this Sentinel watches.")),
    ("sentinel_tilt", Metric("sentinel_tilt", "Whether this Sentinel distrusts its clock, and takes no action.")),
];

/// The parts of a `cmdstat_` line.
#[rustfmt::skip]
const OF_COMMAND: &[(&str, Metric)] = &[
    ("calls", Metric("command_calls_total", "Calls of a command that ran.")),
    ("rejected_calls", Metric("command_rejections_total", "Calls refused before they ran.")),
    ("failed_calls", Metric("command_failures_total", "Calls that ran and gave an error.")),
];

/// The parts of a line of `Keyspace`.
const OF_DATABASE: &[(&str, Metric)] = &[
    ("keys", Metric("keys", "Keys in a database.")),
    ("expires", Metric("keys_with_deadline", "Those of them that will expire.")),
];

/// The parts of a `slave` line.
#[rustfmt::skip]
const OF_REPLICA: &[(&str, Metric)] = &[
    ("state", Metric("replica_online", "Whether a replica has its data, and follows the stream.")),
    ("lag", Metric("replica_lag_seconds", "How long ago a replica last acknowledged.")),
];

/// The parts of a Sentinel's `master` line.
#[rustfmt::skip]
const OF_MASTER: &[(&str, Metric)] = &[
    ("status", Metric("sentinel_master_up", "Whether a master answers this Sentinel.")),
    ("slaves", Metric("sentinel_master_replicas", "The replicas known for a master.")),
    ("sentinels", Metric("sentinel_master_sentinels", "The Sentinels known for a master, with this one.")),
];

const INFO: Metric = Metric("info", "Always 1. The labels say what the server is.");
const READY: Metric = Metric("ready", "Whether /ready answers 200.");
const DURATION: Metric = Metric("command_duration_seconds", "How long a command took to run.");
const ERRORS: Metric = Metric("errors_total", "Error replies, by their first word.");
const REPLICA_LAG: Metric = Metric("replica_lag_bytes", "What a replica has yet to acknowledge.");
const IN_SYNC_COUNT: Metric = Metric("in_sync_replicas", "Replicas in the in-sync set.");
const IN_SYNC: Metric = Metric("in_sync_member", "1 for each replica in the in-sync set.");
const MASTER: Metric = Metric("sentinel_master_info", "Always 1. Says where a master is.");

const BOUNDS_MICROS: [u64; 12] =
    [1, 5, 10, 50, 100, 500, 1000, 5000, 10_000, 100_000, 1_000_000, 10_000_000];
const MAX_CODE_BYTES: usize = 20;

type Fields<'a> = BTreeMap<&'a str, &'a str>;

/// The page of `/metrics`. It may block the thread for a moment.
pub fn render(engine: &Engine) -> String {
    let (info, mut page) = (engine.info(), Page::default());
    let info: Fields<'_> = info.iter().map(|(name, value)| (&**name, &**value)).collect();
    describe(&mut page, &info);
    page.add(READY, &[], u8::from(engine.hindrance().is_none()).into());
    for latencies in engine.latencies() {
        let bucket = |micros: u64| {
            ((micros as f64 / 1e6).to_string(), latencies.within(Duration::from_micros(micros)))
        };
        let mut buckets = Vec::from(BOUNDS_MICROS.map(bucket));
        buckets.push(("+Inf".into(), latencies.within(Duration::MAX)));
        let line = info.get(&*format!("cmdstat_{}", latencies.command));
        let micros = line.and_then(|line| number(&parts(line), "usec")).unwrap_or(0.0);
        page.add_histogram(DURATION, &[("command", latencies.command)], &buckets, micros / 1e6);
    }
    page.text()
}

fn describe(page: &mut Page, info: &Fields<'_>) {
    let names = [("version", "cinnabar_version"), ("mode", "redis_mode"), ("role", "role")];
    let labels = names.map(|(label, field)| Some((label, *info.get(field)?)));
    page.add(INFO, &Vec::from_iter(labels.into_iter().flatten()), 1.0);
    add_figures(page, FIGURES, &[], info);
    for (&name, &line) in info {
        let numbered =
            |start: &str| name.strip_prefix(start).filter(|it| it.parse::<u32>().is_ok());
        if let Some(command) = name.strip_prefix("cmdstat_") {
            add_figures(page, OF_COMMAND, &[("command", command)], &parts(line));
        } else if let Some(code) = name.strip_prefix("errorstat_") {
            add_figures(page, &[("count", ERRORS)], &[("code", safe_code(code))], &parts(line));
        } else if let Some(db) = numbered("db") {
            add_figures(page, OF_DATABASE, &[("db", db)], &parts(line));
        } else if numbered("slave").is_some() {
            add_replica(page, &parts(line), number(info, "master_repl_offset"));
        } else if numbered("master").is_some() {
            add_master(page, line);
        } else if name == "in_sync_replicas" {
            let members = line.split(',').filter(|member| member.contains(':'));
            page.add(IN_SYNC_COUNT, &[], members.clone().count() as f64);
            members.for_each(|member| page.add(IN_SYNC, &[("replica", member)], 1.0));
        }
    }
}

fn add_replica(page: &mut Page, parts: &Fields<'_>, offset: Option<f64>) {
    let [ip, port] = ["ip", "port"].map(|name| parts.get(name).copied().unwrap_or_default());
    let labels = [("replica", &*format!("{ip}:{port}"))];
    add_figures(page, OF_REPLICA, &labels, parts);
    if let Some((ours, its)) = offset.zip(number(parts, "offset")) {
        page.add(REPLICA_LAG, &labels, (ours - its).max(0.0));
    }
}

fn add_master(page: &mut Page, line: &str) {
    // The name may itself have commas.
    let Some((name, rest)) = line.rfind(",status=").map(|at| line.split_at(at)) else { return };
    let (label, parts) = (("master", name.strip_prefix("name=").unwrap_or(name)), parts(rest));
    add_figures(page, OF_MASTER, &[label], &parts);
    page.add(MASTER, &[label, ("address", parts.get("address").unwrap_or(&""))], 1.0);
}

fn add_figures(page: &mut Page, table: &[(&str, Metric)], labels: &Labels<'_>, from: &Fields<'_>) {
    for &(name, metric) in table {
        number(from, name).inspect(|&value| page.add(metric, labels, value));
    }
}

/// A script can give any text as an error, such as the name or the value of a key.
fn safe_code(code: &str) -> &str {
    let is_usual = code.len() <= MAX_CODE_BYTES && code.bytes().all(|it| it.is_ascii_uppercase());
    if is_usual { code } else { "other" }
}

fn parts(line: &str) -> Fields<'_> {
    line.split(',').filter_map(|part| part.split_once('=')).collect()
}

/// A state is 1 if it is the good one, and else 0.
fn number(fields: &Fields<'_>, name: &str) -> Option<f64> {
    let value = *fields.get(name)?;
    let is_good = matches!(value, "ok" | "up" | "online" | "in-sync");
    Some(value.parse().unwrap_or(u8::from(is_good).into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_of_several_parts_become_labelled_series() {
        let info = [
            ("master_repl_offset", "900"),
            ("slave0", "ip=h,port=1,state=online,offset=850,lag=2"),
            ("in_sync_replicas", "h:1,h:2"),
            ("master0", "name=a,status=ok,status=sdown,address=h:3,slaves=2,sentinels=3"),
            ("errorstat_user_17", "count=1"),
            ("errorstat_user_18", "count=2"),
        ];
        let mut page = Page::default();
        describe(&mut page, &info.into());
        let text = page.text();
        for line in [
            r#"cinnabar_replica_lag_bytes{replica="h:1"} 50"#,
            r#"cinnabar_replica_lag_seconds{replica="h:1"} 2"#,
            r#"cinnabar_in_sync_member{replica="h:2"} 1"#,
            "cinnabar_in_sync_replicas 2",
            r#"cinnabar_sentinel_master_up{master="a,status=ok"} 0"#,
            r#"cinnabar_errors_total{code="other"} 3"#,
        ] {
            assert!(text.lines().any(|other| other == line), "{line} is not in\n{text}");
        }
    }

    #[test]
    fn the_manual_lists_every_metric() {
        let manual = std::fs::read_to_string("../docs/monitoring.md").unwrap();
        let tables = [FIGURES, OF_COMMAND, OF_DATABASE, OF_REPLICA, OF_MASTER].concat();
        let others = [INFO, READY, DURATION, ERRORS, REPLICA_LAG, IN_SYNC_COUNT, IN_SYNC, MASTER];
        for Metric(name, _) in tables.into_iter().map(|row| row.1).chain(others) {
            assert!(manual.contains(&format!("`{name}`")), "{name} is missing");
        }
    }
}
