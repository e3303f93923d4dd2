//! Expected replies are those of Redis 8.8, except for the words of help and docs.

use resp_proto::Frame;

use crate::commands::prelude::*;
use crate::transcript::{Rig, check};
use crate::{Engine, Peer};

#[test]
fn info_gives_arity_flags_keys_and_categories() {
    check(
        r"
        a> COMMAND INFO nosuchcommand    | *1 $-1
        a> COMMAND INFO get|x command|   | *2 $-1 $-1
        a> COMMAND INFO mset             | *1 *10 $4 mset :-3 *2 +write +denyoom :1 :-1 :2 ...
        a> COMMAND INFO MGET             | *1 *10 $4 mget :-2 *2 +readonly +fast :1 :-1 :1 *3 +@read +@string +@fast *1 $26 request_policy:multi_shard *1 *6 $5 flags *2 +RO +access $12 begin_search *4 $4 type $5 index $4 spec *2 $5 index :1 $9 find_keys *4 $4 type $5 range $4 spec *6 $7 lastkey :-1 $7 keystep :1 $5 limit :0 *0
        a> COMMAND INFO Command|Help     | *1 *10 $12 command|help :2 *2 +loading +stale :0 :0 :0 *2 +@slow +@connection *0 *0 *0
        a> COMMAND INFO shutdown         | *1 *10 $8 shutdown :-1 *6 +admin +noscript +loading +stale +no_multi +allow_busy :0 :0 :0 *3 +@admin +@slow +@dangerous *0 *0 *0
        a> HELLO 3                       | %7 ...
        a> COMMAND INFO time nothing     | *2 *10 $4 time :1 ~3 +loading +stale +fast :0 :0 :0 ~1 +@fast ~1 $23 nondeterministic_output ~0 ~0 _
        a> COMMAND INFO object           | *1 *10 $6 object :-2 ~0 :0 :0 :0 ~1 +@slow ~0 ~0 *5 ... $11 object|help :2 ~2 +loading +stale :0 :0 :0 ~2 +@keyspace +@slow ~0 ~0 ~0
        ",
    );
}

#[test]
fn replies_about_all_commands_are_whole_and_agree_with_the_count() {
    let mut session = Engine::new(Default::default()).connect(Peer::in_process()).unwrap();
    let mut len = |words: &[&str]| match session.call(words) {
        Some(Frame::Array(items)) => items.len(),
        Some(Frame::Int(count)) => count as usize,
        other => panic!("{other:?}"),
    };
    let count = len(&["COMMAND", "COUNT"]);
    assert_eq!(len(&["COMMAND"]), count);
    assert_eq!(len(&["COMMAND", "INFO"]), count);
    assert_eq!(len(&["COMMAND", "DOCS"]), 2 * count);
    assert!(len(&["COMMAND", "LIST"]) > count);
}

#[test]
fn list_takes_one_filter() {
    check(
        r"
        a> COMMAND LIST FILTERBY PATTERN COMM*KEYS   | *1 $15 command|getkeys
        a> COMMAND LIST FILTERBY ACLCAT Admin        | *... $8 shutdown...
        a> COMMAND LIST FILTERBY ACLCAT nothing      | *0
        a> COMMAND LIST FILTERBY MODULE json         | *0
        a> COMMAND LIST FILTERBY PATTERN             | -ERR syntax error
        a> COMMAND LIST FILTERBY NAME get            | -ERR syntax error
        a> COMMAND LIST FILTERBY PATTERN a b         | -ERR syntax error
        ",
    );
}

#[test]
fn getkeys_checks_in_the_order_that_redis_does() {
    check(
        r"
        a> COMMAND GETKEYS EVAL x 0       | *0
        a> COMMAND GETKEYS FCALL x 2 a    | *0
        a> COMMAND GETKEYS MGET a b       | *2 $1 a $1 b
        a> COMMAND GETKEYSANDFLAGS GET a  | *1 *2 $1 a *2 +RO +access
        a> COMMAND GETKEYS nothing        | -ERR Invalid command specified
        a> COMMAND GETKEYS COMMAND x      | -ERR Invalid command specified
        a> COMMAND GETKEYS ECHO           | -ERR The command has no key arguments
        a> COMMAND GETKEYS MSETEX 0 a b   | -ERR Invalid arguments specified for command
        a> COMMAND GETKEYS GET a b        | -ERR Invalid number of arguments specified for command
        ",
    );
}

#[test]
fn getkeys_reads_a_malformed_count_as_loosely_as_redis_does() {
    check(
        r"
        a> COMMAND GETKEYSANDFLAGS ZINTER 01 MIN      | *1 *2 $3 MIN *0
        a> COMMAND GETKEYS ZUNIONSTORE d 2x a b c     | *3 $1 a $1 b $1 d
        a> COMMAND GETKEYS EVAL x +1 a                | *1 $1 a
        a> COMMAND GETKEYS ZINTERCARD 4294967297 a    | *1 $1 a
        a> COMMAND GETKEYS ZINTER 03 a                | -ERR Invalid arguments specified for command
        a> COMMAND GETKEYS MSETEX 01 a b              | -ERR Invalid arguments specified for command
        ",
    );
}

#[test]
fn options_decide_the_key_flags_of_set_and_delex() {
    check(
        r"
        a> COMMAND GETKEYSANDFLAGS SET k get          | *1 *2 $1 k *2 +OW +update
        a> COMMAND GETKEYSANDFLAGS SET k v IFEQ w     | *1 *2 $1 k *2 +RW +update
        a> COMMAND GETKEYSANDFLAGS SET k v IFEQ w get | *1 *2 $1 k *3 +RW +access +update
        a> COMMAND GETKEYSANDFLAGS DELEX ifne         | *1 *2 $4 ifne *2 +RM +delete
        a> COMMAND GETKEYSANDFLAGS DELEX k ifdne w    | *1 *2 $1 k *2 +RW +delete
        a> COMMAND INFO set                           | *1 ... $5 flags *4 +RW +access +update +variable_flags ...
        ",
    );
}

#[test]
fn docs_and_help_come_from_the_specs() {
    check(
        r"
        a> COMMAND DOCS nothing  | *0
        a> COMMAND DOCS ttl      | *2 $3 ttl *8 $7 summary ...
        a> COMMAND DOCS MGET     | *2 $4 mget *8 $7 summary ... $5 since $5 1.0.0 $5 group $6 string $9 arguments *1 *10 $4 name $3 key $4 type $3 key $12 display_text $3 key $14 key_spec_index :0 $5 flags *1 +multiple
        a> COMMAND DOCS command  | *2 $7 command *8 ... $11 subcommands *14 $13 command|count *6 ...
        a> COMMAND HELP          | *15 +COMMAND <subcommand> ... +COUNT +    Counts ... +DOCS [command-name...] ... +HELP +    Lists the subcommands.
        ",
    );
}

/// The reply to `input` from an engine whose host has added `spec`.
fn ask_about(spec: Spec, input: &str) -> String {
    Rig::with_command(spec).perform(&format!("a> {input}"))
}

#[test]
fn keys_that_move_are_described_as_redis_describes_them() {
    let xread = Spec::new("x", |_, _, _| Ok(()))
        .flags(&[Flag::ReadOnly, Flag::Blocking])
        .keys(KeySpec::share_after("STREAMS", 1, 2, KeyUse::READ))
        .keys(KeySpec::unknown(|_| 0..0, KeyUse::OVERWRITE));
    assert_eq!(
        ask_about(xread, "COMMAND INFO x"),
        "*1 *10 $1 x :-1 *3 +readonly +blocking +movablekeys :0 :0 :0 \
         *4 +@read +@stream +@slow +@blocking *0 *2 \
         *6 $5 flags *2 +RO +access \
         $12 begin_search *4 $4 type $7 keyword $4 spec *4 $7 keyword $7 STREAMS $9 startfrom :1 \
         $9 find_keys *4 $4 type $5 range $4 spec *6 $7 lastkey :-1 $7 keystep :1 $5 limit :2 \
         *6 $5 flags *2 +OW +update \
         $12 begin_search *4 $4 type $7 unknown $4 spec *0 \
         $9 find_keys *4 $4 type $7 unknown $4 spec *0 *0 "
    );
    assert_eq!(ask_about(xread, "COMMAND GETKEYS x STREAMS a b 0 0"), "*2 $1 a $1 b ");
    assert_eq!(
        ask_about(xread, "COMMAND GETKEYS x COUNT 1"),
        "-ERR Invalid arguments specified for command "
    );
}

#[test]
fn a_scope_that_depends_on_the_words_reaches_undeclared_keys() {
    let exists = Spec::new("x", |cx, args, out| {
        args.keys().for_each(|key| out.bool(cx.read(key).is_some()));
        Ok(())
    })
    .arity(-2)
    .key_at(1, KeyUse::READ)
    .scope_by(|words| if words.len() > 2 { Scope::All } else { Scope::Keys });
    assert_eq!(ask_about(exists, "X a"), ":0 ");
    assert_eq!(ask_about(exists, "X a b c d"), ":0 :0 :0 :0 ");
}
