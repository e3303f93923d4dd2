//! What one election's votes and claims say of the node that called it.

use std::collections::{BTreeMap, BTreeSet};

use replication::in_sync::{Arbiter, Choice, Claim, Holding, Member, Record, Run, Stance, Tally};

use super::arbiter_id;
use crate::{Cluster, Epoch, NodeId};

/// Stands in for a node that will never lead this shard, and so need not be waited for.
const NO_CLAIM: Claim =
    Claim { run: Run(0), term: 0, stance: Stance::Free, holding: Holding::Nothing, offset: 0 };

#[derive(Debug)]
pub(crate) struct Ballot {
    pub term: Epoch,
    tally: Tally,
    pub voters: BTreeSet<NodeId>,
    /// Of the shard's other nodes.
    pub claims: BTreeMap<NodeId, Claim>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Verdict {
    /// More votes are needed.
    Open,
    /// Nothing was promised.
    Anyone,
    /// This node may lead.
    Won,
    /// Another has writes that this one may lack.
    Lost,
    /// So may one of these, which have not been heard.
    Wait(Vec<Member>),
}

impl Verdict {
    /// Logs whom the shard waits for, and says whether it does.
    pub fn complain(&self) -> bool {
        let Self::Wait(members) = self else { return false };
        tracing::warn!(
            "this shard waits for {}, which may have writes that this node lacks; to give those \
             up, send this node CLUSTER FAILOVER FORCE",
            Vec::from_iter(members.iter().map(Member::name)).join(" or ")
        );
        true
    }
}

impl Ballot {
    /// Says whether the vote is of this election.
    pub(super) fn add_vote(&mut self, voter: NodeId, vote: &Arbiter) -> bool {
        self.tally.add(arbiter_id(voter), vote);
        vote.term() == self.term && self.voters.insert(voter)
    }

    pub(super) fn add_claim(&mut self, node: NodeId, term: Epoch, claim: Claim) {
        if term == self.term {
            self.claims.insert(node, claim);
        }
    }

    pub fn promise(&self) -> Option<&Record> {
        self.tally.promise()
    }
}

impl Cluster {
    /// Starts an epoch in which the server can be appointed.
    pub(crate) fn start_term(&mut self) -> Epoch {
        self.current_epoch = self.current_epoch.max(self.term());
        self.start_epoch()
    }

    /// With this node's own vote. There is none where no records are kept.
    pub(crate) fn open_ballot(&mut self, term: Epoch) -> Option<Ballot> {
        self.in_sync.claim.filter(|_| self.keeps_records())?;
        let (tally, (voters, claims)) =
            (Tally::new(term, self.current_arbiters()), Default::default());
        let mut ballot = Ballot { term, tally, voters, claims };
        if let Some(vote) = self.cast_vote(self.me().shard, term) {
            ballot.add_vote(self.id(), &vote);
        }
        Some(ballot)
    }

    pub(crate) fn verdict(&self, ballot: &Ballot) -> Verdict {
        if !self.has_quorum(ballot) {
            return Verdict::Open;
        }
        let find = |name: &str| NodeId::parse(name.as_bytes());
        let mut claims = ballot.claims.clone();
        let mut unable = BTreeSet::new();
        for (&id, claim) in &mut claims {
            let is_idle = claim.stance == Stance::Free && self.master() != Some(id);
            if is_idle || self.member(id).is_none_or(|node| node.no_failover && !node.is_master()) {
                *claim = Claim { run: claim.run, ..NO_CLAIM };
                unable.insert(id);
            }
        }
        let members = ballot.promise().into_iter().flat_map(Record::members);
        for id in members.filter_map(|member| find(member.name())) {
            let node = self.member(id);
            if node.is_none_or(|node| node.knows_records && node.shard != self.me().shard) {
                claims.entry(id).or_insert(NO_CLAIM);
                unable.insert(id);
            }
        }
        claims.extend(self.in_sync.claim.map(|claim| (self.id(), claim)));
        match ballot.tally.choose(&Vec::from_iter(claims), find) {
            None => Verdict::Open,
            Some(Choice::Anyone) => Verdict::Anyone,
            Some(Choice::Members(nodes)) if nodes.contains(&self.id()) => Verdict::Won,
            Some(Choice::MostComplete(id)) if id == self.id() || unable.contains(&id) => {
                Verdict::Won
            }
            Some(Choice::Members(_) | Choice::MostComplete(_)) => Verdict::Lost,
            Some(Choice::Wait(members)) => Verdict::Wait(members),
        }
    }

    /// Has the server lead in the ballot's term.
    pub(crate) fn appoint(&mut self, ballot: &Ballot) {
        let Some(Claim { run, .. }) = self.in_sync.claim else { return };
        let record = ballot.tally.appoint(Member::new(self.id().as_str(), run));
        self.failover.mandate.grant(record, self.now);
        self.note_duty();
    }
}
