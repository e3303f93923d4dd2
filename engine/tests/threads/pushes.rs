//! The order of messages, notifications and invalidations.

use std::sync::atomic::{AtomicI64, Ordering};

use engine::Engine;
use resp_proto::Frame;

use crate::support::{Client, in_parallel, items, settings, text};

const ROUNDS: usize = 300;

/// The payloads of the messages that a RESP2 subscriber has been sent.
fn payloads(subscriber: &mut Client) -> Vec<String> {
    let mut frames = subscriber.pipeline("PING\n");
    frames.pop();
    frames.into_iter().map(|frame| text(items(frame).last().unwrap()).to_owned()).collect()
}

#[test]
fn subscribers_agree_and_get_a_transaction_or_a_script_in_one_piece() {
    let engine = Engine::new(settings());
    let mut subscribers = ["SUBSCRIBE a b", "PSUBSCRIBE ?"].map(|command| {
        let mut subscriber = Client::connect(&engine);
        subscriber.call(command);
        subscriber
    });
    in_parallel(&engine, 4, |number, client| {
        for round in 0..ROUNDS {
            let it = format!("{number}-{round}");
            client.pipeline(match number {
                0 => format!("EVAL \"for _, c in ipairs(ARGV) do redis.call('publish', c, '{it}') end\" 0 a b\n"),
                _ => format!("MULTI\nPUBLISH a {it}\nINCR k{number}\nPUBLISH b {it}\nEXEC\n"),
            });
        }
    });
    let [first, second] = subscribers.each_mut().map(payloads);
    assert_eq!(first.len(), 4 * ROUNDS * 2);
    assert_eq!(first, second);
    assert!(first.as_chunks().0.iter().all(|[a, b]| a == b));
}

#[test]
fn no_message_comes_outside_its_subscription() {
    in_parallel(&Engine::new(settings()), 4, |number, client| {
        for round in 0..ROUNDS * 3 {
            if number > 1 {
                client.pipeline("PUBLISH a 1\n".repeat(3));
                continue;
            }
            let mut frames = client.pipeline("SUBSCRIBE a\n");
            frames.extend(client.pipeline(["UNSUBSCRIBE\nPING\n", "RESET\nPING\n"][round % 2]));
            assert_eq!(frames.pop(), Some(Frame::Status("PONG".into())));
            let ending = frames.pop().unwrap();
            assert!(round % 2 == 1 || text(&items(ending)[0]) == "unsubscribe");
            for (index, frame) in frames.into_iter().enumerate() {
                let expected = if index == 0 { "subscribe" } else { "message" };
                assert_eq!(text(&items(frame)[0]), expected);
            }
        }
    });
}

#[test]
fn the_events_of_a_key_come_in_the_order_of_its_writes() {
    let engine = Engine::new(settings());
    let mut subscriber = Client::connect(&engine);
    subscriber.pipeline("CONFIG SET notify-keyspace-events Kl\nSUBSCRIBE __keyspace@0__:a\n");
    in_parallel(&engine, 4, |number, client| {
        for _ in 0..ROUNDS {
            client.call(["RPUSH a 1", "RPUSH b 1", "BLPOP a b 0", "BLPOP b a 0"][number]);
        }
    });
    let events = payloads(&mut subscriber);
    assert_eq!(events.len(), 2 * ROUNDS);
    let mut len = 0;
    for event in events {
        len += if event == "rpush" { 1 } else { -1 };
        assert!(len >= 0, "a pop was published before its push");
    }
}

#[test]
fn a_cache_that_obeys_its_invalidations_is_never_stale() {
    static ACKNOWLEDGED: AtomicI64 = AtomicI64::new(0);
    let engine = Engine::new(settings());
    Client::connect(&engine).call("SET n 0");
    in_parallel(&engine, 3, |number, client| {
        if number == 0 {
            for _ in 0..ROUNDS * 10 {
                client.call("INCR n");
                ACKNOWLEDGED.fetch_add(1, Ordering::SeqCst);
            }
            return;
        }
        client.pipeline(format!("HELLO 3\nCLIENT TRACKING ON {}\n", ["", "BCAST"][number - 1]));
        let mut cached = None::<i64>;
        for _ in 0..ROUNDS * 10 {
            let at_least = ACKNOWLEDGED.load(Ordering::SeqCst);
            for frame in client.pipeline(if cached.is_some() { "PING\n" } else { "GET n\n" }) {
                match frame {
                    Frame::Push(_) => cached = None,
                    Frame::Bulk(_) => cached = text(&frame).parse().ok(),
                    _ => {}
                }
            }
            assert!(cached.is_none_or(|cached| cached >= at_least));
        }
    });
}
