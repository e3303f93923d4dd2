//! The commands and settings that steer the AOF.

use super::*;
use crate::settings::ShutdownFlags;

#[test]
fn it_can_be_switched_on_and_off_at_any_pace() {
    let disk = SimulatedDisk::new();
    let mut server = Server::start(&disk, "appendonly no");
    for round in 0..50 {
        for state in ["no", "yes"] {
            server.ask("INCR n");
            assert_eq!(server.ask(&format!("CONFIG SET appendonly {state}")), "OK");
            std::thread::sleep(Duration::from_micros(round * 20));
        }
    }
    assert_eq!(server.ask("WAITAOF 1 0 0"), "1 0");
    assert_eq!(server.ask("INCR n"), "101");
    server.await_rewrite();
    assert_eq!(Server::start(&disk.after_kill(), "").ask("GET n"), "101");

    server.ask("CONFIG SET appendonly no");
    let files = disk.files();
    server.ask("INCR n");
    assert!(server.shows("aof_enabled:0") && disk.files() == files);
    assert_eq!(server.ask("BGREWRITEAOF"), "Background append only file rewriting started");
    server.await_rewrite();
    server.ask("INCR n");
    assert_eq!(Server::start(&disk.after_kill(), "").ask("GET n"), "102");
}

#[test]
fn a_rewrite_that_was_given_up_does_not_stand_in_the_way_of_the_next() {
    let disk = SimulatedDisk::new();
    let mut server = Server::start(&disk, "appendonly yes");
    server.ask("SET k v");
    // The rewrite's thread cannot end while this is held.
    let engine = server.engine.clone();
    let stall = engine.persistence.aof.superseded.lock();
    let steps = disk.steps();
    assert_eq!(server.ask("BGREWRITEAOF"), "Background append only file rewriting started");
    server.wait_until(|_| disk.steps() > steps);
    server.ask("CONFIG SET appendonly no");
    assert!(server.shows("aof_rewrite_in_progress:0") && server.shows("aof_rewrite_scheduled:0"));
    server.ask("SET k later");
    assert_eq!(server.ask("BGREWRITEAOF"), "Background append only file rewriting started");
    assert!(server.ask("BGREWRITEAOF").ends_with("already in progress"));
    drop(stall);
    server.await_rewrite();
    assert!(server.shows("aof_rewrites:2") && server.shows("aof_last_bgrewrite_status:ok"));
    assert_eq!(Server::start(&disk.after_kill(), "").ask("GET k"), "later");
}

#[test]
fn it_is_rewritten_when_it_has_grown_and_keeps_its_databases_apart() {
    let disk = SimulatedDisk::new();
    let mut server = Server::start(&disk, "auto-aof-rewrite-min-size 2000");
    server.ask("SELECT 3");
    for _ in 0..50 {
        server.ask("INCR n");
    }
    assert!(server.shows("aof_rewrites:0"));
    for _ in 0..50 {
        server.ask("INCR n");
    }
    server.wait_until(|server| server.shows("aof_rewrites:1"));
    server.await_rewrite();
    assert_eq!(disk.get(INCREMENT), None);
    for command in ["INCR n", "DEBUG LOADAOF", "INCR n"] {
        server.ask(command);
    }
    let mut server = Server::start(&disk.after_kill(), "");
    assert_eq!(["DBSIZE", "SELECT 3", "GET n"].map(|it| server.ask(it)), ["0", "OK", "102"]);
}

#[test]
fn waitaof_and_shutdown_make_writes_outlive_a_power_cut() {
    let disk = SimulatedDisk::new();
    let survivors =
        || (0..8).map(|seed| Server::start(&disk.after_power_loss(seed), "").ask("GET n"));
    let mut server = Server::start(&disk, "appendfsync no");
    server.ask("INCR n");
    assert_eq!(server.ask("WAITAOF 0 0 0"), "0 0");
    assert!(survivors().any(|n| n == "nil"));
    server.ask("CONFIG SET appendfsync everysec");
    assert_eq!(server.ask("WAITAOF 1 0 0"), "1 0");
    assert!(survivors().all(|n| n == "1"));

    for command in ["CONFIG SET appendfsync no", "INCR n"] {
        server.ask(command);
    }
    server.engine.shut_down(ShutdownFlags { nosave: true, ..Default::default() }).unwrap();
    assert!(survivors().all(|n| n == "2"));
}

#[test]
fn one_write_serves_all_who_are_ready_and_the_time_is_noted_once_a_second() {
    let disk = SimulatedDisk::new();
    let mut server = Server::start(&disk, "appendfsync no aof-timestamp-enabled yes");
    let mut sessions = [(); 20].map(|()| server.engine.connect(Peer::in_process()).unwrap());
    let before = disk.steps();
    sessions.iter_mut().for_each(|session| _ = session.serve(b"INCR n\r\n"));
    assert!(sessions.iter_mut().all(Session::wait_while_held));
    // The keeper may have come by meanwhile.
    assert!(disk.steps() - before < 10);
    server.pass(Duration::from_secs(1));
    server.ask("DEL n");
    let expected = [
        b"#TS:1700000000\r\n".into(),
        resp(&format!("SELECT 0{}", "; INCR n".repeat(20))),
        b"#TS:1700000001\r\n".into(),
        resp("DEL n"),
    ];
    assert_eq!(disk.get(INCREMENT).unwrap(), expected.concat());
}

#[test]
fn slow_writes_syncs_and_snapshots_are_latency_events() {
    let settings = "appendfsync no latency-monitor-threshold 1";
    let mut server = Server::start(&SimulatedDisk::new(), settings);
    server.ask("INCR n");
    assert_eq!(server.ask("LATENCY LATEST"), "");

    server.clock.step_ms.store(1, Ordering::Relaxed);
    for (commands, event) in [
        ("INCR n", "aof-write"),
        ("CONFIG SET appendfsync everysec;WAITAOF 1 0 0", "aof-fsync"),
        ("CONFIG SET appendfsync always;INCR n", "aof-fsync-always"),
        ("SAVE", "snapshot-start"),
    ] {
        let history = format!("LATENCY HISTORY {event}");
        // The keeper writes whenever it comes by.
        assert!(event == "aof-write" || server.ask(&history).is_empty(), "{event}");
        commands.split(';').for_each(|command| _ = server.ask(command));
        assert_ne!(server.ask(&history), "", "{event}");
    }
}
