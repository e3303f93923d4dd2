//! The longest that any one command takes while data grows huge, meets a snapshot, shrinks,
//! and is thrown away.
//!
//! The machine pauses a thread too, so beside each time on the clock stands the time that the
//! thread spent on a core, and the first row does no work at all.

use std::time::{Duration, Instant};

use engine::Session;
use rustix::time::{ClockId, clock_gettime};

use crate::{connect, render, serve, start};

/// Commands between two readings of the thread's CPU time, which takes a system call.
const GROUP: usize = 16;

/// Adds `count` things, removes half of them one by one, and drops the rest at once.
struct Case {
    name: &'static str,
    count: usize,
    add: &'static str,
    remove: &'static str,
    drop: &'static str,
}

const CASES: &[Case] = &[
    Case {
        name: "nothing (the machine's own)",
        count: 20_000_000,
        add: "ECHO {}",
        remove: "ECHO {}",
        drop: "PING",
    },
    Case {
        name: "list of 10M",
        count: 10_000_000,
        add: "LPUSH list e:{}",
        remove: "RPOP list",
        drop: "UNLINK list",
    },
    Case {
        name: "list of 10M, trimmed",
        count: 10_000_000,
        add: "RPUSH list e:{}",
        remove: "LPOP list",
        drop: "LTRIM list 5000000 5001000",
    },
    Case {
        name: "hash of 10M",
        count: 10_000_000,
        add: "HSET hash f{} 0123456789ab",
        remove: "HDEL hash f{}",
        drop: "UNLINK hash",
    },
    Case {
        name: "Bloom filter of 10M",
        count: 10_000_000,
        add: "BF.ADD bloom e:{}",
        remove: "BF.EXISTS bloom e:{}",
        drop: "UNLINK bloom",
    },
    Case {
        name: "cuckoo filter of 10M",
        count: 10_000_000,
        add: "CF.INSERT cuckoo CAPACITY 4000000 ITEMS e:{}",
        remove: "CF.DEL cuckoo e:{}",
        drop: "UNLINK cuckoo",
    },
    Case {
        name: "set of 10M",
        count: 10_000_000,
        add: "SADD set m{}",
        remove: "SREM set m{}",
        drop: "UNLINK set",
    },
    Case {
        name: "bitmap of 10M",
        count: 10_000_000,
        add: "SETBIT bitmap {#} 1",
        remove: "SETBIT bitmap {#} 0",
        drop: "UNLINK bitmap",
    },
    Case {
        name: "20M keys",
        count: 20_000_000,
        add: "SET key:{} 0123456789abcdefghijklmnopqrstuv",
        remove: "DEL key:{}",
        drop: "FLUSHALL ASYNC",
    },
    Case {
        name: "sorted set of 10M",
        count: 10_000_000,
        add: "ZADD big {#} m{}",
        remove: "ZREM big m{}",
        drop: "UNLINK big",
    },
    Case {
        name: "stream of 10M, trimmed",
        count: 10_000_000,
        add: "XADD stream 1-* reading r:{}",
        remove: "XDEL stream 1-{#}",
        drop: "XTRIM stream MAXLEN 0",
    },
];

pub fn run(is_chosen: impl Fn(&str) -> bool) {
    let chosen = CASES.iter().filter(|case| is_chosen(&format!("pauses {}", case.name)));
    for (row, case) in chosen.enumerate() {
        if row == 0 {
            println!(
                "\n| Longest pause, ms (on a core) | Growing | Starting a snapshot | Shrinking | Dropping |"
            );
            println!("|---|--:|--:|--:|--:|");
        }
        let engine = start(2);
        let mut session = connect(&engine);
        let growing = longest(&mut session, case.add, 0..case.count);
        let sharing = {
            let (turn, started) = (engine.ask_for_snapshot(), Instant::now());
            let _image = turn.start(&engine, || ());
            let start = started.elapsed();
            // These hand the value over, and are the first to copy its chunks.
            let first_writes = longest(&mut session, case.add, case.count..case.count + GROUP);
            first_writes.max(Pause { on_the_clock: start, on_a_core: start })
        };
        let shrinking = longest(&mut session, case.remove, 0..case.count / 2);
        longest(&mut session, case.add, 0..case.count / 2);
        let mut dropping = longest(&mut session, case.drop, 0..1);
        // Writes go on, and are timed, for as long as the background thread is freeing.
        while is_freeing(&mut session) {
            dropping = dropping.max(longest(&mut session, "SET other:{} value", 0..10_000));
        }
        println!("| {} | {growing} | {sharing} | {shrinking} | {dropping} |", case.name);
    }
}

#[derive(Clone, Copy, Default)]
struct Pause {
    on_the_clock: Duration,
    on_a_core: Duration,
}

impl Pause {
    fn max(self, other: Self) -> Self {
        Self {
            on_the_clock: self.on_the_clock.max(other.on_the_clock),
            on_a_core: self.on_a_core.max(other.on_a_core),
        }
    }
}

impl std::fmt::Display for Pause {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [clock, core] =
            [self.on_the_clock, self.on_a_core].map(|time| time.as_secs_f64() * 1e3);
        write!(f, "{clock:.2} ({core:.2})")
    }
}

/// The longest that a group of commands takes, which no one command can exceed.
fn longest(session: &mut Session, template: &str, indexes: std::ops::Range<usize>) -> Pause {
    let cpu_time =
        || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).expect("a duration");
    let (mut longest, mut input) = (Pause::default(), Vec::new());
    for first in indexes.clone().step_by(GROUP) {
        input.clear();
        (first..indexes.end.min(first + GROUP))
            .for_each(|index| render(&mut input, template, || index));
        let (cpu_before, started) = (cpu_time(), Instant::now());
        serve(session, &input);
        let on_the_clock = started.elapsed();
        longest = longest
            .max(Pause { on_the_clock, on_a_core: on_the_clock.min(cpu_time() - cpu_before) });
    }
    longest
}

fn is_freeing(session: &mut Session) -> bool {
    let info = session.call(&["INFO", "memory"]).expect("INFO answers");
    let info = String::from_utf8_lossy(info.as_bytes().expect("INFO is text"));
    let pending = info.lines().find_map(|line| line.strip_prefix("lazyfree_pending_objects:"));
    pending.expect("INFO counts what waits to be freed") != "0"
}
