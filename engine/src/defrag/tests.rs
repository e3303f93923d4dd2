use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use super::*;
use crate::{CommandTable, Extent, Host, Peer, Session};

const MB: usize = 1 << 20;

fn usage(used_mb: usize, waste_mb: usize) -> Usage {
    Usage { used: used_mb * MB, resident: (used_mb + waste_mb) * MB }
}

/// Whether a round starts at each of these readings, each of which ends the round before.
fn rounds<const N: usize>(readings: [(usize, usize); N]) -> [bool; N] {
    let (mut policy, settings) = (Policy::default(), Settings::default());
    readings.map(|(used, waste)| policy.starts_round(usage(used, waste), &settings))
}

#[test]
fn waste_must_pass_both_thresholds() {
    assert_eq!(rounds([(1, 4), (1000, 99), (1000, 101)]), [false, false, true]);
    assert_eq!(rounds([(0, 5)]), [true]);
}

#[test]
fn rounds_follow_one_another_only_while_they_gain() {
    let readings = [(100, 300), (100, 40), (100, 38), (100, 45), (100, 49)];
    assert_eq!(rounds(readings), [true, true, false, false, true]);
}

#[test]
fn deletions_during_a_round_do_not_make_it_look_futile() {
    assert_eq!(rounds([(300, 100), (200, 100), (200, 100)]), [true, true, false]);
    // A survey that found little, having come before the deletions.
    assert_eq!(rounds([(300, 40), (100, 240)]), [true, true]);
}

#[test]
fn stubborn_waste_that_has_gone_is_forgotten() {
    assert_eq!(rounds([(100, 50), (100, 50), (0, 0), (100, 20)]), [true, false, false, true]);
}

#[test]
fn the_share_of_a_core_follows_the_waste() {
    let mut settings = Settings::default();
    let percents = |settings: &Settings| {
        [5, 10, 55, 100, 5000].map(|waste| usage(100, waste).cpu_percent(settings))
    };
    assert_eq!(percents(&settings), [1, 1, 13, 25, 25]);
    settings.active_defrag_threshold_upper = 10;
    assert_eq!(percents(&settings), [1, 25, 25, 25, 25]);
}

/// Every block seems alone in its page, and each reading of the clock takes a tenth of a slice.
#[derive(Default)]
struct Machine {
    micros: AtomicU64,
    waste: AtomicUsize,
    releases: AtomicUsize,
    micros_to_find_a_page: AtomicU64,
}

impl Host for Machine {
    fn now(&self) -> Duration {
        Duration::from_micros(self.micros.fetch_add(50, Relaxed))
    }

    fn used_memory(&self) -> usize {
        10 * MB
    }

    fn allocator(&self) -> Option<&dyn Allocator> {
        Some(self)
    }
}

impl Allocator for Machine {
    fn name(&self) -> String {
        "made-up".into()
    }

    fn resident_bytes(&self) -> Option<usize> {
        Some(self.used_memory() + self.waste.load(Relaxed))
    }

    fn release_free_memory(&self) {
        self.releases.fetch_add(1, Relaxed);
    }

    fn page_of(&self, block: Extent) -> Option<Extent> {
        self.micros.fetch_add(self.micros_to_find_a_page.load(Relaxed), Relaxed);
        Some(Extent { address: block.address, bytes: MB })
    }
}

struct Scene {
    machine: Arc<Machine>,
    engine: Arc<Engine>,
    session: Session,
}

impl Scene {
    fn with_waste(bytes: usize) -> Self {
        let machine = Arc::new(Machine { waste: bytes.into(), ..Machine::default() });
        let mut settings = Settings::default();
        settings.threads = 2;
        let engine = Engine::with_host(settings, CommandTable::built_in(), machine.clone());
        let mut session = engine.connect(Peer::in_process()).unwrap();
        (0..100).for_each(|key| _ = session.call(&["SET", &key.to_string(), "value"]).unwrap());
        Self { machine, engine, session }
    }

    fn tend(&self) -> Duration {
        let rest = self.engine.tend_memory();
        self.machine.micros.fetch_add(rest.as_micros() as u64, Relaxed);
        rest
    }

    fn info(&mut self, field: &str) -> String {
        let info = self.session.call(&["INFO"]).unwrap();
        let info = String::from_utf8_lossy(info.as_bytes().unwrap());
        info.lines().find_map(|line| line.strip_prefix(&format!("{field}:"))).unwrap().to_owned()
    }
}

#[test]
fn little_waste_is_only_given_back() {
    let mut scene = Scene::with_waste(MB);
    assert_eq!([scene.tend(), scene.tend()], [CHECK_PERIOD; 2]);
    assert_eq!(scene.info("active_defrag_key_misses"), "0");
    assert_eq!(scene.info("allocator_frag_ratio"), "1.10");
    assert_eq!(scene.info("mem_allocator"), "made-up");
    scene.session.call(&["MEMORY", "PURGE"]).unwrap();
    assert_eq!(scene.machine.releases.load(Relaxed), 3);
}

#[test]
fn a_round_runs_in_slices_and_shows_in_info() {
    let mut scene = Scene::with_waste(30 * MB);
    assert!((3 * SLICE..=6 * SLICE).contains(&scene.tend()));
    assert_eq!(scene.info("active_defrag_running"), "25");
    (0..10).for_each(|_| _ = scene.tend());
    assert_ne!(scene.info("current_active_defrag_time"), "0");
    while scene.tend() < CHECK_PERIOD {}
    assert_eq!(scene.info("active_defrag_running"), "0");
    assert_eq!(scene.info("active_defrag_key_hits"), "100");
    assert_eq!(scene.info("current_active_defrag_time"), "0");
    assert_ne!(scene.info("total_active_defrag_time"), "0");
    assert_eq!(scene.info("rdb_changes_since_last_save"), "100");
}

#[test]
fn switching_it_off_ends_the_round() {
    let mut scene = Scene::with_waste(30 * MB);
    scene.tend();
    scene.session.call(&["CONFIG", "SET", "activedefrag", "no"]).unwrap();
    scene.machine.micros.fetch_add(1_000_000, Relaxed);
    assert_eq!(scene.tend(), CHECK_PERIOD);
    assert_eq!(scene.info("active_defrag_running"), "0");
    assert_eq!(scene.info("active_defrag_hits"), "0");
}

#[test]
fn a_round_waits_for_a_snapshot_and_then_goes_on() {
    let mut scene = Scene::with_waste(30 * MB);
    while scene.info("active_defrag_key_hits") == "0" {
        scene.tend();
    }
    let (engine, moved) = (scene.engine.clone(), scene.info("active_defrag_key_hits"));
    let mut access = engine.keyspace.access();
    access.lock_on_demand();
    let snapshot = access.start_snapshot(MB);
    drop(access);
    assert_eq!(scene.tend(), CHECK_PERIOD);
    assert_eq!(scene.info("active_defrag_key_hits"), moved);
    drop(snapshot);
    while scene.tend() < CHECK_PERIOD {}
    assert_eq!(scene.info("active_defrag_key_hits"), "100");
}

#[test]
fn a_slow_step_is_a_latency_event() {
    let mut scene = Scene::with_waste(30 * MB);
    scene.session.call(&["CONFIG", "SET", "latency-monitor-threshold", "1"]).unwrap();
    let is_reported_after_a_slice = |scene: &mut Scene| {
        scene.tend();
        let history = scene.session.call(&["LATENCY", "HISTORY", "active-defrag-cycle"]).unwrap();
        history != resp_proto::Frame::Array(vec![])
    };
    assert!(!is_reported_after_a_slice(&mut scene));
    scene.machine.micros_to_find_a_page.store(1000, Relaxed);
    // Most shards are empty, so it may take many slices to meet a key.
    assert!((0..10_000).any(|_| is_reported_after_a_slice(&mut scene)));
}
