//! `maxmemory` against the real allocator.

use std::net::TcpStream;
use std::thread;

use resp_proto::Frame;

use crate::harness::{Client, Server, encode, eventually, status};

const LIMIT_BYTES: usize = 8 << 20;
/// A command on each thread, the threads' unreported counts, and the clients' buffers.
const OVERSHOOT_BYTES: usize = 512 << 10;

fn start(policy: &str) -> Server {
    let limit = LIMIT_BYTES.to_string();
    Server::start(&["--save", "", "--maxmemory", &limit, "--maxmemory-policy", policy])
}

fn write_new_keys(client: &mut Client<TcpStream>, prefix: &str, keys: usize) {
    let value = "v".repeat(1000);
    let set = |key| encode(&format!("SET {prefix}:{key} {value} EX 9999"));
    client.send((0..keys).flat_map(set).collect::<Vec<_>>());
    (0..keys).for_each(|_| assert_eq!(client.reply(), Some(status("OK"))));
}

#[test]
fn the_limit_holds_under_pipelined_writes_on_two_threads_and_the_cache_stays_full() {
    for policy in ["allkeys-lru", "allkeys-lfu", "volatile-ttl"] {
        let server = start(policy);
        thread::scope(|scope| {
            for writer in 0..3 {
                let mut client = server.connect();
                scope.spawn(move || {
                    for round in 0..80 {
                        write_new_keys(&mut client, &format!("{writer}:{round}"), 100);
                        let used = client.info("used_memory");
                        assert!(used < LIMIT_BYTES + OVERSHOOT_BYTES, "{used} under {policy}");
                    }
                });
            }
        });
        let mut client = server.connect();
        assert!(client.info("used_memory") > LIMIT_BYTES - 2 * OVERSHOOT_BYTES);
        // More may be evicted between the two readings.
        eventually("every key to be kept or counted as evicted", || {
            let left = 3 * 80 * 100 - client.info("evicted_keys");
            client.call("DBSIZE") == Frame::Int(left as i64)
        });
    }
}

#[test]
fn a_value_that_is_freed_in_the_background_takes_no_others_with_it() {
    let server = start("allkeys-lrm");
    let mut client = server.connect();
    client.call("SETRANGE large 4000000 x");
    thread::sleep(std::time::Duration::from_millis(50));
    let mut round = 0;
    while client.call("EXISTS large") == Frame::Int(1) {
        write_new_keys(&mut client, &round.to_string(), 100);
        round += 1;
    }
    eventually("freeing", || client.info("lazyfree_pending_objects") == 0);
    let evicted = client.info("evicted_keys");
    write_new_keys(&mut client, "later", 100);
    // Small keys that the hand met first went too, but no more than made room for others.
    assert!(100 * round - evicted > 2000, "{evicted} of {round} hundred");
    assert_eq!(client.info("evicted_keys"), evicted);
}

#[test]
fn a_transaction_is_not_postponed_for_ever_by_the_memory_that_it_takes_to_plan() {
    let server = start("allkeys-random");
    let mut client = server.connect();
    (0..80).for_each(|round| write_new_keys(&mut client, &round.to_string(), 100));
    client.send([encode("MULTI"), encode("INCR n").repeat(5000), encode("EXEC")].concat());
    let last = (0..5002).map(|_| client.reply()).last().flatten();
    assert!(matches!(last, Some(Frame::Array(replies)) if replies.len() == 5000));
}

#[test]
fn a_lower_limit_is_reached_with_no_more_commands() {
    let server = start("allkeys-lru");
    let mut client = server.connect();
    (0..60).for_each(|round| write_new_keys(&mut client, &round.to_string(), 100));
    client.call("CONFIG SET maxmemory 3mb maxmemory-eviction-tenacity 0");
    eventually("the limit", || client.info("used_memory") < (3 << 20) + OVERSHOOT_BYTES);
    assert!(client.info("evicted_keys") < 6000);
}

#[test]
fn a_snapshot_file_keeps_what_the_policy_knows_of_each_key() {
    let server = Server::start(&["--enable-debug-command", "yes", "--lfu-decay-time", "0"]);
    let mut client = server.connect();
    client.call("CONFIG SET maxmemory-policy allkeys-lfu lfu-log-factor 0");
    (0..10).for_each(|_| _ = client.call("INCR k"));
    assert_eq!(client.call("DEBUG RELOAD"), status("OK"));
    assert_eq!(client.call("OBJECT FREQ k"), Frame::Int(14));

    client.call("CONFIG SET maxmemory-policy allkeys-lru");
    let payload = client.call("DUMP k");
    let words = [b"RESTORE", &b"j"[..], b"0", payload.as_bytes().unwrap(), b"IDLETIME", b"5000"];
    let mut restore = Vec::new();
    resp_proto::write_command(&mut restore, &words);
    client.send(restore);
    assert_eq!(
        [client.reply().unwrap(), client.call("DEBUG RELOAD")],
        [status("OK"), status("OK")]
    );
    assert!(matches!(client.call("OBJECT IDLETIME j"), Frame::Int(5000..6000)));
}
