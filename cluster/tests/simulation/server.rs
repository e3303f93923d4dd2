//! A node's data, with the real [`replication::Node`], driven as the server drives it.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use cluster::{Millis, Slot};
use replication::in_sync::{Holding, Memo, Service};
use replication::*;
use resp_proto::{RequestParser, Scratch, parse_int, write_command};
use simulator::{Sim, Socket};

pub type Network = Sim<Wire, Millis>;
/// A slot, and a name in it.
pub type Key = (Slot, u64);
/// Every value is a list of numbers.
pub type Data = BTreeMap<Key, Vec<u64>>;

#[derive(Debug)]
pub enum Wire {
    Bus(Rc<cluster::bus::Message>),
    Stream(Vec<u8>),
    Snapshot(Data),
}

pub struct Server {
    pub node: Node,
    pub data: Data,
    /// The tickets of the replies that wait, each with the position that it depends on.
    held: Vec<(u64, u64)>,
    /// The tickets of those that have left.
    pub replied: Vec<u64>,
    /// What its master has said of its moves, for the cluster.
    pub heard_moves: Vec<Vec<u8>>,
    /// What its replicas were last told of them.
    pub told: Option<[String; 4]>,
    position: u64,
    link: Option<Link>,
    /// Each has its handshake until it has become a replica.
    replicas: BTreeMap<Socket, Option<Handshake>>,
}

struct Link {
    id: LinkId,
    socket: Socket,
    input: Vec<u8>,
    expect: Expect,
    reader: StreamReader,
}

pub fn time(net: &Network) -> Duration {
    Duration::from_millis(net.now())
}

fn replica_on(socket: Socket) -> ReplicaId {
    ReplicaId(socket.id() as i64)
}

impl Server {
    pub fn new(config: Config, seed: u64, memo: Option<Memo>, data: Option<Data>) -> Self {
        let mut node = Node::new(config, seed);
        let holding = if data.is_some() { Holding::Everything } else { Holding::Nothing };
        node.recall(memo.unwrap_or(node.memo()), holding);
        let data = data.unwrap_or_default();
        let (held, replied, heard_moves, replicas) = Default::default();
        let (told, position, link) = Default::default();
        Self { node, data, held, replied, heard_moves, told, position, link, replicas }
    }

    pub fn is_serving(&self) -> bool {
        let standing = self.node.standing(Duration::ZERO);
        standing.master.is_none() && standing.service == Service::Open && !standing.holds_writes
    }

    /// Replaces a key's list. An empty one deletes it.
    pub fn set(&mut self, key: Key, list: &[u64]) {
        let numbers = [key.0.into(), key.1].into_iter().chain(list.iter().copied());
        let words =
            Vec::from_iter(["SET".into()].into_iter().chain(numbers.map(|n| n.to_string())));
        self.append(&words);
        put(&mut self.data, key, list);
    }

    pub fn append(&mut self, words: &[String]) {
        let mut command = Vec::new();
        write_command(&mut command, words);
        self.position += 1;
        self.node.append(&command, self.position);
    }

    /// Sends a reply once all that it may show is confirmed.
    pub fn reply(&mut self, ticket: u64) {
        self.held.push((ticket, self.position));
    }

    pub fn owns(&self, socket: Socket) -> bool {
        self.replicas.contains_key(&socket)
            || self.link.as_ref().is_some_and(|it| it.socket == socket)
    }

    pub fn opened(&mut self, net: &Network) {
        self.node.link_opened(self.link.as_ref().unwrap().id, time(net));
    }

    pub fn closed(&mut self, net: &Network, socket: Socket) {
        match self.replicas.remove(&socket) {
            Some(_) => self.node.detach(replica_on(socket)),
            None => self.node.link_lost(self.link.take().unwrap().id, "it has closed", time(net)),
        }
    }

    pub fn receive(&mut self, net: &mut Network, socket: Socket, message: Wire) {
        match message {
            Wire::Stream(command) if self.link.as_ref().is_none_or(|it| it.socket != socket) => {
                let (scratch, mut words) = (Scratch::default(), Vec::<&[u8]>::new());
                RequestParser::default().parse(&command, &scratch, &mut words).unwrap();
                if let Err(refusal) = self.answer(net, socket, &words) {
                    send(net, socket, format!("-{refusal}\r\n"));
                }
            }
            message => self.hear_master(time(net), message),
        }
    }

    /// Does what the node asks, and lets replies go. `me` is its place on the network.
    pub fn act(&mut self, net: &mut Network, me: usize, place_of: fn(u16) -> Option<usize>) {
        while let Some(action) = self.node.poll() {
            match action {
                Action::Connect(id, master) => match place_of(master.port) {
                    Some(master) => {
                        let (socket, (input, reader)) =
                            (net.connect(me, master), Default::default());
                        self.link = Some(Link { id, socket, input, expect: Expect::Line, reader });
                    }
                    None => self.node.link_lost(id, "it has no address", time(net)),
                },
                Action::Send(_, bytes) => {
                    self.link.as_ref().inspect(|link| send(net, link.socket, bytes));
                }
                Action::Disconnect(_) => _ = self.link.take().inspect(|it| net.close(it.socket)),
                Action::Drop(id) => {
                    let socket = Socket::from_id(id.0 as u64);
                    self.replicas.remove(&socket).inspect(|_| net.close(socket));
                }
                Action::Feed(id) => self.feed(net, Socket::from_id(id.0 as u64)),
            }
        }
        match self.node.confirmed_position() {
            Some(confirmed) => {
                let safe = self.held.extract_if(.., |&mut (_, position)| position <= confirmed);
                self.replied.extend(safe.map(|(ticket, _)| ticket));
            }
            None => self.held.clear(),
        }
    }

    fn feed(&mut self, net: &mut Network, socket: Socket) {
        let mut bytes = Vec::new();
        self.node.take_stream(replica_on(socket), &mut bytes, 1 << 30);
        if !bytes.is_empty() {
            send(net, socket, bytes);
        }
    }

    fn answer(
        &mut self,
        net: &mut Network,
        socket: Socket,
        words: &[&[u8]],
    ) -> Result<(), Refusal> {
        let (id, now) = (replica_on(socket), time(net));
        let applicant = self.replicas.entry(socket).or_insert_with(|| Some(Handshake::default()));
        let Some(handshake) = applicant else {
            self.node.hear_replica(id, words, now);
            return Ok(());
        };
        let [b"PSYNC", stream, offset] = words else {
            return handshake.configure(&words[1..]).map(|_| send(net, socket, "+OK\r\n"));
        };
        handshake.request = Request::psync(stream, offset)?;
        self.node.admit(handshake, now)?;
        match self.node.attach(id, "here", applicant.take().unwrap(), now).unwrap() {
            Offer::Continue(line) => send(net, socket, line),
            Offer::Snapshot => {
                send(net, socket, self.node.begin_snapshot(id).unwrap() + "$1\r\n");
                net.send(socket, Wire::Snapshot(self.data.clone()), 1);
                self.node.end_snapshot(id, now);
                self.node.note_caught_up(id);
                self.told.clone().inspect(|moves| self.append(moves));
            }
        }
        self.feed(net, socket);
        Ok(())
    }

    fn hear_master(&mut self, now: Duration, message: Wire) {
        let (node, Link { id, input, expect, reader, .. }) =
            (&mut self.node, self.link.as_mut().unwrap());
        node.note_heard(*id, now);
        match message {
            Wire::Stream(bytes) => input.extend(bytes),
            Wire::Snapshot(data) => {
                node.snapshot_arrived(*id, now);
                assert!(node.snapshot_accepted(*id, 0));
                (self.data, *expect) = (data, Expect::Stream(0));
                node.applied(*id, 0, self.position, now);
            }
            Wire::Bus(_) => unreachable!("it is no link of the bus"),
        }
        while *expect == Expect::Line
            && let Some(end) = input.iter().position(|&byte| byte == b'\n')
        {
            *expect = node.hear_master(*id, input.drain(..=end).as_slice(), now);
        }
        while matches!(expect, Expect::Stream(_)) && !input.is_empty() {
            let scratch = Scratch::default();
            let commands = reader.read(input, &scratch).unwrap();
            if !node.accept(*id, commands.bytes) {
                return;
            }
            for words in commands.iter() {
                let numbers = words.iter().filter_map(|word| parse_int(word)).map(|n| n as u64);
                match (words, &Vec::from_iter(numbers)[..]) {
                    ([b"CLUSTER", .., moves], _) => self.heard_moves.push(moves.to_vec()),
                    (_, [slot, name, list @ ..]) => {
                        put(&mut self.data, (*slot as Slot, *name), list)
                    }
                    _ => unreachable!("no master sends it"),
                }
            }
            node.applied(*id, 0, self.position, now);
            commands.notice.inspect(|notice| node.hear_notice(*id, notice, now));
            input.drain(..commands.used);
        }
        if node.is_awaited() {
            node.note_kept(*id, now);
        }
    }
}

fn put(data: &mut Data, key: Key, list: &[u64]) {
    match list {
        [] => data.remove(&key),
        _ => data.insert(key, list.to_vec()),
    };
}

fn send(net: &mut Network, socket: Socket, bytes: impl Into<Vec<u8>>) {
    let bytes = bytes.into();
    let length = bytes.len();
    net.send(socket, Wire::Stream(bytes), length);
}
