//! Hashes. Unless a name says otherwise, field names take 11 B and values 12 B.

use super::{COLLECTIONS, Dataset, Footprint, Workload};

const TENS: Dataset = &["HSET key:{100K} f{10} {12B}"];
const MILLION: Dataset = &["HSET key f{1M} {12B}"];
const COUNTERS: Dataset = &["HSET key:{10K} f{100} {#1M}"];
const EXPIRING: Dataset = &["HSETEX key EX 86400 FIELDS 1 f{1M} {12B}"];

pub const WORKLOADS: &[Workload] = &[
    COLLECTIONS.row("hash of 10: HGET", "HGET key:{100K} f{10}", TENS).hits(),
    COLLECTIONS.row("hash of 10: HSET", "HSET key:{100K} f{10} {12B}", TENS),
    COLLECTIONS.row("hash of 10: HGETALL", "HGETALL key:{100K}", TENS),
    COLLECTIONS.row("hash of 100: HINCRBY", "HINCRBY key:{10K} f{100} 1", COUNTERS),
    COLLECTIONS.row("hash of 1M: HGET", "HGET key f{1M}", MILLION).hits(),
    COLLECTIONS.row("hash of 1M: HSET", "HSET key f{1M} {12B}", MILLION),
    COLLECTIONS.row("hash of 1M: HMGET of 10", "HMGET key f{1M}*10", MILLION).hits(),
    COLLECTIONS.row("hash of 1M: HRANDFIELD", "HRANDFIELD key", MILLION).hits(),
    COLLECTIONS.row("hash of 1M: HEXPIRE", "HEXPIRE key 86400 FIELDS 1 f{1M}", EXPIRING),
    COLLECTIONS.row("hash of 1M: HSET new fields", "HSET key f{1M} {12B}", &[]).once(),
];

pub const FOOTPRINTS: &[Footprint] = &[
    Footprint::of("hashes of 10", TENS[0]),
    Footprint::of("hashes of 100, integer values", COUNTERS[0]),
    Footprint::of("hash of 1M", MILLION[0]),
    Footprint::of("hash of 1M, field TTLs", EXPIRING[0]),
];
