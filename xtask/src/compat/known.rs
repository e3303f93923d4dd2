//! The tests that our server is not meant to pass, and why. They are not run on it.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::verdict::Verdict;

/// A reason, and regular expressions that are searched for in `unit: test [tags]`.
const KNOWN: &[(&str, &[&str])] = &[
    (
        "Expects a command that blocks to be counted only when it ends",
        &["rejected when reprocessed"],
    ),
    ("Expects a glob with many stars to match nothing", &["very long nested loops"]),
    (
        "Expects expiring a large key to hold up the server",
        &["LATENCY of expire events", "output the expire event graph"],
    ),
    (
        "Relies on the order of unanswered commands on two connections",
        &[
            "WATCH while still blocked",
            "UNSUBSCRIBE without arguments",
            "MONITOR log blocked command only once",
            "client evicted due to percentage of maxmemory",
            "evict clients (in right order|only until below limit)",
        ],
    ),
    ("Asks for over ten million random members", &["HRANDFIELD with huge count"]),
    ("Expects `qbuf` to leave out the lengths in a command", &["avoid client eviction when"]),
    ("Expects commands to run however many replies are unread", &["client total memory grows"]),
    (
        "Expects data or buffers to take as much memory as in Redis",
        &[
            "can reclaim memory in background",
            "output buffers.*eviction: false",
            "decrease maxmemory-clients",
        ],
    ),
    (
        "Looks at Redis's event loop",
        &["^unit/info: stats: (eventloop|instantaneous|debug) metrics"],
    ),
    (
        "Expects a master that restarts without its data to stay the master",
        &["^sentinel/00-base: (ODOWN|Failover) is not possible", "for absolute agreement"],
    ),
    (
        "Expects a replica to stop serving while it loads a full sync",
        &["Replica in loading state is hidden", "replica reports a loading state"],
    ),
    ("Expects a slow command to cause a failover", &["still a slave after some time"]),
    ("Expects RESTORE not to check what MIGRATE sends", &["Dump sanitization was skipped"]),
    ("Expects the bus to send nothing during a transaction", &["Link memory increases"]),
];

/// Why the test of `verdict` is left out, if it is.
pub fn reason(unit: &str, verdict: &Verdict) -> Option<&'static str> {
    static COMPILED: LazyLock<Vec<(&str, Regex)>> = LazyLock::new(|| {
        let compile = |patterns: &[&str]| Regex::new(&patterns.join("|")).expect("it is valid");
        KNOWN.iter().map(|&(reason, patterns)| (reason, compile(patterns))).collect()
    });
    let subject = format!("{unit}: {} [{}]", verdict.test, verdict.tags);
    COMPILED.iter().find(|(_, pattern)| pattern.is_match(&subject)).map(|&(reason, _)| reason)
}
