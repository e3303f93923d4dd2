//! What embedded servers take from their process, and leave in it. This is one test, since it
//! measures the whole process.

#![cfg(target_os = "linux")]

use std::alloc::System;
use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use server_bin::allocator::{Counting, allocated_bytes};
use server_bin::{Frame, Server, Setup};

#[global_allocator]
static ALLOCATOR: Counting<System> = Counting(System);

const ROUNDS: usize = 30;

#[test]
fn servers_take_over_nothing_and_leave_nothing() {
    let before = belongings();
    // What the standard library and tokio set up once for the process comes with the first rounds.
    (0..3).for_each(round);
    let (descriptors, bytes) = (count("fd"), allocated_bytes());
    for number in 0..ROUNDS {
        round(number);
        assert_eq!(count("fd"), descriptors, "round {number}");
    }
    // The kernel lists a thread for a moment after it can be joined.
    let started = Instant::now();
    while belongings() != before && started.elapsed() < Duration::from_secs(60) {
        std::thread::sleep(Duration::from_millis(5));
    }
    assert_eq!(belongings(), before);
    let leaked = allocated_bytes().saturating_sub(bytes);
    assert!(leaked < 100 * ROUNDS, "{leaked} bytes");
    assert!(!tracing::dispatcher::has_been_set());

    maxmemory_holds_with_the_counting_allocator();
}

/// The working directory, the limits, the number of threads, and which signals are caught.
fn belongings() -> Vec<String> {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let field = |name| status.lines().find_map(|it| it.strip_prefix(name)).unwrap_or_default();
    // The C library keeps some signals above 31 for its threads.
    let caught = u64::from_str_radix(field("SigCgt:").trim(), 16).unwrap() & 0x7fff_ffff;
    let dir = std::env::current_dir().unwrap().display().to_string();
    let limits = fs::read_to_string("/proc/self/limits").unwrap();
    vec![dir, limits, caught.to_string(), field("Threads:").into(), field("THP_enabled:").into()]
}

fn count(kind: &str) -> usize {
    fs::read_dir(format!("/proc/self/{kind}")).unwrap().count()
}

/// Starts servers of one of three kinds, and stops them in the middle of all that has a thread.
fn round(number: usize) {
    let dir = tempfile::tempdir().unwrap();
    let renaming = format!("rename-command KEYS {}", "k".repeat(1000));
    let server = Server::start(Setup::from(renaming).dir(&dir)).unwrap();
    let (mut client, port) = (server.client().unwrap(), server.port());
    let other = match number % 3 {
        0 => Setup::from(format!("replicaof 127.0.0.1 {port}")),
        1 => Setup::from("cluster-enabled yes"),
        _ => {
            let file = dir.path().join("sentinel.conf");
            fs::write(&file, format!("sentinel monitor m 127.0.0.1 {port} 1\n")).unwrap();
            Setup::from("sentinel").file(file).dir(&dir)
        }
    };
    let other = Server::start(other).unwrap();
    let fill = "for n = 1, 1000 do redis.call('SADD', 'set', 'member ' .. n) end";
    for words in [&["EVAL", fill, "0"][..], &["FLUSHALL", "ASYNC"], &["EVAL", fill, "0"]] {
        client.call(words).unwrap();
    }
    if number.is_multiple_of(6) {
        assert_eq!(client.call(&["WAIT", "1", "0"]), Ok(Frame::Int(1)));
    }
    let mut socket = TcpStream::connect(server.address()).unwrap();
    socket.write_all(b"BGREWRITEAOF\r\nBLPOP jobs 0\r\n").unwrap();
    socket.read_exact(&mut [0]).unwrap();
    let servers = if number.is_multiple_of(2) { [server, other] } else { [other, server] };
    servers.into_iter().try_for_each(Server::stop).unwrap();
}

fn maxmemory_holds_with_the_counting_allocator() {
    let server = Server::start("port 0\nmaxmemory-policy allkeys-lru").unwrap();
    let (mut client, limit) = (server.client().unwrap(), allocated_bytes() + (2 << 20));
    client.call(&["CONFIG", "SET", "maxmemory", &limit.to_string()]).unwrap();
    for key in 0..1000 {
        client.call(&["SET", &key.to_string(), &"x".repeat(10_000)]).unwrap();
    }
    assert!(matches!(client.call(&["DBSIZE"]), Ok(Frame::Int(100..250))));
    assert!(allocated_bytes() < limit + (256 << 10));
}
