//! Choosing the replica to promote.

use std::cmp::Reverse;

use super::{Group, Who};
use crate::context::Context;
use crate::instance::Instance;
use crate::report::Role;

impl Group {
    /// The lowest priority number wins, then the most data, then the lowest run id.
    pub fn select_replica(&self, cx: &Context) -> Option<Who> {
        let master = &self.members.master;
        let candidates = self.members.replicas.iter().enumerate();
        let best = candidates.filter(|(_, it)| self.is_fit(cx, it)).min_by_key(|(_, replica)| {
            let report = &replica.report;
            // If the master has handed over by itself, as `FAILOVER` does, its heir has new writes.
            let is_heir = report.role == Role::Master && master.follows(cx, &replica.address);
            // An old master that has returned lacks all that was written without it, and a
            // replica that is cut off from a live master cannot catch up.
            let is_astray =
                report.role == Role::Master || (!master.is_down() && !report.is_link_up);
            (!is_heir, is_astray, report.priority, Reverse(report.offset), &report.run_id)
        });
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
