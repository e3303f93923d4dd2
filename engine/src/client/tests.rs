//! Who is let in, and what a session does when it cannot go on.

use std::task::Waker;

use crate::settings::Settings;
use crate::transcript::{Rig, check};
use crate::{Next, Peer, Refusal, Session};

fn connect(rig: &Rig) -> Session {
    rig.engine.connect(Peer::in_process()).unwrap()
}

#[test]
fn protected_mode_keeps_other_machines_out_until_there_is_a_password() {
    let mut rig = Rig::new(Settings::default());
    let refusal = |rig: &Rig, address: &str| {
        let address = address.parse().unwrap();
        rig.engine.connect(Peer::tcp(address, address, 9)).err()
    };
    assert_eq!(refusal(&rig, "192.0.2.1:1"), Some(Refusal::ProtectedMode));
    assert_eq!(refusal(&rig, "[2001:db8::1]:1"), Some(Refusal::ProtectedMode));
    assert_eq!(refusal(&rig, "[::1]:1"), None);
    rig.check("a> CONFIG SET requirepass secret | +OK");
    assert_eq!(refusal(&rig, "192.0.2.1:1"), None);
    rig.check("a> ACL SETUSER default nopass | +OK");
    assert_eq!(refusal(&rig, "192.0.2.1:1"), Some(Refusal::ProtectedMode));
    rig.check("a> ACL SETUSER default >secret | +OK");
    assert_eq!(refusal(&rig, "192.0.2.1:1"), None);
    rig.check("a> ACL SETUSER default nopass | +OK\na> CONFIG SET protected-mode no | +OK");
    assert_eq!(refusal(&rig, "192.0.2.1:1"), None);
}

#[test]
fn logging_in_lifts_the_limits_for_the_commands_pipelined_behind_it() {
    let mut rig = Rig::new(Settings::default());
    rig.check("a> CONFIG SET requirepass secret | +OK");
    let long = format!("*11\r\n$6\r\nEXISTS\r\n{}", "$1\r\nk\r\n".repeat(10));
    let replies = |input: &str| {
        let (mut session, mut input) = (connect(&rig), input.as_bytes());
        while let progress = session.serve(input)
            && progress.consumed > 0
        {
            input = &input[progress.consumed..];
        }
        session.replies().drain()
    };
    assert_eq!(replies(&format!("AUTH secret\r\n{long}")), "+OK\r\n:0\r\n");
    assert_eq!(replies(&long), "-ERR Protocol error: unauthenticated multibulk length\r\n");
}

#[test]
fn a_client_that_has_not_logged_in_can_make_us_hold_little() {
    let mut rig = Rig::new(Settings::default());
    rig.check("a> CONFIG SET requirepass secret | +OK");
    let (mut session, input) = (connect(&rig), "PING\r\n".repeat(10_000));
    assert!(matches!(session.serve(input.as_bytes()).next, Next::Send));
    assert!(session.replies().len() < 1000);
    assert!(!session.note_backlog(1));

    let word = format!("$16384\r\n{}\r\n", "x".repeat(16384));
    let unfinished =
        |words| connect(&rig).serve(format!("*9\r\n{}", word.repeat(words)).as_bytes()).next;
    assert!(matches!([unfinished(1), unfinished(2)], [Next::Read, Next::Abort]));
}

#[test]
fn only_a_few_clients_at_a_time_may_send_a_long_password() {
    let (mut rig, password) = (Rig::new(Settings::default()), "x".repeat(16384));
    rig.check(&format!("a> CONFIG SET requirepass {password} | +OK"));
    let auth = format!("*2\r\n$4\r\nAUTH\r\n$16384\r\n{password}\r\n").into_bytes();
    let begin = |bytes: usize| {
        let mut session = connect(&rig);
        matches!(session.serve(&auth[..bytes]).next, Next::Read).then_some(session)
    };
    let mut slow: Vec<_> = (0..100).filter_map(|_| begin(5000)).collect();
    assert_eq!(slow.len(), 64);
    assert!(begin(4000).is_some());
    assert_eq!(slow[0].serve(&auth).consumed, auth.len());
    assert_eq!(slow[0].replies().drain(), "+OK\r\n");
    assert!(begin(16_000).is_some());
}

#[test]
fn a_client_that_is_paused_before_it_logs_in_is_not_taken_for_stuck() {
    let mut rig = Rig::new(Settings::default());
    rig.check("a> CONFIG SET requirepass secret | +OK\na> CLIENT PAUSE 9000 | +OK");
    let mut session = connect(&rig);
    assert!(matches!(session.serve(b"AUTH secret\r\n").next, Next::Blocked(_)));
    assert!(!session.note_backlog(13));
    rig.check("clock +8000ms\nupkeep");
    assert!(!session.is_killed(Waker::noop()));
}

/// A client that has sent that many bytes of a command, and stops.
fn holding(rig: &Rig, first: &str, bytes: usize) -> Session {
    let mut session = connect(rig);
    _ = session.serve(format!("{first}\r\n*1\r\n$9999999\r\n{}", "x".repeat(bytes)).as_bytes());
    session
}

fn survivors<const N: usize>(sessions: &[Session; N]) -> [bool; N] {
    sessions.each_ref().map(|session| !session.is_killed(Waker::noop()))
}

#[test]
fn the_largest_clients_go_until_the_rest_fit_and_those_with_no_evict_stay() {
    let mut rig = Rig::new(Settings::default());
    let clients = [("PING", 200), ("PING", 400), ("CLIENT NO-EVICT ON", 500), ("PING", 300)];
    let sessions = clients.map(|(first, kilobytes)| holding(&rig, first, kilobytes * 1000));
    rig.check("a> CONFIG SET maxmemory-clients 50% | +OK");
    assert_eq!(survivors(&sessions), [true; 4]);
    rig.check("a> CONFIG SET maxmemory 2100k | +OK");
    assert_eq!(survivors(&sessions), [true, false, true, true]);
    // The one whose growth passes the limit need not be the one to go.
    let newcomer = [holding(&rig, "PING", 100_000)];
    assert_eq!((survivors(&sessions), survivors(&newcomer)), ([true, false, true, false], [true]));
    drop(sessions);
    assert_eq!(survivors(&[holding(&rig, "PING", 900_000)]), [true]);
    rig.check("a> INFO stats | $... evicted_clients:2 ...");
}

#[test]
fn whatever_a_client_piles_up_counts_towards_maxmemory_clients() {
    let long = "x".repeat(5000);
    let ways = [
        ("MULTI", "SET k"),
        ("PING", "WATCH"),
        ("PING", "SUBSCRIBE"),
        ("PING", "PSUBSCRIBE"),
        ("PING", "CLIENT TRACKING ON BCAST PREFIX"),
    ];
    for (first, command) in ways {
        let mut rig = Rig::new(Settings::default());
        // It acts as 128 KB.
        rig.check("a> CONFIG SET maxmemory-clients 1 | +OK");
        rig.perform(&format!("b> {first}"));
        let mut is_closed = |n| rig.perform(&format!("b> {command} {n}{long}")) == "(closed)";
        let count = (10..99).position(&mut is_closed);
        assert!(count.is_some_and(|count| (10..27).contains(&count)), "{command}: {count:?}");
    }

    let mut rig = Rig::new(Settings::default());
    rig.check("a> CONFIG SET maxmemory-clients 128kb | +OK\nb> SUBSCRIBE c | *3 ...");
    rig.check(&format!("a> PUBLISH c {long} | :1\n").repeat(20));
    (0..10).for_each(|_| _ = rig.perform(&format!("a> PUBLISH c {long}")));
    rig.check("b> | (closed)\na> INFO stats | $... evicted_clients:1 ...");
}

#[test]
fn a_browser_gets_no_command_run() {
    check(
        "a> POST / HTTP/1.1 | (closed)
         b> Host: localhost | (closed)",
    );
}

#[test]
fn a_closed_gate_stops_a_pipeline_at_its_first_key_and_it_resumes_there() {
    let rig = Rig::new(Settings::default());
    let (mut session, input) = (connect(&rig), b"PING\r\nINCR n\r\n*2\r\n$4\r\nINCR\r\n$1");
    let closed = rig.engine.gate.exclusive();
    let progress = session.serve(input);
    let Next::Wait(opened) = progress.next else { panic!("the gate is closed") };
    assert_eq!(progress.consumed, 6);
    drop(closed);
    opened.block();
    assert_eq!(session.serve(&input[6..]).consumed, 8);
    assert_eq!(session.serve(b"*2\r\n$4\r\nINCR\r\n$1\r\nn\r\n").consumed, 21);
    assert_eq!(session.replies().drain(), "+PONG\r\n:1\r\n:2\r\n");
}

#[test]
fn commands_wait_while_large_replies_are_unsent() {
    let mut rig = Rig::new(Settings::default());
    rig.check("a> SETRANGE k 599999 x | :600000");
    let (mut session, input) = (connect(&rig), "GET k\r\n".repeat(5));
    let progress = session.serve(input.as_bytes());
    assert!(matches!(progress.next, Next::Send));
    assert_eq!(progress.consumed, 14);
}

#[test]
fn a_client_is_dropped_after_its_time_over_the_soft_output_limit() {
    let mut rig = Rig::new(Settings::default());
    rig.check("a> CONFIG SET client-output-buffer-limit 'normal 0 5 10' | +OK");
    let mut session = connect(&rig);
    assert_eq!(session.serve(b"PING\r\n").consumed, 6);
    rig.check("upkeep\nclock +10000ms\nupkeep");
    assert!(!session.is_killed(Waker::noop()));
    rig.check("clock +1ms\nupkeep");
    assert!(session.is_killed(Waker::noop()));
}
