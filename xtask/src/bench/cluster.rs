//! What cluster mode costs: our server with all 16,384 slots, beside the same server standing alone.

use std::thread;

use anyhow::Result;
use testbed::{Server, Setup, eventually};

use super::host::{self, Rig};
use super::load::{self, Load};
use super::memory::SETTLE_TIME;
use super::requests::Requests;
use super::table::{Table, geometric_mean, median, verdict};
use super::template::Template;
use super::{Options, speed};

const GROUP: &str = "cluster mode";
const FILL: &str = "SET key:{1M} {32B}";
const WORKLOADS: &[(&str, &str)] = &[("GET", "GET key:{1M}"), ("SET", FILL)];
const DEPTHS: &[usize] = &[1, 16, 64];
const FOOTPRINTS: &[(&str, &str)] = &[
    ("1M keys, 32 B values", FILL),
    ("1M keys, 100 B values, TTL", "SET key:{1M} {100B} EX 86400"),
];
const LOWEST_SPEED: f64 = 0.9;
const HIGHEST_MEMORY: f64 = 1.1;

pub fn measure(rig: &Rig, options: &Options) -> Result<Vec<Table>> {
    Ok(vec![rates(rig, options)?, footprints(rig, options)?])
}

fn rates(rig: &Rig, options: &Options) -> Result<Table> {
    let caption = "Thousands of commands a second on 1M keys. The ratio is the median of those of \
                   the rounds, and their mean is geometric.";
    let mut table = Table::new(caption, ["Workload", "Standalone", "Cluster", "Ratio", "Target"]);
    let rows = WORKLOADS.iter().flat_map(|&(name, template)| {
        DEPTHS.iter().map(move |&depth| (format!("{name} depth {depth}"), template, depth))
    });
    let rows: Vec<_> = rows.filter(|(name, ..)| options.filter.selects(GROUP, name)).collect();
    if rows.is_empty() {
        return Ok(table);
    }
    let (servers, mut all_ratios) = (start(rig)?, Vec::new());
    load::fill(&servers, FILL)?;
    for (name, template, depth) in rows {
        let requests = Requests::scattered(&Template::parse(template)?, depth)?;
        let samples = speed::in_turns(&servers, options, |server| {
            let mut load = Load::connect(server, speed::connections(depth), true)?;
            speed::time(&mut load, &requests, options.seconds)
        })?;
        let pairs = samples[0].iter().zip(&samples[1]);
        let mut ratios: Vec<_> =
            pairs.map(|(alone, node)| node.replies_per_second / alone.replies_per_second).collect();
        let ratio = median(&mut ratios);
        let rates = samples.into_iter().map(|all| speed::median(all).replies_per_second / 1000.0);
        let cells = [name].into_iter().chain(rates.map(|rate| format!("{rate:.0}")));
        let target = verdict(LOWEST_SPEED, ratio >= LOWEST_SPEED);
        table.push(cells.chain([format!("{ratio:.2}"), target]));
        all_ratios.push(ratio);
    }
    let mean = geometric_mean(&all_ratios);
    let target = verdict(LOWEST_SPEED, mean >= LOWEST_SPEED);
    table.push(["Mean".into(), String::new(), String::new(), format!("{mean:.2}"), target]);
    Ok(table)
}

fn footprints(rig: &Rig, options: &Options) -> Result<Table> {
    let caption = "The resident megabytes of the whole process.";
    let mut table = Table::new(caption, ["Memory", "Standalone", "Cluster", "Ratio", "Target"]);
    for &(name, template) in FOOTPRINTS.iter().filter(|row| options.filter.selects(GROUP, row.0)) {
        let servers = start(rig)?;
        let row = |name: &str, goal: Option<f64>| -> Result<_> {
            let [alone, node] = [0, 1].map(|at| host::resident_bytes(&servers[at]));
            let (alone, node) = (alone? / 1e6, node? / 1e6);
            let target = goal.map(|goal| verdict(goal, node / alone <= goal)).unwrap_or_default();
            let ratio = format!("{:.2}", node / alone);
            Ok([name.into(), format!("{alone:.1}"), format!("{node:.1}"), ratio, target])
        };
        if table.is_empty() {
            table.push(row("no keys", None)?);
        }
        load::fill(&servers, template)?;
        thread::sleep(SETTLE_TIME);
        table.push(row(name, Some(HIGHEST_MEMORY))?);
    }
    Ok(table)
}

/// A standalone server, and a cluster of one node.
fn start(rig: &Rig) -> Result<[Server; 2]> {
    let setup = Setup::new(&rig.programs()[0]).with("save ''\nappendonly no");
    let servers =
        rig.on_server_core(|| Ok([Server::node(&setup)?, Server::cluster_node(&setup)?]))?;
    servers[1].run("CLUSTER ADDSLOTSRANGE 0 16383")?;
    eventually("the cluster to be up", || servers[1].run("EXISTS key"))?;
    Ok(servers)
}
