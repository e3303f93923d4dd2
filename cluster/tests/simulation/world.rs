//! Real [`Cluster`] machines on the simulated network, each with a file and a model of replication.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};
use std::rc::Rc;

use cluster::bus::Message;
use cluster::{Action, Cluster, Config, LinkId, Millis, NoKeys, NodeId, Progress, Refusal};
use cluster::{SLOTS, SlotSet, Standing};
use resp_proto::ReplyBuf;
use simulator::{Event, Sim, Socket};

const IP: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
/// Node `n` listens on this port plus `n`.
const FIRST_PORT: u16 = 7000;
const MEET_PERIOD: Millis = 5;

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
    /// Its disk says that it has written, and has not.
    pub skips_saves: bool,
    /// It comes back from a crash without its keys.
    pub is_volatile: bool,
    pub standing: Standing,
    pub offset: u64,
    pub dropped: SlotSet,
    pub delivered: usize,
    must_adopt: bool,
    tick_at: Option<Millis>,
    sockets: BTreeMap<LinkId, Socket>,
    links: BTreeMap<Socket, LinkId>,
}

pub struct World<W> {
    pub sim: Sim<Rc<Message>, Millis>,
    pub machines: Vec<Machine>,
    pub watcher: W,
    node_timeout: Millis,
}

impl<W: Watcher> World<W> {
    /// Nodes that have started, and do not know each other.
    pub fn new(seed: u64, nodes: usize, node_timeout: Millis, watcher: W) -> Self {
        let machines = (0..nodes).map(|_| Machine::default()).collect();
        let mut world = Self { sim: Sim::new(seed, nodes), machines, watcher, node_timeout };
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

    pub fn config_of(&self, node: usize) -> Config {
        Config { node_timeout: self.node_timeout, ..Config::on_port(FIRST_PORT + node as u16) }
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

    fn handle(&mut self, node: usize, event: Event<Rc<Message>, Millis>) {
        let (now, machine) = (self.sim.wall_clock(node), &mut self.machines[node]);
        match event {
            Event::Started(_) => self.start(node),
            Event::Crashed => {
                let Machine { file, skips_saves, is_volatile, offset, .. } =
                    std::mem::take(machine);
                *machine = Machine { file, skips_saves, is_volatile, offset, ..Machine::default() };
            }
            Event::Timer(due) if machine.tick_at == Some(due) => {
                machine.tick_at = None;
                let progress = self.replicate(node);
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

    fn start(&mut self, node: usize) {
        let (now, config) = (self.sim.wall_clock(node), self.config_of(node));
        let machine = &mut self.machines[node];
        let loaded = Cluster::load(machine.file.as_bytes(), config, self.sim.rng().u64(..), now);
        let cluster = machine.cluster.insert(loaded.unwrap());
        if machine.is_volatile {
            machine.offset = 0;
            cluster.start_empty(now);
        }
        self.carry_out(node);
    }

    /// A master takes one write a tick, and a replica that can reach it has them all.
    fn replicate(&mut self, node: usize) -> Progress {
        let machine = &mut self.machines[node];
        if std::mem::take(&mut machine.must_adopt) {
            machine.standing = machine.cluster.as_ref().unwrap().standing();
        }
        let Standing { master, holds_writes, is_up, .. } = machine.standing;
        machine.offset += u64::from(master.is_none() && is_up && !holds_writes);
        let source =
            master.and_then(|address| address.port.checked_sub(FIRST_PORT)).map(usize::from);
        let source = source.filter(|&source| {
            let is_cut = self.sim.is_cut(node, source) || self.sim.is_cut(source, node);
            let Machine { standing, must_adopt, .. } = &self.machines[source];
            let is_starting = *must_adopt && standing.routes.is_empty();
            self.sim.is_running(source) && !is_cut && standing.master.is_none() && !is_starting
        });
        let offset = self.machines[source.unwrap_or(node)].offset;
        self.machines[node].offset = offset;
        Progress { offset, following: source.and(master), holds_writes }
    }

    fn carry_out(&mut self, node: usize) {
        let (sim, machine) = (&mut self.sim, &mut self.machines[node]);
        let cluster = machine.cluster.as_mut().unwrap();
        while let Some(action) = cluster.poll() {
            match action {
                Action::Save if machine.skips_saves => {}
                Action::Save => machine.file = cluster.nodes_conf(),
                Action::Adopt => machine.must_adopt = true,
                Action::DropKeys(slots) => machine.dropped = &machine.dropped | &slots,
                Action::Deliver(_) => machine.delivered += 1,
                Action::Connect(link, address) => {
                    let socket = sim.connect(node, (address.port - FIRST_PORT).into());
                    machine.sockets.insert(link, socket);
                    machine.links.insert(socket, link);
                }
                Action::Send(links, message) => {
                    self.watcher.sent(&message, &machine.file);
                    let (bytes, message) = (message.encoded_len(), Rc::from(message));
                    links.iter().for_each(|link| {
                        sim.send(machine.sockets[link], Rc::clone(&message), bytes)
                    });
                }
                Action::Close(link) => {
                    let socket = machine.sockets.remove(&link).unwrap();
                    machine.links.remove(&socket);
                    sim.close(socket);
                }
            }
        }
        self.watcher.stepped(cluster);
        let due = cluster.tick_at();
        if machine.tick_at.is_none_or(|planned| due < planned) {
            machine.tick_at = Some(due);
            sim.set_timer(node, due.saturating_sub(sim.wall_clock(node)), due);
        }
    }
}
