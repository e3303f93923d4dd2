//! Rates and latencies. The servers take turns within every round, so that a slow spell of the
//! machine falls on all of them.

use std::time::Duration;

use anyhow::{Context, Result};
use testbed::{Authority, Program, Server, Setup};

use super::Options;
use super::audience::Audience;
use super::host::Rig;
use super::load::{self, Load, Sample};
use super::ratios::{self, Score};
use super::requests::Requests;
use super::table::Table;
use super::template::Template;
use super::workloads::{Dataset, Start, WORKLOADS, Workload};

/// One workload at one depth.
struct Row {
    workload: &'static Workload,
    depth: usize,
    /// Each server's round of median rate, ours first.
    medians: Vec<Sample>,
}

pub fn measure(rig: &Rig, options: &Options) -> Result<Vec<Table>> {
    let mut rows = Vec::new();
    for workload in WORKLOADS.iter().copied().flatten() {
        let depths = workload.group.depths.iter();
        rows.extend(depths.map(|&depth| Row { workload, depth, medians: Vec::new() }));
    }
    rows.retain(|row| {
        ["rates", row.workload.group.name].iter().any(|it| options.filter.selects(it, &row.name()))
    });

    // Rows that share a dataset run one after another, on the same servers.
    let mut order: Vec<&mut Row> = rows.iter_mut().collect();
    order.sort_by_key(|row| (row.workload.once, row.workload.start, row.workload.dataset));
    let mut stage = Stage { rig, dataset: None, servers: Vec::new() };
    for row in order {
        row.medians = row.run(&mut stage, options).with_context(|| row.name())?;
        eprintln!("{}: {}", row.name(), ratios::shown(row.ratio()));
    }
    let scores = Vec::from_iter(rows.iter().filter_map(Row::score));
    if let Some(chart) = &options.chart {
        super::chart::draw(chart, &ratios::bars(&scores))?;
    }
    Ok(vec![rates(rig, &rows, options), ratios::targets(&scores)])
}

/// The running servers, with the dataset that they are known to hold and whether ours is alone.
struct Stage<'a> {
    rig: &'a Rig,
    dataset: Option<(Dataset, bool, Start)>,
    servers: Vec<Server>,
}

impl Stage<'_> {
    fn prepare(&mut self, workload: &Workload) -> Result<&[Server]> {
        let wanted = (workload.dataset, workload.alone, workload.start);
        if self.dataset != Some(wanted) {
            self.servers.clear();
            self.servers = self.start(workload)?;
            for template in workload.dataset {
                load::fill(&self.servers, template)?;
            }
        }
        self.dataset = (!workload.once).then_some(wanted);
        Ok(&self.servers)
    }

    fn start(&self, workload: &Workload) -> Result<Vec<Server>> {
        let each = |start: fn(&Program) -> Result<Server>| {
            move || self.rig.programs().iter().map(start).collect()
        };
        match workload.start {
            Start::Bare => self.rig.start_some(workload.alone),
            Start::Tls => self.rig.on_server_core(each(|it| {
                let identity = Authority::new("authority")?.issue("server")?;
                Server::node(&Setup::new(it).with("save \"\"\nappendonly no").with_tls(&identity))
            })),
            Start::Defaults => self.rig.on_server_core(each(|it| Server::node(&Setup::new(it)))),
            Start::TwoThreads => self.rig.on_all_cores(each(|it| {
                let args: &[&str] = if it.is_peer() { &[] } else { &["--threads", "2"] };
                Server::start_in(tempfile::tempdir()?, it, args)
            })),
        }
    }
}

impl Row {
    fn name(&self) -> String {
        format!("{} depth {}", self.workload.name, self.depth)
    }

    fn run(&self, stage: &mut Stage<'_>, options: &Options) -> Result<Vec<Sample>> {
        let Self { workload, depth, .. } = *self;
        let render = match workload {
            Workload { once: true, .. } => Requests::each_once,
            Workload { is_skewed: true, .. } => Requests::skewed,
            _ => Requests::scattered,
        };
        let mut requests = render(&Template::parse(workload.template)?, depth)?;
        if let Some(feeder) = workload.feeder {
            requests = requests.fed_by(&render(&Template::parse(feeder)?, depth)?);
        }
        let mut samples: Vec<Vec<Sample>> = stage.rig.names().map(|_| Vec::new()).collect();
        for round in 0..options.rounds.get() {
            let servers = stage.prepare(workload)?;
            for turn in turns(round, servers.len()) {
                // The servers share a core, which none may take outside its turn.
                servers.iter().try_for_each(Server::await_rewrite)?;
                let clients = workload.connections.unwrap_or(connections(depth));
                let mut load = Load::connect(&servers[turn], clients, workload.must_hit)?;
                if workload.subscribers > 0 {
                    load.audience =
                        Audience::gather(&servers[turn], workload.subscribers, workload.template)?;
                }
                samples[turn].push(if workload.once {
                    load.run(&mut requests.batches(), Duration::MAX)?
                } else {
                    time(&mut load, &requests, options.seconds)?
                });
            }
        }
        Ok(samples.into_iter().filter(|samples| !samples.is_empty()).map(median).collect())
    }

    fn faster_peer(&self) -> Option<&Sample> {
        self.medians[1..].iter().max_by(|a, b| by_rate(a, b))
    }

    fn ratio(&self) -> Option<f64> {
        ratios::of(self.medians.iter().map(|sample| sample.replies_per_second))
    }

    fn score(&self) -> Option<Score> {
        Some(Score { group: self.workload.group, depth: self.depth, ratio: self.ratio()? })
    }
}

/// The order in which servers take their turns: each round begins with another.
fn turns(round: usize, servers: usize) -> impl Iterator<Item = usize> {
    (0..servers).map(move |turn| (turn + round) % servers)
}

/// Each server's sample from every round.
pub fn in_turns<'a, S: std::borrow::Borrow<Server>>(
    servers: &'a [S],
    options: &Options,
    mut run: impl FnMut(&'a Server) -> Result<Sample>,
) -> Result<Vec<Vec<Sample>>> {
    let mut samples: Vec<Vec<Sample>> = servers.iter().map(|_| Vec::new()).collect();
    for turn in (0..options.rounds.get()).flat_map(|round| turns(round, servers.len())) {
        samples[turn].push(run(servers[turn].borrow())?);
    }
    Ok(samples)
}

pub fn connections(depth: usize) -> usize {
    if depth >= 64 { 20 } else { 50 }
}

/// Sends `requests` over and over, for that long.
pub fn time<'a>(load: &mut Load<'a>, requests: &'a Requests, span: Duration) -> Result<Sample> {
    let mut ring = requests.batches().cycle();
    // Untimed: the server accepts, sizes its buffers and takes back the caches.
    load.run(&mut ring, span / 5)?;
    load.run(&mut ring, span)
}

fn by_rate(a: &Sample, b: &Sample) -> std::cmp::Ordering {
    a.replies_per_second.total_cmp(&b.replies_per_second)
}

pub fn median(mut samples: Vec<Sample>) -> Sample {
    samples.sort_by(by_rate);
    samples.swap_remove(samples.len() / 2)
}

fn rates(rig: &Rig, rows: &[Row], options: &Options) -> Table {
    let caption = format!(
        "Thousands of commands a second, median of {} rounds of {:?}, on 50 connections (20 at \
         depth 64).\nThe peer is the faster one. Latency is of a whole batch, in µs. Busy is the \
         server's use of its core.",
        options.rounds, options.seconds
    );
    let figures = ["Ratio", "Our p50/p99", "Peer p50/p99", "Busy, ours/peer"];
    let mut table =
        Table::new(&caption, ["Workload"].into_iter().chain(rig.names()).chain(figures));
    for row in rows {
        let (ours, peer) = (&row.medians[0], row.faster_peer());
        let rates = row.medians.iter().map(|s| format!("{:.0}", s.replies_per_second / 1000.0));
        let latency = |s: &Sample| format!("{}/{}", s.p50.as_micros(), s.p99.as_micros());
        let busy = |s: &Sample| format!("{:.0}%", s.server_busy * 100.0);
        table.push([row.name()].into_iter().chain(rig.columns(rates)).chain([
            ratios::shown(row.ratio()),
            latency(ours),
            peer.map(latency).unwrap_or_default(),
            [ours].into_iter().chain(peer).map(busy).collect::<Vec<_>>().join("/"),
        ]));
    }
    table
}
