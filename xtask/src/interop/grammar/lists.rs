//! List commands.

use super::{Line, line};

pub const LINES: &[Line] = &[
    line("RPUSH <key> <value>...").stores_data(),
    // Enough to be stored in chunks.
    line("RPUSH <key> (((<value> <value> <value> <int>)...)...)..."),
    line("LPUSH <key> <value>..."),
    line("LPUSHX <key> <value>..."),
    line("RPUSHX <key> <value>..."),
    line("LPOP <key> [<int>]"),
    line("RPOP <key> [<int>]"),
    line("LMPOP <count> <key>... (LEFT | RIGHT) {COUNT <int>}"),
    line("LMOVE <key> <key> (LEFT | RIGHT) (LEFT | RIGHT)"),
    line("RPOPLPUSH <key> <key>"),
    line("BLPOP <key>... <timeout>").may_block(),
    line("BRPOP <key>... <timeout>").may_block(),
    line("BLMPOP <timeout> <count> <key>... (LEFT | RIGHT) {COUNT <int>}").may_block(),
    line("BLMOVE <key> <key> (LEFT | RIGHT) (LEFT | RIGHT) <timeout>").may_block(),
    line("BRPOPLPUSH <key> <key> <timeout>").may_block(),
    line("LLEN <key>"),
    line("LINDEX <key> <int>"),
    line("LRANGE <key> <int> <int>"),
    line("LPOS <key> <value> {RANK <int> | COUNT <int> | MAXLEN <int>}"),
    // Redis cuts this index to 32 bits, and so overwrites an element that was not named.
    line("LSET <key> (0 | 1 | 3 | 70 | -1 | -2 | -70 | 2147483647 | -2147483648 | 01) <value>"),
    line("LINSERT <key> (BEFORE | AFTER) <value> <value>"),
    line("LREM <key> <int> <value>"),
    line("LTRIM <key> <int> <int>"),
    line("CONFIG SET list-max-listpack-size (0 | 1 | 4 | 128 | -1 | -5)"),
];
