//! Two threads against one, each engine configured for its number of threads, on scattered keys.

use std::sync::{Arc, Barrier};
use std::time::{Duration, Instant};

use engine::Engine;

use crate::{connect, render, serve, start, start_with_aof};

const KEYS: usize = 1_000_000;
const DEPTH: usize = 16;
const BATCHES: usize = 50_000;
/// As if that many connections were ready at once, and shared a write of the AOF.
const BATCHES_PER_WRITE: usize = 25;
const ROUNDS: usize = 9;
const ROUND: Duration = Duration::from_millis(200);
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
            println!("\n| Scaling | 1 thread, k/s | 2 threads, k/s | Ratio |\n|---|--:|--:|--:|");
        }
        let dirs = [(); 2].map(|()| tempfile::tempdir().expect("there is room"));
        let engines = [1, 2].map(|threads| match name.ends_with("AOF") {
            true => filled(start_with_aof(threads, dirs[threads - 1].path()), fill),
            false => filled(start(threads), fill),
        });
        let loads = [1, 2].map(|seed| batches(template, seed));
        let rounds = [(); ROUNDS].map(|()| [1, 2].map(|n| rate(&engines[n - 1], &loads[..n])));
        let [one, two] = [0, 1].map(|column| {
            let mut rates = rounds.map(|round| round[column]);
            *rates.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1
        });
        println!("| {name} | {:.0} | {:.0} | {:.2}x |", one / 1e3, two / 1e3, two / one);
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

/// Commands a second, with a thread for each load.
fn rate(engine: &Arc<Engine>, loads: &[Vec<Vec<u8>>]) -> f64 {
    let together = Barrier::new(loads.len());
    let drive = |load: &[Vec<u8>]| {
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
        let threads: Vec<_> = loads.iter().map(|load| scope.spawn(|| drive(load))).collect();
        threads.into_iter().map(|thread| thread.join().expect("a load runs to its end")).sum()
    })
}
