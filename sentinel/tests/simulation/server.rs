//! A data node that is a real [`replication::Node`], with its files, its held replies and the
//! commands that Sentinels send. A write's position is its place in the data.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use replication::in_sync::{Holding, Memo, Order, Past, Record, Run, Service};
use replication::simulation::Driver;
use replication::*;
use resp_proto::Frame;
use simulator::{Disk, Event, NodeId, Socket};

use crate::world::{Data, Message, Network, PORT, Timer, host_of, node_at};

/// What only the test knows.
#[derive(Default)]
pub struct Ledger {
    pub acknowledged: Vec<u64>,
    /// Those that an election may yet find.
    records: Vec<Record>,
    /// The newest record that has counted.
    counted: (u64, u64),
    runs: BTreeMap<NodeId, Run>,
}

impl Ledger {
    /// Nothing is promised if every member loses its data, so the last one's disk is spared.
    fn may_lose(&self, node: NodeId) -> bool {
        let is_elsewhere = |run| self.runs.iter().any(|(&id, &it)| id != node && it == run);
        self.records.iter().all(|it| it.is_async || it.members().any(|it| is_elsewhere(it.run)))
    }

    fn observe(&mut self, id: NodeId, node: &Node) {
        self.runs.insert(id, node.memo().run);
        let rank = |record: &Record| (record.term, record.version);
        let Some(record) = node.record().filter(|it| rank(it) > self.counted) else { return };
        if !self.records.contains(record) {
            self.records.push(record.clone());
        }
        if node.proposal().is_none() {
            self.counted = rank(record);
            self.records.retain(|it| rank(it) >= rank(record));
        }
    }
}

pub struct Server {
    id: NodeId,
    pub driver: Driver,
    pub config: Config,
    /// This is in its `dir`, as the driver's data is.
    memo: Option<Memo>,
    /// These two are in its config file, which outlives that.
    pub is_marked: bool,
    pub configured_master: Option<Address>,
    ledger: Rc<RefCell<Ledger>>,
    run_id: u64,
    /// The writes whose replies wait, by position.
    held: VecDeque<(u64, u64)>,
    paused_until: u64,
    subscribers: BTreeSet<Socket>,
}

fn now(net: &Network) -> Duration {
    Duration::from_millis(net.now())
}

impl Data for Server {
    fn handle(&mut self, net: &mut Network, event: Event<Message, Timer>) {
        match event {
            Event::Started(disk) => self.start(net, disk),
            Event::Crashed => {
                (self.held, self.subscribers) = Default::default();
                return;
            }
            Event::Timer(_) => {
                self.driver.tick(now(net));
                net.set_timer(self.id, 100, Timer::Tick);
            }
            Event::Accepted { socket, .. } => self.driver.note_accepted(socket.id()),
            Event::Connected(_) => self.driver.note_connected(now(net)),
            Event::Refused(socket) | Event::Closed(socket) => {
                self.subscribers.remove(&socket);
                self.driver.note_closed(socket.id(), now(net));
            }
            Event::Received(socket, Message::Command(words)) => {
                let reply = self.answer(net, socket, &words);
                let reply = reply.unwrap_or_else(|error| Frame::Error(error.to_string().into()));
                net.send(socket, Message::Reply(reply), 0);
            }
            Event::Received(socket, Message::Replication(message)) => {
                self.driver.receive(&mut Port(net, self.id), socket.id(), message);
            }
            Event::Received(_, message) => panic!("{message:?}"),
        }
        self.act(net);
    }

    fn link(&self) -> Option<(NodeId, bool)> {
        let Standing { master, is_link_up, .. } = self.driver.node.standing(Duration::ZERO);
        master.map(|master| (node_at(&master.host), is_link_up))
    }
}

impl Server {
    pub fn new(id: NodeId, ledger: &Rc<RefCell<Ledger>>) -> Self {
        Self {
            id,
            driver: Driver::new(Node::new(Config::default(), 0), Vec::new()),
            config: Config { timeout: Duration::from_secs(20), ..Config::default() },
            memo: None,
            is_marked: false,
            configured_master: (id > 0).then(|| Address { host: host_of(0), port: PORT }),
            ledger: ledger.clone(),
            run_id: 0,
            held: VecDeque::new(),
            paused_until: 0,
            subscribers: BTreeSet::new(),
        }
    }

    pub fn is_serving(&self, net: &Network) -> bool {
        let Standing { master, service, .. } = self.driver.node.standing(now(net));
        net.is_running(self.id) && master.is_none() && service == Service::Open
    }

    /// Runs a write if it may, and holds its reply.
    pub fn write(&mut self, net: &mut Network, write: u64) {
        if self.is_serving(net) && net.now() >= self.paused_until {
            let position = self.driver.data.len() as u64 + 1;
            self.driver.write(write, 0, position);
            self.held.push_back((position, write));
            self.act(net);
        }
    }

    /// It has an AOF with `appendfsync everysec`, and `replication-ack` is `auto` or `async`.
    fn start(&mut self, net: &mut Network, disk: Disk) {
        let holding = match disk {
            _ if self.memo.is_none() => Holding::Nothing,
            _ if disk == Disk::Intact || !self.ledger.borrow().may_lose(self.id) => {
                Holding::Everything
            }
            Disk::Empty => {
                (self.driver.data, self.memo) = Default::default();
                Holding::Nothing
            }
            _ => {
                self.driver
                    .data
                    .truncate(self.driver.data.len().saturating_sub(net.rng().usize(..10)));
                Holding::Log
            }
        };
        (self.run_id, self.paused_until) = (net.rng().u64(..), 0);
        let node = Node::new(self.config.clone(), net.rng().u64(..));
        self.driver = Driver::new(node, std::mem::take(&mut self.driver.data));
        if let Some(master) = self.configured_master.clone() {
            self.driver.node.start_as_replica(master, now(net));
        }
        let (memo, is_marked, may_be_known) = (self.memo, self.is_marked, !self.config.is_async);
        self.driver.node.start_from(Past { memo, holding, is_marked, may_be_known }, now(net));
        net.set_timer(self.id, 0, Timer::Tick);
    }

    fn act(&mut self, net: &mut Network) {
        (self.memo, self.is_marked) =
            (Some(self.driver.node.memo()), self.driver.node.memo().is_bound);
        self.driver.act(&mut Port(net, self.id));
        let mut ledger = self.ledger.borrow_mut();
        ledger.observe(self.id, &self.driver.node);
        let Some(confirmed) = self.driver.node.confirmed_position() else {
            return self.held.clear();
        };
        let safe = self.held.partition_point(|&(position, _)| position <= confirmed);
        ledger.acknowledged.extend(self.held.drain(..safe).map(|(_, write)| write));
    }

    fn answer(
        &mut self,
        net: &mut Network,
        client: Socket,
        words: &[Bytes],
    ) -> Result<Frame, Refusal> {
        let bulk = |text: &str| Frame::Bulk(text.to_owned().into());
        let words = Vec::from_iter(words.iter().map(|word| str::from_utf8(word).unwrap()));
        match words[..] {
            ["PING"] => return Ok(Frame::Status("PONG".into())),
            ["INFO"] => {
                let mut text = format!("run_id:{:040x}\r\n", self.run_id);
                for (name, value) in self.driver.node.info(false, now(net)) {
                    text.extend([&name, ":", &value, "\r\n"]);
                }
                return Ok(bulk(&text));
            }
            ["INSYNC", ref rest @ ..] => {
                let order = Order::parse(&Vec::from_iter(rest.iter().map(|it| it.as_bytes())))?;
                let reply = self.driver.node.obey(order, now(net))?;
                return Ok(Frame::Array(reply.iter().map(|word| bulk(word)).collect()));
            }
            ["SUBSCRIBE", _] => _ = self.subscribers.insert(client),
            ["PUBLISH", channel, hello] => {
                for &subscriber in &self.subscribers {
                    let parts = ["message", channel, hello].map(bulk);
                    net.send(subscriber, Message::Reply(Frame::Array(parts.into())), 0);
                }
            }
            ["SLAVEOF", "NO", "ONE"] => self.driver.node.promote()?,
            ["SLAVEOF", host, _] => {
                self.driver.node.follow(Address { host: host.into(), port: PORT }, now(net))?;
            }
            ["CONFIG", "REWRITE"] => {
                self.configured_master = self.driver.node.standing(now(net)).master;
                self.driver.node.tick(now(net));
            }
            ["CLIENT", "PAUSE", millis, "WRITE"] => {
                self.paused_until = net.now() + millis.parse::<u64>().unwrap();
            }
            ["CLIENT", "UNPAUSE"] => self.paused_until = 0,
            ["CLIENT", "KILL", ..] => {
                self.driver.close_clients(&mut Port(net, self.id), client.id());
                self.subscribers.clear();
            }
            ["MULTI" | "EXEC"] | ["CLIENT", "SETNAME", _] => {}
            _ => panic!("a Sentinel has sent {words:?}"),
        }
        Ok(Frame::Status("OK".into()))
    }
}

/// The network, for that node.
struct Port<'a>(&'a mut Network, NodeId);

impl simulation::Network for Port<'_> {
    fn now(&self) -> Duration {
        now(self.0)
    }

    fn connect(&mut self, master: &Address) -> Option<u64> {
        Some(self.0.connect(self.1, node_at(&master.host)).id())
    }

    fn send(&mut self, socket: u64, message: simulation::Message) {
        self.0.send(Socket::from_id(socket), Message::Replication(message), 0);
    }

    fn close(&mut self, socket: u64) {
        self.0.close(Socket::from_id(socket));
    }

    fn host_of(&self, socket: u64) -> String {
        host_of(self.0.peer(Socket::from_id(socket)))
    }

    fn piece_bytes(&mut self) -> usize {
        self.0.rng().usize(1..2000)
    }
}
