//! What it costs to hold replies for a replica, beside not doing so.
//!
//! The load keeps its core busy, so a master, its one replica and a Sentinel all share the other.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use testbed::{Program, Setup, Topology};

use super::Options;
use super::host::Rig;
use super::load::{self, Load, Sample};
use super::requests::Requests;
use super::table::{Table, median, verdict};
use super::template::Template;

const GROUP: &str = "in-sync";
const WRITE: &str = "SET key:{100K} {32B}";
const NODE_LINES: &str = "save ''\nappendonly no\nclient-output-buffer-limit replica 0 0 0";
const LEAST_SHARE: f64 = 0.8;
const LOSS: &str = "longest wait after kill -9 of a replica, s";
const LONGEST_WAIT: f64 = 1.5;

/// A name, connections, and depth.
const ROWS: [(&str, usize, usize); 3] = [
    ("SET depth 16, K/s", 50, 16),
    ("SET depth 64, K/s", 20, 64),
    ("a lone SET, median, µs", 1, 1),
];

pub fn measure(rig: &Rig, options: &Options) -> Result<Vec<Table>> {
    let rounds = options.rounds.get();
    let caption = format!("A master and its replica on one core, median of {rounds} rounds.");
    let headings = ["Acknowledgement", "Ours, in-sync", "Ours, async", "Redis", "Target"];
    let (mut table, programs) = (Table::new(&caption, headings), rig.programs());
    let rows = Vec::from_iter(ROWS.iter().filter(|row| options.filter.selects(GROUP, row.0)));
    if !rows.is_empty() {
        let kinds =
            [(&programs[0], ""), (&programs[0], "replication-ack async"), (&programs[1], "")];
        let start = |&(program, line)| rig.on_server_core(|| start(program, line));
        let groups: Vec<Topology> = kinds.iter().map(start).collect::<Result<_>>()?;
        for &(name, connections, depth) in rows {
            let requests = Requests::scattered(&Template::parse(WRITE)?, depth)?;
            let mut figures = vec![Vec::new(); groups.len()];
            for _ in 0..rounds {
                for (group, figures) in groups.iter().zip(&mut figures) {
                    figures.push(match run(group, &requests, connections, options.seconds)? {
                        Sample { p50, .. } if depth == 1 => p50.as_secs_f64() * 1e6,
                        Sample { replies_per_second, .. } => replies_per_second / 1000.0,
                    });
                }
            }
            eprintln!("{name}: {figures:.0?}");
            ensure!(!groups[0].nodes[0].info("in_sync_replicas")?.is_empty(), "none is in sync");
            let [in_sync, unheld, redis] = [0, 1, 2].map(|index| median(&mut figures[index]));
            let is_met = in_sync >= LEAST_SHARE * unheld && in_sync > redis;
            let target = (depth > 1).then(|| verdict("80% of async, and above Redis", is_met));
            let cells = [in_sync, unheld, redis].map(|figure| format!("{figure:.0}"));
            table.push([name.into()].into_iter().chain(cells).chain([target.unwrap_or_default()]));
        }
    }
    if options.filter.selects(GROUP, LOSS) {
        let wait = |round| rig.on_all_cores(|| lose_replica(&programs[0], round));
        let mut waits: Vec<f64> = (0..rounds).map(wait).collect::<Result<_>>()?;
        let (middle, most) = (median(&mut waits), waits[rounds - 1]);
        let (cell, is_met) = (format!("{middle:.2} (at most {most:.2})"), most <= LONGEST_WAIT);
        table.push([
            LOSS.into(),
            cell,
            String::new(),
            String::new(),
            verdict(LONGEST_WAIT, is_met),
        ]);
    }
    Ok(vec![table])
}

fn start(program: &Program, line: &str) -> Result<Topology> {
    let setup = Setup::new(program);
    let group = Topology::sentinel(&vec![setup.clone().with(NODE_LINES).with(line); 2], &[setup])?;
    load::fill(&group.nodes[..1], WRITE)?;
    Ok(group)
}

fn run(
    group: &Topology,
    requests: &Requests,
    connections: usize,
    time: Duration,
) -> Result<Sample> {
    let master = &group.nodes[0];
    let sample =
        Load::connect(master, connections, false)?.run(&mut requests.batches().cycle(), time);
    // A replica that is left behind would catch up in the next server's turn.
    master.connect()?.pipeline(b"SET end 1\r\nWAIT 1 0\r\n", 2)?;
    sample
}

/// With two replicas and three Sentinels.
fn lose_replica(program: &Program, round: usize) -> Result<f64> {
    let setups = vec![Setup::new(program); 3];
    let mut group = Topology::sentinel(&setups, &setups)?;
    let mut client = group.nodes[0].connect()?;
    // Ticks and polls come every 100 ms, so the moment within that matters.
    thread::sleep(Duration::from_millis(round as u64 * 37 % 100));
    group.nodes[1].kill();
    let started = Instant::now();
    client.run("INCR n")?;
    Ok(started.elapsed().as_secs_f64())
}
