//! How much the resident size of a new server grows for each key or element stored.

use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};

use super::host::{self, Rig};
use super::table::{Table, geometric_mean, verdict};
use super::workloads::{COLLECTION_MEMORY_HIGHEST, COLLECTION_MEMORY_MEAN, FOOTPRINTS, Footprint};
use super::{Options, load};

/// Time for background work to finish a resize and to free what the fill left behind.
pub const SETTLE_TIME: Duration = Duration::from_secs(1);

pub fn measure(rig: &Rig, options: &Options) -> Result<Vec<Table>> {
    let mut table = Table::new(
        "Growth in resident bytes per item. The ratio is to the smaller peer.",
        ["Memory"].into_iter().chain(rig.names()).chain(["Ratio", "Target"]),
    );
    let mut measure_group = |group: &str, families: &[&[Footprint]]| -> Result<Vec<f64>> {
        let mut ratios = Vec::new();
        let footprints = families.iter().copied().flatten();
        for footprint in footprints.filter(|row| options.filter.selects(group, row.name)) {
            let bytes = bytes_per_item(rig, footprint).context(footprint.name)?;
            let ratio = bytes[1..].iter().copied().reduce(f64::min).map(|peer| bytes[0] / peer);
            let shown = ratio.map(|ratio| format!("{ratio:.2}")).unwrap_or_default();
            eprintln!("{}: {:.1} B {shown}", footprint.name, bytes[0]);
            let target = footprint.target_bytes.map(|target| verdict(target, bytes[0] <= target));
            let sizes = rig.columns(bytes.iter().map(|bytes| format!("{bytes:.1}")));
            let summary = [shown, target.unwrap_or_default()];
            table.push([footprint.name.into()].into_iter().chain(sizes).chain(summary));
            ratios.extend(ratio);
        }
        Ok(ratios)
    };
    let (strings, collections) = FOOTPRINTS.split_at(1);
    measure_group("memory of strings", strings)?;
    let ratios = measure_group("memory of collections", collections)?;
    Ok(vec![table, targets(&ratios)])
}

fn bytes_per_item(rig: &Rig, footprint: &Footprint) -> Result<Vec<f64>> {
    let servers = rig.start_some(footprint.alone)?;
    let resident = || servers.iter().map(host::resident_bytes).collect::<Result<Vec<_>>>();
    let before = resident()?;
    let items = load::fill(&servers, footprint.template)? as f64;
    thread::sleep(SETTLE_TIME);
    Ok(resident()?.iter().zip(before).map(|(after, before)| (after - before) / items).collect())
}

/// Sums up the `ratios` of the collections.
fn targets(ratios: &[f64]) -> Table {
    let caption = "Memory ratios, over the collections above. The mean is geometric.";
    let mut table = Table::new(caption, ["Group", "Rows", "Ratio", "Target"]);
    let Some(highest) = ratios.iter().copied().reduce(f64::max) else { return table };
    for (label, ratio, goal) in [
        ("mean", geometric_mean(ratios), COLLECTION_MEMORY_MEAN),
        ("highest", highest, COLLECTION_MEMORY_HIGHEST),
    ] {
        table.push([
            format!("memory of collections: {label}"),
            ratios.len().to_string(),
            format!("{ratio:.2}"),
            verdict(goal, ratio <= goal),
        ]);
    }
    table
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_large_collection_misses_the_target_that_the_mean_meets() {
        let table = targets(&[0.2, 1.25]).to_string();
        assert!(
            table.contains("0.50 | 0.72: met") && table.contains("1.25 | 1: MISSED"),
            "{table}"
        );
        assert!(targets(&[]).is_empty());
    }
}
