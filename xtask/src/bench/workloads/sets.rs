//! Sets. Members have 11 B unless a name says otherwise.

use super::{COLLECTIONS, Dataset, Footprint, Workload};

const SMALL: Dataset = &["SADD key:{100K} m{10}"];
/// Sets of about 100, of which any two share a third.
const TAGS: Dataset = &["SADD key:{10K} member:{#300}*120"];
const INTEGERS: Dataset = &["SADD key:{10K} {#1000}*350"];
/// The small set has about half of its members in the large one.
const LARGE: Dataset = &["SADD big m{1M}", "SADD part:{20} m0000{#1M}*500 x{#1M}*500"];

/// Adding and removing at random changes which members a dataset has, so those rows come last.
pub const WORKLOADS: &[Workload] = &[
    COLLECTIONS.row("SISMEMBER: sets of 10", "SISMEMBER key:{100K} m{20}", SMALL),
    COLLECTIONS.row("SMEMBERS: sets of 10", "SMEMBERS key:{100K}", SMALL),
    COLLECTIONS.row(
        "SADD, SREM: sets of 10",
        "SADD key:{100K} m{10}; SREM key:{100K} m{10}",
        SMALL,
    ),
    COLLECTIONS.row("SINTER: sets of 100", "SINTER key:{10K} key:{10K}", TAGS),
    COLLECTIONS.row("SUNION: sets of 100", "SUNION key:{10K} key:{10K}", TAGS),
    COLLECTIONS.row("SINTER: sets of 300 integers", "SINTER key:{10K} key:{10K}", INTEGERS),
    COLLECTIONS.row("SISMEMBER: set of 1M", "SISMEMBER big m{2M}", LARGE),
    COLLECTIONS.row("SINTER: sets of 1K and 1M", "SINTER part:{20} big", LARGE),
    COLLECTIONS.row("SRANDMEMBER: set of 1M", "SRANDMEMBER big", LARGE).hits(),
    COLLECTIONS.row("SADD, SREM: set of 1M", "SADD big m{2M}; SREM big m{2M}", LARGE),
];

pub const FOOTPRINTS: &[Footprint] = &[
    Footprint::of("sets of 10", "SADD key:{100K} m{10}"),
    Footprint::of("sets of 200", "SADD key:{5K} m{200}"),
    Footprint::of("set of 1M", "SADD big m{1M}"),
    Footprint::of("sets of 100 integers, per set", "SADD key:{30K} {#1M}*100"),
];
