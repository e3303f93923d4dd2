//! A node's data and its held replies, with the real [`replication::Node`].

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use cluster::{Millis, Slot, SlotSet};
use replication::in_sync::{Holding, Memo, Service};
use replication::simulation::{self, Driver, Message};
use replication::{Address, Config, Node};
use resp_proto::parse_int;
use simulator::{Sim, Socket};

use super::place_of;

pub type Network = Sim<Wire, Millis>;
/// A slot, and a name in it.
pub type Key = (Slot, u64);

#[derive(Debug, Clone, Default)]
pub struct Data {
    /// Every value is a list of numbers.
    pub lists: BTreeMap<Key, Vec<u64>>,
    /// What its master has said of its moves, until the cluster takes it.
    pub heard_moves: Vec<Vec<u8>>,
    /// What a master has last told its replicas of its moves.
    pub told: Option<[String; 4]>,
}

#[derive(Debug)]
pub enum Wire {
    Bus(Rc<cluster::bus::Message>),
    Replication(Message<Data>),
}

pub struct Server {
    pub driver: Driver<Data>,
    /// The tickets of the replies that wait, each with the position that it depends on.
    held: Vec<(u64, u64)>,
    /// The tickets of those that have left.
    pub replied: Vec<u64>,
    position: u64,
}

pub fn time(net: &Network) -> Duration {
    Duration::from_millis(net.now())
}

impl Server {
    pub fn new(config: Config, seed: u64, memo: Option<Memo>, data: Option<Data>) -> Self {
        let mut node = Node::new(config, seed);
        let holding = if data.is_some() { Holding::Everything } else { Holding::Nothing };
        node.recall(memo.unwrap_or(node.memo()), holding);
        let driver = Driver::new(node, Data { told: None, ..data.unwrap_or_default() });
        Self { driver, held: Vec::new(), replied: Vec::new(), position: 0 }
    }

    pub fn lists(&self) -> &BTreeMap<Key, Vec<u64>> {
        &self.driver.data.lists
    }

    pub fn is_serving(&self) -> bool {
        let standing = self.driver.node.standing(Duration::ZERO);
        standing.master.is_none() && standing.service == Service::Open && !standing.holds_writes
    }

    /// Replaces a key's list. An empty one deletes it.
    pub fn set(&mut self, key: Key, list: &[u64]) {
        let numbers = [key.0.into(), key.1].into_iter().chain(list.iter().copied());
        let words =
            Vec::from_iter(["SET".into()].into_iter().chain(numbers.map(|n| n.to_string())));
        self.append(&words);
        self.driver.data.put(key, list);
    }

    pub fn drop_keys(&mut self, slots: &SlotSet) {
        let lost = self.lists().keys().filter(|key| slots.contains(key.0));
        Vec::from_iter(lost.copied()).into_iter().for_each(|key| self.set(key, &[]));
    }

    pub fn append(&mut self, words: &[String]) {
        self.position += 1;
        self.driver.append(words, self.position);
    }

    /// Sends a reply once all that it may show is confirmed.
    pub fn reply(&mut self, ticket: u64) {
        self.held.push((ticket, self.position));
    }

    /// `me` is its place on the network.
    pub fn receive(
        &mut self,
        net: &mut Network,
        me: usize,
        socket: Socket,
        mut message: Message<Data>,
    ) {
        if let Message::Snapshot(data) = &mut message {
            data.heard_moves.extend(data.told.take().map(|[.., moves]| moves.into_bytes()));
        }
        self.driver.receive(&mut Port(net, me), socket.id(), message);
    }

    /// Does what the node asks, and lets replies go.
    pub fn act(&mut self, net: &mut Network, me: usize) {
        self.driver.act(&mut Port(net, me));
        match self.driver.node.confirmed_position() {
            Some(confirmed) => {
                let safe = self.held.extract_if(.., |&mut (_, position)| position <= confirmed);
                self.replied.extend(safe.map(|(ticket, _)| ticket));
            }
            None => self.held.clear(),
        }
    }
}

impl Data {
    fn put(&mut self, key: Key, list: &[u64]) {
        match list {
            [] => self.lists.remove(&key),
            _ => self.lists.insert(key, list.to_vec()),
        };
    }
}

impl simulation::Data for Data {
    fn apply(&mut self, words: &[&[u8]]) {
        let numbers = words.iter().filter_map(|word| parse_int(word)).map(|n| n as u64);
        match (words, &Vec::from_iter(numbers)[..]) {
            ([b"CLUSTER", .., moves], _) => self.heard_moves.push(moves.to_vec()),
            (_, [slot, name, list @ ..]) => self.put((*slot as Slot, *name), list),
            _ => unreachable!("no master sends it"),
        }
    }

    /// Nothing here waits for a replica's disk.
    fn position(&self) -> u64 {
        0
    }
}

/// The network, for the node at that place.
struct Port<'a>(&'a mut Network, usize);

impl simulation::Network<Data> for Port<'_> {
    fn now(&self) -> Duration {
        time(self.0)
    }

    fn connect(&mut self, master: &Address) -> Option<u64> {
        Some(self.0.connect(self.1, place_of(master.port)?).id())
    }

    fn send(&mut self, socket: u64, message: Message<Data>) {
        let bytes = if let Message::Bytes(bytes) = &message { bytes.len() } else { 1 };
        self.0.send(Socket::from_id(socket), Wire::Replication(message), bytes);
    }

    fn close(&mut self, socket: u64) {
        self.0.close(Socket::from_id(socket));
    }

    fn host_of(&self, _: u64) -> String {
        "here".into()
    }

    fn piece_bytes(&mut self) -> usize {
        usize::MAX
    }
}
