//! How much the resident size of a new server grows for each key or element stored.

use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};

use super::host::{self, Rig};
use super::table::{Table, verdict};
use super::workloads::FOOTPRINTS;
use super::{Options, load};

/// Time for background work to finish a resize and to free what the fill left behind.
const SETTLE_TIME: Duration = Duration::from_secs(1);

pub fn measure(rig: &Rig, options: &Options) -> Result<Vec<Table>> {
    let mut table = Table::new(
        "Growth in resident bytes per item. The ratio is to the smaller peer.",
        ["Memory"].into_iter().chain(rig.names()).chain(["Ratio", "Target"]),
    );
    let footprints = FOOTPRINTS.iter().copied().flatten();
    for footprint in footprints.filter(|row| options.filter.selects("memory", row.name)) {
        let bytes = bytes_per_item(rig, footprint.template).context(footprint.name)?;
        let ratio = bytes[0] / bytes[1..].iter().copied().fold(f64::INFINITY, f64::min);
        eprintln!("{}: {ratio:.2}", footprint.name);
        let target = footprint.target_bytes.map(|target| verdict(target, bytes[0] <= target));
        let sizes = bytes.iter().map(|bytes| format!("{bytes:.1}"));
        let summary = [format!("{ratio:.2}"), target.unwrap_or_default()];
        table.push([footprint.name.into()].into_iter().chain(sizes).chain(summary));
    }
    Ok(vec![table])
}

fn bytes_per_item(rig: &Rig, template: &str) -> Result<Vec<f64>> {
    let servers = rig.start()?;
    let resident = || servers.iter().map(host::resident_bytes).collect::<Result<Vec<_>>>();
    let before = resident()?;
    let items = load::fill(&servers, template)? as f64;
    thread::sleep(SETTLE_TIME);
    Ok(resident()?.iter().zip(before).map(|(after, before)| (after - before) / items).collect())
}
