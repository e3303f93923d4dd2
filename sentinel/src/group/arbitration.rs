//! This Sentinel as an arbiter of [`replication::in_sync`]: it stores the master's records, notices
//! when the master needs a term, and says who may be promoted.
//!
//! The term of an epoch is one more than it, since a master that was never failed over has epoch 0.

use replication::in_sync::{
    Arbiter, ArbiterId, Arbiters, Choice, Claim, Member, Order, Record, Run, Stance, Term,
};
use resp_proto::Frame;

use super::{Group, Who};
use crate::address::Address;
use crate::context::Context;
use crate::instance::{Instance, Mark};
use crate::link::Request;
use crate::report::Role;
use crate::saves::Version;
use crate::{Epoch, Level, Millis};

/// A master cannot call its Sentinels, so this much is added to its wait for a lost member.
const POLL_PERIOD: Millis = 100;
/// Longer than a master is a replica in a planned failover that goes well.
const DEMOTION_PATIENCE: Millis = 3000;
/// Beyond the period of hellos, for them to arrive in.
const DISCOVERY_MARGIN: Millis = 500;

pub fn term_of(epoch: Epoch) -> Term {
    (epoch + 1).min(i64::MAX as Term)
}

#[derive(Debug, Default)]
pub struct Arbitration {
    pub arbiter: Arbiter,
    /// The arbiter is shown to nobody until this is durable.
    pub saved_in: Version,
    polled_at: Option<Millis>,
    /// Since when hellos could have been heard.
    listening_since: Option<Millis>,
    /// Since when the master has needed an election.
    pub needy_since: Option<Millis>,
    /// The master that was last told that there is no promise.
    released: Option<Run>,
    /// Why no master can be chosen.
    pub obstacle: Option<String>,
}

impl Arbitration {
    pub fn new(mut arbiter: Arbiter, leader_epoch: Epoch) -> Self {
        if leader_epoch > 0 {
            arbiter.vote(term_of(leader_epoch));
        }
        Self { arbiter, ..Self::default() }
    }

    /// The peers are to be found anew.
    pub fn listen_again(&mut self) {
        self.listening_since = None;
    }

    /// There is a new master, or the old one has a new term.
    pub fn start_term(&mut self) {
        (self.polled_at, self.needy_since, self.obstacle) = Default::default();
    }
}

/// What is promised.
impl Group {
    /// The record that elections must respect, as far as this Sentinel knows.
    pub fn promise(&self) -> Option<&Record> {
        self.arbitration.arbiter.promise()
    }

    /// Why the group must do as Redis does, if it must.
    pub fn foreign_part(&self) -> Option<&'static str> {
        let is_foreign = |instance: &Instance| instance.report.is_ours == Some(false);
        let mut heirs =
            self.members.replicas.iter().filter(|it| it.report.priority != 0).peekable();
        if is_foreign(&self.members[self.current_master()]) {
            Some("the master is Redis or Valkey")
        } else if self.members.peers.iter().any(is_foreign) {
            Some("a Sentinel is Redis's or Valkey's")
        } else if heirs.peek().is_some() && heirs.all(is_foreign) {
            Some("every replica that may be promoted is Redis or Valkey")
        } else {
            None
        }
    }

    /// This Sentinel, and those of its peers that `counts`.
    pub(super) fn arbiters(&self, cx: &Context, counts: fn(&Instance) -> bool) -> Arbiters {
        let peers = self.members.peers.iter().filter(|peer| counts(peer));
        let ids = peers.map(|peer| &peer.report.run_id).chain([&cx.id]);
        ids.map(|id| ArbiterId::of(id.as_bytes())).collect()
    }

    /// Whether this Sentinel has had time to hear of all the others, and knows them to be ours.
    fn knows_peers(&self, cx: &mut Context) -> bool {
        let (peers, wait) = (&self.members.peers, cx.timing.publish_period + DISCOVERY_MARGIN);
        self.arbitration.listening_since.is_some_and(|since| cx.is_due(since + wait))
            && peers.len() + 1 >= self.policy.quorum
            && peers.iter().all(|peer| peer.report.is_ours == Some(true))
    }
}

/// Dealing with the master.
impl Group {
    pub(super) fn arbitrate(&mut self, cx: &mut Context) {
        let who = self.current_master();
        if self.members[who].hellos.is_up() {
            self.arbitration.listening_since.get_or_insert(cx.now);
        }
        let is_mixed = self.foreign_part().is_some();
        if is_mixed && self.arbitration.arbiter.void() {
            self.arbitration.saved_in = cx.saves.note_change();
        }
        let master = &mut self.members[who];
        let Some(claim) = master.report.claim.filter(|_| master.commands.is_up()) else {
            if master.report.is_ours == Some(true) {
                master.poll_info(cx, &self.policy, POLL_PERIOD);
            }
            return;
        };
        if master.commands.pending().any(|it| matches!(it, Request::Poll { .. })) {
            return;
        }
        let is_free = matches!(claim.stance, Stance::Free | Stance::Unwilling);
        let is_idle = is_mixed || (is_free && self.promise().is_none());
        let period = if is_idle { cx.timing.ping_period } else { POLL_PERIOD };
        let is_due = cx.is_time_for(self.arbitration.polled_at, period);
        let order = if is_mixed {
            let is_told = self.arbitration.released.replace(claim.run) == Some(claim.run);
            (!is_told || (is_due && !is_free)).then_some(Order::Release)
        } else if let Some(record) = self.enrolment(cx, claim) {
            Some(Order::Lead(record))
        } else if is_due {
            let view = self.knows_peers(cx).then(|| self.arbiters(cx, |_| true));
            self.poll_order(cx, view.unwrap_or_default())
        } else {
            None
        };
        if let Some(order) = order {
            self.arbitration.polled_at = Some(cx.now);
            let request = Request::Poll { config_epoch: self.config_epoch };
            self.members[who].order(cx, &self.policy, request, &order);
        }
    }

    /// Shows what this Sentinel has stored, once that is durable.
    pub(super) fn poll_order(&self, cx: &Context, view: Arbiters) -> Option<Order> {
        let Arbitration { arbiter, saved_in, .. } = &self.arbitration;
        let id = ArbiterId::of(cx.id.as_bytes());
        cx.saves.is_durable(*saved_in).then(|| Order::Poll(id, arbiter.clone(), view))
    }

    /// The record that appoints a master without an election, since nothing has been promised yet.
    fn enrolment(&self, cx: &mut Context, claim: Claim) -> Option<Record> {
        let (term, arbiter) = (term_of(self.config_epoch), &self.arbitration.arbiter);
        let master = &self.members[self.current_master()];
        let is_bound =
            |it: &Instance| it.report.claim.is_some_and(|it| it.is_bound() && it.term > 0);
        let is_fresh = matches!(claim.stance, Stance::Free | Stance::Waiting)
            && master.report.role == Role::Master
            && claim.term < term
            && arbiter.term() <= term
            && arbiter.record().is_none_or(|record| record.is_async && record.term < term)
            && !self.members.replicas.iter().any(is_bound);
        (is_fresh && cx.tilt_since.is_none() && self.knows_peers(cx)).then(|| {
            Record::first(term, member(&master.address, claim), self.arbiters(cx, |_| true))
        })
    }

    /// Takes the reply to any of the orders of [`Self::arbitrate`].
    pub(super) fn hear_poll(&mut self, cx: &mut Context, who: Who, reply: &Frame) {
        // An error is followed by a fresh `INFO`, and so by no more than ten polls a second.
        let (claim, record) = read_answer(reply);
        self.members[who].report.claim = claim;
        let is_wanted = who == self.current_master() && self.foreign_part().is_none();
        if let Some(record) = record.filter(|_| is_wanted) {
            self.store(cx, &record);
        }
    }

    fn store(&mut self, cx: &mut Context, record: &Record) {
        let before = self.member_names();
        if self.arbitration.arbiter.store(record) {
            self.raise_epoch(cx, record.term.saturating_sub(1));
            (self.arbitration.saved_in, self.arbitration.polled_at) =
                (cx.saves.note_change(), None);
            self.arbitration.released = None;
            if self.member_names() != before {
                let more = format!(" #members [{}]", self.member_names());
                self.tell_more(cx, Level::Notice, "+in-sync", Who::Master, &more);
            }
        }
    }

    pub fn member_names(&self) -> String {
        let members = self.promise().into_iter().flat_map(Record::members);
        Vec::from_iter(members.map(Member::name)).join(",")
    }

    /// Notes whether a master that is not down needs an election all the same.
    pub(super) fn judge_term(&mut self, cx: &mut Context) {
        let claims = self.members.all().filter_map(|who| self.members[who].report.claim);
        let latest = claims.map(|claim| claim.term).max().unwrap_or(0);
        let needs_term = self.needs_term(cx);
        if needs_term || (self.objectively_down_since.is_some() && self.promise().is_some()) {
            // Only a term after theirs can appoint the nodes.
            self.raise_epoch(cx, latest.saturating_sub(1));
        } else if self.failover.is_none() {
            self.arbitration.obstacle = None;
        }
        let since = &mut self.arbitration.needy_since;
        *since = since.or(Some(cx.now)).filter(|_| needs_term);
    }

    fn needs_term(&self, cx: &mut Context) -> bool {
        let master = &self.members.master;
        let Some(claim) = master.report.claim.filter(|_| self.answers(cx, Who::Master)) else {
            return false;
        };
        let knows_peers = self.knows_peers(cx);
        if self.foreign_part().is_some()
            || (self.promise().is_none() && !knows_peers)
            || self.does_without_orders(Who::Master)
            || self.enrolment(cx, claim).is_some()
        {
            return false;
        } else if let Some(since) = self.demoted_since() {
            // It has come back without its data, and from a config file that is out of date.
            let is_lost =
                self.promise().is_some_and(|it| it.members().all(|it| it.run != claim.run));
            let is_bound = claim.is_bound() || self.promise().is_some();
            return is_lost || (is_bound && cx.is_due(since + DEMOTION_PATIENCE));
        }
        // Such a node was appointed in vain, and will not follow a master of an earlier term.
        let is_ahead = |it: &Instance| {
            it.is_reachable()
                && it.report.claim.is_some_and(|it| it.is_bound() && it.term > claim.term)
        };
        let is_orphan = |record: &Record| !record.is_quorum(&self.arbiters(cx, |_| true));
        match claim.stance {
            Stance::Free | Stance::Waiting | Stance::Outbid => true,
            Stance::Unwilling => self.promise().is_some(),
            Stance::Following => false,
            Stance::Leading => {
                self.members.replicas.iter().any(is_ahead)
                    || (knows_peers && self.promise().is_some_and(is_orphan))
            }
        }
    }
}

/// Choosing a master.
impl Group {
    /// A master that is down only in that it calls itself a replica still answers.
    pub(super) fn answers(&self, cx: &Context, who: Who) -> bool {
        let node = &self.members[who];
        let is_only_demoted = who == Who::Master
            && self.demoted_since().is_some()
            && cx.age(node.replied_well_at) <= self.policy.down_after / 2;
        node.commands.is_up() && (!node.is_down() || is_only_demoted)
    }

    /// What the nodes that could be promoted say of themselves, or have said `since` then.
    pub(super) fn claims(&self, cx: &Context, since: Option<Mark>) -> Vec<(Who, Claim)> {
        let claim = |who| {
            let node = &self.members[who];
            let is_fit = self.answers(cx, who)
                && since.is_none_or(|mark| node.has_reported_since(mark))
                && (who == Who::Master || node.report.priority != 0);
            Some((who, node.report.claim.filter(|_| is_fit)?))
        };
        self.members.all().filter_map(claim).collect()
    }

    /// The node that has a member's name.
    pub(super) fn find_member(&self, cx: &Context, name: &str) -> Option<Who> {
        let (host, port) = name.rsplit_once(':')?;
        self.find_node(cx, &Address::parse(host, port)?)
    }

    /// Who may be promoted, by this Sentinel's own record. An election may find a newer one.
    pub(super) fn likely_choice(&self, cx: &Context) -> Choice<Who> {
        Choice::under(self.promise(), &self.claims(cx, None), |name| self.find_member(cx, name))
    }

    /// Says once that the group has no master, and what can be done about it.
    pub(super) fn tell_of_obstacle(&mut self, cx: &mut Context, awaited: &str) {
        let obstacle = format!(
            "waiting for {awaited}; to go on and perhaps lose writes, send SENTINEL FAILOVER {} FORCE",
            self.name
        );
        if self.arbitration.obstacle.as_ref() != Some(&obstacle) {
            self.tell_more(cx, Level::Warning, "+waiting", Who::Master, &format!(" #{obstacle}"));
            self.arbitration.obstacle = Some(obstacle);
        }
    }

    pub(super) fn tell_of_absent(&mut self, cx: &mut Context, members: &[Member]) {
        let names = Vec::from_iter(members.iter().map(Member::name)).join(",");
        self.tell_of_obstacle(cx, &format!("an in-sync member [{names}]"));
    }

    /// Makes a node follow the master at `address`, whose term that is.
    pub(super) fn point(
        &mut self,
        cx: &mut Context,
        who: Who,
        address: &Address,
        term: Term,
    ) -> Mark {
        let is_guarded = self.foreign_part().is_none() && !self.does_without_orders(who);
        let node = &mut self.members[who];
        if !is_guarded || node.report.is_ours != Some(true) {
            return node.reconfigure(cx, &self.policy, Some(address));
        }
        // Unlike `SLAVEOF`, it cannot make a node give up writes that this Sentinel knows nothing of.
        let master = replication::Address { host: cx.announced(address), port: address.port };
        node.reconfigure_by(cx, &self.policy, &Order::Follow(master, term))
    }
}

/// What a node has answered to an order.
pub(super) fn read_answer(reply: &Frame) -> (Option<Claim>, Option<Record>) {
    let parts = if let Frame::Array(parts) = reply { &parts[..] } else { &[] };
    let word = |index: usize| str::from_utf8(parts.get(index)?.as_bytes()?).ok();
    (word(0).and_then(Claim::parse), word(1).and_then(Record::parse))
}

pub(super) fn member(address: &Address, claim: Claim) -> Member {
    Member::new(&format!("{}:{}", address.host, address.port), claim.run)
}
