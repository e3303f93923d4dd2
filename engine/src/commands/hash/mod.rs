//! Hashes. A field that is due is gone to every command but `HLEN`, which in a large hash may count
//! it until active expiry comes by.

mod counter;
mod expire;
mod fields_clause;
mod read;
mod sample;
mod timed;
mod write;

use store_core::{HashMut, HashRef, HashStage, Reach};

use crate::Group;
use crate::commands::prelude::*;

pub const FILES: &[(Group, &[Spec])] = &[
    (Group::Hash, read::COMMANDS),
    (Group::Hash, write::COMMANDS),
    (Group::Hash, counter::COMMANDS),
    (Group::Hash, sample::COMMANDS),
    (Group::Hash, expire::COMMANDS),
    (Group::Hash, timed::COMMANDS),
];

/// What `OBJECT ENCODING` calls a hash.
pub fn encoding(hash: HashRef<'_>) -> &'static str {
    match hash.stage() {
        HashStage::Small => "listpack",
        HashStage::SmallWithDeadlines => "listpackex",
        HashStage::Outgrown => "hashtable",
    }
}

/// Looks a hash up to read the fields within `reach`.
#[inline(always)]
fn hash_to_read<'s>(
    cx: &'s mut Cx<'_>,
    key: Key<'s>,
    reach: Reach<'_>,
) -> Result<Option<HashRef<'s>>, CmdError> {
    Ok(cx.read_hash(key, reach).map(|entry| entry.hash()).transpose()?)
}

/// Looks a hash up to change the fields that are named among `words`.
#[inline(always)]
fn hash_to_write<'s>(
    cx: &'s mut Cx<'_>,
    key: Key<'s>,
    words: &[&[u8]],
) -> Result<HashMut<'s>, CmdError> {
    let limits = cx.settings().hash_limits();
    Ok(cx.hash_slot(key, Reach::Named(words)).into_hash(limits)?)
}

#[cfg(test)]
mod tests;
