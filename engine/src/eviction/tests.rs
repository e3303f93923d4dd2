use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::time::Duration;

use parking_lot::Mutex;

use crate::Host;
use crate::settings::Settings;
use crate::stats::Count;
use crate::transcript::{Rig, check};

/// What a short key with a short value takes.
const KEY_BYTES: usize = 16;

/// A host whose memory is the keys that were last counted, less the deletions in the journal since.
struct Meter {
    clock: Arc<dyn Host>,
    journal: Arc<Mutex<Vec<u8>>>,
    keys_and_deletions: AtomicUsize,
    /// How far each reading moves the clock, and how far all have.
    step_micros: AtomicU32,
    drift_micros: AtomicU32,
}

impl Meter {
    fn deletions(&self) -> usize {
        self.journal.lock().windows(5).filter(|word| word == b"\nDEL\r").count()
    }
}

impl Host for Meter {
    fn now(&self) -> Duration {
        let drift = self.drift_micros.fetch_add(self.step_micros.load(Relaxed), Relaxed);
        self.clock.now() + Duration::from_micros(drift.into())
    }

    fn used_memory(&self) -> usize {
        KEY_BYTES * (self.keys_and_deletions.load(Relaxed) - self.deletions())
    }

    fn counts_allocations(&self) -> bool {
        true
    }
}

struct Cache {
    rig: Rig,
    meter: Arc<Meter>,
}

impl Cache {
    fn new(policy: &str, room_for_keys: usize) -> Self {
        let mut meter = None;
        let rig = Rig::with_host(Settings::default(), |clock, journal| {
            let (keys_and_deletions, step_micros, drift_micros) = Default::default();
            let new = Meter { clock, journal, keys_and_deletions, step_micros, drift_micros };
            meter.insert(Arc::new(new)).clone()
        });
        let (mut cache, limit) = (Self { rig, meter: meter.unwrap() }, room_for_keys * KEY_BYTES);
        cache.check(&format!("a> CONFIG SET maxmemory {limit} maxmemory-policy {policy} | +OK"));
        cache
    }

    #[track_caller]
    fn check(&mut self, transcript: &str) {
        for line in transcript.lines() {
            self.rig.check(line);
            self.meter.keys_and_deletions.store(self.keys() + self.meter.deletions(), Relaxed);
        }
    }

    fn keys(&self) -> usize {
        let keyspace = &self.rig.engine.keyspace;
        let mut access = keyspace.access();
        access.lock_on_demand();
        keyspace.shards().map(|id| access.sizes(id).map(|it| it.1.keys).sum::<usize>()).sum()
    }

    /// Adds keys in one command, which no limit stops once it has started.
    fn fill(&mut self, keys: usize) {
        let pairs: String = (0..keys).map(|key| format!(" {key} v")).collect();
        self.check(&format!("a> MSET{pairs} | +OK\njournal | ..."));
    }
}

#[test]
fn each_policy_has_its_own_first_victim() {
    for (policy, victim) in [
        ("allkeys-lru", "idle"),
        ("allkeys-lrm", "old"),
        ("allkeys-lfu", "rare"),
        ("volatile-lru", "v-idle"),
        ("volatile-lrm", "v-old"),
        ("volatile-lfu", "v-rare"),
        ("volatile-ttl", "v-soon"),
    ] {
        Cache::new(policy, 7).check(&format!(
            "
            a> CONFIG SET lfu-log-factor 0 lfu-decay-time 0 | +OK
            a> SET old v                | +OK
            clock +50ms
            a> SET idle v               | +OK
            a> TOUCH idle idle idle     | :3
            clock +50ms
            a> SET v-old v EX 90        | +OK
            clock +50ms
            a> SET v-idle v EX 90       | +OK
            a> TOUCH v-idle v-idle      | :2
            clock +50ms
            a> SET rare v               | +OK
            a> SET v-rare v EX 90       | +OK
            a> SET v-soon v EX 80       | +OK
            a> TOUCH old old v-old v-old v-rare v-soon v-soon | :7
            a> CONFIG SET maxmemory 100 | +OK
            journal                     | ...
            a> DBSIZE                   | :6
            journal                     | DEL {victim}
            "
        ));
    }
}

#[test]
fn writes_are_refused_only_when_no_key_may_go() {
    for policy in
        ["volatile-lru", "volatile-lfu", "volatile-lrm", "volatile-ttl", "volatile-random"]
    {
        Cache::new(policy, 1).check(
            r#"
            a> MSET x 1 y 2                              | +OK
            a> SET z 3                                   | -OOM command not allowed when used memory > 'maxmemory'.
            a> EVAL "return redis.call('SET', 'z', 3)" 0 | -OOM ...
            a> GET x                                     | $1 1
            a> MULTI                                     | +OK
            a> GET x                                     | +QUEUED
            a> SET z 3                                   | -OOM ...
            a> EXEC                                      | -EXECABORT Transaction discarded because of previous errors.
            a> EXPIRE y 100                              | :1
            a> SET z 3                                   | +OK
            a> MGET x y z                                | *3 $1 1 $-1 $1 3
            clock +7ms
            a> INFO stats                                | $...evicted_keys:1 ...current_eviction_exceeded_time:7 ...
            "#,
        );
    }
}

#[test]
fn an_eviction_is_a_deletion_to_the_journal_to_watchers_and_to_group_readers() {
    Cache::new("allkeys-random", 2).check(
        r"
        a> SELECT 3                              | +OK
        a> SET k v                               | +OK
        a> WATCH k                               | +OK
        b> XGROUP CREATE s g $ MKSTREAM          | +OK
        b> XREADGROUP GROUP g c BLOCK 0 STREAMS s > | (blocked)
        journal                                  | ...
        c> CONFIG SET maxmemory 1                | +OK
        c> DBSIZE                                | :0
        journal                                  | ...SELECT 3; DEL k...
        b>                                       | -NOGROUP ...
        a> MULTI                                 | +OK
        a> EXEC                                  | *-1
        ",
    );
}

#[test]
fn nothing_is_evicted_inside_a_transaction_or_a_script_or_during_a_pause() {
    let mut cache = Cache::new("allkeys-lru", 9);
    cache.check(
        r#"
        a> MSET x 1 y 2                              | +OK
        a> MULTI                                     | +OK
        a> CONFIG SET maxmemory 1                    | +QUEUED
        a> EVAL "return redis.call('SET', 'z', 3)" 0 | +QUEUED
        a> DBSIZE                                    | +QUEUED
        a> CLIENT PAUSE 100 WRITE                    | +QUEUED
        a> EXEC                                      | *4 +OK +OK :3 +OK
        b> SET w 4                                   | (blocked)
        "#,
    );
    cache.rig.engine.evict();
    cache.check(
        r"
        a> DBSIZE | :3
        journal   | ...
        clock +100ms
        b>        | +OK
        journal   | DEL ...; DEL ...; DEL ...; SET w 4
        ",
    );
}

#[test]
fn a_much_lower_limit_is_reached_in_slices_while_writes_go_on() {
    let mut cache = Cache::new("allkeys-lru", 1000);
    cache.fill(300);
    cache.meter.step_micros.store(100, Relaxed);
    cache.check("a> CONFIG SET maxmemory 160 | +OK\na> SET new v | +OK");
    assert!((250..300).contains(&cache.keys()));
    let slices = (0..).take_while(|_| cache.rig.engine.evict().is_zero()).count();
    assert!(slices > 20 && cache.keys() == 10, "{slices} slices left {}", cache.keys());
}

#[test]
fn a_write_waits_while_memory_is_above_a_limit_that_had_been_reached() {
    let mut cache = Cache::new("allkeys-lfu", 10);
    cache.rig.engine.evict();
    cache.fill(100);
    cache.meter.step_micros.store(100, Relaxed);
    cache.check("a> SET new v | (blocked)\nb> EXISTS new | :0");
    while cache.rig.engine.evict().is_zero() {}
    cache.check("a> | +OK");
    assert_eq!(cache.keys(), 11);
}

#[test]
fn no_key_goes_for_memory_that_is_being_freed() {
    struct Slow(std::sync::mpsc::Receiver<()>);
    impl Drop for Slow {
        fn drop(&mut self) {
            _ = self.0.recv();
        }
    }

    let mut cache = Cache::new("allkeys-lru", 10);
    let (finish, finished) = std::sync::mpsc::channel();
    cache.rig.engine.keyspace.reclaimer().free(Slow(finished), 1);
    cache.fill(20);
    cache.rig.engine.evict();
    cache.check("a> DBSIZE | :20");
    drop(finish);
    while cache.keys() > 10 {
        cache.rig.engine.evict();
    }
}

#[test]
fn what_a_snapshot_retains_does_not_count_and_it_still_gets_every_key() {
    let mut cache = Cache::new("allkeys-random", 50);
    cache.fill(50);
    let engine = cache.rig.engine.clone();
    let mut access = engine.keyspace.access();
    access.lock_on_demand();
    let mut snapshot = access.start_snapshot(1 << 20);
    access.unlock();
    cache.check("a> CONFIG SET maxmemory 1 | +OK\na> DBSIZE | :...");
    assert!((1..50).contains(&cache.keys()));
    assert_eq!(std::iter::from_fn(|| snapshot.next(&engine.keyspace)).count(), 50);
    drop(snapshot);
    engine.evict();
    assert_eq!(engine.stats.total().counts[Count::EvictedKeys], 50);
}

#[test]
fn a_host_that_knows_only_resident_memory_refuses_writes_and_keeps_its_keys() {
    check(
        r"
        a> SET k v                                             | +OK
        a> CONFIG SET maxmemory 1 maxmemory-policy allkeys-lru | +OK
        a> SET j v                                             | -OOM ...
        a> DBSIZE                                              | :1
        ",
    );
}

#[test]
fn a_count_of_uses_survives_a_new_value_and_falls_with_time() {
    check(
        r#"
        a> CONFIG SET maxmemory-policy allkeys-lfu lfu-log-factor 0 | +OK
        a> SET k v            | +OK
        a> OBJECT FREQ k      | :5
        a> GET k              | $1 v
        a> SET k w            | +OK
        a> SETRANGE k 99999 x | :100000
        a> EXISTS k           | :1
        a> OBJECT FREQ k      | :8
        a> OBJECT IDLETIME k  | -ERR An LFU maxmemory policy is selected, idle time not tracked. Please note ...
        a> OBJECT IDLETIME no | $-1
        clock +180000ms
        a> OBJECT FREQ k      | :5
        a> RESTORE r 0 "\x00\x03new\x0b\x00Y\xab\xfcfa\xf7\xfe\xf5" FREQ 100 | +OK
        a> OBJECT FREQ r      | :100
        "#,
    );
}

#[test]
fn under_lrm_only_a_change_resets_the_idle_time() {
    check(
        r"
        a> CONFIG SET maxmemory-policy volatile-lrm | +OK
        a> SADD s x          | :1
        clock +5000ms
        a> TOUCH s           | :1
        a> SADD s x          | :0
        a> OBJECT IDLETIME s | :5
        a> CONFIG SET maxmemory-policy noeviction | +OK
        a> OBJECT IDLETIME s | :5
        a> CONFIG SET maxmemory-policy allkeys-lrm | +OK
        a> EXPIRE s 100      | :1
        a> OBJECT IDLETIME s | :0
        ",
    );
}

#[test]
fn the_invalidation_of_an_evicted_key_precedes_the_next_reply() {
    Cache::new("volatile-random", 2).check(
        "a> HELLO 3            | %7 ...
         a> CLIENT TRACKING ON | +OK
         a> SET v 1 EX 100     | +OK
         a> GET v              | $1 1
         b> MSET x 1 y 1       | +OK
         a> EXISTS x           | >2 $10 invalidate *1 $1 v :1",
    );
}
