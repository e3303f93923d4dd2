//! `cargo xtask chaos`: clients write to real servers through crashes, pauses, lost disks,
//! partitions and moving slots, and what they were told is checked against what is left.

mod client;
mod group;
mod history;
mod mover;
mod network;
mod route;
mod schedule;
mod shards;
mod timeline;

use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::ValueEnum;
use testbed::{Peer, Program, target_dir};

use crate::ours::OurProgram;
use crate::sandbox;
use group::Group;
use history::{History, Report};
use route::Route;
use schedule::{Kind, Schedule};
use timeline::Timeline;

#[derive(clap::Args)]
pub struct Options {
    shape: Shape,
    /// For how long new faults begin
    #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,
    /// Chooses the faults [default: a random one]
    #[arg(long)]
    seed: Option<u64>,
    /// Only these kinds of fault, with commas between them [default: all]
    #[arg(long, value_delimiter = ',', value_name = "KINDS")]
    faults: Vec<Kind>,
    /// Leave a cluster's slots where they are
    #[arg(long)]
    fixed_slots: bool,
    /// A config line for every data node, such as 'appendfsync always'; it may be repeated
    #[arg(long, value_name = "LINE")]
    set: Vec<String>,
    /// Test this server instead of ours
    #[arg(long, conflicts_with_all = ["server", "profile"])]
    peer: Option<PeerName>,
    #[command(flatten)]
    ours: OurProgram,
    /// The program to test, given when this tool runs itself in its sandbox
    #[arg(long, hide = true)]
    sandboxed: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Shape {
    /// A master, two replicas and three Sentinels
    Sentinel,
    /// Three masters with a replica each
    Cluster,
}

#[derive(Clone, Copy, ValueEnum)]
enum PeerName {
    Redis,
    Valkey,
}

pub fn run(options: &Options) -> Result<()> {
    let Some(path) = &options.sandboxed else {
        let program = match options.peer {
            Some(PeerName::Redis) => Peer::REDIS.get(),
            Some(PeerName::Valkey) => Peer::VALKEY.get(),
            None => options.ours.get("dev"),
        }?;
        return sandbox::run_again(&["--sandboxed".as_ref(), program.path.as_os_str()]);
    };
    sandbox::settle_in()?;
    let seed = options.seed.unwrap_or_else(|| fastrand::u32(..).into());
    println!("Testing {} with seed {seed}", path.display());
    let mut group = Group::start(options.shape, &Program::under_test(path)?, &options.set)?;
    let tags = group.choose_tags()?;
    let timeline = Timeline::start();
    let (history, ending) = write_through_faults(options, seed, &mut group, &tags, &timeline);

    let mut troubles = Vec::from_iter(ending.err());
    let lists = tags.iter().map(|tag| client::read_list(Route::new(&group.directory, tag), tag));
    match lists.collect::<Result<Vec<_>>>() {
        Ok(lists) => {
            let report = Report::new(&history, &lists);
            println!("\n{report}");
            troubles.extend(report.verdict().err());
        }
        Err(error) => troubles.push(error),
    }
    if troubles.is_empty() {
        troubles.extend(group.await_equal_data().err());
    }
    if troubles.is_empty() {
        return Ok(());
    }
    let troubles = troubles.iter().map(|error| format!("{error:#}\n")).collect::<String>();
    let folder = target_dir().join(format!("chaos/{:?}-{seed}", options.shape).to_lowercase());
    fs::create_dir_all(&folder)?;
    fs::write(folder.join("schedule.txt"), timeline.text() + &troubles)?;
    fs::write(folder.join("history.txt"), history.to_string())?;
    group.save_logs(&folder)?;
    bail!("{troubles}The schedule, the history and the logs are in {}", folder.display())
}

/// Gives what the clients saw, and whether the group came through and is whole again.
fn write_through_faults(
    options: &Options,
    seed: u64,
    group: &mut Group,
    tags: &[route::Tag],
    timeline: &Timeline,
) -> (History, Result<()>) {
    let (directory, hosts) = (&group.directory.clone(), group.client_hosts().to_vec());
    let (faults_are_over, run_is_over) = (&AtomicBool::new(false), &AtomicBool::new(false));
    thread::scope(|scope| {
        let mut clients = Vec::new();
        for (host, timeout) in hosts.iter().zip(client::TIMEOUTS) {
            for tag in tags {
                let route = Route::new(directory, tag).with_timeout(timeout);
                let number = clients.len();
                clients.push(scope.spawn(move || {
                    network::enter(host)?;
                    anyhow::Ok(client::work(number, route, tag, timeline, run_is_over))
                }));
            }
        }
        let mover = (options.shape == Shape::Cluster && !options.fixed_slots).then(|| {
            scope.spawn(|| {
                mover::move_slots(&directory.nodes, tags, seed, timeline, faults_are_over)
            })
        });

        let length = Duration::from_secs(options.seconds.into());
        let mut ending = Schedule::new(options.shape, &options.faults, seed)
            .take_while(|_| timeline.now() < length)
            .try_for_each(|round| group.suffer(&round, timeline));
        faults_are_over.store(true, Ordering::Relaxed);
        timeline.note("no more faults");
        ending = ending.and_then(|()| group.await_whole());
        if let Some(mover) = mover {
            ending = ending.and(mover.join().expect("a panic aborts"));
        }
        ending = ending.and_then(|()| {
            for tag in tags {
                client::await_service(Route::new(directory, tag), tag)?;
            }
            timeline.note("the group is whole, and takes writes");
            Ok(())
        });
        run_is_over.store(true, Ordering::Relaxed);

        let mut history =
            History { length: timeline.now(), faults: timeline.faults(), ..History::default() };
        for client in clients {
            match client.join().expect("a panic aborts") {
                Ok(part) => history.merge(part),
                Err(error) => ending = ending.and(Err(error)),
            }
        }
        (history, ending)
    })
}
