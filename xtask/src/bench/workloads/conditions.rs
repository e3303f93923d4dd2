//! `GET` and `SET` away from the usual conditions of [`super::strings`].

use super::Start::{Defaults, TwoThreads};
use super::Target::Lowest;
use super::strings::SMALL;
use super::{Dataset, Group, Workload};

const GET: &str = "GET key:{1M}";
const SET: &str = "SET key:{1M} {32B}";
/// One command in eight is a script.
const MIXED: &str = "EVAL `return redis.call('GET', KEYS[1])` 1 key:{1M}; GET key:{1M}; \
    GET key:{1M}; SET key:{1M} {32B}; GET key:{1M}; GET key:{1M}; SET key:{1M} {32B}; GET key:{1M}";

const OF_1_KB: Dataset = &["SET key:{200K} {1KiB}"];
const OF_100_KB: Dataset = &["SET key:{2K} {100KiB}"];
const OF_10_MB: Dataset = &["SET key:{20} {10MB}"];

const fn group(name: &'static str, depths: &'static [usize]) -> Group {
    Group { name, depths, targets: &[Lowest(1.0)] }
}

const DEFAULTS: Group = group("default settings", &[1, 16, 64]);
const MEDIUM: Group = group("values of 1 KB", &[1, 16]);
const LARGE: Group = group("values of 100 KB and 10 MB", &[1]);
const CONNECTIONS: Group = group("1 and 5,000 connections", &[1, 16]);
const THREADS: Group = group("two threads", &[64]);
const SCRIPTED: Group = group("scripts among commands", &[32]);

pub const WORKLOADS: &[Workload] = &[
    DEFAULTS.row("defaults: GET", GET, SMALL).hits().on(Defaults),
    DEFAULTS.row("defaults: SET", SET, SMALL).on(Defaults),
    MEDIUM.row("1 KB: GET", "GET key:{200K}", OF_1_KB).hits(),
    MEDIUM.row("1 KB: SET", OF_1_KB[0], OF_1_KB),
    LARGE.row("100 KB: GET", "GET key:{2K}", OF_100_KB).hits(),
    LARGE.row("100 KB: SET", OF_100_KB[0], OF_100_KB),
    LARGE.row("10 MB: GET", "GET key:{20}", OF_10_MB).hits().sent_by(4),
    LARGE.row("10 MB: SET", OF_10_MB[0], OF_10_MB).sent_by(4),
    CONNECTIONS.row("1 connection: GET", GET, SMALL).hits().sent_by(1),
    CONNECTIONS.row("1 connection: SET", SET, SMALL).sent_by(1),
    CONNECTIONS.row("5,000 connections: GET", GET, SMALL).hits().sent_by(5000),
    CONNECTIONS.row("5,000 connections: SET", SET, SMALL).sent_by(5000),
    THREADS.row("two threads: INCR of one key", "INCR hot", SMALL).on(TwoThreads),
    THREADS.row("two threads: GET by Zipf's law", GET, SMALL).hits().skewed().on(TwoThreads),
    THREADS.row("two threads: SET by Zipf's law", SET, SMALL).skewed().on(TwoThreads),
    THREADS.row("two threads: one script in eight", MIXED, SMALL).hits().on(TwoThreads),
    SCRIPTED.row("one script in eight", MIXED, SMALL).hits(),
];
