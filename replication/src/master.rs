//! Serving replicas: what each is sent, what each has, and when one is given up.

use std::time::Duration;

use crate::backlog::Backlog;
use crate::history::{History, parse_offset};
use crate::in_sync::{Notice, Run};
use crate::{Action, Address, Contents, Framing, Handshake, Node, Refusal, ReplId, Request};

const PING: &[u8] = b"*1\r\n$4\r\nPING\r\n";
const GETACK: &[u8] = b"*3\r\n$8\r\nREPLCONF\r\n$6\r\nGETACK\r\n$1\r\n*\r\n";
/// During a full sync the caller moves a replica's stream to a disk, so the limits do not apply.
/// This is for when it cannot.
const SYNCING_LIMIT_BYTES: u64 = 256 << 20;

/// The caller's name for the connection of a replica.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ReplicaId(pub i64);

/// How a replica starts.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Offer {
    /// With this line, and then the stream.
    Continue(String),
    /// With a full sync: see [`Node::begin_snapshot`].
    Snapshot,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    AwaitingSnapshot,
    ReceivingSnapshot,
    /// It looks for the mark at the end of what has come, so nothing follows until it acknowledges.
    Loading,
    CatchingUp,
    Following,
}

pub(crate) struct Replica {
    pub address: Address,
    pub stage: Stage,
    pub handshake: Handshake,
    /// Its snapshot ends with a mark.
    is_marked: bool,
    /// How much of the stream has been taken for it.
    cursor: Option<u64>,
    pub is_idle: bool,
    /// The last that it was given.
    notice: Notice,
    /// Known once it offers to be a member.
    pub run: Option<Run>,
    pub applied: Option<u64>,
    synced: Option<u64>,
    active_at: Duration,
    acked_at: Duration,
    over_soft_limit_since: Option<Duration>,
}

impl Replica {
    pub fn is_online(&self) -> bool {
        self.stage >= Stage::Loading
    }

    pub fn lag_seconds(&self, now: Duration) -> u64 {
        now.saturating_sub(self.acked_at).as_secs()
    }

    pub fn lacks(&self, notice: Option<Notice>) -> bool {
        self.handshake.reads_notices && notice.is_some_and(|notice| notice != self.notice)
    }

    /// The line that gives it the notice, if it lacks that.
    fn tell(&mut self, notice: Option<Notice>) -> String {
        let news = notice.filter(|_| self.lacks(notice));
        news.inspect(|&notice| self.notice = notice).map(Notice::line).unwrap_or_default()
    }

    fn waiting_bytes(&self, offset: u64) -> u64 {
        self.cursor.map_or(0, |cursor| offset - cursor)
    }
}

/// Taking a replica on.
impl Node {
    /// Checks a `SYNC` or a `PSYNC`, and starts to count writes if none were counted.
    pub fn admit(&mut self, handshake: &Handshake, now: Duration) -> Result<(), Refusal> {
        if handshake.is_witness {
            self.hear_witness();
        }
        self.check_can_serve(handshake)?;
        if handshake.contents != Contents::Everything && !handshake.reads_marks {
            return Err(Refusal::FilterNeedsEof);
        }
        if self.backlog.is_none() && !handshake.is_snapshot_only {
            self.history = History::new(ReplId::random(&mut self.rng));
            self.backlog = Some(Backlog::starting_at(self.offset));
        }
        self.needed_at = now;
        Ok(())
    }

    fn check_can_serve(&self, handshake: &Handshake) -> Result<(), Refusal> {
        let notice = match self.resume_offset(handshake) {
            Some(_) => self.in_sync.guard.notice_to_resume(),
            None => self.in_sync.guard.notice,
        };
        match &self.link {
            _ if self.failover.is_some() => Err(Refusal::SyncDuringFailover),
            Some(link) if !link.is_up() => Err(Refusal::NoMasterLink),
            None if notice.is_none() => Err(Refusal::SyncWithoutTerm),
            _ => Ok(()),
        }
    }

    /// From where the replica can go on without a full sync.
    fn resume_offset(&self, handshake: &Handshake) -> Option<u64> {
        let Request::Resume(id, offset) = handshake.request else { return None };
        let is_kept = self.backlog.as_ref()?.span().contains(&offset);
        (is_kept && self.history.includes(id, offset) && !handshake.is_snapshot_only)
            .then_some(offset)
    }

    /// Takes on a replica that was admitted and is connected from `ip`, unless it is too late.
    pub fn attach(
        &mut self,
        id: ReplicaId,
        ip: &str,
        handshake: Handshake,
        now: Duration,
    ) -> Option<Offer> {
        self.check_can_serve(&handshake).ok()?;
        if self.backlog.is_none() && !handshake.is_snapshot_only {
            return None;
        }
        let cursor = self.resume_offset(&handshake);
        let host = handshake.host.clone().unwrap_or_else(|| ip.to_owned());
        let address = Address { host, port: handshake.port };
        let (stage, mut offer) = match cursor {
            Some(offset) => {
                tracing::info!("replica {address} goes on from offset {offset}");
                let line = match handshake.follows_renames {
                    true => format!("+CONTINUE {}\r\n", self.history.id),
                    false => "+CONTINUE\r\n".to_owned(),
                };
                (Stage::Following, Offer::Continue(line))
            }
            None => {
                tracing::info!("replica {address} needs a full sync");
                (Stage::AwaitingSnapshot, Offer::Snapshot)
            }
        };
        if self.replicas.is_empty() {
            self.pinged_at = now;
        }
        let mut replica = Replica {
            address,
            stage,
            handshake,
            is_marked: false,
            cursor,
            is_idle: false,
            notice: Notice::default(),
            run: None,
            applied: None,
            synced: None,
            active_at: now,
            acked_at: now,
            over_soft_limit_since: None,
        };
        if let Offer::Continue(line) = &mut offer {
            line.insert_str(0, &replica.tell(self.in_sync.guard.notice_to_resume()));
        }
        self.replicas.insert(id, replica);
        Some(offer)
    }

    /// Call it at the instant that the replica's snapshot shows. Gives the line to send first.
    pub fn begin_snapshot(&mut self, id: ReplicaId) -> Option<String> {
        let replica = self.replicas.get_mut(&id)?;
        replica.stage = Stage::ReceivingSnapshot;
        replica.cursor = (!replica.handshake.is_snapshot_only).then_some(self.offset);
        Some(match replica.handshake.request {
            Request::Legacy => String::new(),
            _ => {
                let notice = replica.tell(self.in_sync.guard.notice);
                format!("{notice}+FULLRESYNC {} {}\r\n", self.history.id, self.offset)
            }
        })
    }

    /// The framing that lets its snapshot be sent while it is made, if the replica can read that.
    pub fn streaming_framing(&mut self, id: ReplicaId) -> Option<Framing> {
        let replica = self.replicas.get_mut(&id)?;
        replica.is_marked = replica.handshake.reads_marks;
        replica.is_marked.then(|| Framing::Mark(ReplId::random(&mut self.rng)))
    }

    /// Says that the replica's full sync is getting on, or that it has sent anything at all.
    pub fn note_progress(&mut self, id: ReplicaId, now: Duration) {
        if let Some(replica) = self.replicas.get_mut(&id) {
            replica.active_at = now;
        }
    }

    /// Call it just before the last bytes of the snapshot's framing are sent.
    pub fn end_snapshot(&mut self, id: ReplicaId, now: Duration) {
        if let Some(replica) = self.replicas.get_mut(&id) {
            replica.stage = if replica.is_marked { Stage::Loading } else { Stage::CatchingUp };
            (replica.active_at, replica.acked_at) = (now, now);
        }
    }

    /// Whether the stream may be sent to the replica yet. Until then it may be taken and put by.
    pub fn is_ready_for_stream(&self, id: ReplicaId) -> bool {
        self.replicas.get(&id).is_some_and(|replica| replica.stage >= Stage::CatchingUp)
    }

    /// Says that all that was put by during the full sync has been sent.
    pub fn note_caught_up(&mut self, id: ReplicaId) {
        if let Some(replica) = self.replicas.get_mut(&id) {
            tracing::info!("Synchronization with replica {} succeeded", replica.address);
            replica.stage = Stage::Following;
        }
    }

    /// Forgets a replica whose connection has ended.
    pub fn detach(&mut self, id: ReplicaId) {
        if let Some(replica) = self.replicas.remove(&id) {
            tracing::info!("Connection with replica {} lost.", replica.address);
            self.trim_backlog();
        }
    }
}

/// The stream.
impl Node {
    /// Adds whole commands and transactions, which are the caller's write number `position`.
    #[inline]
    pub fn append(&mut self, commands: &[u8], position: u64) {
        if self.link.is_none() && self.backlog.is_some() {
            self.extend_stream(commands);
            self.checkpoints.note(position, self.offset);
        }
    }

    /// Adds a ping, if one is due. This is apart from [`Self::tick`] so that the caller can keep the
    /// offset still, as it must from its last [bookmark](Self::bookmark) on.
    pub fn ping_if_due(&mut self, now: Duration) {
        if self.may_speak() && now.saturating_sub(self.pinged_at) >= self.config.ping_period {
            self.pinged_at = now;
            self.extend_stream(PING);
        }
    }

    /// Asks the replicas to acknowledge at once.
    pub fn request_acks(&mut self) {
        if self.may_speak() && self.asked_at != Some(self.offset) {
            self.extend_stream(GETACK);
            self.asked_at = Some(self.offset);
        }
    }

    fn may_speak(&self) -> bool {
        self.link.is_none() && !self.holds_writes() && !self.replicas.is_empty()
    }

    pub(crate) fn extend_stream(&mut self, bytes: &[u8]) {
        let Some(backlog) = &mut self.backlog else { return };
        backlog.append(bytes);
        self.offset += bytes.len() as u64;
        for (&id, replica) in &mut self.replicas {
            if std::mem::take(&mut replica.is_idle) {
                self.actions.push_back(Action::Feed(id));
            }
        }
        // A limit below the backlog's size would save no memory.
        let limit = self.config.hard_limit_bytes.unwrap_or(u64::MAX).max(self.config.backlog_bytes);
        let offset = self.offset;
        self.drop_replicas_that("it is over its output buffer limit", |replica| {
            let floor = if replica.stage == Stage::Following { 0 } else { SYNCING_LIMIT_BYTES };
            replica.waiting_bytes(offset) > limit.max(floor)
        });
    }

    /// Adds up to `max_bytes` of what the replica has yet to get to `out`, and says how many. If
    /// that was all there is, [`Action::Feed`] tells of more.
    pub fn take_stream(&mut self, id: ReplicaId, out: &mut Vec<u8>, max_bytes: usize) -> usize {
        let (Some(replica), Some(backlog)) = (self.replicas.get_mut(&id), &self.backlog) else {
            return 0;
        };
        let Some(cursor) = &mut replica.cursor else { return 0 };
        let taken = backlog.copy(*cursor, out, max_bytes);
        *cursor += taken as u64;
        replica.is_idle = *cursor == self.offset;
        // Only at its end is the stream known to be between two commands.
        if replica.is_idle && replica.stage == Stage::Following {
            out.extend(replica.tell(self.in_sync.guard.notice).bytes());
        }
        self.trim_backlog();
        taken
    }

    pub(crate) fn trim_backlog(&mut self) {
        if let Some(backlog) = &mut self.backlog {
            let cursors = self.replicas.values().filter_map(|replica| replica.cursor);
            backlog.trim(
                cursors.fold(self.offset.saturating_sub(self.config.backlog_bytes), u64::min),
            );
        }
    }

    /// How much of the stream is kept only because a replica has yet to take it.
    pub fn excess_bytes(&self) -> u64 {
        self.backlog_bytes().saturating_sub(self.config.backlog_bytes)
    }

    /// The memory that the stream takes.
    pub fn backlog_bytes(&self) -> u64 {
        self.backlog.as_ref().map_or(0, |backlog| self.offset - backlog.span().start())
    }
}

/// What replicas have.
impl Node {
    /// Takes a command that a replica has sent. Only acknowledgements mean anything.
    pub fn hear_replica(&mut self, id: ReplicaId, words: &[&[u8]], now: Duration) {
        let Some(replica) = self.replicas.get_mut(&id) else { return };
        replica.active_at = now;
        let is = |word: &[u8], name: &str| word.eq_ignore_ascii_case(name.as_bytes());
        let [command, ack, applied, rest @ ..] = words else { return };
        if !is(command, "replconf") || !is(ack, "ack") || !replica.is_online() {
            return;
        }
        replica.applied = replica.applied.max(parse_offset(applied));
        let (synced, rest) = match rest {
            [fack, synced, rest @ ..] if is(fack, "fack") => (parse_offset(synced), rest),
            _ => (None, rest),
        };
        replica.synced = synced;
        (replica.acked_at, replica.stage) = (now, replica.stage.max(Stage::CatchingUp));
        self.hear_member(id, rest);
        self.review_failover(now);
    }

    /// How many replicas have every write up to `position`: at all, or else `on_disk`.
    pub fn count_holders(&self, position: u64, on_disk: bool) -> usize {
        let needed = Some(self.checkpoints.offset_of(position));
        let reached = self.replicas.values().map(|it| if on_disk { it.synced } else { it.applied });
        reached.filter(|&offset| offset >= needed).count()
    }

    /// Whether every replica that follows the stream and acknowledges it has all of it.
    pub fn are_replicas_level(&self) -> bool {
        let level = self.level_offset();
        self.replicas.values().all(|replica| replica.applied.is_none_or(|has| has >= level))
    }

    /// What a replica that has the whole stream acknowledges. Redis leaves out the request itself.
    pub(crate) fn level_offset(&self) -> u64 {
        let has_just_asked = self.asked_at == Some(self.offset);
        self.offset - if has_just_asked { GETACK.len() as u64 } else { 0 }
    }

    pub(crate) fn good_replicas(&self, now: Duration) -> usize {
        let online = self.replicas.values().filter(|replica| replica.is_online());
        online.filter(|replica| replica.lag_seconds(now) <= self.config.max_lag.as_secs()).count()
    }

    pub(crate) fn tend_replicas(&mut self, now: Duration) {
        let (timeout, offset) = (self.config.timeout, self.offset);
        self.drop_replicas_that("it has timed out", |replica| {
            let never_speaks = replica.handshake.request == Request::Legacy && replica.is_online();
            !never_speaks && now.saturating_sub(replica.active_at) > timeout
        });
        let (limit, patience) = self.config.soft_limit.unwrap_or((u64::MAX, Duration::MAX));
        let limit = limit.max(self.config.backlog_bytes);
        self.drop_replicas_that("it has long been over its soft output buffer limit", |replica| {
            let is_over =
                replica.stage == Stage::Following && replica.waiting_bytes(offset) > limit;
            let since = replica.over_soft_limit_since.or(Some(now)).filter(|_| is_over);
            replica.over_soft_limit_since = since;
            since.is_some_and(|since| now.saturating_sub(since) > patience)
        });
    }

    pub(crate) fn drop_replicas(&mut self, reason: &str) {
        self.drop_replicas_that(reason, |_| true);
    }

    fn drop_replicas_that(&mut self, reason: &str, mut must_go: impl FnMut(&mut Replica) -> bool) {
        for (id, replica) in self.replicas.extract_if(.., |_, replica| must_go(replica)) {
            tracing::warn!("closing replica {}: {reason}", replica.address);
            self.actions.push_back(Action::Drop(id));
        }
        self.trim_backlog();
    }
}
