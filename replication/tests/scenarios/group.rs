//! Nodes on the simulated network, each of which has its index for a port.
//!
//! After every event it checks that a stream's id and offset stand for the same data on every node.

use std::collections::BTreeMap;
use std::time::Duration;

use replication::simulation::{Driver, Message, Network};
use replication::*;
use simulator::{Disk, Event, Fault, Sim, Socket};

const TICK_MS: u64 = 100;

pub struct Group {
    pub servers: Vec<Driver>,
    pub sim: Sim<Message, ()>,
    pub full_syncs: usize,
    pub suspect_syncs: usize,
    /// What each server starts from after a crash.
    saved: Vec<(Vec<u64>, Option<Bookmark>, Option<Address>)>,
    config: Config,
    writes: u64,
    /// The data that each place in a stream has been seen to stand for.
    places: BTreeMap<(String, u64), Vec<u64>>,
}

fn stopped(data: Vec<u64>) -> Driver {
    Driver::new(Node::new(Config::default(), 0), data)
}

pub fn address(server: usize) -> Address {
    Address { host: "here".into(), port: server as u16 }
}

/// What tests do.
impl Group {
    /// Each server follows the one that `masters` names for it, and has synced.
    pub fn new(seed: u64, masters: &[Option<usize>], config: &Config) -> Self {
        let mut group = Self {
            servers: masters.iter().map(|_| stopped(Vec::new())).collect(),
            saved: masters.iter().map(|it| (Vec::new(), None, it.map(address))).collect(),
            sim: Sim::new(seed, masters.len()),
            full_syncs: 0,
            suspect_syncs: 0,
            config: config.clone(),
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
        self.servers[server].write(self.writes, bytes, self.writes);
        self.act(server);
        self.writes
    }

    pub fn cut(&mut self, replica: usize) {
        let now = self.now();
        self.servers[replica].lose_link(now);
        self.act(replica);
    }

    /// Nothing reaches or leaves the server until [`Fault::Heal`], though its connections stay open.
    pub fn isolate(&mut self, server: usize) {
        let others = (0..self.servers.len()).filter(|&other| other != server);
        self.sim.inject(Fault::Partition(vec![server], others.collect()));
    }

    pub fn save(&mut self, server: usize) {
        let master = self.standing(server).master;
        let Driver { node, data, .. } = &mut self.servers[server];
        // It goes through a file's fields.
        let fields =
            node.bookmark().map(|it| it.fields().map(|(name, it)| (name.into(), it.into())));
        self.saved[server] =
            (data.clone(), fields.and_then(|fields| Bookmark::from_fields(&fields)), master);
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
        let stream = |server: &Driver| server.node.bookmark().map(|bookmark| bookmark.id);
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
        let (now, driver) = (self.now(), &mut self.servers[server]);
        match event {
            Event::Started(disk) => self.start(server, disk),
            Event::Crashed => *driver = stopped(driver.data.clone()),
            Event::Timer(()) => {
                driver.tick(now);
                self.sim.set_timer(server, TICK_MS, ());
            }
            Event::Accepted { socket, .. } => driver.note_accepted(socket.id()),
            Event::Connected(_) => driver.note_connected(now),
            Event::Refused(socket) | Event::Closed(socket) => driver.note_closed(socket.id(), now),
            Event::Received(socket, message) => {
                driver.receive(&mut Port(&mut self.sim, server), socket.id(), message);
            }
        }
    }

    fn start(&mut self, server: usize, disk: Disk) {
        let (now, saved) = (self.now(), &mut self.saved[server]);
        let config = Config { announced_port: server as u16, ..self.config.clone() };
        let mut node = Node::new(config, self.sim.rng().u64(..));
        if disk == Disk::Empty {
            (saved.0, saved.1) = Default::default();
        }
        let (data, bookmark, master) = saved.clone();
        master.into_iter().for_each(|master| node.start_as_replica(master, now));
        bookmark.into_iter().for_each(|bookmark| node.resume(bookmark, now));
        self.servers[server] = Driver::new(node, data);
        self.sim.set_timer(server, 0, ());
    }

    fn act(&mut self, server: usize) {
        self.servers[server].act(&mut Port(&mut self.sim, server));
        let Driver { node, data, full_syncs, suspect_syncs, .. } = &mut self.servers[server];
        self.full_syncs += std::mem::take(full_syncs);
        self.suspect_syncs += std::mem::take(suspect_syncs);
        if let Some(Bookmark { id, offset, .. }) = node.bookmark() {
            let known = self.places.entry((id.to_string(), offset)).or_insert_with(|| data.clone());
            assert_eq!(data, known, "node {server} differs at offset {offset} of {id}");
        }
    }
}

/// The network, for the server with that index.
struct Port<'a>(&'a mut Sim<Message, ()>, usize);

impl Network for Port<'_> {
    fn now(&self) -> Duration {
        Duration::from_millis(self.0.now())
    }

    fn connect(&mut self, master: &Address) -> Option<u64> {
        Some(self.0.connect(self.1, master.port.into()).id())
    }

    fn send(&mut self, socket: u64, message: Message) {
        self.0.send(Socket::from_id(socket), message, 0);
    }

    fn close(&mut self, socket: u64) {
        self.0.close(Socket::from_id(socket));
    }

    fn host_of(&self, _: u64) -> String {
        "here".into()
    }

    fn piece_bytes(&mut self) -> usize {
        self.0.rng().usize(1..20_000)
    }
}
