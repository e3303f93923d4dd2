//! The faults that `DEBUG` can put on the bus.

use super::{Outcome, Refusal, shown};
use crate::{Cluster, Millis};

impl Cluster {
    /// Closes the link `to` a node, the one `from` it, or `all` of the two.
    pub fn close_links(&mut self, direction: &[u8], node: &[u8], now: Millis) -> Outcome {
        self.advance(now);
        let node = self.named(node)?;
        let links = match &direction.to_ascii_lowercase()[..] {
            b"to" => [node.link, None],
            b"from" => [None, node.inbound_link],
            b"all" => [node.link, node.inbound_link],
            _ => return Err(Refusal::UnknownDirection(shown(direction))),
        };
        links.into_iter().for_each(|link| self.close(link));
        Ok(())
    }

    /// From now on, drops each message of this [kind](crate::bus::Body::kind) that arrives.
    pub fn ignore_messages(&mut self, kind: Option<u16>) {
        self.links.ignored_kind = kind;
    }
}
