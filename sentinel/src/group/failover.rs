//! The steps of a failover, as its leader takes them: be elected, select a replica, take the
//! writes over from a master that still answers, promote, and move the other replicas.

use std::collections::BTreeMap;

use replication::in_sync::{Order, Record};

use super::arbitration::term_of;
use super::election::Outcome;
use super::handover::Handover;
use super::selection::Selection;
use super::{Group, Who};
use crate::context::Context;
use crate::instance::Mark;
use crate::link::Request;
use crate::report::Role;
use crate::timing::eager_period;
use crate::{Action, Epoch, Level, Millis};

/// How long the choice waits for a replica that is slow to give its last offset.
const REPORT_PATIENCE: Millis = 500;

/// Why there is a failover.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// A quorum sees the master down.
    Down,
    /// The master answers and needs a term, which it may well win itself.
    NoTerm,
    /// An operator wants another master.
    Planned,
    /// An operator wants any master, whatever the records say.
    Override,
}

#[derive(Debug)]
pub struct Failover {
    pub(super) epoch: Epoch,
    pub(super) cause: Cause,
    /// An operator's needs none, unless they are to bring the newest record.
    pub(super) needs_votes: bool,
    /// What makes the chosen node the master, if that is under the promise.
    pub(super) appointment: Option<Record>,
    /// Reports since this show what the replicas had when the master was given up.
    pub(super) began: Mark,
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
const NO_GOOD_REPLICA: &str = "-failover-abort-no-good-slave";
const NOT_ELECTED: &str = "-failover-abort-not-elected";

impl Failover {
    /// Whether an operator asked for it.
    pub fn is_forced(&self) -> bool {
        matches!(self.cause, Cause::Planned | Cause::Override)
    }

    /// The epoch in which votes are wanted.
    pub fn election(&self) -> Option<Epoch> {
        (matches!(self.phase, Phase::Electing) && self.needs_votes).then_some(self.epoch)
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
    pub fn start_failover(&mut self, cx: &mut Context, cause: Cause) {
        let Some(epoch) = self.stand(cx) else { return };
        let (began, phase, moves) = (Mark::now(cx), Phase::Electing, BTreeMap::new());
        let needs_votes = match cause {
            Cause::Down | Cause::NoTerm => true,
            Cause::Planned => self.promise().is_some(),
            Cause::Override => false,
        };
        let (appointment, phase_since) = (None, cx.now);
        self.failover = Some(Failover {
            epoch,
            cause,
            needs_votes,
            appointment,
            began,
            phase,
            phase_since,
            moves,
        });
        // The answers come while the votes do.
        for replica in &mut self.members.replicas {
            replica.ask_info(cx, &self.policy);
        }
    }

    /// Takes the failover one step on, and says whether to call again.
    pub(super) fn step_failover(&mut self, cx: &mut Context) -> bool {
        let Some(mut failover) = self.failover.take() else { return false };
        let step = match failover.phase {
            Phase::Electing => self.await_votes(cx, &mut failover),
            Phase::Selecting => self.select(cx, &mut failover),
            // No record of its term can count any more.
            Phase::HandingOver(..) | Phase::Promoting { .. }
                if failover.appointment.is_some() && self.ballot.epoch() > failover.epoch =>
            {
                Step::Abort(NOT_ELECTED)
            }
            Phase::HandingOver(replica, _) | Phase::Promoting { replica, .. }
                if self.members[replica].is_down() && !self.answers(cx, replica) =>
            {
                self.retry_soon(cx, failover.epoch);
                Step::Abort(REPLICA_TIMEOUT)
            }
            Phase::HandingOver(..) | Phase::Promoting { .. }
                if cx.is_due(failover.phase_since + self.policy.failover_timeout) =>
            {
                Step::Abort(REPLICA_TIMEOUT)
            }
            Phase::HandingOver(replica, ref mut handover) => {
                self.hand_over(cx, replica, handover, term_of(failover.epoch))
            }
            Phase::Promoting { replica, ref mut order, .. } => {
                self.promote(cx, replica, order, failover.epoch, failover.appointment.as_ref())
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
                match self.current_master() {
                    Who::Master => self.forget_outage(),
                    _ => self.switch_master(cx, &self.current_address().clone()),
                }
            }
        }
        true
    }

    pub(super) fn abort_failover(&mut self, cx: &mut Context, kind: &'static str) {
        self.tell(cx, Level::Warning, kind, Who::Master);
        self.undo_handover(cx);
        // An operator's attempt must not delay the failover of a master that then dies.
        if let Some(failover) = self.failover.take().filter(Failover::is_forced) {
            self.retry_soon(cx, failover.epoch);
        }
    }

    fn await_votes(&mut self, cx: &mut Context, failover: &mut Failover) -> Step {
        let epoch = failover.epoch;
        let patience = cx.timing.election_timeout.min(self.policy.failover_timeout);
        if self.ballot.epoch() > epoch || cx.is_due(failover.phase_since + patience) {
            if failover.cause == Cause::Planned && failover.needs_votes {
                let name = &self.name;
                cx.warn(format!("a failover that loses no write needs most Sentinels; to do without them, send SENTINEL FAILOVER {name} FORCE"));
            }
            return Step::Abort(NOT_ELECTED);
        }
        match self.count_votes(cx, epoch) {
            Outcome::Won => {}
            _ if !failover.needs_votes && self.has_own_vote(cx, epoch) => {}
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
        if self.is_under_promise(cx, failover) {
            // An earlier claim may be from before a member joined.
            failover.began = Mark::now(cx);
            for who in self.members.all().filter(|who| !matches!(who, Who::Peer(_))) {
                self.members[who].ask_info(cx, &self.policy);
            }
        }
        Step::Enter(Phase::Selecting)
    }

    fn select(&mut self, cx: &mut Context, failover: &mut Failover) -> Step {
        if self.ballot.epoch() > failover.epoch {
            return Step::Abort(NOT_ELECTED);
        }
        let master = self.is_under_promise(cx, failover).then_some(&self.members.master);
        let mut nodes = self.members.replicas.iter().chain(master).filter(|it| it.is_reachable());
        if !nodes.all(|node| node.has_reported_since(failover.began))
            && !cx.is_due(failover.phase_since + REPORT_PATIENCE)
        {
            return Step::Wait;
        }
        let replica = match self.choose(cx, failover) {
            Selection::Node(who, appointment) => {
                failover.appointment = appointment;
                who
            }
            Selection::Undecided if !cx.is_due(failover.phase_since + cx.timing.ask_period) => {
                return Step::Wait;
            }
            Selection::Undecided => {
                self.tell_of_obstacle(cx, "most of the Sentinels that stored the last record");
                return Step::Abort(NOT_ELECTED);
            }
            Selection::Absent(members) => {
                self.tell_of_absent(cx, &members);
                return Step::Abort(NO_GOOD_REPLICA);
            }
            Selection::Nobody => {
                // A master that is down only in that it was made a replica is better than none.
                if self.members.master.is_down() && self.demoted_since().is_some() {
                    self.members.master.reconfigure(cx, &self.policy, None);
                }
                return Step::Abort(NO_GOOD_REPLICA);
            }
        };
        let promote = Phase::Promoting { replica, order: None, is_master_demoted: false };
        if replica == Who::Master {
            return Step::Enter(promote);
        }
        self.tell(cx, Level::Warning, "+selected-slave", replica);
        self.tell(cx, Level::Notice, "+failover-state-send-slaveof-noone", replica);
        // Under the promise, a handover only spares clients the replies that they would not get.
        let is_needless = failover.appointment.is_some() && failover.cause != Cause::Planned;
        Step::Enter(
            match is_needless || self.members.master.is_down() || self.demoted_since().is_some() {
                true => promote,
                false => Phase::HandingOver(replica, self.begin_handover(cx)),
            },
        )
    }

    fn promote(
        &mut self,
        cx: &mut Context,
        who: Who,
        order: &mut Option<(Mark, Millis)>,
        epoch: Epoch,
        appointment: Option<&Record>,
    ) -> Step {
        let replica = &mut self.members[who];
        let has_answered = order.is_some_and(|(mark, _)| replica.has_reported_since(mark));
        let claim = replica.report.claim.filter(|_| has_answered);
        if appointment
            .zip(claim)
            .is_some_and(|(it, claim)| claim.run != it.master.run || claim.term > it.term)
        {
            self.retry_soon(cx, epoch);
            return Step::Abort(NO_GOOD_REPLICA);
        }
        let is_appointed =
            appointment.is_none_or(|it| claim.is_some_and(|claim| claim.term == it.term));
        if !has_answered || replica.report.role != Role::Master || !is_appointed {
            // An order is lost with its link, and refused by a node that is loading.
            let is_due =
                order.is_none_or(|(_, at)| has_answered && cx.is_due(at + cx.timing.ping_period));
            if is_due && replica.commands.is_up() {
                let mark = match appointment.cloned().map(Order::Lead) {
                    None => replica.reconfigure(cx, &self.policy, None),
                    // It stays the master, and keeps its clients.
                    Some(lead) if who == Who::Master && replica.report.role == Role::Master => {
                        replica.order(cx, &self.policy, Request::Order, &lead);
                        replica.ask_info(cx, &self.policy)
                    }
                    Some(lead) => replica.reconfigure_by(cx, &self.policy, &lead),
                };
                if order.replace((mark, cx.now)).is_none() && who != Who::Master {
                    self.tell(cx, Level::Notice, "+failover-state-wait-promotion", who);
                }
            }
            return Step::Wait;
        }
        self.config_epoch = self.config_epoch.max(epoch);
        cx.saves.note_change();
        self.greet_all_soon();
        self.arbitration.start_term();
        if who == Who::Master {
            self.tell(cx, Level::Warning, "+master-reappointed", who);
            return Step::End;
        } else if appointment.is_some() && self.answers(cx, Who::Master) {
            // It can serve nobody, so its clients had better ask for the new master now.
            self.point(cx, Who::Master, &self.members[who].address.clone(), term_of(epoch));
        }
        self.tell(cx, Level::Warning, "+promoted-slave", who);
        if cx.crashes.after_promotion {
            cx.actions.push_back(Action::Crash);
        }
        self.tell(cx, Level::Warning, "+failover-state-reconf-slaves", Who::Master);
        self.tell_clients(cx, "leader", &self.members.master.address, &self.members[who].address);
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
            let replica = &self.members.replicas[index];
            let has_turn = is_late || moving < self.policy.parallel_syncs;
            if has_turn && replica.commands.is_up() && !moves.contains_key(&index) {
                self.point(cx, Who::Replica(index), &address, term_of(failover.epoch));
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
