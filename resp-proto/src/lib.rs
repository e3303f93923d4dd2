#![doc = include_str!("../README.md")]
#![deny(missing_docs)]
#![forbid(unsafe_code)]

#[cfg(feature = "tokio")]
pub mod codec;
mod double;
mod frame;
mod frame_parser;
pub mod glob;
mod inline;
mod integer;
mod reply;
mod request;
mod slot;

pub use double::{
    DoubleText, print_17_digits, print_digits, print_double, print_shortest, reply_double,
};
pub use frame::Frame;
pub use frame_parser::{FrameError, FrameParser};
pub use inline::{UnbalancedQuotes, join_words, split_words};
pub use integer::parse_int;
pub use reply::{Mark, Protocol, ReplyBuf, write_array_header, write_bulk, write_command};
pub use request::{Limits, RequestError, RequestParser, Scratch};
pub use slot::{SLOTS, key_slot, pattern_slot};
