//! Joins the rules to a [`Node`]: its arbiters, its replicas' acknowledgements and its clock.

use std::collections::BTreeMap;
use std::time::Duration;

use super::guard::Guard;
use super::leader::Leader;
use super::record::is_majority;
use super::*;
use crate::history::parse_offset;
use crate::link::Link;
use crate::{Action, Address, LinkId, Node, Refusal, ReplicaId};

/// A member that owes an acknowledgement for so long is dropped.
const MEMBER_PATIENCE: Duration = Duration::from_secs(1);
/// No client is kept waiting for longer, by a member that cannot be dropped or a record that does
/// not count.
const HOLD_LIMIT: Duration = Duration::from_secs(4);
/// The rest of a longer time between ticks was this process's own delay, and is nobody else's fault.
const LONGEST_TICK: Duration = Duration::from_millis(250);
const MAX_VIEWS: usize = 512;

pub struct InSync {
    pub guard: Guard,
    /// For each follower, an offset that it has yet to reach, and for how long it has owed that.
    debts: BTreeMap<Run, (u64, Duration)>,
    starting_for: Duration,
    pub(super) ticked_at: Duration,
    /// For so much longer, a master that remembers nothing leaves others time to tell it of its past.
    pub(super) listens_for: Duration,
    /// It started without a memo, and nobody has since told it to do without the promise.
    pub(super) is_unaware: bool,
    /// It has yet to learn its past.
    pub(super) is_loading: bool,
    /// The stream's length at the last tick. A replica that has so much is near enough to wait for.
    recent_offset: u64,
    /// Who each arbiter takes the arbiters to be.
    views: BTreeMap<ArbiterId, Arbiters>,
    pub(super) has_foreign_arbiters: bool,
    name: Option<String>,
    pub(super) logged: String,
}

impl InSync {
    pub fn new(run: Run) -> Self {
        Self {
            guard: Guard::new(run),
            debts: BTreeMap::new(),
            starting_for: Duration::ZERO,
            ticked_at: Duration::ZERO,
            listens_for: Duration::ZERO,
            is_unaware: false,
            is_loading: false,
            recent_offset: 0,
            views: BTreeMap::new(),
            has_foreign_arbiters: false,
            name: None,
            logged: String::new(),
        }
    }

    pub fn service(&self) -> Service {
        let waits = self.debts.values().map(|&(_, owed_for)| owed_for);
        let is_stuck = waits.chain([self.starting_for]).any(|wait| wait > HOLD_LIMIT);
        let is_listening = !self.listens_for.is_zero() && self.guard.is_master;
        match self.guard.service() {
            _ if is_stuck => Service::Closed,
            Service::Open if is_listening => Service::Starting,
            service => service,
        }
    }
}

/// Dealing with arbiters. See [`crate::in_sync`].
impl Node {
    /// What this node says of itself to whoever chooses a master.
    pub fn claim(&self) -> Claim {
        let mut claim = self.in_sync.guard.claim(self.offset);
        if claim.stance == Stance::Free && self.config.is_async && self.link.is_none() {
            claim.stance = Stance::Unwilling;
        }
        claim
    }

    /// Gives the [name](Member::name) by which arbiters know this node, unless that is its address.
    pub fn set_name(&mut self, name: String) {
        self.in_sync.name = Some(name);
    }

    /// The record that this master needs its arbiters to store, if any.
    pub fn proposal(&self) -> Option<&Record> {
        self.leader()?.proposal()
    }

    /// This master's newest record, whether it counts yet or not.
    pub fn record(&self) -> Option<&Record> {
        self.leader().map(|leader| &leader.record)
    }

    /// Takes what an arbiter has saved.
    pub fn hear_arbiter(&mut self, id: ArbiterId, arbiter: &Arbiter) {
        self.in_sync.guard.hear_arbiter(id, arbiter);
        self.review_promise();
    }

    /// Says who the arbiters are to be. It does nothing unless the node has been appointed.
    pub fn set_arbiters(&mut self, arbiters: Arbiters) {
        if let Some(leader) = self.in_sync.guard.leader.as_mut().filter(|_| !arbiters.is_empty()) {
            leader.wanted_arbiters = arbiters;
            self.review_promise();
        }
    }

    /// Ends the promise at once, since some arbiter knows nothing of records.
    pub fn release(&mut self) {
        self.in_sync.has_foreign_arbiters = true;
        self.end_promise();
    }

    /// Becomes the master that an election has appointed, or goes on as that in a later term.
    pub fn lead(&mut self, mut appointment: Record) -> Result<(), Refusal> {
        if self.failover.is_some() {
            return Err(Refusal::FollowDuringFailover);
        } else if self.backlog.is_none() {
            // They all need a full sync, which no client should wait for.
            appointment.replicas.clear();
        }
        self.in_sync.guard.lead(appointment, self.offset, self.config.is_async)?;
        (self.in_sync.has_foreign_arbiters, self.in_sync.starting_for) = Default::default();
        self.in_sync.views.clear();
        if self.link.is_some() {
            self.become_master();
        }
        self.review_promise();
        Ok(())
    }

    /// Like [`Self::follow`], but refused if this node has data of a term after `term`. The link
    /// checks that too, so a caller that does not know the master's term may give `Term::MAX`.
    pub fn follow_in_term(
        &mut self,
        master: Address,
        term: Term,
        now: Duration,
    ) -> Result<bool, Refusal> {
        if self.failover.is_some() {
            return Err(Refusal::FollowDuringFailover);
        }
        self.in_sync.guard.follow(term)?;
        let is_new = self.link.as_ref().is_none_or(|link| !link.master.is(&master));
        if is_new {
            self.replace_link(Link::new(master, now), now);
        }
        Ok(is_new)
    }

    /// Like [`Self::promote`], but under the promise it serves nobody until it is appointed.
    pub fn detach_from_master(&mut self) -> Result<(), Refusal> {
        if self.failover.is_some() {
            return Err(Refusal::FollowDuringFailover);
        } else if self.link.is_some() {
            self.become_master();
        }
        Ok(())
    }

    /// Carries out an `INSYNC`, and gives its reply: the [claim](Self::claim) and any
    /// [record](Self::record). All but a poll may change the role.
    pub fn obey(&mut self, order: Order, now: Duration) -> Result<Vec<String>, Refusal> {
        match order {
            Order::Poll(id, arbiter, view) => {
                self.hear_arbiter(id, &arbiter);
                self.hear_view(id, view);
            }
            Order::Release => self.release(),
            Order::Lead(appointment) => self.lead(appointment)?,
            Order::Follow(master, term) => _ = self.follow_in_term(master, term, now)?,
            Order::Detach => self.detach_from_master()?,
        }
        let record = self.record().map(Record::to_string);
        Ok([self.claim().to_string()].into_iter().chain(record).collect())
    }

    /// Arbiters learn of each other at different times, so a view needs most of the old and the new.
    fn hear_view(&mut self, id: ArbiterId, view: Arbiters) {
        let views = &mut self.in_sync.views;
        if views.len() == MAX_VIEWS {
            views.clear();
        }
        views.insert(id, view.clone());
        let agreeing = views.iter().filter(|(_, it)| **it == view).map(|(&id, _)| id).collect();
        let is_agreed = |leader: &Leader| is_majority(&agreeing, &leader.record.arbiters);
        if self.leader().is_some_and(is_agreed) && is_majority(&agreeing, &view) {
            self.set_arbiters(view);
        }
    }
}

/// Dealing with the server.
impl Node {
    /// What must be on disk before any action is carried out, or any reply sent.
    pub fn memo(&self) -> Memo {
        self.in_sync.guard.memo
    }

    /// Says at start-up what was saved, and where the data has come from. That is
    /// [`Holding::Everything`] only if the files have every write that this node acknowledged.
    pub fn recall(&mut self, memo: Memo, holding: Holding) {
        self.in_sync.guard.recall(memo, holding);
        self.review_promise();
    }

    /// The last of the caller's positions that a reply may depend on, or `u64::MAX` if none is in
    /// doubt. So [`Self::append`] may lower it. Only a master that is serving has one: when it is
    /// lost, the replies that were waiting must never be sent.
    #[inline]
    pub fn confirmed_position(&self) -> Option<u64> {
        let guard = &self.in_sync.guard;
        if !guard.is_master || self.in_sync.service() != Service::Open {
            return None;
        }
        let Some(leader) = self.leader().filter(|leader| !leader.followers.is_empty()) else {
            return Some(u64::MAX);
        };
        let in_doubt = self.checkpoints.first_beyond(leader.confirmed.unwrap_or(0));
        Some(in_doubt.map_or(u64::MAX, |position| position.saturating_sub(1)))
    }

    /// Whether a master is waiting for [`Self::note_kept`].
    pub fn is_awaited(&self) -> bool {
        self.memo().is_bound && self.config.is_promotable && self.link.is_some()
    }

    /// Says that all that was applied is as safe here as the settings ask, and tells the master.
    pub fn note_kept(&mut self, id: LinkId, now: Duration) {
        if let Some(link) = self.current(id).filter(|link| link.is_up() && !link.withholds_kept) {
            link.kept = Some(link.applied);
            self.acknowledge(now);
        }
    }

    /// Has a replica that is about to be promoted answer for no more of its master's stream.
    pub fn withhold_kept(&mut self, withholds: bool) {
        self.link.iter_mut().for_each(|link| link.withholds_kept = withholds);
    }

    /// Takes the [notice](crate::Commands::notice) that a master has put between two commands.
    pub fn hear_notice(&mut self, id: LinkId, notice: &[u8], now: Duration) {
        if self.is_current(id) {
            self.heed(id, Notice::parse(notice).unwrap_or_default(), now);
        }
    }
}

/// Dealing with the rest of the node.
impl Node {
    pub(super) fn leader(&self) -> Option<&Leader> {
        self.in_sync.guard.leader.as_ref()
    }

    /// Only a cluster gives its nodes names, and it refuses `REPLICAOF`.
    pub(super) fn is_known_by_address(&self) -> bool {
        self.in_sync.name.is_none()
    }

    pub(crate) fn end_promise(&mut self) {
        self.in_sync.is_unaware = false;
        self.in_sync.guard.release();
        self.review_promise();
    }

    pub(crate) fn start_run(&mut self, holding: Holding) {
        self.in_sync.guard.start_run(Run(self.rng.u64(..)), holding);
    }

    /// Says whether the link goes on.
    pub(crate) fn heed(&mut self, id: LinkId, notice: Notice, now: Duration) -> bool {
        let is_heeded = self.in_sync.guard.heed(notice).is_ok();
        if !is_heeded {
            let way_on = "; to give those up, send REPLICAOF again";
            let reason = format!(
                "its term is {}, and this replica has acknowledged writes of term {}{}",
                notice.term,
                self.memo().term,
                if self.is_known_by_address() { way_on } else { "" }
            );
            self.link_lost(id, reason, now);
        }
        is_heeded
    }

    /// The words that a replica adds to an acknowledgement.
    pub(crate) fn member_words(&self, kept: Option<u64>) -> Vec<String> {
        let Some(kept) = kept.filter(|_| self.is_awaited()) else { return Vec::new() };
        let words = ["MEMBER".into(), self.memo().run.to_string(), kept.to_string()];
        words.into_iter().chain(self.in_sync.name.clone()).collect()
    }

    /// Takes those words.
    pub(crate) fn hear_member(&mut self, id: ReplicaId, words: &[&[u8]]) {
        let (Some(leader), Some(replica)) =
            (&mut self.in_sync.guard.leader, self.replicas.get_mut(&id))
        else {
            return;
        };
        let said = match words {
            [b"MEMBER", run, kept, name @ ..] => {
                let run = str::from_utf8(run).ok().and_then(Run::parse);
                run.zip(parse_offset(kept).filter(|&kept| kept <= self.offset)).zip(Some(name))
            }
            _ => None,
        };
        let Some(((run, kept), name)) = said else {
            // It can no longer be promoted.
            replica.run.take().into_iter().for_each(|run| leader.expel(run));
            return self.review_promise();
        };
        replica.run = Some(run);
        let is_follower = leader.hear_follower(run, kept);
        if !is_follower && kept >= self.in_sync.recent_offset {
            let Address { host, port } = &replica.address;
            let name = name.first().map(|name| String::from_utf8_lossy(name).into_owned());
            // No reply is held for what was written before it was waited for.
            leader.review(self.offset);
            leader.admit(Member::new(&name.unwrap_or_else(|| format!("{host}:{port}")), run));
            leader.hear_follower(run, kept);
        }
        self.in_sync.debts.retain(|&debtor, &mut (owed, _)| debtor != run || kept < owed);
        self.in_sync.guard.review(self.offset);
    }

    pub(crate) fn tend_members(&mut self, now: Duration) {
        let InSync { guard, debts, starting_for, ticked_at, listens_for, recent_offset, .. } =
            &mut self.in_sync;
        let elapsed = now.saturating_sub(std::mem::replace(ticked_at, now)).min(LONGEST_TICK);
        *recent_offset = self.offset;
        *listens_for = listens_for.saturating_sub(elapsed);
        if guard.service() == Service::Starting {
            *starting_for += elapsed;
        }
        if let Some(leader) = &mut guard.leader {
            for (&run, follower) in &leader.followers {
                let is_connected = self.replicas.values().any(|replica| replica.run == Some(run));
                if !is_connected || follower.offset < Some(self.offset) {
                    let debt = debts.entry(run).and_modify(|(_, owed_for)| *owed_for += elapsed);
                    debt.or_insert((self.offset, Duration::ZERO));
                }
            }
            let late = debts.iter().filter(|(_, (_, owed_for))| *owed_for >= MEMBER_PATIENCE);
            late.for_each(|(&run, _)| leader.expel(run));
        }
        self.review_promise();
    }

    pub(crate) fn review_promise(&mut self) {
        let InSync { guard, debts, starting_for, .. } = &mut self.in_sync;
        guard.leader.iter_mut().for_each(|leader| leader.wants_async = self.config.is_async);
        guard.review(self.offset);
        debts.retain(|run, _| {
            guard.leader.as_ref().is_some_and(|it| it.followers.contains_key(run))
        });
        if guard.service() != Service::Starting {
            *starting_for = Duration::ZERO;
        }
        if guard.service() == Service::Closed {
            self.drop_replicas("this master has no term");
        }
        let notice = self.in_sync.guard.notice;
        for (&id, replica) in &mut self.replicas {
            if replica.lacks(notice) && std::mem::take(&mut replica.is_idle) {
                self.actions.push_back(Action::Feed(id));
            }
        }
        self.log_promise();
    }
}
