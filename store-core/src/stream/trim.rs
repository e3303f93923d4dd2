//! Removing entries, with regard to the groups that may still need them.

use super::block::Verdict;
use super::sorted::Keyed;
use super::{Garbage, Groups, Stream, StreamId};

/// How much of a stream to keep.
#[derive(Debug, Clone, Copy)]
pub enum Threshold {
    /// This many entries.
    MaxLen(usize),
    /// The entries from this id on.
    MinId(StreamId),
}

/// What removing an entry means for the groups.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum References {
    /// Its id stays in their pending lists.
    #[default]
    Keep,
    /// Its id leaves them.
    Delete,
    /// It is removed only if every group has read and acknowledged it.
    Acked,
}

/// A request to remove old entries.
#[derive(Debug, Clone, Copy)]
pub struct Trim {
    /// What to keep.
    pub threshold: Threshold,
    /// Whether it is enough to remove whole blocks. Only [`References::Keep`] takes the offer.
    pub is_approximate: bool,
    /// No block is begun that could take the number of removed entries past this.
    pub limit: usize,
    /// What to do about groups.
    pub references: References,
}

/// What [`Stream::trim`] removed.
#[derive(Debug, Default)]
pub struct Trimmed {
    /// How many entries.
    pub count: usize,
    /// How far it got: up to this id, every entry that could go has gone, and none after it.
    pub through: StreamId,
    /// Their memory.
    pub garbage: Garbage,
}

/// What [`Stream::delete`] did.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Deletion {
    /// It removed the entry.
    Done,
    /// There was none.
    Missing,
    /// There was none, but the id was pending and no longer is.
    OnlyReferences,
    /// Nothing: a group has yet to read or acknowledge the id.
    Referenced,
}

impl Stream {
    /// Removes the entry with this id.
    pub fn delete(&mut self, id: StreamId, references: References) -> Deletion {
        if references == References::Acked && self.groups.await_ack_of(id) {
            return Deletion::Referenced;
        }
        let was_pending = references == References::Delete && self.groups.forget(id);
        match (self.log.delete(id), was_pending) {
            (true, _) => Deletion::Done,
            (false, true) => Deletion::OnlyReferences,
            (false, false) => Deletion::Missing,
        }
    }

    /// Removes entries from the start. Up to the first that a group needs, it takes whole blocks
    /// without reading them.
    #[inline]
    pub fn trim(&mut self, trim: Trim) -> Trimmed {
        let (log, groups) = (&mut self.log, &mut self.groups);
        let mut progress = Progress { trim, len: log.len(), count: 0, through: StreamId::MIN };
        let (unneeded_through, read_through) = bounds(groups, trim.references);
        let mut garbage = log.discard_while(|key, len| {
            let can_go =
                progress.may_begin(len) && progress.covers(key, len) && key <= unneeded_through;
            if can_go {
                progress.remove(len, key);
            }
            can_go
        });
        let is_done = trim.is_approximate && trim.references == References::Keep;
        let mut from = (!is_done).then_some(StreamId::MIN);
        while let Some(block) = from.and_then(|from| log.block_for(from))
            && progress.may_begin(block.len())
        {
            let (key, is_covered) = (block.key(), progress.covers(block.key(), block.len()));
            let left = log.sift_block(key, |id| {
                match trim.references {
                    _ if progress.keeps(id) || id > read_through => return Verdict::Stop,
                    References::Acked if groups.await_ack_of(id) => return Verdict::Keep,
                    References::Delete => _ = groups.forget(id),
                    _ => {}
                }
                progress.remove(1, id);
                Verdict::Remove
            });
            if is_covered && left == 0 {
                log.discard_block(key, &mut garbage);
            }
            from = key.next().filter(|_| is_covered && key < read_through);
        }
        Trimmed { count: progress.count, through: progress.through, garbage }
    }
}

/// The id up to which the groups need no say, and the one past which nothing may go.
#[inline]
fn bounds(groups: &Groups, references: References) -> (StreamId, StreamId) {
    if references == References::Keep {
        return (StreamId::MAX, StreamId::MAX);
    }
    let read = groups.iter().map(|(_, group)| group.last_delivered_id);
    let read = read.min().filter(|_| references == References::Acked).unwrap_or(StreamId::MAX);
    let pending = groups.iter().filter_map(|(_, group)| group.pending_ids()?.start().previous());
    (pending.fold(read, StreamId::min), read)
}

struct Progress {
    trim: Trim,
    len: usize,
    count: usize,
    through: StreamId,
}

impl Progress {
    fn may_begin(&self, entries: usize) -> bool {
        !self.keeps(StreamId::MIN) && self.count + entries <= self.trim.limit
    }

    /// Whether the threshold lets that many `entries` go, of which the last has the id `last`.
    fn covers(&self, last: StreamId, entries: usize) -> bool {
        match self.trim.threshold {
            Threshold::MaxLen(len) => self.len - entries >= len,
            Threshold::MinId(id) => last < id,
        }
    }

    fn keeps(&self, id: StreamId) -> bool {
        match self.trim.threshold {
            Threshold::MaxLen(len) => self.len <= len,
            Threshold::MinId(min) => id >= min,
        }
    }

    fn remove(&mut self, entries: usize, through: StreamId) {
        self.len -= entries;
        self.count += entries;
        self.through = through;
    }
}
