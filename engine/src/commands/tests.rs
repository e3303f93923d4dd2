//! Edges on which clients and tools are known to trip, across all families of commands. The
//! replies are those of Redis 8.8.

use crate::transcript::{Rig, check};

#[test]
fn the_command_and_its_options_choose_between_the_two_nulls() {
    check(
        r"
        a> ZMPOP 1 none MAX             | *-1
        a> LMPOP 1 none LEFT            | *-1
        a> LPOP none                    | $-1
        a> LPOP none 2                  | *-1
        a> ZRANK none m                 | $-1
        a> ZRANK none m WITHSCORE       | *-1
        a> GEOPOS none m                | *1 *-1
        a> BLMOVE none d LEFT LEFT 0.02 | (blocked)
        clock +21ms
        a>                              | *-1
        a> HELLO 3                      | %7 ...
        a> ZMPOP 1 none MAX             | _
        ",
    );
}

#[test]
fn resp3_nests_scored_members_but_for_a_single_pop() {
    check(
        r"
        a> HELLO 3                  | %7 ...
        a> ZADD z 1.5 p 2 q         | :2
        a> ZRANGE z 0 -1 WITHSCORES | *2 *2 $1 p ,1.5 *2 $1 q ,2
        a> MULTI                    | +OK
        a> ZRANGE z 0 0 WITHSCORES  | +QUEUED
        a> EXEC                     | *1 *1 *2 $1 p ,1.5
        a> ZPOPMIN z                | *2 $1 p ,1.5
        a> ZPOPMIN z 1              | *1 *2 $1 q ,2
        ",
    );
}

#[test]
fn errors_from_scripts_keep_their_first_word() {
    check(
        r#"
        a> EVALSHA abababababababababababababababababababab 0  | -NOSCRIPT No matching script. Please use EVAL.
        a> EVAL "return redis.error_reply('LIMIT too many')" 0 | -LIMIT too many
        a> SET k v                                             | +OK
        a> EVAL "return redis.pcall('LLEN', KEYS[1])" 1 k      | -WRONGTYPE Operation against a key holding the wrong kind of value
        a> EVAL "return redis.call('LLEN', KEYS[1])" 1 k       | -WRONGTYPE Operation against a key holding the wrong kind of value...
        "#,
    );
}

#[test]
fn client_lines_have_the_fields_that_tools_look_for() {
    check(
        r"
        a> CLIENT SETNAME w1            | +OK
        a> CLIENT SETINFO LIB-NAME demo | +OK
        a> SELECT 3                     | +OK
        a> CLIENT INFO                  | $... id=... addr=... laddr=... fd=9 name=w1 age=0 idle=0 flags=N db=3 sub=0 psub=0 ssub=0 multi=-1 ... cmd=client|info user=default redir=-1 resp=2 lib-name=demo lib-ver= ...
        b> CLIENT LIST TYPE normal      | $... name=w1 ... db=3 ... cmd=client|info ...
        ",
    );
}

#[test]
fn info_takes_any_sections_in_any_case() {
    check(
        r"
        a> INFO modules             | $... # Modules...
        a> INFO nosuchsection       | $0
        a> INFO SERVER              | $... redis_version:8.8...
        a> INFO server              | $... redis_mode:standalone ...
        a> INFO cluster replication | $... # Replication role:master ...  # Cluster cluster_enabled:0
        a> HELLO 3                  | %7 ...
        a> INFO persistence         | =... txt:# Persistence loading:0 ...
        ",
    );
}

#[test]
fn config_get_gives_sizes_in_bytes() {
    check(
        r"
        a> CONFIG GET databases       | *2 $9 databases $2 16
        a> CONFIG SET maxmemory 3gb   | +OK
        a> CONFIG GET maxmemory       | *2 $9 maxmemory $10 3221225472
        a> CONFIG SET maxmemory 0     | +OK
        a> CONFIG GET no-such-setting | *0
        a> HELLO 3                    | %7 ...
        a> CONFIG GET maxmemory-pol*  | %1 $16 maxmemory-policy $10 noeviction
        ",
    );
}

#[test]
fn one_hello_does_everything_or_nothing() {
    check(
        r"
        a> HELLO 4                            | -NOPROTO unsupported protocol version
        a> HELLO 3 AUTH nobody pw             | -WRONGPASS invalid username-password pair or user is disabled.
        a> GET none                           | $-1
        a> HELLO 3 AUTH default pw SETNAME w2 | %7 $6 server ... $7 version ... $5 proto :3 $2 id ... $4 mode $10 standalone $4 role $6 master $7 modules *0
        a> CLIENT GETNAME                     | $2 w2
        a> GET none                           | _
        ",
    );
}

#[test]
fn a_push_to_an_undeclared_key_wakes_its_waiter() {
    check(
        r#"
        b> BLPOP job:7 0    | (blocked)
        a> EVAL "local k = 'job:' .. redis.call('INCRBY', 'seq', 7); redis.call('RPUSH', k, 'go'); return redis.call('LLEN', k)" 0 | :1
        b>                  | *2 $5 job:7 $2 go
        a> EXISTS job:7 seq | :1
        "#,
    );
}

#[test]
fn scripts_have_one_type_of_number() {
    check(
        r#"
        a> EVAL "return {7.9, -7.9, 9 / 2}" 0       | *3 :7 :-7 :4
        a> EVAL "return 'n' .. (8 / 2)" 0           | $2 n4
        a> EVAL "return {tostring(2 ^ 10), tostring(1e15), tostring(1 / 3)}" 0 | *3 $4 1024 $5 1e+15 $16 0.33333333333333
        a> EVAL "return string.format('%d', 6.7)" 0 | $1 6
        a> HELLO 3                                  | %7 ...
        a> EVAL "return 7.9" 0                      | :7
        a> EVAL "return {double = 7.25}" 0          | ,7.25
        "#,
    );
}

#[test]
fn cjson_keeps_nulls_and_fourteen_digits() {
    check(
        r#"
        a> EVAL "local t = cjson.decode(ARGV[1]); return {#t, t[2] == cjson.null, 'n' .. t[3]}" 0 [1,null,30] | *3 :3 :1 $3 n30
        a> EVAL "return cjson.encode({{}, cjson.null, 'p/q', 5, 0.25})" 0 | $23 [{},null,"p\\/q",5,0.25]
        a> EVAL "return cjson.encode(1234567890123456)" 0 | $19 1.2345678901235e+15
        "#,
    );
}

#[test]
fn msgpack_passes_through_arguments_and_replies() {
    check(
        r#"
        a> EVAL "return cmsgpack.pack({1, -2, 300, 1.5, 'x', true})" 0 | $14 \x96\x01\xfe\xcd\x01,\xca?\xc0\x00\x00\xa1x\xc3
        a> EVAL "return cmsgpack.pack({})" 0 | $1 \x90
        a> EVAL "local t = cmsgpack.unpack(ARGV[1]); return {t.n, t.s}" 0 "\x82\xa1n\xcd\x01\xf4\xa1s\xa2\xff\x00" | *2 :500 $2 \xff\x00
        "#,
    );
}

#[test]
fn thousands_of_unpacked_arguments_work_and_more_are_an_error() {
    check(
        r#"
        a> EVAL "local n = tonumber(ARGV[1]); local t = {}; while #t < n do t[#t + 1] = 'm' .. #t end; return redis.call('SADD', KEYS[1], unpack(t))" 1 big 7990 | :7990
        a> EVAL "local n = tonumber(ARGV[1]); local t = {}; while #t < n do t[#t + 1] = 'm' .. #t end; return redis.call('SADD', KEYS[1], unpack(t))" 1 big 9000 | -ERR ...too many results to unpack...
        a> SCARD big | :7990
        "#,
    );
}

#[test]
fn a_waiting_group_reader_hears_that_its_stream_is_gone() {
    check(
        r"
        a> XGROUP CREATE s g 0 MKSTREAM             | +OK
        a> XREADGROUP GROUP g c BLOCK 0 STREAMS s > | (blocked)
        b> UNLINK s                                 | :1
        a>                                          | -NOGROUP No such key 's' or consumer group 'g' in XREADGROUP with GROUP option
        a> XGROUP CREATE s g 0 MKSTREAM             | +OK
        a> XREADGROUP GROUP g c BLOCK 0 STREAMS s > | (blocked)
        b> SET s text                               | +OK
        a>                                          | -WRONGTYPE Operation against a key holding the wrong kind of value
        ",
    );
}

#[test]
fn every_channel_and_even_none_gets_its_reply() {
    check(
        r"
        a> UNSUBSCRIBE       | *3 $11 unsubscribe $-1 :0
        a> PUNSUBSCRIBE      | *3 $12 punsubscribe $-1 :0
        a> SUBSCRIBE c1 c2   | *3 $9 subscribe $2 c1 :1 *3 $9 subscribe $2 c2 :2
        a> PING              | *2 $4 pong $0
        a> UNSUBSCRIBE c1 c2 | *3 $11 unsubscribe $2 c1 :1 *3 $11 unsubscribe $2 c2 :0
        a> PING              | +PONG
        ",
    );
}

#[test]
fn older_payloads_are_restored_and_newer_or_damaged_ones_are_not() {
    check(
        r#"
        a> RESTORE s 0 "\x00\x03old\x06\x00I\xd3\xfaz\x14J\xf4K"    | +OK
        a> GET s                                                    | $3 old
        a> RESTORE h 0 "\r\x11\x11\x00\x00\x00\r\x00\x00\x00\x02\x00\x00\x01f\x03\x01v\xff\t\x00\xd0\xe7\xc3\x8c\xbb\x02+x" | +OK
        a> HGETALL h                                                | *2 $1 f $1 v
        a> RESTORE l 0 "\x0e\x01\x11\x11\x00\x00\x00\r\x00\x00\x00\x02\x00\x00\x01p\x03\x01q\xff\t\x00\xceC\xf4{\xf2^r\xf8" | +OK
        a> LRANGE l 0 -1                                            | *2 $1 p $1 q
        a> RESTORE s 0 "\x00\x03new\x0b\x00Y\xab\xfcfa\xf7\xfe\xf5" | -BUSYKEY Target key name already exists.
        a> RESTORE t 0 "\x00\x03new\xe7\x03Q\xf1\x82c`\xae\xecu"    | -ERR DUMP payload version or checksum are wrong
        a> RESTORE t 0 "\x00\x03now\x0b\x00Y\xab\xfcfa\xf7\xfe\xf5" | -ERR DUMP payload version or checksum are wrong
        "#,
    );
}

#[test]
fn usual_settings_are_taken_by_their_old_names_and_normalised() {
    check(
        r#"
        a> CONFIG SET lazyfree-lazy-user-del no slave-read-only yes lua-time-limit 5000 | +OK
        a> CONFIG SET notify-keyspace-events E$g | +OK
        a> CONFIG GET notify-keyspace-events     | *2 $22 notify-keyspace-events $3 g$E
        b> SUBSCRIBE __keyevent@0__:del          | *3 $9 subscribe $18 __keyevent@0__:del :1
        a> SET k v                               | +OK
        a> DEL k                                 | :1
        a> CONFIG SET notify-keyspace-events ""  | +OK
        b>                                       | *3 $7 message $18 __keyevent@0__:del $1 k
        "#,
    );
}

#[test]
fn float_increments_print_as_plain_decimals() {
    check(
        r"
        a> INCRBYFLOAT f 0.1     | $3 0.1
        a> INCRBYFLOAT f 0.2     | $3 0.3
        a> GET f                 | $3 0.3
        a> HINCRBYFLOAT h f 2.50 | $3 2.5
        a> HINCRBYFLOAT h f 5e-1 | $1 3
        a> INCRBYFLOAT g 1e20    | $21 100000000000000000000
        a> INCRBYFLOAT t 1e-19   | $1 0
        a> INCRBYFLOAT f inf     | -ERR increment would produce NaN or Infinity
        a> HELLO 3               | %7 ...
        a> INCRBYFLOAT u 1.25    | $4 1.25
        ",
    );
}

#[test]
fn a_far_deadline_is_exact_and_one_that_overflows_is_refused() {
    check(
        r"
        a> SET k v                       | +OK
        a> PEXPIREAT k 90000000000000123 | :1
        a> PEXPIRETIME k                 | :90000000000000123
        a> EXPIRE k 9223372036854775807  | -ERR invalid expire time in 'expire' command
        a> EXPIRE k -9223372036854775807 | -ERR invalid expire time in 'expire' command
        a> SET k w EX 0                  | -ERR invalid expire time in 'set' command
        a> GET k                         | $1 v
        a> EXPIRE k -3                   | :1
        a> EXISTS k                      | :0
        ",
    );
}

#[test]
fn replies_that_are_due_leave_while_a_later_command_waits() {
    let mut rig = Rig::new(Default::default());
    assert_eq!(rig.perform("a> INCR n\r\nBLPOP q 0\r\nBLPOP q 0\r\nINCR n"), ":1 (blocked)");
    rig.check(
        "
        b> GET n       | $1 1
        b> RPUSH q one | :1
        a>             | *2 $1 q $3 one (blocked)
        b> RPUSH q two | :1
        a>             | *2 $1 q $3 two :2
        ",
    );
}
