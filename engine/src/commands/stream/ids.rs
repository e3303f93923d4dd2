//! The ways in which clients spell stream ids.

use resp_proto::parse_int;
use smallvec::SmallVec;
use store_core::stream::StreamId;

use crate::CmdError;
use crate::error::until_nul;

const INVALID: CmdError =
    CmdError::new("ERR Invalid stream ID specified as stream command argument");
const NO_START: CmdError = CmdError::new("ERR invalid start ID for the interval");
const NO_END: CmdError = CmdError::new("ERR invalid end ID for the interval");
const MAX_LEN: usize = 127;

pub type Ids = SmallVec<[StreamId; 16]>;

/// The id that `XADD` is asked to use.
#[derive(Clone, Copy, PartialEq)]
pub enum NewId {
    /// `*`.
    Auto,
    /// `ms-*`.
    NextIn(u64),
    Exact(StreamId),
}

impl NewId {
    #[inline]
    pub fn parse(word: &[u8]) -> Result<Self, CmdError> {
        if let [b'*'] | [b'*', 0, ..] = word {
            return Ok(Self::Auto);
        }
        match parts(word)? {
            (ms, Some(b"*")) => Ok(Self::NextIn(ms)),
            _ => exact(word).map(Self::Exact),
        }
    }
}

/// `ms-seq`, or `ms` for `ms-0`.
#[inline]
pub fn exact(word: &[u8]) -> Result<StreamId, CmdError> {
    complete(word, 0)
}

/// All of `words`, as exact ids.
#[inline]
pub fn all_exact(words: &[&[u8]]) -> Result<Ids, CmdError> {
    let mut ids = Ids::new();
    for word in words {
        ids.push(exact(word)?);
    }
    Ok(ids)
}

/// An id, `-` or `+`.
pub fn exact_or_extreme(word: &[u8]) -> Result<StreamId, CmdError> {
    extreme(word).map_or_else(|| exact(word), Ok)
}

/// The first id of a range: an id, `-`, `+`, or the id after the one that follows `(`.
#[inline]
pub fn range_start(word: &[u8]) -> Result<StreamId, CmdError> {
    bound(word, 0, StreamId::next)?.ok_or(NO_START)
}

/// The last id of a range, where `ms` alone takes in the whole millisecond.
#[inline]
pub fn range_end(word: &[u8]) -> Result<StreamId, CmdError> {
    bound(word, u64::MAX, StreamId::previous)?.ok_or(NO_END)
}

#[inline]
fn bound(
    word: &[u8],
    missing_seq: u64,
    step_inside: fn(StreamId) -> Option<StreamId>,
) -> Result<Option<StreamId>, CmdError> {
    match word {
        [b'(', id @ ..] => complete(id, missing_seq).map(step_inside),
        _ => extreme(word).map_or_else(|| complete(word, missing_seq), Ok).map(Some),
    }
}

#[inline]
fn extreme(word: &[u8]) -> Option<StreamId> {
    match until_nul(word) {
        b"-" => Some(StreamId::MIN),
        b"+" => Some(StreamId::MAX),
        _ => None,
    }
}

#[inline]
fn complete(word: &[u8], missing_seq: u64) -> Result<StreamId, CmdError> {
    let (ms, seq) = parts(word)?;
    Ok(StreamId { ms, seq: seq.map_or(Some(missing_seq), number).ok_or(INVALID)? })
}

#[inline]
fn parts(word: &[u8]) -> Result<(u64, Option<&[u8]>), CmdError> {
    if word.len() > MAX_LEN {
        return Err(INVALID);
    }
    let (ms, rest) =
        word.split_at(word.iter().position(|b| b"-\0".contains(b)).unwrap_or(word.len()));
    Ok((number(ms).ok_or(INVALID)?, rest.strip_prefix(b"-").map(until_nul)))
}

/// Redis refuses a canonical negative number, and leaves any other spelling to C's `strtoull`,
/// which allows leading spaces, zeros and a sign. Clients do pad with zeros.
#[inline]
fn number(text: &[u8]) -> Option<u64> {
    if let Some(value) = parse_int(text) {
        return value.try_into().ok();
    }
    let text =
        str::from_utf8(text).ok()?.trim_start_matches([' ', '\t', '\n', '\x0b', '\x0c', '\r']);
    match text.strip_prefix('-') {
        Some(digits) if !digits.starts_with('+') => digits.parse().ok().map(u64::wrapping_neg),
        _ => text.parse().ok(),
    }
}
