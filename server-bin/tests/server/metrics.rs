//! `/metrics` and `/ready`, whatever the server is doing and whatever the peer sends.

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::harness::{Server, encode, eventually, status};

const ANY_PORT: &str = "--metrics-address 127.0.0.1:0";

fn connect(server: &Server) -> TcpStream {
    let mut address = None;
    eventually("the endpoint", || {
        let log = server.log();
        let line = log.split_once("/ready on ").and_then(|(_, rest)| rest.split_once('\n'));
        address = line.map(|(address, _)| address.to_owned());
        address.is_some()
    });
    TcpStream::connect(address.unwrap()).unwrap()
}

fn exchange(server: &Server, request: &str) -> String {
    let (mut socket, mut response) = (connect(server), String::new());
    socket.write_all(request.as_bytes()).unwrap();
    socket.read_to_string(&mut response).unwrap();
    response
}

fn get(server: &Server, path: &str) -> String {
    exchange(server, &format!("GET {path} HTTP/1.1\r\nHost: x\r\n\r\n"))
}

#[track_caller]
fn assert_unready(server: &Server, reason: &str) {
    let mut response = String::new();
    eventually(reason, || {
        response = get(server, "/ready");
        response.contains(reason)
    });
    assert!(response.starts_with("HTTP/1.1 503 "), "{response}");
    assert!(get(server, "/metrics").contains("\ncinnabar_ready 0\n"));
}

#[test]
fn it_answers_while_a_script_has_the_only_worker() {
    let server = Server::start(&[ANY_PORT, "--threads", "1", "--busy-reply-threshold", "1500"]);
    let (mut looper, mut killer) = (server.connect(), server.connect());
    killer.call("SET k v");
    assert!(get(&server, "/metrics").contains("\ncinnabar_keys{db=\"0\"} 1\n"));
    looper.send(encode("EVAL redis.call('get','k')while(1)do\tend 0"));
    eventually("a page without keys", || !get(&server, "/metrics").contains("cinnabar_keys{"));
    assert_unready(&server, "a script has run");
    assert_eq!(killer.call("SCRIPT KILL"), status("OK"));
    eventually("readiness", || get(&server, "/ready").starts_with("HTTP/1.1 200 "));
}

#[test]
fn a_server_that_is_loading_is_not_ready() {
    let source = Server::start(&["--enable-debug-command yes", "--appendonly no"]);
    let mut client = source.connect();
    client.call("DEBUG POPULATE 2000");
    client.call("SAVE");
    let dir = source.dir.path().to_str().unwrap().to_owned();
    std::fs::copy(format!("{dir}/dump.rdb"), format!("{dir}/copy.rdb")).unwrap();
    let slowly = ["--key-load-delay 1000000", "--dbfilename copy.rdb", "--appendonly no"];
    let server = Server::spawn(&[], &[&[ANY_PORT, "--dir", &dir][..], &slowly].concat());
    assert_unready(&server, "the data is loading");
    assert!(get(&server, "/metrics").contains("\ncinnabar_loading 1\n"));
}

#[test]
fn a_replica_is_ready_only_while_it_follows() {
    let master = Server::start(&[]);
    let replica = Server::start(&[ANY_PORT, &format!("--replicaof 127.0.0.1 {}", master.port)]);
    eventually("readiness", || get(&replica, "/ready").ends_with("\r\nready\n"));
    master.connect().call("CONFIG SET requirepass other");
    replica.connect().call("CLIENT KILL TYPE master");
    assert_unready(&replica, "not following its master");
}

#[test]
fn odd_requests_get_their_status_and_silent_ones_do_not_keep_others_out() {
    let server = Server::start(&[ANY_PORT]);
    let endless = format!("GET /ready HTTP/1.1\r\nCookie: {}", "x".repeat(20_000));
    for (request, code) in [
        ("GET /ready?verbose HTTP/1.0\n\n", 200),
        ("GET /other HTTP/1.1\r\n\r\n", 404),
        ("POST /metrics HTTP/1.1\r\nContent-Length: 2\r\n\r\nhi", 405),
        ("*1\r\n$4\r\nPING\r\n", 400),
        (&endless, 431),
    ] {
        let response = exchange(&server, request);
        assert!(response.starts_with(&format!("HTTP/1.1 {code} ")), "{response}");
    }
    assert!(exchange(&server, "HEAD /metrics HTTP/1.1\r\n\r\n").ends_with("close\r\n\r\n"));

    let (mut silent, mut farewell) = ([(); 8].map(|()| connect(&server)), String::new());
    assert!(get(&server, "/ready").starts_with("HTTP/1.1 200 "));
    silent[0].read_to_string(&mut farewell).unwrap();
    assert!(farewell.starts_with("HTTP/1.1 408 "), "{farewell}");
}

#[test]
fn an_address_that_is_taken_or_malformed_stops_start_up() {
    let first = Server::start(&[]);
    let taken = format!("127.0.0.1:{}", first.port);
    for (address, complaint) in [(&*taken, "the metrics-address"), ("9121", "such as 127.0.0.1")] {
        let mut server = Server::spawn(&[], &["--metrics-address", address]);
        assert!(!server.exit_status().success());
        assert!(server.log().contains(complaint), "{}", server.log());
    }
}
