//! Streams: many short ones, and one of a million entries.

use super::{COLLECTIONS, Dataset, Footprint, Workload};

const SHORT: Dataset = &["XADD stream:{50K} * sensor s:{10} reading {12B}"];
const LONG: Dataset = &["XADD stream 1-* sensor s:{1M} reading {12B}"];
/// Trimming moves its ids on, so readers of `LONG` cannot share it.
const CAPPED: Dataset = &["XADD stream * sensor s:{1M} reading {12B}"];
/// Acknowledgements run behind the reads, so that each finds its entry pending.
const QUEUE: Dataset = &[
    "XADD stream 1-* job j:{600K} payload {12B}",
    "XGROUP CREATE stream workers 0",
    "XREADGROUP GROUP workers first:{4} COUNT 25000 STREAMS stream >",
];

pub const WORKLOADS: &[Workload] = &[
    COLLECTIONS.row(
        "XADD MAXLEN 10, short streams",
        "XADD stream:{50K} MAXLEN 10 * sensor {12B} reading {12B}",
        SHORT,
    ),
    COLLECTIONS.row("XRANGE of 10, short streams", "XRANGE stream:{50K} - +", SHORT),
    COLLECTIONS.row("XREVRANGE of 1, short streams", "XREVRANGE stream:{50K} + - COUNT 1", SHORT),
    COLLECTIONS.row("XLEN, short streams", "XLEN stream:{50K}", SHORT),
    COLLECTIONS.row(
        "XADD MAXLEN ~ 1M",
        "XADD stream MAXLEN ~ 1000000 * sensor {12B} reading {12B}",
        CAPPED,
    ),
    COLLECTIONS.row("XRANGE of 10 in 1M", "XRANGE stream 1-{1M} + COUNT 10", LONG),
    COLLECTIONS.row("XREAD of 100 in 1M", "XREAD COUNT 100 STREAMS stream 1-{900K}", LONG).hits(),
    COLLECTIONS.row("XDEL in 1M", "XDEL stream 1-{1M}", LONG).once(),
    COLLECTIONS
        .row(
            "XREADGROUP and XACK, 100K pending",
            "XREADGROUP GROUP workers w{#4} COUNT 1 STREAMS stream > ; XACK stream workers 1-{500K}",
            QUEUE,
        )
        .hits()
        .once(),
];

pub const FOOTPRINTS: &[Footprint] = &[
    Footprint::of("streams of ten", "XADD stream:{50K} * sensor s:{10} reading {12B}"),
    Footprint::of("one large stream", "XADD stream * reading r:{2M}"),
    Footprint::of("one large stream of integers", "XADD stream * serial 1{2M} reading {#1000}"),
];
