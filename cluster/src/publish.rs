//! Clients' messages on their way to other nodes' subscribers.

use crate::bus::{Body, Message, Publication};
use crate::node::Node;
use crate::{Cluster, Millis};

impl Cluster {
    /// Passes on what a client has published here: to every node, or to those of this shard.
    pub fn publish(&mut self, publication: Publication, now: Millis) {
        self.advance(now);
        let leader = self.leader_of(self.me()).id;
        let hears =
            |node: &Node| !publication.is_sharded || node.master().unwrap_or(node.id) == leader;
        // A light message does not say who sent it.
        let takes_light = |node: &Node| node.reads_light_messages && node.knows_our_link;
        let light = self.links_to(|node| hears(node) && takes_light(node));
        let full = self.links_to(|node| hears(node) && !takes_light(node));
        self.send(full, Body::Publish(publication.clone()));
        self.send_message(light, Message { header: None, body: Body::Publish(publication) });
    }
}
