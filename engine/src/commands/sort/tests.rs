use crate::transcript::check;

#[test]
fn sorts_by_number_unless_told_otherwise() {
    check(
        r"
        a> RPUSH l 10 9 1e0 1 -inf    | :5
        a> SORT l                     | *5 $4 -inf $1 1 $3 1e0 $1 9 $2 10
        a> SORT l DESC LIMIT 1 2      | *2 $1 9 $3 1e0
        a> SORT l ALPHA LIMIT -1 3    | *3 $4 -inf $1 1 $2 10
        a> SORT l LIMIT 9 9223372036854775807 | *0
        a> RPUSH l x                  | :6
        a> SORT l LIMIT 0 0           | -ERR One or more scores can't be converted into double
        a> SORT_RO l STORE d          | -ERR syntax error
        a> SET s v                    | +OK
        a> SORT s                     | -WRONGTYPE...
        ",
    );
}

#[test]
fn patterns_reach_strings_and_hash_fields_that_are_not_due() {
    check(
        r"
        a> SADD s a b c                    | :3
        a> MSET w:a 2 w:b -1               | +OK
        a> HSET h:a f x                    | :1
        a> HSETEX h:b PX 5 FIELDS 1 f y    | :1
        a> SORT s BY w:* GET # GET h:*->f  | *6 $1 b $1 y $1 c $-1 $1 a $1 x
        clock +6ms
        a> SORT_RO s BY h:*->f ALPHA DESC  | *3 $1 a $1 b $1 c
        a> SORT s BY w:* GET h:* GET w:a LIMIT 2 1 | *2 $-1 $-1
        ",
    );
}

#[test]
fn without_sorting_only_ordered_types_are_reversed() {
    check(
        r"
        a> RPUSH l b c a                 | :3
        a> SORT l BY no DESC LIMIT 0 2   | *2 $1 a $1 c
        a> SORT l BY no LIMIT 3 1        | *0
        a> ZADD z 1 b 2 c 3 a            | :3
        a> SORT z BY no DESC LIMIT 1 5   | *2 $1 c $1 b
        a> SADD s b c a                  | :3
        a> SORT s BY no DESC             | *3 $1 b $1 c $1 a
        a> SORT s BY no STORE d          | :3
        a> LRANGE d 0 -1                 | *3 $1 a $1 b $1 c
        ",
    );
}

#[test]
fn only_storing_is_a_write() {
    check(
        r"
        a> RPUSH l 2 1                      | :2
        a> SORT l                           | *2 $1 1 $1 2
        a> SORT l STORE x GET store STORE l | :2
        a> LRANGE l 0 -1                    | *2 $0  $0
        a> SORT none STORE l                | :0
        a> SORT none STORE l                | :0
        a> EXISTS l x                       | :0
        journal | SELECT 0; RPUSH l 2 1; SORT l STORE x GET store STORE l; SORT none STORE l
        a> COMMAND GETKEYS SORT l STORE a GET store BY x STORE b | *2 $1 l $1 b
        ",
    );
}

#[test]
fn a_stored_order_that_may_have_ties_is_journalled_as_its_result() {
    check(
        r"
        a> SADD s y x z                 | :3
        a> SORT s BY no:* ALPHA STORE l | :3
        journal                         | SELECT 0; SADD s y x z; MULTI; DEL l; RPUSH l y x z; EXEC
        ",
    );
}
