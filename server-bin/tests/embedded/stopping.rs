//! However a server ends, its callers return and what it acknowledged is kept.

use std::thread;

use server_bin::{CallError, Frame, Server, Setup};

use crate::{call, eventually, over_tcp, text};

#[test]
fn a_drop_under_load_loses_nothing_acknowledged() {
    for lines in ["", "appendfsync always", "appendonly no"] {
        let dir = tempfile::tempdir().unwrap();
        let setup = Setup::from(lines).dir(&dir);
        let server = Server::start(setup.clone()).unwrap();
        let writers = ["a", "b"].map(|key| {
            let mut client = server.client().unwrap();
            thread::spawn(move || {
                let acknowledged = std::iter::from_fn(|| client.call(&["INCR", key]).ok()).count();
                // The client outlives its server, and must not keep the next from the files.
                (key, acknowledged, client)
            })
        });
        eventually("writes", || call(&server, "EXISTS a b") == Ok(Frame::Int(2)));
        call(&server, "BGSAVE").unwrap();
        drop(server);
        let written = writers.map(|writer| writer.join().unwrap());
        let server = Server::start(setup).unwrap();
        for (key, acknowledged, _) in &written {
            let kept: usize = text(&server, &format!("GET {key}")).parse().unwrap();
            assert!((*acknowledged..=acknowledged + 1).contains(&kept), "{lines}: {kept}");
        }
    }
}

#[test]
fn stopping_waits_for_an_aof_that_was_just_turned_on() {
    let dir = tempfile::tempdir().unwrap();
    let server =
        Server::start(Setup::from("save ''\nrdb-key-save-delay 200000").dir(&dir)).unwrap();
    for command in ["SET a 1", "CONFIG SET appendonly yes", "SET b 2"] {
        call(&server, command).unwrap();
    }
    server.stop().unwrap();
    let server = Server::start(Setup::default().dir(&dir)).unwrap();
    assert_eq!(call(&server, "EXISTS a b"), Ok(Frame::Int(2)));
}

#[test]
fn a_save_that_fails_is_reported_and_the_server_stops_anyway() {
    let dir = tempfile::tempdir().unwrap();
    let server = Server::start(Setup::from("appendonly no").dir(&dir)).unwrap();
    let mut client = server.client().unwrap();
    std::fs::create_dir(dir.path().join("dump.rdb")).unwrap();
    assert_eq!(server.stop().unwrap_err().to_string(), "the data could not be saved");
    assert_eq!(client.call(&["PING"]), Err(CallError::NoReply));
}

#[test]
fn blocked_callers_return() {
    let server = Server::start("").unwrap();
    let mut client = server.client().unwrap();
    let blocked = thread::spawn(move || client.call(&["BLPOP", "jobs", "0"]));
    eventually("the wait", || text(&server, "INFO clients").contains("blocked_clients:1"));
    server.stop().unwrap();
    assert_eq!(blocked.join().unwrap(), Err(CallError::NoReply));
}

#[test]
fn shutdown_ends_the_server_and_not_the_program() {
    let server = Server::start("").unwrap();
    assert_eq!(over_tcp(server.port(), "SHUTDOWN"), "");
    eventually("the end", || server.client().is_err());
    server.stop().unwrap();
}

#[test]
fn an_endless_script_is_ended_and_none_of_it_is_kept() {
    for (script, is_clean) in
        [("while true do end", true), ("redis.call('SET', 'half', 1) while true do end", false)]
    {
        let dir = tempfile::tempdir().unwrap();
        let setup = Setup::from("busy-reply-threshold 1\nshutdown-timeout 0").dir(&dir);
        let server = Server::start(setup.clone()).unwrap();
        call(&server, "SET whole 1").unwrap();
        let mut client = server.client().unwrap();
        let running = thread::spawn(move || client.call(&["EVAL", script, "0"]));
        eventually("BUSY", || call(&server, "GET whole").is_err());
        assert_eq!(server.stop().is_ok(), is_clean);
        assert!(running.join().unwrap().is_err());
        let server = Server::start(setup).unwrap();
        assert_eq!(call(&server, "KEYS *"), Ok(Frame::Array(vec![Frame::Bulk("whole".into())])));
    }
}

#[test]
fn a_node_that_cannot_write_its_clusters_file_stops_alone() {
    let dir = tempfile::tempdir().unwrap();
    let server = Server::start(Setup::from("cluster-enabled yes").dir(&dir)).unwrap();
    std::fs::create_dir(dir.path().join("temp-nodes.conf")).unwrap();
    assert_eq!(over_tcp(server.port(), "CLUSTER ADDSLOTS 1"), "");
    assert!(server.stop().unwrap_err().to_string().contains("stopped by itself"));
}
