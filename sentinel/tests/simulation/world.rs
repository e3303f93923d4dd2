//! Data nodes, numbered from 0, and Sentinels, numbered after them. Node 0 starts as the master `m`.

use std::collections::BTreeMap;
use std::ops::Range;

use bytes::Bytes;
use resp_proto::Frame;
use simulator::{Event, Millis, NodeId, Sim};

use crate::host::Host;
use crate::node::DataNode;

pub const PORT: u16 = 6379;
pub const DOWN_AFTER: Millis = 1000;

pub type Network = Sim<Message, Timer>;

#[derive(Debug, Clone)]
pub enum Message {
    Command(Vec<Bytes>),
    Reply(Frame),
    Sync,
    Ack,
    Snapshot(u64, Vec<u32>),
    Write(u32),
    /// Between real nodes.
    Replication(replication::simulation::Message),
}

#[derive(Debug, Clone)]
pub enum Timer {
    Tick,
    Saved,
}

pub fn host_of(node: NodeId) -> String {
    format!("192.0.2.{node}")
}

pub fn node_at(host: &str) -> NodeId {
    host.strip_prefix("192.0.2.").unwrap().parse().unwrap()
}

pub trait Data {
    fn handle(&mut self, net: &mut Network, event: Event<Message, Timer>);
    /// A replica's master, and whether it is in step with that.
    fn link(&self) -> Option<(NodeId, bool)>;
}

pub struct World<N = DataNode> {
    pub net: Network,
    pub nodes: Vec<N>,
    pub hosts: Vec<Host>,
    /// The writes that any master has accepted.
    pub acknowledged: Vec<u32>,
}

impl<N: Data> World<N> {
    /// A world that has not started. `more` has further directives, one a line.
    pub fn of(seed: u64, data: Vec<N>, sentinels: usize, quorum: usize, more: &str) -> Self {
        let nodes = data.len();
        let file = format!(
            "monitor m {} {PORT} {quorum}\ndown-after-milliseconds m {DOWN_AFTER}\nfailover-timeout m 4000\n{more}",
            host_of(0)
        );
        let words = |line: &str| line.split(' ').map(|word| word.to_owned().into()).collect();
        let file = Vec::from_iter(file.lines().map(words));
        Self {
            net: Sim::new(seed, nodes + sentinels),
            nodes: data,
            hosts: (nodes..nodes + sentinels).map(|id| Host::new(id, file.clone())).collect(),
            acknowledged: Vec::new(),
        }
    }

    /// Runs until every Sentinel has found all the others, and has saved that.
    pub fn started(mut self) -> Self {
        let others = self.nodes.len() + self.hosts.len() - 2;
        let knows_all = |host: &Host| {
            host.file.iter().filter(|it| it[0].starts_with(b"known")).count() == others
        };
        assert!(self.run_until(15_000, |world| world.hosts.iter().all(knows_all)));
        self.run(100);
        self
    }

    pub fn sentinels(&self) -> Range<NodeId> {
        self.nodes.len()..self.nodes.len() + self.hosts.len()
    }

    pub fn run(&mut self, millis: Millis) {
        let until = self.net.now() + millis;
        while let Some((id, event)) = self.net.next_until(until) {
            match id.checked_sub(self.nodes.len()) {
                None => self.nodes[id].handle(&mut self.net, event),
                Some(index) => self.hosts[index].handle(&mut self.net, event),
            }
        }
    }

    /// Says whether the condition came true within `limit`.
    pub fn run_until(&mut self, limit: Millis, mut is_done: impl FnMut(&mut Self) -> bool) -> bool {
        (0..limit / 100).any(|_| {
            self.run(100);
            is_done(self)
        })
    }

    /// Sends `SENTINEL` to the Sentinel with that index.
    pub fn ask(&mut self, index: usize, line: &str) -> Frame {
        self.hosts[index].command(&mut self.net, line);
        for _ in 0..2000 {
            match self.hosts[index].reply.take() {
                Some(reply) => return reply,
                None => self.run(1),
            }
        }
        panic!("no reply to {line}");
    }

    pub fn master_according_to(&mut self, index: usize) -> NodeId {
        let Frame::Array(address) = self.ask(index, "get-master-addr-by-name m") else { panic!() };
        node_at(str::from_utf8(address[0].as_bytes().unwrap()).unwrap())
    }

    /// The master, if all that are running agree on one that is.
    pub fn agreed_master(&mut self) -> Option<NodeId> {
        let running = Vec::from_iter((0..self.nodes.len()).filter(|&id| self.net.is_running(id)));
        let master = *running.iter().find(|&&id| self.nodes[id].link().is_none())?;
        let follows = |node: &N| node.link() == Some((master, true));
        let agree = running.iter().all(|&id| id == master || follows(&self.nodes[id]))
            && self.sentinels().enumerate().all(|(index, id)| {
                !self.net.is_running(id) || self.master_according_to(index) == master
            });
        agree.then_some(master)
    }

    /// The master that all come to agree on, and keep for three seconds.
    pub fn converge(&mut self) -> Result<NodeId, String> {
        let (mut master, mut since) = (None, 0);
        let is_stable = self.run_until(120_000, |world| {
            let now_agreed = world.agreed_master();
            if std::mem::replace(&mut master, now_agreed) != now_agreed {
                since = world.net.now();
            }
            master.is_some() && world.net.now() >= since + 3000
        });
        master.filter(|_| is_stable).ok_or_else(|| "the group does not converge".into())
    }

    /// Checks that no Sentinel has voted for two in an epoch.
    pub fn check_votes(&self) -> Result<(), String> {
        for host in &self.hosts {
            let mut given = BTreeMap::new();
            if let Some((epoch, _)) =
                host.votes.iter().find(|(epoch, id)| *given.entry(epoch).or_insert(id) != id)
            {
                return Err(format!("two votes in epoch {epoch}"));
            }
        }
        Ok(())
    }

    /// Checks that no epoch has had two leaders, and counts those that had one.
    pub fn check_leaders(&self) -> Result<usize, String> {
        let mut leaders = BTreeMap::new();
        for (index, host) in self.hosts.iter().enumerate() {
            let (mut epoch, mut stood_in) = ("", "");
            for (_, event) in &host.events {
                match event.split_once(' ').unwrap() {
                    ("+new-epoch", new) => epoch = new,
                    ("+try-failover", _) => stood_in = epoch,
                    ("+elected-leader", _) if leaders.insert(stood_in, index).is_some() => {
                        return Err(format!("two leaders in epoch {stood_in}"));
                    }
                    _ => {}
                }
            }
        }
        Ok(leaders.len())
    }

    /// When any Sentinel first had an event that starts so.
    pub fn time_of(&self, start: &str) -> Option<Millis> {
        let events = self.hosts.iter().flat_map(|host| &host.events);
        events.filter(|(_, event)| event.starts_with(start)).map(|(at, _)| *at).min()
    }
}

impl World {
    /// With model nodes.
    pub fn new(seed: u64, nodes: usize, sentinels: usize, quorum: usize, more: &str) -> Self {
        let nodes = (0..nodes).map(|id| DataNode::new(id, (id > 0).then_some(0))).collect();
        Self::of(seed, nodes, sentinels, quorum, more)
    }

    /// Three nodes and three Sentinels with a quorum of two.
    pub fn usual(seed: u64) -> Self {
        Self::new(seed, 3, 3, 2, "").started()
    }

    /// Runs while every node that will take one gets a write each `period`.
    pub fn run_writing(&mut self, millis: Millis, period: Millis) {
        for _ in 0..millis / period {
            for (id, node) in self.nodes.iter_mut().enumerate() {
                let write = self.acknowledged.len() as u32;
                if self.net.is_running(id) && node.accept_write(&mut self.net, write) {
                    self.acknowledged.push(write);
                }
            }
            self.run(period);
        }
    }

    pub fn lost_writes(&self, master: NodeId) -> usize {
        self.acknowledged.len() - self.nodes[master].writes.len()
    }
}
