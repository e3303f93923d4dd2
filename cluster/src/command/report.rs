//! The subcommands that describe the cluster to clients and tools.

use std::collections::BTreeMap;
use std::fmt::Write;

use resp_proto::ReplyBuf;

use super::{Outcome, Refusal, Server};
use crate::bus::KIND_NAMES;
use crate::node::{Condition, Node};
use crate::{Cluster, EndpointType, NodeId, SlotSet};

/// Redis's counts for `CLUSTER MIGRATION`, which never runs here.
const ATOMIC_MIGRATION_FIELDS: [&str; 7] = [
    "active_tasks",
    "active_trim_running",
    "active_trim_current_job_keys",
    "active_trim_current_job_trimmed",
    "stats_active_trim_started",
    "stats_active_trim_completed",
    "stats_active_trim_cancelled",
];

impl Cluster {
    pub(super) fn write_info(&self, out: &mut ReplyBuf) {
        out.verbatim(b"txt", self.info());
    }

    /// The text of `CLUSTER INFO`.
    pub fn info(&self) -> String {
        let slots_of = |chosen: fn(&Node) -> bool| -> usize {
            let owners = self.slots.owners().filter(|(id, _)| chosen(&self.nodes[id]));
            owners.map(|(_, slots)| slots.len()).sum()
        };
        let mut text = String::new();
        let mut field =
            |name: &str, value: &dyn std::fmt::Display| _ = write!(text, "{name}:{value}\r\n");
        field("cluster_state", &if self.is_up() { "ok" } else { "fail" });
        field("cluster_slots_assigned", &self.slots.assigned().len());
        field("cluster_slots_ok", &slots_of(Node::is_working));
        field("cluster_slots_pfail", &slots_of(|node| node.condition == Condition::Suspected));
        field("cluster_slots_fail", &slots_of(Node::has_failed));
        field("cluster_known_nodes", &self.nodes.len());
        field("cluster_size", &self.slots.owners().len());
        field("cluster_current_epoch", &self.current_epoch);
        field("cluster_my_epoch", &self.config_epoch());
        for (way, tally) in [("sent", &self.links.sent), ("received", &self.links.received)] {
            for (kind, count) in KIND_NAMES.iter().zip(tally).filter(|(_, count)| **count > 0) {
                field(&format!("cluster_stats_messages_{kind}_{way}"), count);
            }
            field(&format!("cluster_stats_messages_{way}"), &tally.iter().sum::<u64>());
        }
        field("total_cluster_links_buffer_limit_exceeded", &self.links.overflows);
        for name in ATOMIC_MIGRATION_FIELDS {
            field(&format!("cluster_slot_migration_{name}"), &0);
        }
        text
    }

    pub(super) fn write_nodes(&self, is_tls: bool, out: &mut ReplyBuf) {
        let lines = self.nodes.values().map(|node| self.describe(node, is_tls) + "\n");
        out.verbatim(b"txt", lines.collect::<String>());
    }

    pub(super) fn write_replicas(&self, word: &[u8], is_tls: bool, out: &mut ReplyBuf) -> Outcome {
        let master = Some(self.named(word)?).filter(|node| node.is_master());
        let replicas: Vec<_> = self.replicas_of(master.ok_or(Refusal::NotAMaster)?.id).collect();
        out.array(replicas.len());
        replicas.iter().for_each(|node| out.bulk(self.describe(node, is_tls)));
        Ok(())
    }

    pub(super) fn write_slots(&self, is_tls: bool, out: &mut ReplyBuf) {
        let mut replicas: BTreeMap<NodeId, Vec<&Node>> = BTreeMap::new();
        // Clients read from these, so one that has yet to get its data is left out.
        for node in self.members().filter(|node| !node.has_failed() && self.has_data(node)) {
            node.master()
                .into_iter()
                .for_each(|master| replicas.entry(master).or_default().push(node));
        }
        replicas.values_mut().for_each(|nodes| nodes.sort_by_key(|node| node.id));
        let ranges = self.slots.ranges();
        out.array(ranges.len());
        for (range, owner) in ranges {
            let replicas = replicas.get(&owner).map_or(&[][..], Vec::as_slice);
            out.array(3 + replicas.len());
            out.int((*range.start()).into());
            out.int((*range.end()).into());
            self.write_slot_server(&self.nodes[&owner], is_tls, out);
            replicas.iter().for_each(|node| self.write_slot_server(node, is_tls, out));
        }
    }

    fn write_slot_server(&self, node: &Node, is_tls: bool, out: &mut ReplyBuf) {
        let kind = self.config.endpoint_type;
        out.array(4);
        out.bulk_or_null((kind != EndpointType::Unknown).then(|| node.endpoint(kind)));
        out.int(node.address.client_port(is_tls).into());
        out.bulk(node.id.0);
        let has_ip = kind != EndpointType::Ip;
        let has_hostname = kind != EndpointType::Hostname && !node.hostname.is_empty();
        out.map(usize::from(has_ip) + usize::from(has_hostname));
        if has_ip {
            text_field(out, "ip", node.address.host.as_str());
        }
        if has_hostname {
            text_field(out, "hostname", &node.hostname);
        }
    }

    pub(super) fn write_shards(&self, out: &mut ReplyBuf) {
        let mut shards: BTreeMap<NodeId, Vec<&Node>> = BTreeMap::new();
        self.members().for_each(|node| shards.entry(node.shard).or_default().push(node));
        out.array(shards.len());
        for nodes in shards.values_mut() {
            // Some clients take the first node for the master.
            nodes.sort_by_key(|node| (!self.is_voter(node.id), !node.is_master(), node.id));
            let slots =
                nodes.iter().fold(SlotSet::new(), |all, node| &all | self.slots.of(node.id));
            out.map(2);
            out.bulk("slots");
            out.array(2 * slots.ranges().len());
            for slot in slots.ranges().flat_map(|range| [*range.start(), *range.end()]) {
                out.int(slot.into());
            }
            out.bulk("nodes");
            out.array(nodes.len());
            nodes.iter().for_each(|node| self.write_shard_member(node, out));
        }
    }

    fn write_shard_member(&self, node: &Node, out: &mut ReplyBuf) {
        let ports = [("port", node.address.port), ("tls-port", node.address.tls_port)];
        let ports = ports.iter().filter(|(_, port)| *port != 0);
        out.map(6 + ports.clone().count() + usize::from(!node.hostname.is_empty()));
        text_field(out, "id", node.id.as_str());
        ports.for_each(|(name, port)| number_field(out, name, (*port).into()));
        text_field(out, "ip", node.address.host.as_str());
        text_field(out, "endpoint", node.endpoint(self.config.endpoint_type));
        if !node.hostname.is_empty() {
            text_field(out, "hostname", &node.hostname);
        }
        text_field(out, "role", if node.is_master() { "master" } else { "replica" });
        number_field(out, "replication-offset", self.offset_of(node));
        let health = if self.has_data(node) { "online" } else { "loading" };
        text_field(out, "health", if node.has_failed() { "fail" } else { health });
    }

    fn offset_of(&self, node: &Node) -> u64 {
        if node.id == self.id() { self.offset() } else { node.offset }
    }

    fn has_data(&self, node: &Node) -> bool {
        node.is_master() || self.offset_of(node) > 0
    }

    pub(super) fn write_links(&self, server: &dyn Server, out: &mut ReplyBuf) {
        let mut links = Vec::new();
        for node in self.nodes.values() {
            links.extend(node.link.map(|link| ("to", node, link)));
            links.extend(node.inbound_link.map(|link| ("from", node, link)));
        }
        out.array(links.len());
        for (direction, node, link) in links {
            let queued = server.queued_bytes(link) as u64;
            out.map(6);
            text_field(out, "direction", direction);
            text_field(out, "node", node.id.as_str());
            number_field(out, "create-time", self.links.all[&link].made_at);
            text_field(out, "events", if queued > 0 { "rw" } else { "r" });
            number_field(out, "send-buffer-allocated", queued);
            number_field(out, "send-buffer-used", queued);
        }
    }
}

fn text_field(out: &mut ReplyBuf, name: &str, value: &str) {
    out.bulk(name);
    out.bulk(value);
}

fn number_field(out: &mut ReplyBuf, name: &str, value: u64) {
    out.bulk(name);
    out.int(value as i64);
}
