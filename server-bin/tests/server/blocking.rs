//! Blocked clients, which time out and leave as only real connections can.

use std::net::Shutdown;
use std::time::{Duration, Instant};

use resp_proto::Frame;

use crate::harness::{Server, encode, eventually};

fn popped(element: &'static str) -> Option<Frame> {
    Some(Frame::Array(vec![Frame::Bulk("q".into()), Frame::Bulk(element.into())]))
}

#[test]
fn replies_before_a_block_arrive_and_commands_behind_it_keep_their_order() {
    let server = Server::start(&[]);
    let (mut waiter, mut writer) = (server.connect(), server.connect());
    waiter.send(["INCR n", "BLPOP q 0", "BLPOP q 0"].map(encode).concat());
    assert_eq!(waiter.reply(), Some(Frame::Int(1)));
    waiter.send(encode("INCR n").repeat(10_000));
    for element in ["one", "two"] {
        assert_eq!(writer.call("GET n"), Frame::Bulk("1".into()));
        assert_eq!(writer.call(&format!("RPUSH q {element}")), Frame::Int(1));
        assert_eq!(waiter.reply(), popped(element));
    }
    (2..10_002).for_each(|count| assert_eq!(waiter.reply(), Some(Frame::Int(count))));
}

#[test]
fn a_client_that_is_blocked_or_paused_holds_no_input_buffer() {
    const CLIENTS: usize = 100;

    for (first, command) in [("PING", "BLPOP q 0"), ("CLIENT PAUSE 600000 WRITE", "SET k v")] {
        let server = Server::start(&[]);
        let mut observer = server.connect();
        observer.call(first);
        let used = observer.info("used_memory");
        let mut clients: Vec<_> = (0..CLIENTS).map(|_| server.connect()).collect();
        clients.iter_mut().for_each(|client| client.send(encode(command)));
        eventually("all to wait", || observer.info("blocked_clients") == CLIENTS);
        let each = observer.info("used_memory").saturating_sub(used) / CLIENTS;
        assert!(each < 32 * 1024, "{command}: {each}");
    }
}

#[test]
fn a_timeout_is_never_early() {
    let server = Server::start(&[]);
    let (mut client, started) = (server.connect(), Instant::now());
    assert_eq!(client.call("BLPOP q 0.05"), Frame::NullArray);
    assert!(started.elapsed() >= Duration::from_millis(50));
}

#[test]
fn no_element_goes_to_a_waiter_that_has_just_left() {
    let server = Server::start(&[]);
    let mut writer = server.connect();
    for round in 1..=200 {
        let mut waiter = server.connect();
        waiter.send(["PING", "BLPOP q 0"].map(encode).concat());
        waiter.reply();
        while writer.info("blocked_clients") == 0 {}
        waiter.socket.shutdown(Shutdown::Both).unwrap();
        writer.call("RPUSH q x");
        assert_eq!(writer.call("LLEN q"), Frame::Int(1), "round {round}");
        writer.call("DEL q");
        eventually("the waiter's end", || writer.info("connected_clients") == 1);
    }
}
