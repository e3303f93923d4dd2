//! A reply as a value, for clients and tests. Servers write through [`ReplyBuf`] and build none.

use bytes::Bytes;

use crate::{Protocol, ReplyBuf};

/// One reply, in RESP2 or RESP3.
#[derive(Debug, Clone, PartialEq)]
pub enum Frame {
    /// A simple string, such as `OK`.
    Status(Bytes),
    /// An error, whose first word is its code.
    Error(Bytes),
    /// An integer.
    Int(i64),
    /// A binary-safe string.
    Bulk(Bytes),
    /// RESP3's null, or RESP2's missing string.
    Null,
    /// RESP2's missing array.
    NullArray,
    /// A boolean.
    Bool(bool),
    /// A floating-point number.
    Double(f64),
    /// An integer of any size, in decimal. From a script it may be any text.
    BigNumber(Bytes),
    /// Text to show as it is, after its format (`txt` or `mkd`).
    Verbatim([u8; 3], Bytes),
    /// An ordered list.
    Array(Vec<Frame>),
    /// An unordered list.
    Set(Vec<Frame>),
    /// Keys and their values, in the order sent.
    Map(Vec<(Frame, Frame)>),
    /// A message that answers no command.
    Push(Vec<Frame>),
    /// Keys and values that describe a reply, and that reply.
    Attributed(Vec<(Frame, Frame)>, Box<Frame>),
}

impl Frame {
    /// The bytes of a status, a string or verbatim text.
    pub fn as_bytes(&self) -> Option<&[u8]> {
        match self {
            Self::Status(bytes) | Self::Bulk(bytes) | Self::Verbatim(_, bytes) => Some(bytes),
            _ => None,
        }
    }

    /// Writes this frame in `out`'s protocol.
    pub fn write(&self, out: &mut ReplyBuf) {
        let write_all = |items: &[Frame], out: &mut ReplyBuf| {
            items.iter().for_each(|item| item.write(out));
        };
        let write_pairs = |pairs: &[(Frame, Frame)], out: &mut ReplyBuf| {
            pairs.iter().flat_map(|(key, value)| [key, value]).for_each(|item| item.write(out));
        };
        match self {
            Self::Status(text) => out.status(text),
            Self::Error(text) => out.error(text),
            Self::Int(value) => out.int(*value),
            Self::Bulk(value) => out.bulk_shared(value),
            Self::Null => out.null(),
            Self::NullArray => out.null_array(),
            Self::Bool(value) => out.bool(*value),
            Self::Double(value) => out.double_text(value.to_string().to_ascii_lowercase()),
            Self::BigNumber(digits) => out.big_number(digits),
            Self::Verbatim(format, text) => out.verbatim(format, text),
            Self::Array(items) => {
                out.array(items.len());
                write_all(items, out);
            }
            Self::Set(items) => {
                out.set(items.len());
                write_all(items, out);
            }
            Self::Push(items) => {
                out.push(items.len());
                write_all(items, out);
            }
            Self::Map(pairs) => {
                out.map(pairs.len());
                write_pairs(pairs, out);
            }
            Self::Attributed(pairs, reply) => {
                if out.protocol() == Protocol::Resp3 {
                    out.attributes(pairs.len());
                    write_pairs(pairs, out);
                }
                reply.write(out);
            }
        }
    }
}
