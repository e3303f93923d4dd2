//! Where each message goes. A stranger gets an answer to its ping, and is believed in nothing.

use crate::bus::{Body, Extension, Flags, Header, Message, News};
use crate::links::{Direction, Link, count};
use crate::{Action, Address, Cluster, LinkId, Millis, NodeId};

impl Cluster {
    /// Takes in a message that came over a link.
    pub fn receive(&mut self, id: LinkId, message: &Message, now: Millis) {
        self.advance(now);
        let swapped = self.config.is_bus_tls.then(|| message.clone().with_ports_swapped());
        let message = swapped.as_ref().unwrap_or(message);
        let Some(&link) = self.links.all.get(&id) else { return };
        count(&mut self.links.received, &message.body, 1);
        if self.links.ignored_kind == Some(message.body.kind()) {
            return;
        }
        let Some(header) = &message.header else {
            if let (Some(peer), Body::Publish(publication)) = (link.peer, &message.body) {
                self.nodes[&peer].heard_at = now;
                self.actions.push_back(Action::Deliver(publication.clone()));
            }
            return;
        };
        let is_new = match link.direction {
            Direction::Inbound { remote, local } => {
                self.hear_caller(id, link, header, &message.body, (remote, local));
                false
            }
            _ if matches!(message.body, Body::Pong(_)) => self.identify(id, link, header),
            _ => false,
        };
        let is_member = header.sender != self.id() && self.member(header.sender).is_some();
        if is_member && self.links.all.contains_key(&id) {
            self.hear_member(id, link, header, &message.body);
        }
        if is_new {
            self.introduce(header.sender);
        }
        if matches!(message.body, Body::Ping(_) | Body::Meet(_)) && self.links.all.contains_key(&id)
        {
            // Last, so that corrections are there before the answer puts a master back in service.
            self.answer(id, header);
        }
    }

    fn hear_member(&mut self, id: LinkId, link: Link, header: &Header, body: &Body) {
        let node = &mut self.nodes[&header.sender];
        (node.heard_at, node.offset) = (self.now, header.offset);
        node.reads_extensions |= header.reads_extensions;
        node.reads_light_messages = header.flags.has_any(Flags::READS_LIGHT_MESSAGES);
        node.no_failover = header.flags.has_any(Flags::NO_FAILOVER);
        self.hear_kind(header.sender, header.knows_records);
        if header.current_epoch > self.current_epoch {
            (self.current_epoch, self.pending.save_later) = (header.current_epoch, true);
        }
        if header.is_paused {
            self.hear_pause(header);
        }
        match body {
            Body::Ping(news) | Body::Pong(news) | Body::Meet(news) => {
                self.hear_role(header, news.shard());
                if link.direction == Direction::Outbound && matches!(body, Body::Pong(_)) {
                    self.hear_answer(header.sender);
                }
                self.correct(id, header);
                self.hear_news(header, news);
            }
            Body::Fail(failed) => self.hear_failure(*failed, header.sender),
            Body::Publish(publication) => {
                self.actions.push_back(Action::Deliver(publication.clone()))
            }
            Body::VoteRequest => self.hear_vote_request(id, header),
            Body::Vote => self.hear_vote(header),
            Body::Update(claim) => self.hear_update(claim),
            Body::StartManualFailover => self.hear_handover_request(header.sender),
            Body::InSync(note) => self.hear_note(id, header, note),
            Body::Other(_) => {}
        }
    }

    fn hear_news(&mut self, header: &Header, news: &News) {
        let sender = header.sender;
        let is_voter = self.is_voter(sender);
        news.gossip.iter().for_each(|gossip| self.hear_gossip(sender, is_voter, gossip));
        let (mut hostname, mut human_name) = ("", "");
        for extension in &news.extensions {
            match extension {
                Extension::Hostname(name) => hostname = name,
                Extension::HumanName(name) => human_name = name,
                Extension::Forgotten(id, seconds) if *id != sender => {
                    self.hear_forgotten(*id, *seconds)
                }
                Extension::Shard(shard) if self.master_of(&self.nodes[&sender]).is_none() => {
                    self.set_shard(sender, *shard);
                    self.hear_shards_master(sender);
                }
                _ => {}
            }
        }
        // Whoever sends extensions at all sends its shard, and any name that it has.
        if !news.extensions.is_empty() {
            self.rename(sender, hostname, human_name);
        }
    }

    fn rename(&mut self, id: NodeId, hostname: &str, human_name: &str) {
        let node = &mut self.nodes[&id];
        if (&*node.hostname, &*node.human_name) != (hostname, human_name) {
            (node.hostname, node.human_name) = (hostname.into(), human_name.into());
            self.note_change();
        }
    }

    pub(crate) fn relocate(&mut self, id: NodeId, address: Address) {
        let node = &mut self.nodes[&id];
        if node.address != address {
            node.address = address;
            tracing::info!("the address of {node} has changed");
            let link = node.link;
            self.close(link);
            self.note_change();
        }
    }
}
