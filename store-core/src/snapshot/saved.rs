//! A key as a snapshot holds it.
//!
//! Writes to a huge hash, set or sorted set land anywhere, and would soon have copied all its
//! chunks. So these are read a chunk at a time, letting go of each, and those that writers have
//! already replaced go first.

use std::sync::Arc;

use super::Handover;
use crate::records::Page;
use crate::sorted_set::LentLeaves;
use crate::{Entry, Millis, Object, Record, RecordTable, Scored, Stamp, Value, ValueMut};

/// How many chunks are looked at for one that writers have replaced, before the next is taken.
const SEARCH_CHUNKS: usize = 128;

/// A key and its value.
pub enum Saved {
    /// Any value but a huge hash, set or sorted set.
    Whole(Entry),
    /// One of those.
    Collection(Box<Collection>),
}

/// A key whose members can be read once.
pub struct Collection {
    /// The key.
    pub key: Box<[u8]>,
    /// When the key expires, if it does.
    pub deadline: Option<Millis>,
    /// When the key was last used.
    pub stamp: Stamp,
    /// The value.
    pub members: Members,
}

/// The value of a [`Collection`].
pub enum Members {
    /// Fields.
    Hash(Records),
    /// Members, as records without values.
    Set(Records),
    /// Members with scores.
    SortedSet(ScoredMembers),
}

impl Saved {
    /// What `entry` holds now.
    #[inline]
    pub(crate) fn of(entry: &mut Entry, handover: &Arc<Handover>) -> Self {
        let records =
            |table: &RecordTable| Records { table: table.clone(), handover: handover.clone() };
        let members = match entry.value_mut() {
            ValueMut::Object(Object::Hash(table)) if table.is_heavy() => {
                Members::Hash(records(table))
            }
            ValueMut::Object(Object::Set(table)) if table.is_heavy() => {
                Members::Set(records(table))
            }
            ValueMut::Object(Object::SortedSet(set)) if set.is_heavy() => {
                let (len, leaves) = set.lend();
                Members::SortedSet(ScoredMembers { len, leaves, handover: handover.clone() })
            }
            _ => return Self::Whole(entry.clone()),
        };
        let (key, deadline, stamp) = (entry.key().into(), entry.deadline(), entry.stamp());
        Self::Collection(Box::new(Collection { key, deadline, stamp, members }))
    }

    /// What holding this costs once the key has changed. The chunks of a heavy collection are left
    /// out, since they are counted as they are copied.
    #[inline]
    pub(crate) fn retained_bytes(&self) -> usize {
        let Self::Whole(entry) = self else { return size_of::<Collection>() };
        match entry.value() {
            Value::Object(Object::String(_)) | Value::Packed(..) => entry.heap_bytes(),
            Value::Object(object) if object.is_heavy() => size_of::<Object>(),
            Value::Object(_) => entry.heap_bytes(),
        }
    }
}

/// The records of a huge hash or set.
pub struct Records {
    table: RecordTable,
    handover: Arc<Handover>,
}

impl Records {
    /// The records, to look at before they are read.
    pub fn table(&self) -> &RecordTable {
        &self.table
    }

    /// Visits every record, until `visit` fails.
    pub fn try_for_each<E>(
        self,
        mut visit: impl FnMut(Record<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let visit_page = |page: &Page| page.records().try_for_each(&mut visit);
        read_chunks(self.table.into_pages(), &self.handover, visit_page)
    }
}

/// The members of a huge sorted set.
pub struct ScoredMembers {
    len: usize,
    leaves: LentLeaves,
    handover: Arc<Handover>,
}

impl ScoredMembers {
    /// How many there are.
    pub fn count(&self) -> usize {
        self.len
    }

    /// Visits every member, until `visit` fails. They come in order, unless writers press.
    pub fn try_for_each<E>(
        self,
        mut visit: impl FnMut(Scored<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let leaves = self.leaves.into_leaves(|| self.handover.is_pressed());
        read_chunks(leaves, &self.handover, |leaf| leaf.members().try_for_each(&mut visit))
    }
}

/// A part of a collection that is copied on write.
pub trait Chunk {
    /// What letting go of it would free: nothing while the collection still has it too.
    fn unshared_bytes(&self) -> Option<usize>;

    /// Starts to load it.
    fn prefetch(&self) {}
}

fn read_chunks<C: Chunk, E>(
    chunks: Vec<C>,
    handover: &Handover,
    mut visit: impl FnMut(&C) -> Result<(), E>,
) -> Result<(), E> {
    let mut chunks = std::collections::VecDeque::from(chunks);
    let mut search_at = 0;
    loop {
        let mut replaced = None;
        if handover.is_pressed() {
            for _ in 0..SEARCH_CHUNKS.min(chunks.len()) {
                search_at = if search_at + 1 < chunks.len() { search_at + 1 } else { 0 };
                if chunks[search_at].unshared_bytes().is_some() {
                    replaced = chunks.swap_remove_back(search_at);
                    break;
                }
            }
        }
        let Some(chunk) = replaced.or_else(|| chunks.pop_front()) else { return Ok(()) };
        chunks.get(1).inspect(|ahead| ahead.prefetch());
        visit(&chunk)?;
        chunk.unshared_bytes().inspect(|&bytes| handover.release(bytes));
    }
}
