//! Two threads against one, each engine configured for its number of threads, on scattered keys.
//! Two engines with a thread each share nothing, and so show what the machine allows.

use std::sync::{Arc, Barrier};
use std::time::{Duration, Instant};

use engine::Engine;

use crate::{connect, render, serve, start, start_with_aof};

const KEYS: usize = 1_000_000;
const DEPTH: usize = 16;
const BATCHES: usize = 50_000;
/// As if that many connections were ready at once, and shared a write of the AOF.
const BATCHES_PER_WRITE: usize = 25;
const ROUNDS: usize = 21;
const ROUND: Duration = Duration::from_millis(100);
const SET: &str = "SET key:{} 0123456789abcdefghijklmnopqrstuv";

/// A name, what fills the keys, and what is timed.
const WORKLOADS: &[(&str, &str, &str)] = &[
    ("GET", SET, "GET key:{}"),
    ("SET", SET, SET),
    ("SET with the AOF", SET, SET),
    ("INCR", "SET key:{} 1000", "INCR key:{}"),
    ("MGET of 4", SET, "MGET key:{} key:{} key:{} key:{}"),
];

pub fn run(is_chosen: impl Fn(&str) -> bool) {
    let chosen = WORKLOADS.iter().filter(|(name, ..)| is_chosen(&format!("scaling {name}")));
    for (row, (name, fill, template)) in chosen.enumerate() {
        if row == 0 {
            println!("\n| Scaling | 1 thread, k/s | 2 threads, k/s | Ratio | 2 engines |");
            println!("|---|--:|--:|--:|--:|");
        }
        let dirs = [(); 3].map(|()| tempfile::tempdir().expect("there is room"));
        let [alone, other, shared] =
            [(0, 1), (1, 1), (2, 2)].map(|(dir, threads)| match name.ends_with("AOF") {
                true => filled(start_with_aof(threads, dirs[dir].path()), fill),
                false => filled(start(threads), fill),
            });
        let loads = [1, 2].map(|seed| batches(template, seed));
        let teams = [&[&alone][..], &[&shared, &shared], &[&alone, &other]];
        let rounds = [(); ROUNDS].map(|()| teams.map(|engines| rate(engines, &loads)));
        let [one, two, apart] = [0, 1, 2].map(|column| {
            let mut rates = rounds.map(|round| round[column] / 1e3);
            *rates.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1
        });
        println!("| {name} | {one:.0} | {two:.0} | {:.2}x | {:.2}x |", two / one, apart / one);
    }
}

fn filled(engine: Arc<Engine>, template: &str) -> Arc<Engine> {
    let mut input = Vec::new();
    (0..KEYS).for_each(|index| render(&mut input, template, || index));
    serve(&mut connect(&engine), &input);
    engine
}

fn batches(template: &str, seed: u64) -> Vec<Vec<u8>> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let batch = |_| {
        let mut input = Vec::new();
        (0..DEPTH).for_each(|_| render(&mut input, template, || rng.usize(..KEYS)));
        input
    };
    (0..BATCHES).map(batch).collect()
}

/// Commands a second, with a thread for each of `engines`, which has the load in that place.
fn rate(engines: &[&Arc<Engine>], loads: &[Vec<Vec<u8>>]) -> f64 {
    let together = Barrier::new(engines.len());
    let drive = |engine, load: &[Vec<u8>]| {
        let (mut session, mut commands) = (connect(engine), 0);
        together.wait();
        let started = Instant::now();
        for batches in
            load.chunks(BATCHES_PER_WRITE).cycle().take_while(|_| started.elapsed() < ROUND)
        {
            batches.iter().for_each(|batch| serve(&mut session, batch));
            assert!(session.wait_while_held());
            commands += batches.len() * DEPTH;
        }
        commands as f64 / started.elapsed().as_secs_f64()
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = engines
            .iter()
            .zip(loads)
            .map(|(&engine, load)| scope.spawn(move || drive(engine, load)))
            .collect();
        threads.into_iter().map(|thread| thread.join().expect("a load runs to its end")).sum()
    })
}
