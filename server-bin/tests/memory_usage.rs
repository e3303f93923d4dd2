//! `MEMORY USAGE` against what the allocator handed out, for every type.
//!
//! The count is of the whole process, so this file has one test.

use std::alloc::System;
use std::ops::RangeInclusive;

use engine::settings::Settings;
use engine::{Engine, Peer, Session};
use resp_proto::Frame;
use server_bin::allocator::{Counting, allocated_bytes};

#[global_allocator]
static ALLOCATOR: Counting<System> = Counting(System);

/// Commands that add and remove element `#` of `key`. `LONG` stands for [`LONG_BYTES`].
struct Case {
    name: &'static str,
    add: &'static str,
    remove: Option<&'static str>,
    /// Whether the elements that stay are the newest tenth, rather than every tenth.
    keeps_newest: bool,
}

const fn shrinking(name: &'static str, add: &'static str, remove: &'static str) -> Case {
    Case { name, add, remove: Some(remove), keeps_newest: false }
}

/// As in Redis, a stream frees an entry only with the rest of its block.
const fn stream(name: &'static str, add: &'static str, remove: &'static str) -> Case {
    Case { keeps_newest: true, ..shrinking(name, add, remove) }
}

const fn growing(name: &'static str, add: &'static str) -> Case {
    Case { name, add, remove: None, keeps_newest: false }
}

const CASES: &[Case] = &[
    growing("string", "APPEND key part:#"),
    growing("bitmap", "SETBIT key #0 1"),
    growing("HyperLogLog", "PFADD key #"),
    growing("Bloom filter", "BF.ADD key #"),
    shrinking("cuckoo filter", "CF.INSERT key CAPACITY 512 ITEMS #", "CF.DEL key #"),
    shrinking("list", "RPUSH key element:#", "LREM key -1 element:#"),
    shrinking("list, long", "RPUSH key LONG#", "RPOP key"),
    shrinking("hash", "HSET key field:# value:#", "HDEL key field:#"),
    shrinking("hash, long", "HSET key field:# LONG", "HDEL key field:#"),
    shrinking("hash, deadlines", "HSETEX key EX 9999 FIELDS 1 field:# v", "HDEL key field:#"),
    shrinking("set", "SADD key member:#", "SREM key member:#"),
    shrinking("set, integers", "SADD key #", "SREM key #"),
    shrinking("set, long", "SADD key LONG#", "SREM key LONG#"),
    shrinking("sorted set", "ZADD key # member:#", "ZREM key member:#"),
    shrinking("sorted set, long", "ZADD key 0 LONG#", "ZREM key LONG#"),
    stream("stream", "XADD key #-1 field value:#", "XDEL key #-1"),
    stream(
        "stream, pending",
        "XGROUP CREATE key g 0 MKSTREAM; XADD key #-1 f v; XREADGROUP GROUP g c STREAMS key >",
        "XACKDEL key g IDS 1 #-1",
    ),
    growing("stream, idempotent", "XADD key IDMP producer # * field value"),
];

/// How many keys, with how many elements each.
const SIZES: [(usize, usize); 3] = [(200, 5), (10, 200), (1, 6000)];
/// The allocator counts the bytes that were asked for, and `MEMORY USAGE` the size classes that they
/// were rounded up to, so it may say a little more.
const AGREEMENT: RangeInclusive<f64> = 0.97..=1.1;
/// No key is charged for the word that each of four tables keeps for each class of length it has met.
const TALLY_BYTES: f64 = 4.0 * 10.0 * 8.0;
/// Enough for a block of its own, and nearly a size class, so that rounding hides no error.
const LONG_BYTES: usize = 345;

struct Rig {
    session: Session,
    keys: usize,
}

impl Rig {
    fn call(&mut self, command: &str) -> Frame {
        self.session.call(&command.split(' ').collect::<Vec<_>>()).expect("a reply")
    }

    fn run(&mut self, template: &str, elements: impl Iterator<Item = usize> + Clone) {
        let template = template.replace("LONG", &"x".repeat(LONG_BYTES));
        for key in 0..self.keys {
            let template = template.replace("key", &format!("key:{key}"));
            for element in elements.clone() {
                for command in template.replace('#', &(element + 1).to_string()).split("; ") {
                    if let Frame::Error(error) = self.call(command) {
                        assert!(error.starts_with(b"BUSYGROUP"), "{command}: {error:?}");
                    }
                }
            }
        }
    }

    fn reported_bytes(&mut self) -> f64 {
        let keys = 0..self.keys;
        let usage = |key| match self.call(&format!("MEMORY USAGE key:{key}")) {
            Frame::Int(bytes) => bytes as f64,
            other => panic!("MEMORY USAGE gave {other:?}"),
        };
        keys.map(usage).sum()
    }
}

#[test]
fn usage_is_what_was_allocated_and_falls_when_elements_go() {
    let mut faults = Vec::new();
    for (case, (keys, elements)) in CASES.iter().flat_map(|case| SIZES.map(|size| (case, size))) {
        let mut settings = Settings::default();
        settings.threads = 1;
        // These allocate too, for no key.
        (settings.latency_tracking, settings.slowlog_log_slower_than) = (false, -1);
        let engine = Engine::new(settings);
        let mut rig = Rig { session: engine.connect(Peer::in_process()).unwrap(), keys };
        // The first lookup in a shard makes its empty table, which is no key's cost.
        (0..200).for_each(|key| drop(rig.call(&format!("MEMORY USAGE key:{key}"))));
        let before = allocated_bytes();
        let mut measure = |rig: &mut Rig, stage: &str| {
            let (reported, real) = (rig.reported_bytes(), (allocated_bytes() - before) as f64);
            if reported + TALLY_BYTES < real * AGREEMENT.start()
                || reported > real * AGREEMENT.end()
            {
                faults.push(format!("{}, {elements}, {stage}: {reported} for {real}", case.name));
            }
            real
        };
        rig.run(case.add, 0..elements);
        let full = measure(&mut rig, "full");
        // Memory goes back a block at a time, so it takes many blocks to see that.
        let Some(remove) = case.remove.filter(|_| keys == 1) else { continue };
        match case.keeps_newest {
            true => rig.run(remove, 0..elements / 10 * 9),
            false => rig.run(remove, (0..elements).rev().filter(|element| element % 10 != 0)),
        }
        let left = measure(&mut rig, "thinned");
        if left > full * 0.3 {
            faults.push(format!("{}, {elements}: {left} of {full} bytes are left", case.name));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}
