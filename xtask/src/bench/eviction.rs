//! The servers as caches of one size: how often reads miss, and how fast new keys displace old ones.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use resp_proto::{Frame, write_command};
use testbed::{Client, Peer, Server};

use super::host::Rig;
use super::load::Load;
use super::requests::Requests;
use super::table::{Table, verdict};
use super::template::Template;
use super::zipf::{ZIPF_EXPONENT, Zipf};
use super::{Options, speed};

const POLICIES: [&str; 2] = ["allkeys-lru", "allkeys-lfu"];
const LIMIT: &str = "16mb";

const TRACE_KEYS: usize = 1_000_000;
const VALUE_BYTES: [usize; 2] = [32, 100];
/// The first half fills the caches, and is not counted.
const TRACE_READS: usize = 4_000_000;
const READS_PER_BATCH: usize = 200;
const MISS_TARGET: f64 = 0.9;

/// Ten times as many keys as fit, so nearly every write is of a new one.
const WRITES: &str = "SET key:{3M} {32B}";
const WRITE_DEPTHS: [(usize, usize); 2] = [(16, 50), (64, 20)];
const WRITE_TARGET: f64 = 2.0;

pub fn measure(rig: &Rig, options: &Options) -> Result<Vec<Table>> {
    let headings = |first| [first].into_iter().chain(rig.names()).chain(["Ratio", "Target"]);
    let mut misses = Table::new(
        &format!(
            "Percent of reads that miss, with maxmemory {LIMIT}. Each GET is of one of {TRACE_KEYS} \
             keys, by Zipf's law\nwith exponent {ZIPF_EXPONENT}, and a miss is followed by a SET. \
             The ratio is to the better peer."
        ),
        headings("Eviction"),
    );
    let mut writes = Table::new(
        &format!("Thousands of SETs of new keys a second, at a maxmemory of {LIMIT}."),
        headings("Eviction"),
    );
    for policy in POLICIES {
        for value_bytes in VALUE_BYTES {
            let name = format!("misses, {policy}, {value_bytes} B");
            if options.filter.selects("eviction", &name) {
                let percents = miss_percents(&start(rig, policy)?, value_bytes)?;
                let ratio = percents[0] / percents[1].min(percents[2]);
                let target = verdict(MISS_TARGET, ratio <= MISS_TARGET);
                misses.push(row(name, &percents, 2, ratio, target));
            }
        }
        for (depth, connections) in WRITE_DEPTHS {
            let name = format!("writes, {policy}, depth {depth}");
            if options.filter.selects("eviction", &name) {
                let attempt = || write_rates(&start(rig, policy)?, depth, connections, options);
                // Now and then Redis answers `OOM` although it has keys to evict.
                let rates = attempt().or_else(|error| match error.downcast_ref::<&str>() {
                    Some(&name) if name == Peer::REDIS.name => attempt(),
                    _ => Err(error),
                })?;
                let ratio = rates[0] / rates[1].max(rates[2]);
                let target = verdict(WRITE_TARGET, ratio >= WRITE_TARGET);
                writes.push(row(name, &rates, 0, ratio, target));
            }
        }
    }
    Ok(vec![misses, writes])
}

fn row(name: String, figures: &[f64], decimals: usize, ratio: f64, target: String) -> Vec<String> {
    eprintln!("{name}: {ratio:.2}");
    let figures = figures.iter().map(|figure| format!("{figure:.decimals$}"));
    [name].into_iter().chain(figures).chain([format!("{ratio:.2}"), target]).collect()
}

fn start(rig: &Rig, policy: &str) -> Result<Vec<Server>> {
    let servers = rig.start()?;
    for server in &servers {
        let command = ["CONFIG", "SET", "maxmemory", LIMIT, "maxmemory-policy", policy];
        let reply = server.connect()?.call(&command)?.frame;
        ensure!(matches!(reply, Frame::Status(_)), "{} replied {reply:?}", server.name);
    }
    Ok(servers)
}

/// Each batch goes to every server before the next, so that their clocks see the same trace.
fn miss_percents(servers: &[Server], value_bytes: usize) -> Result<Vec<f64>> {
    let mut clients = servers.iter().map(Server::connect).collect::<Result<Vec<_>>>()?;
    let (mut trace, value) = (Zipf::new(TRACE_KEYS, ZIPF_EXPONENT), "v".repeat(value_bytes));
    let (mut misses, batches) = (vec![0; servers.len()], TRACE_READS / READS_PER_BATCH);
    for batch in 0..batches {
        let keys: Vec<_> =
            (0..READS_PER_BATCH).map(|_| format!("key:{:010}", trace.draw())).collect();
        for ((client, misses), server) in clients.iter_mut().zip(&mut misses).zip(servers) {
            let missed = read_through(client, &keys, &value).context(server.name)?;
            *misses += if batch < batches / 2 { 0 } else { missed };
        }
    }
    Ok(misses.into_iter().map(|misses| 100.0 * misses as f64 / (TRACE_READS / 2) as f64).collect())
}

/// Reads `keys`, stores those that are missing, and says how many were.
fn read_through(client: &mut Client, keys: &[String], value: &str) -> Result<usize> {
    let (mut gets, mut sets, mut misses) = (Vec::new(), Vec::new(), 0);
    keys.iter().for_each(|key| write_command(&mut gets, &["GET", key]));
    for (key, reply) in keys.iter().zip(client.pipeline(&gets, keys.len())?) {
        match reply {
            Frame::Bulk(_) => continue,
            Frame::Error(_) => bail!("GET replied {reply:?}"),
            _ => write_command(&mut sets, &["SET", key, value]),
        }
        misses += 1;
    }
    for reply in client.pipeline(&sets, misses)? {
        ensure!(matches!(reply, Frame::Status(_)), "SET replied {reply:?}");
    }
    Ok(misses)
}

fn write_rates(
    servers: &[Server],
    depth: usize,
    connections: usize,
    options: &Options,
) -> Result<Vec<f64>> {
    let requests = Requests::each_once(&Template::parse(WRITES)?, depth)?;
    let mut runs = Vec::new();
    for server in servers {
        let mut ring = requests.batches().cycle();
        let mut load = Load::connect(server, connections, false)?;
        load.run(&mut ring.by_ref().take(500_000 / depth), Duration::MAX).context(server.name)?;
        runs.push((load, ring, Vec::new()));
    }
    for _ in 0..options.rounds.get() {
        for ((load, ring, samples), server) in runs.iter_mut().zip(servers) {
            samples.push(load.run(ring, options.seconds).context(server.name)?);
        }
    }
    Ok(runs.into_iter().map(|run| speed::median(run.2).replies_per_second / 1000.0).collect())
}
