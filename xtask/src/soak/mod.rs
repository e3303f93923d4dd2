//! `cargo xtask soak`: a light, varied load for a long time, under which nothing may keep growing.

mod chores;
mod gauges;
mod traffic;

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use testbed::{Server, Setup};

use crate::bench::Table;
use crate::ours::OurProgram;
use chores::Chores;
use gauges::{Gauge, Trend};
use traffic::Traffic;

const STEP: Duration = Duration::from_millis(20);
const STEPS_PER_SAMPLE: u32 = 50;
const STEPS_PER_CHORE: u32 = 150;
/// Small, so that a small leak shows. The tables that Redis bounds by a setting fill up early.
const SETTINGS: &str = "
    appendonly yes
    maxmemory 16mb
    maxmemory-policy volatile-lru
    repl-backlog-size 4mb
    repl-diskless-sync-delay 0
    tracking-table-max-keys 2000
    notify-keyspace-events Exe";
/// Counters of the master that show that the run did what it set out to do.
const EVENTS: &[&str] = &[
    "total_commands_processed",
    "total_connections_received",
    "expired_keys",
    "expired_subkeys",
    "evicted_keys",
    "aof_rewrites",
    "rdb_saves",
    "sync_full",
    "sync_partial_ok",
];

#[derive(clap::Args)]
pub struct Options {
    /// How long the load lasts. The server needs a sixth of that to fill up.
    #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u32).range(6..=100_000))]
    minutes: u32,
    /// Chooses the commands
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// A config line for every server, such as 'appendfsync always'; it may be repeated
    #[arg(long, value_name = "LINE")]
    set: Vec<String>,
    #[command(flatten)]
    ours: OurProgram,
}

pub fn run(options: &Options) -> Result<()> {
    let setup = Setup::new(&options.ours.get("release")?).with(SETTINGS);
    let setup = setup.with(options.set.join("\n"));
    let master = Server::node(&setup)?;
    let follower = setup.with(format!("replicaof {} {}", master.address().ip(), master.port()));
    let replica = Server::node(&follower)?;
    replica.await_info("master_link_status", "up")?;
    let mut soak = Soak {
        servers: [("master", &master), ("replica", &replica)],
        chores: Chores::new(follower),
        rng: fastrand::Rng::with_seed(options.seed),
        sixth: Duration::from_secs(10) * options.minutes,
    };
    let trends = soak.trends().with_context(|| {
        format!("the soak broke off. The master's log ends:\n{}", master.log_end(20))
    })?;
    println!("{}", gauges::table(&trends));
    report_events(&master)?;
    let grown: Vec<_> = trends.iter().filter(|it| it.has_grown()).map(Trend::name).collect();
    ensure!(grown.is_empty(), "these grew: {}", grown.join("; "));
    Ok(())
}

struct Soak<'a> {
    servers: [(&'static str, &'a Server); 2],
    chores: Chores,
    rng: fastrand::Rng,
    sixth: Duration,
}

/// The samples of each gauge on each server.
type Samples = Vec<Vec<f64>>;

impl Soak<'_> {
    /// The first sixth warms up, and the second refills the servers. The third is compared with
    /// the last. Under `maxmemory` a leak only displaces keys, so the servers are also emptied and
    /// measured after the first sixth and after the last.
    fn trends(&mut self) -> Result<Vec<Trend>> {
        self.load(1)?;
        let first_empty = self.empty()?;
        let sixths = self.load(5)?;
        let last_empty = self.empty()?;
        let loaded = self.each(gauges::UNDER_LOAD).zip(sixths[1].iter().zip(&sixths[4]));
        let emptied = self.each(gauges::EMPTIED).zip(first_empty.iter().zip(&last_empty));
        let trend = |((role, _, gauge), (early, late)): (_, (&Vec<_>, &Vec<_>))| {
            Trend::new(role, gauge, early, late)
        };
        Ok(loaded.chain(emptied).map(trend).collect())
    }

    fn load(&mut self, sixths: usize) -> Result<Vec<Samples>> {
        let master = self.servers[0].1;
        let mut traffic = Traffic::start(master, self.rng.fork())?;
        let mut sixth = || {
            let mut samples = vec![Vec::new(); self.each(gauges::UNDER_LOAD).count()];
            let started = Instant::now();
            for step in (0..).take_while(|_| started.elapsed() < self.sixth) {
                traffic.step()?;
                if step % STEPS_PER_CHORE == STEPS_PER_CHORE - 1 {
                    self.chores.do_next(master)?;
                }
                if step % STEPS_PER_SAMPLE == 0 {
                    self.sample(gauges::UNDER_LOAD, &mut samples)?;
                }
                thread::sleep((STEP * (step + 1)).saturating_sub(started.elapsed()));
            }
            let medians = self.each(gauges::UNDER_LOAD).zip(&samples);
            let shown = medians.map(|((role, _, gauge), samples)| gauge.describe(role, samples));
            eprintln!("{}\n", shown.collect::<Vec<_>>().join("\n"));
            Ok(samples)
        };
        (0..sixths).map(|_| sixth()).collect()
    }

    fn empty(&mut self) -> Result<Samples> {
        self.chores.dismiss_replica();
        for (_, server) in self.servers {
            server.await_persistence(&["rdb_bgsave_in_progress:0"])?;
            server.await_rewrite()?;
        }
        self.servers[0].1.run("FLUSHALL SYNC")?;
        let mut samples = vec![Vec::new(); self.each(gauges::EMPTIED).count()];
        for _ in 0..9 {
            thread::sleep(Duration::from_secs(1));
            self.sample(gauges::EMPTIED, &mut samples)?;
        }
        Ok(samples)
    }

    fn sample(&self, gauges: &'static [Gauge], samples: &mut Samples) -> Result<()> {
        for ((_, server, gauge), samples) in self.each(gauges).zip(samples) {
            samples.push((gauge.read)(server)?);
        }
        Ok(())
    }

    fn each(
        &self,
        gauges: &'static [Gauge],
    ) -> impl Iterator<Item = (&'static str, &Server, &'static Gauge)> {
        let servers = self.servers.into_iter();
        servers.flat_map(move |(role, server)| gauges.iter().map(move |it| (role, server, it)))
    }
}

fn report_events(master: &Server) -> Result<()> {
    let mut table = Table::new("What the master did.", ["Counter", "Total"]);
    let mut missing = Vec::new();
    for &event in EVENTS {
        let total = master.info(event)?;
        missing.extend((total == "0").then_some(event));
        table.push([event.into(), total]);
    }
    println!("{table}");
    ensure!(missing.is_empty(), "the run had no {}", missing.join(", "));
    Ok(())
}
