//! The `CLUSTER` command, with Redis's replies and its errors in its order.

mod debug;
mod keys;
mod nodes;
mod refusal;
mod report;
mod slots;
#[cfg(test)]
mod tests;

pub use refusal::Refusal;
use resp_proto::{ReplyBuf, parse_int};

use crate::node::Node;
use crate::{Cluster, LinkId, Millis, NodeId, SLOTS, Slot, key_slot};

/// What `CLUSTER` needs to know of the server.
pub trait Server {
    /// Whether it has any key.
    fn has_keys(&self) -> bool;

    /// How many keys it has in a slot.
    fn count_keys(&self, slot: Slot) -> usize;

    /// Up to `limit` of those keys.
    fn list_keys(&self, slot: Slot, limit: usize) -> Vec<Vec<u8>>;

    /// How many bytes wait to be sent over a link.
    fn queued_bytes(&self, link: LinkId) -> usize;

    /// Whether the client that asks uses TLS, and so is to be told of those ports.
    fn is_client_tls(&self) -> bool {
        false
    }
}

/// A server that holds nothing.
pub struct NoKeys;

impl Server for NoKeys {
    fn has_keys(&self) -> bool {
        false
    }

    fn count_keys(&self, _: Slot) -> usize {
        0
    }

    fn list_keys(&self, _: Slot, _: usize) -> Vec<Vec<u8>> {
        Vec::new()
    }

    fn queued_bytes(&self, _: LinkId) -> usize {
        0
    }
}

type Outcome<T = ()> = Result<T, Refusal>;

impl Cluster {
    /// Runs the words that follow `CLUSTER`. A refusal has changed and written nothing. The reply
    /// must not be sent before the [`Save`](crate::Action::Save) and the
    /// [`Adopt`](crate::Action::Adopt) that it may cause.
    pub fn command(
        &mut self,
        words: &[impl AsRef<[u8]>],
        server: &dyn Server,
        out: &mut ReplyBuf,
        now: Millis,
    ) -> Outcome {
        self.advance(now);
        let words: Vec<&[u8]> = words.iter().map(AsRef::as_ref).collect();
        let (name, args) = words.split_first().ok_or(Refusal::Syntax)?;
        let is_tls = server.is_client_tls();
        match (&name.to_ascii_lowercase()[..], args) {
            (b"info", []) => self.write_info(out),
            (b"nodes", []) => self.write_nodes(is_tls, out),
            (b"slots", []) => self.write_slots(is_tls, out),
            (b"shards", []) => self.write_shards(out),
            (b"links", []) => self.write_links(server, out),
            (b"myid", []) => out.bulk(self.id().0),
            (b"myshardid", []) => out.bulk(self.me().shard.0),
            (b"replicas" | b"slaves", [master]) => self.write_replicas(master, is_tls, out)?,
            (b"count-failure-reports", [id]) => out.count(self.count_reports(self.named(id)?)),
            (b"keyslot", [key]) => out.int(key_slot(key).into()),
            (b"countkeysinslot" | b"getkeysinslot", _) => Self::key_command(&words, server, out)?,
            (b"slot-stats", [_, _, ..]) => self.write_slot_statistics(name, args, server, out)?,
            (b"bumpepoch", []) => {
                let outcome = if self.bump_epoch() { "BUMPED" } else { "STILL" };
                out.status(format!("{outcome} {}", self.me().epoch));
            }
            _ => {
                self.change(name, args, server)?;
                out.ok();
            }
        }
        self.settle();
        Ok(())
    }

    /// Runs `COUNTKEYSINSLOT` or `GETKEYSINSLOT`, which need no node, so that it need not be locked.
    pub fn key_command(words: &[&[u8]], server: &dyn Server, out: &mut ReplyBuf) -> Outcome {
        let (name, args) = words.split_first().ok_or(Refusal::Syntax)?;
        match (&name.to_ascii_lowercase()[..], args) {
            (b"countkeysinslot", [slot]) => keys::count(slot, server, out),
            (b"getkeysinslot", [slot, limit]) => keys::list(slot, limit, server, out),
            _ => Err(Refusal::Usage(shown(name))),
        }
    }

    /// The subcommands that answer `OK`.
    fn change(&mut self, name: &[u8], args: &[&[u8]], server: &dyn Server) -> Outcome {
        match (&name.to_ascii_lowercase()[..], args) {
            (b"meet", [host, port]) => self.meet(host, port, None),
            (b"meet", [host, port, bus_port]) => self.meet(host, port, Some(bus_port)),
            (b"forget", [id]) => self.forget_named(id),
            (b"replicate", [master]) => self.replicate(master, server),
            (b"failover", [] | [_]) => self.fail_over(nodes::manner(args.first().copied())?),
            (b"reset", [] | [_]) => self.reset(args.first().copied(), server),
            (b"set-config-epoch", [epoch]) => self.set_config_epoch(epoch),
            (b"addslots", [_, ..]) => self.change_slots(args, 1, Some(self.id())),
            (b"delslots", [_, ..]) => self.change_slots(args, 1, None),
            (b"addslotsrange", [_, _, ..]) => self.change_slots(args, 2, Some(self.id())),
            (b"delslotsrange", [_, _, ..]) => self.change_slots(args, 2, None),
            (b"flushslots", []) => self.flush_slots(server),
            (b"setslot", [slot, action @ ..]) => self.set_slot(slot, action, server),
            (b"saveconfig", []) => {
                self.pending.save = true;
                Ok(())
            }
            _ => Err(Refusal::Usage(shown(name))),
        }
    }

    fn named(&self, word: &[u8]) -> Outcome<&Node> {
        let node = NodeId::parse(word).and_then(|id| self.nodes.get(&id));
        node.ok_or_else(|| Refusal::UnknownNode(shown(word)))
    }
}

fn integer(word: &[u8]) -> Outcome<i64> {
    parse_int(word).ok_or(Refusal::NotAnInteger)
}

fn as_slot(number: i64) -> Option<Slot> {
    Slot::try_from(number).ok().filter(|&slot| slot < SLOTS)
}

fn slot(word: &[u8]) -> Outcome<Slot> {
    parse_int(word).and_then(as_slot).ok_or(Refusal::SlotOutOfRange)
}

/// A client's word, for an error.
fn shown(word: &[u8]) -> String {
    String::from_utf8_lossy(&word[..word.len().min(128)]).into_owned()
}
