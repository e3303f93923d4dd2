//! What a snapshot costs under full write load, and how soon a server is back from it.
//!
//! Each server saves twice. Reading a forked child's memory stalls the load generator, so the first
//! save gives the memory, and the second the times.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use resp_proto::Frame;
use testbed::{Program, Server};

use super::Options;
use super::host::{self, Rig};
use super::load::{Load, Sample};
use super::requests::Requests;
use super::table::{Table, verdict};
use super::template::Template;

/// One pass of a template fills the server, and further passes are the load.
const DATASETS: [(&str, &str); 2] = [
    ("4M keys of 100 B", "SET key:{4M} {100B}"),
    ("sorted set of 10M", "ZINCRBY board {#1000M} member:{10M}"),
];
const CONNECTIONS: usize = 20;
const DEPTH: usize = 16;
const POLL_PERIOD: Duration = Duration::from_millis(10);
/// Time for background work to give back what the fill left behind.
const SETTLE_TIME: Duration = Duration::from_secs(2);

struct Figures {
    added_percent: f64,
    longest_wait_ms: f64,
    thousands_of_writes: f64,
    save_seconds: f64,
    restart_seconds: f64,
}

enum Target {
    None,
    AtMost(f64),
    /// At most this share of the better peer's figure.
    Share(f64),
}

type Row = (&'static str, fn(&Figures) -> f64, Target);

const ROWS: [Row; 5] = [
    ("memory added, %", |it| it.added_percent, Target::AtMost(10.0)),
    ("longest wait, ms", |it| it.longest_wait_ms, Target::AtMost(5.0)),
    ("writes meanwhile, K/s", |it| it.thousands_of_writes, Target::None),
    ("save, s", |it| it.save_seconds, Target::Share(1.0 / 2.0)),
    ("restart, s", |it| it.restart_seconds, Target::Share(1.0 / 3.0)),
];

pub fn measure(rig: &Rig, options: &Options) -> Result<Vec<Table>> {
    let mut table = Table::new(
        "BGSAVE under full write load, all on one core; then a restart from its file, on all cores.",
        ["Snapshot"].into_iter().chain(rig.names()).chain(["Target"]),
    );
    for (name, template) in DATASETS {
        let is_chosen = |program: &Program| {
            options.filter.selects("snapshot", &format!("{name}, {}", program.name))
        };
        if !rig.programs().iter().any(is_chosen) {
            continue;
        }
        let requests = Requests::scattered(&Template::parse(template)?, DEPTH)?;
        let of_program = |program: &Program| {
            let figures = is_chosen(program).then(|| measure_one(rig, program, &requests));
            figures.transpose().with_context(|| format!("{name}, {}", program.name))
        };
        let all: Vec<_> = rig.programs().iter().map(of_program).collect::<Result<_>>()?;
        for (label, figure, target) in ROWS {
            let row: Vec<_> = all.iter().map(|figures| figures.as_ref().map(figure)).collect();
            let limit = match target {
                Target::None => None,
                Target::AtMost(limit) => Some(limit),
                Target::Share(share) => {
                    row[1..].iter().flatten().map(|peer| share * peer).reduce(f64::min)
                }
            };
            let target = limit
                .zip(row[0])
                .map(|(limit, ours)| verdict(format!("{limit:.2}"), ours <= limit));
            let cells = row.iter().map(|it| it.map(|it| format!("{it:.2}")).unwrap_or_default());
            let label = format!("{name}: {label}");
            table.push([label].into_iter().chain(cells).chain([target.unwrap_or_default()]));
        }
    }
    Ok(vec![table])
}

fn measure_one(rig: &Rig, program: &Program, requests: &Requests) -> Result<Figures> {
    let mut server = rig.on_server_core(|| Server::start(program))?;
    Load::connect(&server, CONNECTIONS, false)?.run(&mut requests.batches(), Duration::MAX)?;
    thread::sleep(SETTLE_TIME);

    let before = host::footprint_bytes(&server)?;
    let mut peak = before;
    save_under_load(&server, requests, || {
        peak = peak.max(host::footprint_bytes(&server)?);
        Ok(())
    })?;
    let added_percent = 100.0 * (peak - before) / before;
    eprintln!("{}: {added_percent:.1}% added to {:.0} MB", program.name, before / 1e6);
    let (sample, save_time) = save_under_load(&server, requests, || Ok(()))?;
    eprintln!("{}: saved in {save_time:.2?}, longest wait {:.2?}", program.name, sample.longest);

    let keys = server.connect()?.call(&["DBSIZE"])?.frame;
    server.kill();
    let started = Instant::now();
    rig.on_all_cores(|| server.start_again(program))?;
    let mut client = server.connect()?;
    while client.info("loading")? != "0" {
        thread::sleep(POLL_PERIOD);
    }
    let restart_time = started.elapsed();
    ensure!(client.call(&["DBSIZE"])?.frame == keys, "keys were lost in the restart");
    Ok(Figures {
        added_percent,
        longest_wait_ms: sample.longest.as_secs_f64() * 1000.0,
        thousands_of_writes: sample.replies_per_second / 1000.0,
        save_seconds: save_time.as_secs_f64(),
        restart_seconds: restart_time.as_secs_f64(),
    })
}

/// Sends `requests` over and over for as long as a `BGSAVE` takes, and calls `watch` meanwhile.
fn save_under_load(
    server: &Server,
    requests: &Requests,
    mut watch: impl FnMut() -> Result<()> + Send,
) -> Result<(Sample, Duration)> {
    let (mut client, mut load) = (server.connect()?, Load::connect(server, CONNECTIONS, false)?);
    let mut save = move || {
        // The load is under way by then, and so meets the pause that starting a save makes.
        thread::sleep(POLL_PERIOD);
        let started = Instant::now();
        let reply = client.call(&["BGSAVE"])?.frame;
        ensure!(!matches!(reply, Frame::Error(_)), "BGSAVE replied {reply:?}");
        while client.info("rdb_bgsave_in_progress")? != "0" {
            watch()?;
            thread::sleep(POLL_PERIOD);
        }
        ensure!(client.info("rdb_last_bgsave_status")? == "ok", "the save failed");
        Ok(started.elapsed())
    };
    let is_over = AtomicBool::new(false);
    thread::scope(|scope| {
        let saver = scope.spawn(|| {
            let outcome = save();
            is_over.store(true, Ordering::Relaxed);
            outcome
        });
        let batches = requests.batches().cycle();
        let sample =
            load.run(&mut batches.take_while(|_| !is_over.load(Ordering::Relaxed)), Duration::MAX);
        Ok((sample?, saver.join().expect("a panic aborts")?))
    })
}
