//! Sorted set commands.

use super::Rule::{Scan, Shape, Unordered};
use super::{Line, line};

pub const LINES: &[Line] = &[
    line("ZADD <key> ((<int> | <float>) <value>)...").stores_data(),
    line("ZADD <key> {NX | XX | GT | LT | CH | INCR} (<float> <value>)..."),
    // Enough for several leaves.
    line("ZADD <key> ((((<small> <number> <number> <small> <number> <number>)...)...)...)..."),
    line("ZINCRBY <key> (<float> | NX) <value>"),
    line("ZREM <key> (<value> | <small>)..."),
    line("ZCARD <key>"),
    line("ZSCORE <key> <value>"),
    line("ZMSCORE <key> (<value> | <small>)..."),
    line("ZRANK <key> (<value> | <small>) [WITHSCORE]"),
    line("ZREVRANK <key> (<value> | <small>) [WITHSCORE]"),
    line("ZCOUNT <key> <score-bound> <score-bound>"),
    line("ZRANGE <key> <int> <int> {REV | WITHSCORES | LIMIT <int> <int>}"),
    line(
        "ZRANGE <key> <score-bound> <score-bound> BYSCORE {REV | WITHSCORES | LIMIT <int> <int> | BYLEX}",
    ),
    line("ZREVRANGE <key> <int> <int> {WITHSCORES | REV | LIMIT <int> <int>}"),
    line("ZRANGEBYSCORE <key> <score-bound> <score-bound> {WITHSCORES | LIMIT <int> <int>}"),
    line("ZREVRANGEBYSCORE <key> <score-bound> <score-bound> {WITHSCORES | LIMIT <int> <int>}"),
    line("ZRANGESTORE <key> <key> <int> <int> {REV | WITHSCORES}"),
    line("ZRANGESTORE <key> <key> <score-bound> <score-bound> BYSCORE {REV | LIMIT <int> <int>}"),
    line("ZREMRANGEBYRANK <key> <int> <int>"),
    line("ZREMRANGEBYSCORE <key> <score-bound> <score-bound>"),
    // Ranges of strings are defined only where scores are equal, so they have a key of their own.
    line("ZADD <lex-key> (((0) (<value> | <small> | <number>))...)...").stores_data(),
    line("ZLEXCOUNT <lex-key> <lex-bound> <lex-bound>"),
    line("ZRANGE <lex-key> <lex-bound> <lex-bound> BYLEX {REV | LIMIT <int> <int> | WITHSCORES}"),
    line("ZRANGEBYLEX <lex-key> <lex-bound> <lex-bound> {LIMIT <int> <int> | WITHSCORES}"),
    line("ZREVRANGEBYLEX <lex-key> <lex-bound> <lex-bound> {LIMIT <int> <int>}"),
    line("ZRANGESTORE <key> <lex-key> <lex-bound> <lex-bound> BYLEX {REV | LIMIT <int> <int>}"),
    line("ZREMRANGEBYLEX <lex-key> <lex-bound> <lex-bound>"),
    line("ZPOPMIN <key> [<int>]"),
    line("ZPOPMAX <key> [<int>]"),
    line("BZPOPMIN <key>... <timeout>").may_block(),
    line("BZPOPMAX <key>... <timeout>").may_block(),
    line("BZMPOP <timeout> <count> <key>... (MIN | MAX) {COUNT <int>}").may_block(),
    line("ZMPOP <count> <key>... (MIN | MAX) {COUNT <int>}"),
    line("ZUNION <count> <key>... {<weights> | <aggregate> | WITHSCORES}"),
    line("ZINTER <count> <key>... {<weights> | <aggregate> | WITHSCORES}"),
    line("ZUNION (2) <key> <key> WEIGHTS <float> <float> [<aggregate>] WITHSCORES"),
    line("ZINTER (2) <key> <key> WEIGHTS <float> <float> [<aggregate>] WITHSCORES"),
    line("ZDIFF <count> <key>... {WITHSCORES | <aggregate>}"),
    line("ZUNIONSTORE <key> <count> <key>... {<weights> | <aggregate> | WITHSCORES}"),
    line("ZINTERSTORE <key> <count> <key>... {<weights> | <aggregate>}"),
    line("ZDIFFSTORE <key> <count> <key>... [<weights>]"),
    line("ZINTERCARD <count> <key>... {LIMIT <int> | <aggregate>}"),
    line("ZRANDMEMBER <key> [(0 | 1 | 2 | 9223372036854775807 | -1 | -20 | -9223372036854775808) [WITHSCORES]]")
        .by(Shape),
    line("ZRANDMEMBER k1 5000 [WITHSCORES]").by(Unordered),
    line("ZSCAN <key> (0) {MATCH <glob> | COUNT <int> | NOVALUES}").by(Scan { cursor_at: 2 }),
    line("CONFIG SET zset-max-listpack-entries (0 | 2 | 4 | 300)"),
    line("CONFIG SET zset-max-listpack-value (0 | 2 | 300)"),
];
