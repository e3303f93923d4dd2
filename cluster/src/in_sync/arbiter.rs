//! Storing other shards' records, and voting with them.
//!
//! A node that has lost its slots goes on answering, since records name it until they are changed.

use std::collections::HashSet;

use replication::in_sync::{Arbiter, Record};

use super::arbiter_id;
use crate::bus::{Body, Header, Note, Topic};
use crate::{Cluster, Epoch, LinkId, NodeId};

impl Cluster {
    pub(super) fn store(&mut self, shard: NodeId, record: &Record) -> Arbiter {
        let arbiter = self.in_sync.arbiters.entry(shard).or_default();
        self.pending.save |= arbiter.store(record);
        arbiter.clone()
    }

    /// Gives the vote, unless this node has voted in that term or a later one.
    pub(super) fn cast_vote(&mut self, shard: NodeId, term: Epoch) -> Option<Arbiter> {
        let arbiter = self.in_sync.arbiters.entry(shard).or_default();
        let is_granted = arbiter.vote(term);
        self.pending.save |= is_granted;
        is_granted.then(|| arbiter.clone())
    }

    pub(super) fn hear_record(
        &mut self,
        link: LinkId,
        header: &Header,
        shard: NodeId,
        record: &Record,
    ) {
        self.hear_master_of(shard, link, header);
        let topic = Topic::Stored(self.store(shard, record));
        self.send(vec![link], Body::InSync(Note { shard, topic }));
    }

    pub(super) fn hear_mandate_request(
        &mut self,
        link: LinkId,
        header: &Header,
        shard: NodeId,
        term: Epoch,
    ) {
        let is_current = self.hear_master_of(shard, link, header);
        self.answer_with_claim(link, shard, term);
        if is_current && self.is_arbiter_of(shard) && !self.has_just_backed_heir(header.sender) {
            self.send_vote(link, shard, term);
        }
    }

    /// Takes in what a master's note shows of it. Says whether it is not known to be replaced.
    fn hear_master_of(&mut self, shard: NodeId, link: LinkId, header: &Header) -> bool {
        self.hear_role(header, Some(shard));
        self.correct(link, header).iter().all(|rival| self.nodes[rival].shard != shard)
    }

    /// Says whether there was a vote to send.
    pub(crate) fn send_vote(&mut self, link: LinkId, shard: NodeId, term: Epoch) -> bool {
        let Some(vote) = self.cast_vote(shard, term) else { return false };
        self.send(vec![link], Body::InSync(Note { shard, topic: Topic::Vote(vote) }));
        true
    }

    /// Tells whoever would lead this node's own shard what this node has.
    pub(crate) fn answer_with_claim(&mut self, link: LinkId, shard: NodeId, term: Epoch) {
        if let Some(claim) = self.in_sync.claim.filter(|_| shard == self.me().shard) {
            self.send(vec![link], Body::InSync(Note { shard, topic: Topic::Claim(term, claim) }));
        }
    }

    pub(crate) fn is_arbiter_of(&self, shard: NodeId) -> bool {
        let is_named = |record: &Record| record.voters().any(|id| id == arbiter_id(self.id()));
        self.is_voter(self.id()) || self.promise_of(shard).is_some_and(is_named)
    }

    /// The newest record that this node has of a shard, if it promises anything.
    pub(crate) fn promise_of(&self, shard: NodeId) -> Option<&Record> {
        self.in_sync.arbiters.get(&shard)?.promise()
    }

    pub(super) fn void_records(&mut self) {
        for arbiter in self.in_sync.arbiters.values_mut() {
            self.pending.save |= arbiter.void();
        }
    }

    /// Forgets the shards that have no node left.
    pub(crate) fn prune_records(&mut self) {
        let shards =
            HashSet::<_, ahash::RandomState>::from_iter(self.nodes.values().map(|node| node.shard));
        self.in_sync.arbiters.retain(|shard, _| shards.contains(shard));
    }
}
