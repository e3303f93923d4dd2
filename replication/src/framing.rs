//! How a full sync says where its RDB file ends.

use crate::ReplId;
use crate::history::parse_offset;

/// An RDB file ends by itself, so a reader loads it and then [checks](Self::is_whole) the rest.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Framing {
    /// Its length comes first.
    Length(u64),
    /// A random mark comes before and after it, so it can be sent as it is made.
    Mark(ReplId),
}

impl Framing {
    pub(crate) fn parse(line: &[u8]) -> Option<Self> {
        match line.strip_prefix(b"$EOF:") {
            Some(mark) => ReplId::parse(mark).map(Self::Mark),
            None => parse_offset(line.strip_prefix(b"$")?).map(Self::Length),
        }
    }

    /// The line before the file.
    pub fn header(&self) -> String {
        match self {
            Self::Length(bytes) => format!("${bytes}\r\n"),
            Self::Mark(mark) => format!("$EOF:{mark}\r\n"),
        }
    }

    /// What follows the file.
    pub fn trailer(&self) -> &[u8] {
        match self {
            Self::Length(_) => &[],
            Self::Mark(mark) => &mark.0,
        }
    }

    /// Whether a file of `file_bytes`, followed by `trailer`, is just what was announced.
    pub fn is_whole(&self, file_bytes: u64, trailer: &[u8]) -> bool {
        trailer == self.trailer() && !matches!(*self, Self::Length(bytes) if bytes != file_bytes)
    }
}
