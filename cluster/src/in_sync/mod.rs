//! The cluster's use of [`replication::in_sync`], so that a failover loses no acknowledged write.
//!
//! Each shard is a group, a [panel] of masters are its [arbiter]s, and epochs are its terms.
//! A [ballot] decides who may lead, whether a replica asks or the master seeks a new [mandate].
//! The server's replication is told of roles by a [duty], and of all else in [`Cluster::consult`].
//! Slots and their [moves] travel in the replication stream, so that members have them, and another
//! shard's claim to one starts a [dispute].

mod arbiter;
mod ballot;
mod dispute;
mod duty;
mod mandate;
mod moves;
mod panel;

use std::collections::{BTreeMap, BTreeSet};
use std::mem::{replace, take};

pub(crate) use ballot::{Ballot, Verdict};
pub(crate) use dispute::Disputes;
pub use duty::Duty;
pub(crate) use mandate::Mandate;
pub(crate) use moves::Legacy;
use replication::in_sync::{Arbiter, ArbiterId, Arbiters, Claim, Record, Stance};

use crate::bus::{Body, Header, Note, Topic};
use crate::node::Node;
use crate::{Cluster, Epoch, LinkId, Millis, NodeId};

const PROPOSAL_PERIOD: Millis = 200;
const CLOSE_WATCH: Millis = 20;
/// For a record that counts already, to the arbiters that have missed it.
const REMINDER_PERIOD: Millis = 1000;

#[derive(Debug, Default)]
pub(crate) struct InSync {
    /// This node's part as an arbiter, by shard. It is on disk before anyone sees it.
    pub arbiters: BTreeMap<NodeId, Arbiter>,
    /// The nodes that are known to be Redis or Valkey.
    pub foreign: BTreeSet<NodeId>,
    /// The server has yet to hear that its term is of a shard that this node is no longer in.
    pub has_left_shard: bool,
    /// What this replica would take over.
    pub legacy: Option<Legacy>,
    /// What the server last said of itself. There is none until its data is loaded.
    claim: Option<Claim>,
    posting: Option<Posting>,
    /// What arbiters have said, for the server.
    answers: Vec<(ArbiterId, Arbiter)>,
    /// Records were not being kept, at the last look.
    was_off: bool,
    has_duty: bool,
}

/// This master's newest record, on its way to the arbiters.
#[derive(Debug)]
struct Posting {
    record: Record,
    counts: bool,
    since: Millis,
    sent_at: Option<Millis>,
    stored_by: BTreeSet<NodeId>,
}

fn arbiter_id(id: NodeId) -> ArbiterId {
    ArbiterId::of(&id.0)
}

impl Cluster {
    /// Carries out an [`Action::Consult`](crate::Action::Consult).
    pub fn consult(&mut self, server: &mut replication::Node, now: Millis) {
        self.advance(now);
        for (id, arbiter) in take(&mut self.in_sync.answers) {
            server.hear_arbiter(id, &arbiter);
        }
        if server.record().is_some() && self.may_change_arbiters() {
            server.set_arbiters(self.current_arbiters());
        }
        // Until the server has adopted a promotion it applies moves that this node no longer takes.
        server.withhold_kept(self.me().is_master());
        self.in_sync.claim = Some(server.claim());
        // A term that is about to be given up may be another shard's.
        let is_leading = self.me().is_master() && !self.in_sync.has_duty;
        match server.record().filter(|_| is_leading) {
            Some(record) => self.post(record, server.proposal().is_none()),
            None => self.in_sync.posting = None,
        }
        if self.must_end_promise(server) {
            self.note_duty();
        }
    }

    fn post(&mut self, record: &Record, counts: bool) {
        let (now, shard) = (self.now, self.me().shard);
        let known = self.in_sync.posting.take().filter(|posting| posting.record == *record);
        let mut posting = known.unwrap_or_else(|| {
            let stored_by = BTreeSet::new();
            Posting { record: record.clone(), counts, since: now, sent_at: None, stored_by }
        });
        posting.counts = counts;
        self.failover.mandate.is_forced &= !counts;
        if now < posting.since + PROPOSAL_PERIOD {
            // A replica is likely to join just now, and cannot take over until it is recorded.
            self.tick_by(now + CLOSE_WATCH);
        }
        let period = if counts { REMINDER_PERIOD } else { PROPOSAL_PERIOD };
        if posting.sent_at.is_none_or(|at| now >= at + period) {
            posting.sent_at = Some(now);
            let voters = Arbiters::from_iter(record.voters());
            let lacks = |id| !posting.stored_by.contains(&id) && voters.contains(&arbiter_id(id));
            self.send_note(|node| lacks(node.id), Topic::Store(record.clone()));
            // Even if it is no arbiter, so that it knows of its promise as soon as it starts.
            if !posting.stored_by.contains(&self.id()) {
                let stored = self.store(shard, record);
                self.in_sync.posting = Some(posting);
                return self.hear_stored(self.id(), stored);
            }
        }
        self.in_sync.posting = Some(posting);
    }

    fn hear_stored(&mut self, id: NodeId, arbiter: Arbiter) {
        let Some(posting) = &mut self.in_sync.posting else { return };
        if arbiter.record() == Some(&posting.record) {
            posting.stored_by.insert(id);
        }
        self.pass_on(id, arbiter);
    }

    fn pass_on(&mut self, id: NodeId, arbiter: Arbiter) {
        self.in_sync.answers.push((arbiter_id(id), arbiter));
        self.pending.consult = true;
    }

    pub(crate) fn hear_note(&mut self, link: LinkId, header: &Header, note: &Note) {
        let Note { shard, ref topic } = *note;
        let (sender, is_ours) = (header.sender, shard == self.me().shard);
        match *topic {
            Topic::Store(ref record) => self.hear_record(link, header, shard, record),
            Topic::Ask(term) => self.hear_mandate_request(link, header, shard, term),
            Topic::Question(number) => self.hear_question(header, number),
            Topic::Held(number) => self.hear_held(header, shard, number),
            Topic::Stored(ref arbiter) if is_ours => self.hear_stored(sender, arbiter.clone()),
            Topic::Vote(ref arbiter) if is_ours => {
                let is_new = self.ballot().is_some_and(|ballot| ballot.add_vote(sender, arbiter));
                if is_new && self.me().is_master() {
                    self.pass_on(sender, arbiter.clone());
                }
            }
            Topic::Claim(term, claim) if is_ours => {
                self.ballot().into_iter().for_each(|ballot| ballot.add_claim(sender, term, claim));
            }
            _ => {}
        }
    }

    fn ballot(&mut self) -> Option<&mut Ballot> {
        match self.me().is_master() {
            true => self.failover.mandate.ballot.as_mut(),
            false => self.failover.candidates_ballot(),
        }
    }

    /// Sends a note about this node's shard to those of the `chosen` that can read it.
    fn send_note(&mut self, chosen: impl Fn(&Node) -> bool, topic: Topic) {
        let links = self.links_to(|node| node.knows_records && chosen(node));
        self.send(links, Body::InSync(Note { shard: self.me().shard, topic }));
    }

    /// Notes whether a node is one of ours, as each of its headers says.
    pub(crate) fn hear_kind(&mut self, id: NodeId, knows_records: bool) {
        self.nodes[&id].knows_records = knows_records;
        match knows_records {
            true => self.in_sync.foreign.remove(&id),
            false => self.in_sync.foreign.insert(id),
        };
    }

    /// A Redis or Valkey node may vote, or stand, with no regard to any record.
    pub(crate) fn keeps_records(&self) -> bool {
        self.in_sync.foreign.is_empty()
    }

    /// Ends every promise when records can no longer be kept.
    pub(crate) fn review_records(&mut self) {
        let is_off = !self.keeps_records();
        if !replace(&mut self.in_sync.was_off, is_off) && is_off {
            self.void_records();
            self.note_duty();
        }
        if is_off && !self.me().is_master() {
            self.forget_masters_moves();
        }
    }

    fn stance(&self) -> Option<Stance> {
        self.in_sync.claim.map(|claim| claim.stance)
    }

    /// The latest that the server has led or followed in.
    pub(crate) fn term(&self) -> Epoch {
        self.in_sync.claim.map_or(0, |claim| claim.term)
    }

    /// Whether an election might not find that this master has begun a term.
    pub(crate) fn is_term_unrecorded(&self) -> bool {
        self.in_sync.posting.as_ref().is_some_and(|it| !it.counts && it.record.version == 0)
    }

    /// Whether the server may hold writes that were promised to last.
    pub(crate) fn is_bound(&self) -> bool {
        // While the server is loading, a master's own copy of its record tells.
        let has_record = || self.me().is_master() && self.promise_of(self.me().shard).is_some();
        self.in_sync.claim.map_or_else(has_record, |claim| claim.is_bound())
    }

    /// Whether this is a master that [disputes](dispute) claims to its slots. One without replicas
    /// does too, since the failovers of others could take its keys.
    pub(crate) fn guards_slots(&self) -> bool {
        let is_willing =
            self.stance().map_or_else(|| self.is_bound(), |it| it != Stance::Unwilling);
        self.me().is_master() && self.keeps_records() && is_willing
    }

    /// Whether this is a master that serves nobody until it has won an election.
    pub(crate) fn lacks_term(&self) -> bool {
        self.me().is_master() && self.stance() == Some(Stance::Waiting)
    }
}
