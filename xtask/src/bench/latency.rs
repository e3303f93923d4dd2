//! Latency when requests come at a fixed rate, whether or not the server keeps up: half the peak
//! of the faster peer.

use std::time::Duration;

use anyhow::Result;

use super::Options;
use super::host::Rig;
use super::load::{self, Load, Sample};
use super::requests::Requests;
use super::speed;
use super::table::{Table, median, verdict};
use super::template::Template;

const SET: &str = "SET key:{1M} {32B}";
const WORKLOADS: [(&str, &str); 2] = [("GET", "GET key:{1M}"), ("SET", SET)];
const DEPTHS: [usize; 2] = [1, 16];

pub fn measure(rig: &Rig, options: &Options) -> Result<Vec<Table>> {
    let caption = "p50/p99/p99.9 of a batch in µs, from when it was due, at half the faster peer's \
        peak rate.\nEach is the median of the rounds.";
    let headings = ["Latency", "Offered, K/s"].into_iter().chain(rig.names()).chain(["Target"]);
    let (mut table, mut servers) = (Table::new(caption, headings), Vec::new());
    for ((command, template), depth) in WORKLOADS.into_iter().flat_map(|it| DEPTHS.map(|d| (it, d)))
    {
        let name = format!("paced {command} depth {depth}");
        if !options.filter.selects("latency", &name) {
            continue;
        }
        if servers.is_empty() {
            servers = rig.start()?;
            load::fill(&servers, SET)?;
        }
        let requests = Requests::scattered(&Template::parse(template)?, depth)?;
        let rounds = |pace| {
            speed::in_turns(&servers, options, |server| {
                let mut load = Load::connect(server, speed::connections(depth), true)?;
                load.pace = pace;
                speed::time(&mut load, &requests, options.seconds)
            })
        };
        let peaks = rounds(None)?.into_iter().skip(1).map(speed::median);
        let offered = peaks.map(|peak| peak.replies_per_second).fold(0.0, f64::max) / 2.0;
        let paced = rounds(Some(Duration::from_secs_f64(depth as f64 / offered)))?;
        let figures: Vec<_> = paced.iter().map(|samples| percentiles(samples)).collect();
        let is_met = figures.iter().all(|[_, p99, _]| figures[0][1] <= *p99);
        let cells = figures.iter().map(|[p50, p99, p999]| format!("{p50}/{p99}/{p999}"));
        let row = [name, format!("{:.0}", offered / 1000.0)].into_iter().chain(cells);
        table.push(row.chain([verdict("lowest p99", is_met)]));
    }
    Ok(vec![table])
}

fn percentiles(samples: &[Sample]) -> [f64; 3] {
    [0, 1, 2].map(|which| {
        let micros = |it: &Sample| [it.p50, it.p99, it.p999][which].as_micros() as f64;
        median(&mut Vec::from_iter(samples.iter().map(micros)))
    })
}
