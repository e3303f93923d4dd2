//! `cargo xtask compat`: runs Redis's own Tcl suite against our server and against Redis, and
//! lists the tests that only Redis passes.

mod cache;
mod known;
mod report;
mod run;
mod suite;
mod verdict;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use testbed::Peer;

use crate::filter::Filter;
use crate::ours::OurProgram;
use report::Report;
use run::Runner;
use suite::Suite;

#[derive(clap::Args)]
pub struct Options {
    /// A checkout of redis/redis, branch 7.2. It need not be built
    #[arg(long, value_name = "DIR")]
    suite: PathBuf,
    /// A regular expression for the units to run: type/, 'expire|scan', 'list$'
    #[arg(default_value = "", hide_default_value = true)]
    filter: Filter,
    /// The seconds after which a test counts as hung
    #[arg(long, value_name = "SECONDS", default_value_t = 120)]
    timeout: u64,
    #[command(flatten)]
    ours: OurProgram,
}

pub fn run(options: &Options) -> Result<()> {
    let suite = Suite::open(&options.suite)?;
    let mut units = suite.units()?;
    units.retain(|unit| options.filter.selects(unit, unit));
    ensure!(!units.is_empty(), "the filter selects no unit");
    let (ours, redis) = (options.ours.get("dev")?, Peer::REDIS.get()?);
    let runner = Runner { suite: &suite, timeout: Duration::from_secs(options.timeout) };
    let mut report = Report::default();
    for unit in &units {
        let expected = cache::get_or_run(&suite, unit, || runner.run(&redis, unit, Vec::new()))?;
        // Nothing can be learnt from these, and one that fails can spoil the tests after it.
        let skipped = expected.iter().filter(|verdict| known::reason(unit, verdict).is_some());
        let skipped = skipped.map(|verdict| verdict.test.clone()).collect();
        if expected.iter().any(verdict::Verdict::is_pass) {
            report.add(unit, &expected, &runner.run(&ours, unit, skipped)?);
        }
    }
    report.finish()
}
