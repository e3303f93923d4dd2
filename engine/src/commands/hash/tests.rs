use std::collections::BTreeSet;

use crate::settings::Settings;
use crate::transcript::{Rig, check};

/// Runs a transcript on packed hashes, and again on tables.
#[track_caller]
fn check_both_forms(transcript: &str) {
    for max_len in [512, 0] {
        let mut settings = Settings::default();
        settings.hash_max_listpack_entries = max_len;
        Rig::new(settings).check(transcript);
    }
}

#[test]
fn fields_are_set_read_and_deleted_with_their_key() {
    check_both_forms(
        r"
        a> HSET h a 1 b           | -ERR wrong number of arguments for 'hset' command
        a> HSET h a 1 b -20 a 01  | :2
        a> HSETNX h a x           | :0
        a> HMGET h a b c          | *3 $2 01 $3 -20 $-1
        a> HSTRLEN h b            | :3
        a> HEXISTS h c            | :0
        a> HLEN h                 | :2
        a> TYPE h                 | +hash
        a> GET h                  | -WRONGTYPE...
        a> HDEL h c               | :0
        a> HGETDEL h FIELDS 2 a a | *2 $2 01 $-1
        a> HGETALL h              | *2 $1 b $3 -20
        a> HDEL h b b             | :1
        a> EXISTS h               | :0
        journal                   | SELECT 0; HSET h a 1 b -20 a 01; HDEL h a; HDEL h b b
        ",
    );
}

#[test]
fn a_small_hash_keeps_its_order_with_expiring_fields_first() {
    check(
        r"
        a> HSET h c 1 a 2 b 3 d 4       | :4
        a> HSET h c longer              | :0
        a> HKEYS h                      | *4 $1 c $1 a $1 b $1 d
        a> HEXPIRE h 9 FIELDS 2 a d     | *2 :1 :1
        a> HEXPIRE h 10 FIELDS 1 b      | *1 :1
        a> HKEYS h                      | *4 $1 d $1 a $1 b $1 c
        a> HSET h d 5                   | :0
        a> HVALS h                      | *4 $1 2 $1 3 $6 longer $1 5
        a> HELLO 3                      | ...
        a> HGETALL none                 | %0
        a> HRANDFIELD h 9 WITHVALUES    | *4 *2 $1 a $1 2 *2 $1 b ...
        ",
    );
}

#[test]
fn the_encoding_follows_the_limits_and_never_goes_back() {
    check(
        r"
        a> CONFIG SET hash-max-listpack-entries 2 hash-max-listpack-value 3 | +OK
        a> HSET h a 1 b 999           | :2
        a> PEXPIRE h 500              | :1
        a> HPERSIST h FIELDS 1 a      | *1 :-1
        a> OBJECT ENCODING h          | $8 listpack
        a> HEXPIRE h 9 FIELDS 1 none  | *1 :-2
        a> OBJECT ENCODING h          | $10 listpackex
        a> COPY h long                | :1
        a> HINCRBY long b 1           | :1000
        a> HDEL long b                | :1
        a> OBJECT ENCODING long       | $9 hashtable
        a> HSET h c 3                 | :1
        a> HDEL h a b                 | :2
        a> OBJECT ENCODING h          | $9 hashtable
        a> PTTL h                     | :500
        a> HSET same a 1 a 2 a 3      | :1
        a> OBJECT ENCODING same       | $9 hashtable
        ",
    );
}

#[test]
fn counting_keeps_the_deadline_and_fails_without_a_trace() {
    check_both_forms(
        r"
        a> HINCRBYFLOAT h n inf             | -ERR value is NaN or Infinity
        a> EXISTS h                         | :0
        a> HSETEX h PX 9 FIELDS 2 n 9 s x   | :1
        a> HINCRBY h s 1                    | -ERR hash value is not an integer
        a> HINCRBYFLOAT h s 1               | -ERR hash value is not a float
        a> HINCRBY h n 9223372036854775807  | -ERR increment or decrement would overflow
        a> HINCRBY h n 991                  | :1000
        a> HINCRBYFLOAT h n 0.5             | $6 1000.5
        a> HPTTL h FIELDS 1 n               | *1 :9
        journal | SELECT 0; HSETEX h PXAT 1700000000009 FIELDS 2 n 9 s x; HINCRBY h n 991; HSETEX h KEEPTTL FIELDS 1 n 1000.5
        ",
    );
}

#[test]
fn only_fields_whose_deadline_changed_are_journalled() {
    check_both_forms(
        r"
        a> HSET h a 1 b 2 c 3                  | :3
        a> HPEXPIRE h 1001 FIELDS 2 a x        | *2 :1 :-2
        a> HTTL h FIELDS 3 a b x               | *3 :2 :-1 :-2
        a> HEXPIRETIME h FIELDS 1 a            | *1 :1700000002
        journal                                | ...; HPEXPIREAT h 1700000001001 FIELDS 1 a
        a> HEXPIRE h 5 FIELDS 2 a b GT         | *2 :1 :0
        a> HEXPIRE h 6 LT FIELDS 2 a b         | *2 :0 :1
        a> HEXPIRE h 0 XX FIELDS 3 a a c       | *3 :2 :-2 :0
        a> HEXPIRE h 7 NX FIELDS 1 b           | *1 :0
        journal | HPEXPIREAT h 1700000005000 FIELDS 1 a; HPEXPIREAT h 1700000006000 FIELDS 1 b; HDEL h a
        a> HGETEX h PERSIST FIELDS 2 b c       | *2 $1 2 $1 3
        a> HSETEX h FXX FIELDS 2 b 1 x 1       | :0
        a> HSETEX h FNX EX 0 FIELDS 1 x 1      | :1
        a> HGETEX h FIELDS 2 b c PXAT 1        | *2 $1 2 $1 3
        a> EXISTS h                            | :0
        journal                                | HPERSIST h FIELDS 1 b; HDEL h x; HDEL h b c
        ",
    );
}

#[test]
fn a_command_finds_no_field_that_is_due() {
    for (command, reply) in [
        ("HGET h a", "$-1"),
        ("HSET h a 2", ":1"),
        ("HDEL h a", ":0"),
        ("HINCRBY h a 5", ":5"),
        ("HEXPIRE h 9 FIELDS 1 a", "*1 :-2"),
        ("HPERSIST h FIELDS 1 a", "*1 :-2"),
        ("HSETEX h FNX FIELDS 1 a 2", ":1"),
        ("HGETALL h", "*0"),
        ("HRANDFIELD h", "$-1"),
    ] {
        check_both_forms(&format!(
            "a> HSETEX h PX 5 FIELDS 1 a 1 | :1
             clock +5ms
             a> HGET h a                   | $1 1
             journal                       | ...
             clock +1ms
             a> {command}                  | {reply}
             journal                       | ...HDEL h a..."
        ));
    }
    check_both_forms("a> HSETEX h PX 5 FIELDS 1 a 1 | :1\nclock +6ms\na> HSCAN h 0 | *2 $1 0 *0");
}

#[test]
fn active_expiry_follows_a_hash_wherever_it_goes() {
    check_both_forms(
        r"
        a> HSETEX h PX 5 FIELDS 1 a 1 | :1
        a> HSETEX h PX 9 FIELDS 1 b 2 | :1
        a> COPY h replaced            | :1
        a> COPY h copy                | :1
        a> SET replaced v             | +OK
        a> HPERSIST copy FIELDS 1 a   | *1 :1
        a> RENAME h moved             | +OK
        a> MOVE moved 1               | :1
        a> INFO keyspace              | ...db0:keys=2,expires=0,avg_ttl=0,subexpiry=1 db1:...subexpiry=1
        journal                       | ...
        clock +6ms
        upkeep
        journal                       | SELECT 1; HDEL moved a
        clock +4ms
        upkeep
        a> INFO keyspace              | $... # Keyspace db0:keys=2,expires=0,avg_ttl=0,subexpiry=0
        a> INFO stats                 | ...expired_subkeys:3 expired_subkeys_active:3 expired_keys:0...
        a> HGETALL copy               | *2 $1 a $1 1
        ",
    );
}

#[test]
fn each_command_checks_its_clause_as_redis_does() {
    check(
        r#"
        a> HGETEX h "x\r\n" 1 a                   | -ERR unknown argument: x
        a> SET s v                                | +OK
        a> HEXPIRE s x FIELDS 1 a                 | -WRONGTYPE...
        a> HSETEX s x 1 a b                       | -ERR unknown argument: x
        a> HEXPIRE h -1 x y z                     | -ERR invalid expire time, must be >= 0
        a> HPEXPIREAT h 70368744177663 FIELDS 1 a | *1 :-2
        a> HPEXPIREAT h 70368744177664 FIELDS 1 a | -ERR invalid expire time in 'hpexpireat' command
        a> HEXPIRE h 1 NX XX GT                   | -ERR missing FIELDS argument
        a> HEXPIRE h 1 NX XX FIELDS 1 a           | -ERR Multiple condition flags specified
        a> HEXPIRE h 1 FIELDS 2147483648 a        | -ERR Parameter `numFields` should be greater than 0
        a> HEXPIRE h 1 FIELDS 2 a                 | -ERR wrong number of arguments
        a> HGETEX h FIELDS 1 a FIELDS             | -ERR FIELDS keyword specified multiple times
        a> HGETEX h FIELDS 1 a EX                 | -ERR missing expire time
        a> HTTL h FIELDS 1 a b                    | -ERR The `numfields` parameter must match the number of arguments
        a> HRANDFIELD s -9223372036854775807      | -WRONGTYPE...
        a> HSCAN h 0 nonsense                     | *2 $1 0 *0
        "#,
    );
}

#[test]
fn a_scan_of_a_large_hash_gives_every_matching_field_in_steps() {
    let mut rig = Rig::new(Settings::default());
    (0..2000).for_each(|i| rig.check(&format!("a> HSET h f{i} v | :1")));
    let (mut cursor, mut found) = ("0".to_owned(), BTreeSet::new());
    loop {
        let reply = rig.perform(&format!("a> HSCAN h {cursor} COUNT 20 MATCH f1* NOVALUES"));
        assert!(!reply.contains('v') && reply.matches('f').count() < 60, "{reply}");
        found.extend(reply.split(' ').filter(|word| word.starts_with('f')).map(str::to_owned));
        cursor = reply.split(' ').nth(2).unwrap().to_owned();
        if cursor == "0" {
            break;
        }
    }
    assert_eq!(found.len(), 1111);
    rig.check("a> HRANDFIELD h -9223372036854775807 | -ERR value is out of range");
}
