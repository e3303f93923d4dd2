//! String commands.

mod compare;
mod counter;
mod get;
mod increx;
mod lcs;
mod mset;
mod range;
mod set;
mod subsequence;
mod write;

pub use counter::{NOT_FINITE, NOT_FLOAT, OVERFLOW};
use resp_proto::{ReplyBuf, parse_int};
use store_core::{Entry, Str};

pub(super) use self::range::{byte_range, clamped_range};
use crate::{Group, Spec};

pub const FILES: &[(Group, &[Spec])] = &[
    (Group::String, compare::COMMANDS),
    (Group::String, counter::COMMANDS),
    (Group::String, get::COMMANDS),
    (Group::String, increx::COMMANDS),
    (Group::String, lcs::COMMANDS),
    (Group::String, mset::COMMANDS),
    (Group::String, range::COMMANDS),
    (Group::String, set::COMMANDS),
];

/// What `OBJECT ENCODING` calls the string `value` of `entry`.
pub(crate) fn encoding(entry: &Entry, value: Str<'_>) -> &'static str {
    /// Redis embeds a value that fits in one cache line with its key and their headers.
    const EMBEDDED_MAX_BYTES: usize = 41;

    if !value.is_compact() {
        "raw"
    } else if !value.is_float() && parse_int(&value).is_some() {
        "int"
    } else if entry.key().len() + value.len() <= EMBEDDED_MAX_BYTES {
        "embstr"
    } else {
        "raw"
    }
}

/// Replies with a stored string or null. A large one is sent without being copied.
#[inline(always)]
fn reply_string(out: &mut ReplyBuf, value: Option<Str<'_>>) {
    match value.and_then(|value| value.share()) {
        Some(shared) => out.bulk_shared(&shared),
        None => out.bulk_or_null(value.as_deref()),
    }
}
