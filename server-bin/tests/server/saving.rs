//! The RDB file, through restarts of the real server.

use std::fs;

use resp_proto::Frame;
use rustix::process::{Pid, Signal, kill_process};

use crate::harness::{Server, encode, eventually, status};

fn start(args: &[&str]) -> Server {
    Server::start(&[&["--appendonly", "no"], args].concat())
}

/// How many keys a new server finds in the folder of `old`.
fn keys_left_by(old: &Server) -> Frame {
    start(&["--dir", old.dir.path().to_str().unwrap()]).connect().call("DBSIZE")
}

fn signal(server: &Server, signal: Signal) {
    kill_process(Pid::from_child(&server.process), signal).unwrap();
}

#[test]
fn each_way_to_stop_saves_unless_it_is_told_not_to() {
    for (way, keys) in [(Ok(Signal::TERM), 1), (Ok(Signal::INT), 0), (Err("SHUTDOWN"), 1)] {
        let mut server = start(&["--shutdown-on-sigint", "nosave"]);
        let mut client = server.connect();
        client.call("SET k v");
        match way {
            Ok(way) => signal(&server, way),
            Err(command) => client.send(encode(command)),
        }
        assert!(server.exit_status().success());
        assert_eq!(keys_left_by(&server), Frame::Int(keys));
    }
}

#[test]
fn a_rule_saves_by_itself_and_save_lines_add_up() {
    let mut server = start(&["--save", "1", "1", "--save", "900 5"]);
    let mut client = server.connect();
    let rules = ["save", "1 1 900 5"].map(|text| Frame::Bulk(text.into()));
    assert_eq!(client.call("CONFIG GET save"), Frame::Array(rules.into()));
    client.call("SET k v");
    eventually("a save", || client.info("rdb_changes_since_last_save") == 0);
    signal(&server, Signal::KILL);
    server.exit_status();
    assert_eq!(keys_left_by(&server), Frame::Int(1));
}

#[test]
fn a_signal_does_not_stop_a_server_that_cannot_save() {
    let mut server = start(&[]);
    let (mut client, obstacle) = (server.connect(), server.dir.path().join("dump.rdb"));
    client.call("SET k v");
    fs::create_dir(&obstacle).unwrap();
    signal(&server, Signal::TERM);
    eventually("a refusal", || server.log().contains("not stopping"));
    assert_eq!(client.call("SET other v"), status("OK"));
    fs::remove_dir(obstacle).unwrap();
    signal(&server, Signal::TERM);
    assert!(server.exit_status().success());
    assert_eq!(keys_left_by(&server), Frame::Int(2));
}

#[test]
fn a_second_server_on_the_same_file_says_so_and_stops() {
    let first = start(&[]);
    let dir = first.dir.path().to_str().unwrap();
    let mut second = Server::spawn(&[], &["--appendonly", "no", "--dir", dir]);
    assert_eq!(second.exit_status().code(), Some(1));
    assert!(second.log().contains("another server is using"), "{}", second.log());
}
