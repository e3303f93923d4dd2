//! The journal of any history, replayed into a fresh engine at another time, gives the same data.
//!
//! A seed fixes each client's commands, though not how the threads interleave them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use engine::{CommandTable, Engine, Host, JournalSink};
use parking_lot::Mutex;
use resp_proto::Frame;

use crate::support::{Client, in_parallel, items, settings, text};

const START_MS: i64 = 1_700_000_000_000;
const HOUR_MS: i64 = 3_600_000;
const DATABASES: usize = 3;
const KEYS: [&str; 6] = ["a", "b", "c", "d", "e", "f"];

/// [`Draw::expand`] fills in the words in lower case.
const COMMANDS: &[&str] = &[
    "SET key value",
    "SET key value expiry",
    "SET key value NX expiry",
    "SET key value XX GET KEEPTTL",
    "SET key value IFNE value expiry",
    "SETNX key value",
    "SETEX key seconds value",
    "PSETEX key ms value",
    "GETSET key value",
    "GET key",
    "GETDEL key",
    "GETEX key expiry",
    "GETEX key PERSIST",
    "MSET key value key value",
    "MSETNX key value key value",
    "MSETEX 2 key value key value expiry",
    "MSETEX 2 key value key value XX KEEPTTL",
    "APPEND key value",
    "SETRANGE key 2 value",
    "INCR key",
    "DECRBY key value",
    "INCRBYFLOAT key value",
    "INCREX key expiry",
    "INCREX key BYFLOAT value PERSIST",
    "DELEX key IFEQ value",
    "DEL key key",
    "UNLINK key",
    "RENAME key key",
    "RENAMENX key key",
    "COPY key key",
    "COPY key key DB db REPLACE",
    "MOVE key db",
    "EXPIRE key seconds condition",
    "PEXPIRE key ms condition",
    "EXPIREAT key unix-seconds condition",
    "PEXPIREAT key unix-ms condition",
    "PERSIST key",
    "SELECT db",
];

/// These are rarer, so that a wrong effect is seldom wiped out before it is seen.
const SWEEPING_COMMANDS: &[&str] = &["SWAPDB db db", "SWAPDB db db", "FLUSHDB", "FLUSHALL ASYNC"];

struct Draw {
    rng: fastrand::Rng,
    clock: Arc<Clock>,
    lifetimes_ms: Range<i64>,
}

impl Draw {
    fn command(&mut self) -> String {
        let choices = if self.rng.u8(..60) == 0 { SWEEPING_COMMANDS } else { COMMANDS };
        self.one_of(choices) + "\n"
    }

    fn one_of(&mut self, templates: &[&str]) -> String {
        let template = templates[self.rng.usize(..templates.len())];
        template.split(' ').map(|word| self.expand(word)).collect::<Vec<_>>().join(" ")
    }

    fn expand(&mut self, word: &str) -> String {
        let has_passed = self.rng.u8(..10) == 0;
        let ms = if has_passed { -5000 } else { self.rng.i64(self.lifetimes_ms.clone()) };
        let deadline = self.clock.0.load(Ordering::Relaxed) + ms;
        match word {
            "key" => KEYS[self.rng.usize(..KEYS.len())].to_owned(),
            "value" => self.one_of(&["1", "7", "-3", "0.1", "text"]),
            "db" => self.rng.usize(..DATABASES).to_string(),
            "condition" => self.one_of(&["", "", "NX", "XX", "GT", "LT"]),
            "expiry" => self.one_of(&["EX seconds", "PX ms", "EXAT unix-seconds", "PXAT unix-ms"]),
            "seconds" => (ms / 1000).to_string(),
            "ms" => ms.to_string(),
            "unix-seconds" => (deadline / 1000).to_string(),
            "unix-ms" => deadline.to_string(),
            literal => literal.to_owned(),
        }
    }
}

struct Clock(AtomicI64);

impl Host for Clock {
    fn now(&self) -> Duration {
        Duration::from_millis(self.0.load(Ordering::Relaxed) as u64)
    }
}

#[derive(Clone, Default)]
struct Journal(Arc<Mutex<Vec<u8>>>);

impl JournalSink for Journal {
    fn append(&mut self, commands: &[u8]) {
        self.0.lock().extend_from_slice(commands);
    }
}

struct Server {
    engine: Arc<Engine>,
    clock: Arc<Clock>,
}

impl Server {
    fn at(now_ms: i64) -> Self {
        let clock = Arc::new(Clock(now_ms.into()));
        Self {
            engine: Engine::with_host(settings(), CommandTable::built_in(), clock.clone()),
            clock,
        }
    }

    /// Runs random commands from several clients, for a minute at most, and gives their journal.
    fn make_history(&self, seed: u64, lifetimes_ms: Range<i64>) -> Vec<u8> {
        let (journal, engine, clock) =
            (Journal::default(), self.engine.clone(), self.clock.clone());
        engine.set_journal(Some(Box::new(journal.clone())));
        in_parallel(&self.engine, 3, move |number, client| {
            let rng = fastrand::Rng::with_seed(seed << 8 | number as u64);
            let mut draw = Draw { rng, clock: clock.clone(), lifetimes_ms: lifetimes_ms.clone() };
            for _ in 0..20 {
                let commands: String = (0..draw.rng.u8(1..6)).map(|_| draw.command()).collect();
                for reply in client.pipeline(&commands) {
                    let is_misspelt =
                        matches!(reply, Frame::Error(text) if text == "ERR syntax error");
                    assert!(!is_misspelt, "{commands}");
                }
                clock.0.fetch_add(draw.rng.i64(0..300), Ordering::Relaxed);
                if draw.rng.u8(..8) == 0 {
                    engine.expire_due();
                }
            }
        });
        journal.0.lock().clone()
    }

    /// The value and the deadline of every key, once it is `now_ms`.
    fn data_at(&self, now_ms: i64) -> BTreeMap<(usize, String), Vec<Frame>> {
        self.clock.0.store(now_ms, Ordering::Relaxed);
        let (mut client, mut data) = (Client::connect(&self.engine), BTreeMap::new());
        for db in 0..DATABASES {
            client.call(&format!("SELECT {db}"));
            for key in items(client.call("KEYS *")).iter().map(text) {
                let facts = client.pipeline(format!("GET {key}\nPEXPIRETIME {key}\n"));
                data.insert((db, key.to_owned()), facts);
            }
        }
        data
    }
}

fn check_replay(lifetimes_ms: Range<i64>, replay_at_ms: i64) {
    let mut keys_compared = 0;
    for seed in 0..50 {
        let (original, copy) = (Server::at(START_MS), Server::at(replay_at_ms));
        let journal = original.make_history(seed, lifetimes_ms.clone());
        let context = || format!("seed {seed}, journal {}", journal.escape_ascii());
        for reply in Client::connect(&copy.engine).pipeline(&journal) {
            assert!(!matches!(reply, Frame::Error(_)), "{reply:?} from {}", context());
        }
        let now_ms = replay_at_ms.max(original.clock.0.load(Ordering::Relaxed));
        let data = original.data_at(now_ms);
        assert_eq!(copy.data_at(now_ms), data, "{}", context());
        keys_compared += data.len();
    }
    assert!(keys_compared > 100, "the histories leave too little to compare");
}

#[test]
fn a_later_replay_keeps_every_deadline_where_it_was() {
    check_replay(2 * HOUR_MS..3 * HOUR_MS, START_MS + HOUR_MS);
}

/// Only the journal may say when a key expired: after `SET k v PX 5` and `PERSIST k`, a replay that
/// let the deadline pass would lose the key. So this replay's clock precedes every deadline.
#[test]
fn the_journal_says_when_each_key_expired() {
    check_replay(1000..2500, START_MS - HOUR_MS);
}
