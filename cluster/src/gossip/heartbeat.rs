//! What this node tells the others, and when.

use std::mem::take;

use crate::bus::{Body, Extension, Flags, Gossip, Header, News};
use crate::node::{Condition, Node};
use crate::{Cluster, LinkId, Millis, NodeId};

/// Each second, the longest silent of this many nodes is pinged.
const PING_SAMPLE: usize = 5;
/// A heartbeat tells of a tenth of the nodes, and of at least this many.
const MIN_GOSSIP: usize = 3;
/// Keeps the counts in a message within their 16 bits.
const MAX_ENTRIES: usize = 60_000;

impl Cluster {
    pub(crate) fn header(&self) -> Header {
        let me = self.me();
        let leader = self.leader_of(me);
        let abilities = Flags::READS_EXTENSIONS | Flags::READS_LIGHT_MESSAGES;
        Header {
            sender: me.id,
            address: self.config.address,
            flags: Flags(role_flags(me) | Flags::MYSELF | abilities),
            master: me.master(),
            current_epoch: self.current_epoch,
            config_epoch: leader.epoch,
            slots: self.claimed_by(leader.id),
            offset: self.offset(),
            is_up: self.is_up(),
            is_paused: self.is_handing_over()
                && self.progress.holds_writes
                && !self.is_term_unrecorded(),
            is_forced: false,
            reads_extensions: true,
            knows_records: true,
            is_bound: self.is_bound(),
        }
    }

    /// Makes the links that are missing, replaces those that seem stuck, pings whoever is due, and
    /// suspects whoever is overdue.
    pub(crate) fn tend_peers(&mut self) {
        self.abandon_handshakes();
        let (now, timeout) = (self.now, self.config.node_timeout);
        // Nodes that pinged in step could not save each other any pings by gossip.
        let interval =
            self.config.ping_interval.unwrap_or(timeout / 2 - self.rng.u64(..=timeout / 8));
        for index in 1..self.nodes.len() {
            let node = &self.nodes[index];
            let id = node.id;
            match (node.link, node.awaited_since) {
                (None, _) if !node.address.host.is_empty() => self.connect(id),
                (None, None) => self.nodes[index].awaited_since = Some(now),
                (Some(_), None) if now > node.answered_at + interval => self.ping(id),
                (Some(link), Some(since)) if self.is_stuck(node, link, since) => {
                    self.close(Some(link))
                }
                _ => {}
            }
            self.check_silence(index);
        }
    }

    fn is_stuck(&self, node: &Node, link: LinkId, awaited_since: Millis) -> bool {
        // While a node is heard over its own link, an open one to it may only be busy.
        let may_be_busy = node.is_working() && self.open_link(node).is_some();
        let since = if may_be_busy { awaited_since.max(node.heard_at) } else { awaited_since };
        let timeout = self.config.node_timeout;
        self.now > since + timeout / 2 && self.now > self.links.all[&link].made_at + timeout
    }

    pub(crate) fn ping_someone(&mut self) {
        let sample = [(); PING_SAMPLE].map(|()| self.rng.usize(..self.nodes.len()));
        let nodes = sample.iter().map(|&index| &self.nodes[index]);
        let idle = nodes.filter(|node| node.link.is_some() && node.awaited_since.is_none());
        if let Some(node) = idle.min_by_key(|node| node.answered_at) {
            self.ping(node.id);
        }
    }

    pub(crate) fn ping(&mut self, id: NodeId) {
        let Some(link) = self.open_link(&self.nodes[&id]) else { return };
        let node = &mut self.nodes[&id];
        node.awaited_since.get_or_insert(self.now);
        // It connects only to nodes that it knows, so it will know whose this ping and link are.
        node.knows_our_link |= node.inbound_link.is_some();
        let is_meeting = node.handshake.is_some_and(|handshake| handshake.is_meeting);
        let reads_extensions = node.reads_extensions;
        let news = self.sample_news(id, reads_extensions);
        self.send(vec![link], if is_meeting { Body::Meet(news) } else { Body::Ping(news) });
    }

    pub(crate) fn answer(&mut self, link: LinkId, ping: &Header) {
        // It has not heeded its introduction if it was still asking who this node is.
        let news = match self.nodes.get_mut(&ping.sender).map(|node| take(&mut node.is_newcomer)) {
            Some(true) => self.news(self.members().skip(1), ping.reads_extensions),
            _ => self.sample_news(ping.sender, ping.reads_extensions),
        };
        self.send(vec![link], Body::Pong(news));
    }

    /// Tells every node what this one is now.
    pub(crate) fn announce(&mut self) {
        self.tell(|_| true, &[]);
    }

    /// Sends the `chosen` nodes a heartbeat that needs no answer, with gossip `about` some others.
    pub(crate) fn tell(&mut self, chosen: impl Fn(&Node) -> bool, about: &[NodeId]) {
        for is_extended in [true, false] {
            let links = self.links_to(|node| node.reads_extensions == is_extended && chosen(node));
            if !links.is_empty() {
                let news = self.news(about.iter().map(|id| &self.nodes[id]), is_extended);
                self.send(links, Body::Pong(news));
            }
        }
    }

    /// Gossip about some nodes at random, and about every suspect, since reports must meet.
    fn sample_news(&mut self, receiver: NodeId, is_extended: bool) -> News {
        // Ids are random, so a stretch of the table is a fair sample with no repeats.
        let (count, start) = (self.nodes.len(), self.rng.usize(..self.nodes.len()));
        let stretch = (start..count).chain(0..start).filter(|&index| index > 0);
        let sample = stretch.map(|index| &self.nodes[index]).filter(|node| {
            let is_of_use = node.link.is_some() || self.is_voter(node.id);
            let is_member = node.handshake.is_none() && node.id != receiver;
            is_of_use && is_member && node.condition != Condition::Suspected
        });
        let troubled = self.troubled.iter().map(|id| &self.nodes[id]);
        let suspects = troubled.filter(|node| node.condition == Condition::Suspected);
        self.news(suspects.chain(sample.take(MIN_GOSSIP.max(count / 10))), is_extended)
    }

    fn news<'a>(&self, about: impl Iterator<Item = &'a Node>, is_extended: bool) -> News {
        let (me, mut extensions) = (self.me(), Vec::new());
        if is_extended {
            let given = |name: &str| (!name.is_empty()).then(|| name.into());
            extensions.extend(given(&me.hostname).map(Extension::Hostname));
            extensions.extend(given(&me.human_name).map(Extension::HumanName));
            for (&id, until) in self.forgotten.iter().take(MAX_ENTRIES / 10) {
                let seconds = until.saturating_sub(self.now) / 1000;
                extensions.extend((seconds > 0).then_some(Extension::Forgotten(id, seconds)));
            }
            extensions.push(Extension::Shard(me.shard));
        }
        News { gossip: about.take(MAX_ENTRIES).map(gossip_about).collect(), extensions }
    }
}

fn role_flags(node: &Node) -> u16 {
    let role = if node.is_master() { Flags::MASTER } else { Flags::REPLICA };
    role | if node.no_failover { Flags::NO_FAILOVER } else { 0 }
}

fn gossip_about(node: &Node) -> Gossip {
    let condition = match node.condition {
        Condition::Working => 0,
        Condition::Suspected => Flags::SUSPECTED,
        Condition::Failed(_) => Flags::FAILED,
    };
    let no_address = if node.address.host.is_empty() { Flags::NO_ADDRESS } else { 0 };
    let ability = if node.reads_extensions { Flags::READS_EXTENSIONS } else { 0 };
    Gossip {
        id: node.id,
        address: node.address,
        flags: Flags(role_flags(node) | condition | no_address | ability),
        awaited_since: (node.awaited_since.unwrap_or(0) / 1000) as u32,
        answered_at: (node.answered_at / 1000) as u32,
    }
}
