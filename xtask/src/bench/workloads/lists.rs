//! Lists. Elements have 12 B unless a name says otherwise.

use super::{COLLECTIONS, Dataset, Footprint, Workload};

const SMALL: Dataset = &["RPUSH key:{100K} e:{10}"];
const HUNDREDS: Dataset = &["RPUSH key:{10K} e:{100}"];
const LARGE: Dataset = &["RPUSH big e:{1M}"];

pub const WORKLOADS: &[Workload] = &[
    COLLECTIONS.row("LPUSH, RPOP: lists of 10", "LPUSH key:{100K} {12B}; RPOP key:{100K}", SMALL),
    COLLECTIONS.row("LRANGE: whole lists of 10", "LRANGE key:{100K} 0 -1", SMALL),
    COLLECTIONS.row("LRANGE: whole lists of 100", "LRANGE key:{10K} 0 -1", HUNDREDS),
    COLLECTIONS.row("LPOS: lists of 100", "LPOS key:{10K} e:{100}", HUNDREDS),
    COLLECTIONS.row(
        "LPUSH, LTRIM: lists of 100",
        "LPUSH key:{10K} {12B}; LTRIM key:{10K} 0 99",
        HUNDREDS,
    ),
    COLLECTIONS.row("LPUSH, RPOP: list of 1M", "LPUSH big {12B}; RPOP big", LARGE).hits(),
    COLLECTIONS.row("LMOVE: list of 1M", "LMOVE big big LEFT RIGHT", LARGE).hits(),
    COLLECTIONS.row("LRANGE of 100: list of 1M", "LRANGE big 0 99", LARGE),
    COLLECTIONS.row("LINDEX: list of 1M", "LINDEX big {#1M}", LARGE).hits(),
    COLLECTIONS.row("LSET: list of 1M", "LSET big {#1M} {12B}", LARGE),
];

pub const FOOTPRINTS: &[Footprint] = &[
    Footprint::of("lists of 10", "RPUSH key:{100K} e:{10}"),
    Footprint::of("lists of 300", "RPUSH key:{10K} e:{300}"),
    Footprint::of("list of 3M", "RPUSH big e:{3M}"),
    Footprint::of("lists of 1,000 integers, per list", "RPUSH key:{3K} {#1M}*1000"),
];
