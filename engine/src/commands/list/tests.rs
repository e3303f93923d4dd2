use crate::transcript::check;

#[test]
fn pushes_go_one_after_another_and_the_x_forms_need_a_list() {
    check(
        r"
        a> LPUSHX l a     | :0
        a> RPUSHX l a     | :0
        a> LPUSH l b 1    | :2
        a> RPUSH l 01 -7  | :4
        a> LPUSHX l y     | :5
        a> RPUSHX l z     | :6
        a> LRANGE l 0 -1  | *6 $1 y $1 1 $1 b $2 01 $2 -7 $1 z
        a> TYPE l         | +list
        journal           | SELECT 0; LPUSH l b 1; RPUSH l 01 -7; LPUSHX l y; RPUSHX l z
        a> SET s v        | +OK
        a> RPUSHX s a     | -WRONGTYPE ...
        a> GET l          | -WRONGTYPE ...
        ",
    );
}

#[test]
fn a_count_makes_a_pop_answer_with_an_array_and_its_null() {
    check(
        r"
        a> LPOP l             | $-1
        a> LPOP l 2           | *-1
        a> LPOP l 0           | *-1
        a> LMPOP 1 l LEFT     | *-1
        a> RPUSH l a b c d e  | :5
        a> LPOP l 0           | *0
        a> LPOP l -1          | -ERR value is out of range, must be positive
        a> LPOP l 1 2         | -ERR wrong number of arguments for 'lpop' command
        a> LPOP l             | $1 a
        a> RPOP l             | $1 e
        a> RPOP l 9           | *3 $1 d $1 c $1 b
        a> EXISTS l           | :0
        journal               | SELECT 0; RPUSH l a b c d e; LPOP l; RPOP l; RPOP l 9
        ",
    );
}

#[test]
fn lmpop_stops_at_the_first_key_that_exists_and_journals_a_plain_pop() {
    check(
        r"
        a> SET s v                          | +OK
        a> RPUSH l a b c                    | :3
        journal                             | ...
        a> LMPOP 2 s l LEFT                 | -WRONGTYPE ...
        a> LMPOP 3 none l s LEFT            | *2 $1 l *1 $1 a
        a> LMPOP 0 l LEFT                   | -ERR numkeys should be greater than 0
        a> LMPOP 2 l LEFT                   | -ERR syntax error
        a> LMPOP 1 l LEFT COUNT 0           | -ERR count should be greater than 0
        a> LMPOP 1 l LEFT COUNT 1 COUNT 1   | -ERR syntax error
        a> LMPOP 1 l right count 5          | *2 $1 l *2 $1 c $1 b
        journal                             | LPOP l 1; RPOP l 2
        ",
    );
}

#[test]
fn a_move_loses_neither_its_element_nor_a_deadline() {
    check(
        r"
        a> SET s v                  | +OK
        a> RPOPLPUSH l s            | $-1
        a> RPUSH l a b c            | :3
        a> RPOPLPUSH l s            | -WRONGTYPE ...
        a> LMOVE l m LEFT UP        | -ERR syntax error
        a> LMOVE l l LEFT RIGHT     | $1 a
        a> RPOPLPUSH l m            | $1 a
        a> LMOVE l m LEFT RIGHT     | $1 b
        a> PEXPIRE l 100            | :1
        a> RPOPLPUSH l l            | $1 c
        a> PTTL l                   | :100
        a> RPOPLPUSH l m            | $1 c
        a> EXISTS l                 | :0
        a> LRANGE m 0 -1            | *3 $1 c $1 a $1 b
        ",
    );
}

#[test]
fn indexes_count_from_either_end() {
    check(
        r"
        a> LINDEX l x                       | $-1
        a> LSET l x v                       | -ERR no such key
        a> LRANGE l x 1                     | -ERR value is not an integer or out of range
        a> LTRIM l 0 1                      | +OK
        journal                             |
        a> RPUSH l a b c d                  | :4
        a> LINDEX l -4                      | $1 a
        a> LINDEX l -5                      | $-1
        a> LINDEX l -9223372036854775808    | $-1
        a> LINDEX l 4                       | $-1
        a> LSET l 4 v                       | -ERR index out of range
        a> LSET l -2 longer                 | +OK
        a> LRANGE l -100 -5                 | *0
        a> LTRIM l 1 -2                     | +OK
        a> LRANGE l -100 100                | *2 $1 b $6 longer
        a> LTRIM l 1 0                      | +OK
        a> EXISTS l                         | :0
        ",
    );
}

#[test]
fn searches_start_from_the_end_that_the_sign_names() {
    check(
        r"
        a> LPOS l a COUNT 1                 | *0
        a> LINSERT l BEFORE a b             | :0
        a> RPUSH l a 1 a 01 a               | :5
        a> LPOS l 01                        | :3
        a> LPOS l a RANK 2                  | :2
        a> LPOS l a RANK 4                  | $-1
        a> LPOS l a RANK -1 COUNT 0         | *3 :4 :2 :0
        a> LPOS l a RANK -2 COUNT 5 MAXLEN 4 | *1 :2
        a> LPOS l a RANK 0                  | -ERR RANK can't be zero...
        a> LPOS l a COUNT x                 | -ERR COUNT can't be negative
        a> LPOS l a MAXLEN                  | -ERR syntax error
        a> LINSERT l AFTER none b           | :-1
        a> LINSERT l AFTER a b              | :6
        a> LREM l -2 a                      | :2
        a> LREM l -9223372036854775808 a    | -ERR value is out of range, value must between...
        a> LRANGE l 0 -1                    | *4 $1 a $1 b $1 1 $2 01
        journal                             | SELECT 0; RPUSH l a 1 a 01 a; LINSERT l AFTER a b; LREM l -2 a
        ",
    );
}

#[test]
fn a_list_is_a_quicklist_from_past_the_limit_until_it_is_down_to_half() {
    let hundred = "x".repeat(100);
    let (most, two) = (format!("{hundred} ").repeat(79), format!("{hundred} {hundred}"));
    check(&format!(
        r"
        a> RPUSH l {most}                       | :79
        a> OBJECT ENCODING l                    | $8 listpack
        a> RPUSH l {hundred}                    | :80
        a> OBJECT ENCODING l                    | $9 quicklist
        a> LTRIM l 0 39                         | +OK
        a> OBJECT ENCODING l                    | $9 quicklist
        a> RPOP l                               | $100 ...
        a> OBJECT ENCODING l                    | $8 listpack
        a> CONFIG SET list-max-listpack-size 4  | +OK
        a> RPUSH m {two} a b                    | :4
        a> OBJECT ENCODING m                    | $8 listpack
        a> LSET m 0 c                           | +OK
        a> OBJECT ENCODING m                    | $9 quicklist
        a> LPOP m 2                             | *2 ...
        a> OBJECT ENCODING m                    | $8 listpack
        "
    ));
}
