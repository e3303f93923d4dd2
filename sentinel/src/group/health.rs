//! Deciding that an instance is down: *subjectively* by this Sentinel alone, and for a master
//! *objectively* when a quorum agrees.

use super::{Group, Who};
use crate::context::Context;
use crate::report::Role;
use crate::{Level, Millis};

impl Group {
    pub(super) fn judge_health(&mut self, cx: &mut Context) {
        for who in self.members.all() {
            let is_down = self.down_at(cx, who).is_some_and(|at| cx.is_due(at));
            let instance = &mut self.members[who];
            if is_down != instance.is_down() {
                (instance.down_since, instance.troubled_at) =
                    (is_down.then_some(cx.now), Some(cx.now));
                self.tell(cx, Level::Warning, if is_down { "+sdown" } else { "-sdown" }, who);
            }
        }
        self.judge_by_quorum(cx);
    }

    /// When the instance is down, unless it does better.
    fn down_at(&self, cx: &Context, who: Who) -> Option<Millis> {
        let (instance, policy) = (&self.members[who], &self.policy);
        let by_silence = instance.silent_since.map(|since| since + policy.down_after);
        // The delay leaves time to hear of the failover that made it a replica.
        let by_role = self.demoted_since().filter(|_| who == Who::Master);
        let by_role = by_role.map(|since| since + policy.down_after + 2 * cx.timing.info_period);
        let by_reboot = instance.rebooted_at.map(|at| at + policy.reboot_down_after);
        [by_silence, by_role, by_reboot].into_iter().flatten().min()
    }

    /// Since when the master has called itself a replica.
    pub(super) fn demoted_since(&self) -> Option<Millis> {
        let master = &self.members.master;
        (master.report.role == Role::Replica).then_some(master.role_since)
    }

    fn judge_by_quorum(&mut self, cx: &mut Context) {
        let is_down_here = self.members.master.is_down();
        let mut agreeing = usize::from(is_down_here);
        for peer in &mut self.members.peers {
            let said_at = &mut peer.opinion.said_down_at;
            said_at.take_if(|at| !is_down_here || cx.is_due(*at + 5 * cx.timing.ask_period));
            agreeing += usize::from(said_at.is_some());
        }
        let quorum = self.policy.quorum;
        if agreeing < quorum && self.objectively_down_since.take().is_some() {
            self.tell(cx, Level::Warning, "-odown", Who::Master);
        } else if agreeing >= quorum && self.objectively_down_since.is_none() {
            self.objectively_down_since = Some(cx.now);
            let more = format!(" #quorum {agreeing}/{quorum}");
            self.tell_more(cx, Level::Warning, "+odown", Who::Master, &more);
        }
    }
}
