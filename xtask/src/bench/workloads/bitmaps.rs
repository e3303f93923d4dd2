//! Bitmaps and HyperLogLogs.

use super::{COLLECTIONS, Dataset, Footprint, Workload};

const SMALL: Dataset = &["SET key:{100K} {128B}"];
const LARGE: Dataset = &["SET key:{4} {128KiB}"];
const HUGE: Dataset = &["SET key:{2} {4096KiB}"];
/// Both draw on as many elements as their `PFADD` rows do, which therefore leave them as they are.
const SPARSE: Dataset = &["PFADD key:{10K} user:{200}"];
const DENSE: Dataset = &["PFADD key:{20} user:{100K}"];

pub const WORKLOADS: &[Workload] = &[
    COLLECTIONS.row("SETBIT, 1K bits", "SETBIT key:{100K} {#1024} {#2}", SMALL),
    COLLECTIONS.row("BITCOUNT, 1K bits", "BITCOUNT key:{100K}", SMALL),
    COLLECTIONS.row("BITOP AND, 1K bits", "BITOP AND result key:{100K}*2", SMALL),
    COLLECTIONS.row("BITFIELD, 1K bits", "BITFIELD key:{100K} INCRBY u12 #{#85} 1", SMALL),
    COLLECTIONS.row("SETBIT, 1M bits", "SETBIT key:{4} {#1M} {#2}", LARGE),
    COLLECTIONS.row("BITCOUNT, 1M bits", "BITCOUNT key:{4}", LARGE),
    COLLECTIONS.row("BITOP AND, 1M bits", "BITOP AND result key:{4}*2", LARGE),
    COLLECTIONS.row("BITCOUNT, 32M bits", "BITCOUNT key:{2}", HUGE),
    COLLECTIONS.row("PFADD, sparse", "PFADD key:{10K} user:{200}", SPARSE),
    COLLECTIONS.row("PFCOUNT of 3, sparse", "PFCOUNT key:{10K}*3", SPARSE),
    COLLECTIONS.row("PFADD, dense", "PFADD key:{20} user:{100K}", DENSE),
    COLLECTIONS.row("PFCOUNT, cached", "PFCOUNT key:{20}", DENSE),
    COLLECTIONS.row("PFCOUNT of 3, dense", "PFCOUNT key:{20}*3", DENSE),
    COLLECTIONS.row("PFMERGE of 3, dense", "PFMERGE result key:{20}*3", DENSE),
    COLLECTIONS.row("PFADD, growing", "PFADD key:{300} {#1000M}{1K}", &[]).once(),
    COLLECTIONS.row("PFADD, then PFCOUNT", "PFADD key {#1000M}{20K}; PFCOUNT key", &[]).once(),
];

pub const FOOTPRINTS: &[Footprint] = &[
    Footprint::of("300K bitmaps of 1K bits", "SETBIT key:{300K} 1023 1"),
    Footprint::of("100K sparse HyperLogLogs", "PFADD key:{100K} {#1000M}*50"),
    Footprint::of("3K dense HyperLogLogs", "PFADD key:{3K} {#1000M}*2500"),
];
