//! The state of a node, the passing of time, and what it asks of its caller.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::mem::take;

use indexmap::IndexMap;

use crate::bus::{Message, Publication};
use crate::failover::Failover;
use crate::health::Health;
use crate::in_sync::InSync;
use crate::links::Links;
use crate::node::{Node, Role, plain_word};
use crate::ownership::Moves;
use crate::{
    Address, Config, Epoch, LAST_EPOCH, LinkId, Millis, NodeId, Progress, SlotMap, SlotSet,
};

/// The longest time between ticks. Whatever a failover waits for has a tick of its own.
const TICK_PERIOD: Millis = 100;
const CHORE_PERIOD: Millis = 1000;

/// What the caller is to do. Each must be finished before the next is begun, except that the
/// network need not be waited for, and `Adopt` and `DropKeys` only by one another.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Action {
    /// Write [`Cluster::nodes_conf`] durably. A node that cannot must stop.
    Save,
    /// Make the server go by [`Cluster::standing`] and [`Cluster::take_duty`], and then call
    /// [`Cluster::observe`].
    Adopt,
    /// Call [`Cluster::consult`], if the server has loaded its data.
    Consult,
    /// Delete the keys of these slots, which are another master's now.
    DropKeys(SlotSet),
    /// Connect to this bus port, and then call [`Cluster::link_opened`] or [`Cluster::link_lost`].
    Connect(LinkId, Address),
    /// Write one message to each of these links.
    Send(Vec<LinkId>, Box<Message>),
    /// Close a link, which the node has forgotten.
    Close(LinkId),
    /// Give this to the server's subscribers.
    Deliver(Publication),
}

/// What changes have made necessary. It is done once for many of them.
#[derive(Debug, Default)]
pub(crate) struct Pending {
    /// Nobody may learn of the change before it is on disk.
    pub save: bool,
    /// The change could be learnt again, so it is saved with the next chores.
    pub save_later: bool,
    pub adopt: bool,
    pub consult: bool,
    /// Every node is to hear what this one is now.
    pub announce: bool,
    /// Something has happened since [`Cluster::settle`].
    pub settle: bool,
}

/// One node's view of the cluster, and its part in it.
pub struct Cluster {
    pub(crate) config: Config,
    pub(crate) rng: fastrand::Rng,
    pub(crate) now: Millis,
    /// This node is always the first.
    pub(crate) nodes: IndexMap<NodeId, Node, ahash::RandomState>,
    /// The nodes that are suspected or have failed.
    pub(crate) troubled: BTreeSet<NodeId>,
    /// Until when gossip about each forgotten node is ignored.
    pub(crate) forgotten: BTreeMap<NodeId, Millis>,
    pub(crate) current_epoch: Epoch,
    pub(crate) slots: SlotMap,
    /// Slots that the owner in `slots` no longer claims. Any other claim to them holds.
    pub(crate) disowned: SlotSet,
    pub(crate) moves: Moves,
    pub(crate) links: Links,
    pub(crate) health: Health,
    pub(crate) failover: Failover,
    pub(crate) in_sync: InSync,
    pub(crate) progress: Progress,
    pub(crate) pending: Pending,
    pub(crate) actions: VecDeque<Action>,
    tick_at: Millis,
    chores_at: Millis,
}

impl Cluster {
    /// A new master that knows nobody. Its id comes from `seed`, which no other node may have.
    pub fn new(config: Config, seed: u64, now: Millis) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut me = Node::new(NodeId::random(&mut rng), config.address);
        me.shard = NodeId::random(&mut rng);
        Self::starting_as(me, config, rng, now)
    }

    pub(crate) fn starting_as(me: Node, config: Config, rng: fastrand::Rng, now: Millis) -> Self {
        let mut cluster = Self {
            config: config.clone(),
            rng,
            now,
            nodes: [(me.id, me)].into_iter().collect(),
            troubled: BTreeSet::new(),
            forgotten: BTreeMap::new(),
            current_epoch: 0,
            slots: SlotMap::default(),
            disowned: SlotSet::new(),
            moves: Moves::default(),
            links: Links::default(),
            health: Health::starting(now),
            failover: Failover::default(),
            in_sync: InSync::default(),
            progress: Progress::default(),
            pending: Pending::default(),
            actions: VecDeque::new(),
            tick_at: now,
            chores_at: now,
        };
        cluster.describe_myself(config);
        cluster
    }

    /// Puts new settings in force.
    pub fn configure(&mut self, config: Config, now: Millis) {
        if config.clone().bounded() != self.config {
            self.advance(now);
            self.describe_myself(config);
        }
    }

    fn describe_myself(&mut self, config: Config) {
        let was_announced = !self.config.address.host.is_empty();
        let me = &mut self.nodes[0];
        let keeps_host = config.address.host.is_empty() && !was_announced;
        let host = if keeps_host { me.address.host } else { config.address.host };
        me.address = Address { host, ..config.address };
        let plain = |name: &str| plain_word(name.as_bytes()).unwrap_or_default().into();
        (me.hostname, me.human_name) = (plain(&config.hostname), plain(&config.human_name));
        me.no_failover = config.no_failover;
        self.config = config.bounded();
        self.note_own_change();
    }

    /// This node's id.
    pub fn id(&self) -> NodeId {
        self.me().id
    }

    /// Who owns each slot, as far as this node knows.
    pub fn slots(&self) -> &SlotMap {
        &self.slots
    }

    /// The epoch under which this node, or its master, claims its slots.
    pub fn config_epoch(&self) -> Epoch {
        self.leader_of(self.me()).epoch
    }

    /// The master of this node, if it is a replica.
    pub fn master(&self) -> Option<NodeId> {
        self.me().master()
    }

    /// How many nodes are known, counting this one but none that has yet to answer a `MEET`.
    pub fn known_nodes(&self) -> usize {
        self.members().count()
    }

    /// The next thing to do. Call it after anything else, until there is nothing.
    pub fn poll(&mut self) -> Option<Action> {
        self.settle();
        if take(&mut self.pending.save) {
            self.pending.save_later = false;
            Some(Action::Save)
        } else if take(&mut self.pending.consult) {
            Some(Action::Consult)
        } else if take(&mut self.pending.adopt) {
            Some(Action::Adopt)
        } else {
            self.actions.pop_front()
        }
    }

    /// When [`Self::tick`] is due. Any other call may bring that forward.
    pub fn tick_at(&self) -> Millis {
        self.tick_at
    }

    /// Sees to whatever is due.
    pub fn tick(&mut self, now: Millis) {
        self.advance(now);
        self.tick_at = self.now + TICK_PERIOD;
        self.tend_peers();
        self.tend_handover();
        self.pursue_disputes();
        if self.now >= self.chores_at {
            self.chores_at = self.now + CHORE_PERIOD;
            self.ping_someone();
            self.forgotten.retain(|_, until| *until > now);
            self.confirm_imports();
            self.consider_migrating();
            self.prune_records();
            self.pending.save |= self.pending.save_later;
        }
    }

    /// Every entry starts with this.
    pub(crate) fn advance(&mut self, now: Millis) {
        if now > self.tick_at + TICK_PERIOD.max(self.config.node_timeout / 2) {
            self.excuse_silence(now);
            self.tick_at = now;
        }
        self.now = self.now.max(now);
        self.pending.settle = true;
    }

    pub(crate) fn tick_by(&mut self, time: Millis) {
        self.tick_at = self.tick_at.min(time);
    }

    /// Draws the consequences of what has happened.
    pub(crate) fn settle(&mut self) {
        while take(&mut self.pending.settle) {
            self.review_records();
            self.follow_masters_master();
            self.resume_imports();
            self.pursue_election();
            self.pursue_mandate();
            self.review_yielding();
            self.review_health();
            if take(&mut self.pending.announce) {
                self.announce();
            }
        }
    }

    /// This node's role, epoch, slots or address has changed.
    pub(crate) fn note_own_change(&mut self) {
        let Pending { save, adopt, announce, settle, .. } = &mut self.pending;
        (*save, *adopt, *announce, *settle) = (true, true, true, true);
    }

    /// Another node's role, epoch, slots or address has changed.
    pub(crate) fn note_change(&mut self) {
        (self.pending.save_later, self.pending.adopt) = (true, true);
    }

    pub(crate) fn me(&self) -> &Node {
        &self.nodes[0]
    }

    /// A node that is past its handshake.
    pub(crate) fn member(&self, id: NodeId) -> Option<&Node> {
        self.nodes.get(&id).filter(|node| node.handshake.is_none())
    }

    pub(crate) fn members(&self) -> impl Iterator<Item = &Node> {
        self.nodes.values().filter(|node| node.handshake.is_none())
    }

    pub(crate) fn master_of(&self, node: &Node) -> Option<&Node> {
        self.member(node.master()?)
    }

    /// The node whose slots `node` serves: its master, or else itself.
    pub(crate) fn leader_of<'a>(&'a self, node: &'a Node) -> &'a Node {
        self.master_of(node).unwrap_or(node)
    }

    pub(crate) fn replicas_of(&self, master: NodeId) -> impl Iterator<Item = &Node> {
        self.nodes.values().filter(move |node| node.role == Role::Replica(Some(master)))
    }

    /// The masters that have slots decide on failures and elections.
    pub(crate) fn is_voter(&self, id: NodeId) -> bool {
        !self.slots.of(id).is_empty()
    }

    pub(crate) fn quorum(&self) -> usize {
        self.slots.owners().len() / 2 + 1
    }

    /// Starts an epoch. Nodes take turns at the numbers in the order of their ids, so two that know
    /// the same nodes never start the same one. Taking the very next, as Redis does, splits the vote
    /// between simultaneous elections, and lets one tie with the end of a slot's move.
    pub(crate) fn start_epoch(&mut self) -> Epoch {
        let turns = self.known_nodes() as u64;
        let mine = self.members().filter(|node| node.id < self.id()).count() as u64;
        let next = self.current_epoch + 1;
        self.current_epoch = LAST_EPOCH.min(next + (mine + turns - next % turns) % turns);
        self.pending.save = true;
        self.current_epoch
    }
}
