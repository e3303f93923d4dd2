//! The connections between nodes. Each pair has two: a node pings and spreads news over the link
//! that it made, and answers over the one that it accepted.

use std::net::IpAddr;

use indexmap::IndexMap;

use crate::bus::{Body, KIND_NAMES, Message};
use crate::node::Node;
use crate::{Action, Cluster, Millis, NodeId};

/// Names a connection. None is used twice.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LinkId(pub u64);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Connecting,
    Outbound,
    Inbound { remote: IpAddr, local: IpAddr },
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Link {
    /// An inbound link has none until a known node speaks over it.
    pub peer: Option<NodeId>,
    pub direction: Direction,
    pub made_at: Millis,
}

/// How many messages there were of each kind.
pub(crate) type Tally = [u64; KIND_NAMES.len()];

#[derive(Debug, Default)]
pub(crate) struct Links {
    pub all: IndexMap<LinkId, Link, ahash::RandomState>,
    made: u64,
    pub sent: Tally,
    pub received: Tally,
    pub overflows: u64,
    /// The kind of message that a test wants lost.
    pub ignored_kind: Option<u16>,
}

pub(crate) fn count(tally: &mut Tally, body: &Body, messages: usize) {
    if let Some(count) = tally.get_mut(usize::from(body.kind())) {
        *count += messages as u64;
    }
}

impl Cluster {
    /// Someone at `remote` has connected to the bus port at `local`.
    pub fn accept(&mut self, remote: IpAddr, local: IpAddr, now: Millis) -> LinkId {
        self.advance(now);
        self.add_link(None, Direction::Inbound { remote, local })
    }

    /// An [`Action::Connect`] has succeeded. For an accepted link this does nothing.
    pub fn link_opened(&mut self, id: LinkId, now: Millis) {
        self.advance(now);
        if let Some(Link {
            peer: Some(peer), direction: direction @ Direction::Connecting, ..
        }) = self.links.all.get_mut(&id)
        {
            *direction = Direction::Outbound;
            let peer = *peer;
            self.ping(peer);
            self.repeat_request(peer, id);
        }
    }

    /// A link has ended, could not be made, or has brought something malformed.
    pub fn link_lost(&mut self, id: LinkId, now: Millis) {
        self.advance(now);
        self.remove_link(id);
    }

    /// A link was ended because too much was waiting to be sent over it.
    pub fn link_overflowed(&mut self, id: LinkId, now: Millis) {
        self.links.overflows += 1;
        self.link_lost(id, now);
    }

    /// Starts the counts of `CLUSTER INFO` again.
    pub fn reset_statistics(&mut self) {
        (self.links.sent, self.links.received, self.links.overflows) = Default::default();
    }

    fn add_link(&mut self, peer: Option<NodeId>, direction: Direction) -> LinkId {
        self.links.made += 1;
        let id = LinkId(self.links.made);
        self.links.all.insert(id, Link { peer, direction, made_at: self.now });
        id
    }

    fn remove_link(&mut self, id: LinkId) {
        let peer = self.links.all.swap_remove(&id).and_then(|link| link.peer);
        let Some(node) = peer.and_then(|peer| self.nodes.get_mut(&peer)) else { return };
        node.inbound_link.take_if(|link| *link == id);
        if node.link.take_if(|link| *link == id).is_some() {
            node.knows_our_link = false;
            // The links of a killed process close at once, so its timeout runs from its death.
            node.awaited_since.get_or_insert(self.now);
        }
    }

    pub(crate) fn close(&mut self, link: Option<LinkId>) {
        if let Some(id) = link {
            self.remove_link(id);
            self.actions.push_back(Action::Close(id));
        }
    }

    pub(crate) fn connect(&mut self, peer: NodeId) {
        let link = self.add_link(Some(peer), Direction::Connecting);
        let node = &mut self.nodes[&peer];
        node.link = Some(link);
        node.awaited_since.get_or_insert(self.now);
        self.actions.push_back(Action::Connect(link, node.address));
    }

    /// Notes who speaks over an inbound link, which replaces any earlier one of theirs.
    pub(crate) fn attribute_link(&mut self, id: LinkId, peer: NodeId) {
        self.close(self.nodes[&peer].inbound_link);
        self.links.all[&id].peer = Some(peer);
        self.nodes[&peer].inbound_link = Some(id);
    }

    pub(crate) fn open_link(&self, node: &Node) -> Option<LinkId> {
        node.link.filter(|id| self.links.all[id].direction == Direction::Outbound)
    }

    /// The open links to the members that are `chosen`.
    pub(crate) fn links_to(&self, chosen: impl Fn(&Node) -> bool) -> Vec<LinkId> {
        self.members().filter(|node| chosen(node)).filter_map(|node| self.open_link(node)).collect()
    }

    pub(crate) fn send(&mut self, links: Vec<LinkId>, body: Body) {
        if !links.is_empty() {
            self.send_message(links, Message { header: Some(self.header()), body });
        }
    }

    pub(crate) fn send_message(&mut self, links: Vec<LinkId>, message: Message) {
        if !links.is_empty() {
            count(&mut self.links.sent, &message.body, links.len());
            let message =
                if self.config.is_bus_tls { message.with_ports_swapped() } else { message };
            self.actions.push_back(Action::Send(links, Box::new(message)));
        }
    }

    pub(crate) fn broadcast(&mut self, body: Body) {
        self.send(self.links_to(|_| true), body);
    }
}
