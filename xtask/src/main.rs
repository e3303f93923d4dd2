//! Development tools, run as `cargo xtask <tool>`. They know the server only as a program that
//! speaks RESP, so they treat ours, Redis and Valkey alike. See `docs/development.md`.

mod bench;
mod chaos;
mod compat;
mod dist;
mod filter;
mod interop;
mod local;
mod ours;
mod sandbox;
mod soak;
mod test;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use testbed::Peer;

/// Cinnabar's development tools.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Tool {
    /// Measure speed, memory and expiry beside Redis and Valkey
    Bench(bench::Options),
    /// Write through crashes and partitions, and count the writes that were lost
    Chaos(chaos::Options),
    /// Run Redis's own test suite, and list what only Redis passes
    Compat(compat::Options),
    /// Build a tarball and a Debian package
    Dist(dist::Options),
    /// Compare replies with those of Redis, on seeded random commands
    Interop(interop::Options),
    /// Keep a master and its replicas under a varied load, and fail if memory or descriptors grow
    Soak(soak::Options),
    /// Run the multi-process tests
    Test(test::Options),
    /// Start replicas, a Sentinel group or a cluster on this machine, and leave it running
    Up(local::Options),
    /// Show the nodes, roles, slots and lag of what `up` started
    Status,
    /// Send kill -9 to one of those nodes
    Kill {
        /// Its name or its port, as `status` shows them
        node: String,
    },
    /// End all that `up` started, and delete its data
    Down,
    /// Find or install Redis and Valkey, and print their prefixes as NAME=PATH lines
    Peers,
    /// The inside of `sandbox::on_loopback`
    #[command(hide = true)]
    OnLoopback {
        program: OsString,
        #[arg(allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
}

fn main() -> ExitCode {
    let Err(error) = run(Tool::parse()) else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn run(tool: Tool) -> Result<()> {
    match tool {
        Tool::Bench(options) => bench::run(&options),
        Tool::Chaos(options) => chaos::run(&options),
        Tool::Compat(options) => compat::run(&options),
        Tool::Dist(options) => dist::run(&options),
        Tool::Interop(options) => interop::run(&options),
        Tool::Soak(options) => soak::run(&options),
        Tool::Test(options) => test::run(&options),
        Tool::Up(options) => local::up(&options),
        Tool::Status => local::status(),
        Tool::Kill { node } => local::kill(&node),
        Tool::Down => local::down(),
        Tool::OnLoopback { program, args } => sandbox::run_on_loopback(&program, &args),
        Tool::Peers => {
            for peer in [Peer::REDIS, Peer::REDIS_7, Peer::VALKEY] {
                println!("{}={}", peer.variable, peer.prefix()?.display());
            }
            Ok(())
        }
    }
}
