//! Choosing the replica to promote.

use std::cmp::Reverse;

use replication::in_sync::{Choice, Claim, Holding, Member, Record, Stance};

use super::arbitration::{member, term_of};
use super::failover::Failover;
use super::{Cause, Group, Who};
use crate::context::Context;
use crate::instance::Instance;
use crate::report::Role;

pub(super) enum Selection {
    /// With its appointment, unless it is promoted as Redis would do it.
    Node(Who, Option<Record>),
    /// More votes are needed to know the newest record.
    Undecided,
    /// Only one of these members will do.
    Absent(Vec<Member>),
    Nobody,
}

impl Group {
    /// Whether records and claims have a say in this failover.
    pub(super) fn is_under_promise(&self, cx: &Context, failover: &Failover) -> bool {
        let claims = self.claims(cx, None);
        self.foreign_part().is_none()
            && (failover.needs_votes || failover.cause == Cause::Override)
            && (failover.cause == Cause::NoTerm
                || self.tally(cx, failover.epoch).promise().is_some()
                || claims.iter().any(|(_, claim)| claim.is_bound()))
    }

    pub(super) fn choose(&self, cx: &Context, failover: &Failover) -> Selection {
        let as_redis_does = || match self.select_replica(cx) {
            Some(replica) => Selection::Node(replica, None),
            None => Selection::Nobody,
        };
        if !self.is_under_promise(cx, failover) {
            return as_redis_does();
        }
        let claims = self.claims(cx, Some(failover.began));
        if failover.cause == Cause::Override {
            return self.choose_by_force(cx, &claims, failover);
        }
        let tally = self.tally(cx, failover.epoch);
        let claim_of = |who| claims.iter().find(|it| it.0 == who).map(|it| it.1);
        let chosen = match tally.choose(&claims, |name| self.find_member(cx, name)) {
            None => return Selection::Undecided,
            Some(Choice::Wait(members)) => return Selection::Absent(members),
            Some(Choice::MostComplete(who)) => Some(who),
            Some(Choice::Anyone) if failover.cause != Cause::NoTerm => return as_redis_does(),
            Some(Choice::Anyone) => {
                let is_emptied =
                    |it: Claim| it.stance == Stance::Waiting && it.holding == Holding::Nothing;
                let has_data = |&who: &Who| claim_of(who).is_some_and(|it| it.offset > 0);
                let heir = self.select_replica(cx).filter(has_data);
                heir.filter(|_| claim_of(Who::Master).is_some_and(is_emptied)).or(Some(Who::Master))
            }
            Some(Choice::Members(members)) => {
                let heir = self.best_replica(cx, |who| members.contains(&who));
                let master = members.contains(&Who::Master).then_some(Who::Master);
                match failover.cause {
                    Cause::Planned => heir,
                    _ if self.demoted_since().is_some() => heir.or(master),
                    _ => master.or(heir),
                }
            }
        };
        match chosen.and_then(|who| Some((who, claim_of(who)?))) {
            Some((who, claim)) => {
                Selection::Node(who, Some(tally.appoint(member(&self.members[who].address, claim))))
            }
            None => Selection::Absent(Vec::from_iter(
                tally.promise().into_iter().flat_map(|record| record.replicas.iter().cloned()),
            )),
        }
    }

    /// The node with the most data, under the Sentinels that can be reached.
    fn choose_by_force(
        &self,
        cx: &Context,
        claims: &[(Who, Claim)],
        failover: &Failover,
    ) -> Selection {
        let members = || self.promise().into_iter().flat_map(Record::members);
        let best = claims.iter().max_by_key(|&&(who, Claim { run, term, holding, offset, .. })| {
            let is_member = members().any(|member| member.run == run);
            (holding != Holding::Nothing, term, is_member, holding, offset, who == Who::Master)
        });
        best.map_or(Selection::Nobody, |&(who, claim)| {
            let master = member(&self.members[who].address, claim);
            let arbiters = self.arbiters(cx, Instance::is_reachable);
            Selection::Node(who, Some(Record::first(term_of(failover.epoch), master, arbiters)))
        })
    }

    /// Whether a failover that an operator asks for has any node to promote.
    pub fn has_candidate(&self, cx: &Context, cause: Cause) -> bool {
        match self.likely_choice(cx) {
            Choice::Anyone => self.select_replica(cx).is_some(),
            _ if cause == Cause::Override => !self.claims(cx, None).is_empty(),
            Choice::Members(members) => members.iter().any(|&who| who != Who::Master),
            Choice::MostComplete(_) | Choice::Wait(_) => false,
        }
    }

    fn select_replica(&self, cx: &Context) -> Option<Who> {
        self.best_replica(cx, |who| self.is_fit(cx, &self.members[who]))
    }

    /// The lowest priority number wins, then the most data, then the lowest run id.
    fn best_replica(&self, cx: &Context, may_be: impl Fn(Who) -> bool) -> Option<Who> {
        let master = &self.members.master;
        let candidates = self.members.replicas.iter().enumerate();
        let best = candidates.filter(|&(index, _)| may_be(Who::Replica(index))).min_by_key(
            |(_, replica)| {
                let report = &replica.report;
                // If the master has handed over by itself, as `FAILOVER` does, its heir has new writes.
                let is_heir = report.role == Role::Master && master.follows(cx, &replica.address);
                // An old master that has returned lacks all that was written without it, and a
                // replica that is cut off from a live master cannot catch up.
                let is_astray =
                    report.role == Role::Master || (!master.is_down() && !report.is_link_up);
                (!is_heir, is_astray, report.priority, Reverse(report.offset), &report.run_id)
            },
        );
        best.map(|(index, _)| Who::Replica(index))
    }

    fn is_fit(&self, cx: &Context, replica: &Instance) -> bool {
        let (master, timing) = (&self.members.master, &cx.timing);
        let report_life =
            if master.is_down() { 5 * timing.ping_period } else { 3 * timing.info_period };
        // A replica that lost the master long before everyone else did has old data.
        let lost_at = [master.down_since, self.demoted_since()].into_iter().flatten().min();
        let longest_cut = lost_at.map_or(0, |at| cx.age(at)) + 10 * self.policy.down_after;
        replica.is_reachable()
            && cx.age(replica.replied_well_at) <= 5 * timing.ping_period
            && replica.has_reported_within(cx, report_life)
            && replica.report.priority != 0
            && replica.report.link_down_ms <= longest_cut as i64
            && !cx.is_same(&replica.address, &master.address)
    }
}
