//! A node as a line of text.

use std::fmt::{self, Write};

use super::{IMPORTED_SLOTS, LEFT_SHARD, LEGACY, RECORD};
use crate::node::{Condition, Node};
use crate::{Address, Cluster};

impl Cluster {
    /// What [`Action::Save`](crate::Action::Save) writes, and [`Self::load`] reads.
    pub fn nodes_conf(&self) -> String {
        let mut text = String::new();
        for node in self.members() {
            _ = writeln!(
                text,
                "{}",
                Line { cluster: self, node, is_for_file: true, is_tls: false }
            );
        }
        let (current, voted) = (self.current_epoch, self.failover.last_vote_epoch);
        _ = write!(text, "vars currentEpoch {current} lastVoteEpoch {voted}");
        if !self.moves.imported.is_empty() {
            _ = write!(
                text,
                " {IMPORTED_SLOTS} {}",
                self.moves.imported.to_string().replace(' ', ",")
            );
        }
        if self.in_sync.has_left_shard {
            _ = write!(text, " {LEFT_SHARD} yes");
        }
        if let Some(legacy) = &self.in_sync.legacy {
            _ = write!(text, " {LEGACY} {},", legacy.to_string().replace(' ', ","));
        }
        for (shard, arbiter) in &self.in_sync.arbiters {
            _ = write!(text, "\nvars {RECORD} {shard}/{arbiter}");
        }
        text + "\n"
    }

    /// A line of `CLUSTER NODES`, without its end.
    pub(crate) fn describe(&self, node: &Node, is_tls: bool) -> String {
        Line { cluster: self, node, is_for_file: false, is_tls }.to_string()
    }
}

struct Line<'a> {
    cluster: &'a Cluster,
    node: &'a Node,
    is_for_file: bool,
    is_tls: bool,
}

impl fmt::Display for Line<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { cluster, node, is_for_file, is_tls } = *self;
        let Address { host, port, tls_port, bus_port } = node.address.swapped_if(is_tls);
        let is_me = node.id == cluster.id();
        write!(f, "{} {host}:{port}@{bus_port}", node.id)?;
        if is_for_file || !node.hostname.is_empty() {
            write!(f, ",{}", node.hostname)?;
        }
        if is_for_file {
            write!(f, ",tls-port={tls_port}")?;
            if !node.human_name.is_empty() {
                write!(f, ",nodename={}", node.human_name)?;
            }
            write!(f, ",shard-id={}", node.shard)?;
        }
        let flags = [
            ("myself", is_me),
            ("master", node.is_master() && node.handshake.is_none()),
            ("slave", !node.is_master()),
            ("fail?", node.condition == Condition::Suspected),
            ("fail", node.has_failed()),
            ("handshake", node.handshake.is_some()),
            ("noaddr", host.is_empty() && !is_me),
            ("nofailover", node.no_failover),
        ];
        for (index, (name, _)) in flags.iter().filter(|(_, is_set)| *is_set).enumerate() {
            write!(f, "{}{name}", if index == 0 { ' ' } else { ',' })?;
        }
        let master = cluster.master_of(node).map_or("-", |master| master.id.as_str());
        let (pinged, epoch) = (node.awaited_since.unwrap_or(0), cluster.leader_of(node).epoch);
        let link =
            if is_me || cluster.open_link(node).is_some() { "connected" } else { "disconnected" };
        write!(f, " {master} {pinged} {} {epoch} {link}", node.answered_at)?;

        // Read back, a slot that its owner has given up would seem to be claimed in its epoch.
        let slots =
            if is_for_file { &cluster.claimed_by(node.id) } else { cluster.slots.of(node.id) };
        if !slots.is_empty() {
            write!(f, " {slots}")?;
        }
        if is_me && (node.is_master() || is_for_file) {
            write!(f, "{}", cluster.moves)?;
        }
        Ok(())
    }
}
