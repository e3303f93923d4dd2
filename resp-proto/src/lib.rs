//! The Redis wire protocol in both directions: RESP2, RESP3 and inline commands. It knows nothing
//! of what any command means, and does no I/O.
//!
//! A server reads with [`RequestParser`] and answers through [`ReplyBuf`]. A client writes with
//! [`write_command`] and reads with [`FrameParser`]. The `tokio` feature adds a codec for each side.
//! Both parsers resume where they stopped, and neither allocates on a length that a peer claims.
//!
//! ```
//! use bytes::BytesMut;
//! use resp_proto::{Frame, FrameParser, ReplyBuf, RequestParser, Scratch, write_command};
//!
//! let mut wire = Vec::new();
//! write_command(&mut wire, &["ECHO", "hello"]);
//!
//! let (scratch, mut words) = (Scratch::default(), Vec::<&[u8]>::new());
//! let used = RequestParser::default().parse(&wire, &scratch, &mut words)?;
//! assert_eq!(used, Some(wire.len()));
//!
//! let mut out = ReplyBuf::default();
//! out.bulk(words[1]);
//!
//! let reply = FrameParser::default().parse(&mut BytesMut::from(out.drain()))?;
//! assert_eq!(reply, Some(Frame::Bulk("hello".into())));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]
#![warn(missing_docs)]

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
