//! The digests and replies here are those of Redis 8.8.

use crate::settings::{Permission, Settings};
use crate::transcript::Rig;
use crate::{Engine, Peer};

fn rig() -> Rig {
    let mut settings = Settings::default();
    settings.enable_debug_command = Permission::Yes;
    Rig::new(settings)
}

#[test]
fn it_is_refused_unless_allowed() {
    crate::transcript::check(
        r"
        a> DEBUG SLEEP 0     | -ERR DEBUG command not allowed. If the enable-debug-command option ...
        a> INFO commandstats | $...cmdstat_debug:calls=0,...rejected_calls=1,...
        ",
    );
    for (address, is_allowed) in [([127, 0, 0, 1], true), ([192, 0, 2, 1], false)] {
        let mut settings = Settings::default();
        (settings.enable_debug_command, settings.protected_mode) = (Permission::Local, false);
        let peer = Peer::tcp((address, 1).into(), (address, 2).into(), 9);
        let mut session = Engine::new(settings).connect(peer).unwrap();
        let _ = session.serve(b"DEBUG SLEEP 0\r\n");
        assert_eq!(session.replies().drain() == "+OK\r\n", is_allowed);
    }
}

#[test]
fn digests_are_those_of_redis() {
    rig().check(
        r"
        a> DEBUG DIGEST              | +0000000000000000000000000000000000000000
        a> SET s v EX 1000           | +OK
        a> RPUSH l a 1 b             | :3
        a> SADD t a 1                | :2
        a> ZADD z 1.5 a 100000000 b -inf c 0.00001 d 3 e | :5
        a> HSET h a b c 1            | :2
        a> HEXPIRE h 1000 FIELDS 1 a | *1 :1
        a> XADD x 1-2 a b c 4        | $3 1-2
        a> DEBUG DIGEST-VALUE s      | *1 +311b17018163335616e089f6b951c82c477335ac
        a> DEBUG DIGEST-VALUE l      | *1 +d5f44352f6226abea9252dad248ef5de0d964396
        a> DEBUG DIGEST-VALUE t      | *1 +012434e5fd10923eb5614823e20e4674a940a6f5
        a> DEBUG DIGEST-VALUE z      | *1 +ac0f077a5b7699f5beaeca65a0168de7d28eac56
        a> DEBUG DIGEST-VALUE h      | *1 +e08869f2e75cd2ed743ad17583d40f6892b07a2b
        a> DEBUG DIGEST-VALUE x      | *1 +3f84019da2ca7d01cf8d7dd21486bd46cfca2ce7
        a> DEBUG DIGEST-VALUE no     | *1 +0000000000000000000000000000000000000000
        a> SELECT 3                  | +OK
        a> SET k v                   | +OK
        a> DEBUG DIGEST              | +7ae3524c1218ccaa26acef404d04f7438d36a1a9
        ",
    );
}

#[test]
fn digests_leave_out_what_is_due_and_see_into_filters() {
    let mut rig = rig();
    rig.check(
        r"
        a> SET s v PX 5              | +OK
        a> HSETEX h PX 5 FIELDS 1 a b | :1
        clock +6ms
        a> DEBUG DIGEST              | +0000000000000000000000000000000000000000
        a> BF.ADD f a                | :1
        a> BF.ADD g b                | :1
        a> COPY f same               | :1
        ",
    );
    let [f, g, same] = ["f", "g", "same"].map(|key| format!("a> DEBUG DIGEST-VALUE {key}"));
    assert_eq!(rig.perform(&f), rig.perform(&same));
    assert_ne!(rig.perform(&f), rig.perform(&g));
}

#[test]
fn active_expiry_can_be_stopped() {
    for (stop, go) in
        [("SET-ACTIVE-EXPIRE 0", "set-active-expire 1"), ("PAUSE-CRON 1", "PAUSE-CRON 0")]
    {
        rig().check(&format!(
            "
            a> DEBUG {stop} | +OK
            a> SET k v PX 5 | +OK
            clock +6ms
            upkeep
            a> DBSIZE       | :1
            a> DEBUG {go}   | +OK
            upkeep
            a> DBSIZE       | :0
            "
        ));
    }
}

#[test]
fn populate_fills_in_missing_keys_and_journals_them() {
    rig().check(
        r"
        a> SET key:0 mine        | +OK
        a> DEBUG POPULATE 2      | +OK
        a> DEBUG POPULATE 1 p 9  | +OK
        a> DEBUG POPULATE 1 q 3  | +OK
        a> DEBUG POPULATE 1 r -1 | -ERR value is out of range, must be positive
        a> DEBUG POPULATE 1 r 9999999999 | -ERR string exceeds ...
        a> MGET key:0 key:1 p:0 q:0 | *4 $4 mine $7 value:1 $9 value:0\x00\x00 $3 val
        journal | SELECT 0; SET key:0 mine; SET key:1 value:1; SET p:0 value:0\x00\x00; SET q:0 val
        ",
    );
}

#[test]
fn small_subcommands() {
    rig().check(
        r#"
        a> SET k 5                | +OK
        clock +3000ms
        a> DEBUG OBJECT k         | +Value at:0x... refcount:1 encoding:int ...lru:5501184 lru_seconds_idle:3
        a> DEBUG OBJECT no        | -ERR no such key
        a> DEBUG ERROR "MY a\nb"  | -MY a b
        a> DEBUG STRINGMATCH-TEST | +Apparently ...
        a> DEBUG sleep            | -ERR unknown subcommand or wrong number of arguments for 'sleep'. Try DEBUG HELP.
        a> DEBUG HELP             | *...+SLEEP seconds ...
        a> DEBUG PROTOCOL attrib  | $39 Some real reply following the attribute
        a> DEBUG PROTOCOL push    | -ERR RESP2 is not supported by this command
        a> HELLO 3                | %...
        a> DEBUG PROTOCOL push    | $40 Some real reply following the push reply >2 $16 server-cpu-usage :42
        "#,
    );
}

#[test]
fn sleep_takes_its_time_and_shows_as_latency() {
    rig().check(
        r"
        a> CONFIG SET latency-monitor-threshold 200 | +OK
        a> SET k v PX 1000         | +OK
        a> DEBUG SLEEP 0.25        | +OK
        a> DEBUG SLEEP -1          | +OK
        a> PTTL k                  | :750
        a> LATENCY LATEST          | *1 *4 $7 command :1700000000 :250 :250
        a> LATENCY HISTOGRAM debug | *2 $5 debug *4 $5 calls :2 $14 histogram_usec *4 :1 :1 :270532 :2
        ",
    );
}

#[test]
fn a_waiter_gets_nothing_that_fell_due_during_a_transaction() {
    rig().check(
        r"
        b> BLPOP q 0       | (blocked)
        a> MULTI           | +OK
        a> RPUSH q x       | +QUEUED
        a> PEXPIRE q 100   | +QUEUED
        a> DEBUG SLEEP 0.2 | +QUEUED
        a> LLEN q          | +QUEUED
        a> EXEC            | *4 :1 :1 +OK :1
        b>                 | (blocked)
        ",
    );
}

#[test]
fn object_shows_a_due_key_until_it_is_removed() {
    rig().check(
        r"
        a> DEBUG SET-ACTIVE-EXPIRE 0 | +OK
        a> SET k v PX 5              | +OK
        clock +6ms
        a> DEBUG OBJECT k            | +Value at:...
        a> DEBUG OBJECT k            | +Value at:...
        a> EXISTS k                  | :0
        a> DEBUG OBJECT k            | -ERR no such key
        ",
    );
}

#[test]
fn faults_of_the_bus_are_checked_outside_a_cluster_too() {
    rig().check(
        r"
        a> DEBUG DROP-CLUSTER-PACKET-FILTER -1 | +OK
        a> DEBUG DROP-CLUSTER-PACKET-FILTER x  | -ERR value is not an integer or out of range
        a> DEBUG CLUSTERLINK KILL TO x         | -ERR Debug option only available for cluster mode enabled setup!
        a> DEBUG clusterlink x TO x            | -ERR unknown subcommand or wrong number of arguments for 'clusterlink'. Try DEBUG HELP.
        ",
    );
}
