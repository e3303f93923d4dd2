//! Clients on different threads see each command happen whole, at one instant.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use engine::Engine;
use resp_proto::Frame;

use crate::support::{Client, in_parallel, items, settings, text};

/// Enough keys that they cannot all share a shard.
const KEYS: [&str; 8] = ["a", "b", "c", "d", "e", "f", "g", "h"];

/// Runs each of `writers` for `rounds` rounds, and each of `watchers` for as long as that takes.
fn race(engine: &Arc<Engine>, rounds: usize, writers: &[Round], watchers: &[Round]) {
    struct SetOnDrop<'a>(&'a AtomicBool);
    impl Drop for SetOnDrop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }

    let roles = [writers, watchers].concat();
    let have_ended: Vec<_> = writers.iter().map(|_| AtomicBool::new(false)).collect();
    in_parallel(engine, roles.len(), move |number, client| {
        let mut rng = fastrand::Rng::with_seed(number as u64);
        if let Some(has_ended) = have_ended.get(number) {
            let _on_panic_too = SetOnDrop(has_ended);
            return (0..rounds).for_each(|_| roles[number](client, &mut rng));
        }
        loop {
            roles[number](client, &mut rng);
            if have_ended.iter().all(|has_ended| has_ended.load(Ordering::Relaxed)) {
                break;
            }
        }
    });
}

/// One round of a client's work.
type Round = fn(&mut Client, &mut fastrand::Rng);

/// Naming the keys in any order is what would deadlock locks taken as they come.
fn shuffled_keys(rng: &mut fastrand::Rng) -> [&'static str; 8] {
    let mut keys = KEYS;
    rng.shuffle(&mut keys);
    keys
}

fn set_all_alike(client: &mut Client, rng: &mut fastrand::Rng) {
    let commands = (0..rng.usize(1..5)).map(|_| {
        let value = rng.u32(..);
        format!("MSET {}\n", shuffled_keys(rng).map(|key| format!("{key} {value}")).join(" "))
    });
    let replies = client.pipeline(commands.collect::<String>());
    assert!(replies.iter().all(|reply| *reply == Frame::Status("OK".into())), "{replies:?}");
}

fn see_all_alike(client: &mut Client, rng: &mut fastrand::Rng) {
    let command = format!("MGET {}\n", shuffled_keys(rng).join(" "));
    for values in client.pipeline(command.repeat(rng.usize(1..5))).into_iter().map(items) {
        assert!(values.iter().all(|value| *value == values[0]), "half an MSET: {values:?}");
    }
}

/// The names that a whole `SCAN` gives.
fn scan(client: &mut Client) -> Vec<String> {
    let (mut cursor, mut names) = ("0".to_owned(), Vec::new());
    loop {
        let mut reply = items(client.call(&format!("SCAN {cursor}")));
        names.extend(items(reply.pop().unwrap()).iter().map(|name| text(name).to_owned()));
        cursor = text(&reply[0]).to_owned();
        if cursor == "0" {
            return names;
        }
    }
}

#[test]
fn nobody_sees_half_an_mset() {
    race(
        &Engine::new(settings()),
        1500,
        &[set_all_alike as Round; 2],
        &[see_all_alike as Round; 2],
    );
}

#[test]
fn commands_on_whole_databases_fall_between_msets() {
    let upset: Round = |client, rng| {
        let command = ["FLUSHALL", "FLUSHDB ASYNC", "SWAPDB 0 1", "SWAPDB 1 0"][rng.usize(..4)];
        assert_eq!(client.call(command), Frame::Status("OK".into()));
    };
    let count: Round = |client, _| {
        let size = client.call("DBSIZE");
        assert!(matches!(size, Frame::Int(0 | 8)), "{size:?}");
        assert!(matches!(items(client.call("KEYS *")).len(), 0 | 8));
    };
    let walk: Round = |client, _| assert!(scan(client).iter().all(|name| KEYS.contains(&&**name)));
    let watchers = [set_all_alike, set_all_alike, see_all_alike, count, walk];
    race(&Engine::new(settings()), 100, &[upset, upset], &watchers);
}

#[test]
fn no_incr_is_lost_even_while_databases_swap() {
    const ROUNDS: usize = 300;
    let add: Round = |client, rng| {
        client.pipeline(shuffled_keys(rng).map(|key| format!("INCR {key}\n")).concat());
    };
    let swap: Round = |client, _| drop(client.call("SWAPDB 0 1"));
    for watchers in [&[][..], &[swap]] {
        let engine = Engine::new(settings());
        race(&engine, ROUNDS, &[add; 4], watchers);
        let mut client = Client::connect(&engine);
        for key in KEYS {
            let replies = client.pipeline(format!("SELECT 0\nINCR {key}\nSELECT 1\nINCR {key}\n"));
            let [_, Frame::Int(first), _, Frame::Int(second)] = replies[..] else {
                panic!("{replies:?}");
            };
            assert_eq!(first + second - 2, 4 * ROUNDS as i64);
        }
    }
}

#[test]
fn a_key_being_renamed_always_has_exactly_one_name() {
    let rename: Round = |client, rng| {
        let [to, from @ ..] = shuffled_keys(rng);
        client.pipeline(from.map(|from| format!("RENAME {from} {to}\n")).concat());
    };
    let by_name: Round = |client, rng| {
        let command = format!("EXISTS {}", shuffled_keys(rng).join(" "));
        assert_eq!(client.call(&command), Frame::Int(1));
    };
    let as_a_whole: Round = |client, _| {
        assert_eq!(client.call("DBSIZE"), Frame::Int(1));
        assert!(KEYS.contains(&text(&client.call("RANDOMKEY"))));
    };
    for watcher in [by_name, as_a_whole] {
        let engine = Engine::new(settings());
        Client::connect(&engine).call("SET a v");
        race(&engine, 500, &[rename; 2], &[watcher]);
    }
}

#[test]
fn a_scan_gives_every_lasting_key_while_others_come_and_go() {
    const LASTING: usize = 500;
    let churn: Round = |client, rng| {
        let names = (0..200).map(|_| format!(" brief:{}", rng.u32(..))).collect::<Vec<_>>();
        client.call(&format!("MSET{} v", names.join(" v")));
        assert_eq!(client.call(&format!("DEL{}", names.concat())), Frame::Int(200));
    };
    let walk: Round = |client, _| {
        let lasting: BTreeSet<_> =
            scan(client).into_iter().filter(|name| name.starts_with("lasting:")).collect();
        assert_eq!(lasting.len(), LASTING);
    };
    let engine = Engine::new(settings());
    let fill: String = (0..LASTING).map(|i| format!("SET lasting:{i} v\n")).collect();
    Client::connect(&engine).pipeline(fill);
    race(&engine, 10, &[walk], &[churn; 2]);
}
