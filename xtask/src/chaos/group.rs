//! The servers under test, each on its own host: how they are harmed, mended and judged whole.

use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, bail, ensure};
use testbed::{ClusterNode, Host, MASTER_NAME, PATIENCE, Program, Server, Setup, Topology, reply};

use super::client::TIMEOUTS;
use super::route::{Directory, Tag};
use super::schedule::{Cut, Fault, Loss, Round, SENTINELS, Seat};
use super::shards::{self, SHARDS};
use super::timeline::Timeline;
use super::{Shape, network};

/// Gives Redis its best chance.
const NODE_LINES: &str = "appendonly yes";
const TAGS: usize = 6;
const POLL_PERIOD: Duration = Duration::from_millis(250);
/// Ample for a linked replica to be recorded as in sync, and for that to reach every arbiter.
const SETTLING_TIME: Duration = Duration::from_secs(3);

/// Hosts are numbered in one row: nodes, Sentinels, clients.
pub struct Group {
    shape: Shape,
    topology: Topology,
    hosts: Vec<Host>,
    pub directory: Directory,
}

/// Starting and ending.
impl Group {
    pub fn start(shape: Shape, program: &Program, lines: &[String]) -> Result<Self> {
        let (shards, ranks) = shape.size();
        let nodes = shards * ranks;
        let servers = nodes + if shape == Shape::Sentinel { SENTINELS } else { 0 };
        let hosts = network::create_hosts(servers + TIMEOUTS.len())?;
        let place =
            |setup: Setup, on: &[Host]| Vec::from_iter(on.iter().map(|it| setup.clone().on(it)));
        let setups =
            place(Setup::new(program).with(NODE_LINES).with(lines.join("\n")), &hosts[..nodes]);
        let topology = match shape {
            Shape::Sentinel => {
                Topology::sentinel(&setups, &place(Setup::new(program), &hosts[nodes..servers]))
            }
            Shape::Cluster => Topology::cluster(&setups, shards),
        }?;
        let [nodes, sentinels] = [&topology.nodes, &topology.sentinels]
            .map(|servers| servers.iter().map(Server::address).collect());
        let group = Self { shape, topology, hosts, directory: Directory { nodes, sentinels } };
        for (index, server) in group.servers().enumerate() {
            println!("{} is at {}", group.name(index), server.address());
        }
        Ok(group)
    }

    /// In a cluster, each shard starts with as many.
    pub fn choose_tags(&self) -> Result<Vec<Tag>> {
        let mut tags = Vec::new();
        for name in (0..).map(|number| format!("t{number}")) {
            let index = tags.len();
            if index == TAGS {
                break;
            } else if self.shape == Shape::Sentinel {
                tags.push(Tag { index, name, slot: 0 });
            } else if self.topology.owner_of(&name)? == index % SHARDS {
                let slot = self.topology.nodes[0].text(&format!("CLUSTER KEYSLOT {name}"))?;
                tags.push(Tag { index, name, slot: slot.parse()? });
            }
        }
        Ok(tags)
    }

    pub fn client_hosts(&self) -> &[Host] {
        &self.hosts[self.servers().count()..]
    }

    /// Each server's log, and what it now says of itself.
    pub fn save_logs(&self, folder: &Path) -> Result<()> {
        for (index, server) in self.servers().enumerate() {
            let path = folder.join(self.name(index));
            fs::write(path.with_extension("log"), server.log())?;
            let mut state = fs::read_to_string(server.config_file()).unwrap_or_default();
            if server.is_running() {
                let questions = ["INFO", "CLUSTER NODES", "SENTINEL MASTERS"];
                state.extend(questions.iter().flat_map(|it| server.text(it)).map(|it| it + "\n"));
            }
            fs::write(path.with_extension("state"), state)?;
        }
        Ok(())
    }

    fn servers(&self) -> impl Iterator<Item = &Server> {
        self.topology.nodes.iter().chain(&self.topology.sentinels)
    }

    fn server(&mut self, index: usize) -> &mut Server {
        let mut servers = self.topology.nodes.iter_mut().chain(&mut self.topology.sentinels);
        servers.nth(index).expect("only servers are killed or paused")
    }

    fn name(&self, index: usize) -> String {
        let (nodes, servers) = (self.topology.nodes.len(), self.servers().count());
        match index {
            _ if index < nodes => format!("node{index}"),
            _ if index < servers => format!("sentinel{}", index - nodes),
            _ => format!("clients{}", index - servers),
        }
    }
}

/// Faults.
impl Group {
    /// Brings on a round's faults, and mends them.
    pub fn suffer(&mut self, round: &Round, timeline: &Timeline) -> Result<()> {
        thread::sleep(round.calm);
        self.ensure_no_crash()?;
        if let [(Fault::Wipe(seat, loss), wait)] = round.faults[..] {
            return self.lose_disk(seat, loss, wait, timeline);
        }
        let seating = self.seating();
        let (mut killed, mut paused, since) = (Vec::new(), Vec::new(), timeline.now());
        let mut blockade = network::Blockade::default();
        for (fault, wait) in &round.faults {
            match fault {
                Fault::Kill(seats) => {
                    timeline.note(format!("kill {}", self.describe(seats, &seating)));
                    for seat in seats {
                        let index = self.occupant(*seat, &seating);
                        self.server(index).kill();
                        killed.push(index);
                    }
                }
                Fault::Pause(seat) => {
                    let index = self.occupant(*seat, &seating);
                    if self.server(index).is_running() {
                        timeline.note(format!("pause {}", self.describe(&[*seat], &seating)));
                        self.server(index).pause()?;
                        paused.push(index);
                    }
                }
                Fault::Partition(near, far, cut) => {
                    let [from, to] = [near, far].map(|side| self.describe(side, &seating));
                    timeline.note(match cut {
                        Cut::Everything => format!("part {from} | {to}"),
                        Cut::Packets => format!("drop packets from {from} to {to}"),
                        Cut::Calls => format!("drop calls from {from} to {to}"),
                    });
                    let ip = |seat: &Seat| self.hosts[self.occupant(*seat, &seating)].ip;
                    let pairs = near.iter().flat_map(|a| far.iter().map(move |b| (ip(a), ip(b))));
                    let mut ways = Vec::from_iter(pairs);
                    if *cut == Cut::Everything {
                        ways.extend(ways.clone().into_iter().map(|(from, to)| (to, from)));
                    }
                    blockade.add(&ways, *cut == Cut::Calls)?;
                }
                Fault::Wipe(..) => unreachable!("a lost disk has a round to itself"),
            }
            thread::sleep(*wait);
            self.ensure_no_crash()?;
        }
        // Servers come back first, so some do so into a partition.
        timeline.note("mend");
        for index in paused.into_iter().filter(|index| !killed.contains(index)) {
            self.server(index).resume()?;
        }
        for index in killed {
            if !self.server(index).is_running() {
                self.server(index).restart()?;
            }
        }
        blockade.lift().map(|()| timeline.note_mended(since))
    }

    /// The group is whole before and after, so that every write and vote has another copy.
    fn lose_disk(
        &mut self,
        seat: Seat,
        loss: Loss,
        wait: Duration,
        timeline: &Timeline,
    ) -> Result<()> {
        self.await_whole()?;
        thread::sleep(SETTLING_TIME);
        self.await_whole()?;
        let seating = self.seating();
        let index = self.occupant(seat, &seating);
        let (victim, since) = (self.describe(&[seat], &seating), timeline.now());
        timeline.note(match loss {
            Loss::Everything => format!("kill {victim} and wipe its disk"),
            Loss::Dir => {
                format!("kill {victim}, empty its dir, and part it from the other servers")
            }
        });
        self.server(index).kill();
        let mut blockade = network::Blockade::default();
        if loss == Loss::Dir {
            let ip = self.hosts[index].ip;
            let others = self.hosts[..self.servers().count()].iter().filter(|it| it.ip != ip);
            blockade
                .add(&Vec::from_iter(others.flat_map(|it| [(ip, it.ip), (it.ip, ip)])), false)?;
            self.server(index).restart_without_data()?;
        }
        thread::sleep(wait);
        timeline.note("mend");
        match loss {
            Loss::Everything => self.server(index).restart_empty(),
            Loss::Dir => blockade.lift(),
        }?;
        timeline.note_mended(since);
        if let (Shape::Cluster, Seat::Node { shard, .. }) = (self.shape, seat) {
            poll("the empty node could not rejoin", || self.rejoin(index, shard))?;
        }
        self.await_whole()
    }

    /// A cluster node without its disk is a stranger, whom an operator has to bring in.
    fn rejoin(&self, index: usize, shard: usize) -> Result<()> {
        let nodes = &self.topology.nodes;
        let master = shards::masters(&self.directory.nodes)[shard].take().context("no master")?;
        let mut newcomer = nodes[index].connect()?;
        let known = ClusterNode::list(&mut newcomer)?;
        for other in nodes.iter().filter(|it| known.iter().all(|known| known.port != it.port())) {
            let (address, bus_port) = (other.address(), other.bus_port().context("no bus")?);
            newcomer.run(&format!(
                "CLUSTER MEET {} {} {bus_port}",
                address.ip(),
                address.port()
            ))?;
        }
        newcomer.run(&format!("CLUSTER REPLICATE {}", master.myself.id))?;
        let ids = nodes.iter().map(|it| it.text("CLUSTER MYID")).collect::<Result<Vec<_>>>()?;
        for node in nodes {
            let mut client = node.connect()?;
            for gone in ClusterNode::list(&mut client)?.iter().filter(|it| !ids.contains(&it.id)) {
                ensure!(!gone.has_flag("handshake"), "a handshake is not over");
                ensure!(gone.slots.is_empty(), "{} has not heard of the failover", node.address());
                client.run(&format!("CLUSTER FORGET {}", gone.id))?;
            }
        }
        Ok(())
    }

    /// The nodes by rank and then by shard. Amid a failover there may be no right answer, and a
    /// place that no node fits goes to one that is left over.
    fn seating(&self) -> Vec<usize> {
        let (shards, ranks) = self.shape.size();
        let mut seating = self.masters();
        let mut others =
            Vec::from_iter((0..shards * ranks).filter(|it| !seating.contains(&Some(*it))));
        for place in shards..shards * ranks {
            let master = seating[place % shards];
            let copies = |node: &usize| self.topology.master_of(*node).is_ok_and(|it| it == master);
            seating.push(others.iter().position(copies).map(|at| others.remove(at)));
        }
        seating.into_iter().filter_map(|node| node.or_else(|| others.pop())).collect()
    }

    fn masters(&self) -> Vec<Option<usize>> {
        if self.shape == Shape::Cluster {
            return shards::masters(&self.directory.nodes).map(|it| Some(it?.index)).into();
        }
        let opinion = |sentinel: &Server| {
            let fields =
                reply::fields(&sentinel.run(&format!("SENTINEL MASTER {MASTER_NAME}")).ok()?);
            let node = self.topology.node_on(fields.get("port")?.parse().ok()?).ok()?;
            Some((fields.get("config-epoch")?.parse::<u64>().ok()?, node))
        };
        vec![self.topology.sentinels.iter().filter_map(opinion).max().map(|(_, node)| node)]
    }

    fn occupant(&self, seat: Seat, seating: &[usize]) -> usize {
        let nodes = self.topology.nodes.len();
        match seat {
            Seat::Node { shard, rank } => seating[shard + rank * self.shape.size().0],
            Seat::Sentinel(number) => nodes + number,
            Seat::Clients(number) => self.servers().count() + number,
        }
    }

    fn describe(&self, seats: &[Seat], seating: &[usize]) -> String {
        let describe = |seat: &Seat| {
            let role = if matches!(seat, Seat::Node { rank: 0, .. }) { "(master)" } else { "" };
            self.name(self.occupant(*seat, seating)) + role
        };
        seats.iter().map(describe).collect::<Vec<_>>().join(" ")
    }
}

/// Health.
impl Group {
    /// Waits until each shard has one master, which its replicas copy and the arbiters name.
    pub fn await_whole(&mut self) -> Result<()> {
        let outcome = poll("the group did not come back by itself", || self.ensure_whole());
        self.ensure_no_crash().and(outcome)?;
        match self.shape {
            Shape::Sentinel => self.topology.await_sentinels(),
            Shape::Cluster => Ok(()),
        }
    }

    /// Once writes and moves have stopped.
    pub fn await_equal_data(&self) -> Result<()> {
        if self.shape == Shape::Cluster {
            self.topology.await_agreement()?;
        }
        self.topology.await_equal_data()
    }

    fn ensure_whole(&self) -> Result<()> {
        let seating = self.seating();
        for (place, &index) in seating.iter().enumerate() {
            let (node, master) =
                (&self.topology.nodes[index], seating[place % self.shape.size().0]);
            let copied = self.topology.master_of(index)?;
            ensure!(
                copied == (index != master).then_some(master),
                "node{index} copies {copied:?}, and its shard's master is node{master}"
            );
            if index != master {
                ensure!(node.info("master_link_status")? == "up", "node{index} has no link");
            }
            if self.shape == Shape::Cluster {
                let info = node.text("CLUSTER INFO")?;
                ensure!(info.contains("cluster_state:ok"), "node{index} finds the cluster down");
                let known = ClusterNode::list(&mut node.connect()?)?;
                let is_well = |it: &&ClusterNode| {
                    it.flags.iter().all(|flag| ["myself", "master", "slave"].contains(&&flag[..]))
                };
                let well = known.iter().filter(is_well).count();
                ensure!(well == self.topology.nodes.len(), "node{index} sees {known:?}");
            }
        }
        if self.shape == Shape::Sentinel {
            ensure!(self.topology.master_by_sentinels()? == seating[0], "a failover is under way");
        }
        Ok(())
    }

    fn ensure_no_crash(&mut self) -> Result<()> {
        for index in 0..self.servers().count() {
            let server = self.server(index);
            if server.is_running() && server.has_ended() {
                bail!("{} has crashed", self.name(index));
            }
        }
        Ok(())
    }
}

/// Like [`testbed::eventually`], but seldom, since each attempt questions every server.
fn poll(failure: &'static str, mut attempt: impl FnMut() -> Result<()>) -> Result<()> {
    let started = Instant::now();
    loop {
        match attempt() {
            Err(_) if started.elapsed() < PATIENCE => thread::sleep(POLL_PERIOD),
            outcome => return outcome.context(failure),
        }
    }
}
