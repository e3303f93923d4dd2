//! Drives a [`Node`] as a server does, for tests on a simulated network.
//! The test chooses its [`Data`], passes on what happens to its sockets, and calls [`Driver::act`]
//! after anything that reaches the node.

use std::collections::BTreeMap;
use std::time::Duration;

use resp_proto::{RequestParser, Scratch, parse_int, write_command};

use crate::{
    Action, Address, Expect, Handshake, LinkId, Node, Offer, Refusal, ReplicaId, Request,
    StreamReader,
};

/// The network's name for one end of a connection.
pub type Socket = u64;

/// What a server holds.
pub trait Data: Clone {
    /// Runs a command of the master's.
    fn apply(&mut self, words: &[&[u8]]);
    /// A replica's position, once it holds this.
    fn position(&self) -> u64;
}

/// The writes that it has applied, each of which is a number.
impl Data for Vec<u64> {
    fn apply(&mut self, words: &[&[u8]]) {
        self.push(parse_int(words[1]).expect("it is a write") as u64);
    }

    fn position(&self) -> u64 {
        self.len() as u64
    }
}

/// What passes between a master and its replica.
#[derive(Debug, Clone)]
pub enum Message<D = Vec<u64>> {
    /// A replica sends one whole command in each. A master's may end anywhere.
    Bytes(Vec<u8>),
    /// Stands for an RDB file.
    Snapshot(D),
}

/// The network, as one node sees it.
pub trait Network<D = Vec<u64>> {
    /// The node's time.
    fn now(&self) -> Duration;
    /// Starts to connect, unless nothing could be at that address.
    fn connect(&mut self, master: &Address) -> Option<Socket>;
    /// Messages arrive whole and in order, or the connection ends.
    fn send(&mut self, socket: Socket, message: Message<D>);
    /// Nothing more is heard of the socket.
    fn close(&mut self, socket: Socket);
    /// The host at the other end.
    fn host_of(&self, socket: Socket) -> String;
    /// How much of the stream the next message may have, which is at least a byte.
    fn piece_bytes(&mut self) -> usize;
}

/// One life of a server, from its start to its crash.
pub struct Driver<D = Vec<u64>> {
    /// The state machine.
    pub node: Node,
    /// What it holds.
    pub data: D,
    /// How many full syncs it has given.
    pub full_syncs: usize,
    /// How many it has taken from a master that may have lost its data.
    pub suspect_syncs: usize,
    /// No socket takes any more of its stream.
    pub is_congested: bool,
    link: Option<Link>,
    clients: BTreeMap<Socket, Client>,
}

struct Link {
    id: LinkId,
    socket: Socket,
    input: Vec<u8>,
    expect: Expect,
    reader: StreamReader,
}

enum Client {
    Ordinary(Handshake),
    Syncing,
    Following,
}

fn replica(socket: Socket) -> ReplicaId {
    ReplicaId(socket as i64)
}

impl Driver {
    /// Runs a write on a master. Its command is longer by `padding` bytes.
    pub fn write(&mut self, number: u64, padding: usize, position: u64) {
        self.data.push(number);
        self.append(&["PUSH", &number.to_string(), &" ".repeat(padding)], position);
    }
}

/// What the test tells it.
impl<D: Data> Driver<D> {
    /// With no connections.
    pub fn new(node: Node, data: D) -> Self {
        let (link, clients, full_syncs, suspect_syncs, is_congested) = Default::default();
        Self { node, data, full_syncs, suspect_syncs, is_congested, link, clients }
    }

    /// Call it ten times a second.
    pub fn tick(&mut self, now: Duration) {
        self.node.tick(now);
        self.node.ping_if_due(now);
    }

    /// Sends replicas a command that the master has run.
    pub fn append(&mut self, words: &[impl AsRef<[u8]>], position: u64) {
        let mut command = Vec::new();
        write_command(&mut command, words);
        self.node.append(&command, position);
    }

    /// Whether it is the socket of its link, or of one of its clients.
    pub fn owns(&self, socket: Socket) -> bool {
        self.clients.contains_key(&socket)
            || self.link.as_ref().is_some_and(|it| it.socket == socket)
    }

    /// Somebody has connected.
    pub fn note_accepted(&mut self, socket: Socket) {
        self.clients.insert(socket, Client::Ordinary(Handshake::default()));
    }

    /// Its connection to its master has opened.
    pub fn note_connected(&mut self, now: Duration) {
        self.node.link_opened(self.link.as_ref().expect("it has connected").id, now);
    }

    /// A connection has ended, or was refused.
    pub fn note_closed(&mut self, socket: Socket, now: Duration) {
        match self.clients.remove(&socket) {
            Some(_) => self.node.detach(replica(socket)),
            None => self.lose_link(now),
        }
    }

    /// Gives up its connection to its master, if it has one.
    pub fn lose_link(&mut self, now: Duration) {
        self.link.iter().for_each(|link| self.node.link_lost(link.id, "it has closed", now));
    }

    /// Closes the clients that are no replicas, but for one.
    pub fn close_clients(&mut self, net: &mut impl Network<D>, spared: Socket) {
        let goes = |&socket: &Socket, client: &mut Client| {
            socket != spared && matches!(client, Client::Ordinary(_))
        };
        self.clients.extract_if(.., goes).for_each(|(socket, _)| net.close(socket));
    }

    /// Takes a message from its master, or from a client that is or would be its replica.
    pub fn receive(&mut self, net: &mut impl Network<D>, socket: Socket, message: Message<D>) {
        match message {
            Message::Bytes(command) if self.clients.contains_key(&socket) => {
                if let Err(refusal) = self.serve(net, socket, &command) {
                    say(net, socket, format!("-{refusal}\r\n"));
                }
            }
            message => self.hear_master(message, net.now()),
        }
    }

    /// Does all that the node asks.
    pub fn act(&mut self, net: &mut impl Network<D>) {
        while let Some(action) = self.node.poll() {
            match action {
                Action::Connect(id, master) => match net.connect(&master) {
                    Some(socket) => {
                        let (input, reader) = Default::default();
                        self.link = Some(Link { id, socket, input, expect: Expect::Line, reader });
                    }
                    None => self.node.link_lost(id, "it has no address", net.now()),
                },
                Action::Send(_, bytes) => {
                    say(net, self.link.as_ref().expect("it has connected").socket, bytes)
                }
                Action::Disconnect(_) => {
                    _ = self.link.take().inspect(|link| net.close(link.socket))
                }
                Action::Drop(ReplicaId(id)) => {
                    self.clients.remove(&(id as Socket));
                    net.close(id as Socket);
                }
                Action::Feed(_) if self.is_congested => {}
                Action::Feed(ReplicaId(id)) => self.feed(net, id as Socket),
            }
        }
    }
}

/// The two sides of a link.
impl<D: Data> Driver<D> {
    fn serve(
        &mut self,
        net: &mut impl Network<D>,
        socket: Socket,
        command: &[u8],
    ) -> Result<(), Refusal> {
        let (scratch, mut words) = (Scratch::default(), Vec::<&[u8]>::new());
        RequestParser::default().parse(command, &scratch, &mut words).expect("it is a command");
        let (node, id, now) = (&mut self.node, replica(socket), net.now());
        let client = self.clients.get_mut(&socket).expect("it was accepted");
        match (&mut *client, &words[..]) {
            (Client::Ordinary(handshake), [b"PSYNC", stream, offset, failover @ ..]) => {
                handshake.request = Request::psync(stream, offset)?;
                if !failover.is_empty() {
                    node.take_over(handshake.request)?;
                }
                node.admit(handshake, now)?;
                let offer = node.attach(id, &net.host_of(socket), handshake.clone(), now);
                *client = Client::Syncing;
                if let Offer::Continue(line) = offer.expect("it was admitted") {
                    say(net, socket, line);
                } else {
                    self.full_syncs += 1;
                    let start = node.begin_snapshot(id).zip(node.streaming_framing(id));
                    let (line, framing) = start.expect("it was attached");
                    say(net, socket, format!("\n{line}\n{}", framing.header()));
                    node.end_snapshot(id, now);
                    net.send(socket, Message::Snapshot(self.data.clone()));
                }
            }
            (Client::Ordinary(handshake), _) => {
                handshake.configure(&words[1..])?;
                say(net, socket, "+OK\r\n");
            }
            _ => node.hear_replica(id, &words, now),
        }
        if matches!(client, Client::Syncing) && node.is_ready_for_stream(id) {
            *client = Client::Following;
            node.note_caught_up(id);
            self.feed(net, socket);
        }
        Ok(())
    }

    fn feed(&mut self, net: &mut impl Network<D>, socket: Socket) {
        loop {
            let (mut piece, max_bytes) = (Vec::new(), net.piece_bytes());
            let is_all = self.node.take_stream(replica(socket), &mut piece, max_bytes) < max_bytes;
            if !piece.is_empty() {
                say(net, socket, piece);
            }
            if is_all {
                return;
            }
        }
    }

    fn hear_master(&mut self, message: Message<D>, now: Duration) {
        let Self { node, data, link, .. } = self;
        let Link { id, input, expect, reader, .. } = link.as_mut().expect("it has connected");
        node.note_heard(*id, now);
        match message {
            Message::Bytes(bytes) => input.extend(bytes),
            Message::Snapshot(snapshot) => {
                let Expect::Snapshot { is_suspect, .. } = *expect else { panic!("{expect:?}") };
                self.suspect_syncs += usize::from(is_suspect);
                node.snapshot_arrived(*id, now);
                assert!(node.snapshot_accepted(*id, 0));
                (*data, *expect) = (snapshot, Expect::Stream(0));
                node.applied(*id, 0, data.position(), now);
            }
        }
        while *expect == Expect::Line
            && let Some(end) = input.iter().position(|&byte| byte == b'\n')
        {
            *expect = node.hear_master(*id, input.drain(..=end).as_slice(), now);
        }
        while matches!(expect, Expect::Stream(_)) && node.is_current(*id) {
            let scratch = Scratch::default();
            let commands = reader.read(input, &scratch).expect("it is a stream");
            if commands.used == 0 {
                break;
            }
            assert!(node.accept(*id, commands.bytes));
            commands.iter().for_each(|words| data.apply(words));
            node.applied(*id, 0, data.position(), now);
            if commands.wants_ack {
                node.acknowledge(now);
            }
            commands.notice.into_iter().for_each(|notice| node.hear_notice(*id, notice, now));
            input.drain(..commands.used);
        }
        if node.is_awaited() {
            node.note_kept(*id, now);
        }
    }
}

fn say<D>(net: &mut impl Network<D>, socket: Socket, bytes: impl Into<Vec<u8>>) {
    net.send(socket, Message::Bytes(bytes.into()));
}
