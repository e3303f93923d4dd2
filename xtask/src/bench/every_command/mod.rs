//! `--all`: every command that reads or writes data, on small and on large data, worst ratio first.

mod cases;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use resp_proto::Frame;
use testbed::Server;

use super::Options;
use super::host::Rig;
use super::load::{self, Load};
use super::ratios::{self, Score};
use super::requests::Requests;
use super::speed;
use super::table::Table;
use super::template::Template;
use super::workloads::{Group, Target};
use cases::{EXEMPT, FAMILIES, Family, SIZES, Size};

const GROUP: Group = Group {
    name: "every command",
    depths: &[DEPTH],
    targets: &[Target::Mean(2.0), Target::Lowest(1.0)],
};
const DEPTH: usize = 32;
/// Slow commands get less depth and fewer connections, so that about this much work is in flight.
const WORK_IN_FLIGHT: Duration = Duration::from_millis(10);

struct Row {
    name: String,
    size: &'static str,
    /// Commands a second, ours first. A peer that lacks the command has none.
    rates: Vec<Option<f64>>,
}

pub fn measure(rig: &Rig, options: &Options) -> Result<Vec<Table>> {
    if !options.all {
        return Ok(Vec::new());
    }
    let servers = rig.start()?;
    ensure_complete(&servers[0])?;
    let known = servers.iter().map(|it| names(it, "COMMAND LIST")).collect::<Result<Vec<_>>>()?;
    let mut rows = Vec::new();
    for (family, size) in FAMILIES.iter().flat_map(|it| SIZES.iter().map(move |size| (it, size))) {
        let mut cases = family
            .templates
            .iter()
            .map(|template| Case { family, size, template })
            .filter(|case| {
                options.filter.selects(GROUP.name, &format!("{}: {}", case.name(), size.name))
            })
            .peekable();
        if let Some(first) = cases.peek() {
            servers.iter().try_for_each(|server| first.fill(server))?;
        }
        for case in cases {
            let rates = case.rates(&servers, &known, options).with_context(|| case.name())?;
            let row = Row { name: case.name(), size: size.name, rates };
            eprintln!("{}: {}: {}", row.name, row.size, ratios::shown(row.ratio()));
            rows.push(row);
        }
    }
    rows.sort_by(|a, b| a.ratio().unwrap_or(0.0).total_cmp(&b.ratio().unwrap_or(0.0)));
    let scores = rows.iter().filter_map(Row::ratio).map(|ratio| Score {
        group: &GROUP,
        depth: DEPTH,
        ratio,
    });
    Ok(vec![rates(rig, &rows), ratios::targets(&Vec::from_iter(scores))])
}

/// Fails if the server has a command on data that is neither timed nor exempt.
fn ensure_complete(ours: &Server) -> Result<()> {
    let commands = FAMILIES.iter().flat_map(|it| it.templates).flat_map(|it| it.split("; "));
    let timed: Vec<_> =
        commands.map(|it| format!("{}|", it.to_lowercase().replace(' ', "|"))).collect();
    let mut missing = Vec::new();
    for category in ["read", "write"] {
        missing.extend(names(ours, &format!("COMMAND LIST FILTERBY ACLCAT {category}"))?);
    }
    missing.retain(|name| !timed.iter().any(|it| it.starts_with(&format!("{name}|"))));
    missing.retain(|name| !EXEMPT.iter().any(|(start, _)| name.starts_with(start)));
    ensure!(missing.is_empty(), "these have no template: {}", missing.join(", "));
    Ok(())
}

fn names(server: &Server, command: &str) -> Result<Vec<String>> {
    Ok(server.text(command)?.to_lowercase().split(' ').map(Into::into).collect())
}

struct Case {
    family: &'static Family,
    size: &'static Size,
    template: &'static str,
}

impl Case {
    fn name(&self) -> String {
        self.family.name_of(self.template)
    }

    fn fill(&self, server: &Server) -> Result<()> {
        server.run("FLUSHALL")?;
        for template in self.family.data {
            load::fill(std::slice::from_ref(server), &self.size.apply(template))?;
        }
        Ok(())
    }

    /// `known` has the commands of each server.
    fn rates(
        &self,
        servers: &[Server],
        known: &[Vec<String>],
        options: &Options,
    ) -> Result<Vec<Option<f64>>> {
        let used = || self.template.split("; ").filter_map(|it| it.split(' ').next());
        let is_able = |known: &Vec<String>| used().all(|name| known.contains(&name.to_lowercase()));
        let able = servers.iter().zip(known).filter(|(_, known)| is_able(known));
        let able = Vec::from_iter(able.map(|(server, _)| server));
        let mut template = Template::parse(&self.size.apply(self.template))?;
        if self.template.contains("<dump>") {
            // Ours is the one that every server can read.
            let Frame::Bulk(payload) = servers[0].run("DUMP k0000000000")? else {
                anyhow::bail!("there is nothing to dump");
            };
            template.replace("<dump>", &payload);
        }
        let samples = if self.family.uses_up {
            let requests = Requests::each_once(&template, DEPTH)?;
            speed::in_turns(&able, options, |server| {
                self.fill(server)?;
                let mut load = Load::connect(server, speed::connections(DEPTH), false)?;
                load.run(&mut requests.batches(), Duration::MAX)
            })?
        } else {
            let (depth, connections) = fitting_load(&template, &able)?;
            let requests = Requests::scattered(&template, depth)?;
            speed::in_turns(&able, options, |server| {
                let mut load = Load::connect(server, connections, false)?;
                speed::time(&mut load, &requests, options.seconds)
            })?
        };
        let mut medians = samples.into_iter().map(|all| speed::median(all).replies_per_second);
        Ok(known.iter().map(|it| is_able(it).then(|| medians.next()).flatten()).collect())
    }
}

/// The depth and the number of connections, from how long the slowest server takes.
fn fitting_load(template: &Template, servers: &[&Server]) -> Result<(usize, usize)> {
    const PROBES: usize = 16;
    let requests = Requests::first(template, PROBES)?;
    let mut slowest = Duration::ZERO;
    for server in servers {
        let sample = Load::connect(server, 1, false)?
            .run(&mut requests.batches().cycle().take(3), Duration::MAX)?;
        slowest = slowest.max(sample.p50);
    }
    let in_flight = (WORK_IN_FLIGHT.div_duration_f64(slowest) * PROBES as f64) as usize;
    let depth = (in_flight / 4).clamp(1, DEPTH);
    Ok((depth, (in_flight / depth).clamp(4, speed::connections(DEPTH))))
}

impl Row {
    fn ratio(&self) -> Option<f64> {
        self.rates[0].and(ratios::of(self.rates.iter().flatten().copied()))
    }
}

fn rates(rig: &Rig, rows: &[Row]) -> Table {
    let caption = format!(
        "Thousands of commands a second, at depth {DEPTH} or less for slow ones. Small is 10 \
         elements, 32 B or\n10,000 keys. Large is 10,000 elements, 16 KiB or 1M keys."
    );
    let headings = ["Command", "Size"].into_iter().chain(rig.names()).chain(["Ratio"]);
    let mut table = Table::new(&caption, headings);
    let shown = |rate: f64| format!("{:.*}", if rate < 1e5 { 2 } else { 0 }, rate / 1000.0);
    for row in rows {
        let rates = row.rates.iter().map(|rate| rate.map(shown).unwrap_or_default());
        let name = [format!("`{}`", row.name), row.size.into()];
        table.push(name.into_iter().chain(rates).chain([ratios::shown(row.ratio())]));
    }
    table
}
