//! The steps of a failover, as its leader takes them: be elected, select a replica, take the
//! writes over from a master that still answers, promote, and move the other replicas.

use std::collections::BTreeMap;

use super::election::Outcome;
use super::handover::Handover;
use super::{Group, Who};
use crate::context::Context;
use crate::instance::Mark;
use crate::report::Role;
use crate::timing::eager_period;
use crate::{Action, Epoch, Level, Millis};

/// How long the choice waits for a replica that is slow to give its last offset.
const REPORT_PATIENCE: Millis = 500;

#[derive(Debug)]
pub struct Failover {
    epoch: Epoch,
    /// An operator asked for it, so it needs no votes.
    pub is_forced: bool,
    /// Reports since this show what the replicas had when the master was given up.
    began: Mark,
    pub(super) phase: Phase,
    phase_since: Millis,
    /// How far each of the other replicas, by its index, has moved to the new master.
    moves: BTreeMap<usize, Move>,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Phase {
    Electing,
    Selecting,
    HandingOver(Who, Handover),
    Promoting { replica: Who, order: Option<(Mark, Millis)>, is_master_demoted: bool },
    Reconfiguring(Who),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Move {
    Sent(Millis),
    Syncing,
    Done,
}

/// What has come of a phase.
pub(super) enum Step {
    Wait,
    Enter(Phase),
    /// With the event that says why.
    Abort(&'static str),
    End,
}

pub(super) const REPLICA_TIMEOUT: &str = "-failover-abort-slave-timeout";
const NOT_ELECTED: &str = "-failover-abort-not-elected";

impl Failover {
    /// The epoch in which votes are wanted.
    pub(super) fn election(&self) -> Option<Epoch> {
        (matches!(self.phase, Phase::Electing) && !self.is_forced).then_some(self.epoch)
    }

    pub(super) fn promoted(&self) -> Option<Who> {
        if let Phase::Reconfiguring(replica) = self.phase { Some(replica) } else { None }
    }

    pub fn state_name(&self) -> &'static str {
        match self.phase {
            Phase::Electing => "wait_start",
            Phase::Selecting => "select_slave",
            Phase::HandingOver(..) | Phase::Promoting { order: None, .. } => "send_slaveof_noone",
            Phase::Promoting { .. } => "wait_promotion",
            Phase::Reconfiguring(_) => "reconf_slaves",
        }
    }

    /// What `SENTINEL REPLICAS` says of a replica's part.
    pub fn flag_of(&self, who: Who) -> Option<&'static str> {
        if let Phase::HandingOver(replica, _)
        | Phase::Promoting { replica, .. }
        | Phase::Reconfiguring(replica) = self.phase
            && replica == who
        {
            return Some("promoted");
        }
        let Who::Replica(index) = who else { return None };
        Some(match self.moves.get(&index)? {
            Move::Sent(_) => "reconf_sent",
            Move::Syncing => "reconf_inprog",
            Move::Done => "reconf_done",
        })
    }
}

impl Group {
    pub fn start_failover(&mut self, cx: &mut Context, is_forced: bool) {
        let Some(epoch) = self.stand(cx) else { return };
        let (began, phase, moves) = (Mark::now(cx), Phase::Electing, BTreeMap::new());
        self.failover =
            Some(Failover { epoch, is_forced, began, phase, phase_since: cx.now, moves });
        // The answers come while the votes do.
        for replica in &mut self.members.replicas {
            replica.ask_info(cx, &self.policy);
        }
    }

    /// Takes the failover one step on, and says whether to call again.
    pub(super) fn step_failover(&mut self, cx: &mut Context) -> bool {
        let Some(mut failover) = self.failover.take() else { return false };
        let step = match failover.phase {
            Phase::Electing => self.await_votes(cx, &failover),
            Phase::Selecting => self.select(cx, &failover),
            Phase::HandingOver(replica, _) | Phase::Promoting { replica, .. }
                if self.members[replica].is_down() =>
            {
                self.retry_soon(cx, failover.epoch);
                Step::Abort(REPLICA_TIMEOUT)
            }
            Phase::HandingOver(..) | Phase::Promoting { .. }
                if cx.is_due(failover.phase_since + self.policy.failover_timeout) =>
            {
                Step::Abort(REPLICA_TIMEOUT)
            }
            Phase::HandingOver(replica, ref mut handover) => self.hand_over(cx, replica, handover),
            Phase::Promoting { replica, ref mut order, .. } => {
                self.promote(cx, replica, order, failover.epoch)
            }
            Phase::Reconfiguring(master) => self.move_replicas(cx, master, &mut failover),
        };
        if let Step::Enter(phase) = step {
            (failover.phase, failover.phase_since) = (phase, cx.now);
        }
        self.failover = Some(failover);
        match step {
            Step::Wait => return false,
            Step::Enter(_) => {}
            Step::Abort(kind) => {
                self.abort_failover(cx, kind);
                self.stand_if_due(cx);
            }
            Step::End => {
                self.tell(cx, Level::Warning, "+failover-end", Who::Master);
                self.switch_master(cx, &self.current_address().clone());
            }
        }
        true
    }

    pub(super) fn abort_failover(&mut self, cx: &mut Context, kind: &'static str) {
        self.tell(cx, Level::Warning, kind, Who::Master);
        self.undo_handover(cx);
        // An operator's attempt must not delay the failover of a master that then dies.
        if let Some(failover) = self.failover.take().filter(|failover| failover.is_forced) {
            self.retry_soon(cx, failover.epoch);
        }
    }

    fn await_votes(&mut self, cx: &mut Context, failover: &Failover) -> Step {
        let epoch = failover.epoch;
        let patience = cx.timing.election_timeout.min(self.policy.failover_timeout);
        if self.ballot.epoch() > epoch || cx.is_due(failover.phase_since + patience) {
            return Step::Abort(NOT_ELECTED);
        }
        match self.count_votes(cx, epoch) {
            Outcome::Won => {}
            _ if failover.is_forced && self.has_own_vote(cx, epoch) => {}
            Outcome::Open => return Step::Wait,
            Outcome::Split => {
                self.retry_soon(cx, epoch);
                return Step::Abort(NOT_ELECTED);
            }
        }
        self.tell(cx, Level::Warning, "+elected-leader", Who::Master);
        if cx.crashes.after_election {
            cx.actions.push_back(Action::Crash);
        }
        self.tell(cx, Level::Warning, "+failover-state-select-slave", Who::Master);
        Step::Enter(Phase::Selecting)
    }

    fn select(&mut self, cx: &mut Context, failover: &Failover) -> Step {
        if self.ballot.epoch() > failover.epoch {
            return Step::Abort(NOT_ELECTED);
        }
        let mut replicas = self.members.replicas.iter().filter(|it| it.is_reachable());
        if !replicas.all(|replica| replica.has_reported_since(failover.began))
            && !cx.is_due(failover.phase_since + REPORT_PATIENCE)
        {
            return Step::Wait;
        }
        let Some(replica) = self.select_replica(cx) else {
            // A master that is down only in that it was made a replica is better than none.
            if self.members.master.is_down() && self.demoted_since().is_some() {
                self.members.master.reconfigure(cx, &self.policy, None);
            }
            return Step::Abort("-failover-abort-no-good-slave");
        };
        self.tell(cx, Level::Warning, "+selected-slave", replica);
        self.tell(cx, Level::Notice, "+failover-state-send-slaveof-noone", replica);
        Step::Enter(match self.members.master.is_down() || self.demoted_since().is_some() {
            true => Phase::Promoting { replica, order: None, is_master_demoted: false },
            false => Phase::HandingOver(replica, self.begin_handover(cx)),
        })
    }

    fn promote(
        &mut self,
        cx: &mut Context,
        who: Who,
        order: &mut Option<(Mark, Millis)>,
        epoch: Epoch,
    ) -> Step {
        let replica = &mut self.members[who];
        let has_answered = order.is_some_and(|(mark, _)| replica.has_reported_since(mark));
        if !has_answered || replica.report.role != Role::Master {
            // An order is lost with its link, and refused by a node that is loading.
            let is_due =
                order.is_none_or(|(_, at)| has_answered && cx.is_due(at + cx.timing.ping_period));
            if is_due && replica.commands.is_up() {
                let mark = replica.reconfigure(cx, &self.policy, None);
                if order.replace((mark, cx.now)).is_none() {
                    self.tell(cx, Level::Notice, "+failover-state-wait-promotion", who);
                }
            }
            return Step::Wait;
        }
        self.config_epoch = self.config_epoch.max(epoch);
        cx.saves.note_change();
        self.tell(cx, Level::Warning, "+promoted-slave", who);
        if cx.crashes.after_promotion {
            cx.actions.push_back(Action::Crash);
        }
        self.tell(cx, Level::Warning, "+failover-state-reconf-slaves", Who::Master);
        self.tell_clients(cx, "leader", &self.members.master.address, &self.members[who].address);
        self.greet_all_soon();
        Step::Enter(Phase::Reconfiguring(who))
    }

    /// Points the other replicas at the new master, `parallel-syncs` at a time.
    fn move_replicas(&mut self, cx: &mut Context, master: Who, failover: &mut Failover) -> Step {
        // Only once this failover has ended can there be one from the new master.
        if self.members[master].is_down() {
            return Step::End;
        }
        let address = self.members[master].address.clone();
        let is_late = cx.is_due(failover.phase_since + self.policy.failover_timeout);
        if is_late {
            self.tell(cx, Level::Warning, "+failover-end-for-timeout", Who::Master);
        }
        let period = eager_period(cx.age(failover.phase_since), cx.timing.ping_period);
        let others =
            (0..self.members.replicas.len()).filter(|&index| Who::Replica(index) != master);
        let others =
            Vec::from_iter(others.filter(|&index| !self.members.replicas[index].is_down()));
        let (moves, mut moving) = (&mut failover.moves, 0);
        for &index in &others {
            if let Some(progress) = moves.get_mut(&index).filter(|it| **it != Move::Done) {
                self.follow_move(cx, Who::Replica(index), master, progress);
                self.members.replicas[index].poll_info(cx, &self.policy, period);
                moving += usize::from(*progress != Move::Done);
            }
        }
        for &index in &others {
            let replica = &mut self.members.replicas[index];
            let has_turn = is_late || moving < self.policy.parallel_syncs;
            if has_turn && replica.commands.is_up() && !moves.contains_key(&index) {
                replica.reconfigure(cx, &self.policy, Some(&address));
                moves.insert(index, Move::Sent(cx.now));
                moving += 1;
                let kind = if is_late { "+slave-reconf-sent-be" } else { "+slave-reconf-sent" };
                self.tell(cx, Level::Notice, kind, Who::Replica(index));
            }
        }
        let is_done = others.iter().all(|index| moves.get(index) == Some(&Move::Done));
        if is_late || is_done { Step::End } else { Step::Wait }
    }

    fn follow_move(&self, cx: &mut Context, who: Who, master: Who, progress: &mut Move) {
        let replica = &self.members[who];
        if let Move::Sent(at) = *progress {
            if replica.follows(cx, &self.members[master].address) {
                *progress = Move::Syncing;
                self.tell(cx, Level::Notice, "+slave-reconf-inprog", who);
            } else if cx.is_due(at + cx.timing.replica_reconf_timeout) {
                // It is repaired later, like any stray.
                *progress = Move::Done;
                self.tell(cx, Level::Notice, "-slave-reconf-sent-timeout", who);
            }
        }
        if *progress == Move::Syncing && replica.report.is_link_up {
            *progress = Move::Done;
            self.tell(cx, Level::Notice, "+slave-reconf-done", who);
        }
    }
}
