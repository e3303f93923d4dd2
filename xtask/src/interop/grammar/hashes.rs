//! Hash commands.

use super::Rule::{Clock, Scan, Shape, StoredOrder};
use super::{Line, line};

pub const LINES: &[Line] = &[
    line("HSET <key> (<value> <value>)...").stores_data(),
    line("HSET <key> (<field> <value>)..."),
    line("HSET <key> a <value> b <int> c <float> 7 <value>"),
    line("HMSET <key> (<field> <value>)..."),
    line("HSETNX <key> <field> <value>"),
    line("HGET <key> <field>"),
    line("HMGET <key> <field>..."),
    line("HEXISTS <key> <field>"),
    line("HSTRLEN <key> <field>"),
    line("HLEN <key>"),
    line("HGETALL <key>").by(StoredOrder { width: 2 }),
    line("HKEYS <key>").by(StoredOrder { width: 1 }),
    line("HVALS <key>").by(StoredOrder { width: 1 }),
    line("HDEL <key> <field>..."),
    line("HGETDEL <key> <fields>"),
    line("HINCRBY <key> <field> <int>"),
    line("HINCRBYFLOAT <key> <field> <float>"),
    line("HRANDFIELD <key>").by(Shape),
    line("HRANDFIELD <key> (0 | 1 | 2 | -1 | -5 | -9223372036854775808) [WITHVALUES]").by(Shape),
    line("HRANDFIELD <key> (100 | 4611686018427387904) [WITHVALUES]").by(StoredOrder { width: 1 }),
    line("HSCAN <key> 0 {MATCH <glob> | MATCH a | COUNT <int> | NOVALUES | TYPE hash}")
        .by(Scan { cursor_at: 2 }),
    line("HEXPIRE <key> <seconds> [NX | XX | GT | LT] <fields>"),
    line("HPEXPIRE <key> <ms> {NX | XX | GT | LT | <fields>}"),
    line("HEXPIREAT <key> <unix-seconds> <fields> [NX | XX | GT | LT]"),
    line("HPEXPIREAT <key> <unix-ms> [NX | XX | GT | LT] <fields>"),
    line("HPERSIST <key> <fields>"),
    line("HTTL <key> <fields>").by(Clock { unit_ms: 1000 }),
    line("HPTTL <key> <fields>").by(Clock { unit_ms: 1 }),
    line("HEXPIRETIME <key> <fields>").by(Clock { unit_ms: 1000 }),
    line("HPEXPIRETIME <key> <fields>").by(Clock { unit_ms: 1 }),
    line("HGETEX <key> [PERSIST | <expiry>] <fields>"),
    line("HGETEX <key> {PERSIST | KEEPTTL | <expiry> | <fields>}"),
    line("HSETEX <key> [FNX | FXX] [KEEPTTL | <expiry>] FIELDS <count> (<field> <value>)..."),
    line("HSETEX <key> FIELDS <count> (<field> <value>)... {FNX | FXX | KEEPTTL | <expiry>}"),
    line("CONFIG SET hash-max-listpack-entries (0 | 2 | 4 | 512)"),
    line("CONFIG SET hash-max-listpack-value (0 | 2 | 64 | 100000)"),
];
