//! Nodes on the simulated network, each driven as a server drives it. A node's data is the list of
//! the writes that it has applied, and its port is its index.
//!
//! After every event it checks that a stream's id and offset stand for the same data on every node.

use std::collections::BTreeMap;
use std::time::Duration;

use replication::*;
use resp_proto::{RequestParser, Scratch, write_command};
use simulator::{Disk, Event, Fault, Sim, Socket};

const TICK_MS: u64 = 100;

#[derive(Debug)]
pub enum Message {
    Bytes(Vec<u8>),
    Snapshot(Vec<u64>),
}

pub struct Server {
    pub node: Node,
    pub data: Vec<u64>,
    /// What it starts from after a crash.
    saved: (Vec<u64>, Option<Bookmark>, Option<Address>),
    link: Option<Link>,
    clients: BTreeMap<ReplicaId, Client>,
}

struct Link {
    id: LinkId,
    socket: Socket,
    input: Vec<u8>,
    expect: Expect,
    reader: StreamReader,
}

struct Client {
    socket: Socket,
    /// Until it has become a replica.
    handshake: Option<Handshake>,
    is_caught_up: bool,
}

pub struct Group {
    pub servers: Vec<Server>,
    pub sim: Sim<Message, ()>,
    pub full_syncs: usize,
    pub suspect_syncs: usize,
    /// No socket takes any more of a stream.
    pub is_congested: bool,
    config: Config,
    clients_made: i64,
    writes: u64,
    /// The data that each place in a stream has been seen to stand for.
    places: BTreeMap<(String, u64), Vec<u64>>,
}

pub fn address(server: usize) -> Address {
    Address { host: "here".into(), port: server as u16 }
}

/// What tests do.
impl Group {
    /// Each server follows the one that `masters` names for it, and has synced.
    pub fn new(seed: u64, masters: &[Option<usize>], config: &Config) -> Self {
        let server = |master: &Option<usize>| Server {
            node: Node::new(Config::default(), 0),
            data: Vec::new(),
            saved: (Vec::new(), None, master.map(address)),
            link: None,
            clients: BTreeMap::new(),
        };
        let mut group = Self {
            servers: masters.iter().map(server).collect(),
            sim: Sim::new(seed, masters.len()),
            full_syncs: 0,
            suspect_syncs: 0,
            is_congested: false,
            config: config.clone(),
            clients_made: 0,
            writes: 0,
            places: BTreeMap::new(),
        };
        group.run(3000);
        group
    }

    pub fn now(&self) -> Duration {
        Duration::from_millis(self.sim.now())
    }

    /// Calls a node, and does what it then asks.
    pub fn call<R>(&mut self, server: usize, call: impl FnOnce(&mut Node, Duration) -> R) -> R {
        let now = self.now();
        let result = call(&mut self.servers[server].node, now);
        self.act(server);
        result
    }

    pub fn follow(&mut self, server: usize, master: usize) {
        self.call(server, |node, now| node.follow(address(master), now)).unwrap();
    }

    pub fn promote(&mut self, server: usize) {
        self.call(server, |node, _| node.promote()).unwrap();
    }

    /// Gives the number of the write, which is also its position.
    pub fn write(&mut self, server: usize, bytes: usize) -> u64 {
        self.writes += 1;
        let (number, mut command) = (self.writes, Vec::new());
        write_command(&mut command, &["PUSH", &number.to_string(), &" ".repeat(bytes)]);
        self.servers[server].data.push(number);
        self.call(server, |node, _| node.append(&command, number));
        number
    }

    pub fn cut(&mut self, replica: usize) {
        if let Some(&Link { id, .. }) = self.servers[replica].link.as_ref() {
            self.call(replica, |node, now| node.link_lost(id, "it was cut", now));
        }
    }

    /// Nothing reaches or leaves the server until [`Fault::Heal`], though its connections stay open.
    pub fn isolate(&mut self, server: usize) {
        let others = (0..self.servers.len()).filter(|&other| other != server);
        self.sim.inject(Fault::Partition(vec![server], others.collect()));
    }

    pub fn save(&mut self, server: usize) {
        let master = self.standing(server).master;
        let Server { node, data, saved, .. } = &mut self.servers[server];
        // It goes through a file's fields.
        let fields =
            node.bookmark().map(|it| it.fields().map(|(name, it)| (name.into(), it.into())));
        *saved = (data.clone(), fields.and_then(|fields| Bookmark::from_fields(&fields)), master);
    }

    pub fn standing(&self, server: usize) -> Standing {
        self.servers[server].node.standing(self.now())
    }

    pub fn field(&self, server: usize, name: &str) -> String {
        let fields = self.servers[server].node.info(true, self.now());
        fields.into_iter().find(|(it, _)| it == name).expect(name).1
    }

    #[track_caller]
    pub fn assert_converged(&self) {
        let stream = |server: &Server| server.node.bookmark().map(|bookmark| bookmark.id);
        for server in &self.servers {
            assert_eq!(
                (&server.data, stream(server)),
                (&self.servers[0].data, stream(&self.servers[0]))
            );
        }
    }

    pub fn run(&mut self, ms: u64) {
        let until = self.sim.now() + ms;
        while let Some((server, event)) = self.sim.next_until(until) {
            self.handle(server, event);
            self.act(server);
        }
    }
}

/// What a server does.
impl Group {
    fn handle(&mut self, server: usize, event: Event<Message, ()>) {
        let now = self.now();
        let Server { node, link, clients, .. } = &mut self.servers[server];
        let link_on = |socket| link.as_ref().filter(|link| link.socket == socket).map(|it| it.id);
        let client_on = |socket| clients.iter().find(|(_, it)| it.socket == socket).map(|it| *it.0);
        match event {
            Event::Started(disk) => self.start(server, disk),
            Event::Crashed => {
                (*node, *link, *clients) = (Node::new(Config::default(), 0), None, BTreeMap::new())
            }
            Event::Timer(()) => {
                node.tick(now);
                node.ping_if_due(now);
                self.sim.set_timer(server, TICK_MS, ());
            }
            Event::Accepted { socket, .. } => {
                self.clients_made += 1;
                let client =
                    Client { socket, handshake: Some(Handshake::default()), is_caught_up: false };
                clients.insert(ReplicaId(self.clients_made), client);
            }
            Event::Connected(socket) => node.link_opened(link_on(socket).unwrap(), now),
            Event::Refused(socket) | Event::Closed(socket) => match client_on(socket) {
                Some(id) => _ = (clients.remove(&id), node.detach(id)),
                None => node.link_lost(link_on(socket).unwrap(), "it has closed", now),
            },
            Event::Received(socket, message) => match (client_on(socket), message) {
                (Some(id), Message::Bytes(command)) => self.serve(server, id, &command),
                (_, message) => self.receive(server, message),
            },
        }
    }

    fn start(&mut self, index: usize, disk: Disk) {
        let (now, server) = (self.now(), &mut self.servers[index]);
        let config = Config { announced_port: index as u16, ..self.config.clone() };
        server.node = Node::new(config, self.sim.rng().u64(..));
        if disk == Disk::Empty {
            (server.saved.0, server.saved.1) = Default::default();
        }
        let (data, bookmark, master) = server.saved.clone();
        server.data = data;
        master.into_iter().for_each(|master| server.node.start_as_replica(master, now));
        bookmark.into_iter().for_each(|bookmark| server.node.resume(bookmark, now));
        self.sim.set_timer(index, 0, ());
    }

    fn act(&mut self, server: usize) {
        let Server { node, data, link, clients, .. } = &mut self.servers[server];
        while let Some(action) = node.poll() {
            match action {
                Action::Connect(id, master) => {
                    let socket = self.sim.connect(server, master.port.into());
                    let (input, reader) = Default::default();
                    *link = Some(Link { id, socket, input, expect: Expect::Line, reader });
                }
                Action::Send(_, bytes) => send(&mut self.sim, link.as_ref().unwrap().socket, bytes),
                Action::Disconnect(_) => self.sim.close(link.take().unwrap().socket),
                Action::Drop(id) => self.sim.close(clients.remove(&id).unwrap().socket),
                Action::Feed(_) if self.is_congested => {}
                Action::Feed(id) => clients.get(&id).into_iter().for_each(|client| {
                    feed(&mut self.sim, node, id, client.socket);
                }),
            }
        }
        if let Some(Bookmark { id, offset, .. }) = node.bookmark() {
            let known = self.places.entry((id.to_string(), offset)).or_insert_with(|| data.clone());
            assert_eq!(data, known, "node {server} differs at offset {offset} of {id}");
        }
    }

    fn serve(&mut self, server: usize, id: ReplicaId, command: &[u8]) {
        let (scratch, mut words) = (Scratch::default(), Vec::<&[u8]>::new());
        RequestParser::default().parse(command, &scratch, &mut words).unwrap();
        let socket = self.servers[server].clients[&id].socket;
        if let Err(refusal) = self.answer(server, id, &words) {
            send(&mut self.sim, socket, format!("-{refusal}\r\n").into());
        }
        let Server { node, clients, .. } = &mut self.servers[server];
        let client = clients.get_mut(&id).unwrap();
        if node.is_ready_for_stream(id) && !std::mem::replace(&mut client.is_caught_up, true) {
            node.note_caught_up(id);
            feed(&mut self.sim, node, id, socket);
        }
    }

    fn answer(&mut self, server: usize, id: ReplicaId, words: &[&[u8]]) -> Result<(), Refusal> {
        let (now, Server { node, data, clients, .. }) = (self.now(), &mut self.servers[server]);
        let Client { socket, handshake: applicant, .. } = clients.get_mut(&id).unwrap();
        let Some(handshake) = applicant else {
            node.hear_replica(id, words, now);
            return Ok(());
        };
        let [b"PSYNC", stream, offset, failover @ ..] = words else {
            handshake.configure(&words[1..])?;
            send(&mut self.sim, *socket, "+OK\r\n".into());
            return Ok(());
        };
        handshake.request = Request::psync(stream, offset)?;
        if !failover.is_empty() {
            node.take_over(handshake.request)?;
        }
        node.admit(handshake, now)?;
        match node.attach(id, "here", applicant.take().unwrap(), now).unwrap() {
            Offer::Continue(line) => send(&mut self.sim, *socket, line.into()),
            Offer::Snapshot => {
                self.full_syncs += 1;
                let (line, framing) = (node.begin_snapshot(id), node.streaming_framing(id));
                let lines = format!("\n{}\n{}", line.unwrap(), framing.unwrap().header());
                send(&mut self.sim, *socket, lines.into());
                node.end_snapshot(id, now);
                self.sim.send(*socket, Message::Snapshot(data.clone()), data.len());
            }
        }
        Ok(())
    }

    fn receive(&mut self, server: usize, message: Message) {
        let (now, Server { node, data, link, .. }) = (self.now(), &mut self.servers[server]);
        let Link { id, input, expect, reader, .. } = link.as_mut().unwrap();
        node.note_heard(*id, now);
        match message {
            Message::Bytes(bytes) => input.extend(bytes),
            Message::Snapshot(snapshot) => {
                let Expect::Snapshot { is_suspect, .. } = *expect else { panic!("{expect:?}") };
                self.suspect_syncs += usize::from(is_suspect);
                node.snapshot_arrived(*id, now);
                assert!(node.snapshot_accepted(*id, 0));
                (*data, *expect) = (snapshot, Expect::Stream(0));
                node.applied(*id, 0, data.len() as u64, now);
            }
        }
        while *expect == Expect::Line
            && let Some(end) = input.iter().position(|&byte| byte == b'\n')
        {
            *expect = node.hear_master(*id, input.drain(..=end).as_slice(), now);
        }
        if matches!(expect, Expect::Stream(_)) && !input.is_empty() {
            let scratch = Scratch::default();
            let commands = reader.read(input, &scratch).unwrap();
            assert!(node.accept(*id, commands.bytes));
            data.extend(
                commands.iter().map(|words| resp_proto::parse_int(words[1]).unwrap() as u64),
            );
            node.applied(*id, 0, data.len() as u64, now);
            if commands.wants_ack {
                node.acknowledge(now);
            }
            input.drain(..commands.bytes.len());
        }
    }
}

fn send(sim: &mut Sim<Message, ()>, socket: Socket, bytes: Vec<u8>) {
    let len = bytes.len();
    sim.send(socket, Message::Bytes(bytes), len);
}

/// Sends the stream in pieces that end anywhere.
fn feed(sim: &mut Sim<Message, ()>, node: &mut Node, id: ReplicaId, socket: Socket) {
    loop {
        let (mut piece, max_bytes) = (Vec::new(), sim.rng().usize(1..20_000));
        let is_all = node.take_stream(id, &mut piece, max_bytes) < max_bytes;
        send(sim, socket, piece);
        if is_all {
            return;
        }
    }
}
