//! Enough of the other types to give string and key commands values of the wrong type.

use super::{Line, line};

pub const LINES: &[Line] = &[
    line("RPUSH <key> <value>...").stores_data(),
    line("HSET <key> (<value> <value>)...").stores_data(),
    line("SADD <key> <value>...").stores_data(),
];
