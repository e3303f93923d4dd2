//! Strings, for a user with command and key rules. It is the default user, so nobody logs in.

use super::Target::Lowest;
use super::{Dataset, Group, Workload};

const RESTRICTED: Dataset = &[
    "SET key:{1M} {32B}",
    "ACL SETUSER default -@dangerous +info resetkeys `~session:*` `%R~shared:*` `~key:*` resetchannels",
];

const PIPELINED: Group =
    Group { name: "restricted user, pipelined", depths: &[16, 64], targets: &[Lowest(1.5)] };

pub const WORKLOADS: &[Workload] = &[
    PIPELINED.row("restricted GET", "GET key:{1M}", RESTRICTED).hits(),
    PIPELINED.row("restricted SET", "SET key:{1M} {32B}", RESTRICTED),
];
