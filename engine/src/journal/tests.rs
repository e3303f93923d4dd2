use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Wake, Waker};

use super::*;
use crate::settings::Settings;
use crate::transcript::{Rig, check};
use crate::{Next, Peer, Session};

/// Runs `input`, and takes the replies that may leave.
fn send(session: &mut Session, input: &str) -> String {
    let progress = session.serve(input.as_bytes());
    assert!(progress.consumed == input.len() && !matches!(progress.next, Next::Abort));
    let held = session.poll_held(&mut Context::from_waker(Waker::noop()));
    let free = session.replies().len() - held;
    String::from_utf8(bytes::Buf::copy_to_bytes(session.replies(), free).into()).unwrap()
}

#[test]
fn replies_wait_for_the_writes_that_they_show_and_for_no_others() {
    let engine = Rig::new(Settings::default()).engine;
    let [mut writer, mut reader, mut other, mut waiter] =
        [(); 4].map(|()| engine.connect(Peer::in_process()).unwrap());
    engine.confirm(Position(0));
    assert_eq!(send(&mut waiter, "BLPOP list 0\r\n"), "");

    assert_eq!(send(&mut writer, "SET k 1\r\n"), "");
    let first = engine.journal.position();
    assert_eq!(send(&mut reader, "GET k\r\n"), "");
    // Nearly every key is in another shard.
    let free = (0..8).filter(|n| {
        let mut session = engine.connect(Peer::in_process()).unwrap();
        send(&mut session, &format!("GET other{n}\r\n")) == "$-1\r\n"
    });
    assert!(free.count() >= 5);
    assert_eq!(send(&mut writer, "RPUSH list x\r\nPING\r\n"), "");
    assert_eq!(send(&mut other, "PING\r\n"), "+PONG\r\n");
    assert_eq!(send(&mut other, "DBSIZE\r\n"), "");

    engine.confirm(first);
    let all = [&mut writer, &mut reader, &mut other, &mut waiter];
    assert_eq!(all.map(|session| send(session, "")), ["+OK\r\n", "$1\r\n1\r\n", "", ""]);
    engine.confirm(engine.journal.position());
    assert_eq!(send(&mut writer, ""), ":1\r\n+PONG\r\n");
    assert_eq!(send(&mut other, ""), ":1\r\n");
    assert_eq!(send(&mut waiter, ""), "*2\r\n$4\r\nlist\r\n$1\r\nx\r\n");
}

#[derive(Default)]
struct WakeCount(AtomicUsize);

impl Wake for WakeCount {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }
}

#[test]
fn a_confirmation_wakes_only_the_clients_that_it_frees() {
    let engine = Rig::new(Settings::default()).engine;
    engine.confirm(Position(0));
    let clients = [(); 3].map(|()| {
        let (mut session, wakes) = (engine.connect(Peer::in_process()).unwrap(), Arc::default());
        assert_eq!(session.serve(b"INCR n\r\n").consumed, 8);
        let waker = Waker::from(Arc::<WakeCount>::clone(&wakes));
        (0..2).for_each(|_| assert!(session.poll_held(&mut Context::from_waker(&waker)) > 0));
        (engine.journal.position(), wakes, session)
    });
    for (client, expected) in [(0, [1, 0, 0]), (2, [1, 1, 1])] {
        engine.confirm(clients[client].0);
        assert_eq!(clients.each_ref().map(|it| it.1.0.load(Ordering::Relaxed)), expected);
    }
}

#[test]
fn abandoned_replies_never_leave_and_other_clients_go_on() {
    let engine = Rig::new(Settings::default()).engine;
    let [mut early, mut writer, mut reader, mut waiter, mut monitor] =
        [(); 5].map(|()| engine.connect(Peer::in_process()).unwrap());
    assert_eq!(send(&mut early, "SET k 0\r\n"), "+OK\r\n");
    assert_eq!(send(&mut waiter, "BLPOP list 0\r\n"), "");
    engine.confirm(engine.journal.position());
    assert_eq!(send(&mut writer, "SET k 1\r\nRPUSH list x\r\n"), "");
    assert_eq!(send(&mut reader, "GET k\r\n"), "");
    assert_eq!(send(&mut monitor, "PUBLISH a b\r\n"), ":0\r\n");
    assert!(send(&mut monitor, "INFO\r\n").contains("db0:keys=1"));

    engine.abandon_unconfirmed();
    for session in [&mut writer, &mut reader, &mut waiter] {
        session.collect_mail();
        assert!(!session.wait_while_held());
    }
    for session in [&mut early, &mut monitor] {
        assert!(session.wait_while_held());
        assert_eq!(send(session, "GET k\r\n"), "$1\r\n1\r\n");
    }
}

#[test]
fn each_destination_gets_its_own_commands_selections_and_transactions() {
    let mut rig = Rig::new(Settings::default());
    let (aof, replicas) =
        (Destinations { aof: true, replicas: false }, Destinations { aof: false, replicas: true });
    rig.engine.journal.restart_aof_feed(true);
    let mut effects = Effects::default();
    let units: [&[_]; 3] = [
        &[(aof, 1, "a")],
        &[(aof, 1, "b"), (replicas, 2, "c")],
        &[(replicas, 2, "d"), (replicas, 1, "e")],
    ];
    for unit in units {
        unit.iter().for_each(|&(to, db, name)| write_command(effects.add(to, db, 1), &[name]));
        effects.end_unit();
    }
    rig.engine.journal.append(&mut effects);
    rig.check("journal | MULTI; SELECT 2; c; EXEC; MULTI; d; SELECT 1; e; EXEC");
    let mut expected = Vec::new();
    for words in [&["SELECT", "1"][..], &["a"], &["MULTI"], &["b"], &["EXEC"]] {
        write_command(&mut expected, words);
    }
    assert_eq!(rig.engine.journal.restart_aof_feed(false), expected);
}

#[test]
fn without_replicas_wait_runs_out_its_time_and_answers_zero() {
    check(
        r"
        a> WAIT 0 0          | :0
        a> WAIT 1 -1         | -ERR timeout is negative
        a> WAIT 1 50         | (blocked)
        b> WAITAOF 0 1 0     | (blocked)
        c> INFO clients      | $... blocked_clients:2 ...
        clock +51ms
        a>                   | :0
        c> CLIENT UNBLOCK 2  | :1
        b>                   | *2 :0 :0
        a> WAITAOF 2 0 0     | -ERR value is out of range, value must between 0 and 1
        a> WAITAOF 1 0 0     | -ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled.
        a> MULTI             | +OK
        a> WAIT 1 0          | +QUEUED
        a> EXEC              | *1 :0
        ",
    );
}
