//! Bloom and cuckoo filters, which Redis and Valkey have only with a module. Items have 12 B.

use super::{COLLECTIONS, Dataset, Footprint, Workload};

const EMPTY_BLOOM: Dataset = &["BF.RESERVE big 0.01 1000000"];
const BLOOM: Dataset = &["BF.RESERVE big 0.01 1000000", "BF.ADD big e:{1M}"];
const SMALL_BLOOMS: Dataset = &["BF.ADD key:{100K} e:{10}"];
const EMPTY_CUCKOO: Dataset = &["CF.RESERVE big 2000000"];
const CUCKOO: Dataset = &["CF.RESERVE big 2000000", "CF.ADD big e:{1M}"];
const SMALL_CUCKOOS: Dataset = &["CF.ADD key:{100K} e:{10}"];

/// Half of the items that are asked for are present.
pub const WORKLOADS: &[Workload] = &[
    COLLECTIONS.row("BF.ADD: 1M new items", "BF.ADD big e:{1M}", EMPTY_BLOOM).once().alone(),
    COLLECTIONS.row("BF.ADD: 1M new items, scaling", "BF.ADD big e:{1M}", &[]).once().alone(),
    COLLECTIONS.row("BF.EXISTS: filter of 1M", "BF.EXISTS big e:{2M}", BLOOM).alone(),
    COLLECTIONS.row("BF.MEXISTS of 10: filter of 1M", "BF.MEXISTS big e:{2M}*10", BLOOM).alone(),
    COLLECTIONS
        .row("BF.EXISTS: filters of 10", "BF.EXISTS key:{100K} e:{20}", SMALL_BLOOMS)
        .alone(),
    COLLECTIONS.row("CF.EXISTS: filter of 1M", "CF.EXISTS big e:{2M}", CUCKOO).alone(),
    COLLECTIONS.row("CF.ADD: 1M new items", "CF.ADD big e:{1M}", EMPTY_CUCKOO).once().alone(),
    COLLECTIONS.row("CF.DEL: filter of 1M", "CF.DEL big e:{1M}", CUCKOO).once().alone(),
    COLLECTIONS
        .row("CF.EXISTS: filters of 10", "CF.EXISTS key:{100K} e:{20}", SMALL_CUCKOOS)
        .alone(),
];

pub const FOOTPRINTS: &[Footprint] = &[
    Footprint::of("Bloom filters for 100, per filter", "BF.ADD key:{300K} x").alone(),
    Footprint::of("Bloom filter of 5M, 1%", "BF.INSERT big CAPACITY 5000000 ITEMS e:{5M}").alone(),
    Footprint::of("cuckoo filters for 1,024, per filter", "CF.ADD key:{100K} x").alone(),
];
