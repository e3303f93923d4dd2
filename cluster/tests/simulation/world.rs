//! Real [`Cluster`] machines on the simulated network, each with a file, and with either a model
//! of replication or a [`Server`] that has the real one.

#[path = "server.rs"]
pub mod server;

use std::collections::BTreeMap;
use std::fmt;
use std::net::{IpAddr, Ipv4Addr};
use std::rc::Rc;

use cluster::bus::{Body, Message};
use cluster::{Action, Cluster, Config, LinkId, Millis, NoKeys, NodeId, Progress, Refusal};
use cluster::{SLOTS, SlotSet, Standing};
use replication::in_sync::Memo;
use resp_proto::ReplyBuf;
use server::{Data, Network, Server, Wire, time};
use simulator::{Disk, Event, Sim, Socket};

const IP: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
/// Node `n` listens on this port plus `n`.
const FIRST_PORT: u16 = 7000;
const MEET_PERIOD: Millis = 5;

pub fn place_of(port: u16) -> Option<usize> {
    port.checked_sub(FIRST_PORT).map(usize::from)
}

/// Sees what a node does, with the file that it has at that moment.
pub trait Watcher {
    fn sent(&mut self, _message: &Message, _file: &str) {}
    fn stepped(&mut self, _cluster: &Cluster) {}
}

impl Watcher for () {}

#[derive(Default)]
pub struct Machine {
    pub cluster: Option<Cluster>,
    pub file: String,
    pub server: Option<Server>,
    /// What the server had when it crashed.
    data_files: Option<(Memo, Data)>,
    /// Its disk says that it has written, and has not.
    pub skips_saves: bool,
    /// How many it has skipped.
    pub saves: usize,
    /// It comes back from a crash without its keys.
    pub is_volatile: bool,
    pub standing: Standing,
    pub offset: u64,
    pub dropped: SlotSet,
    pub delivered: usize,
    /// Its server does not yet go by what the bus decides.
    pub is_slow_to_adopt: bool,
    must_adopt: bool,
    to_drop: SlotSet,
    tick_at: Option<Millis>,
    sockets: BTreeMap<LinkId, Socket>,
    links: BTreeMap<Socket, LinkId>,
}

pub struct World<W> {
    pub sim: Network,
    pub machines: Vec<Machine>,
    pub watcher: W,
    /// Notes count towards the traffic. Writing them out to measure them is slow.
    pub measures_notes: bool,
    config: Config,
    replication: Option<replication::Config>,
}

impl<W: Watcher> World<W> {
    /// Nodes that have started, and do not know each other.
    pub fn new(seed: u64, nodes: usize, node_timeout: Millis, watcher: W) -> Self {
        Self::with_data(seed, nodes, Config { node_timeout, ..Config::on_port(0) }, watcher, None)
    }

    /// Like [`Self::new`], with a [`Server`] for each if there are settings for its replication.
    pub fn with_data(
        seed: u64,
        nodes: usize,
        config: Config,
        watcher: W,
        replication: Option<replication::Config>,
    ) -> Self {
        let machines = (0..nodes).map(|_| Machine::default()).collect();
        let mut world = Self {
            sim: Sim::new(seed, nodes),
            machines,
            watcher,
            measures_notes: false,
            config,
            replication,
        };
        world.run_for(0);
        world
    }

    /// Does what `redis-cli --cluster create` does. Node `n` follows node `n % masters`.
    /// Gives the time from the last `MEET` until all nodes know each other and are up.
    pub fn create(&mut self, masters: usize) -> Millis {
        let nodes = self.machines.len();
        for node in 0..masters {
            let [first, end] = [node, node + 1].map(|n| n * usize::from(SLOTS) / masters);
            self.command(node, &format!("ADDSLOTSRANGE {first} {}", end - 1)).unwrap();
        }
        for node in 0..nodes {
            self.command(node, &format!("SET-CONFIG-EPOCH {}", node + 1)).unwrap();
        }
        for node in 1..nodes {
            self.run_for(MEET_PERIOD);
            self.meet(node, 0);
        }
        let forming = self.wait_for("every node to know all", 60_000, |world| {
            world.alive().all(|cluster| cluster.known_nodes() == nodes) && world.agrees_on_slots()
        });
        for node in masters..nodes {
            self.command(node, &format!("REPLICATE {}", self.id(node % masters))).unwrap();
        }
        forming
    }

    /// Gives a [`Server`] to each node, which is much quicker once a large cluster has formed.
    #[allow(dead_code, reason = "the `scale` example uses it")]
    pub fn start_servers(&mut self, config: replication::Config) {
        for node in 0..self.machines.len() {
            let (seed, machine) = (self.sim.rng().u64(..), &mut self.machines[node]);
            let server = machine.server.insert(Server::new(config.clone(), seed, None, None));
            machine.standing = adopt(machine.cluster.as_mut().unwrap(), server, &self.sim);
        }
    }

    pub fn config_of(&self, node: usize) -> Config {
        Config { address: Config::on_port(FIRST_PORT + node as u16).address, ..self.config.clone() }
    }

    pub fn meet(&mut self, node: usize, other: usize) {
        self.command(node, &format!("MEET {IP} {}", FIRST_PORT + other as u16)).unwrap();
    }

    pub fn cluster(&self, node: usize) -> &Cluster {
        self.machines[node].cluster.as_ref().expect("the node is alive")
    }

    pub fn id(&self, node: usize) -> NodeId {
        self.cluster(node).id()
    }

    /// Runs a subcommand of `CLUSTER`, and gives its reply.
    pub fn command(&mut self, node: usize, line: &str) -> Result<String, Refusal> {
        self.sim.trace(format_args!("node {node}: CLUSTER {line}"));
        let (words, mut out) = (line.split(' ').collect::<Vec<_>>(), ReplyBuf::default());
        self.machines[node].is_slow_to_adopt = false;
        self.act(node, |cluster, now| cluster.command(&words, &NoKeys, &mut out, now))?;
        Ok(String::from_utf8_lossy(&out.drain()).into_owned())
    }

    /// Calls a node's machine, and carries out what comes of it.
    pub fn act<T>(&mut self, node: usize, call: impl FnOnce(&mut Cluster, Millis) -> T) -> T {
        let cluster = self.machines[node].cluster.as_mut().expect("the node is alive");
        let result = call(cluster, self.sim.wall_clock(node));
        self.carry_out(node);
        result
    }

    pub fn run_for(&mut self, time: Millis) {
        let end = self.sim.now() + time;
        while let Some((node, event)) = self.sim.next_until(end) {
            self.handle(node, event);
        }
    }

    /// Runs until `is_done`, and gives the time that it took, to about 2%.
    pub fn wait_for(
        &mut self,
        what: &str,
        limit: Millis,
        is_done: impl Fn(&Self) -> bool,
    ) -> Millis {
        let start = self.sim.now();
        while !is_done(self) {
            let waited = self.sim.now() - start;
            if waited >= limit {
                self.alive()
                    .for_each(|cluster| self.sim.trace(format_args!("\n{}", cluster.nodes_conf())));
                panic!("waited in vain for {what}");
            }
            self.run_for((waited / 50).clamp(1, 10));
        }
        self.sim.now() - start
    }

    pub fn alive(&self) -> impl Iterator<Item = &Cluster> {
        self.machines.iter().filter_map(|machine| machine.cluster.as_ref())
    }

    /// Whether every living node is up, and all give each slot to the same master.
    pub fn agrees_on_slots(&self) -> bool {
        let first = self.alive().next().expect("a node is alive").slots();
        self.alive().all(|cluster| cluster.is_up() && cluster.slots() == first)
    }

    /// Gives the server the events of its sockets, and gives back any other.
    fn serve(&mut self, node: usize, event: Event<Wire, Millis>) -> Option<Event<Wire, Millis>> {
        let (sim, machine) = (&mut self.sim, &mut self.machines[node]);
        let Some(server) = &mut machine.server else { return Some(event) };
        match event {
            Event::Connected(socket) if server.driver.owns(socket.id()) => {
                server.driver.note_connected(time(sim))
            }
            Event::Refused(socket) | Event::Closed(socket) if server.driver.owns(socket.id()) => {
                server.driver.note_closed(socket.id(), time(sim))
            }
            Event::Received(socket, Wire::Replication(message)) => {
                // The network has no ports, so it was taken for a link of the bus until it spoke.
                if let Some(link) = machine.links.remove(&socket) {
                    machine.sockets.remove(&link);
                    machine.cluster.as_mut().unwrap().link_lost(link, sim.wall_clock(node));
                    server.driver.note_accepted(socket.id());
                }
                server.receive(sim, node, socket, message);
            }
            other => return Some(other),
        }
        let heard = std::mem::take(&mut server.driver.data.heard_moves);
        self.act(node, |cluster, now| {
            heard.iter().for_each(|moves| cluster.hear_masters_moves(&[b"shard", moves], now))
        });
        None
    }

    fn handle(&mut self, node: usize, event: Event<Wire, Millis>) {
        let Some(event) = self.serve(node, event) else { return };
        let (now, machine) = (self.sim.wall_clock(node), &mut self.machines[node]);
        match event {
            Event::Started(disk) => self.start(node, disk),
            Event::Crashed => {
                let Machine { file, skips_saves, is_volatile, offset, server, .. } =
                    std::mem::take(machine);
                let data_files =
                    server.map(|server| (server.driver.node.memo(), server.driver.data));
                *machine = Machine {
                    file,
                    skips_saves,
                    is_volatile,
                    offset,
                    data_files,
                    ..Machine::default()
                };
            }
            Event::Timer(due) if machine.tick_at == Some(due) => {
                machine.tick_at = None;
                let progress = match &mut machine.server {
                    Some(server) => {
                        server.driver.tick(time(&self.sim));
                        progress(server, &machine.standing, &self.sim)
                    }
                    None => self.replicate(node),
                };
                self.act(node, |cluster, now| {
                    cluster.observe(progress, now);
                    cluster.tick(now);
                });
            }
            Event::Timer(_) => {}
            Event::Accepted { socket, .. } => {
                let link = machine.cluster.as_mut().unwrap().accept(IP, IP, now);
                machine.sockets.insert(link, socket);
                machine.links.insert(socket, link);
            }
            Event::Connected(socket) => {
                let link = machine.links[&socket];
                self.act(node, |cluster, now| cluster.link_opened(link, now));
            }
            Event::Received(socket, message) => {
                let Wire::Bus(message) = message else { unreachable!("the server has had it") };
                let link = machine.links[&socket];
                self.act(node, |cluster, now| cluster.receive(link, &message, now));
            }
            Event::Refused(socket) | Event::Closed(socket) => {
                let link = machine.links.remove(&socket).unwrap();
                machine.sockets.remove(&link);
                self.act(node, |cluster, now| cluster.link_lost(link, now));
            }
        }
    }

    fn start(&mut self, node: usize, disk: Disk) {
        let (now, config) = (self.sim.wall_clock(node), self.config_of(node));
        let machine = &mut self.machines[node];
        let loaded = Cluster::load(machine.file.as_bytes(), config, self.sim.rng().u64(..), now);
        let cluster = machine.cluster.insert(loaded.unwrap());
        let (memo, data) = machine.data_files.take().unzip();
        let data = data.filter(|_| disk != Disk::Empty);
        let seed = self.replication.as_ref().map_or(0, |_| self.sim.rng().u64(..));
        machine.server =
            self.replication.clone().map(|config| Server::new(config, seed, memo, data));
        if machine.is_volatile || machine.server.as_ref().is_some_and(|it| it.lists().is_empty()) {
            machine.offset = 0;
            cluster.start_empty(now);
        } else if let Some(server) = &machine.server {
            cluster.account_for_keys(&server.lists().keys().map(|key| key.0).collect(), now);
        }
        self.carry_out(node);
    }

    /// A master takes one write a tick, and a replica that can reach it has them all.
    fn replicate(&mut self, node: usize) -> Progress {
        let machine = &mut self.machines[node];
        if std::mem::take(&mut machine.must_adopt) {
            machine.standing = machine.cluster.as_ref().unwrap().standing();
            machine.cluster.as_mut().unwrap().take_duty();
        }
        let Standing { master, holds_writes, is_up, .. } = machine.standing;
        machine.offset += u64::from(master.is_none() && is_up && !holds_writes);
        let source = master.and_then(|address| place_of(address.port));
        let source = source.filter(|&source| {
            let is_cut = self.sim.is_cut(node, source) || self.sim.is_cut(source, node);
            let Machine { standing, must_adopt, .. } = &self.machines[source];
            let is_starting = *must_adopt && standing.routes.is_empty();
            self.sim.is_running(source) && !is_cut && standing.master.is_none() && !is_starting
        });
        let offset = self.machines[source.unwrap_or(node)].offset;
        self.machines[node].offset = offset;
        Progress { offset, following: source.and(master), cut_off_for: None, holds_writes }
    }

    fn carry_out(&mut self, node: usize) {
        let (sim, machine) = (&mut self.sim, &mut self.machines[node]);
        let cluster = machine.cluster.as_mut().unwrap();
        let is_overdue = machine.must_adopt && machine.server.is_some();
        let mut overdue = is_overdue.then_some(Action::Adopt);
        while let Some(action) = cluster.poll().or_else(|| overdue.take()) {
            match action {
                Action::Save if machine.skips_saves => machine.saves += 1,
                Action::Save => {
                    machine.file = cluster.nodes_conf();
                    sim.trace(format_args!("node {node} saves {}", Own(&machine.file)));
                }
                Action::Consult => {
                    if let Some(server) = &mut machine.server {
                        cluster.consult(&mut server.driver.node, sim.wall_clock(node));
                    }
                }
                Action::Adopt => match &mut machine.server {
                    Some(server) if !machine.is_slow_to_adopt => {
                        machine.must_adopt = false;
                        machine.standing = adopt(cluster, server, sim);
                        let lost = std::mem::take(&mut machine.to_drop);
                        if machine.standing.master.is_none() {
                            server.drop_keys(&(&lost - cluster.slots().of(cluster.id())));
                        }
                        server.act(sim, node);
                        cluster.observe(
                            progress(server, &machine.standing, sim),
                            sim.wall_clock(node),
                        );
                    }
                    _ => machine.must_adopt = true,
                },
                Action::DropKeys(slots) => {
                    sim.trace(format_args!("node {node} drops the keys of {slots}"));
                    machine.dropped = &machine.dropped | &slots;
                    machine.to_drop = &machine.to_drop | &slots;
                    overdue = Some(Action::Adopt);
                }
                Action::Deliver(_) => machine.delivered += 1,
                Action::Connect(link, address) => {
                    let socket = sim.connect(node, (address.port - FIRST_PORT).into());
                    machine.sockets.insert(link, socket);
                    machine.links.insert(socket, link);
                }
                Action::Send(links, message) => {
                    self.watcher.sent(&message, &machine.file);
                    let is_note = matches!(message.body, Body::InSync(_));
                    let bytes =
                        if is_note && !self.measures_notes { 0 } else { message.encoded_len() };
                    let message = Rc::from(message);
                    links.iter().for_each(|link| {
                        sim.send(machine.sockets[link], Wire::Bus(Rc::clone(&message)), bytes)
                    });
                }
                Action::Close(link) => {
                    let socket = machine.sockets.remove(&link).unwrap();
                    machine.links.remove(&socket);
                    sim.close(socket);
                }
            }
        }
        machine.server.iter_mut().for_each(|server| server.act(sim, node));
        self.watcher.stepped(cluster);
        let due = cluster.tick_at();
        if machine.tick_at.is_none_or(|planned| due < planned) {
            machine.tick_at = Some(due);
            sim.set_timer(node, due.saturating_sub(sim.wall_clock(node)), due);
        }
    }
}

/// What a `nodes.conf` says of its own node.
struct Own<'a>(&'a str);

impl fmt::Display for Own<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_own = |line: &&str| line.contains("myself") || line.contains("currentEpoch");
        self.0.lines().filter(is_own).try_for_each(|line| write!(f, "{line} "))
    }
}

fn adopt(cluster: &mut Cluster, server: &mut Server, sim: &Network) -> Standing {
    let (standing, moves) = (cluster.standing(), cluster.moves_for_replicas());
    cluster.take_duty().carry_out(&mut server.driver.node, time(sim)).unwrap();
    server.driver.node.hold(standing.holds_writes);
    server.driver.node.tick(time(sim));
    if std::mem::replace(&mut server.driver.data.told, moves.clone()) != moves {
        moves.inspect(|words| server.append(words));
    }
    standing
}

fn progress(server: &Server, standing: &Standing, sim: &Network) -> Progress {
    Progress::of(&server.driver.node.standing(Default::default()), standing, time(sim))
}
