//! Taking the writes over from a master that still answers, so that none is lost. It uses only
//! commands that Redis has.
//!
//! Each stage sends the master a command, notes its offset after that, and waits for the replica to
//! reach it. The master is demoted *before* the replica is promoted. So its last offset is final
//! however long anything takes, and if this Sentinel dies half-way there are never two masters.

use replication::in_sync::{Order, Term};

use super::failover::{Phase, REPLICA_TIMEOUT, Step};
use super::{Group, Who};
use crate::Millis;
use crate::context::Context;
use crate::instance::Mark;
use crate::link::Request;
use crate::report::Role;
use crate::timing::eager_period;

const MASTER_REFUSED: &str = "-failover-abort-master-refused";

#[derive(Debug, Clone, Copy)]
pub struct Handover {
    stage: Stage,
    since: Millis,
    mark: Mark,
    /// The master's offset in its first report since the mark.
    target: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// Writes go on, until the replica is so near that the pause will be short.
    Approaching,
    Paused,
    Demoted,
}

impl Group {
    pub(super) fn begin_handover(&mut self, cx: &mut Context) -> Handover {
        let mark = self.members.master.ask_info(cx, &self.policy);
        Handover { stage: Stage::Approaching, since: cx.now, mark, target: None }
    }

    /// A pause holds up the other Sentinels' hellos and the pings behind those, so it must end
    /// before they take the master for down.
    fn pause_length(&self) -> Millis {
        self.policy.down_after.clamp(200, 4000)
    }

    pub(super) fn hand_over(
        &mut self,
        cx: &mut Context,
        who: Who,
        handover: &mut Handover,
        term: Term,
    ) -> Step {
        let (stage, pause) = (handover.stage, self.pause_length());
        let is_master_demoted = stage == Stage::Demoted;
        let promote =
            Step::Enter(Phase::Promoting { replica: who, order: None, is_master_demoted });
        let (master, replica) = (&self.members.master, &self.members[who]);
        if master.is_down() {
            return promote;
        }
        if handover.target.is_none() && master.has_reported_since(handover.mark) {
            if is_master_demoted && master.report.role == Role::Master {
                return Step::Abort(MASTER_REFUSED);
            }
            handover.target = Some(master.report.stream_offset);
        }
        let has_caught_up = replica.has_reported_since(handover.mark)
            && replica.report.repl_id == master.report.repl_id
            && handover.target.is_some_and(|target| replica.report.offset >= target);
        let waited = cx.age(handover.since);
        let next = match stage {
            Stage::Demoted if has_caught_up => return promote,
            // Nothing more will come from a master that has stepped down.
            Stage::Demoted if cx.is_due(handover.since + 2 * pause) => {
                return Step::Abort(REPLICA_TIMEOUT);
            }
            // The other half of the pause is for the demotion to arrive in.
            Stage::Paused if cx.is_due(handover.since + pause / 2) => Stage::Approaching,
            Stage::Paused if has_caught_up => Stage::Demoted,
            Stage::Approaching if has_caught_up && waited <= pause / 4 => Stage::Paused,
            Stage::Approaching if has_caught_up => Stage::Approaching,
            _ => {
                let period = eager_period(waited, pause / 8);
                self.members[who].poll_info(cx, &self.policy, period);
                return Step::Wait;
            }
        };
        let (heir, master) = (replica.address.clone(), &mut self.members.master);
        if !master.commands.is_up() {
            return Step::Wait;
        }
        if next == Stage::Paused {
            let words = ["CLIENT", "PAUSE", &pause.to_string(), "WRITE"];
            master.send(cx, &self.policy, Request::Pause, &words);
        }
        let mark = match next {
            Stage::Demoted => self.point(cx, Who::Master, &heir, term),
            _ => master.ask_info(cx, &self.policy),
        };
        if stage == Stage::Paused {
            self.unpause(cx);
        }
        self.members[who].ask_info(cx, &self.policy);
        *handover = Handover { stage: next, since: cx.now, mark, target: None };
        Step::Wait
    }

    pub(super) fn is_handing_over(&self) -> bool {
        self.failover.as_ref().is_some_and(|it| matches!(it.phase, Phase::HandingOver(..)))
    }

    pub(super) fn hear_pause_refused(&mut self, cx: &mut Context, error: &[u8]) {
        if self.is_handing_over() {
            self.warn_of_refusal(cx, Who::Master, error);
            let advice = "a planned failover would lose writes unless it may send CLIENT PAUSE and \
                          CLIENT UNPAUSE: allow those to this Sentinel's user";
            cx.warn(advice.into());
            self.abort_failover(cx, MASTER_REFUSED);
        }
    }

    /// Gives the writes back to the master, if the failover that is being given up took them.
    pub(super) fn undo_handover(&mut self, cx: &mut Context) {
        match self.failover.as_ref().map(|failover| failover.phase) {
            Some(Phase::HandingOver(_, Handover { stage: Stage::Paused, .. })) => self.unpause(cx),
            Some(
                Phase::HandingOver(_, Handover { stage: Stage::Demoted, .. })
                | Phase::Promoting { is_master_demoted: true, .. },
            ) => {
                let master = &mut self.members.master;
                match self.failover.as_ref().is_some_and(|it| it.appointment.is_some()) {
                    // The replica may have been appointed, so an election must decide.
                    true => master.reconfigure_by(cx, &self.policy, &Order::Detach),
                    false => master.reconfigure(cx, &self.policy, None),
                };
            }
            _ => {}
        }
    }

    fn unpause(&mut self, cx: &mut Context) {
        self.members.master.send(cx, &self.policy, Request::Other, &["CLIENT", "UNPAUSE"]);
    }
}
