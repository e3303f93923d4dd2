//! `cargo xtask compat`: runs Redis's own Tcl suite against our server and against Redis, and
//! lists the tests that only Redis passes.

mod cache;
mod known;
mod report;
mod run;
mod stage;
mod suite;
mod unit;
mod verdict;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use testbed::Peer;

use crate::filter::Filter;
use crate::ours::OurProgram;
use report::Report;
use run::Runner;
use suite::Suite;
use verdict::Verdict;

#[derive(clap::Args)]
pub struct Options {
    /// A checkout of redis/redis, branch 7.2. It need not be built
    #[arg(long, value_name = "DIR")]
    suite: PathBuf,
    /// A regular expression for the units or groups to run: external, sentinel, cluster, type/, 'list$'
    #[arg(default_value = "", hide_default_value = true)]
    filter: Filter,
    /// The seconds after which a test counts as hung
    #[arg(long, value_name = "SECONDS", default_value_t = 300)]
    timeout: u64,
    /// How many units run at once. Those of Sentinel and Cluster mostly sleep
    #[arg(long, default_value = "1")]
    jobs: NonZeroUsize,
    /// A config line for our servers, such as 'replication-ack async'; it may be repeated
    #[arg(long, value_name = "LINE")]
    set: Vec<String>,
    /// Run the tests that are known to differ, too
    #[arg(long)]
    known: bool,
    /// Keep the logs and files of a Sentinel or cluster unit that fails
    #[arg(long)]
    keep: bool,
    #[command(flatten)]
    ours: OurProgram,
}

pub fn run(options: &Options) -> Result<()> {
    let suite = Suite::open(&options.suite)?;
    let mut units = suite.units()?;
    units.retain(|unit| options.filter.selects(unit.group.name(), &unit.name));
    ensure!(!units.is_empty(), "the filter selects no unit");
    let (ours, redis) = (options.ours.get("dev")?, Peer::REDIS.get()?);
    let timeout = Duration::from_secs(options.timeout);
    let on_redis = Runner {
        suite: &suite,
        program: &redis,
        settings: &[],
        timeout,
        keeps_files: options.keep,
    };
    let on_ours = Runner { program: &ours, settings: &options.set, ..on_redis };

    let (queue, report) = (Mutex::new(units.iter()), Mutex::new(Report::default()));
    let next_unit = || queue.lock().expect("no job panics").next();
    let job = || -> Result<()> {
        while let Some(unit) = next_unit() {
            let expected = cache::get_or_run(&suite, unit, || on_redis.run(unit, Vec::new()))?;
            // Nothing can be learnt from these, and one that fails can spoil the tests after it.
            let is_known =
                |verdict: &&Verdict| !options.known && known::reason(&unit.name, verdict).is_some();
            let skipped = expected.iter().filter(is_known).map(|verdict| verdict.test.clone());
            if expected.iter().any(Verdict::is_pass) {
                let verdicts = on_ours.run(unit, skipped.collect())?;
                report.lock().expect("no job panics").add(unit, &expected, &verdicts);
            }
        }
        Ok(())
    };
    thread::scope(|scope| {
        let jobs: Vec<_> = (0..options.jobs.get()).map(|_| scope.spawn(job)).collect();
        jobs.into_iter().try_for_each(|job| job.join().expect("no job panics"))
    })?;
    report.into_inner().expect("no job panics").finish()
}
