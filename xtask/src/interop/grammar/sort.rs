//! `SORT`. It leaves the order of ties in `BY ... ALPHA`, and of an unsorted set, to chance. So those
//! options meet only a list that is too short for Redis to reorder its ties.

use super::{Line, line};

pub const LINES: &[Line] = &[
    line("RPUSH <key> (<small> | <number>)..."),
    line("SADD <key> (<small> | <number>)..."),
    line("ZADD <key> (<float> <small>)..."),
    line("MSET (w1 <float> | w2 <value> | w3 <int> | w1-> <int>)..."),
    line("HSET (h1 | h2 | h3 | w4) (f) (<int> | <value>)"),
    line("SORT <key> {ASC | DESC | LIMIT <int> <int> | BY <pattern> | GET <pattern> | GET #}"),
    line("SORT <key> {DESC | ALPHA | LIMIT <int> <int> | BY fixed | GET <pattern>} STORE <key>"),
    line("SORT_RO <key> {DESC | LIMIT <int> <int> | BY <pattern> | GET <pattern> | STORE <key>}"),
    line("SORT <key> LIMIT (0 | 1) (3 | 6) {DESC | ALPHA} STORE <short-key>"),
    line(
        "SORT <short-key> {DESC | ALPHA | BY <pattern> | BY fixed | LIMIT <int> <int> | STORE <key>}",
    ),
];
