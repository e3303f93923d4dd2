//! Bringing a stray node back: an old master that has returned, or a replica of the wrong master.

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
        if cx.age(since.max(replica.troubled_at.unwrap_or(0))) > wait {
            let address = master.address.clone();
            let replica = &mut self.members[who];
            replica.reconfigure(cx, &self.policy, Some(&address));
            // If it refuses, it is told again only after another wait.
            replica.troubled_at = Some(cx.now);
            self.tell(cx, Level::Notice, kind, who);
        }
    }
}
