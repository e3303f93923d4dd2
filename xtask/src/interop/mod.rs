//! `cargo xtask interop`: sends our server and Redis the same seeded random commands, and reports
//! each way in which their replies or their data differ as a short transcript.

mod case;
mod files;
mod grammar;
mod pair;
mod pattern;
mod raw;
mod replication;
mod report;
mod rule;
mod shrink;
mod words;

use anyhow::{Result, ensure};
use testbed::Peer;

use crate::filter::Filter;
use crate::ours::OurProgram;
use case::{Generator, Names, Step};
use pair::Pair;
use report::Report;
use rule::Rule;

/// Each AOF is made and replayed four times, so there are fewer of them.
const CASES_PER_AOF: u64 = 4;
/// A chain has three servers to wait for, so there are fewer still.
const CASES_PER_CHAIN: u64 = 10;

#[derive(clap::Args)]
pub struct Options {
    /// A regular expression for the commands or families to compare: '^set$', strings, raw,
    /// metadata, aof, files, replication
    #[arg(default_value = "", hide_default_value = true)]
    filter: Filter,
    /// The seed of the first case; later cases count up from it
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// How many random command sequences to run, and how many random raw streams
    #[arg(long, default_value_t = 600)]
    cases: u64,
    #[command(flatten)]
    ours: OurProgram,
}

pub fn run(options: &Options) -> Result<()> {
    let Options { filter, seed, cases, ours } = options;
    let mut pair = Pair::start(ours.get("dev")?, Peer::REDIS.get()?)?;
    let (our_names, redis_names) = pair.command_names()?;
    let generator = Generator::new(filter, &our_names, &redis_names)?;
    let seeds = (0..*cases).map(|case| seed.wrapping_add(case));
    let origin = |seed| format!("--seed {seed} --cases 1");
    let mut report = Report::default();
    let mut compared = Vec::new();

    if generator.selected_lines() > 0 {
        for seed in seeds.clone() {
            report.check(&mut pair, &origin(seed), generator.case(seed))?;
        }
        compared.push(format!("{cases} cases from {} grammar lines", generator.selected_lines()));
    }

    let shared = our_names.intersection(&redis_names);
    let described: Vec<_> = shared.filter(|name| filter.selects("metadata", name)).collect();
    if !described.is_empty() {
        for name in &described {
            let info = Step::new(&["COMMAND", "INFO", name], Rule::CommandInfo);
            let steps = vec![info.clone(), Step::new(&["HELLO", "3"], Rule::Shape), info];
            report.check(&mut pair, "metadata", steps)?;
        }
        compared.push(format!("the metadata of {} commands", described.len()));
    }

    if filter.selects("raw", "raw") {
        let fixed = raw::fixed_streams().map(|stream| ("raw".into(), stream));
        let random = seeds.clone().map(|seed| (origin(seed), raw::random_stream(seed)));
        let streams: Vec<(String, Vec<u8>)> = fixed.chain(random).collect();
        compared.push(format!("{} raw streams", streams.len()));
        for (origin, stream) in streams {
            raw::check(&mut pair, &mut report, &origin, stream)?;
        }
    }

    let mut faults = Vec::new();
    if filter.selects("files", "files") {
        let (moved, failed) = files::compare(&ours.get("dev")?)?;
        compared.push(format!("{moved} values moved in files and payloads"));
        if failed > 0 {
            faults.push(format!("{failed} transfers of data failed"));
        }
    }

    if filter.selects("aof", "aof") {
        let (ours, count) = (ours.get("dev")?, cases.div_ceil(CASES_PER_AOF));
        for peer in [Peer::REDIS.get()?, Peer::VALKEY.get()?] {
            let wrong =
                files::replay(&ours, &peer, &redis_names, seeds.clone().take(count as usize))?;
            if wrong > 0 {
                faults.push(format!("{wrong} AOFs to or from {} are replayed wrongly", peer.name));
            }
        }
        compared.push(format!("the AOFs of {count} cases, to and from each peer"));
    }

    if filter.selects("replication", "replication") {
        let (ours, count) = (ours.get("dev")?, cases.div_ceil(CASES_PER_CHAIN));
        for peer in [Peer::REDIS.get()?, Peer::VALKEY.get()?] {
            let seeds = seeds.clone().take(count as usize);
            let failed = replication::check(&ours, &peer, &redis_names, seeds)?;
            if failed > 0 {
                faults.push(format!("{failed} chains with {} differ", peer.name));
            }
        }
        compared.push(format!("{count} cases in a chain of replicas with each peer"));
    }

    if !generator.skipped.is_empty() {
        println!("Skipped, since our server lacks them: {}.", list(&generator.skipped));
    }
    ensure!(!compared.is_empty(), "the filter selects nothing that our server has");
    println!("Compared {}.", compared.join(", "));
    if report.abandoned_cases > 0 {
        println!("{} cases ended early, as Redis gave no single reply.", report.abandoned_cases);
    }
    if report.failed_cases > 0 {
        faults.push(format!("{} cases differ, in {} ways", report.failed_cases, report.kinds()));
    }
    if !generator.uncovered.is_empty() {
        faults.push(format!("no grammar line or exemption covers {}", list(&generator.uncovered)));
    }
    ensure!(faults.is_empty(), faults.join("; "));
    println!("No differences.");
    Ok(())
}

fn list(names: &Names) -> String {
    names.iter().map(String::as_str).collect::<Vec<_>>().join(", ")
}
