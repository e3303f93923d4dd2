//! Where a command's keys are. One description serves locking and what `COMMAND` tells clients.

use std::iter::StepBy;
use std::ops::Range;

use resp_proto::parse_int;

/// What a command does with a key, as the flags that `COMMAND` shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct KeyUse(pub &'static [&'static str]);

impl KeyUse {
    /// Shows the value, or part of it.
    pub const READ: Self = Self(&["RO", "access"]);
    /// Shows only facts about the key, such as its length.
    pub const INSPECT: Self = Self(&["RO"]);
    /// Shows the value and changes it.
    pub const READ_WRITE: Self = Self(&["RW", "access", "update"]);
    /// Changes the value without showing it.
    pub const UPDATE: Self = Self(&["RW", "update"]);
    /// Only adds to the value.
    pub const INSERT: Self = Self(&["RW", "insert"]);
    /// Shows what it removes.
    pub const TAKE: Self = Self(&["RW", "access", "delete"]);
    /// Replaces the value without reading it.
    pub const OVERWRITE: Self = Self(&["OW", "update"]);
    /// Writes a key only if it is missing.
    pub const CREATE: Self = Self(&["OW", "insert"]);
    /// Removes the key without reading it.
    pub const DELETE: Self = Self(&["RM", "delete"]);
}

/// A run of keys among a command's words.
#[derive(Debug, Clone, Copy)]
pub struct KeySpec {
    pub(crate) usage: KeyUse,
    /// The word at which the search starts.
    pub(crate) start: usize,
    pub(crate) extent: Extent,
    pub(crate) step: usize,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Extent {
    /// The last key is this far after the start or, if negative, this far from the end.
    Through(isize),
    /// The starting word says how many keys follow it.
    Counted,
}

impl KeySpec {
    /// One key.
    pub const fn at(index: usize, usage: KeyUse) -> Self {
        Self::range(index, 0, usage)
    }

    /// From word `start` through `last` more words or, for -1, to the last word.
    pub const fn range(start: usize, last: isize, usage: KeyUse) -> Self {
        Self { usage, start, extent: Extent::Through(last), step: 1 }
    }

    /// Word `index` says how many keys follow it.
    pub const fn counted(index: usize, usage: KeyUse) -> Self {
        Self { usage, start: index, extent: Extent::Counted, step: 1 }
    }

    /// Only every `step`th word is a key.
    pub const fn step(self, step: usize) -> Self {
        Self { step, ..self }
    }

    /// The indexes of the keys, or `None` if the words are malformed, in which case the handler
    /// must fail before it uses a key.
    #[inline]
    pub(crate) fn positions(&self, words: &[&[u8]]) -> Option<StepBy<Range<usize>>> {
        let (first, end) = match self.extent {
            Extent::Through(last @ 0..) => (self.start, self.start + last as usize + 1),
            Extent::Through(last) => (self.start, words.len().checked_add_signed(last + 1)?),
            Extent::Counted => {
                let count = usize::try_from(parse_int(words.get(self.start)?)?).ok()?;
                let span = count.checked_mul(self.step)?.saturating_sub(self.step - 1);
                (self.start + 1, span.checked_add(self.start + 1)?)
            }
        };
        (end <= words.len()).then(|| (first..end).step_by(self.step))
    }
}
