use crate::settings::Settings;
use crate::transcript::{Rig, check};

#[test]
fn a_message_reaches_its_channel_and_each_pattern_that_matches() {
    check(
        r#"
        a> SUBSCRIBE news news  | *3 $9 subscribe $4 news :1 *3 $9 subscribe $4 news :1
        a> PSUBSCRIBE * ne?s x* | *3 $10 psubscribe $1 * :2 *3 ... :3 *3 ... :4
        b> HELLO 3              | %7 ...
        b> SSUBSCRIBE news      | >3 $10 ssubscribe $4 news :1
        p> PUBLISH news hi      | :3
        a>                      | *3 $7 message $4 news $2 hi *4 $8 pmessage $1 * $4 news $2 hi *4 $8 pmessage $4 ne?s $4 news $2 hi
        p> SPUBLISH news ho     | :1
        b>                      | >3 $8 smessage $4 news $2 ho
        p> PUBLISH "" hi        | :0
        a>                      |
        p> PUBSUB CHANNELS n*   | *1 $4 news
        p> PUBSUB NUMSUB news x | *4 $4 news :1 $1 x :0
        p> PUBSUB NUMPAT        | :3
        p> CLIENT LIST TYPE pubsub | $... flags=P db=0 sub=1 psub=3 ssub=0 ... flags=P db=0 sub=0 psub=0 ssub=1 ...
        p> INFO                 | $... pubsub_clients:2 ... pubsub_channels:1 pubsub_patterns:3 pubsubshard_channels:1 ...
        hang up a
        p> CLIENT KILL TYPE pubsub | :1
        hang up b
        p> INFO                 | $... pubsub_clients:0 ... pubsub_channels:0 pubsub_patterns:0 pubsubshard_channels:0 ...
        "#,
    );
}

#[test]
fn under_resp2_a_subscriber_has_few_commands() {
    check(
        r"
        a> UNSUBSCRIBE   | *3 $11 unsubscribe $-1 :0
        a> SUBSCRIBE x y | *3 ...
        a> CLIENT ID     | -ERR Can't execute 'client|id': only (P|S)SUBSCRIBE / ...
        a> PING          | *2 $4 pong $0
        a> UNSUBSCRIBE   | *3 $11 unsubscribe $1 x :1 *3 $11 unsubscribe $1 y :0
        a> PING          | +PONG
        a> SSUBSCRIBE x  | *3 ...
        p> SPUBLISH x 1  | :1
        a> RESET         | *3 $8 smessage $1 x $1 1 +RESET
        p> SPUBLISH x 2  | :0
        a> SUBSCRIBE x   | *3 ...
        a> QUIT          | +OK (closed)
        ",
    );
}

#[test]
fn a_clients_own_messages_follow_the_reply_that_caused_them() {
    check(
        r"
        a> HELLO 3          | %7 ...
        a> MULTI            | +OK
        a> SUBSCRIBE x      | +QUEUED
        a> PUBLISH x 1      | +QUEUED
        a> SSUBSCRIBE x     | +QUEUED
        a> EXEC             | *3 >3 $9 subscribe $1 x :1 :1 -ERR SSUBSCRIBE isn't ... >3 $7 message $1 x $1 1
        a> PUBLISH x 2      | :1 >3 $7 message $1 x $1 2
        a> CLIENT REPLY OFF |
        a> PUBLISH x 3      | >3 $7 message $1 x $1 3
        a> UNSUBSCRIBE x    | >3 $11 unsubscribe $1 x :0
        ",
    );
}

#[test]
fn a_large_message_arrives_whole() {
    let payload = "m".repeat(20_000);
    check(&format!(
        "a> SUBSCRIBE x         | *3 ...
         a> PSUBSCRIBE x        | *3 ...
         p> PUBLISH x {payload} | :2
         a> | *3 $7 message $1 x $20000 {payload} *4 $8 pmessage $1 x $1 x $20000 {payload}"
    ));
}

#[test]
fn a_subscriber_that_never_gets_to_run_is_held_to_its_limits_but_not_to_the_timeout() {
    let mut rig = Rig::new(Settings::default());
    let publish = format!("p> PUBLISH x {} | :1", "m".repeat(600));
    rig.check(
        r#"
        p> CONFIG SET client-output-buffer-limit "pubsub 1000 500 10" timeout 1 | +OK
        a> SUBSCRIBE x | *3 ...
        clock +5000ms
        p> PING        | +PONG
        upkeep
        "#,
    );
    rig.check(&publish);
    rig.check("upkeep\n clock +9000ms\n p> PING | +PONG\n upkeep");
    rig.check("p> CLIENT LIST TYPE pubsub | $... cmd=subscribe ...");
    rig.check("clock +2000ms\n p> PING | +PONG\n upkeep\n a> | (closed)\n hang up a");

    rig.check("b> SUBSCRIBE x | *3 ...");
    rig.check(&publish);
    rig.check(&publish);
    rig.check("p> INFO stats | $... client_output_buffer_limit_disconnections:2 ...");
    rig.check("b> | (closed)");
}

#[test]
fn monitors_see_each_command_in_order_without_secrets() {
    check(
        r#"
        m> MONITOR                     | +OK
        m> GET k                       | -ERR Replica can't interact with the keyspace
        a> SET k "a\x00\n\"\a'"        | +OK
        m> | +1700000000.000000 [0 127.0.0.1:5001] "SET" "k" "a\\x00\\n\\"\\a'"
        a> MULTI                       | +OK
        a> SELECT 1                    | +QUEUED
        a> CONFIG GET port             | +QUEUED
        a> EVAL "redis.call('ping')" 0 | +QUEUED
        a> EXEC                        | *3 ...
        m> | +... "MULTI" +1700000000.000000 [1 127.0.0.1:5001] "SELECT" "1" +1700000000.000000 [1 127.0.0.1:5001] "EVAL" ... [1 lua] "ping" +... "EXEC"
        a> AUTH me secret              | -WRONGPASS ...
        a> HELLO 4 AUTH me secret      | -NOPROTO ...
        m> | +... "AUTH" "(redacted)" "(redacted)" +... "HELLO" "4" "AUTH" "(redacted)" "(redacted)"
        a> BLPOP list 0                | (blocked)
        m>                             | +... "BLPOP" "list" "0"
        m> RESET                       | +RESET
        b> PING                        | +PONG
        m>                             |
        "#,
    );
}

#[test]
fn a_monitor_that_does_not_read_is_dropped() {
    check(&format!(
        r#"a> CONFIG SET client-output-buffer-limit "replica 1000 0 0" | +OK
           m> MONITOR | +OK
           a> SET k {} | +OK
           m>         | (closed)"#,
        "v".repeat(1000)
    ));
}
