//! String commands.

use super::{Line, line};

pub const LINES: &[Line] = &[
    line("SET <key> <value>").stores_data(),
    line("SET <key> <value> (EX <seconds> | PXAT <unix-ms>)").stores_data(),
    line("SET <key> <value> {NX | XX | GET | KEEPTTL | PERSIST | <expiry>}"),
    line("SET <key> <value> <condition> {GET | KEEPTTL | <expiry>}"),
    line("SET <key> <value> {NX | XX | GET | <condition>}"),
    line("SETNX <key> <value>"),
    line("SETEX <key> <seconds> <value>"),
    line("PSETEX <key> <ms> <value>"),
    line("MSET (<key> <value>)..."),
    line("MSETNX (<key> <value>)..."),
    line("MSETEX <count> (<key> <value>)... {NX | XX | KEEPTTL | GET | <future-expiry>}"),
    line("GET <key>"),
    line("MGET <key>..."),
    line("GETSET <key> <value>"),
    line("GETDEL <key>"),
    line("GETEX <key> {PERSIST | KEEPTTL | <expiry>}"),
    line("DELEX <key> {<condition>}"),
    line("DIGEST <key>"),
    line("STRLEN <key>"),
    line("APPEND <key> <value>"),
    line("GETRANGE <key> <int> <int>"),
    line("SUBSTR <key> <int> <int>"),
    line("SETRANGE <key> <offset> <value>"),
    line("LCS <key> <key> {LEN | IDX | MINMATCHLEN <int> | WITHMATCHLEN}"),
    line("LCS <key> <key> IDX [MINMATCHLEN <int>] [WITHMATCHLEN]"),
    line("INCR <key>"),
    line("DECR <key>"),
    line("INCRBY <key> <int>"),
    line("DECRBY <key> <int>"),
    line("INCRBYFLOAT <key> <float>"),
    line(
        "INCREX <key> [BYINT <int>] [LBOUND <int>] [UBOUND <int>] [SATURATE] [<future-expiry> [ENX]]",
    ),
    line(
        "INCREX <key> BYFLOAT <float> [LBOUND <float>] [UBOUND <float>] [SATURATE] [<future-expiry>]",
    ),
    line("INCREX <key> {BYINT <int> | BYFLOAT <float> | LBOUND <float> | UBOUND <int> | SATURATE}"),
    line("INCREX <key> {PERSIST | ENX | <future-expiry>}"),
];
