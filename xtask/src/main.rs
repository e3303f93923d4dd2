//! Development tools, run as `cargo xtask <tool>`. They know the server only as a program that
//! speaks RESP, so they treat ours, Redis and Valkey alike. See `docs/development.md`.

mod bench;
mod compat;
mod filter;
mod interop;
mod servers;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use servers::Peer;

/// Cinnabar's development tools.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Tool {
    /// Measure speed, memory and expiry beside Redis and Valkey
    Bench(bench::Options),
    /// Run Redis's own test suite, and list what only Redis passes
    Compat(compat::Options),
    /// Compare replies with those of Redis, on seeded random commands
    Interop(interop::Options),
    /// Find or install Redis and Valkey, and print their prefixes as NAME=PATH lines
    Peers,
}

fn main() -> ExitCode {
    let Err(error) = run(Tool::parse()) else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn run(tool: Tool) -> Result<()> {
    match tool {
        Tool::Bench(options) => bench::run(&options),
        Tool::Compat(options) => compat::run(&options),
        Tool::Interop(options) => interop::run(&options),
        Tool::Peers => {
            for peer in [Peer::REDIS, Peer::REDIS_7, Peer::VALKEY] {
                println!("{}={}", peer.variable, peer.prefix()?.display());
            }
            Ok(())
        }
    }
}
