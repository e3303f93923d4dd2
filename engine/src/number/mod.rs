//! Doubles as text, to the digit as Redis reads and prints them.

mod parse;

pub use parse::{parse_double, parse_double_leniently};
pub use resp_proto::{print_17_digits, print_double, reply_double};
