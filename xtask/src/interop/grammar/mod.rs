//! The commands to compare: one file for each family, one line for each form of a command.
//! [`super::pattern`] explains the notation.

pub mod access;
mod bitmaps;
mod connection;
mod geo;
mod hashes;
mod keys;
mod lists;
mod pubsub;
pub mod scripts;
mod server;
mod sets;
mod sort;
mod sorted_sets;
mod streams;
mod strings;

use super::rule::Rule;

pub const FAMILIES: &[(&str, &[Line])] = &[
    ("strings", strings::LINES),
    ("bitmaps", bitmaps::LINES),
    ("geo", geo::LINES),
    ("hashes", hashes::LINES),
    ("keys", keys::LINES),
    ("lists", lists::LINES),
    ("sets", sets::LINES),
    ("sorted-sets", sorted_sets::LINES),
    ("sort", sort::LINES),
    ("streams", streams::LINES),
    ("scripts", scripts::LINES),
    ("pubsub", pubsub::LINES),
    ("connection", connection::LINES),
    ("server", server::LINES),
    ("access", access::LINES),
];

/// Placeholders that stand for a pattern which several lines share.
pub const PHRASES: &[(&str, &str)] = &[
    ("<weights>", "(WEIGHTS <float>...)"),
    ("<aggregate>", "(AGGREGATE (SUM | MIN | MAX | COUNT))"),
    ("<expiry>", "(EX <seconds> | PX <ms> | EXAT <unix-seconds> | PXAT <unix-ms>)"),
    // For the commands that, in Redis, store a key whose deadline has passed.
    (
        "<future-expiry>",
        "(EX <seconds> | PX <ms> | EXAT (7258118400 | 0 | 9223372036854776) | PXAT (7258118400499 | -1))",
    ),
    (
        "<bitfield>",
        "(u1 | i1 | u4 | i5 | u8 | i8 | u31 | u63 | i63 | i64 | u64) (<bit-offset> | #1)",
    ),
    ("<place>", "<longitude> <latitude>"),
    ("<unit>", "(M | KM | KM | FT | MI)"),
    ("<centre>", "(FROMMEMBER <value> | FROMLONLAT <place>)"),
    ("<area>", "(BYRADIUS <length> | BYBOX <length> <length>) <unit>"),
    ("<geo-option>", "(ASC | DESC | COUNT <int> [ANY] | WITHCOORD | WITHDIST | WITHHASH)"),
    ("<overflow>", "OVERFLOW (WRAP | SAT | FAIL)"),
    ("<field>", "(a | b | c | 7 | <value>)"),
    ("<fields>", "(FIELDS <count> <field>...)"),
    ("<condition>", "(IFEQ <value> | IFNE <value> | IFDEQ <digest> | IFDNE <digest>)"),
    ("<stream>", "(k1 | k1 | k1 | k1 | <key>)"),
    ("<group>", "(g | g | g | g | h | streams | <junk>)"),
    ("<consumer>", "(a | a | b | c | streams | <junk>)"),
    ("<bound>", "(- | + | <id> | <id-bound>)"),
    ("<min-idle>", "(0 | 0 | -1 | 100000000 | 9000000000000)"),
    ("<timeout>", "(0 | 1 | 0.5 | <int> | <float>)"),
    ("<references>", "(KEEPREF | DELREF | ACKED)"),
    ("<trim>", "(MAXLEN [~ | =] <int> | MINID [~ | =] <id> | MAXLEN ~ <int> LIMIT <int>)"),
];

/// Commands that need no line, and why. A final `*` stands for any ending.
pub const EXEMPT: &[(&str, &str)] = &[
    ("bf.*", "Redis has Bloom filters in a module, which the peer lacks"),
    ("bgrewriteaof", "what follows it depends on when the rewrite ends"),
    ("bgsave", "what follows it depends on when the save ends"),
    ("cf.*", "Redis has cuckoo filters in a module, which the peer lacks"),
    ("client|pause", "a spoiled line would pause for longer than a reply may take"),
    ("client|reply", "it withholds replies, so the raw cases cover it"),
    ("cluster*", "it needs a cluster, so the cluster tests cover it"),
    ("exec", "any other line may be sent between MULTI and EXEC"),
    ("insync", "Redis lacks it, and the Sentinel tests cover it"),
    ("failover", "it needs a second server, so the replication tests cover it"),
    ("memory|doctor", "its text is our own"),
    ("memory|malloc-stats", "its text is our own"),
    ("memory|stats", "it has only the fields that apply here"),
    ("migrate", "it needs a second server, so the cluster tests cover it"),
    ("monitor", "it has no single reply"),
    ("module|list", "the peer has a module built in"),
    ("multi", "any other line may be sent between MULTI and EXEC"),
    ("pfselftest", "it takes Redis seconds, and its only reply is OK"),
    ("psync", "it has no single reply"),
    ("quit", "it closes the connection, so the raw cases cover it"),
    ("replicaof", "it needs a second server, so the replication tests cover it"),
    ("restore-asking", "outside a cluster it is RESTORE"),
    ("role", "its offset depends on what replicas have come before"),
    ("script|debug", "there is no debugger, and Redis refuses it in a pipeline"),
    ("shutdown", "it ends the server"),
    ("slaveof", "it needs a second server, so the replication tests cover it"),
    ("sync", "it has no single reply"),
];

/// Sent before each case, to undo whatever a line can change.
pub const CLEAN_UP: &[&[&str]] = &[
    &["FLUSHALL"],
    &["ACL", "DELUSER", "u"],
    &["SCRIPT", "FLUSH"],
    &["FUNCTION", "FLUSH"],
    &["CONFIG", "SET", "hash-max-listpack-entries", "512", "hash-max-listpack-value", "64"],
    &["CONFIG", "SET", "requirepass", ""],
    &["CONFIG", "SET", "hll-sparse-max-bytes", "3000"],
    &["CONFIG", "SET", "timeout", "0"],
    &["CONFIG", "SET", "notify-keyspace-events", "AKEmnocSTIV"],
    // Which commands are slow is up to the machine.
    &["CONFIG", "SET", "slowlog-log-slower-than", "-1"],
    &["SLOWLOG", "RESET"],
    &["HOTKEYS", "STOP"],
    &["HOTKEYS", "RESET"],
    &["CONFIG", "SET", "tcp-keepalive", "300"],
    &["CONFIG", "SET", "proto-max-bulk-len", "512mb"],
    &["CONFIG", "SET", "client-query-buffer-limit", "1gb"],
    &["CONFIG", "SET", "protected-mode", "yes"],
    &["CONFIG", "SET", "loglevel", "notice"],
    &["CONFIG", "SET", "zset-max-listpack-entries", "128"],
    &["CONFIG", "SET", "zset-max-listpack-value", "64"],
    &["CONFIG", "SET", "list-max-listpack-size", "-2"],
    &["CONFIG", "SET", "set-max-intset-entries", "512"],
    &["CONFIG", "SET", "set-max-listpack-entries", "128"],
    &["CONFIG", "SET", "set-max-listpack-value", "64"],
    &["CONFIG", "SET", "stream-node-max-entries", "100", "stream-node-max-bytes", "4096"],
    &["CONFIG", "SET", "stream-idmp-maxsize", "100"],
];

/// How to read a whole value of each type: the command, and its arguments after the key.
pub const READERS: &[(&str, &str, &[&str], Rule)] = &[
    ("string", "GET", &[], Rule::Exact),
    ("zset", "ZRANGE", &["0", "-1", "WITHSCORES"], Rule::Exact),
    ("stream", "XRANGE", &["-", "+"], Rule::Exact),
    ("list", "LRANGE", &["0", "-1"], Rule::Exact),
    ("hash", "HGETALL", &[], Rule::StoredOrder { width: 2 }),
    ("set", "SMEMBERS", &[], Rule::Unordered),
];

pub struct Line {
    pub pattern: &'static str,
    pub rule: Rule,
    pub stores_data: bool,
    pub may_block: bool,
    pub setup: &'static [&'static str],
}

const fn line(pattern: &'static str) -> Line {
    Line { pattern, rule: Rule::Exact, stores_data: false, may_block: false, setup: &[] }
}

impl Line {
    /// Compares replies by `rule`, not byte for byte.
    const fn by(self, rule: Rule) -> Self {
        Self { rule, ..self }
    }

    /// Starts the cases that dwell on this line with `setup`: patterns for a state that random
    /// commands would seldom reach.
    const fn after(self, setup: &'static [&'static str]) -> Self {
        Self { setup, ..self }
    }

    /// Always sends it in a transaction, since no other client would end its wait.
    const fn may_block(self) -> Self {
        Self { may_block: true, ..self }
    }

    /// Mixes the line into the cases of all others, so that they find keys, of the wrong type too.
    const fn stores_data(self) -> Self {
        Self { stores_data: true, ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::interop::pattern::Pattern;

    #[test]
    fn every_line_parses() {
        for line in FAMILIES.iter().flat_map(|(_, lines)| *lines) {
            for pattern in line.setup.iter().chain([&line.pattern]) {
                Pattern::parse(pattern).unwrap();
            }
        }
    }
}
