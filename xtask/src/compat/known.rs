//! The tests that our server is not meant to pass, and why. They are not run on it.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::verdict::Verdict;

/// A reason, and regular expressions that are searched for in `unit: test [tags]`.
const KNOWN: &[(&str, &[&str])] = &[
    ("Needs replication", &[r"\[.*\b(needs:repl|repl)\b.*\]$"]),
    ("Needs ACL users", &[r"^unit/acl"]),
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
