use std::thread;

use resp_proto::Frame;
use scripting::Policy;

use crate::Peer;
use crate::conditions::Condition;
use crate::exec::Replay;
use crate::settings::Settings;
use crate::transcript::{Rig, check};

const LIBRARY: &str = r##""#!lua name=lib\nredis.register_function('put', function(keys, args) return redis.call('SET', keys[1], args[1]) end)""##;

#[test]
fn a_script_is_cached_by_its_digest() {
    check(
        r#"
        a> EVALSHA e0e1f9fabfc9d4800c877a703b823ac0578ff8db 0 | -NOSCRIPT No matching script. Please use EVAL.
        a> EVAL "return 1" 0                                  | :1
        a> EVALSHA E0E1F9FABFC9D4800C877A703B823AC0578FF8DB 0 | :1
        a> INFO memory                                        | $... number_of_cached_scripts:1 ...
        a> SCRIPT FLUSH                                       | +OK
        a> SCRIPT EXISTS e0e1f9fabfc9d4800c877a703b823ac0578ff8db | *1 :0
        a> SCRIPT LOAD "return 1"                             | $40 e0e1f9fabfc9d4800c877a703b823ac0578ff8db
        a> EVAL "return {KEYS, ARGV}" 1 k x y                 | *2 *1 $1 k *2 $1 x $1 y
        a> EVAL "return 1" 2 k                                | -ERR Number of keys can't be greater than number of args
        a> EVAL "return 1" -1                                 | -ERR Number of keys can't be negative
        a> EVAL "return {err = ''}" 0                         | -
        a> EVAL "return #redis.call('INFO', 'memory') > 0" 0  | :1
        "#,
    );
}

#[test]
fn effects_are_journalled_as_one_and_select_does_not_leak() {
    check(
        r#"
        a> EVAL "redis.call('SET', 'k', 1, 'PX', 5) redis.call('SELECT', 1) redis.call('INCR', 'n') error('x')" 0 | -ERR user_script:1: x script: ...
        journal   | ...MULTI; ...SET k 1 PXAT 1700000000005; SELECT 1; INCR n; EXEC
        a> GET k  | $1 1
        a> EVAL "return redis.call('DEL', 'k')" 0 | :1
        journal   | SELECT 0; DEL k
        "#,
    );
}

#[test]
fn waiters_are_served_after_the_script_and_it_never_blocks() {
    check(
        r#"
        b> BLPOP q 0 | (blocked)
        a> EVAL "redis.call('RPUSH', 'q', 'x') return {redis.call('LLEN', 'q'), redis.call('BLPOP', 'none', 0)}" 0 | *2 :1 $-1
        b>           | *2 $1 q $1 x
        "#,
    );
}

#[test]
fn some_commands_are_refused_and_each_error_counts_once() {
    check(
        r##"
        a> EVAL "return redis.pcall('MULTI')" 0           | -ERR This Redis command is not allowed from script
        a> EVAL "return redis.pcall('NOPE')" 0            | -ERR Unknown Redis command called from script
        a> EVAL "return redis.pcall('GET')" 0             | -ERR Wrong number of args calling Redis command from script
        a> EVAL_RO "return redis.pcall('DEL', 'k')" 0     | -ERR Write commands are not allowed from read-only scripts.
        a> EVAL "#!lua flags=no-writes\nredis.call('PFCOUNT', 'k')" 0 | -ERR Write commands are not allowed from ...
        a> EVAL_RO "#!lua\nreturn 1" 0                    | -ERR Can not execute a script with write flag using *_ro command.
        a> EVAL "return redis.error_reply('MINE text')" 0 | -MINE text
        a> INFO errorstats                                | $... # Errorstats errorstat_ERR:count=6 errorstat_MINE:count=1
        a> INFO commandstats                              | $...cmdstat_eval:calls=5,...,failed_calls=5 ...
        "##,
    );
}

#[test]
fn a_set_that_is_not_to_be_sorted_still_has_one_order() {
    check(
        r#"
        a> SADD s b c a                                         | :3
        a> EVAL "return redis.call('SORT', 's', 'BY', 'none')" 0 | *3 $1 a $1 b $1 c
        "#,
    );
}

#[test]
fn invented_error_codes_cannot_fill_the_statistics() {
    let mut rig = Rig::new(Settings::default());
    for code in 0..300 {
        rig.perform(&format!(
            r#"a> EVAL "return redis.error_reply(ARGV[1] .. ' text')" 0 C{code}"#
        ));
    }
    let total = rig.engine.stats.total().errors;
    assert_eq!((total.len(), total.values().sum::<u64>()), (129, 300));
}

#[test]
fn over_the_memory_limit_a_script_is_refused_whole_or_not_at_all() {
    check(
        r##"
        a> CONFIG SET maxmemory 1                                        | +OK
        a> EVAL "return redis.pcall('SET', 'k', 1)" 0                    | -OOM command not allowed ...
        a> EVAL "redis.call('DEL', 'k') return redis.call('SET', 'k', 1)" 0 | +OK
        a> EVAL "#!lua\nreturn 1" 0                                      | -OOM command not allowed ...
        a> EVAL "#!lua flags=no-writes\nreturn redis.call('GET', 'k')" 0 | $1 1
        a> EVAL "#!lua flags=allow-oom\nreturn redis.call('INCR', 'k')" 0 | :2
        "##,
    );
}

#[test]
fn a_pause_of_writes_holds_only_scripts_that_may_write() {
    check(
        r##"
        a> CLIENT PAUSE 100 WRITE                   | +OK
        b> EVAL_RO "return 1" 0                     | :1
        b> EVAL "#!lua flags=no-writes\nreturn 2" 0 | :2
        b> EVAL "return 3" 0                        | (blocked)
        a> CLIENT UNPAUSE                           | +OK
        b>                                          | :3
        "##,
    );
}

#[test]
fn the_memory_limit_is_a_setting() {
    check(
        r#"
        a> CONFIG SET lua-memory-limit 1mb    | +OK
        a> EVAL "return #('x'):rep(2e6)" 0    | -ERR not enough memory script: ...
        a> SETRANGE big 2000000 x             | :2000001
        a> EVAL "redis.call('GET', 'big')" 0  | -ERR not enough memory script: ...
        a> CONFIG SET lua-memory-limit 16mb   | +OK
        a> EVAL "return #redis.call('GET', 'big')" 0 | :2000001
        "#,
    );
}

#[test]
fn libraries_are_data() {
    let mut rig = Rig::new(Settings::default());
    rig.check(&format!(
        r"
        a> FUNCTION LOAD {LIBRARY} | $3 lib
        a> FUNCTION LOAD {LIBRARY} | -ERR Library 'lib' already exists
        a> FCALL PUT 1 k v         | +OK
        a> FCALL_RO put 1 k v      | -ERR Can not execute a script with write flag using *_ro command.
        a> FUNCTION LIST           | *1 *6 $12 library_name $3 lib $6 engine $3 LUA $9 functions *1 *6 $4 name $3 put $11 description $-1 $5 flags *0
        a> FUNCTION LIST LIBRARYNAME x* | *0
        a> FLUSHALL                | +OK
        a> FUNCTION STATS          | *4 $14 running_script $-1 $7 engines *2 $3 LUA *4 $15 libraries_count :1 $15 functions_count :1
        journal                    | SELECT 0; FUNCTION LOAD #!lua name=lib...; SET k v; FLUSHALL
        "
    ));
    let mut session = rig.engine.connect(Peer::in_process()).unwrap();
    let Some(Frame::Bulk(payload)) = session.call(&["FUNCTION", "DUMP"]) else {
        panic!("no payload")
    };
    let sources = rig.engine.function_libraries();
    rig.check("a> FUNCTION DELETE lib | +OK \n a> FCALL put 1 k v | -ERR Function not found");
    session.call(&[b"FUNCTION", &b"RESTORE"[..], &payload]);
    assert_eq!(rig.engine.function_libraries(), sources);
    rig.check("a> FUNCTION FLUSH | +OK \n a> FUNCTION LIST | *0");
    rig.engine.load_function_libraries(&sources, Policy::Append).unwrap();
    rig.check("a> FCALL put 1 k v | +OK");
}

#[test]
fn a_saved_library_loads_whatever_the_memory_limit_is_now() {
    let mut rig = Rig::new(Settings::default());
    let source = "#!lua name=big\nlocal all = {} for i = 1, 2e5 do all[i] = i end \
        redis.register_function('size', function() return #all end)";
    rig.check(&format!(
        "a> CONFIG SET lua-memory-limit 1mb | +OK
        a> FUNCTION LOAD {source:?}        | -ERR Error registering functions: ERR not enough memory"
    ));
    let journal = [["FUNCTION", "LOAD", source].map(str::as_bytes).into_iter()];
    Replay::new(&rig.engine).run(&rig.engine, journal.into_iter(), |_, error| Err(error)).unwrap();
    rig.engine.load_function_libraries(&[source], Policy::Flush).unwrap();
    rig.check("a> CONFIG SET lua-memory-limit 16mb | +OK \n a> FCALL size 0 | :200000");
}

/// Runs `words` on a thread of its own, checks `meanwhile` once it is slow, and gives its reply.
fn beside_slow_script(rig: &mut Rig, words: &[&str], meanwhile: &str) -> String {
    rig.check("a> CONFIG SET busy-reply-threshold 0 | +OK");
    let mut session = rig.engine.connect(Peer::in_process()).unwrap();
    let words: Vec<_> = words.iter().map(|word| word.to_string()).collect();
    let script = thread::spawn(move || session.call(&words));
    while !rig.engine.conditions.has(Condition::Busy) {
        thread::yield_now();
    }
    rig.check(meanwhile);
    format!("{:?}", script.join().unwrap())
}

#[test]
fn a_slow_script_turns_others_away_until_it_is_killed() {
    let mut rig = Rig::new(Settings::default());
    rig.check("a> SCRIPT KILL | -NOTBUSY No scripts in execution right now. \n b> MULTI | +OK \n b> PING | +QUEUED");
    let reply = beside_slow_script(
        &mut rig,
        &["EVAL", "while true do pcall(redis.call, 'GET', 'k') end", "0"],
        r"
        a> GET k          | -BUSY Redis is busy running a script. You can only call SCRIPT KILL or SHUTDOWN NOSAVE.
        a> PING           | -BUSY ...
        a> WATCH k        | -BUSY ...
        a> SHUTDOWN       | -BUSY ...
        a> FUNCTION KILL  | -BUSY ...
        a> FUNCTION STATS | -BUSY ...
        b> EXEC           | -EXECABORT Transaction discarded because of: BUSY ...
        a> SCRIPT KILL    | +OK
        ",
    );
    assert!(reply.contains("ERR Script killed by user with SCRIPT KILL..."), "{reply}");
    rig.check("a> GET k | $-1");
}

#[test]
fn a_slow_function_is_described_and_has_its_own_kill() {
    let mut rig = Rig::new(Settings::default());
    rig.check(r##"a> FUNCTION LOAD "#!lua name=l\nredis.register_function('spin', function() while true do end end)" | $1 l"##);
    let reply = beside_slow_script(
        &mut rig,
        &["fcall", "spin", "0"],
        r"
        a> SCRIPT KILL    | -BUSY Redis is busy running a script. You can only call FUNCTION KILL or SHUTDOWN NOSAVE.
        clock +7ms
        a> FUNCTION STATS | *4 $14 running_script *6 $4 name $4 spin $7 command *3 $5 fcall $4 spin $1 0 $11 duration_ms :7 ...
        a> FUNCTION KILL  | +OK
        ",
    );
    assert!(reply.contains("killed by user"), "{reply}");
}

#[test]
fn a_session_in_process_can_read_whatever_a_script_replies() {
    let mut session = Rig::new(Settings::default()).engine.connect(Peer::in_process()).unwrap();
    session.call(&["HELLO", "3"]);
    let reply = session.call(&["EVAL", "return {big_number = 'x'}", "0"]);
    assert_eq!(reply, Some(Frame::BigNumber("x".into())));
    let reply = session.call(&["EVAL", "local loop = {} loop[1] = loop return loop", "0"]);
    assert!(matches!(reply, Some(Frame::Array(_))));
    assert_eq!(session.call(&["PING"]), Some(Frame::Status("PONG".into())));
}
