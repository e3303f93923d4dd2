//! A master's part: whom it waits for, and the records that let that change.
//!
//! An election may find any record from the last that counted on, so the master waits for the
//! members of them all. It proposes one record at a time.

use std::collections::BTreeMap;

use super::safeguard::Safeguard;
use super::{Arbiter, ArbiterId, Arbiters, Member, Record, Run};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Leader {
    /// The newest.
    pub record: Record,
    /// Who has stored that, until it counts.
    stored_by: Option<Arbiters>,
    /// An arbiter will never store it.
    pub is_outbid: bool,
    /// Whether the last record to count was async, once any has.
    pub counted_async: Option<bool>,
    /// The replicas that replies wait for.
    pub followers: BTreeMap<Run, Follower>,
    /// Replies may show the stream up to here. It is unknown until all followers have spoken.
    pub confirmed: Option<u64>,
    pub wants_async: bool,
    pub wanted_arbiters: Arbiters,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Follower {
    pub member: Member,
    pub stage: Stage,
    /// How much of this master's stream it has.
    pub offset: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Stage {
    /// It is in no record.
    Joining,
    Recorded,
    /// The next record leaves it out.
    Leaving,
}

impl Leader {
    pub fn new(record: Record, wants_async: bool) -> Self {
        let follower = |member: &Member| {
            (member.run, Follower { member: member.clone(), stage: Stage::Recorded, offset: None })
        };
        Self {
            followers: record.replicas.iter().map(follower).collect(),
            wanted_arbiters: record.arbiters.clone(),
            record: Record { is_async: wants_async, ..record },
            stored_by: Some(Arbiters::new()),
            is_outbid: false,
            counted_async: None,
            confirmed: None,
            wants_async,
        }
    }

    /// Goes on in a later term, with the members that it has.
    pub fn renew(&mut self, appointment: Record) {
        self.wanted_arbiters = appointment.arbiters.clone();
        self.propose(appointment);
    }

    pub fn proposal(&self) -> Option<&Record> {
        self.stored_by.as_ref().map(|_| &self.record)
    }

    pub fn hear_arbiter(&mut self, id: ArbiterId, arbiter: &Arbiter) {
        let Some(stored_by) = &mut self.stored_by else { return };
        if arbiter.record() == Some(&self.record) {
            stored_by.insert(id);
        } else if !arbiter.clone().store(&self.record) {
            self.is_outbid = true;
        }
        if self.record.is_quorum(stored_by) {
            (self.stored_by, self.is_outbid) = (None, false);
            self.counted_async = Some(self.record.is_async);
            let recorded = &self.record.replicas;
            self.followers
                .retain(|_, it| it.stage != Stage::Leaving || recorded.contains(&it.member));
        }
    }

    /// Starts to wait for a replica.
    pub fn admit(&mut self, member: Member) {
        if self.counted_async == Some(false) && !self.wants_async && !self.record.is_async {
            let follower = Follower { member, stage: Stage::Joining, offset: None };
            self.followers.entry(follower.member.run).or_insert(follower);
        }
    }

    /// Says whether the replica is a follower.
    pub fn hear_follower(&mut self, run: Run, offset: u64) -> bool {
        let follower = self.followers.get_mut(&run);
        follower.map(|it| it.offset = it.offset.max(Some(offset))).is_some()
    }

    /// Stops waiting for a replica, as soon as that is safe.
    pub fn expel(&mut self, run: Run) {
        match self.followers.get_mut(&run) {
            Some(it) if it.stage != Stage::Joining && Safeguard::RecordBeforeDropping.holds() => {
                it.stage = Stage::Leaving;
            }
            _ => _ = self.followers.remove(&run),
        }
    }

    /// Draws the conclusions from all that was heard. The stream is `offset` long.
    pub fn review(&mut self, offset: u64) {
        let slowest = self.followers.values().map(|it| it.offset).min();
        self.confirmed = self.confirmed.max(slowest.unwrap_or(Some(offset)));
        if self.stored_by.is_some() {
            return;
        }
        let mut is_changed = self.record.is_async != self.wants_async
            || self.record.arbiters != self.wanted_arbiters
            || !self.record.outgoing.is_empty();
        for follower in self.followers.values_mut() {
            let has_caught_up = follower.offset.is_some() && follower.offset >= self.confirmed;
            if self.wants_async {
                follower.stage = Stage::Leaving;
            } else if follower.stage == Stage::Joining
                && (has_caught_up || !Safeguard::CatchUpBeforeRecord.holds())
            {
                (follower.stage, is_changed) = (Stage::Recorded, true);
            }
            is_changed |= follower.stage == Stage::Leaving;
        }
        if is_changed {
            let mut next = Record { version: self.record.version + 1, ..self.record.clone() };
            next.outgoing.clear();
            if next.arbiters != self.wanted_arbiters {
                next.outgoing = std::mem::replace(&mut next.arbiters, self.wanted_arbiters.clone());
            }
            self.propose(next);
        }
    }

    fn propose(&mut self, record: Record) {
        let recorded = self.followers.values().filter(|it| it.stage == Stage::Recorded);
        let replicas = recorded.map(|it| it.member.clone()).collect();
        self.record = Record { replicas, is_async: self.wants_async, ..record };
        (self.stored_by, self.is_outbid) = (Some(Arbiters::new()), false);
    }
}
