//! Sorted sets, as leaderboards. Members have 11 B unless a name says otherwise.

use super::{COLLECTIONS, Dataset, Footprint, Workload};

const SMALL: Dataset = &["ZADD key:{20K} {#100K} m{50}"];
const LARGE: Dataset = &["ZADD board {#10M} m{1M}"];
const FRACTIONS: Dataset = &["ZADD key:{20K} {#1K}.{#1K} m{50}"];

pub const WORKLOADS: &[Workload] = &[
    COLLECTIONS.row("ZSCORE: boards of 50", "ZSCORE key:{20K} m{50}", SMALL).hits(),
    COLLECTIONS.row("ZREVRANK: boards of 50", "ZREVRANK key:{20K} m{50}", SMALL).hits(),
    COLLECTIONS.row("ZADD: boards of 50", "ZADD key:{20K} {#100K} m{50}", SMALL),
    COLLECTIONS.row("ZINCRBY: boards of 50", "ZINCRBY key:{20K} {#1K} m{50}", SMALL),
    COLLECTIONS.row("ZUNIONSTORE: boards of 50", "ZUNIONSTORE sum 2 key:{20K} key:{20K}", SMALL),
    COLLECTIONS.row(
        "ZREVRANGE, top 10 with fractional scores: boards of 50",
        "ZREVRANGE key:{20K} 0 9 WITHSCORES",
        FRACTIONS,
    ),
    COLLECTIONS.row("ZSCORE: board of 1M", "ZSCORE board m{1M}", LARGE).hits(),
    COLLECTIONS.row("ZREVRANK: board of 1M", "ZREVRANK board m{1M}", LARGE).hits(),
    COLLECTIONS.row(
        "ZRANGEBYSCORE, 10 with scores: board of 1M",
        "ZRANGEBYSCORE board {#10M} +inf WITHSCORES LIMIT 0 10",
        LARGE,
    ),
    COLLECTIONS.row("ZADD: board of 1M", "ZADD board {#10M} m{1M}", LARGE),
    COLLECTIONS.row("ZINCRBY: board of 1M", "ZINCRBY board {#1K} m{1M}", LARGE),
];

pub const FOOTPRINTS: &[Footprint] = &[
    Footprint::of("boards of 10", "ZADD key:{100K} {#100K} m{10}"),
    Footprint::of("boards of 100 integers", "ZADD key:{10K} {#100K} 1{100}"),
    Footprint::of("boards of 200", "ZADD key:{5K} {#100K} m{200}"),
    Footprint::of("board of 1M, fractional scores", "ZADD board {#10M}.{#1K} m{1M}"),
];
