//! A data node that is a real [`replication::Node`], driven as the server drives it. Its data is the
//! list of the writes that it has applied, and a write's position is its place in that list.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use replication::in_sync::{Holding, Memo, Order, Past, Record, Run, Service};
use replication::*;
use resp_proto::{Frame, RequestParser, Scratch, write_command};
use simulator::{Disk, Event, NodeId, Socket};

use crate::world::{Data, Message, Network, PORT, Timer, host_of, node_at};

/// What only the test knows.
#[derive(Default)]
pub struct Ledger {
    pub acknowledged: Vec<u32>,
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
    pub node: Node,
    pub config: Config,
    /// These two are in its `dir`.
    pub data: Vec<u32>,
    memo: Option<Memo>,
    /// These two are in its config file, which outlives that.
    pub is_marked: bool,
    pub configured_master: Option<Address>,
    ledger: Rc<RefCell<Ledger>>,
    run_id: u64,
    /// The writes whose replies wait, by position.
    held: VecDeque<(u64, u32)>,
    paused_until: u64,
    link: Option<Link>,
    /// Each has a handshake until it becomes a replica.
    clients: BTreeMap<Socket, Option<Handshake>>,
    subscribers: BTreeSet<Socket>,
    syncing: BTreeSet<Socket>,
}

struct Link {
    id: LinkId,
    socket: Socket,
    input: Vec<u8>,
    expect: Expect,
    reader: StreamReader,
}

fn now(net: &Network) -> Duration {
    Duration::from_millis(net.now())
}

fn replica(socket: Socket) -> ReplicaId {
    ReplicaId(socket.id() as i64)
}

impl Data for Server {
    fn handle(&mut self, net: &mut Network, event: Event<Message, Timer>) {
        let link_on = |socket| self.link.as_ref().filter(|it| it.socket == socket).map(|it| it.id);
        match event {
            Event::Started(disk) => self.start(net, disk),
            Event::Crashed => {
                (self.held, self.link, self.clients, self.subscribers) = Default::default();
                return;
            }
            Event::Timer(_) => {
                self.node.tick(now(net));
                self.node.ping_if_due(now(net));
                net.set_timer(self.id, 100, Timer::Tick);
            }
            Event::Accepted { socket, .. } => {
                self.clients.insert(socket, Some(Handshake::default()));
            }
            Event::Connected(socket) => self.node.link_opened(link_on(socket).unwrap(), now(net)),
            Event::Refused(socket) | Event::Closed(socket) => match link_on(socket) {
                Some(id) => self.node.link_lost(id, "it has closed", now(net)),
                None => self.forget(socket),
            },
            Event::Received(socket, Message::Command(words)) => {
                let reply = self.answer(net, socket, &words);
                let reply = reply.unwrap_or_else(|error| Frame::Error(error.to_string().into()));
                net.send(socket, Message::Reply(reply), 0);
            }
            Event::Received(socket, message) if link_on(socket).is_some() => {
                self.receive(net, message)
            }
            Event::Received(socket, Message::Bytes(command)) => {
                if let Err(refusal) = self.serve_replica(net, socket, &command) {
                    net.send(socket, Message::Bytes(format!("-{refusal}\r\n").into()), 0);
                }
            }
            Event::Received(_, message) => panic!("{message:?}"),
        }
        self.act(net);
    }

    fn link(&self) -> Option<(NodeId, bool)> {
        let Standing { master, is_link_up, .. } = self.node.standing(Duration::ZERO);
        master.map(|master| (node_at(&master.host), is_link_up))
    }
}

impl Server {
    pub fn new(id: NodeId, ledger: &Rc<RefCell<Ledger>>) -> Self {
        Self {
            id,
            node: Node::new(Config::default(), 0),
            config: Config { timeout: Duration::from_secs(20), ..Config::default() },
            data: Vec::new(),
            memo: None,
            is_marked: false,
            configured_master: (id > 0).then(|| Address { host: host_of(0), port: PORT }),
            ledger: ledger.clone(),
            run_id: 0,
            held: VecDeque::new(),
            paused_until: 0,
            link: None,
            clients: BTreeMap::new(),
            subscribers: BTreeSet::new(),
            syncing: BTreeSet::new(),
        }
    }

    pub fn is_serving(&self, net: &Network) -> bool {
        let Standing { master, service, .. } = self.node.standing(now(net));
        net.is_running(self.id) && master.is_none() && service == Service::Open
    }

    /// Runs a write if it may, and holds its reply.
    pub fn write(&mut self, net: &mut Network, write: u32) {
        if self.is_serving(net) && net.now() >= self.paused_until {
            let mut command = Vec::new();
            write_command(&mut command, &["PUSH", &write.to_string()]);
            self.data.push(write);
            self.node.append(&command, self.data.len() as u64);
            self.held.push_back((self.data.len() as u64, write));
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
                (self.data, self.memo) = Default::default();
                Holding::Nothing
            }
            _ => {
                self.data.truncate(self.data.len().saturating_sub(net.rng().usize(..10)));
                Holding::Log
            }
        };
        (self.run_id, self.paused_until) = (net.rng().u64(..), 0);
        self.node = Node::new(self.config.clone(), net.rng().u64(..));
        if let Some(master) = self.configured_master.clone() {
            self.node.start_as_replica(master, now(net));
        }
        let (memo, is_marked, may_be_known) = (self.memo, self.is_marked, !self.config.is_async);
        self.node.start_from(Past { memo, holding, is_marked, may_be_known }, now(net));
        net.set_timer(self.id, 0, Timer::Tick);
    }

    fn forget(&mut self, socket: Socket) {
        self.clients.remove(&socket);
        self.subscribers.remove(&socket);
        self.node.detach(replica(socket));
    }

    fn act(&mut self, net: &mut Network) {
        (self.memo, self.is_marked) = (Some(self.node.memo()), self.node.memo().is_bound);
        while let Some(action) = self.node.poll() {
            match action {
                Action::Connect(id, master) => {
                    let socket = net.connect(self.id, node_at(&master.host));
                    let (input, reader) = Default::default();
                    self.link = Some(Link { id, socket, input, expect: Expect::Line, reader });
                }
                Action::Send(_, bytes) => {
                    net.send(self.link.as_ref().unwrap().socket, Message::Bytes(bytes), 0);
                }
                Action::Disconnect(_) => net.close(self.link.take().unwrap().socket),
                Action::Drop(id) => {
                    self.clients.remove(&Socket::from_id(id.0 as u64));
                    net.close(Socket::from_id(id.0 as u64));
                }
                Action::Feed(id) => self.feed(net, Socket::from_id(id.0 as u64)),
            }
        }
        let mut ledger = self.ledger.borrow_mut();
        ledger.observe(self.id, &self.node);
        let Some(confirmed) = self.node.confirmed_position() else { return self.held.clear() };
        let safe = self.held.partition_point(|&(position, _)| position <= confirmed);
        ledger.acknowledged.extend(self.held.drain(..safe).map(|(_, write)| write));
    }

    fn feed(&mut self, net: &mut Network, socket: Socket) {
        let mut piece = Vec::new();
        self.node.take_stream(replica(socket), &mut piece, usize::MAX);
        if !piece.is_empty() {
            net.send(socket, Message::Bytes(piece), 0);
        }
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
                for (name, value) in self.node.info(false, now(net)) {
                    text.extend([&name, ":", &value, "\r\n"]);
                }
                return Ok(bulk(&text));
            }
            ["INSYNC", ref rest @ ..] => {
                let order = Order::parse(&Vec::from_iter(rest.iter().map(|it| it.as_bytes())))?;
                let reply = self.node.obey(order, now(net))?;
                return Ok(Frame::Array(reply.iter().map(|word| bulk(word)).collect()));
            }
            ["SUBSCRIBE", _] => _ = self.subscribers.insert(client),
            ["PUBLISH", channel, hello] => {
                for &subscriber in &self.subscribers {
                    let parts = ["message", channel, hello].map(bulk);
                    net.send(subscriber, Message::Reply(Frame::Array(parts.into())), 0);
                }
            }
            ["SLAVEOF", "NO", "ONE"] => self.node.promote()?,
            ["SLAVEOF", host, _] => {
                self.node.follow(Address { host: host.into(), port: PORT }, now(net))?;
            }
            ["CONFIG", "REWRITE"] => {
                self.configured_master = self.node.standing(now(net)).master;
                self.node.tick(now(net));
            }
            ["CLIENT", "PAUSE", millis, "WRITE"] => {
                self.paused_until = net.now() + millis.parse::<u64>().unwrap();
            }
            ["CLIENT", "UNPAUSE"] => self.paused_until = 0,
            ["CLIENT", "KILL", ..] => {
                let goes = |&other: &Socket, it: &mut Option<_>| other != client && it.is_some();
                self.clients.extract_if(.., goes).for_each(|(socket, _)| net.close(socket));
                self.subscribers.clear();
            }
            ["MULTI" | "EXEC"] | ["CLIENT", "SETNAME", _] => {}
            _ => panic!("a Sentinel has sent {words:?}"),
        }
        Ok(Frame::Status("OK".into()))
    }

    fn serve_replica(
        &mut self,
        net: &mut Network,
        socket: Socket,
        command: &[u8],
    ) -> Result<(), Refusal> {
        let (scratch, mut words, id) = (Scratch::default(), Vec::<&[u8]>::new(), replica(socket));
        RequestParser::default().parse(command, &scratch, &mut words).unwrap();
        let say =
            |net: &mut Network, text: String| net.send(socket, Message::Bytes(text.into()), 0);
        let applicant = self.clients.get_mut(&socket).unwrap();
        match (applicant.as_mut(), &words[..]) {
            (None, _) => self.node.hear_replica(id, &words, now(net)),
            (Some(handshake), [b"PSYNC", stream, offset]) => {
                handshake.request = Request::psync(stream, offset)?;
                self.node.admit(handshake, now(net))?;
                let host = host_of(net.peer(socket));
                match self.node.attach(id, &host, applicant.take().unwrap(), now(net)).unwrap() {
                    Offer::Continue(line) => say(net, line),
                    Offer::Snapshot => {
                        let line = self.node.begin_snapshot(id).unwrap();
                        say(net, line + &self.node.streaming_framing(id).unwrap().header());
                        self.node.end_snapshot(id, now(net));
                        net.send(socket, Message::Snapshot(0, self.data.clone()), 0);
                    }
                }
                self.syncing.insert(socket);
            }
            (Some(handshake), _) => {
                handshake.configure(&words[1..])?;
                say(net, "+OK\r\n".into());
            }
        }
        if self.node.is_ready_for_stream(id) && self.syncing.remove(&socket) {
            self.node.note_caught_up(id);
            self.feed(net, socket);
        }
        Ok(())
    }

    fn receive(&mut self, net: &mut Network, message: Message) {
        let (Self { node, data, link, .. }, now) = (self, now(net));
        let Link { id, input, expect, reader, .. } = link.as_mut().unwrap();
        node.note_heard(*id, now);
        match message {
            Message::Bytes(bytes) => input.extend(bytes),
            Message::Snapshot(_, snapshot) => {
                node.snapshot_arrived(*id, now);
                assert!(node.snapshot_accepted(*id, 0));
                (*data, *expect) = (snapshot, Expect::Stream(0));
                node.applied(*id, 0, data.len() as u64, now);
            }
            _ => panic!("{message:?}"),
        }
        while *expect == Expect::Line
            && let Some(end) = input.iter().position(|&byte| byte == b'\n')
        {
            *expect = node.hear_master(*id, input.drain(..=end).as_slice(), now);
        }
        while matches!(expect, Expect::Stream(_)) && !input.is_empty() && node.is_current(*id) {
            let scratch = Scratch::default();
            let commands = reader.read(input, &scratch).unwrap();
            assert!(node.accept(*id, commands.bytes));
            data.extend(commands.iter().map(|it| resp_proto::parse_int(it[1]).unwrap() as u32));
            node.applied(*id, 0, data.len() as u64, now);
            commands.notice.into_iter().for_each(|notice| node.hear_notice(*id, notice, now));
            input.drain(..commands.used);
        }
        if node.is_awaited() {
            node.note_kept(*id, now);
        }
    }
}
