//! Bringing a stray node back: an old master that has returned, or a replica of the wrong master.

use replication::in_sync::Stance;

use super::{Group, Who};
use crate::Level;
use crate::context::Context;
use crate::report::Role;

impl Group {
    /// Judges a replica that has just reported. It is this Sentinel that may be out of date, so it
    /// first leaves time to hear of a failover.
    pub(super) fn repair(&mut self, cx: &mut Context, who: Who) {
        let (master, replica) = (&self.members.master, &self.members[who]);
        let is_master_sound = master.is_reachable()
            && master.report.role == Role::Master
            && master.report.claim.is_none_or(|claim| claim.stance != Stance::Waiting)
            && master.has_reported_within(cx, 2 * cx.timing.info_period);
        if !is_master_sound
            || cx.tilt_since.is_some()
            || self.failover.is_some()
            || replica.is_down()
            || replica.follows(cx, &master.address)
            || replica.report.run_id == master.report.run_id
        {
            return;
        }
        let (kind, since, wait) = match replica.report.role {
            Role::Master => ("+convert-to-slave", replica.role_since, 4 * cx.timing.publish_period),
            // A leader moves replicas a few at a time, and has this long to finish.
            _ => ("+fix-slave-config", replica.following_since, self.policy.failover_timeout),
        };
        let term = master.report.claim.map_or(0, |claim| claim.term);
        // Terms show which of two masters is out of date, so there is nothing to wait for.
        let is_replaced = self.promise().is_some_and(|record| record.term == term)
            && replica.report.role == Role::Master
            && replica.report.claim.is_some_and(|claim| claim.term < term)
            && replica.repaired_at.is_none_or(|at| cx.age(at) > wait);
        if is_replaced || cx.age(since.max(replica.troubled_at.unwrap_or(0))) > wait {
            self.point(cx, who, &master.address.clone(), term);
            // If it refuses, it is told again only after another wait.
            let replica = &mut self.members[who];
            (replica.troubled_at, replica.repaired_at) = (Some(cx.now), Some(cx.now));
            self.tell(cx, Level::Notice, kind, who);
        }
    }
}
