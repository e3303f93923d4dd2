//! `server-bin [redis.conf] [--name value ...]`, or `server-bin check FILE`

use std::path::Path;
use std::process::ExitCode;

use server_bin::allocator::{Counting, Mimalloc};
use server_bin::config::{self, Invocation};

#[global_allocator]
static ALLOCATOR: Counting<Mimalloc> = Counting(Mimalloc);

fn main() -> ExitCode {
    let Err(error) = run() else { return ExitCode::SUCCESS };
    eprintln!("server-bin: {error:#}");
    ExitCode::FAILURE
}

fn run() -> anyhow::Result<()> {
    let mut args = std::env::args_os();
    let (program, mut args) = (args.next().unwrap_or_default(), Vec::from_iter(args));
    // Service files start a Sentinel through a link named `redis-sentinel`.
    if ["redis-sentinel", "valkey-sentinel"].iter().any(|name| Path::new(&program).ends_with(name))
    {
        args.push("--sentinel".into());
    }
    if args.first().is_some_and(|first| first == "check") {
        return server_bin::check::run(&args[1..]);
    }
    match config::from_args(args)? {
        Invocation::Help(text) => print!("{text}"),
        Invocation::Version => {
            // Scripts that check a `redis-server --version` look for the `v=` field.
            println!(
                "Cinnabar server v={} cinnabar={}",
                engine::REDIS_VERSION,
                server_bin::VERSION
            );
        }
        Invocation::Serve(config) => server_bin::run(config)?,
    }
    Ok(())
}
