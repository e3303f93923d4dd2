//! A data node's part, without time or wire: when it may serve, whom it may follow, and what a
//! restart leaves of that.

use super::leader::Leader;
use super::safeguard::Safeguard;
use super::{Arbiter, ArbiterId, Record, Run, Term};
use super::{Claim, Holding, Memo, Notice, Stance};
use crate::Refusal;

/// What a master may do with its clients' commands on data.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Service {
    /// Run them.
    #[default]
    Open,
    /// Put them off: it has just been appointed.
    Starting,
    /// Refuse them, and never send a reply that is not confirmed yet.
    Closed,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Guard {
    pub memo: Memo,
    pub holding: Holding,
    pub is_master: bool,
    pub leader: Option<Leader>,
    /// What a master tells its replicas. Without it, it gives none a full sync.
    pub notice: Option<Notice>,
    /// A new master serves once its members have this much, or they might not have what it shows.
    opens_at: Option<u64>,
}

impl Guard {
    /// A master that knows of no arbiters.
    pub fn new(run: Run) -> Self {
        Self {
            memo: Memo { run, term: 0, is_bound: false },
            holding: Holding::Nothing,
            is_master: true,
            leader: None,
            notice: Some(Notice::default()),
            opens_at: None,
        }
    }

    /// Goes on, just after [`Self::new`], from before a restart.
    pub fn recall(&mut self, memo: Memo, holding: Holding) {
        let is_intact = holding == Holding::Everything || !Safeguard::RestartEndsMembership.holds();
        self.memo = Memo { run: if is_intact { memo.run } else { self.memo.run }, ..memo };
        self.holding = holding;
        self.step_down(self.is_master);
    }

    /// Gives up any term that it leads in. If it is bound, it then waits for another as a master.
    pub fn step_down(&mut self, is_master: bool) {
        let Memo { term, is_bound, .. } = self.memo;
        self.notice = (is_master && !is_bound).then_some(Notice { term, is_bound });
        (self.is_master, self.leader, self.opens_at) = (is_master, None, None);
    }

    /// Stops serving as a master that knows of no arbiters.
    pub fn await_term(&mut self) {
        self.memo.is_bound = true;
        self.step_down(true);
    }

    /// Ends the promise.
    pub fn release(&mut self) {
        self.memo.is_bound = false;
        self.step_down(self.is_master);
    }

    /// Becomes the master that `appointment` names, with `offset` of the stream.
    pub fn lead(
        &mut self,
        mut appointment: Record,
        offset: u64,
        wants_async: bool,
    ) -> Result<(), Refusal> {
        if appointment.master.run != self.memo.run {
            return Err(Refusal::OtherRun);
        } else if appointment.term <= self.memo.term {
            return Err(Refusal::OldTerm(self.memo.term));
        }
        self.memo.term = appointment.term;
        if let Some(leader) = &mut self.leader {
            leader.renew(appointment);
        } else {
            if self.notice.is_some() {
                // It has been serving without waiting for them, and goes on serving.
                appointment.replicas.clear();
            } else {
                self.opens_at = Some(offset);
            }
            self.leader = Some(Leader::new(appointment, wants_async));
        }
        self.is_master = true;
        self.review(offset);
        Ok(())
    }

    /// Becomes the replica of a master of that term.
    pub fn follow(&mut self, term: Term) -> Result<(), Refusal> {
        self.check_term(term).map(|()| self.step_down(false))
    }

    /// Call it before anything is taken from a master that has given this notice.
    pub fn heed(&mut self, Notice { term, is_bound }: Notice) -> Result<(), Refusal> {
        self.check_term(term).map(|()| (self.memo.term, self.memo.is_bound) = (term, is_bound))
    }

    fn check_term(&self, term: Term) -> Result<(), Refusal> {
        let is_old = self.memo.is_bound && term < self.memo.term;
        match is_old && Safeguard::RefuseOlderMasters.holds() {
            true => Err(Refusal::OldTerm(self.memo.term)),
            false => Ok(()),
        }
    }

    /// Says that the data is now a snapshot of the master that was last heeded. One under the promise
    /// has every write that this node answers for, so a member stays one. It may be the last: its
    /// present master may have been replaced by one that has since lost its data.
    pub fn note_full_sync(&mut self, spare: Run) {
        self.start_run(if self.memo.is_bound { self.memo.run } else { spare }, Holding::Everything);
    }

    /// Says that the data has been replaced or spoilt, which ends any membership.
    pub fn start_run(&mut self, run: Run, holding: Holding) {
        (self.memo.run, self.holding) = (run, holding);
    }

    pub fn hear_arbiter(&mut self, id: ArbiterId, arbiter: &Arbiter) {
        // Only so does a master that has lost its disk learn that others hold its data.
        let has_served_freely = self.leader.as_ref().is_none_or(|it| it.counted_async.is_none());
        let is_usurper = arbiter.promise().is_some_and(|record| {
            record.term >= self.memo.term && record.members().all(|it| it.run != self.memo.run)
        });
        if self.notice.is_some() && has_served_freely && is_usurper {
            self.await_term();
        } else if let Some(leader) = &mut self.leader {
            leader.hear_arbiter(id, arbiter);
        }
    }

    /// Draws the conclusions from all that was heard. The stream is `offset` long.
    pub fn review(&mut self, offset: u64) {
        let Some(leader) = &mut self.leader else { return };
        leader.review(offset);
        let is_settled = leader.counted_async.is_some() || !Safeguard::RecordBeforeServing.holds();
        // A promise binds from when it is proposed until its end counts.
        self.memo.is_bound = !leader.record.is_async
            || leader.counted_async.map_or(self.memo.is_bound, |is_async| !is_async);
        if is_settled {
            self.holding = Holding::Everything;
            self.opens_at.take_if(|needed| leader.confirmed >= Some(*needed));
            let is_counted = leader.proposal().is_none() || leader.record.version > 0;
            if is_counted || self.notice.is_none() {
                self.notice = Some(Notice { term: self.memo.term, is_bound: self.memo.is_bound });
            }
        }
    }

    /// Like [`Self::notice`], for a replica whose data is the start of this master's. That has nothing
    /// to lose, so it need not wait for the first record to count.
    pub fn notice_to_resume(&self) -> Option<Notice> {
        let provisional = Notice { term: self.memo.term, is_bound: true };
        self.notice.or(self.leader.as_ref().and(Some(provisional)))
    }

    pub fn service(&self) -> Service {
        match self.notice {
            _ if self.opens_at.is_some() => Service::Starting,
            None if self.is_master => Service::Closed,
            _ => Service::Open,
        }
    }

    pub fn claim(&self, offset: u64) -> Claim {
        let stance = match &self.leader {
            Some(leader) if leader.is_outbid => Stance::Outbid,
            Some(_) => Stance::Leading,
            None if !self.memo.is_bound => Stance::Free,
            None if self.is_master => Stance::Waiting,
            None => Stance::Following,
        };
        Claim { run: self.memo.run, term: self.memo.term, stance, holding: self.holding, offset }
    }
}
