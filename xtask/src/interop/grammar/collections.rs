//! Enough of the other types to give string and key commands values of the wrong type.

use super::{Line, line};

pub const LINES: &[Line] = &[line("HSET <key> (<value> <value>)...").stores_data()];
