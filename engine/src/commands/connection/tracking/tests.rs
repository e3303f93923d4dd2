use crate::transcript::check;

#[test]
fn a_read_earns_one_invalidation() {
    check(
        r"
        t> HELLO 3            | %7 ...
        t> CLIENT TRACKING ON | +OK
        t> MGET k j           | *2 _ _
        w> SET k 1            | +OK
        w> SET k 2 PX 10      | +OK
        t>                    | >2 $10 invalidate *1 $1 k
        t> SET j 1            | +OK >2 $10 invalidate *1 $1 j
        t> GET k              | $1 2
        clock +11ms
        upkeep
        t>                    | >2 $10 invalidate *1 $1 k
        w> FLUSHALL ASYNC     | +OK
        w> SWAPDB 0 1         | +OK
        t>                    | >2 $10 invalidate _ >2 $10 invalidate _
        t> CLIENT TRACKING ON NOLOOP | +OK
        t> GET k              | _
        t> SET k 1            | +OK
        ",
    );
}

#[test]
fn caching_makes_an_exception_of_a_command_a_transaction_or_a_script() {
    check(
        r#"
        t> HELLO 3                   | %7 ...
        t> CLIENT TRACKING ON OPTIN  | +OK
        t> CLIENT CACHING NO         | -ERR CLIENT CACHING NO is only valid when tracking is enabled in OPTOUT mode.
        t> CLIENT CACHING YES        | +OK
        t> CLIENT TRACKINGINFO       | %3 $5 flags ~3 $2 on $5 optin $11 caching-yes $8 redirect :0 $8 prefixes *0
        t> MULTI                     | +OK
        t> GET a                     | +QUEUED
        t> EVAL_RO "redis.call('get', 'b')" 1 c | +QUEUED
        t> EXEC                      | *2 _ _
        t> GET d                     | _
        w> MSET a 1 b 1 c 1 d 1      | +OK
        t>                           | >2 $10 invalidate *1 $1 a >2 $10 invalidate *1 $1 b
        t> CLIENT TRACKING ON OPTOUT | -ERR You can't switch OPTIN/OPTOUT mode ...
        t> CLIENT TRACKING OFF       | +OK
        t> CLIENT TRACKING ON OPTOUT | +OK
        t> CLIENT CACHING NO         | +OK
        t> GET a                     | $1 1
        t> GET b                     | $1 1
        t> DEL a b                   | :2 >2 $10 invalidate *1 $1 b
        "#,
    );
}

#[test]
fn a_broadcast_groups_keys_by_prefix_and_can_be_redirected() {
    check(
        r"
        r> SUBSCRIBE __redis__:invalidate | *3 ...
        t> HELLO 3                        | %7 ...
        t> CLIENT TRACKING ON BCAST PREFIX a PREFIX b REDIRECT 1 NOLOOP | +OK
        t> CLIENT TRACKING ON BCAST PREFIX ab | -ERR Prefix 'ab' overlaps with an existing prefix 'a'. ...
        t> CLIENT TRACKING ON BCAST PREFIX cd PREFIX e PREFIX c | -ERR Prefix 'cd' overlaps with another provided prefix 'c'. ...
        t> CLIENT TRACKING ON BCAST PREFIX p PREFIX pq PREFIX p | -ERR Prefix 'p' overlaps with another provided prefix 'pq'. ...
        t> CLIENT TRACKING ON BCAST PREFIX pr PREFIX pq PREFIX p | -ERR Prefix 'pr' overlaps with another provided prefix 'p'. ...
        t> SET a0 1                       | +OK
        w> MSET a2 1 b1 1 a1 1 c1 1 a2 2  | +OK
        r> | *3 $7 message $20 __redis__:invalidate *2 $2 a1 $2 a2 *3 $7 message $20 __redis__:invalidate *1 $2 b1
        hang up r
        w> DEL b1                         | :1
        t>                                | >2 $21 tracking-redir-broken :1
        t> CLIENT INFO                    | =... flags=tRB ... redir=1 ...
        t> RESET                          | +RESET
        w> INFO                           | $... tracking_clients:0 ... tracking_total_prefixes:0 ...
        ",
    );
}

#[test]
fn a_blocked_read_is_tracked_when_it_is_served() {
    check(
        r"
        t> HELLO 3                    | %7 ...
        t> CLIENT TRACKING ON         | +OK
        t> XREAD BLOCK 0 STREAMS s 0  | (blocked)
        w> XADD s 1-0 f v             | $3 1-0
        w> XADD s 2-0 f v             | $3 2-0
        t> | >2 $10 invalidate *1 $1 s %1 $1 s *1 *2 $3 1-0 *2 $1 f $1 v >2 $10 invalidate *1 $1 s
        ",
    );
}

#[test]
fn a_blocked_write_gets_its_reply_before_the_pushes_that_it_causes() {
    check(
        r"
        t> HELLO 3                    | %7 ...
        t> CLIENT TRACKING ON         | +OK
        t> EXISTS from to             | :0
        t> BLMOVE from to LEFT LEFT 0 | (blocked)
        w> RPUSH from x               | :1
        t> | >2 $10 invalidate *1 $4 from $1 x >2 $10 invalidate *1 $2 to
        ",
    );
}

#[test]
fn the_table_is_bounded_and_forgets_those_who_have_gone() {
    check(&format!(
        "w> CONFIG SET tracking-table-max-keys 2 | +OK
         t> HELLO 3            | %7 ...
         t> CLIENT TRACKING ON | +OK
         t> GET {}             | _ >2 $10 invalidate *1 $600 ...
         t> MGET a b c         | *3 _ _ _ >2 $10 invalidate *1 $1 ...
         w> INFO stats         | $... tracking_total_keys:2 tracking_total_items:2 ...
         hang up t
         upkeep
         w> INFO stats         | $... tracking_total_keys:0 tracking_total_items:0 ...",
        "k".repeat(600)
    ));
}
