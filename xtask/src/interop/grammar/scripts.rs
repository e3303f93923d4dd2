//! Scripts and functions. The sources behind `<script>` and `<library>` are here too.

use super::Rule::{Shape, Unordered};
use super::{Line, line};

pub const LINES: &[Line] = &[
    line(
        "EVAL <script> (1 <key> | 1 <key> | 0 | 2 <key> <key> | <int>) {<value> | <int> | <float>}",
    ),
    line("EVAL_RO <script> 1 <key> {<value> | <float>}"),
    line("EVALSHA <sha1> (1 <key> | <int>) [<value>]").after(&["SCRIPT LOAD <script>"]),
    line("EVALSHA_RO <sha1> 1 <key>").after(&["SCRIPT LOAD <script>"]),
    line("SCRIPT LOAD <script>"),
    line("SCRIPT EXISTS <sha1>..."),
    line("SCRIPT FLUSH [SYNC | ASYNC | <junk>]"),
    line("SCRIPT KILL"),
    line("SCRIPT <junk>"),
    line("FUNCTION <junk>"),
    line("SCRIPT HELP").by(Shape),
    line("FUNCTION LOAD [REPLACE] <library>"),
    line("FCALL (get | GET | put | nothing) (1 <key> | <int>) [<value>]").after(LOADED),
    line("FCALL_RO (get | put) 1 <key> [<value>]").after(LOADED),
    line("FUNCTION DELETE (one | two | ONE)").after(LOADED),
    line("FUNCTION LIST {WITHCODE | LIBRARYNAME (o* | TWO)}").by(Unordered).after(LOADED),
    line("FUNCTION STATS").after(LOADED),
    line("FUNCTION FLUSH [SYNC | ASYNC | <junk>]"),
    line("FUNCTION DUMP").by(Shape),
    line("FUNCTION RESTORE <junk> [FLUSH | APPEND | REPLACE | <junk>]"),
    line("FUNCTION KILL"),
    line("FUNCTION HELP").by(Shape),
];

const LOADED: &[&str] = &["FUNCTION LOAD <library>", "FUNCTION LOAD <library>"];

/// Between bars, like the lists below.
pub const SCRIPTS: &str = "return {KEYS, ARGV}|\
    return redis.call('GET', KEYS[1])|\
    return redis.pcall('INCRBY', KEYS[1], ARGV[1])|\
    return redis.call('RPUSH', KEYS[1], unpack(ARGV))|\
    return redis.call('SET', KEYS[1], ARGV[1] / 3)|\
    redis.setresp(3) return redis.call('ZRANGE', KEYS[1], 0, -1, 'WITHSCORES')|\
    redis.call('SELECT', 1) return redis.call('APPEND', KEYS[1], 'x')|\
    return {tonumber(ARGV[1]), {double = tonumber(ARGV[1])}, ARGV[2] == nil}|\
    return {{ok = ARGV[1]}, {map = {k = ARGV[2]}}, redis.error_reply(ARGV[1])}|\
    return {pcall(redis.call, 'LLEN', KEYS[1])}|\
    #!lua flags=no-writes\nreturn redis.call('DEL', KEYS[1])|\
    #!lua\nreturn missing|#!lua flags=odd\n|return +";

/// The first is that of the first script.
pub const DIGESTS: &str = "25798f6e367278f6dedc9713a90c526c253106f3|\
    25798F6E367278F6DEDC9713A90C526C253106F3|ffffffffffffffffffffffffffffffffffffffff|abc";

pub const LIBRARIES: &str = "#!lua name=one\nredis.register_function{function_name = 'get', \
        flags = {'no-writes'}, callback = function(keys) return redis.call('GET', keys[1]) end}|\
    #!lua name=two\nredis.register_function('put', \
        function(keys, args) return redis.call('SET', keys[1], args[1]) end)|\
    #!lua name=two\nredis.register_function('get', function() return 2 end)|\
    #!lua name=one\nredis.call('PING')|#!lua name=one\n|#!lua\n|return 1";
