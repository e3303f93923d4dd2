//! The journal of any history, replayed into a fresh engine at another time, gives the same data.
//!
//! A seed fixes each client's commands, though not how the threads interleave them.

mod commands;
mod contents;

use std::collections::{BTreeMap, BTreeSet};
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
const SEEDS: u64 = 20;
const DATABASES: usize = 2;

/// Every other history runs under these, so that small values take the forms of large ones.
const LOW_THRESHOLDS: &str = "CONFIG SET hash-max-listpack-entries 1 list-max-listpack-size 2 \
    set-max-intset-entries 1 set-max-listpack-entries 1 zset-max-listpack-entries 1 \
    stream-node-max-entries 2 hll-sparse-max-bytes 25 bf-initial-size 2 cf-initial-size 4";

struct Draw {
    rng: fastrand::Rng,
    templates: Vec<&'static str>,
    clock: Arc<Clock>,
    lifetimes_ms: Range<i64>,
}

impl Draw {
    fn template(&mut self) -> &'static str {
        let choices = match self.rng.u8(..100) {
            0 => commands::SWEEPING,
            1..20 => commands::KEYS,
            _ => &self.templates,
        };
        choices[self.rng.usize(..choices.len())]
    }

    fn fill(&mut self, template: &str) -> String {
        template.split(' ').map(|word| self.expand(word)).collect::<Vec<_>>().join(" ")
    }

    fn one_of(&mut self, templates: &[&str]) -> String {
        let template = templates[self.rng.usize(..templates.len())];
        self.fill(template)
    }

    fn expand(&mut self, word: &str) -> String {
        let has_passed = self.rng.u8(..10) == 0;
        let ms = if has_passed { -5000 } else { self.rng.i64(self.lifetimes_ms.clone()) };
        let deadline = self.clock.0.load(Ordering::Relaxed) + ms;
        match word {
            "key" => self.one_of(&["a", "a", "b", "c"]),
            "member" => format!("m{}", self.rng.u8(..6)),
            "score" => self.one_of(&["0", "1", "-2", "0.1", "0.7"]),
            "count" => self.rng.u8(..4).to_string(),
            "index" => self.rng.i8(-2..3).to_string(),
            "offset" => self.rng.u8(..).to_string(),
            "bit" => self.one_of(&["0", "1"]),
            "end" => self.one_of(&["LEFT", "RIGHT"]),
            "id" => format!("0-{}", self.rng.u8(1..6)),
            "group" => self.one_of(&["g", "g", "h"]),
            "consumer" => self.one_of(&["p", "q"]),
            "references" => self.one_of(&["KEEPREF", "DELREF", "ACKED"]),
            "release" => self.one_of(&["SILENT", "FAIL", "FATAL"]),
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

#[derive(Default)]
struct History {
    journal: Vec<u8>,
    /// The templates that got some other reply than an error. One that never does is misspelt.
    accepted: BTreeSet<&'static str>,
}

#[derive(Clone, Default)]
struct Recording(Arc<Mutex<History>>);

impl JournalSink for Recording {
    fn append(&mut self, commands: &[u8], _: engine::Position) {
        self.0.lock().journal.extend_from_slice(commands);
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

    /// Runs random commands from several clients, for a minute at most.
    fn make_history(
        &self,
        seed: u64,
        templates: &[&'static str],
        lifetimes_ms: Range<i64>,
    ) -> History {
        let (recording, engine, clock) =
            (Recording::default(), self.engine.clone(), self.clock.clone());
        engine.set_journal(Some(Box::new(recording.clone())));
        let (history, templates) = (recording.0.clone(), templates.to_vec());
        in_parallel(&self.engine, 3, move |number, client| {
            let mut draw = Draw {
                rng: fastrand::Rng::with_seed(seed << 8 | number as u64),
                templates: templates.clone(),
                clock: clock.clone(),
                lifetimes_ms: lifetimes_ms.clone(),
            };
            for _ in 0..20 {
                let templates: Vec<_> = (0..draw.rng.u8(1..6)).map(|_| draw.template()).collect();
                let commands: String = templates.iter().map(|it| draw.fill(it) + "\n").collect();
                for (template, reply) in templates.into_iter().zip(client.pipeline(&commands)) {
                    if !matches!(reply, Frame::Error(_)) {
                        history.lock().accepted.insert(template);
                    }
                }
                clock.0.fetch_add(draw.rng.i64(0..300), Ordering::Relaxed);
                if draw.rng.u8(..8) == 0 {
                    engine.expire_due();
                }
            }
        });
        std::mem::take(&mut recording.0.lock())
    }

    /// The value and the deadline of every key, once it is `now_ms`.
    fn data_at(&self, now_ms: i64) -> BTreeMap<(usize, String), Vec<Frame>> {
        self.clock.0.store(now_ms, Ordering::Relaxed);
        let (mut client, mut data) = (Client::connect(&self.engine), BTreeMap::new());
        for db in 0..DATABASES {
            client.call(&format!("SELECT {db}"));
            for key in items(client.call("KEYS *")).iter().map(text) {
                data.extend(contents::of(&mut client, key).map(|it| ((db, key.to_owned()), it)));
            }
        }
        data
    }

    /// What `INFO keysizes` still counts once the keys have gone one by one: any that it had wrong.
    fn miscounted_sizes(&self) -> Option<String> {
        let mut client = Client::connect(&self.engine);
        while self.engine.expire_due() {}
        for db in 0..DATABASES {
            client.call(&format!("SELECT {db}"));
            for key in items(client.call("KEYS *")) {
                client.call(&format!("DEL {}", text(&key)));
            }
        }
        Some(text(&client.call("INFO keysizes")).to_owned()).filter(|sizes| sizes.contains(':'))
    }
}

/// Replays histories of each of `types`, and then of all of them together.
fn check_replay(types: &[(&str, &[&'static str])], lifetimes_ms: Range<i64>, replay_at_ms: i64) {
    let together: Vec<_> = types.iter().flat_map(|(_, templates)| *templates).copied().collect();
    let mut faults = Vec::new();
    'types: for &(name, templates) in types.iter().chain([&("all types", &together[..])]) {
        let (mut keys_compared, mut accepted) = (0, BTreeSet::new());
        for seed in 0..SEEDS {
            let (original, copy) = (Server::at(START_MS), Server::at(replay_at_ms));
            for server in [&original, &copy].into_iter().filter(|_| seed % 2 == 1) {
                let reply = Client::connect(&server.engine).call(LOW_THRESHOLDS);
                assert_eq!(reply, Frame::Status("OK".into()));
            }
            let history = original.make_history(seed, templates, lifetimes_ms.clone());
            accepted.extend(history.accepted);
            let replies = Client::connect(&copy.engine).pipeline(&history.journal);
            let now_ms = replay_at_ms.max(original.clock.0.load(Ordering::Relaxed));
            let (data, copied) = (original.data_at(now_ms), copy.data_at(now_ms));
            keys_compared += data.len();
            let error = replies.iter().find(|reply| matches!(reply, Frame::Error(_)));
            let fault = error.map(|error| format!("{error:?}")).or_else(|| {
                let key =
                    data.keys().chain(copied.keys()).find(|k| data.get(k) != copied.get(k))?;
                Some(format!(
                    "{key:?} is\n{:?}\nbut replays as\n{:?}",
                    data.get(key),
                    copied.get(key)
                ))
            });
            if let Some(fault) = fault.or_else(|| original.miscounted_sizes()) {
                faults
                    .push(format!("{name}, seed {seed}: {fault}\n{}", readable(&history.journal)));
                continue 'types;
            }
        }
        let refused: Vec<_> = templates.iter().filter(|it| !accepted.contains(*it)).collect();
        if keys_compared < SEEDS as usize || (templates != together && !refused.is_empty()) {
            faults.push(format!(
                "{name}: {keys_compared} keys compared; always refused: {refused:?}"
            ));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

/// A journal without its lengths.
fn readable(journal: &[u8]) -> String {
    let text = journal.escape_ascii().to_string();
    let words = text.split(r"\r\n").filter(|word| !word.starts_with('$'));
    words.map(|word| if word.starts_with('*') { ";" } else { word }).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_later_replay_keeps_every_deadline_where_it_was() {
    check_replay(commands::TYPES, 2 * HOUR_MS..3 * HOUR_MS, START_MS + HOUR_MS);
}

/// Only the journal may say when a key expired: after `SET k v PX 5` and `PERSIST k`, a replay that
/// let the deadline pass would lose the key. So this replay's clock precedes every deadline.
#[test]
fn the_journal_says_when_each_key_expired() {
    // Streams are left out: no server takes a time of delivery that is still to come.
    let types = commands::TYPES.iter().copied().filter(|&(name, _)| name != "streams");
    check_replay(&types.collect::<Vec<_>>(), 1000..2500, START_MS - HOUR_MS);
}
