//! How nodes come to know each other, and are forgotten.

use std::net::IpAddr;

use crate::bus::{Body, Flags, Gossip, Header};
use crate::links::Link;
use crate::node::{Handshake, Node, Role};
use crate::{Address, Cluster, LinkId, Millis, NodeId};

/// For this long, gossip cannot bring a forgotten node back.
const FORGET_SECONDS: u64 = 60;
const MIN_HANDSHAKE_TIMEOUT: Millis = 1000;
/// How far ahead another node's clock may be for its times to be used.
const CLOCK_TOLERANCE: Millis = 500;

impl Cluster {
    /// Asks who is at an address.
    pub(crate) fn start_handshake(&mut self, address: Address, is_meeting: bool) {
        if !self.nodes.values().any(|node| node.handshake.is_some() && node.address == address) {
            let mut node = Node::new(NodeId::random(&mut self.rng), address);
            node.handshake = Some(Handshake { since: self.now, is_meeting });
            self.add_node(node);
        }
    }

    fn add_node(&mut self, node: Node) {
        let id = node.id;
        self.nodes.insert(id, node);
        self.connect(id);
    }

    pub(crate) fn abandon_handshakes(&mut self) {
        let patience = self.config.node_timeout.max(MIN_HANDSHAKE_TIMEOUT);
        let is_late =
            |node: &&Node| node.handshake.is_some_and(|it| self.now > it.since + patience);
        for id in self.nodes.values().filter(is_late).map(|node| node.id).collect::<Vec<_>>() {
            let Address { host, bus_port, .. } = self.nodes[&id].address;
            tracing::warn!("no cluster node has answered at {host}:{bus_port}");
            self.remove_node(id);
        }
    }

    /// Learns what an inbound link tells of the addresses at its ends.
    pub(super) fn hear_caller(
        &mut self,
        id: LinkId,
        link: Link,
        header: &Header,
        body: &Body,
        (remote, local): (IpAddr, IpAddr),
    ) {
        let is_known = self.member(header.sender).is_some();
        let is_peer = is_known && header.sender != self.id();
        if is_peer && link.peer.is_none() {
            self.attribute_link(id, header.sender);
        }
        if !matches!(body, Body::Ping(_) | Body::Meet(_)) {
            return;
        }
        let is_meeting = matches!(body, Body::Meet(_));
        let is_told = !self.config.address.host.is_empty();
        if !is_told && (is_meeting || self.me().address.host.is_empty()) {
            self.nodes[0].address.host = local.into();
            self.note_change();
        }
        let host = if header.address.host.is_empty() { remote.into() } else { header.address.host };
        let address = Address { host, ..header.address };
        if is_peer {
            self.relocate(header.sender, address);
        } else if is_meeting && !is_known {
            self.start_handshake(address, false);
        }
    }

    /// Checks who answers over a link that this node made. Says whether it is a new member.
    pub(super) fn identify(&mut self, id: LinkId, link: Link, header: &Header) -> bool {
        let Some(expected) = link.peer.filter(|&peer| peer != header.sender) else { return false };
        let Node { handshake, address, .. } = self.nodes[&expected];
        if handshake.is_none() {
            tracing::warn!("{} is now at the address of {}", header.sender, self.nodes[&expected]);
            self.relocate(expected, Address::default());
            return false;
        } else if self.nodes.contains_key(&header.sender) {
            self.remove_node(expected);
            if header.sender != self.id() && !self.nodes[&header.sender].is_working() {
                self.relocate(header.sender, address);
            }
            return false;
        }
        self.nodes.swap_remove(&expected);
        let mut node = Node::new(header.sender, Address { host: address.host, ..header.address });
        tracing::info!("{node} has joined");
        (node.link, node.is_newcomer) = (Some(id), true);
        self.links.all[&id].peer = Some(node.id);
        self.forgotten.remove(&node.id);
        self.nodes.insert(node.id, node);
        self.pending.save = true;
        true
    }

    /// Tells a newcomer of everyone and everyone of it, which gossip would take many rounds to do.
    pub(super) fn introduce(&mut self, newcomer: NodeId) {
        let others: Vec<_> = self.members().skip(1).map(|node| node.id).collect();
        self.tell(|node| node.id == newcomer, &others);
        self.tell(|node| node.id != newcomer, &[newcomer]);
    }

    pub(super) fn hear_gossip(&mut self, sender: NodeId, is_voter: bool, gossip: &Gossip) {
        let has_address =
            !gossip.flags.has_any(Flags::NO_ADDRESS) && !gossip.address.host.is_empty();
        let Some(index) = self.nodes.get_index_of(&gossip.id) else {
            if has_address && !self.forgotten.contains_key(&gossip.id) {
                let mut node = Node::new(gossip.id, gossip.address);
                if gossip.flags.has_any(Flags::REPLICA) {
                    node.role = Role::Replica(None);
                }
                // So that its first word from here has this node's hostname beside its slots.
                node.reads_extensions = gossip.flags.has_any(Flags::READS_EXTENSIONS);
                self.add_node(node);
                self.pending.save_later = true;
            }
            return;
        };
        if index == 0 || gossip.id == sender || self.nodes[index].handshake.is_some() {
            return;
        }
        let is_suspected = gossip.flags.has_any(Flags::SUSPECTED | Flags::FAILED);
        self.hear_report(index, sender, is_suspected && is_voter);
        let (shard, node) = (self.me().shard, &mut self.nodes[index]);
        if is_suspected {
            return;
        } else if !node.is_working() && has_address {
            return self.relocate(gossip.id, gossip.address);
        }
        // Another's answer saves a ping, except in this shard, whose offsets must be fresh.
        let answered_at = Millis::from(gossip.answered_at) * 1000;
        let is_quiet = node.awaited_since.is_none() && node.reports.is_empty();
        if is_quiet && node.shard != shard && answered_at <= self.now + CLOCK_TOLERANCE {
            node.answered_at = node.answered_at.max(answered_at);
        }
    }

    pub(super) fn hear_forgotten(&mut self, id: NodeId, seconds: u64) {
        if id != self.id() && Some(id) != self.master() && self.nodes.contains_key(&id) {
            self.forget(id, seconds);
        }
    }

    /// Removes a node here, and asks the others to.
    pub(crate) fn forget_everywhere(&mut self, id: NodeId) {
        self.forget(id, FORGET_SECONDS);
        self.note_own_change();
    }

    fn forget(&mut self, id: NodeId, seconds: u64) {
        tracing::info!("{} is forgotten", self.nodes[&id]);
        self.forgotten.insert(id, self.now + seconds.min(FORGET_SECONDS) * 1000);
        self.remove_node(id);
    }

    pub(crate) fn remove_node(&mut self, id: NodeId) {
        let Node { link, inbound_link, .. } = self.nodes[&id];
        self.close(link);
        self.close(inbound_link);
        self.assign(&self.slots.of(id).clone(), None);
        self.redirect_moves();
        self.failover.disputes.forget(id);
        self.moves.migrating.retain(|_, target| *target != id);
        self.moves.importing.retain(|_, source| *source != id);
        self.troubled.remove(&id);
        self.in_sync.foreign.remove(&id);
        self.nodes.swap_remove(&id);
    }
}
