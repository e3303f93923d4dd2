//! Our rate over the faster peer's: for one row, and summed up by group.

use super::chart::Bar;
use super::table::{Table, geometric_mean, verdict};
use super::workloads::{Group, Target};

/// How one row has done.
pub struct Score {
    pub group: &'static Group,
    pub depth: usize,
    pub ratio: f64,
}

/// Of `rates`, ours first. There is none without a peer.
pub fn of(mut rates: impl Iterator<Item = f64>) -> Option<f64> {
    Some(rates.next()? / rates.reduce(f64::max)?)
}

pub fn shown(ratio: Option<f64>) -> String {
    ratio.map_or("no peer".into(), |ratio| format!("{ratio:.2}x"))
}

/// A bar for each group, in the order of the rows.
pub fn bars(scores: &[Score]) -> Vec<Bar> {
    let mut bars: Vec<Bar> = Vec::new();
    for &Score { group, ratio, .. } in scores {
        match bars.iter_mut().find(|bar| bar.name == group.name) {
            Some(bar) => bar.ratios.push(ratio),
            None => bars.push(Bar { name: group.name, ratios: vec![ratio] }),
        }
    }
    bars
}

pub fn targets(scores: &[Score]) -> Table {
    let caption = "Ratios by group, over the rows above. Means are geometric.";
    let mut table = Table::new(caption, ["Group", "Rows", "Ratio", "Target"]);
    let mut groups: Vec<_> = scores.iter().map(|score| score.group).collect();
    groups.sort_by_key(|group| group.name);
    groups.dedup_by_key(|group| group.name);
    for group in groups {
        for target in group.targets {
            let (label, depth, goal) = match *target {
                Target::Mean(goal) => ("mean".into(), None, goal),
                Target::MeanAtDepth(at, goal) => (format!("mean at depth {at}"), Some(at), goal),
                Target::Lowest(goal) => ("lowest".into(), None, goal),
            };
            let counts =
                |it: &&Score| it.group.name == group.name && depth.is_none_or(|at| at == it.depth);
            let ratios: Vec<f64> = scores.iter().filter(counts).map(|it| it.ratio).collect();
            let ratio = match target {
                _ if ratios.is_empty() => continue,
                Target::Lowest(_) => ratios.iter().copied().fold(f64::INFINITY, f64::min),
                _ => geometric_mean(&ratios),
            };
            table.push([
                format!("{}: {label}", group.name),
                ratios.len().to_string(),
                shown(Some(ratio)),
                verdict(format!("{goal}x"), ratio >= goal),
            ]);
        }
    }
    table
}
