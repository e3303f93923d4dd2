//! What can be wrong with a file or a payload, and where.

use std::{fmt, io};

use store_core::Repeated;

/// No more of a key than this is shown.
const SHOWN_KEY_BYTES: usize = 200;

pub(super) type Result<T, E = Fault> = std::result::Result<T, E>;

/// Why reading failed, and where.
#[derive(Debug, thiserror::Error)]
pub struct Error {
    /// Where the record starts that could not be read, in bytes from the start of the input.
    pub offset: u64,
    /// That record's key, if it got so far.
    pub key: Option<Vec<u8>>,
    /// What is wrong.
    pub fault: Fault,
}

/// What is wrong with a file or a payload.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    /// The input could not be read.
    #[error("{0}")]
    Io(#[from] io::Error),
    /// It does not start as an RDB file does.
    #[error("this is not an RDB file")]
    NotRdb,
    /// It has this version, which we do not know.
    #[error("RDB version {0} is not supported")]
    Version(u16),
    /// It ends too soon.
    #[error("the data ends too soon")]
    Truncated,
    /// Its checksum is wrong.
    #[error("the checksum is wrong")]
    Checksum,
    /// It breaks the format, in the way that this says.
    #[error("damaged data: {0}")]
    Damaged(&'static str),
    /// It is in order, but has what this names, which we cannot hold.
    #[error("{0} cannot be loaded by this server")]
    Unsupported(String),
}

impl Fault {
    pub(super) fn at(self, offset: u64) -> Error {
        Error { offset, key: None, fault: self }
    }
}

impl From<Repeated> for Fault {
    fn from(_: Repeated) -> Self {
        Self::Damaged("a member or field is repeated")
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "at offset {}", self.offset)?;
        if let Some(key) = &self.key {
            write!(f, ", key {}", ShownKey(key))?;
        }
        write!(f, ": {}", self.fault)
    }
}

/// A key in a message: quoted, escaped, and cut short if it is long.
pub(crate) struct ShownKey<'a>(pub &'a [u8]);

impl fmt::Display for ShownKey<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (shown, rest) = self.0.split_at(self.0.len().min(SHOWN_KEY_BYTES));
        write!(f, "\"{}{}\"", shown.escape_ascii(), if rest.is_empty() { "" } else { "..." })
    }
}

/// Fails with `damage` unless the condition `holds`.
#[inline]
pub(super) fn require(holds: bool, damage: &'static str) -> Result<()> {
    if holds { Ok(()) } else { Err(Fault::Damaged(damage)) }
}
