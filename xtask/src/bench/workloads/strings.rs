//! Strings. Unless a name says otherwise there are 1M keys of 14 B, with values of 32 B.

use super::Target::{Lowest, Mean, MeanAtDepth};
use super::{Dataset, Footprint, Group, Workload};

pub const SMALL: Dataset = &["SET key:{1M} {32B}"];
const EXPIRING: Dataset = &["SET key:{1M} {32B} EX 86400"];
const COUNTERS: Dataset = &["SET key:{1M} {#1M}"];
/// A million of these would take 16 GB in each server.
const LARGE: Dataset = &["SET key:{10K} {16KiB}"];

const PIPELINED: Group = Group {
    name: "strings, pipelined",
    depths: &[8, 16, 32, 64],
    targets: &[Mean(2.0), Lowest(1.5), MeanAtDepth(64, 3.0)],
};
const UNPIPELINED: Group =
    Group { name: "strings, unpipelined", depths: &[1], targets: &[Mean(1.2), Lowest(1.0)] };
const GROWING: Group = Group { name: "strings, growing", depths: &[16, 64], targets: &[] };

pub const WORKLOADS: &[Workload] = &[
    PIPELINED.row("GET", "GET key:{1M}", SMALL).hits(),
    PIPELINED.row("SET", "SET key:{1M} {32B}", SMALL),
    PIPELINED.row("SET EX", "SET key:{1M} {32B} EX 86400", EXPIRING),
    PIPELINED.row("INCR", "INCR key:{1M}", COUNTERS),
    PIPELINED.row("MGET of 10", "MGET key:{1M}*10", SMALL).hits(),
    UNPIPELINED.row("GET", "GET key:{1M}", SMALL).hits(),
    UNPIPELINED.row("SET", "SET key:{1M} {32B}", SMALL),
    UNPIPELINED.row("GET 16 KB (10K keys)", "GET key:{10K}", LARGE).hits(),
    UNPIPELINED.row("SET 16 KB (10K keys)", "SET key:{10K} {16KiB}", LARGE),
    GROWING.row("SET 2M new keys", "SET key:{2M} {32B}", &[]).once(),
];

pub const FOOTPRINTS: &[Footprint] = &[
    Footprint::of("1M keys, 32 B values", "SET key:{1M} {32B}").at_most(62.0),
    Footprint::of("1M keys, 100 B values, TTL", "SET key:{1M} {100B} EX 86400").at_most(145.0),
    // Sizes and counts without a target show whether those two are typical.
    Footprint::of("1.3M keys, integers", "SET key:{1300K} {#1000M}"),
    Footprint::of("2.7M keys, 9 B values", "SET key:{2700K} {9B}"),
    Footprint::of("600K keys of 41 B, 57 B values, TTL", "SET {31B}{600K} {57B} EX 86400"),
    Footprint::of("350K keys, 300 B values", "SET key:{350K} {300B}"),
    Footprint::of("90K keys, 2,500 B values", "SET key:{90K} {2500B}"),
];
