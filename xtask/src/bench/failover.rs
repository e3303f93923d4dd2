//! The time from `kill -9` of a master until a client that follows the failover has a write accepted.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use testbed::{Client, MASTER_NAME, PATIENCE, Program, Server, Setup, Topology};

use super::Options;
use super::host::Rig;
use super::table::{Table, verdict};

/// Both `down-after-milliseconds` and `cluster-node-timeout`.
const TIMEOUT: Duration = Duration::from_secs(2);
/// What a failover may take beyond that.
const ALLOWANCE: Duration = Duration::from_millis(200);
/// Servers ping each other about this often, so the moment of the kill within it matters.
const PING_PERIOD: Duration = Duration::from_secs(1);
const RETRY_PERIOD: Duration = Duration::from_millis(2);
/// Its slot is the first master's.
const WRITE: &str = "INCR bar";

struct Case {
    name: &'static str,
    start: fn(Setup) -> Result<Topology>,
    /// Tries once to write, now that the first node is dead.
    write: fn(&Topology, &mut Connections) -> Result<()>,
}

const CASES: [Case; 2] = [
    Case {
        name: "Sentinel: 1 master, 2 replicas, 3 Sentinels",
        start: start_sentinels,
        write: write_where_a_sentinel_says,
    },
    Case {
        name: "Cluster: 3 masters, 3 replicas",
        start: start_cluster,
        write: write_to_the_replica,
    },
];

pub fn measure(rig: &Rig, options: &Options) -> Result<Vec<Table>> {
    let mut table = Table::new(
        &format!(
            "Seconds from kill -9 of a master to the first accepted write, with a timeout of \
             {TIMEOUT:?}: the median, and the range."
        ),
        ["Failover"].into_iter().chain(rig.names()).chain(["Target"]),
    );
    let rounds = options.rounds.get();
    for case in CASES.iter().filter(|case| options.filter.selects("failover", case.name)) {
        eprintln!("{}", case.name);
        let mut times = vec![Vec::new(); rig.programs().len()];
        for round in 0..rounds {
            let phase = PING_PERIOD.mul_f64(round as f64 / rounds as f64);
            for (program, times) in rig.programs().iter().zip(&mut times) {
                let time = rig.on_all_cores(|| time_failover(case, program, phase));
                times.push(time.with_context(|| format!("{} did not fail over", program.name))?);
            }
        }
        times.iter_mut().for_each(|times| times.sort());
        let cells = times.iter().map(|times| {
            let [median, least, most] =
                [rounds / 2, 0, rounds - 1].map(|at| times[at].as_secs_f64());
            format!("{median:.2} ({least:.2} to {most:.2})")
        });
        let target = TIMEOUT + ALLOWANCE;
        let target =
            verdict(format!("{:.2}", target.as_secs_f64()), times[0][rounds / 2] <= target);
        table.push([case.name.into()].into_iter().chain(cells).chain([target]));
    }
    Ok(vec![table])
}

fn time_failover(case: &Case, program: &Program, phase: Duration) -> Result<Duration> {
    let mut topology = (case.start)(Setup::new(program))?;
    topology.nodes[0].run(WRITE)?;
    topology.await_equal_data()?;
    let connect = |servers: &[Server]| servers.iter().map(Server::connect).collect::<Result<_>>();
    let mut connections =
        Connections { nodes: connect(&topology.nodes)?, sentinels: connect(&topology.sentinels)? };
    thread::sleep(phase);
    let killed = Instant::now();
    topology.nodes[0].kill();
    loop {
        match (case.write)(&topology, &mut connections) {
            Err(_) if killed.elapsed() < PATIENCE => thread::sleep(RETRY_PERIOD),
            outcome => return outcome.map(|()| killed.elapsed()),
        }
    }
}

/// Kept open between tries, which would otherwise use up the machine's ports.
struct Connections {
    nodes: Vec<Client>,
    sentinels: Vec<Client>,
}

impl Connections {
    fn write_to(&mut self, topology: &Topology, node: usize) -> Result<()> {
        // A promotion closes the connections of a node's clients.
        let reply = self.nodes[node].call(&["PING"]);
        if reply.is_err() {
            self.nodes[node] = topology.nodes[node].connect()?;
        }
        self.nodes[node].run(WRITE).map(drop)
    }
}

fn start_sentinels(setup: Setup) -> Result<Topology> {
    let line = format!("sentinel down-after-milliseconds {MASTER_NAME} {}", TIMEOUT.as_millis());
    Topology::sentinel(&vec![setup.clone(); 3], &vec![setup.with(line); 3])
}

fn write_where_a_sentinel_says(topology: &Topology, connections: &mut Connections) -> Result<()> {
    let question = format!("SENTINEL GET-MASTER-ADDR-BY-NAME {MASTER_NAME}");
    for sentinel in &mut connections.sentinels {
        let address = sentinel.text(&question)?;
        let master = topology.node_on(address.rsplit(' ').next().unwrap_or_default().parse()?)?;
        if master != 0 {
            return connections.write_to(topology, master);
        }
    }
    anyhow::bail!("every Sentinel still names the dead master")
}

fn start_cluster(setup: Setup) -> Result<Topology> {
    Topology::cluster(
        &vec![setup.with(format!("cluster-node-timeout {}", TIMEOUT.as_millis())); 6],
        3,
    )
}

fn write_to_the_replica(topology: &Topology, connections: &mut Connections) -> Result<()> {
    connections.write_to(topology, 3)
}
