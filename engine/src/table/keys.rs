//! Where a command's keys are. One description serves locking and what `COMMAND` tells clients.

use std::iter::StepBy;
use std::num::NonZeroUsize;
use std::ops::Range;

use resp_proto::parse_int;

use super::FromWords;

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
    /// Removes part of the value without showing it.
    pub const REMOVE: Self = Self(&["RW", "delete"]);
    /// Replaces the value without reading it.
    pub const OVERWRITE: Self = Self(&["OW", "update"]);
    /// Writes a key only if it is missing.
    pub const CREATE: Self = Self(&["OW", "insert"]);
    /// Removes the key without reading it.
    pub const DELETE: Self = Self(&["RM", "delete"]);
    /// It is no key, but in a cluster it belongs to a slot as one does.
    pub const NOT_KEY: Self = Self(&["not_key"]);

    /// What a user must be allowed, if it is a key at all.
    pub(crate) const fn rights(self) -> Option<Rights> {
        let (mut rights, mut flags) = (Rights { read: false, write: false }, self.0);
        while let [flag, rest @ ..] = flags {
            match flag.as_bytes() {
                b"not_key" => return None,
                b"access" => rights.read = true,
                b"insert" | b"update" | b"delete" => rights.write = true,
                _ => {}
            }
            flags = rest;
        }
        Some(rights)
    }
}

/// What an ACL rule grants on a key. A command that needs neither is content with either.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Rights {
    pub read: bool,
    pub write: bool,
}

impl Rights {
    #[inline]
    pub fn covers(self, needed: Self) -> bool {
        (self.read | !needed.read) & (self.write | !needed.write)
    }
}

/// A run of keys among a command's words.
#[derive(Debug, Clone, Copy)]
pub struct KeySpec {
    /// The most that the command may do with them.
    pub(crate) usage: KeyUse,
    pub(crate) usage_by: Option<FromWords<KeyUse>>,
    /// Those that `usage` needs.
    pub(crate) rights: Option<Rights>,
    truly: Option<FromWords<Range<usize>>>,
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
    /// They follow `keyword`: one key, or the first of `parts` equal parts of what is left.
    After { keyword: &'static str, parts: Option<NonZeroUsize> },
    /// One key, unless the command finds that it has a list instead.
    OrListed(FromWords<bool>),
    /// That list, which follows `keyword` and runs to the end. Only the command can tell the keyword
    /// from a value that is spelled alike.
    Listed { keyword: &'static str, find: FromWords<Range<usize>> },
    /// Only the command can tell.
    Unknown(FromWords<Range<usize>>),
}

impl KeySpec {
    const fn new(start: usize, extent: Extent, usage: KeyUse) -> Self {
        Self { usage, usage_by: None, rights: usage.rights(), truly: None, start, extent, step: 1 }
    }

    /// One key.
    pub const fn at(index: usize, usage: KeyUse) -> Self {
        Self::range(index, 0, usage)
    }

    /// From word `start` through `last` more words or, for -1, to the last word.
    pub const fn range(start: usize, last: isize, usage: KeyUse) -> Self {
        Self::new(start, Extent::Through(last), usage)
    }

    /// Word `index` says how many keys follow it.
    pub const fn counted(index: usize, usage: KeyUse) -> Self {
        Self::new(index, Extent::Counted, usage)
    }

    /// One key after the first `keyword` from word `start` on, if there is one. A command that may
    /// obey a later one instead needs [`Spec::scope_by`](super::Spec::scope_by) for that case, and
    /// [`Self::truly`].
    pub const fn after(keyword: &'static str, start: usize, usage: KeyUse) -> Self {
        Self::new(start, Extent::After { keyword, parts: None }, usage)
    }

    /// The words after `keyword` fall into equal `parts`, and the first part is keys.
    pub const fn share_after(
        keyword: &'static str,
        start: usize,
        parts: usize,
        usage: KeyUse,
    ) -> Self {
        Self::new(start, Extent::After { keyword, parts: NonZeroUsize::new(parts) }, usage)
    }

    /// One key, if `is_used` says that the command has no [list](Self::listed) in its place.
    pub const fn at_or_listed(index: usize, is_used: FromWords<bool>, usage: KeyUse) -> Self {
        Self::new(index, Extent::OrListed(is_used), usage)
    }

    /// The last words, after `keyword`, as `find` gives them.
    pub const fn listed(
        keyword: &'static str,
        find: FromWords<Range<usize>>,
        usage: KeyUse,
    ) -> Self {
        Self::new(0, Extent::Listed { keyword, find }, usage)
    }

    /// Keys whose place cannot be told to clients. `find` gives those that are among the words.
    pub const fn unknown(find: FromWords<Range<usize>>, usage: KeyUse) -> Self {
        Self::new(0, Extent::Unknown(find), usage)
    }

    /// Only every `step`th word is a key.
    pub const fn step(self, step: usize) -> Self {
        Self { step, ..self }
    }

    /// For a command whose options decide what it does with the keys.
    pub const fn usage_by(self, usage: FromWords<KeyUse>) -> Self {
        Self { usage_by: Some(usage), ..self }
    }

    /// For keys whose keyword can mislead. Access rules go by `find`, which reads as the handler does.
    pub const fn truly(self, find: FromWords<Range<usize>>) -> Self {
        Self { truly: Some(find), ..self }
    }

    /// Like [`Self::span`], for the keys that the handler will use.
    #[inline]
    pub(crate) fn true_span(&self, words: &[&[u8]]) -> Range<usize> {
        self.truly.map_or_else(|| self.span(words).unwrap_or_default(), |find| find(words))
    }

    /// The indexes of the keys, or `None` if the words are malformed, in which case the handler
    /// must fail before it uses a key.
    pub(crate) fn positions(&self, words: &[&[u8]]) -> Option<StepBy<Range<usize>>> {
        Some(self.span(words)?.step_by(self.step))
    }

    /// The words among which [`Self::positions`] steps.
    #[inline]
    pub(crate) fn span(&self, words: &[&[u8]]) -> Option<Range<usize>> {
        let keys = match self.extent {
            Extent::Through(last @ 0..) => self.start..self.start + last as usize + 1,
            Extent::Through(last) => self.start..words.len().checked_add_signed(last + 1)?,
            _ => self.search(words)?,
        };
        (keys.end <= words.len()).then_some(keys)
    }

    /// The keys of a spec that has to read the words. It is kept out of the common commands' way.
    #[inline(never)]
    fn search(&self, words: &[&[u8]]) -> Option<Range<usize>> {
        match self.extent {
            Extent::Through(_) => unreachable!("a fixed range needs no search"),
            Extent::Counted => {
                let count = usize::try_from(parse_int(words.get(self.start)?)?).ok()?;
                let span = count.checked_mul(self.step)?.saturating_sub(self.step - 1);
                Some(self.start + 1..span.checked_add(self.start + 1)?)
            }
            Extent::After { keyword, parts } => {
                let follows_keyword =
                    |&at: &usize| words[at - 1].eq_ignore_ascii_case(keyword.as_bytes());
                let first = (self.start + 1..words.len()).find(follows_keyword);
                let count = |first| parts.map_or(1, |parts| (words.len() - first) / parts);
                Some(first.map_or(0..0, |first| first..first + count(first)))
            }
            Extent::OrListed(is_used) => Some(self.start..self.start + usize::from(is_used(words))),
            Extent::Unknown(find) | Extent::Listed { find, .. } => Some(find(words)),
        }
    }
}

/// The keys as one range, which is all that clients from before key specs understand.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct KeyRange {
    pub first: isize,
    /// If negative, it counts from the end.
    pub last: isize,
    pub step: usize,
    /// Whether the range leaves keys out, so that clients must ask `COMMAND GETKEYS`.
    pub is_partial: bool,
}

impl KeyRange {
    pub fn of(specs: &[KeySpec]) -> Self {
        let mut range = Self::default();
        for &KeySpec { start, extent, step, .. } in specs {
            let first = start as isize;
            let continues = first == range.last + 1 && step == 1 && range.step == 1;
            match extent {
                Extent::Through(last) if range.step == 0 || continues => {
                    range.first = if continues { range.first } else { first };
                    range.last = if last < 0 { last } else { first + last };
                    range.step = step;
                }
                Extent::OrListed(_) => range = Self { first, last: first, step, ..range },
                _ => range.is_partial = true,
            }
        }
        range
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const READ: KeyUse = KeyUse::READ;

    #[track_caller]
    fn check(spec: KeySpec, command: &str, expected: Option<&str>) {
        let words: Vec<&[u8]> = command.split(' ').map(str::as_bytes).collect();
        let keys = spec.positions(&words).map(|keys| keys.map(|at| words[at]).collect::<Vec<_>>());
        assert_eq!(keys.map(|keys| keys.join(&b' ')).as_deref(), expected.map(str::as_bytes));
    }

    #[test]
    fn finds_keys_by_place_and_by_count() {
        check(KeySpec::range(1, -2, READ), "BLPOP a b 0", Some("a b"));
        check(KeySpec::range(1, -1, READ).step(2), "MSET a 1 b 2", Some("a b"));
        let pairs = KeySpec::counted(1, READ).step(2);
        check(pairs, "MSETEX 2 a 1 b 2 EX 5", Some("a b"));
        for count in ["3", "-1", "x", "9223372036854775807"] {
            check(pairs, &format!("MSETEX {count} a 1 b 2"), None);
        }
    }

    #[test]
    fn finds_keys_after_a_keyword() {
        let streams = KeySpec::share_after("STREAMS", 1, 2, READ);
        check(streams, "XREAD COUNT 1 streams a streams 0 0", Some("a streams"));
        check(streams, "XREAD STREAMS a b 0", Some("a"));
        check(streams, "XREAD COUNT 1 STREAMS", Some(""));
        let store = KeySpec::after("STORE", 6, READ);
        check(store, "GEORADIUS store 0 0 1 m STORE b ASC", Some("b"));
        check(store, "GEORADIUS store 0 0 1 m", Some(""));
    }

    #[test]
    fn a_finder_cannot_point_past_the_words() {
        check(KeySpec::unknown(|_| 3..4, READ), "SORT a STORE b", Some("b"));
        check(KeySpec::unknown(|_| 3..4, READ), "SORT a STORE", None);
    }

    #[test]
    fn one_range_covers_neighbouring_specs_and_admits_to_the_rest() {
        let range = |specs: &[KeySpec]| {
            let KeyRange { first, last, step, is_partial } = KeyRange::of(specs);
            (first, last, step, is_partial)
        };
        let first = KeySpec::at(1, READ);
        assert_eq!(range(&[]), (0, 0, 0, false));
        assert_eq!(range(&[first, KeySpec::at(2, READ)]), (1, 2, 1, false));
        assert_eq!(range(&[first, KeySpec::range(2, -1, READ)]), (1, -1, 1, false));
        assert_eq!(range(&[first, KeySpec::at(3, READ)]), (1, 1, 1, true));
        assert_eq!(range(&[first, KeySpec::counted(2, READ)]), (1, 1, 1, true));
        assert_eq!(range(&[KeySpec::after("STORE", 1, READ)]), (0, 0, 0, true));
    }
}
