//! What the soak measures, and how much each figure may rise.

use anyhow::Result;
use testbed::Server;

use crate::bench::{Table, host, median, verdict};

const KB: f64 = 1e3;

pub struct Gauge {
    name: &'static str,
    pub read: fn(&Server) -> Result<f64>,
    leeway: Leeway,
}

enum Leeway {
    Percent(f64),
    Plus(f64),
}

pub const UNDER_LOAD: &[Gauge] = &[
    Gauge {
        name: "resident KB",
        read: |server| Ok(host::resident_bytes(server)? / KB),
        leeway: Leeway::Percent(10.0),
    },
    Gauge { name: "`used_memory` KB", read: used_kb, leeway: Leeway::Percent(5.0) },
    // The heap doubles between two collections.
    Gauge {
        name: "Lua's KB",
        read: |server| Ok(server.gauge("used_memory_vm_total")? / KB),
        leeway: Leeway::Plus(500.0),
    },
    Gauge { name: "descriptors", read: host::descriptors, leeway: Leeway::Plus(5.0) },
    Gauge { name: "threads", read: host::threads, leeway: Leeway::Plus(2.0) },
];

pub const EMPTIED: &[Gauge] = &[
    Gauge { name: "`used_memory` KB, emptied", read: used_kb, leeway: Leeway::Plus(500.0) },
    Gauge { name: "descriptors, emptied", read: host::descriptors, leeway: Leeway::Plus(0.0) },
];

fn used_kb(server: &Server) -> Result<f64> {
    Ok(server.gauge("used_memory")? / KB)
}

impl Gauge {
    pub fn describe(&self, role: &str, samples: &[f64]) -> String {
        format!("{role}, {}: {:.0}", self.name, median(&mut samples.to_vec()))
    }
}

/// One gauge of one server, early and late. Medians pass over the peaks of saves and syncs.
pub struct Trend {
    name: String,
    early: f64,
    late: f64,
    limit: f64,
}

impl Trend {
    pub fn new(role: &str, gauge: &Gauge, early: &[f64], late: &[f64]) -> Self {
        let [early, late] = [early, late].map(|samples| median(&mut samples.to_vec()));
        let limit = match gauge.leeway {
            Leeway::Percent(percent) => early * (1.0 + percent / 100.0),
            Leeway::Plus(more) => early + more,
        };
        Self { name: format!("{role}: {}", gauge.name), early, late, limit }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn has_grown(&self) -> bool {
        self.late > self.limit
    }
}

pub fn table(trends: &[Trend]) -> Table {
    let caption = "Medians of one sample a second, after warming up and at the end.";
    let mut table = Table::new(caption, ["Soak", "Early", "Late", "Limit"]);
    for trend @ Trend { name, early, late, limit } in trends {
        let limit = verdict(format!("{limit:.0}"), !trend.has_grown());
        table.push([name.clone(), format!("{early:.0}"), format!("{late:.0}"), limit]);
    }
    table
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_steady_rise_fails_on_every_gauge_and_a_peak_on_none() {
        for gauge in UNDER_LOAD.iter().chain(EMPTIED) {
            let trend = |late: &[f64]| Trend::new("master", gauge, &[9e3, 8e3, 9e3], late);
            assert!(trend(&[10e3, 10.1e3, 10.2e3]).has_grown(), "{}", gauge.name);
            assert!(!trend(&[9e3, 50e3, 9e3]).has_grown(), "{}", gauge.name);
        }
    }

    #[test]
    fn one_descriptor_left_behind_fails() {
        let trend = Trend::new("replica", &EMPTIED[1], &[12.0], &[13.0]);
        assert!(table(&[trend]).to_string().contains("13 | 12: MISSED"));
    }
}
