//! A replica's link to its master: the handshake, the full sync, the stream, and trying again.

use std::collections::VecDeque;
use std::fmt::Display;
use std::time::Duration;

use resp_proto::write_command;

use crate::history::parse_offset;
use crate::in_sync::{Holding, Notice, Run};
use crate::{Action, Address, Bookmark, Framing, Node, ReplId};

const ACK_PERIOD: Duration = Duration::from_secs(1);
/// The wait before the next try doubles from the first of these up to one of the others. A full sync
/// costs the master much, so one that did no good is not repeated soon.
const FIRST_RETRY: Duration = Duration::from_millis(50);
const LONGEST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RESYNC_RETRY: Duration = Duration::from_secs(60);
const URGENT_TRIES_A_LOG_LINE: u32 = 10;
/// Valkey sends the deadlines of hash fields only to a replica that is of this version at least.
const VALKEY_VERSION: &str = "9.0.0";
const MAX_UNSYNCED: usize = 64;

/// One connection to the master. The node ignores news of any but the latest.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct LinkId(u64);

/// What comes next from the master.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Expect {
    /// Another line, for [`Node::hear_master`].
    Line,
    /// An RDB file. Read it aside, then call [`Node::snapshot_arrived`].
    Snapshot {
        /// Where it ends.
        framing: Framing,
        /// The master has come back with another stream, so it may have lost its data.
        is_suspect: bool,
    },
    /// The stream, for [`Node::accept`], with this database selected.
    Stream(u32),
    /// Nothing: the link is over.
    End,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    Resting {
        until: Duration,
    },
    Connecting,
    Greeting,
    Introducing {
        awaits_login: bool,
        other_replies: usize,
    },
    Asking,
    AwaitingSnapshot(ReplId, u64),
    Receiving(ReplId, u64),
    /// The master is not being listened to, so its silence means nothing.
    Installing(ReplId, u64),
    Streaming,
}

pub(crate) struct Link {
    pub master: Address,
    pub phase: Phase,
    pub heard_at: Duration,
    /// When it last came up or went down.
    pub changed_at: Option<Duration>,
    /// When it last went down. Unlike `changed_at`, no link to another master inherits it.
    pub lost_at: Option<Duration>,
    /// Somebody has just asked for this master's data, whatever that is.
    pub is_newly_chosen: bool,
    failed_tries: u32,
    wasted_syncs: u32,
    spoke_at: Duration,
    /// The offset to acknowledge, which trails the node's while commands are being applied.
    pub applied: u64,
    /// How much of that a member may answer for.
    pub kept: Option<u64>,
    pub withholds_kept: bool,
    /// How the snapshot that is coming ends, once that is known, and how much of it has come.
    pub download: Option<(Framing, u64)>,
    /// What the master has said of its term, ahead of its offer.
    notice: Notice,
    /// The caller's positions that its disk has yet to reach, each with its offset.
    unsynced: VecDeque<(u64, u64)>,
    synced: Option<u64>,
}

impl Link {
    pub fn new(master: Address, now: Duration) -> Self {
        Self {
            master,
            phase: Phase::Resting { until: now },
            heard_at: now,
            changed_at: None,
            lost_at: None,
            is_newly_chosen: true,
            failed_tries: 0,
            wasted_syncs: 0,
            spoke_at: now,
            applied: 0,
            kept: None,
            withholds_kept: false,
            download: None,
            notice: Notice::default(),
            unsynced: VecDeque::new(),
            synced: None,
        }
    }

    pub fn is_up(&self) -> bool {
        self.phase == Phase::Streaming
    }

    pub fn has_been_up(&self) -> bool {
        !self.is_newly_chosen && self.changed_at.is_some()
    }

    fn is_resting(&self) -> bool {
        matches!(self.phase, Phase::Resting { .. })
    }
}

/// The handshake.
impl Node {
    /// Whether `id` is the connection that the node still wants.
    pub fn is_current(&self, id: LinkId) -> bool {
        id.0 == self.links_made && self.link.as_ref().is_some_and(|link| !link.is_resting())
    }

    pub(crate) fn current(&mut self, id: LinkId) -> Option<&mut Link> {
        let is_current = self.is_current(id);
        self.link.as_mut().filter(|_| is_current)
    }

    /// Says that the connection has been made.
    pub fn link_opened(&mut self, id: LinkId, now: Duration) {
        if let Some(link) = self.current(id) {
            (link.phase, link.heard_at) = (Phase::Greeting, now);
            (link.notice, link.kept, link.download) = Default::default();
            self.say(&["PING"]);
        }
    }

    /// Says that bytes have come from the master.
    pub fn note_heard(&mut self, id: LinkId, now: Duration) {
        if let Some(link) = self.current(id) {
            link.heard_at = now;
        }
    }

    /// Takes a line of the handshake, with or without its end.
    pub fn hear_master(&mut self, id: LinkId, line: &[u8], now: Duration) -> Expect {
        let Some(link) = self.current(id) else { return Expect::End };
        link.heard_at = now;
        let (phase, line) = (link.phase, line.trim_ascii_end());
        // A master that is preparing a snapshot sends empty lines.
        if line.is_empty() {
            return Expect::Line;
        }
        if phase == Phase::Asking {
            if let Some(word) = line.strip_prefix(Notice::WORD.as_bytes()) {
                link.notice = Notice::parse(word.trim_ascii()).unwrap_or_default();
                return Expect::Line;
            }
            let notice = link.notice;
            if line.starts_with(b"+") && !self.heed(id, notice, now) {
                return Expect::End;
            }
        }
        let Some((next, expect)) = self.step(phase, line) else {
            let said = line[..line.len().min(200)].escape_ascii();
            self.link_lost(id, format_args!("it answered \"{said}\""), now);
            if phase == Phase::Asking && self.failover.is_some() {
                self.give_up_failover("the target refused to take over");
            }
            return Expect::End;
        };
        self.enter(next, now);
        expect
    }

    fn step(&mut self, phase: Phase, line: &[u8]) -> Option<(Phase, Expect)> {
        let starts = |text: &str| line.starts_with(text.as_bytes());
        let next = match phase {
            Phase::Greeting if starts("+") || starts("-NOAUTH") || starts("-NOPERM") => {
                self.introduce()
            }
            Phase::Introducing { awaits_login: true, other_replies } if starts("+") => {
                Phase::Introducing { awaits_login: false, other_replies }
            }
            // A master may refuse an option that it does not know.
            Phase::Introducing { awaits_login: false, other_replies } => match other_replies - 1 {
                0 => self.ask(),
                other_replies => Phase::Introducing { awaits_login: false, other_replies },
            },
            Phase::Asking => return self.take_offer(line),
            Phase::AwaitingSnapshot(id, offset) => {
                let (link, framing) = (self.link.as_mut()?, Framing::parse(line)?);
                link.download = Some((framing, 0));
                let is_suspect = id != self.history.id && !link.is_newly_chosen;
                let expect = Expect::Snapshot { framing, is_suspect };
                return Some((Phase::Receiving(id, offset), expect));
            }
            _ => return None,
        };
        Some((next, Expect::Line))
    }

    fn introduce(&mut self) -> Phase {
        let (credentials, host) =
            (self.config.credentials.clone(), self.config.announced_host.clone());
        let awaits_login = !credentials.is_empty();
        if awaits_login {
            self.say(&[vec![b"AUTH".to_vec()], credentials].concat());
        }
        self.say(&["REPLCONF", "listening-port", &self.config.announced_port.to_string()]);
        host.iter().for_each(|host| self.say(&["REPLCONF", "ip-address", host]));
        let abilities = ["eof", "psync2", "cinnabar", "in-sync"].into_iter();
        let abilities = abilities.chain(self.is_witness().then_some("in-sync-witness"));
        let words = ["REPLCONF"].into_iter().chain(abilities.flat_map(|it| ["capa", it]));
        self.say(&Vec::from_iter(words));
        self.say(&["REPLCONF", "version", VALKEY_VERSION]);
        Phase::Introducing { awaits_login, other_replies: 3 + usize::from(host.is_some()) }
    }

    fn ask(&mut self) -> Phase {
        let (id, offset) = match self.bookmark() {
            Some(Bookmark { id, offset, .. }) => (id.to_string(), (offset + 1).to_string()),
            None => ("?".into(), "-1".into()),
        };
        let words = ["PSYNC", &id, &offset, "FAILOVER"];
        self.say(&words[..3 + usize::from(self.failover.is_some())]);
        Phase::Asking
    }

    fn take_offer(&mut self, line: &[u8]) -> Option<(Phase, Expect)> {
        let outcome = match Vec::from_iter(line.split(|&byte| byte == b' '))[..] {
            [b"+FULLRESYNC", id, offset] => {
                let (id, offset) = (ReplId::parse(id)?, parse_offset(offset)?);
                tracing::info!("Full resync from master: {id}:{offset}");
                (Phase::AwaitingSnapshot(id, offset), Expect::Line)
            }
            [b"+CONTINUE", ref rest @ ..] if self.backlog.is_some() => {
                let id = rest.first().map_or(Some(self.history.id), |id| ReplId::parse(id))?;
                if id != self.history.id {
                    self.rename_stream(id);
                }
                tracing::info!("Successful partial resynchronization with master.");
                (Phase::Streaming, Expect::Stream(self.db))
            }
            _ => return None,
        };
        self.failover = None;
        Some(outcome)
    }

    fn enter(&mut self, phase: Phase, now: Duration) {
        let Some(link) = &mut self.link else { return };
        (link.phase, link.heard_at) = (phase, now);
        if link.is_up() {
            (link.changed_at, link.failed_tries, link.applied) = (Some(now), 0, self.offset);
            (link.unsynced, link.synced, link.is_newly_chosen) = Default::default();
            self.acknowledge(now);
        }
    }

    fn say(&mut self, words: &[impl AsRef<[u8]>]) {
        let mut bytes = Vec::new();
        write_command(&mut bytes, words);
        self.actions.push_back(Action::Send(LinkId(self.links_made), bytes));
    }
}

/// The full sync and the stream. Nothing else may see the data, or change the role, from
/// [`Self::snapshot_accepted`] or [`Self::accept`] until the data has been changed to match.
impl Node {
    /// Says that so many more bytes have come since the line before the snapshot, for `INFO`.
    pub fn note_downloaded(&mut self, id: LinkId, bytes: usize) {
        if let Some(Link { download: Some((_, so_far)), .. }) = self.current(id) {
            *so_far += bytes as u64;
        }
    }

    /// Says that the snapshot has been read whole.
    pub fn snapshot_arrived(&mut self, id: LinkId, now: Duration) {
        if let Some(&mut Link { phase: Phase::Receiving(stream, offset), .. }) = self.current(id) {
            self.enter(Phase::Installing(stream, offset), now);
        }
    }

    /// Says whether the snapshot is still to replace the data. If so, [`Self::applied`] or
    /// [`Self::apply_failed`] must follow. The stream has `db` selected after it.
    pub fn snapshot_accepted(&mut self, id: LinkId, db: u32) -> bool {
        let Some(&mut Link { phase: Phase::Installing(id, offset), .. }) = self.current(id) else {
            return false;
        };
        self.start_history(Bookmark { id, offset, db });
        self.in_sync.guard.note_full_sync(Run(self.rng.u64(..)));
        true
    }

    /// Says whether `bytes` of the stream are still to be applied. If so, they are passed on to this
    /// node's replicas, and [`Self::applied`] or [`Self::apply_failed`] must follow.
    pub fn accept(&mut self, id: LinkId, bytes: &[u8]) -> bool {
        let is_wanted = self.current(id).is_some_and(|link| link.is_up());
        if is_wanted {
            self.extend_stream(bytes);
        }
        is_wanted
    }

    /// Says that what was accepted is in the data, as the caller's writes up to `position`, and has
    /// left `db` selected.
    pub fn applied(&mut self, id: LinkId, db: u32, position: u64, now: Duration) {
        self.db = db;
        if self.current(id).is_some_and(|link| !link.is_up()) {
            tracing::info!("MASTER <-> REPLICA sync: Finished with success");
            self.enter(Phase::Streaming, now);
        }
        let offset = self.offset;
        if let Some(link) = self.current(id) {
            link.applied = offset;
            link.unsynced.truncate(MAX_UNSYNCED - 1);
            link.unsynced.push_back((position, offset));
        }
    }

    /// Says that the data is not what the master's is. Only a full sync can mend that.
    pub fn apply_failed(&mut self, reason: impl Display, now: Duration) {
        tracing::warn!("== CRITICAL == this replica differs from its master: {reason}");
        self.apply_failures += 1;
        self.start_run(Holding::Snapshot);
        self.forget_history();
        self.sync_failed(LinkId(self.links_made), "a full sync is needed", now);
    }

    /// Says that the caller has changed the data by itself. Every link starts again with a full sync.
    pub fn start_over(&mut self, now: Duration) {
        match self.link {
            Some(_) => self.start_run(Holding::Snapshot),
            // Its members cannot confirm writes that no stream has.
            None => self.in_sync.guard.step_down(true),
        }
        self.forget_history();
        self.link_lost(LinkId(self.links_made), "the data has been changed here", now);
    }

    /// Like [`Self::link_lost`], for a fault that the next full sync may well meet again.
    pub fn sync_failed(&mut self, id: LinkId, reason: impl Display, now: Duration) {
        let Some(link) = self.current(id) else { return };
        let has_lasted =
            link.changed_at.is_some_and(|at| now.saturating_sub(at) > LONGEST_RESYNC_RETRY);
        let wasted = if link.is_up() && has_lasted { 0 } else { link.wasted_syncs };
        link.wasted_syncs = wasted.saturating_add(1);
        self.rest(Some(reason), doubled(LONGEST_RETRY, wasted).min(LONGEST_RESYNC_RETRY), now);
    }

    /// Says that the caller's writes up to `position` are safe on its disk. If that is news to the
    /// master, it acknowledges, and says so.
    pub fn note_synced(&mut self, position: u64, now: Duration) -> bool {
        let Some(link) = &mut self.link else { return false };
        let reached = link.unsynced.partition_point(|&(needed, _)| needed <= position);
        let last = link.unsynced.drain(..reached).next_back();
        if let Some((_, offset)) = last {
            link.synced = Some(offset);
            self.acknowledge(now);
        }
        last.is_some()
    }

    /// Tells the master how far this replica has got.
    pub fn acknowledge(&mut self, now: Duration) {
        let Some(link) = self.link.as_mut().filter(|link| link.is_up()) else { return };
        link.spoke_at = now;
        let mut words = vec!["REPLCONF".into(), "ACK".into(), link.applied.to_string()];
        words.extend(link.synced.iter().flat_map(|synced| ["FACK".into(), synced.to_string()]));
        let kept = link.kept;
        words.extend(self.member_words(kept));
        self.say(&words);
    }
}

/// Losing the link.
impl Node {
    /// Says that the connection has ended, or could not be made.
    pub fn link_lost(&mut self, id: LinkId, reason: impl Display, now: Duration) {
        let Some(&mut Link { failed_tries, phase, .. }) = self.current(id) else { return };
        // A master that comes back without its files listens only for a moment.
        let is_urgent = self.is_witness() && matches!(phase, Phase::Connecting | Phase::Greeting);
        let longest = if is_urgent { FIRST_RETRY } else { LONGEST_RETRY };
        let is_news = !is_urgent || failed_tries % URGENT_TRIES_A_LOG_LINE == 1;
        self.rest(is_news.then_some(reason), doubled(FIRST_RETRY, failed_tries).min(longest), now);
    }

    fn rest(&mut self, reason: Option<impl Display>, wait: Duration, now: Duration) {
        let Some(link) = &mut self.link else { return };
        reason.inspect(|reason| tracing::warn!("no link with master {}: {reason}", link.master));
        if link.is_up() {
            (link.changed_at, link.lost_at) = (Some(now), Some(now));
        }
        link.phase = Phase::Resting { until: now + wait };
        link.failed_tries = link.failed_tries.saturating_add(1);
        self.actions.push_back(Action::Disconnect(LinkId(self.links_made)));
    }

    pub(crate) fn replace_link(&mut self, mut new: Link, now: Duration) {
        tracing::info!("REPLICAOF {} enabled", new.master);
        // Arbiters judge by this how old the data is.
        new.changed_at =
            self.close_link().and_then(|old| if old.is_up() { Some(now) } else { old.changed_at });
        self.link = Some(new);
        self.in_sync.guard.step_down(false);
        self.review_promise();
    }

    pub(crate) fn close_link(&mut self) -> Option<Link> {
        if self.link.as_ref().is_some_and(|old| !old.is_resting()) {
            self.actions.push_back(Action::Disconnect(LinkId(self.links_made)));
        }
        self.link.take()
    }

    pub(crate) fn tend_link(&mut self, now: Duration) {
        let Some(link) = &mut self.link else { return };
        let id = LinkId(self.links_made);
        let is_silent = now.saturating_sub(link.heard_at) > self.config.timeout;
        let should_speak = now.saturating_sub(link.spoke_at) >= ACK_PERIOD;
        match link.phase {
            Phase::Resting { until } if now < until => {}
            Phase::Resting { .. } => {
                (link.phase, link.heard_at) = (Phase::Connecting, now);
                self.links_made += 1;
                let connect = Action::Connect(LinkId(self.links_made), link.master.clone());
                self.actions.push_back(connect);
            }
            Phase::Installing(..) if !should_speak => {}
            // The master has sent all, and would time this replica out.
            Phase::Installing(..) => {
                link.spoke_at = now;
                self.actions.push_back(Action::Send(id, b"\n".into()));
            }
            _ if is_silent => self.link_lost(id, "it has timed out", now),
            Phase::Streaming if should_speak => self.acknowledge(now),
            _ => {}
        }
    }
}

fn doubled(first: Duration, times: u32) -> Duration {
    first * (1 << times.min(16))
}
