//! String commands.

mod get;

use resp_proto::ReplyBuf;
use store_core::Str;

use crate::{Group, Spec};

pub const FILES: &[(Group, &[Spec])] = &[(Group::String, get::COMMANDS)];

/// Replies with a stored string or null. A large one is sent without being copied.
#[inline]
fn reply_string(out: &mut ReplyBuf, value: Option<Str<'_>>) {
    match value.and_then(|value| value.share()) {
        Some(shared) => out.bulk_shared(&shared),
        None => out.bulk_or_null(value.as_deref()),
    }
}
