//! The winner's part: from the votes, who may be promoted.

use super::safeguard::Safeguard;
use super::{Arbiter, ArbiterId, Arbiters, Claim, Holding, Member, Record, Term};

/// The votes of one election.
#[derive(Debug, Clone)]
pub struct Tally {
    term: Term,
    arbiters: Arbiters,
    voters: Arbiters,
    newest: Option<Record>,
}

/// Who may be promoted. `N` is the caller's handle on a node.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Choice<N> {
    /// Nothing was promised, so the caller chooses as Redis would.
    Anyone,
    /// Any of these. The recorded master comes first, if it is one.
    Members(Vec<N>),
    /// Every member has restarted and may have lost writes. This node has the most that is left.
    MostComplete(N),
    /// Nobody, until one of these members is heard from.
    Wait(Vec<Member>),
}

impl<N: Copy> Choice<N> {
    /// Judges the nodes that can be reached. `find` gives the node that has a member's name.
    pub fn under(
        record: Option<&Record>,
        claims: &[(N, Claim)],
        find: impl Fn(&str) -> Option<N>,
    ) -> Self
    where
        N: PartialEq,
    {
        let Some(record) = record.filter(|it| !it.is_async && Safeguard::PromoteMembers.holds())
        else {
            return Self::Anyone;
        };
        let holder = |member: &Member| claims.iter().find(|(_, claim)| claim.run == member.run);
        let members = Vec::from_iter(record.members().filter_map(holder).map(|&(node, _)| node));
        if !members.is_empty() {
            return Self::Members(members);
        }
        let is_named = |member: &Member, node| find(member.name()) == Some(node);
        let is_unheard = |it: &&Member| !claims.iter().any(|&(node, _)| is_named(it, node));
        let unheard = Vec::from_iter(record.members().filter(is_unheard).cloned());
        let best = claims.iter().max_by_key(|&&(node, Claim { term, holding, offset, .. })| {
            let was_member = record.members().any(|member| is_named(member, node));
            let was_master = is_named(&record.master, node);
            (holding != Holding::Nothing, term, was_member, holding, offset, was_master)
        });
        match best {
            Some(&(node, _)) if unheard.is_empty() => Self::MostComplete(node),
            _ => Self::Wait(unheard),
        }
    }
}

impl Tally {
    /// With no votes yet. `arbiters` are all that the caller knows of, those that are down too.
    pub fn new(term: Term, arbiters: Arbiters) -> Self {
        Self { term, arbiters, voters: Arbiters::new(), newest: None }
    }

    /// Adds a vote that was granted, the winner's own too.
    pub fn add(&mut self, voter: ArbiterId, vote: &Arbiter) {
        if vote.term() == self.term {
            self.voters.insert(voter);
            if vote.record().map(Record::rank) > self.newest().map(Record::rank) {
                self.newest = vote.record().cloned();
            }
        }
    }

    fn newest(&self) -> Option<&Record> {
        self.newest.as_ref()
    }

    /// The newest record that any vote has carried, if it promises anything.
    pub fn promise(&self) -> Option<&Record> {
        self.newest().filter(|record| !record.is_async)
    }

    /// Like [`Choice::under`] the newest record, unless more votes are needed to know that no newer
    /// one counts. The caller's own majority may not do, since arbiters come and go.
    pub fn choose<N: Copy + PartialEq>(
        &self,
        claims: &[(N, Claim)],
        find: impl Fn(&str) -> Option<N>,
    ) -> Option<Choice<N>> {
        let is_bound = |(_, claim): &(N, Claim)| claim.term > 0 && claim.is_bound();
        let is_promised = self.promise().is_some() || claims.iter().any(is_bound);
        // Once all have voted, any others that the record names are gone for good.
        let is_conclusive = !is_promised
            || self.newest().is_some_and(|record| record.is_quorum(&self.voters))
            || self.voters.is_superset(&self.arbiters);
        is_conclusive.then(|| Choice::under(self.newest(), claims, find))
    }

    /// The record that makes a chosen node the master.
    pub fn appoint(&self, master: Member) -> Record {
        let Some(old) = self.promise().filter(|record| record.is_quorum(&self.voters)) else {
            return Record::first(self.term, master, self.arbiters.clone());
        };
        // The other replicas stay members, so that the new master is not at first the only one.
        let is_member = old.members().any(|member| member.run == master.run);
        let stays = |replica: &&Member| is_member && replica.run != master.run;
        let replicas = old.replicas.iter().filter(stays).cloned().collect();
        Record { term: self.term, version: 0, master, replicas, ..old.clone() }
    }
}
