//! Choosing the Sentinel that leads a failover.
//!
//! Each Sentinel votes once in an epoch, for the first that asks, and a vote is neither given nor
//! counted until it is durable. A leader needs a majority of all known Sentinels, so an epoch has
//! at most one.

use std::collections::BTreeMap;

use replication::in_sync::{Arbiter, ArbiterId, Choice, Tally};
use resp_proto::Frame;

use super::arbitration::term_of;
use super::{Cause, Group, Who};
use crate::config::parse_id;
use crate::context::Context;
use crate::instance::Instance;
use crate::link::Request;
use crate::saves::Version;
use crate::timing::eager_period;
use crate::{Epoch, Level, Millis};

/// Sentinels see a master die at the same instant. They stand in the order of their ids, so far
/// apart that each has heard from the one before.
const TURN: Millis = 30;
/// The least wait after a split vote. It doubles with each in a row.
const RETRY_DELAY: Millis = 50;
/// Keeps Sentinels that hold back from all standing again together.
const MAX_JITTER: Millis = 1000;
/// Where terms keep two leaders from doing harm, a winner gets only this long to finish.
const TERM_PATIENCE: Millis = 2000;
/// The highest that a reply can hold.
const LAST_EPOCH: Epoch = i64::MAX as Epoch;

#[derive(Debug, Clone, Default)]
pub struct Vote {
    pub epoch: Epoch,
    /// The config file does not keep this, so a vote from before a restart is for nobody.
    pub leader: Option<String>,
}

/// This Sentinel's part in the elections for one master.
#[derive(Debug, Default)]
pub struct Ballot {
    vote: Vote,
    saved_in: Version,
    /// It does not stand before this time.
    held_until: Millis,
    /// In place of that, if it is sooner and the election is for a term.
    held_for_term_until: Millis,
    quick_retries: u32,
}

impl Ballot {
    pub fn new(epoch: Epoch) -> Self {
        Self { vote: Vote { epoch, leader: None }, ..Self::default() }
    }

    pub fn epoch(&self) -> Epoch {
        self.vote.epoch
    }

    pub fn stop_holding_back(&mut self) {
        (self.held_until, self.quick_retries) = (0, 0);
    }
}

/// What a peer has said.
#[derive(Debug, Default)]
pub struct Opinion {
    pub hello_at: Millis,
    pub said_down_at: Option<Millis>,
    pub vote: Vote,
    /// What came with that vote, from a Sentinel of ours.
    arbiter: Option<Arbiter>,
    asked_at: Option<Millis>,
    /// The last of our elections in which it was asked, and the last in which it answered.
    asked_in: Epoch,
    answered_in: Epoch,
}

impl Opinion {
    pub fn new(now: Millis) -> Self {
        Self { hello_at: now, ..Self::default() }
    }

    pub fn forget_outage(&mut self) {
        (self.said_down_at, self.asked_at) = (None, None);
    }
}

pub(super) enum Outcome {
    Won,
    /// Nobody can win, so another election disturbs no failover.
    Split,
    Open,
}

impl Group {
    pub fn majority(&self) -> usize {
        let voters = self.members.peers.len() + 1;
        voters / 2 + 1
    }

    pub(super) fn raise_epoch(&self, cx: &mut Context, epoch: Epoch) {
        if epoch > cx.epoch {
            cx.epoch = epoch;
            cx.saves.note_change();
            self.emit(cx, Level::Warning, "+new-epoch", epoch.to_string());
        }
    }

    /// Votes for `candidate` if this Sentinel is free to. Gives its latest vote, which may be told
    /// once that version is durable.
    pub fn vote(&mut self, cx: &mut Context, candidate: &str, epoch: Epoch) -> (Vote, Version) {
        self.raise_epoch(cx, epoch);
        // The epochs of other masters' elections do not matter, so those may overtake this one.
        if epoch > self.ballot.vote.epoch.max(self.config_epoch) {
            self.ballot.vote = Vote { epoch, leader: Some(candidate.into()) };
            self.arbitration.arbiter.vote(term_of(epoch));
            self.ballot.saved_in = cx.saves.note_change();
            self.arbitration.saved_in = self.ballot.saved_in;
            // The winner gets time to finish.
            let jittered = cx.now + cx.rng.u64(..MAX_JITTER);
            self.ballot.held_until = jittered + 2 * self.policy.failover_timeout;
            self.ballot.held_for_term_until = jittered + TERM_PATIENCE;
            self.emit(cx, Level::Warning, "+vote-for-leader", format!("{candidate} {epoch}"));
        }
        (self.ballot.vote.clone(), self.ballot.saved_in.max(self.arbitration.saved_in))
    }

    pub(super) fn stand_if_due(&mut self, cx: &mut Context) {
        let (since, cause) = match (self.objectively_down_since, self.arbitration.needy_since) {
            _ if self.failover.is_some() => return,
            (Some(since), _) => (since, Cause::Down),
            (None, Some(since)) => (since, Cause::NoTerm),
            (None, None) => return,
        };
        if let Choice::Wait(members) = self.likely_choice(cx) {
            return self.tell_of_absent(cx, &members);
        }
        let Ballot { mut held_until, held_for_term_until, .. } = self.ballot;
        if cause == Cause::NoTerm || self.promise().is_some() {
            held_until = held_until.min(held_for_term_until);
        }
        let ahead =
            self.members.peers.iter().filter(|it| it.is_reachable() && it.report.run_id < cx.id);
        if cx.is_due(since.max(held_until) + TURN * ahead.count() as Millis) {
            self.start_failover(cx, cause);
        }
    }

    /// Opens a new epoch, with a vote for this Sentinel.
    pub(super) fn stand(&mut self, cx: &mut Context) -> Option<Epoch> {
        let epoch = Some(cx.epoch + 1).filter(|&epoch| epoch <= LAST_EPOCH)?;
        self.raise_epoch(cx, epoch);
        self.tell(cx, Level::Warning, "+try-failover", Who::Master);
        self.vote(cx, &cx.id.clone(), epoch);
        Some(epoch)
    }

    /// Lets this Sentinel stand again soon, after an attempt that has left nobody at work.
    pub(super) fn retry_soon(&mut self, cx: &mut Context, attempt: Epoch) {
        let ballot = &mut self.ballot;
        if ballot.vote.epoch == attempt {
            let delay = RETRY_DELAY << ballot.quick_retries.min(20);
            ballot.quick_retries += 1;
            ballot.held_until = ballot.held_until.min(cx.now + cx.rng.u64(delay..2 * delay));
        }
    }

    /// Asks the peers whether they see the master down too, and in an election for their votes.
    pub(super) fn ask_peers(&mut self, cx: &mut Context) {
        let master = &self.members.master;
        let election = self.failover.as_ref().and_then(|failover| failover.election());
        let Some(down_since) = master.down_since.or(election.and(Some(0))) else { return };
        let period = match self.objectively_down_since {
            None => eager_period(cx.age(down_since), cx.timing.ask_period),
            Some(_) => cx.timing.ask_period,
        };
        let is_ready = |peer: &&mut Instance| peer.commands.is_up() && !peer.awaits(Request::Make);
        for peer in self.members.peers.iter_mut().filter(is_ready) {
            let request = Request::Opinion { config_epoch: self.config_epoch, election };
            let is_new = election.is_some_and(|epoch| epoch != peer.opinion.asked_in);
            if !is_new && (peer.awaits(request) || !cx.is_time_for(peer.opinion.asked_at, period)) {
                continue;
            }
            (peer.opinion.asked_at, peer.opinion.asked_in) = (Some(cx.now), election.unwrap_or(0));
            let (host, port) = (cx.announced(&master.address), master.address.port.to_string());
            let epoch = election.unwrap_or(cx.epoch).to_string();
            let candidate = if election.is_some() { cx.id.clone() } else { "*".into() };
            let mut words =
                vec!["SENTINEL", "is-master-down-by-addr", &host, &port, &epoch, &candidate];
            words.extend(
                (election.is_some() && peer.report.is_ours == Some(true)).then_some("WITHRECORD"),
            );
            peer.send(cx, &self.policy, request, &words);
        }
    }

    pub(super) fn hear_opinion(
        &mut self,
        cx: &mut Context,
        who: Who,
        election: Option<Epoch>,
        reply: &Frame,
    ) {
        let Frame::Array(parts) = reply else { return };
        let [Frame::Int(is_down), Frame::Bulk(leader), Frame::Int(epoch), rest @ ..] = &parts[..]
        else {
            return;
        };
        let opinion = &mut self.members[who].opinion;
        opinion.said_down_at = (*is_down == 1).then_some(cx.now);
        if let (Some(election), Ok(epoch)) = (election, Epoch::try_from(*epoch)) {
            opinion.answered_in = election;
            opinion.vote = Vote { epoch, leader: parse_id(leader).map(String::from) };
            let word = rest.first().and_then(Frame::as_bytes);
            opinion.arbiter = word.and_then(|word| Arbiter::parse(str::from_utf8(word).ok()?));
            self.raise_epoch(cx, epoch);
        }
    }

    /// The records that have come with the votes for this Sentinel.
    pub(super) fn tally(&self, cx: &Context, epoch: Epoch) -> Tally {
        let mut tally = Tally::new(term_of(epoch), self.arbiters(cx, |_| true));
        tally.add(ArbiterId::of(cx.id.as_bytes()), &self.arbitration.arbiter);
        for peer in &self.members.peers {
            let Opinion { vote, arbiter, .. } = &peer.opinion;
            let is_granted = vote.epoch == epoch && vote.leader.as_ref() == Some(&cx.id);
            if let Some(arbiter) = arbiter.as_ref().filter(|_| is_granted) {
                tally.add(ArbiterId::of(peer.report.run_id.as_bytes()), arbiter);
            }
        }
        tally
    }

    /// Whether this Sentinel's own vote in that epoch is durable, and is still its latest.
    pub(super) fn has_own_vote(&self, cx: &Context, epoch: Epoch) -> bool {
        self.ballot.vote.epoch == epoch && cx.saves.is_durable(self.ballot.saved_in)
    }

    pub(super) fn count_votes(&self, cx: &Context, epoch: Epoch) -> Outcome {
        let mut votes = BTreeMap::from([(&*cx.id, 1)]);
        let (mut to_come, mut withheld, mut is_overtaken) = (0, 0, false);
        for peer in &self.members.peers {
            let Opinion { vote, answered_in, .. } = &peer.opinion;
            if *answered_in != epoch {
                to_come += usize::from(peer.is_reachable());
                continue;
            }
            let leader = vote.leader.as_deref().filter(|_| vote.epoch == epoch);
            if let Some(leader) = leader {
                *votes.entry(leader).or_default() += 1;
            }
            withheld += usize::from(leader != Some(&cx.id));
            is_overtaken |= vote.epoch > epoch;
        }
        let needed = self.majority().max(self.policy.quorum);
        if votes[&*cx.id] >= needed && self.has_own_vote(cx, epoch) {
            Outcome::Won
        } else if withheld > 0 && !is_overtaken && votes.values().all(|n| n + to_come < needed) {
            Outcome::Split
        } else {
            Outcome::Open
        }
    }
}
