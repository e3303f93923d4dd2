//! Transactions, and queues whose consumers block.

use super::{Dataset, Group, Target, Workload};

const TRANSACTIONS: Group =
    Group { name: "transactions, pipelined", depths: &[32], targets: &[Target::Mean(2.0)] };
const QUEUES: Group =
    Group { name: "blocking queues", depths: &[1, 32], targets: &[Target::MeanAtDepth(32, 1.5)] };

const STRINGS: Dataset = &["SET key:{1M} {32B}"];
const COUNTERS: Dataset = &["SET count:{100K} 1 EX 9999"];
const JOBS: Dataset = &["HSET job:{100K} f{5} {12B}", "ZADD due {#1M} job:{100K}"];

pub const WORKLOADS: &[Workload] = &[
    TRANSACTIONS.row(
        "MULTI: INCR, EXPIRE",
        "MULTI; INCR count:{100K}; EXPIRE count:{100K} 9999; EXEC",
        COUNTERS,
    ),
    TRANSACTIONS.row(
        "MULTI: 3 SET, 3 GET",
        "MULTI; SET key:{1M} {32B}; SET key:{1M} {32B}; SET key:{1M} {32B}; GET key:{1M}; \
         GET key:{1M}; GET key:{1M}; EXEC",
        STRINGS,
    ),
    TRANSACTIONS.row(
        "MULTI: HSET, ZADD, HGETALL",
        "MULTI; HSET job:{100K} f{5} {12B}; ZADD due {#1M} job:{100K}; HGETALL job:{100K}; EXEC",
        JOBS,
    ),
    TRANSACTIONS.row(
        "WATCH, GET, MULTI: SET",
        "WATCH key:{1M}; GET key:{1M}; MULTI; SET key:{1M} {32B}; EXEC",
        STRINGS,
    ),
    QUEUES.row("BLPOP fed by RPUSH", "BLPOP jobs 0", &[]).fed_by("RPUSH jobs {100B}"),
    QUEUES
        .row("BRPOP of 4 queues, timed", "BRPOP first second third jobs 60", &[])
        .fed_by("LPUSH jobs {100B}"),
];
