//! A full sync, and the stream on either side. Each program is paired with itself: the side that
//! is measured has the servers' core, and the other side shares the load's.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use testbed::{Program, Server};

use super::Options;
use super::host::{self, Rig};
use super::load::{self, Load, READ_BUFFER_BYTES};
use super::requests::Requests;
use super::table::{Table, verdict};
use super::template::Template;

const SYNCED: &str = "SET key:{4M} {100B}";
const STREAMED: &str = "SET key:{1M} {32B}";
const STREAMED_PASSES: usize = 3;
const POLL_PERIOD: Duration = Duration::from_millis(5);
const PATIENCE: Duration = Duration::from_secs(120);
const TARGET: f64 = 2.0;

/// Each gives a figure for every round.
type Measure = fn(&Rig, &Program, &Options) -> Result<Vec<f64>>;

/// A name, and whether more is better.
const ROWS: [(&str, bool, Measure); 4] = [
    ("full sync of 4M keys of 100 B, s", false, full_sync),
    ("replica applies SET, K/s", true, apply),
    ("master with a replica, SET depth 16, K/s", true, |rig, program, options| {
        feed(rig, program, options, 16)
    }),
    ("master with a replica, SET depth 64, K/s", true, |rig, program, options| {
        feed(rig, program, options, 64)
    }),
];

pub fn measure(rig: &Rig, options: &Options) -> Result<Vec<Table>> {
    let caption =
        format!("Replication, one core for each side, median of {} rounds.", options.rounds);
    let headings = ["Replication"].into_iter().chain(rig.names()).chain(["Ratio", "Target"]);
    let mut table = Table::new(&caption, headings);
    for (name, is_more_better, measure) in ROWS {
        if !options.filter.selects("replication", name) {
            continue;
        }
        let median = |program: &Program| {
            let mut rounds = measure(rig, program, options)
                .with_context(|| format!("{name}, {}", program.name))?;
            eprintln!("{name}, {}: {rounds:.2?}", program.name);
            rounds.sort_by(f64::total_cmp);
            Ok(rounds[rounds.len() / 2])
        };
        let figures: Vec<f64> = rig.programs().iter().map(median).collect::<Result<_>>()?;
        let ratio_to =
            |peer: &f64| if is_more_better { figures[0] / peer } else { peer / figures[0] };
        let ratio = figures[1..].iter().map(ratio_to).fold(f64::INFINITY, f64::min);
        let cells =
            figures.iter().map(|figure| format!("{figure:.*}", if is_more_better { 0 } else { 2 }));
        let outcome = [format!("{ratio:.2}x"), verdict(format!("{TARGET}x"), ratio >= TARGET)];
        table.push([name.to_owned()].into_iter().chain(cells).chain(outcome));
    }
    Ok(vec![table])
}

/// The peers get their fastest way to sync, and room for the whole stream.
fn start(program: &Program) -> Result<Server> {
    let server = Server::start(program)?;
    server.run(
        "CONFIG SET repl-diskless-sync-delay 0 repl-diskless-load swapdb \
         client-output-buffer-limit 'replica 0 0 0'",
    )?;
    Ok(server)
}

fn follow(replica: &Server, master: &Server) -> Result<()> {
    replica.run(&format!("REPLICAOF {} {}", master.address().ip(), master.port()))?;
    await_replication_info(replica, "master_link_status:up")
}

fn await_replication_info(server: &Server, line: &str) -> Result<()> {
    let (mut client, started) = (server.connect()?, Instant::now());
    while !client.text("INFO replication")?.lines().any(|it| it == line) {
        ensure!(started.elapsed() < PATIENCE, "no {line}. The log:\n{}", server.log());
        thread::sleep(POLL_PERIOD);
    }
    Ok(())
}

/// From `REPLICAOF` until the new replica serves the data.
fn full_sync(rig: &Rig, program: &Program, options: &Options) -> Result<Vec<f64>> {
    let master = [rig.on_server_core(|| start(program))?];
    let keys = load::fill(&master, SYNCED)?;
    let round = |_| {
        let (replica, started) = (start(program)?, Instant::now());
        follow(&replica, &master[0])?;
        let seconds = started.elapsed().as_secs_f64();
        ensure!(replica.text("DBSIZE")? == keys.to_string(), "keys are missing");
        Ok(seconds)
    };
    (0..options.rounds.get()).map(round).collect()
}

/// The replica is stopped while the master takes the writes, and then catches up on them.
fn apply(rig: &Rig, program: &Program, options: &Options) -> Result<Vec<f64>> {
    let (mut replica, master) = (rig.on_server_core(|| start(program))?, start(program)?);
    let keys = load::fill(std::slice::from_ref(&master), STREAMED)?;
    let requests = Requests::scattered(&Template::parse(STREAMED)?, 1000)?;
    master.run("CONFIG SET repl-ping-replica-period 3600")?;
    follow(&replica, &master)?;
    master.run("WAIT 1 0")?;
    let round = |_| {
        replica.pause()?;
        let mut batches = std::iter::repeat_n(requests.batches(), STREAMED_PASSES).flatten();
        Load::connect(&master, 1, false)?.run(&mut batches, Duration::MAX)?;
        let end = format!("slave_repl_offset:{}", master.info("master_repl_offset")?);
        let (cpu_before, started) = (host::cpu_time(&replica)?, Instant::now());
        replica.resume()?;
        await_replication_info(&replica, &end)?;
        let seconds = started.elapsed().as_secs_f64();
        let busy = (host::cpu_time(&replica)? - cpu_before).as_secs_f64() / seconds;
        eprintln!("{}'s replica was {:.0}% busy", program.name, busy * 100.0);
        Ok((keys * STREAMED_PASSES) as f64 / seconds / 1000.0)
    };
    (0..options.rounds.get()).map(round).collect()
}

/// A real replica would take the load's core, so this one only reads the stream.
fn feed(rig: &Rig, program: &Program, options: &Options, depth: usize) -> Result<Vec<f64>> {
    let master = rig.on_server_core(|| start(program))?;
    let mut socket = master.connect()?.into_socket();
    socket.write_all(b"SYNC\r\n")?;
    let requests = Requests::scattered(&Template::parse(STREAMED)?, depth)?;
    thread::scope(|scope| {
        scope.spawn(|| {
            let mut buffer = vec![0; 4 * READ_BUFFER_BYTES];
            while (&socket).read(&mut buffer).is_ok_and(|bytes| bytes > 0) {
                // Waking for every write would cost the master and the load more than a replica does.
                thread::sleep(Duration::from_millis(1));
            }
        });
        let measure = || {
            load::fill(std::slice::from_ref(&master), STREAMED)?;
            let mut load = Load::connect(&master, if depth >= 64 { 20 } else { 50 }, false)?;
            let mut ring = requests.batches().cycle();
            let round = |_| Ok(load.run(&mut ring, options.seconds)?.replies_per_second / 1000.0);
            let rounds = (0..options.rounds.get()).map(round).collect();
            ensure!(master.info("slave0")?.contains("online"), "the replica is not online");
            rounds
        };
        let rounds = measure();
        socket.shutdown(Shutdown::Both)?;
        rounds
    })
}
