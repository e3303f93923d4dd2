//! `kill -9` at random moments, with default settings, loses no write that was acknowledged.

use std::io::Write;
use std::net::TcpStream;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use resp_proto::Frame;

use crate::harness::{Client, Server, encode, eventually};

const ROUNDS: usize = 12;
const WRITERS: usize = 3;

/// Adds the next numbers to a list and counts them, a transaction for each, until the server dies.
fn write(mut client: Client<TcpStream>, id: usize, acknowledged: &AtomicUsize) {
    loop {
        let first = acknowledged.load(Ordering::Relaxed);
        let transaction = |n| {
            let push = format!("RPUSH list{id} {n}");
            ["MULTI", &push, &format!("INCR count{id}"), "EXEC"].map(encode).concat()
        };
        let batch: Vec<u8> = (first..first + 16).flat_map(transaction).collect();
        if client.socket.write_all(&batch).is_err() {
            return;
        }
        while acknowledged.load(Ordering::Relaxed) < first + 16 {
            match client.reply() {
                Some(Frame::Array(_)) => _ = acknowledged.fetch_add(1, Ordering::Relaxed),
                Some(Frame::Status(_)) => {}
                Some(other) => panic!("{other:?}"),
                None => return,
            }
        }
    }
}

/// Gives the length of the list, which must be whole.
fn check(client: &mut Client<TcpStream>, id: usize, acknowledged: usize) -> usize {
    let Frame::Array(list) = client.call(&format!("LRANGE list{id} 0 -1")) else { panic!() };
    assert!(list.len() >= acknowledged, "{} of {acknowledged} are left", list.len());
    assert!(list.iter().zip(0..).all(|(item, n)| *item == Frame::Bulk(n.to_string().into())));
    assert_eq!(client.call(&format!("INCRBY count{id} 0")), Frame::Int(list.len() as i64));
    list.len()
}

#[test]
fn every_acknowledged_write_survives() {
    let dir = tempfile::tempdir().unwrap();
    let start = || Server::start(&["--dir", dir.path().to_str().unwrap()]);
    let (mut server, mut rng) = (start(), fastrand::Rng::with_seed(1));
    let acknowledged = [const { AtomicUsize::new(0) }; WRITERS];
    let total = || acknowledged.iter().map(|count| count.load(Ordering::Relaxed)).sum::<usize>();
    for round in 0..ROUNDS {
        thread::scope(|scope| {
            let before = total();
            for (id, count) in acknowledged.iter().enumerate() {
                let client = server.connect();
                scope.spawn(move || write(client, id, count));
            }
            if round % 3 > 0 {
                // One rewrite or save follows another, so that the kill falls inside one.
                let (mut client, command) =
                    (server.connect(), ["BGREWRITEAOF", "BGSAVE"][round % 6 / 5]);
                scope.spawn(move || {
                    while client.socket.write_all(&encode(command)).is_ok()
                        && client.reply().is_some()
                    {
                        thread::sleep(Duration::from_millis(1));
                    }
                });
            }
            eventually("a write", || total() > before);
            thread::sleep(Duration::from_millis(rng.u64(..150)));
            server.process.kill().unwrap();
        });
        server.exit_status();
        server = start();
        let mut client = server.connect();
        for (id, count) in acknowledged.iter().enumerate() {
            count.store(check(&mut client, id, count.load(Ordering::Relaxed)), Ordering::Relaxed);
        }
    }
}
