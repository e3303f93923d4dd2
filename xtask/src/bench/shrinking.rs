//! How much memory an idle server gives back, with its default settings, after keys are deleted.

use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use testbed::Server;

use super::Options;
use super::host::{self, Rig};
use super::load::{self, Load};
use super::requests::Requests;
use super::table::{Table, verdict};
use super::template::Template;

/// A name, what fills the servers, and what deletes each of those keys.
const CASES: &[[&str; 3]] = &[
    ["4M keys, 100 B values", "SET key:{4M} {100B}", "DEL key:{4M}"],
    ["1M hashes of 10", "HSET key:{1M} {#1000M}*20", "DEL key:{1M}"],
    ["10K hashes of 1,000", "HSET key:{10K} {#1000M}*2000", "DEL key:{10K}"],
];
const TARGET: f64 = 1.3;
const IDLE_AFTER_DELETING: Duration = Duration::from_secs(8);
const IDLE_AFTER_FLUSHING: Duration = Duration::from_secs(3);
const MB: f64 = (1 << 20) as f64;

pub fn measure(rig: &Rig, options: &Options) -> Result<Vec<Table>> {
    let mut table = Table::new(
        "Resident MB of the whole process. In brackets, its ratio to that server's `used_memory`.",
        ["Shrinking"].into_iter().chain(rig.names()).chain(["Target"]),
    );
    for [name, fill, delete] in CASES {
        if !options.filter.selects("memory after deleting", name) {
            continue;
        }
        let servers = rig.start()?;
        let mut report = |stage: &str, shows_ratio: bool| -> Result<()> {
            let sizes = servers.iter().map(size).collect::<Result<Vec<_>>>()?;
            let cells = sizes.iter().map(|(resident, ratio)| match shows_ratio {
                true => format!("{:.0} ({ratio:.2})", resident / MB),
                false => format!("{:.0}", resident / MB),
            });
            let target = shows_ratio.then(|| verdict(TARGET, sizes[0].1 <= TARGET));
            let name = format!("{name}: {stage}");
            table.push([name].into_iter().chain(cells).chain([target.unwrap_or_default()]));
            Ok(())
        };
        load::fill(&servers, fill)?;
        report("full", false)?;
        delete_three_quarters(&servers, delete)?;
        thread::sleep(IDLE_AFTER_DELETING);
        report("three quarters deleted", true)?;
        load::fill(&servers, "FLUSHALL")?;
        thread::sleep(IDLE_AFTER_FLUSHING);
        report("flushed", false)?;
    }
    Ok(vec![table])
}

/// Ours goes last, so that it has had the least time.
fn delete_three_quarters(servers: &[Server], template: &str) -> Result<()> {
    let requests = Requests::scattered(&Template::parse(template)?, 100)?;
    let batches = requests.batches().take(requests.batches().count() * 3 / 4);
    for server in servers.iter().rev() {
        Load::connect(server, 1, false)?.run(&mut batches.clone(), Duration::MAX)?;
    }
    Ok(())
}

/// The resident bytes, and their ratio to those in use.
fn size(server: &Server) -> Result<(f64, f64)> {
    let info = server.connect()?.call(&["INFO", "memory"])?.frame;
    let info = str::from_utf8(info.as_bytes().context("INFO gave no text")?)?;
    let used = info.lines().find_map(|line| line.strip_prefix("used_memory:"));
    let resident = host::resident_bytes(server)?;
    Ok((resident, resident / used.context("INFO has no used_memory")?.parse::<f64>()?))
}
