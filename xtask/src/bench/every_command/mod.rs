//! `--all`: every command that reads or writes data, on small and on large data, worst ratio first.

mod cases;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use resp_proto::Frame;
use testbed::Server;

use super::Options;
use super::host::Rig;
use super::load::{self, Load};
use super::requests::Requests;
use super::speed;
use super::table::{Table, geometric_mean, verdict};
use super::template::Template;
use cases::{EXEMPT, FAMILIES, Family, SIZES, Size};

const GROUP: &str = "every command";
const DEPTH: usize = 32;
/// Slow commands get less depth and fewer connections, so that about this much work is in flight.
const WORK_IN_FLIGHT: Duration = Duration::from_millis(10);
const MEAN_TARGET: f64 = 2.0;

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
    let mut rows = Vec::new();
    for (family, size) in FAMILIES.iter().flat_map(|it| SIZES.iter().map(move |size| (it, size))) {
        let mut cases = family
            .templates
            .iter()
            .map(|template| Case { family, size, template })
            .filter(|case| {
                options.filter.selects(GROUP, &format!("{}: {}", case.name(), size.name))
            })
            .peekable();
        if let Some(first) = cases.peek() {
            servers.iter().try_for_each(|server| first.fill(server))?;
        }
        for case in cases {
            let rates = case.rates(&servers, options).with_context(|| case.name())?;
            let row = Row { name: case.name(), size: size.name, rates };
            eprintln!("{}: {}: {}", row.name, row.size, speed::shown_ratio(row.ratio()));
            rows.push(row);
        }
    }
    rows.sort_by(|a, b| a.ratio().unwrap_or(0.0).total_cmp(&b.ratio().unwrap_or(0.0)));
    Ok(vec![rates(rig, &rows), targets(&rows)])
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

    fn rates(&self, servers: &[Server], options: &Options) -> Result<Vec<Option<f64>>> {
        let mut able = Vec::new();
        for server in servers {
            let known = names(server, "COMMAND LIST")?;
            let mut used = self.template.split("; ").filter_map(|it| it.split(' ').next());
            if used.all(|name| known.contains(&name.to_lowercase())) {
                able.push(server);
            }
        }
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
        let is_able = |server: &Server| able.iter().any(|it| it.port() == server.port());
        Ok(servers.iter().map(|it| is_able(it).then(|| medians.next()).flatten()).collect())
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
        Some(self.rates[0]? / self.rates[1..].iter().flatten().copied().reduce(f64::max)?)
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
        table.push(name.into_iter().chain(rates).chain([speed::shown_ratio(row.ratio())]));
    }
    table
}

/// `rows` are in rising order.
fn targets(rows: &[Row]) -> Table {
    let mut table = Table::new("Over those rows.", ["Every command", "Rows", "Ratio", "Target"]);
    let ratios: Vec<_> = rows.iter().filter_map(Row::ratio).collect();
    let Some(&lowest) = ratios.first() else { return table };
    for (name, ratio, goal) in
        [("mean", geometric_mean(&ratios), MEAN_TARGET), ("lowest", lowest, 1.0)]
    {
        let cells = [name.into(), rows.len().to_string(), format!("{ratio:.2}x")];
        table.push(cells.into_iter().chain([verdict(format!("{goal}x"), ratio >= goal)]));
    }
    table
}
