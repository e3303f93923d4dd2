//! Well-meant traffic in awkward shapes.

use std::net::Shutdown;

use resp_proto::Frame;

use crate::harness::{Server, encode, eventually, status};

#[test]
fn a_command_may_arrive_in_any_pieces() {
    let server = Server::start(&[]);
    let mut client = server.connect();
    for (len, piece) in [(10, 1), (5000, 7), (20_000_000, 9973)] {
        let value: String = ('a'..='w').cycle().take(len).collect();
        let wire = [encode(&format!("SET k {value}")), encode("GET k")].concat();
        wire.chunks(piece).for_each(|piece| client.send(piece));
        assert_eq!(client.reply(), Some(status("OK")));
        assert!(client.reply() == Some(Frame::Bulk(value.into())));
    }
}

#[test]
fn a_million_commands_may_be_written_before_any_reply_is_read() {
    let server = Server::start(&[]);
    let (mut client, value) = (server.connect(), "v".repeat(400));
    client.call(&format!("SET k {value}"));
    client.send([encode("GET k"), encode("INCR n")].concat().repeat(500_000));
    let value = Some(Frame::Bulk(value.into()));
    for count in 1..=500_000 {
        assert_eq!(client.reply(), value);
        assert_eq!(client.reply(), Some(Frame::Int(count)));
    }
}

#[test]
fn writes_take_effect_though_their_replies_are_never_read() {
    let server = Server::start(&[]);
    let (mut writer, mut watcher) = (server.connect(), server.connect());
    writer.send(encode("INCR n").repeat(1_000_000));
    eventually("every write", || watcher.call("GET n") == Frame::Bulk("1000000".into()));
}

#[test]
fn a_client_that_has_finished_writing_still_gets_its_replies() {
    let server = Server::start(&[]);
    let mut client = server.connect();
    client.call("SETRANGE k 999999 x");
    client.send(encode("GET k").repeat(40));
    client.socket.shutdown(Shutdown::Write).unwrap();
    assert_eq!(std::iter::from_fn(|| client.reply()).count(), 40);
}

#[test]
fn concurrent_clients_see_no_half_mset_and_lose_no_incr() {
    let server = Server::start(&[]);
    let work = |name: usize| {
        let mut client = server.connect();
        for round in 0..300 {
            let mset = format!("MSET a {name}.{round} b {name}.{round} c {name}.{round}");
            client.send([&mset, "INCR n", "DBSIZE", "MGET c b a"].map(encode).concat().repeat(5));
            for _ in 0..5 {
                let [.., Some(Frame::Array(values))] = [(); 4].map(|()| client.reply()) else {
                    panic!("MGET gives an array");
                };
                assert!(values.iter().all(|value| *value == values[0]), "{values:?}");
            }
        }
    };
    std::thread::scope(|scope| (0..6).for_each(|name| _ = scope.spawn(move || work(name))));
    assert_eq!(server.connect().call("GET n"), Frame::Bulk("9000".into()));
}

#[test]
fn keys_that_nobody_asks_for_are_removed_when_due() {
    let server = Server::start(&[]);
    let mut client = server.connect();
    for key in 0..500 {
        client.call(&format!("SET soon{key} v PX 20"));
        client.call(&format!("SET later{key} v EX 10000"));
    }
    eventually("expiry", || client.call("DBSIZE") == Frame::Int(500));
}

#[test]
fn killing_a_client_closes_its_idle_socket() {
    let server = Server::start(&[]);
    let mut victim = server.connect();
    let Frame::Int(id) = victim.call("CLIENT ID") else { panic!("an id is a number") };
    assert_eq!(server.connect().call(&format!("CLIENT KILL ID {id}")), Frame::Int(1));
    assert_eq!(victim.reply(), None);
}
