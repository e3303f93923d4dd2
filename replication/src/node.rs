//! One server's part in replication: its stream, its role, and the passing of time.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use crate::backlog::Backlog;
use crate::checkpoints::Checkpoints;
use crate::failover::Failover;
use crate::history::History;
use crate::in_sync::{InSync, Run, Service, Term};
use crate::link::Link;
use crate::master::Replica;
use crate::{Address, Bookmark, Config, LinkId, Refusal, ReplId, ReplicaId};

/// What the caller is to do.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Action {
    /// Connect to the master, and then call [`Node::link_opened`] or [`Node::link_lost`].
    Connect(LinkId, Address),
    /// Write to the master.
    Send(LinkId, Vec<u8>),
    /// Close the connection to the master.
    Disconnect(LinkId),
    /// [`Node::take_stream`] has something again for a replica that had taken all.
    Feed(ReplicaId),
    /// Close the connection of a replica, which the node has forgotten.
    Drop(ReplicaId),
}

/// What the rest of the server must go by. No write may run between a call that changes the role and
/// the server's adopting it, except in a failover, which holds writes until that is seen to end.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Standing {
    /// The master, if this is a replica.
    pub master: Option<Address>,
    /// It is following its master's stream.
    pub is_link_up: bool,
    /// When it last stopped following that master's, if it ever has.
    pub link_lost_at: Option<Duration>,
    /// How much of the stream it has made or applied.
    pub offset: u64,
    /// Every write must go to [`Node::append`].
    pub wants_writes: bool,
    /// No write may run, since a replica is taking over.
    pub holds_writes: bool,
    /// How many replicas keep up.
    pub good_replicas: usize,
    /// What to do with clients' commands on data.
    pub service: Service,
}

/// The state machine.
pub struct Node {
    pub(crate) config: Config,
    pub(crate) rng: fastrand::Rng,
    pub(crate) history: History,
    /// The length of the stream.
    pub(crate) offset: u64,
    /// The database that a master's stream has selected, as its replica sees it.
    pub(crate) db: u32,
    /// Without one, writes go uncounted, so the history says nothing about the data.
    pub(crate) backlog: Option<Backlog>,
    pub(crate) checkpoints: Checkpoints,
    pub(crate) replicas: BTreeMap<ReplicaId, Replica>,
    /// When it last had a replica or a master.
    pub(crate) needed_at: Duration,
    pub(crate) pinged_at: Duration,
    /// Where the last request for acknowledgements ends.
    pub(crate) asked_at: Option<u64>,
    pub(crate) link: Option<Link>,
    pub(crate) links_made: u64,
    pub(crate) apply_failures: u64,
    pub(crate) failover: Option<Failover>,
    pub(crate) in_sync: InSync,
    is_held: bool,
    pub(crate) actions: VecDeque<Action>,
}

impl Node {
    /// A master without replicas. Its ids come from `seed`, which no other node may have.
    pub fn new(config: Config, seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        Self {
            config,
            history: History::new(ReplId::random(&mut rng)),
            in_sync: InSync::new(Run(rng.u64(..))),
            rng,
            offset: 0,
            db: 0,
            backlog: None,
            checkpoints: Checkpoints::default(),
            replicas: BTreeMap::new(),
            needed_at: Duration::ZERO,
            pinged_at: Duration::ZERO,
            asked_at: None,
            link: None,
            links_made: 0,
            apply_failures: 0,
            failover: None,
            is_held: false,
            actions: VecDeque::new(),
        }
    }

    /// Puts new settings in force.
    pub fn configure(&mut self, config: Config) {
        self.config = config;
        self.trim_backlog();
        self.review_promise();
    }

    /// The next thing to do.
    #[inline]
    pub fn poll(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    /// Sees to whatever is due, but for [pings](Self::ping_if_due). Call it ten times a second.
    pub fn tick(&mut self, now: Duration) {
        self.tend_replicas(now);
        self.tend_members(now);
        self.review_failover(now);
        self.tend_link(now);
        if self.link.is_some() || !self.replicas.is_empty() || self.memo().is_bound {
            self.needed_at = now;
        }
        let unneeded = now.saturating_sub(self.needed_at);
        if self.backlog.is_some() && self.config.backlog_ttl.is_some_and(|ttl| unneeded > ttl) {
            tracing::info!("the backlog is freed, after {} s without replicas", unneeded.as_secs());
            self.forget_history();
        }
    }

    /// What the rest of the server must go by.
    pub fn standing(&self, now: Duration) -> Standing {
        let following = self.link.as_ref().filter(|link| link.is_up());
        Standing {
            master: self.link.as_ref().map(|link| link.master.clone()),
            is_link_up: following.is_some(),
            link_lost_at: self.link.as_ref().and_then(|link| link.lost_at),
            offset: following.map_or(self.offset, |link| link.applied),
            wants_writes: self.link.is_none() && self.backlog.is_some(),
            holds_writes: self.holds_writes(),
            good_replicas: self.good_replicas(now),
            service: self.in_sync.service(),
        }
    }

    /// Keeps a master's offset still, or lets it go on, for a failover that the caller conducts.
    pub fn hold(&mut self, is_held: bool) {
        self.is_held = is_held;
    }

    pub(crate) fn holds_writes(&self) -> bool {
        self.failover.is_some() || (self.is_held && self.link.is_none())
    }

    /// Starts out as a replica of `master`, which may have lost its data since the two last met.
    pub fn start_as_replica(&mut self, master: Address, now: Duration) {
        let mut link = Link::new(master, now);
        link.is_newly_chosen = false;
        self.replace_link(link, now);
    }

    /// Becomes a replica of `master` at the next tick. Says no if it is one already.
    pub fn follow(&mut self, master: Address, now: Duration) -> Result<bool, Refusal> {
        self.follow_in_term(master, Term::MAX, now).inspect(|_| self.end_promise())
    }

    /// Becomes a master, whose fellow replicas can go on from its backlog. The first write that is
    /// appended must select its database.
    pub fn promote(&mut self) -> Result<(), Refusal> {
        self.detach_from_master().map(|()| self.end_promise())
    }

    pub(crate) fn become_master(&mut self) {
        self.close_link();
        self.is_held = false;
        if !self.in_sync.guard.is_master {
            self.in_sync.guard.step_down(true);
        }
        let id = ReplId::random(&mut self.rng);
        self.rename_stream(id);
        self.db = 0;
        tracing::info!("MASTER MODE enabled, with replication id {id} from offset {}", self.offset);
    }

    /// Where the data stands, if that is known. On a master the next write that is appended must
    /// select its database.
    pub fn bookmark(&self) -> Option<Bookmark> {
        let Self { history, offset, db, .. } = self;
        self.backlog.is_some().then_some(Bookmark { id: history.id, offset: *offset, db: *db })
    }

    /// Goes on from data that was loaded at start-up.
    pub fn resume(&mut self, bookmark: Bookmark, now: Duration) {
        self.start_history(bookmark);
        self.needed_at = now;
        if self.link.is_none() {
            // The stream may have gone further before the restart, with other writes than are to come.
            self.history.rename(ReplId::random(&mut self.rng), self.offset);
        }
    }

    pub(crate) fn start_history(&mut self, Bookmark { id, offset, db }: Bookmark) {
        self.forget_history();
        (self.history, self.offset, self.db) = (History::new(id), offset, db);
        self.backlog = Some(Backlog::starting_at(offset));
    }

    /// Says that the data is no longer what the stream made it, so that nobody goes on from it.
    pub(crate) fn forget_history(&mut self) {
        self.drop_replicas("the data no longer follows from the stream");
        self.history = History::new(ReplId::random(&mut self.rng));
        (self.backlog, self.checkpoints, self.asked_at) = Default::default();
    }

    pub(crate) fn rename_stream(&mut self, id: ReplId) {
        self.history.rename(id, self.offset);
        // Replicas learn an id only as they connect.
        self.drop_replicas("the replication id has changed");
    }
}
