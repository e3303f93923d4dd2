use crate::settings::Settings;
use crate::transcript::{Rig, check};

#[test]
fn only_real_changes_are_counted_and_journalled() {
    check(
        r"
        a> SADD s b a b 1 01    | :4
        a> SADD s a             | :0
        a> SREM s x             | :0
        a> SMEMBERS s           | *4 $1 b $1 a $1 1 $2 01
        a> SMISMEMBER s 1 +1 a  | *3 :1 :0 :1
        a> SISMEMBER none a     | :0
        a> TYPE s               | +set
        a> LLEN s               | -WRONGTYPE ...
        a> SREM s a b 1 01 a    | :4
        a> EXISTS s             | :0
        journal                 | SELECT 0; SADD s b a b 1 01; SREM s a b 1 01 a
        ",
    );
}

#[test]
fn integers_are_sorted_until_something_else_joins_them() {
    check(
        r"
        a> SADD s 5 -9223372036854775808 300 -1 | :4
        a> OBJECT ENCODING s                    | $6 intset
        a> SMEMBERS s                           | *4 $20 -9223372036854775808 $2 -1 $1 5 $3 300
        a> SREM s -9223372036854775808 -1       | :2
        a> SADD s a 2                           | :2
        a> SREM s a                             | :1
        a> OBJECT ENCODING s                    | $8 listpack
        a> SMEMBERS s                           | *3 $1 5 $3 300 $1 2
        ",
    );
}

#[test]
fn the_encoding_follows_the_limits_and_never_goes_back() {
    check(
        r"
        a> CONFIG SET set-max-intset-entries 3 set-max-listpack-entries 2 set-max-listpack-value 3 | +OK
        a> SADD i 1 2 3         | :3
        a> OBJECT ENCODING i    | $6 intset
        a> SADD i 4             | :1
        a> SREM i 1 2 3         | :3
        a> OBJECT ENCODING i    | $9 hashtable
        a> SADD l a abc         | :2
        a> OBJECT ENCODING l    | $8 listpack
        a> SADD l a a a         | :0
        a> OBJECT ENCODING l    | $9 hashtable
        a> SADD w 1000 a        | :2
        a> OBJECT ENCODING w    | $9 hashtable
        ",
    );
}

#[test]
fn smove_checks_both_types_before_it_takes_the_member() {
    check(
        r"
        a> SET x v          | +OK
        a> SMOVE s x a      | :0
        a> SADD s a         | :1
        a> SMOVE s x a      | -WRONGTYPE ...
        a> SMOVE s s a      | :1
        a> SMOVE s t b      | :0
        a> SMOVE s t a      | :1
        a> EXISTS s         | :0
        a> SMEMBERS t       | *1 $1 a
        journal             | SELECT 0; SET x v; SADD s a; SMOVE s t a
        ",
    );
}

#[test]
fn spop_journals_what_it_took() {
    let mut rig = Rig::new(Settings::default());
    rig.check(
        r"
        a> SPOP s           | $-1
        a> SPOP s 1         | *0
        a> SPOP s -1        | -ERR value is out of range, must be positive
        a> SPOP s 1 1       | -ERR syntax error
        a> SADD s a         | :1
        a> SPOP s 0         | *0
        a> SPOP s           | $1 a
        a> SADD s 2 1       | :2
        a> SPOP s 2         | *2 $1 1 $1 2
        a> SADD s a b 7 8   | :4
        journal             | SELECT 0; SADD s a; SREM s a; SADD s 2 1; DEL s; SADD s a b 7 8
        ",
    );
    let taken = rig.perform("a> SPOP s 3").replace("$1 ", "").replace("*3 ", "");
    rig.check(&format!(
        r"
        journal                 | SREM s {taken}
        a> SMISMEMBER s {taken} | *3 :0 :0 :0
        a> SCARD s              | :1
        "
    ));
}

#[test]
fn srandmember_repeats_only_for_a_negative_count_and_only_so_often() {
    check(
        r"
        a> SRANDMEMBER s                        | $-1
        a> SRANDMEMBER s -9223372036854775807   | *0
        a> SADD s a                             | :1
        a> SRANDMEMBER s                        | $1 a
        a> SRANDMEMBER s 9223372036854775807    | *1 $1 a
        a> SRANDMEMBER s -3                     | *3 $1 a $1 a $1 a
        a> SRANDMEMBER s -10000001              | -ERR value is out of range
        a> SRANDMEMBER s x 1                    | -ERR syntax error
        ",
    );
}

#[test]
fn a_missing_key_combines_as_an_empty_set_but_hides_no_wrong_type() {
    check(
        r"
        a> SADD s c 3 b 1                       | :4
        a> SADD t 1 x y c z                     | :5
        a> SET x v                              | +OK
        a> SINTER t s                           | *2 $1 c $1 1
        a> SINTER s none                        | *0
        a> SINTER none x                        | -WRONGTYPE ...
        a> SDIFF s none t                       | *2 $1 3 $1 b
        a> SDIFF s s                            | *0
        a> SUNION none s s                      | *4 ...
        a> SINTERCARD 2 s t                     | :2
        a> SINTERCARD 2 s t LIMIT 0 LIMIT 1     | :1
        a> SINTERCARD 3 s t                     | -ERR Number of keys can't be greater than number of args
        a> SINTERCARD 1 s t                     | -ERR syntax error
        a> SINTERCARD 1 s LIMIT -1              | -ERR LIMIT can't be negative
        a> HELLO 3                              | %...
        a> SINTER t s                           | ~2 $1 c $1 1
        ",
    );
}

#[test]
fn a_store_replaces_any_value_and_its_deadline_even_one_of_its_sources() {
    check(
        r"
        a> SADD s 3 a 1             | :3
        a> SADD t b 1 3 4           | :4
        a> SET d v PX 100           | +OK
        a> SINTERSTORE d s t        | :2
        a> PTTL d                   | :-1
        a> OBJECT ENCODING d        | $6 intset
        a> SUNIONSTORE d d t        | :4
        a> SMEMBERS d               | *4 $1 1 $1 3 $1 b $1 4
        journal                     | ...
        a> SDIFFSTORE d t d         | :0
        a> SDIFFSTORE d none        | :0
        a> EXISTS d                 | :0
        journal                     | SDIFFSTORE d t d
        ",
    );
}

#[test]
fn sscan_takes_a_small_set_in_one_step_and_a_large_one_in_many() {
    let mut rig = Rig::new(Settings::default());
    let members: Vec<_> = (100..400).map(|number| format!("m{number}")).collect();
    rig.check(&format!(
        r"
        a> SSCAN s x                    | -ERR invalid cursor
        a> SSCAN s 0 COUNT 0            | *2 $1 0 *0
        a> SADD s 21 3 1                | :3
        a> SSCAN s 0 COUNT 0            | -ERR syntax error
        a> SSCAN s 7 COUNT 1 MATCH *1   | *2 $1 0 *2 $1 1 $2 21
        a> SADD large {}                | :300
        ",
        members.join(" ")
    ));
    let (mut cursor, mut seen, mut steps) = ("0".to_owned(), Vec::new(), 0);
    while steps == 0 || cursor != "0" {
        let reply = rig.perform(&format!("a> SSCAN large {cursor}"));
        cursor = reply.split(' ').nth(2).unwrap().into();
        seen.extend(reply.split(' ').filter(|word| word.starts_with('m')).map(String::from));
        steps += 1;
    }
    seen.sort();
    assert_eq!((seen, steps > 10), (members, true));
}
