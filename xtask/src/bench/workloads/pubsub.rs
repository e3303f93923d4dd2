//! Publishing.

use super::{Group, Target, Workload};

const PUBLISHING: Group =
    Group { name: "publishing, pipelined", depths: &[32], targets: &[Target::Lowest(1.5)] };

const PUBLISH: &str = "PUBLISH news abcdefghijklmnopqrstuvwxyz012345";

pub const WORKLOADS: &[Workload] = &[
    PUBLISHING.row("PUBLISH to 1 subscriber", PUBLISH, &[]).heard_by(1),
    PUBLISHING.row("PUBLISH to 100 subscribers", PUBLISH, &[]).heard_by(100),
];
