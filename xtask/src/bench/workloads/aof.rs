//! Writes with the AOF on, at `appendfsync everysec`: 1M keys of 14 B, with values of 32 B.

use super::Target::{Lowest, Mean};
use super::{Dataset, Group, Workload};

const SET: &str = "SET key:{1M} {32B}";
const REWRITTEN: Dataset = &["CONFIG SET appendonly yes", SET];
/// Shows the cost of appending alone.
const GROWING: Dataset = &["CONFIG SET appendonly yes auto-aof-rewrite-percentage 0", SET];
const SYNCED: Dataset = &["CONFIG SET appendonly yes appendfsync always", SET];

const PIPELINED: Group = Group { name: "AOF, pipelined", depths: &[16, 64], targets: &[Mean(2.0)] };
const UNPIPELINED: Group =
    Group { name: "AOF, unpipelined", depths: &[1], targets: &[Lowest(1.0)] };
const ALWAYS: Group = Group { name: "AOF, always synced", depths: &[1, 16], targets: &[] };

pub const WORKLOADS: &[Workload] = &[
    PIPELINED.row("AOF SET", SET, REWRITTEN),
    PIPELINED.row("AOF SET, no rewrites", SET, GROWING),
    UNPIPELINED.row("AOF SET", SET, REWRITTEN),
    ALWAYS.row("AOF SET, always synced", SET, SYNCED),
];
