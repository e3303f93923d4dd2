//! `cargo xtask test`: the multi-process tests, with the programs that they need.

use std::path;

use anyhow::{Context, Result, ensure};
use testbed::{Peer, Program, SHOW_LOGS};

use crate::ours::{OurProgram, cargo};

#[derive(clap::Args)]
pub struct Options {
    /// Run only the tests whose names hold one of these
    filters: Vec<String>,
    #[command(flatten)]
    ours: OurProgram,
    /// More for the test harness, such as --nocapture
    #[arg(last = true)]
    harness_args: Vec<String>,
}

pub fn run(options: &Options) -> Result<()> {
    let mut tests = cargo("test", "testbed");
    tests.args(["--test", "processes", "--"]).args(&options.filters).args(&options.harness_args);
    tests.env(Program::VARIABLE, options.ours.get("dev")?.path).env(SHOW_LOGS, "1");
    // Left to the tests, several might install a peer at once.
    for peer in [Peer::REDIS, Peer::VALKEY] {
        tests.env(peer.variable, path::absolute(peer.prefix()?)?);
    }
    ensure!(tests.status().context("cannot run cargo")?.success(), "the tests failed");
    Ok(())
}
