use crate::transcript::check;

#[test]
fn waiters_are_served_in_order_of_arrival_after_the_whole_command() {
    check(
        r"
        a> BLPOP other q 0             | (blocked)
        b> BLMPOP 0 1 q RIGHT COUNT 2  | (blocked)
        c> BRPOP q q 0                 | (blocked)
        d> BLPOP q 0                   | (blocked)
        w> INFO clients                | $... blocked_clients:4 ... total_blocking_keys:2 ...
        w> RPUSH q 1 2 3 4             | :4
        w> EXISTS q                    | :0
        a>                             | *2 $1 q $1 1
        b>                             | *2 $1 q *2 $1 4 $1 3
        c>                             | *2 $1 q $1 2
        d>                             | (blocked)
        journal                        | SELECT 0; RPUSH q 1 2 3 4; LPOP q; RPOP q 2; RPOP q
        w> INFO clients                | $... blocked_clients:1 ... total_blocking_keys:1 ...
        ",
    );
}

#[test]
fn earlier_replies_go_out_and_later_commands_wait() {
    let mut rig = crate::transcript::Rig::new(Default::default());
    assert_eq!(rig.perform("a> INCR n\nBZPOPMIN z 0\nINCR n"), ":1 (blocked)");
    rig.check("w> GET n | $1 1\nw> ZADD z 1.5 m | :1\na> | *3 $1 z $1 m $3 1.5 :2");
}

#[test]
fn a_waiter_sees_only_the_end_of_a_transaction_and_none_waits_inside_one() {
    check(
        r"
        a> BLPOP j k 0              | (blocked)
        w> MULTI                    | +OK
        w> RPUSH k gone             | +QUEUED
        w> DEL k                    | +QUEUED
        w> BLPOP k 0                | +QUEUED
        w> BLMOVE k j LEFT LEFT 0   | +QUEUED
        w> XREAD BLOCK 0 STREAMS s $ | +QUEUED
        w> EXEC                     | *5 :1 :1 *-1 $-1 *-1
        a>                          | (blocked)
        w> MULTI                    | +OK
        w> RPUSH k 1                | +QUEUED
        w> RPUSH j 2                | +QUEUED
        w> EXEC                     | *2 :1 :1
        a>                          | *2 $1 j $1 2
        journal                     | ...; MULTI; RPUSH k 1; RPUSH j 2; EXEC; LPOP j
        ",
    );
}

#[test]
fn a_list_wakes_its_waiters_however_it_comes() {
    for steps in [
        "RPUSH j x; RENAME j k",
        "RPUSH j x; COPY j k",
        "RPUSH j x; LMOVE j k LEFT LEFT",
        "SADD j x; SORT j ALPHA STORE k",
        "SELECT 1; RPUSH k x; MOVE k 0",
        "SELECT 1; RPUSH k x; SWAPDB 0 1",
        "SET k string; ZADD k 1 m; FLUSHALL; SET other string; RPUSH k x",
    ] {
        let mut rig = crate::transcript::Rig::new(Default::default());
        rig.check("a> BLPOP other k 0 | (blocked)");
        steps.split("; ").for_each(|step| _ = rig.perform(&format!("w> {step}")));
        assert_eq!(rig.perform("a>"), "*2 $1 k $1 x ", "{steps}");
    }
}

#[test]
fn moves_wake_each_other_and_a_bad_destination_loses_nothing() {
    check(
        r"
        w> SET string v                   | +OK
        a> BLMOVE one string LEFT LEFT 0  | (blocked)
        b> BRPOPLPUSH one two 0           | (blocked)
        c> BLMOVE two three LEFT RIGHT 0  | (blocked)
        d> BLPOP three 0                  | (blocked)
        w> RPUSH one x                    | :1
        a>                                | -WRONGTYPE ...
        b>                                | $1 x
        c>                                | $1 x
        d>                                | *2 $5 three $1 x
        journal                           | ...; RPOPLPUSH one two; LMOVE two three LEFT RIGHT; LPOP three
        b> BRPOPLPUSH one two 0           | (blocked)
        w> MULTI                          | +OK
        w> RPUSH one y                    | +QUEUED
        w> EXEC                           | *1 :1
        w> LPOP two                       | $1 y
        ",
    );
}

#[test]
fn a_wait_ends_by_timeout_by_command_or_with_its_client() {
    check(
        r"
        a> BLPOP k 0.0001          | (blocked)
        b> BLMOVE k j LEFT LEFT 1  | (blocked)
        c> BLPOP k 0               | (blocked)
        d> BLPOP k 0               | (blocked)
        e> BLPOP k 0               | (blocked)
        f> BLPOP k 0               | (blocked)
        clock +1000ms
        a>                         | *-1
        b>                         | (blocked)
        clock +1ms
        b>                         | *-1
        w> CLIENT UNBLOCK 3        | :1
        w> CLIENT UNBLOCK 3        | :0
        w> CLIENT UNBLOCK 4 ERROR  | :1
        w> CLIENT KILL ID 5        | :1
        hang up f
        w> RPUSH k x               | :1
        w> LLEN k                  | :1
        c>                         | *-1
        d>                         | -UNBLOCKED client unblocked via CLIENT UNBLOCK
        ",
    );
}

#[test]
fn timeouts_are_checked_as_in_redis() {
    check(
        r"
        a> RPUSH k 1 2                | :2
        a> BLPOP k nan                | -ERR timeout is not a float or out of range
        a> BLPOP k -0.01              | -ERR timeout is negative
        a> BLPOP k -inf               | -ERR timeout is negative
        a> BLPOP k 1e4000             | -ERR timeout is out of range
        a> BLPOP k 9223372036854775   | -ERR timeout is out of range
        a> BLPOP k -0.0001            | *2 $1 k $1 1
        a> BLMPOP x 1 k UP            | -ERR syntax error
        ",
    );
}

#[test]
fn every_stream_reader_gets_what_follows_the_moment_it_blocked() {
    check(
        r"
        w> XADD s 1 f old                                 | $3 1-0
        w> XGROUP CREATE s g $                            | +OK
        a> XREAD BLOCK 0 STREAMS other s $ $              | (blocked)
        b> XREAD BLOCK 0 STREAMS s 2                      | (blocked)
        c> XREADGROUP GROUP g c BLOCK 0 STREAMS s >       | (blocked)
        d> XREADGROUP GROUP g d BLOCK 0 STREAMS s >       | (blocked)
        w> XADD s 2 f new                                 | $3 2-0
        a>                                                | *1 *2 $1 s *1 *2 $3 2-0 *2 $1 f $3 new
        b>                                                | (blocked)
        c>                                                | *1 *2 $1 s *1 *2 $3 2-0 *2 $1 f $3 new
        d>                                                | (blocked)
        journal                                           | ...; XADD s 2-0 f new; MULTI; XCLAIM s g c 0 2-0 ...; EXEC
        ",
    );
}

#[test]
fn an_entry_wakes_one_member_of_each_group_and_the_rest_only_now_and_then() {
    check(
        r"
        w> XGROUP CREATE s g $ MKSTREAM             | +OK
        w> XGROUP CREATE s h $                      | +OK
        a> XREADGROUP GROUP g a BLOCK 0 STREAMS s > | (blocked)
        b> XREADGROUP GROUP g b BLOCK 0 STREAMS s > | (blocked)
        c> XREADGROUP GROUP g c BLOCK 0 STREAMS s > | (blocked)
        d> XREADGROUP GROUP g d BLOCK 0 STREAMS s > | (blocked)
        e> XREADGROUP GROUP g e BLOCK 0 STREAMS s > | (blocked)
        w> XADD s 1 f v                             | $3 1-0
        a>                                          | *1 ... 1-0 ...
        f> XREADGROUP GROUP h f STREAMS s >         | *1 ... 1-0 ...
        f> XREADGROUP GROUP h f BLOCK 0 STREAMS s > | (blocked)
        clock +99ms
        w> XADD s 2 f v                             | $3 2-0
        b>                                          | *1 ... 2-0 ...
        f>                                          | *1 ... 2-0 ...
        w> XINFO CONSUMERS s g                      | ... $1 e $7 pending :0 $4 idle :99 ...
        clock +1ms
        hang up c
        w> XADD s 3 f v                             | $3 3-0
        d>                                          | *1 ... 3-0 ...
        w> XINFO CONSUMERS s g                      | ... $1 e $7 pending :0 $4 idle :0 ...
        ",
    );
}

#[test]
fn a_group_reader_hears_that_its_group_is_gone() {
    for (steps, code) in [
        ("w> DEL s", "-NOGROUP"),
        ("w> XGROUP DESTROY s g", "-NOGROUP"),
        ("w> FLUSHALL", "-NOGROUP"),
        ("w> SWAPDB 0 1", "-NOGROUP"),
        ("w> PEXPIRE s 5; clock +6ms; upkeep", "-NOGROUP"),
        ("w> SET s v", "-WRONGTYPE"),
    ] {
        let mut rig = crate::transcript::Rig::new(Default::default());
        rig.check(
            "w> XGROUP CREATE s g $ MKSTREAM             | +OK
             a> XREADGROUP GROUP g c BLOCK 0 STREAMS s > | (blocked)
             b> XREAD BLOCK 0 STREAMS s $                | (blocked)",
        );
        steps.split("; ").for_each(|step| _ = rig.perform(step));
        rig.check(&format!("a> | {code} ...\nb> | (blocked)"));
    }
}

#[test]
fn a_claiming_reader_gets_an_entry_once_it_has_been_idle_long_enough() {
    check(
        r"
        w> XGROUP CREATE s g $ MKSTREAM                       | +OK
        w> XADD s 1 f v                                       | $3 1-0
        w> XREADGROUP GROUP g w STREAMS s >                   | *1 ...
        a> XREADGROUP GROUP g a BLOCK 0 CLAIM 300 STREAMS s > | (blocked)
        clock +299ms
        a>                                                    | (blocked)
        clock +1ms
        a>                                                    | *1 *2 $1 s *1 *4 $3 1-0 *2 $1 f $1 v :300 :1
        ",
    );
}
