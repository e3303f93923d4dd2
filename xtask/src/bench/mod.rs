//! `cargo xtask bench`: our server beside Redis and Valkey, one core each, as Markdown tables.

mod audience;
mod chart;
mod cluster;
mod every_command;
mod eviction;
mod expiry;
mod failover;
mod growth;
pub mod host;
mod idle;
mod in_sync;
mod latency;
mod load;
mod memory;
mod persistence;
mod ratios;
mod replication;
mod requests;
mod scanner;
mod shrinking;
mod speed;
mod table;
mod template;
mod workloads;
mod zipf;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{Args, FromArgMatches};
use testbed::{Peer, Program};

use crate::filter::Filter;
use crate::ours::OurProgram;
use host::Rig;
pub use table::{Table, median, verdict};
pub use template::Template;

#[derive(Args)]
pub struct Options {
    /// A regular expression for the rows or groups to run: '^GET depth 16', unpipelined, rates,
    /// memory, latency, expiry, eviction, snapshot, replication, in-sync, failover, cluster, growth,
    /// idle
    #[arg(default_value = "", hide_default_value = true)]
    filter: Filter,
    /// Also time every command that reads or writes data, on small and on large data
    #[arg(long)]
    all: bool,
    /// Draw the groups' ratios into this SVG file
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// How many times each server runs each row; the median counts
    #[arg(long, default_value = "5")]
    rounds: NonZeroUsize,
    /// How long one server runs one row in one round
    #[arg(long, default_value = "0.25", value_parser = parse_seconds)]
    seconds: Duration,
    #[command(flatten)]
    ours: OurProgram,
}

fn parse_seconds(text: &str) -> Result<Duration> {
    let time = Duration::try_from_secs_f64(text.parse()?)?;
    ensure!(time >= Duration::from_millis(50), "the shortest run is 0.05 seconds");
    Ok(time)
}

pub fn run(options: &Options) -> Result<()> {
    let rig =
        Rig::new(vec![options.ours.get("release")?, Peer::REDIS.get()?, Peer::VALKEY.get()?])?;
    let mut measured = false;
    for section in [
        speed::measure,
        every_command::measure,
        latency::measure,
        memory::measure,
        shrinking::measure,
        expiry::measure,
        eviction::measure,
        persistence::measure,
        replication::measure,
        in_sync::measure,
        failover::measure,
        cluster::measure,
        growth::measure,
        idle::measure,
    ] {
        for table in section(&rig, options)?.iter().filter(|table| !table.is_empty()) {
            println!("{table}");
            measured = true;
        }
    }
    ensure!(measured, "the filter selects no row");
    Ok(())
}

/// Gives `program` a short run of every workload and command, with no peers and no report.
pub fn exercise(program: Program) -> Result<()> {
    let brief = Options::augment_args(clap::Command::new("bench")).get_matches_from([
        "bench",
        "--all",
        "--rounds",
        "1",
        "--seconds",
        "0.05",
    ]);
    let (rig, options) = (Rig::new(vec![program])?, Options::from_arg_matches(&brief)?);
    speed::measure(&rig, &options)?;
    every_command::measure(&rig, &options).map(drop)
}
