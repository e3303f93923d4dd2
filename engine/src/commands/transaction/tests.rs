use crate::transcript::check;

#[test]
fn a_refused_command_aborts_and_a_failed_one_rolls_nothing_back() {
    check(
        r"
        a> EXEC      | -ERR EXEC without MULTI
        a> DISCARD   | -ERR DISCARD without MULTI
        a> MULTI     | +OK
        a> SET k v   | +QUEUED
        a> SHUTDOWN  | -ERR Command not allowed inside a transaction
        a> SET k v   | +QUEUED
        a> EXEC      | -EXECABORT Transaction discarded because of previous errors.
        a> MULTI     | +OK
        a> MULTI     | -ERR MULTI calls can not be nested
        a> WATCH k   | -ERR WATCH inside MULTI is not allowed
        a> SETNX k v | +QUEUED
        a> INCR k    | +QUEUED
        a> SELECT 1  | +QUEUED
        a> INCR n    | +QUEUED
        b> EXISTS k  | :0
        a> EXEC      | *4 :1 -ERR value is not an integer or out of range +OK :1
        journal      | MULTI; SELECT 0; SETNX k v; SELECT 1; INCR n; EXEC
        a> MULTI     | +OK
        a> EXEC now  | -EXECABORT Transaction discarded because of: wrong number of arguments for 'exec' command
        a> MULTI     | +OK
        a> RESET     | +RESET
        a> EXEC      | -ERR EXEC without MULTI
        ",
    );
}

#[test]
fn a_pipeline_goes_in_and_out_of_transactions() {
    let mut rig = crate::transcript::Rig::new(Default::default());
    let replies =
        rig.perform("a> INCR n\nMULTI\nINCR n\nDBSIZE\nEXEC\nINCR n\nMULTI\nDISCARD\nGET n");
    assert_eq!(replies, ":1 +OK +QUEUED +QUEUED *2 :2 :1 :3 +OK +OK $1 3 ");
    rig.check("journal | SELECT 0; INCR n; INCR n; INCR n");
}

/// Whether `change` stops a transaction that watches `k`, which `setup` has prepared.
#[track_caller]
fn trips(setup: &str, change: &str) -> bool {
    let mut rig = crate::transcript::Rig::new(Default::default());
    let steps = format!("{setup}; a> WATCH k; {change}; a> MULTI");
    steps.split("; ").for_each(|step| _ = rig.perform(step));
    match rig.perform("a> EXEC").as_str() {
        "*-1 " => true,
        "*0 " => false,
        other => panic!("{other}"),
    }
}

#[test]
fn whatever_changes_a_watched_key_trips_the_watch() {
    for (setup, change) in [
        ("b> PING", "b> SET k v; b> DEL k"),
        ("b> SET k v", "a> SET k v"),
        ("b> SET k v", "b> EXPIRE k 100"),
        ("b> SET k v PX 5", "clock +6ms"),
        ("b> SET k v PX 5", "clock +6ms; upkeep"),
        ("b> HSETEX k PX 5 FIELDS 1 f v; b> HSET k g v", "clock +6ms; upkeep"),
        ("b> SET k v", "b> FLUSHDB"),
        ("b> SET k v; b> SELECT 1", "b> FLUSHALL"),
        ("b> SET k v", "b> SWAPDB 1 0"),
        ("b> SELECT 1; b> SET k v", "b> SWAPDB 1 0"),
        ("b> SELECT 1; b> SET k v", "b> MOVE k 0"),
        ("b> SELECT 1; b> SET j v", "b> COPY j k DB 0"),
        ("b> PING", "a> SELECT 1; b> SET k v"),
    ] {
        assert!(trips(setup, change), "{setup}; {change}");
    }
}

#[test]
fn nothing_else_trips_it() {
    for (setup, change) in [
        ("b> SET k v", "b> GET k; b> SETNX k w; b> INCR k; b> SET j v"),
        ("b> PING", "b> FLUSHALL; b> SWAPDB 0 1; b> DEL k"),
        ("b> SET k v; b> SELECT 1", "b> SET k w; b> FLUSHDB; b> SWAPDB 0 0"),
        ("b> SET k v PX 5; clock +6ms", "upkeep"),
        ("b> XADD k 1 f v", "b> XGROUP CREATE k g 0; b> XREADGROUP GROUP g c STREAMS k >"),
        ("b> PING", "b> SET k v; a> UNWATCH"),
        ("b> PING", "b> SET k v; a> MULTI; a> DISCARD"),
        ("b> PING", "a> MULTI; a> EXEC; b> SET k v"),
    ] {
        assert!(!trips(setup, change), "{setup}; {change}");
    }
}

#[test]
fn a_client_that_leaves_watches_nothing() {
    check(
        r"
        a> WATCH j k j  | +OK
        a> MULTI        | +OK
        a> PING         | +QUEUED
        b> CLIENT LIST  | $... flags=x ... multi=1 watch=2 ...
        b> INFO clients | $... watching_clients:1 ... total_watched_keys:2 ...
        hang up a
        b> INFO clients | $... watching_clients:0 ... total_watched_keys:0 ...
        ",
    );
}

#[test]
fn memory_that_runs_out_after_queueing_stops_only_a_transaction_that_needs_it() {
    check(
        r"
        a> MULTI                  | +OK
        a> SET k v                | +QUEUED
        c> MULTI                  | +OK
        c> DEL k                  | +QUEUED
        b> CONFIG SET maxmemory 1 | +OK
        a> EXEC                   | -EXECABORT Transaction discarded because of: OOM command not allowed ...
        c> EXEC                   | *1 :0
        ",
    );
}

#[test]
fn the_queue_counts_towards_the_input_limit() {
    let mut rig = crate::transcript::Rig::new(Default::default());
    rig.check("a> CONFIG SET client-query-buffer-limit 1mb | +OK\na> MULTI | +OK");
    let command = format!("a> ECHO {}", "x".repeat(60_000));
    let queued = (0..20).take_while(|_| rig.perform(&command) == "+QUEUED ").count();
    assert_eq!(queued, 17);
}

#[test]
fn swapping_in_a_key_that_is_already_due_trips_no_watch() {
    check(
        r"
        a> SET k v PX 5 | +OK
        clock +6ms
        a> SELECT 1     | +OK
        a> WATCH k      | +OK
        a> SWAPDB 0 1   | +OK
        upkeep
        a> MULTI        | +OK
        a> EXEC         | *0
        ",
    );
}
