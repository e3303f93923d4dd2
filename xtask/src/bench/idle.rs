//! What a server with its default settings uses while no client sends anything.

use std::time::{Duration, Instant};
use std::{slice, thread};

use anyhow::Result;
use testbed::{Client, Program, Server, Setup, Topology};

use super::host::{self, Rig};
use super::table::{Table, verdict};
use super::{Options, load};

const SETTLE_TIME: Duration = Duration::from_secs(5);
const IDLE_TIME: Duration = Duration::from_secs(15);
const HIGHEST_PERCENT: f64 = 1.0;
const HIGHEST_EMPTY_MB: f64 = 15.0;

/// The server to measure, and what must last as long.
type Scene = (Server, Vec<Server>, Vec<Client>);
/// A name, and how it comes about.
type Case = (&'static str, fn(&Setup) -> Result<Scene>);

/// The only case with a target for memory.
const EMPTY: &str = "empty";
const CASES: &[Case] = &[
    (EMPTY, |setup| Ok((Server::node(setup)?, Vec::new(), Vec::new()))),
    ("1M keys, half with deadlines", with_keys),
    ("1,000 connections", with_connections),
    ("a replica", |setup| Ok(last_of(Topology::replicas(&vec![setup.clone(); 2])?))),
    ("one of three Sentinels", |setup| {
        Ok(last_of(Topology::sentinel(&vec![setup.clone(); 2], &vec![setup.clone(); 3])?))
    }),
    ("one of three masters", |setup| {
        Ok(last_of(Topology::cluster(&vec![setup.clone().with(USUAL_TIMEOUT); 3], 3)?))
    }),
];
/// The testbed's own is shorter, which makes for more pings.
const USUAL_TIMEOUT: &str = "cluster-node-timeout 15000";

pub fn measure(rig: &Rig, options: &Options) -> Result<Vec<Table>> {
    let caption = "The share of a core over 15 seconds, and the resident megabytes after them.";
    let mut table = Table::new(caption, ["Idle"].into_iter().chain(rig.names()).chain(["Target"]));
    for &(name, start) in CASES.iter().filter(|it| options.filter.selects("idle", it.0)) {
        let start = |program: &Program| rig.on_all_cores(|| start(&Setup::new(program)));
        let scenes = rig.programs().iter().map(start).collect::<Result<Vec<_>>>()?;
        thread::sleep(SETTLE_TIME);
        let before = scenes.iter().map(|it| host::cpu_time(&it.0)).collect::<Result<Vec<_>>>()?;
        let started = Instant::now();
        thread::sleep(IDLE_TIME);
        let usage = scenes.iter().zip(before).map(|((server, ..), before)| {
            let share = (host::cpu_time(server)? - before).div_duration_f64(started.elapsed());
            Ok((share * 100.0, host::resident_bytes(server)? / 1e6))
        });
        let usage = usage.collect::<Result<Vec<_>>>()?;
        let ((percent, mb), is_empty) = (usage[0], name == EMPTY);
        let target = match is_empty {
            true => format!("{HIGHEST_PERCENT}%, {HIGHEST_EMPTY_MB} MB"),
            false => format!("{HIGHEST_PERCENT}%"),
        };
        let is_met = percent < HIGHEST_PERCENT && (!is_empty || mb < HIGHEST_EMPTY_MB);
        let cells = usage.iter().map(|(percent, mb)| format!("{percent:.2}%, {mb:.1} MB"));
        table.push([name.into()].into_iter().chain(cells).chain([verdict(target, is_met)]));
    }
    Ok(vec![table])
}

fn with_keys(setup: &Setup) -> Result<Scene> {
    let server = Server::node(setup)?;
    load::fill(slice::from_ref(&server), "SET a:{500K} {32B}; SET b:{@1} {32B} EX 86400")?;
    // Otherwise a `save` rule would fall due.
    server.await_rewrite()?;
    server.run("SAVE")?;
    Ok((server, Vec::new(), Vec::new()))
}

fn with_connections(setup: &Setup) -> Result<Scene> {
    let server = Server::node(setup)?;
    let mut clients = (0..1000).map(|_| server.connect()).collect::<Result<Vec<_>>>()?;
    clients.iter_mut().try_for_each(|client| client.run("PING").map(drop))?;
    Ok((server, Vec::new(), clients))
}

fn last_of(Topology { mut nodes, sentinels }: Topology) -> Scene {
    nodes.extend(sentinels);
    (nodes.remove(nodes.len() - 1), nodes, Vec::new())
}
