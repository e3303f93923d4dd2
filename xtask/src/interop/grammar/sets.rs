//! Set commands.

use super::Rule::{Scan, SetDraw, StoredOrder, Unordered};
use super::{Line, line};

pub const LINES: &[Line] = &[
    line("SADD <key> <value>...").stores_data(),
    line("SADD <key> <int>..."),
    // Enough to be stored in a table.
    line("SADD <key> (((<float> <float> <float> <float> <int>)...)...)..."),
    line("SREM <key> (<value> | <int>)..."),
    line("SMOVE <key> <key> (<value> | <int>)"),
    line("SCARD <key>"),
    line("SISMEMBER <key> (<value> | <int>)"),
    line("SMISMEMBER <key> (<value> | <int>)..."),
    line("SMEMBERS <key>").by(StoredOrder { width: 1 }),
    line("SSCAN <key> 0 {MATCH <glob> | COUNT <int> | NOVALUES | TYPE set}")
        .by(Scan { cursor_at: 2 }),
    line("SPOP <key> [<int>]").by(SetDraw),
    // Redis tries to send any number of repeats.
    line("SRANDMEMBER <key> [0 | 2 | 9223372036854775807 | -1 | -20 | -9223372036854775808]")
        .by(SetDraw),
    line("SINTER <key>...").by(Unordered),
    line("SUNION <key>...").by(Unordered),
    line("SDIFF <key>...").by(Unordered),
    line("SINTERCARD <count> <key>... {LIMIT <int>}"),
    // A small set that is made from a hash table has no fixed order, so `SMEMBERS` must not meet it.
    line("SINTERSTORE STORED <key>..."),
    line("SUNIONSTORE STORED <key>..."),
    line("SDIFFSTORE STORED <key>..."),
    line("CONFIG SET set-max-intset-entries (3 | 6) set-max-listpack-entries (0 | 2 | 3)"),
    line("CONFIG SET set-max-listpack-value (0 | 2 | 300)"),
];
