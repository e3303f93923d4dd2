//! A data node's part, without time or wire: when it may serve, whom it may follow, and what a
//! restart leaves of that.

use std::fmt::{self, Display};

use super::leader::Leader;
use super::record::{parse_count, parse_promise, promise_name};
use super::safeguard::Safeguard;
use super::{Arbiter, ArbiterId, Record, Run, Term};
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

/// Where a node's data comes from, the least complete first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Holding {
    /// It started empty.
    Nothing,
    /// From an RDB file.
    Snapshot,
    /// From an AOF that may lack its end.
    Log,
    /// It has lost nothing since it was last a master or had a full sync.
    Everything,
}

/// What a node is to its arbiters.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stance {
    /// It serves as a Redis master does, or replicates one that does.
    Free,
    /// It is a master like that, and `replication-ack` is `async`. It needs appointing only to undo
    /// a record's promise.
    Unwilling,
    /// It replicates under the promise.
    Following,
    /// It is a master without a term, and serves nobody.
    Waiting,
    /// It has been appointed.
    Leading,
    /// It has been appointed, but an arbiter refuses its record.
    Outbid,
}

/// What a node says of itself to whoever chooses a master.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Claim {
    /// It is a member of the records that have this.
    pub run: Run,
    /// The latest that it has led or followed in. It can be appointed only in a later one.
    pub term: Term,
    /// What it is to its arbiters.
    pub stance: Stance,
    /// Where its data comes from.
    pub holding: Holding,
    /// How much of the stream it has, if it knows.
    pub offset: u64,
}

const STANCES: [(Stance, &str); 6] = [
    (Stance::Free, "free"),
    (Stance::Unwilling, "unwilling"),
    (Stance::Following, "following"),
    (Stance::Waiting, "waiting"),
    (Stance::Leading, "leading"),
    (Stance::Outbid, "outbid"),
];
const HOLDINGS: [(Holding, &str); 4] = [
    (Holding::Nothing, "nothing"),
    (Holding::Snapshot, "snapshot"),
    (Holding::Log, "log"),
    (Holding::Everything, "everything"),
];

impl Claim {
    /// Whether it goes by arbiters.
    pub fn is_bound(&self) -> bool {
        !matches!(self.stance, Stance::Free | Stance::Unwilling)
    }

    /// Reads what `Display` wrote.
    pub fn parse(word: &str) -> Option<Self> {
        let [run, term, stance, holding, offset] = Vec::from_iter(word.splitn(6, '/'))[..] else {
            return None;
        };
        Some(Self {
            run: Run::parse(run)?,
            term: parse_count(term)?,
            stance: STANCES.iter().find(|it| it.1 == stance)?.0,
            holding: HOLDINGS.iter().find(|it| it.1 == holding)?.0,
            offset: parse_count(offset)?,
        })
    }
}

impl Display for Claim {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (stance, holding) =
            (STANCES[self.stance as usize].1, HOLDINGS[self.holding as usize].1);
        write!(out, "{}/{}/{stance}/{holding}/{}", self.run, self.term, self.offset)
    }
}

/// What a node must remember across a restart.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Memo {
    /// It keeps this only if its files are complete.
    pub run: Run,
    /// The latest that it has led or followed in.
    pub term: Term,
    /// It may hold writes that were promised to last.
    pub is_bound: bool,
}

impl Memo {
    /// Reads what `Display` wrote.
    pub fn parse(word: &str) -> Option<Self> {
        let (run, rest) = word.split_once('/')?;
        let Notice { term, is_bound } = Notice::parse(rest.as_bytes())?;
        Some(Self { run: Run::parse(run)?, term, is_bound })
    }
}

impl Display for Memo {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.run, Notice { term: self.term, is_bound: self.is_bound })
    }
}

/// What a master tells its replicas. One that says nothing means the default.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Notice {
    pub term: Term,
    pub is_bound: bool,
}

impl Notice {
    /// It starts the line, which is no part of the stream and has no offset.
    pub const WORD: &str = "+TERM";

    pub fn line(self) -> String {
        format!("{} {self}\r\n", Self::WORD)
    }

    pub fn parse(word: &[u8]) -> Option<Self> {
        let (term, promise) = str::from_utf8(word).ok()?.split_once('/')?;
        Some(Self { term: parse_count(term)?, is_bound: !parse_promise(promise)? })
    }
}

impl Display for Notice {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.term, promise_name(!self.is_bound))
    }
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
