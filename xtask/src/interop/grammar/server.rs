//! Commands about the server. A setting that a line changes belongs in [`super::CLEAN_UP`].

use super::Rule::{CommandInfo, Shape, Unordered, UnorderedPairs};
use super::{Line, line};

pub const LINES: &[Line] = &[
    line("SLOWLOG GET [<int>]"),
    line("SLOWLOG LEN"),
    line("SLOWLOG RESET"),
    line("SLOWLOG HELP").by(Shape),
    line("CONFIG <junk>"),
    line("CONFIG GET (timeout | TIMEOUT | tcp-keep* | proto-max-bulk-le? | databases)...")
        .by(UnorderedPairs),
    line("CONFIG GET (requirepass | client-query-buffer-limit | protected-mode | loglevel)...")
        .by(UnorderedPairs),
    line("CONFIG SET requirepass secret"),
    line("CONFIG SET (TIMEOUT (0 | 100000 | -1 | 2147483648) | tcp-keepalive (0 | 60 | 1k))..."),
    line("CONFIG SET proto-max-bulk-len (1mb | 2MB | 3000k | 1048576b | 1 | -1 | 1.5mb | 1tb)"),
    line("CONFIG SET client-query-buffer-limit (1mb | 1g | 1kb)"),
    line("CONFIG SET (protected-mode (YES | NO | 1) | loglevel VERBOSE | databases 4)..."),
    line("CONFIG RESETSTAT"),
    line("CONFIG HELP").by(Shape),
    line("COMMAND [<junk>]").by(Shape),
    line("COMMAND COUNT").by(Shape),
    line("COMMAND INFO GET {mset | object | nothing}").by(CommandInfo),
    line("COMMAND DOCS (GET | nothing)").by(Shape),
    line("COMMAND LIST FILTERBY (PATTERN (?etrange | INCR*) | ACLCAT STRING | MODULE none)")
        .by(Unordered),
    line("COMMAND GETKEYS <command>"),
    line("COMMAND GETKEYSANDFLAGS <command>"),
    line("COMMAND HELP").by(Shape),
    line("DEBUG (DIGEST | DIGEST-VALUE <key>...)"),
    line("DEBUG (POPULATE (0 | 2 | -1) [k [0 | 3 | 20 | x]] | ERROR <value> | SLEEP 0 | nothing)"),
    line("DEBUG PROTOCOL (string | integer | double | bignum | null | array | set | map)"),
    line("DEBUG PROTOCOL (verbatim | true | false | nothing)"),
    line("INFO [SERVER | keyspace | nothing]").by(Shape),
    line("LATENCY <junk>"),
    line("LATENCY LATEST"),
    line("LATENCY HISTORY command"),
    line("LATENCY GRAPH command"),
    line("LATENCY RESET [command]"),
    line("LATENCY HISTOGRAM nothing").by(Shape),
    line("LATENCY DOCTOR").by(Shape),
    line("LATENCY HELP").by(Shape),
    line("LASTSAVE").by(Shape),
    line("MEMORY <junk>"),
    line("MEMORY USAGE <key> {SAMPLES <int>}").by(Shape),
    line("MEMORY PURGE"),
    line("MEMORY HELP").by(Shape),
    line("SAVE"),
    line("DEBUG RELOAD (now | NOSAVE x)"),
    line("TIME").by(Shape),
];
