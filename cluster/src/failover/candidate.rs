//! A replica's side of an election.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use replication::in_sync::Record;

use crate::bus::{Body, Header, Message};
use crate::in_sync::{Ballot, Verdict};
use crate::node::{Condition, Node};
use crate::{Cluster, Epoch, LinkId, Millis, NodeId};

/// How long a replica leaves to each better one. A Redis replica may wait a second before it asks.
const RANK_DELAY: Millis = 1200;
/// Between shards that have failed together, since a voter ignores an epoch below one it has seen.
const SHARD_DELAY: Millis = 20;
/// Before asking again after being outbid. It doubles with each round.
const RETRY_DELAY: Millis = 50;
const MIN_ROUND_TIMEOUT: Millis = 2000;
/// A master that is cut off can start epochs by itself, as when a slot's move ends. Its successor
/// skips this many of its turns, so as not to lose the slots to it again.
const SKIPPED_TURNS: u64 = 8;

#[derive(Debug)]
pub(super) struct Election {
    since: Millis,
    round: Option<Round>,
    rounds: u32,
    has_complained: bool,
}

/// One request for votes.
#[derive(Debug)]
struct Round {
    epoch: Epoch,
    /// The epoch of the master's claim, as the request gave it.
    master_epoch: Epoch,
    asked_at: Millis,
    /// In hundredths, how much longer than the least this replica waits to ask again.
    jitter: u64,
    voters: BTreeSet<NodeId>,
    ballot: Option<Ballot>,
    has_complained: bool,
}

impl Election {
    pub(super) fn ballot(&mut self) -> Option<&mut Ballot> {
        self.round.as_mut()?.ballot.as_mut()
    }
}

impl Cluster {
    /// Asks for votes if it is time to.
    pub(crate) fn pursue_election(&mut self) {
        let is_forced = self.may_force_election();
        let master = self.master_of(self.me()).filter(|master| self.is_replaceable(master.id));
        let is_needed =
            |master: &&Node| is_forced || (master.has_failed() && !self.config.no_failover);
        let Some(&Node { id: master, condition, .. }) = master.filter(is_needed) else {
            self.failover.election = None;
            return;
        };
        let new = Election { since: self.now, round: None, rounds: 0, has_complained: false };
        let mut election = self.failover.election.take().unwrap_or(new);
        if let Some(round) = election.round.take_if(|round| self.is_won(round)) {
            return self.win(round, is_forced);
        }
        if let Some(Round { ballot: Some(ballot), asked_at, has_complained, .. }) =
            &mut election.round
            && !*has_complained
            && self.now >= *asked_at + RANK_DELAY
        {
            *has_complained = self.verdict(ballot).complain();
        }
        // Under the promise it is the record that says whose data will do.
        if is_forced || self.has_recent_data() || self.is_bound() {
            let due = match &election.round {
                Some(round) => round.asked_at + self.retry_delay(round, election.rounds),
                None if is_forced => self.now,
                None => election.since + self.first_delay(master),
            };
            if self.now >= due {
                // The verdict may still be on its way to the voters, who need it first.
                if matches!(condition, Condition::Failed(at) if self.now < at + RANK_DELAY) {
                    self.send(self.links_to(|node| self.is_voter(node.id)), Body::Fail(master));
                }
                election.round = Some(self.ask_for_votes());
                election.rounds += 1;
            } else {
                self.tick_by(due);
            }
        } else if !std::mem::replace(&mut election.has_complained, true) {
            tracing::warn!(
                "this replica has been out of step for too long to replace its master; see \
                 cluster-replica-validity-factor, or send it CLUSTER FAILOVER FORCE"
            );
        }
        self.failover.election = Some(election);
    }

    /// Whether a master has slots, or is this replica's and may be importing its first under the promise.
    pub(crate) fn is_replaceable(&self, master: NodeId) -> bool {
        self.is_voter(master) || (self.master() == Some(master) && self.is_bound())
    }

    fn is_won(&self, round: &Round) -> bool {
        let ballot = round.ballot.as_ref().filter(|_| self.keeps_records());
        round.voters.len() >= self.quorum()
            && (self.may_overrule(ballot.and_then(Ballot::promise))
                || match ballot.map_or(Verdict::Anyone, |ballot| self.verdict(ballot)) {
                    Verdict::Anyone => {
                        self.has_recent_data() && self.is_voter(self.leader_of(self.me()).id)
                    }
                    verdict => verdict == Verdict::Won,
                })
    }

    fn win(&mut self, round: Round, is_forced: bool) {
        // A member by name has its `nodes.conf`, even if it has lost its data.
        let is_named = |it: &Record| it.members().any(|it| it.name() == self.id().as_str());
        let record = round.ballot.as_ref().and_then(Ballot::promise);
        let is_in_sync = record.is_some_and(|it| is_named(it) || (is_forced && self.is_agreed()));
        self.take_over(round.epoch, is_in_sync);
        let is_needed = |it: &Ballot| is_forced || self.is_bound() || it.promise().is_some();
        if let Some(ballot) = round.ballot.filter(|it| self.keeps_records() && is_needed(it)) {
            self.appoint(&ballot);
        }
    }

    fn has_recent_data(&self) -> bool {
        let (config, factor) = (&self.config, self.config.replica_validity_factor);
        // The first timeout is the one that it took to notice the failure.
        let timeouts = config.node_timeout.saturating_mul(factor.saturating_add(1));
        let limit = timeouts.saturating_add(config.replication_ping_period);
        factor == 0 || self.failover.in_step_at.is_some_and(|at| self.now - at <= limit)
    }

    /// The replica with the most data asks at once. Ids break ties, so there is only one.
    fn first_delay(&self, master: NodeId) -> Millis {
        let mine = (self.offset(), Reverse(self.id()));
        let rivals = self.replicas_of(master).filter(|node| node.id != self.id());
        let able = rivals.filter(|node| node.is_working() && !node.no_failover);
        let rank = able.filter(|node| (node.offset, Reverse(node.id)) > mine).count();
        let shards_ahead = self.troubled.range(..master).filter(|&&id| self.is_voter(id)).count();
        rank as Millis * RANK_DELAY + shards_ahead as Millis * SHARD_DELAY
    }

    /// Voters keep to one replica for two timeouts, so asking sooner helps only if the request
    /// itself was out of date.
    fn retry_delay(&self, round: &Round, rounds: u32) -> Millis {
        let timeout = (2 * self.config.node_timeout).max(MIN_ROUND_TIMEOUT);
        let is_outbid =
            self.current_epoch > round.epoch || self.config_epoch() > round.master_epoch;
        let least = if is_outbid { timeout.min(RETRY_DELAY << rounds.min(32)) } else { timeout };
        least + least.min(MIN_ROUND_TIMEOUT) * round.jitter / 100
    }

    fn ask_for_votes(&mut self) -> Round {
        if self.is_bound() {
            self.current_epoch += SKIPPED_TURNS * self.known_nodes() as u64;
        }
        let epoch = self.start_term();
        tracing::info!("asking for votes to replace the master, in epoch {epoch}");
        self.send_request(self.links_to(|_| true));
        Round {
            epoch,
            master_epoch: self.config_epoch(),
            asked_at: self.now,
            jitter: self.rng.u64(5..100),
            voters: BTreeSet::new(),
            ballot: self.open_ballot(epoch),
            has_complained: false,
        }
    }

    fn send_request(&mut self, links: Vec<LinkId>) {
        let header = Some(Header { is_forced: self.may_force_election(), ..self.header() });
        self.send_message(links, Message { header, body: Body::VoteRequest });
    }

    /// Asks a voter, or a node of this shard, whose link was down when the round began.
    pub(crate) fn repeat_request(&mut self, voter: NodeId, link: LinkId) {
        let round = self.failover.election.as_ref().and_then(|election| election.round.as_ref());
        let is_asked = self.is_voter(voter) || self.nodes[&voter].shard == self.me().shard;
        if round.is_some_and(|round| round.epoch == self.current_epoch) && is_asked {
            self.send_request(vec![link]);
        }
    }

    pub(crate) fn hear_vote(&mut self, vote: &Header) {
        let is_voter = self.is_voter(vote.sender);
        let round = self.failover.election.as_mut().and_then(|election| election.round.as_mut());
        let Some(round) = round.filter(|round| is_voter && round.epoch == vote.current_epoch)
        else {
            return;
        };
        round.voters.insert(vote.sender);
        self.pursue_election();
    }
}
