//! Strings, over TLS 1.3 with AES-256-GCM.

use super::Start::Tls;
use super::Target::Lowest;
use super::strings::SMALL;
use super::{Group, Workload};

const PIPELINED: Group =
    Group { name: "TLS, pipelined", depths: &[16, 64], targets: &[Lowest(1.5)] };

pub const WORKLOADS: &[Workload] = &[
    PIPELINED.row("TLS GET", "GET key:{1M}", SMALL).hits().on(Tls),
    PIPELINED.row("TLS SET", "SET key:{1M} {32B}", SMALL).on(Tls),
];
