//! A master's election of itself: to begin the promise, after a restart, when its record cannot
//! come to count, or to answer in a dispute. It gains a term, and neither its slots nor their epoch change.
//!
//! These votes are counted shard by shard, so all masters can ask at once.

use replication::in_sync::{Arbiters, Record, Stance};

use super::{Ballot, Posting, Verdict, arbiter_id};
use crate::bus::{Body, Note, Topic};
use crate::failover::Yielding;
use crate::node::Node;
use crate::{Cluster, Epoch, Millis};

/// How long a round has to get its votes.
const ROUND_TIMEOUT: Millis = 500;
/// That doubles each time that it runs out, or arbiters that take longer would never be heard.
const MAX_DOUBLINGS: u32 = 3;
/// How long a round that has its votes leaves to a member, to appear or to take over.
const MEMBER_TIMEOUT: Millis = 5000;
const REPEAT_PERIOD: Millis = 50;
/// One arbiter's refusal means nothing if most store the record meanwhile.
const REFUSAL_PATIENCE: Millis = 100;
/// After this, the arbiters of a record that does not count may be gone for good.
const RECORD_PATIENCE: Millis = 1000;

#[derive(Debug, Default)]
pub(crate) struct Mandate {
    pub(super) ballot: Option<Ballot>,
    /// The server has yet to be given this.
    pub(super) appointment: Option<Record>,
    /// This node leads whatever the records say, until one of its own counts.
    pub(super) is_forced: bool,
    opened_at: Millis,
    /// How many rounds in a row have lacked votes.
    short_rounds: u32,
    repeat_at: Millis,
    has_complained: bool,
}

impl Mandate {
    pub(super) fn grant(&mut self, appointment: Record, now: Millis) {
        let (appointment, is_forced) = (Some(appointment), self.is_forced);
        *self = Self { appointment, is_forced, opened_at: now, ..Self::default() };
    }
}

impl Cluster {
    pub(crate) fn pursue_mandate(&mut self) {
        let ballot = self.failover.mandate.ballot.take();
        if !self.needs_mandate() {
            self.failover.mandate.short_rounds = 0;
            self.failover.yielding.take_if(|cause| *cause == Yielding::Outranked);
            return;
        }
        let verdict = ballot.as_ref().map_or(Verdict::Open, |ballot| self.judge_mandate(ballot));
        let patience = match verdict {
            Verdict::Open => ROUND_TIMEOUT << self.failover.mandate.short_rounds.min(MAX_DOUBLINGS),
            _ => MEMBER_TIMEOUT,
        };
        let ballot = match ballot {
            Some(ballot) if matches!(verdict, Verdict::Won | Verdict::Anyone) => {
                tracing::info!("this master leads its shard in term {}", ballot.term);
                self.answer_questions(ballot.term);
                self.failover.yielding = None;
                return self.appoint(&ballot);
            }
            _ if self.now >= self.failover.mandate.opened_at + patience && self.reaches_most() => {
                let mandate = &mut self.failover.mandate;
                let was_short = ballot.is_some() && verdict == Verdict::Open;
                mandate.short_rounds = if was_short { mandate.short_rounds + 1 } else { 0 };
                (mandate.opened_at, mandate.repeat_at, self.pending.settle) = (self.now, 0, true);
                let term = self.start_term();
                self.open_ballot(term)
            }
            ballot => ballot,
        };
        self.failover.yielding = (verdict == Verdict::Lost).then_some(Yielding::Outranked);
        let mandate = &mut self.failover.mandate;
        if self.now >= mandate.opened_at + ROUND_TIMEOUT && !mandate.has_complained {
            mandate.has_complained = verdict.complain();
        }
        if let Some(ballot) =
            ballot.as_ref().filter(|_| self.now >= self.failover.mandate.repeat_at)
        {
            self.failover.mandate.repeat_at = self.now + REPEAT_PERIOD;
            self.canvass(ballot, &verdict);
        }
        self.failover.mandate.ballot = ballot;
    }

    /// Asks those that have not answered.
    fn canvass(&mut self, ballot: &Ballot, verdict: &Verdict) {
        let (shard, mut panel) = (self.me().shard, self.current_arbiters());
        panel.extend(ballot.promise().into_iter().flat_map(Record::voters));
        let may_vote = |id| !self.has_panel() || panel.contains(&arbiter_id(id));
        let is_awaited = |node: &Node| {
            (*verdict == Verdict::Open && !ballot.voters.contains(&node.id) && may_vote(node.id))
                || (node.shard == shard && !ballot.claims.contains_key(&node.id))
        };
        let links = self.links_to(|node| node.knows_records && is_awaited(node));
        self.send(links, Body::InSync(Note { shard, topic: Topic::Ask(ballot.term) }));
    }

    fn needs_mandate(&self) -> bool {
        // One without slots too, or it would promise nothing for the first keys that it imports.
        let is_able = self.me().is_master()
            && self.has_arbiters()
            && self.keeps_records()
            && !self.is_yielding_empty()
            && !self.is_handing_over()
            && !self.in_sync.has_duty;
        let pending = self.in_sync.posting.as_ref().filter(|posting| !posting.counts);
        let is_late = |posting: &Posting, patience| self.now >= posting.since + patience;
        match self.stance().filter(|_| is_able) {
            Some(Stance::Waiting) => true,
            Some(Stance::Leading | Stance::Outbid) if self.failover.disputes.await_mandate() => {
                true
            }
            Some(Stance::Outbid) => pending.is_some_and(|it| is_late(it, REFUSAL_PATIENCE)),
            Some(Stance::Leading) => pending.is_some_and(|it| {
                is_late(it, RECORD_PATIENCE)
                    && Arbiters::from_iter(it.record.voters()) != self.current_arbiters()
            }),
            // Without a replica there is no failover, and a node that is unheard may be a Redis.
            Some(Stance::Free) => {
                self.replicas_of(self.id()).next().is_some()
                    && self.members().skip(1).all(|it| it.knows_records || !it.is_working())
            }
            _ => false,
        }
    }

    fn reaches_most(&self) -> bool {
        let is_reached = |node: &Node| {
            node.id == self.id()
                || (node.knows_records
                    && self.now
                        <= node.awaited_since.unwrap_or(self.now) + self.config.node_timeout
                    && self.open_link(node).is_some())
        };
        self.most_arbiters(|id| is_reached(&self.nodes[&id]))
    }

    fn judge_mandate(&self, ballot: &Ballot) -> Verdict {
        // A master that was released from the record's promise has served without it since.
        let is_released =
            self.in_sync.claim.zip(ballot.promise()).is_some_and(|(claim, record)| {
                claim.stance == Stance::Free && claim.term >= record.term
            });
        if !self.has_quorum(ballot) {
            Verdict::Open
        } else if self.failover.mandate.is_forced || is_released {
            Verdict::Won
        } else {
            self.verdict(ballot)
        }
    }

    /// The operator's way on for a master that waits. Says whether it does.
    pub(crate) fn force_mandate(&mut self) -> bool {
        let is_waiting = self.is_bound() && self.needs_mandate();
        self.failover.mandate.is_forced |= is_waiting;
        is_waiting
    }

    /// Has a node that has just taken over without a vote lead in that epoch.
    pub(crate) fn seize_mandate(&mut self, term: Epoch) {
        // A record must name arbiters, and where nobody has slots there are none.
        if self.has_arbiters()
            && let Some(ballot) = self.open_ballot(term)
        {
            self.failover.mandate.is_forced = true;
            self.appoint(&ballot);
        }
    }
}
