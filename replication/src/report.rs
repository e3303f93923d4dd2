//! `INFO replication` and `ROLE`. Sentinels and clients parse both, so the names are Redis's.

use std::fmt::Display;
use std::time::Duration;

use resp_proto::ReplyBuf;

use crate::Framing;
use crate::link::{Link, Phase};
use crate::master::{Replica, Stage};
use crate::{Node, ReplId};

#[derive(Default)]
struct Fields(Vec<(String, String)>);

impl Fields {
    fn add(&mut self, name: &str, value: impl Display) {
        self.0.push((name.to_owned(), value.to_string()));
    }
}

impl Node {
    /// Whether it is getting a snapshot from its master, or loading one.
    pub fn is_in_full_sync(&self) -> bool {
        self.link.as_ref().is_some_and(|link| state_name(link) == "sync")
    }

    /// The fields of `INFO replication`. `counts_good_replicas` says whether any are required.
    pub fn info(&self, counts_good_replicas: bool, now: Duration) -> Vec<(String, String)> {
        let mut fields = Fields::default();
        fields.add("role", if self.link.is_some() { "slave" } else { "master" });
        self.link.iter().for_each(|link| self.describe_link(link, now, &mut fields));
        fields.add("connected_slaves", self.replicas.len());
        if counts_good_replicas {
            fields.add("min_slaves_good_slaves", self.good_replicas(now));
        }
        for (index, replica) in self.replicas.values().enumerate() {
            fields.add(&format!("slave{index}"), describe_replica(replica, now));
        }
        let failover = match (&self.failover, &self.link) {
            (None, _) => "no-failover",
            (Some(_), None) => "waiting-for-sync",
            (Some(_), Some(_)) => "failover-in-progress",
        };
        fields.add("master_failover_state", failover);
        let (previous, parted) = self.history.previous.unzip();
        fields.add("master_replid", self.history.id);
        fields.add("master_replid2", previous.unwrap_or(ReplId::NONE));
        fields.add("master_repl_offset", self.offset);
        fields.add("second_repl_offset", parted.map_or(-1, |offset| i128::from(offset) + 1));
        fields.add("repl_backlog_active", u8::from(self.backlog.is_some()));
        fields.add("repl_backlog_size", self.config.backlog_bytes);
        let first_byte = self.backlog.as_ref().map_or(0, |backlog| backlog.span().start() + 1);
        fields.add("repl_backlog_first_byte_offset", first_byte);
        fields.add("repl_backlog_histlen", self.backlog_bytes());
        self.promise_fields().into_iter().for_each(|(name, value)| fields.add(name, value));
        fields.0
    }

    fn describe_link(&self, link: &Link, now: Duration, fields: &mut Fields) {
        let since =
            |at: Option<Duration>| at.map_or(-1, |at| now.saturating_sub(at).as_secs() as i64);
        fields.add("master_host", &link.master.host);
        fields.add("master_port", link.master.port);
        fields.add("master_link_status", if link.is_up() { "up" } else { "down" });
        fields.add("master_last_io_seconds_ago", since(link.is_up().then_some(link.heard_at)));
        fields.add("master_sync_in_progress", u8::from(self.is_in_full_sync()));
        fields.add("slave_read_repl_offset", self.offset);
        fields.add("slave_repl_offset", self.offset);
        fields.add("master_total_sync_attempts", self.links_made);
        if self.is_in_full_sync() {
            describe_download(link.download, fields);
            fields.add("master_sync_last_io_seconds_ago", since(Some(link.heard_at)));
        }
        let state = if link.is_up() { "up" } else { "down" };
        fields.add(&format!("master_link_{state}_since_seconds"), since(link.changed_at));
        fields.add("replica_apply_failures", self.apply_failures);
        fields.add("slave_priority", self.config.priority);
        fields.add("slave_read_only", u8::from(self.config.is_read_only));
        fields.add("replica_announced", u8::from(self.config.is_announced));
    }

    /// Writes the reply of `ROLE`.
    pub fn reply_role(&self, out: &mut ReplyBuf) {
        if let Some(link) = &self.link {
            out.array(5);
            out.bulk("slave");
            out.bulk(&link.master.host);
            out.int(link.master.port.into());
            out.bulk(state_name(link));
            return out.int(if link.is_up() { self.offset as i64 } else { -1 });
        }
        let online = self.replicas.values().filter(|replica| replica.is_online());
        out.array(3);
        out.bulk("master");
        out.int(self.offset as i64);
        out.array(online.clone().count());
        for Replica { address, applied, .. } in online {
            out.array(3);
            out.bulk(&address.host);
            out.bulk(address.port.to_string());
            out.bulk(applied.unwrap_or(0).to_string());
        }
    }
}

/// As in Redis, the total is -1 until the snapshot starts, and 0 for one that gives no length.
fn describe_download(download: Option<(Framing, u64)>, fields: &mut Fields) {
    let (total, read) = match download {
        None => (-1, 0),
        Some((Framing::Mark(_), read)) => (0, read as i64),
        // The stream may have come right behind it.
        Some((Framing::Length(total), read)) => (total as i64, read.min(total) as i64),
    };
    fields.add("master_sync_total_bytes", total);
    fields.add("master_sync_read_bytes", read);
    fields.add("master_sync_left_bytes", total - read);
    let percent = if total == 0 { 0.0 } else { 100.0 * read as f64 / total as f64 };
    fields.add("master_sync_perc", format_args!("{percent:.2}"));
}

fn describe_replica(replica: &Replica, now: Duration) -> String {
    let (state, lag) = match replica.stage {
        Stage::AwaitingSnapshot => ("wait_bgsave", 0),
        Stage::ReceivingSnapshot => ("send_bulk", 0),
        _ => ("online", replica.lag_seconds(now)),
    };
    // The replica chose the host, and must not add fields with it.
    let (ip, port) = (replica.address.host.replace([',', '='], "_"), replica.address.port);
    format!("ip={ip},port={port},state={state},offset={},lag={lag}", replica.applied.unwrap_or(0))
}

fn state_name(link: &Link) -> &'static str {
    match link.phase {
        Phase::Resting { .. } => "connect",
        Phase::Connecting => "connecting",
        Phase::Greeting | Phase::Introducing { .. } | Phase::Asking => "handshake",
        Phase::AwaitingSnapshot(..) | Phase::Receiving(..) | Phase::Installing(..) => "sync",
        Phase::Streaming => "connected",
    }
}
