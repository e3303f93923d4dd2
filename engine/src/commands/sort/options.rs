//! The options of `SORT`, and what they mean for locking.

use std::ops::Range;

use super::pattern::Pattern;
use crate::commands::prelude::*;

/// The last of a repeated option counts, but for `GET`.
#[derive(Default)]
pub struct Options<'a> {
    pub by: Option<Pattern<'a>>,
    /// Some `BY` named no keys.
    pub keeps_order: bool,
    pub gets: Vec<Pattern<'a>>,
    pub is_descending: bool,
    pub is_alpha: bool,
    pub destination: Option<Key<'a>>,
    offset: usize,
    count: Option<usize>,
}

impl<'a> Options<'a> {
    /// In a cluster, patterns must stay within the `slot` of the key that is sorted.
    pub fn read(
        mut args: Args<'a>,
        may_store: bool,
        slot: Option<u16>,
        may_read_any_key: bool,
    ) -> Result<Self, CmdError> {
        let check_rights = |option| match may_read_any_key {
            true => Ok(()),
            false => Err(format!(
                "ERR {option} option of SORT denied due to insufficient ACL permissions."
            )),
        };
        let mut options = Self::default();
        while !args.is_empty() {
            if let Some(is_descending) = args.one_of(&[("ASC", false), ("DESC", true)]) {
                options.is_descending = is_descending;
            } else if args.flag("ALPHA") {
                options.is_alpha = true;
            } else if args.len() > 2 && args.flag("LIMIT") {
                options.offset = args.int()?.try_into().unwrap_or(0);
                options.count = args.int()?.try_into().ok();
            } else if may_store && args.flag("STORE") {
                options.destination = Some(args.key()?);
            } else if args.flag("BY") {
                let word = args.bytes()?;
                options.by = Some(Pattern::new(word)).filter(|by| by.names_keys());
                if options.by.is_some() {
                    stay_within(slot, "BY", word)?;
                    check_rights("BY")?;
                }
                options.keeps_order |= options.by.is_none();
            } else if args.flag("GET") {
                let word = args.bytes()?;
                options.gets.push(Pattern::new(word));
                if !matches!(options.gets.last(), Some(Pattern::Itself)) {
                    stay_within(slot, "GET", word)?;
                }
                check_rights("GET")?;
            } else {
                return Err(CmdError::SYNTAX);
            }
        }
        if options.gets.is_empty() {
            options.gets.push(Pattern::Itself);
        }
        Ok(options)
    }

    /// The places that `LIMIT` leaves of `len`.
    pub fn places(&self, len: usize) -> Range<usize> {
        self.offset.min(len)..self.count.map_or(len, |count| len.min(self.offset + count))
    }
}

fn stay_within(slot: Option<u16>, option: &str, pattern: &[u8]) -> Result<(), CmdError> {
    if slot.is_none() || resp_proto::pattern_slot(pattern) == slot {
        return Ok(());
    }
    let reason = "when keys formed by the pattern may be in different slots.";
    Err(format!("ERR {option} option of SORT denied in Cluster mode {reason}").into())
}

/// A pattern can lead to any key.
pub fn scope(words: &[&[u8]]) -> Scope {
    let mut patterns = values_of(words, b"BY").chain(values_of(words, b"GET"));
    if patterns.any(|at| Pattern::new(words[at]).names_keys()) { Scope::All } else { Scope::Keys }
}

/// The word that names the destination, if one does.
pub fn destination(words: &[&[u8]]) -> Range<usize> {
    values_of(words, b"STORE").last().map_or(0..0, |at| at..at + 1)
}

/// Where the values of an option are, among all the words of a command that [`Options::read`] takes.
fn values_of(words: &[&[u8]], option: &[u8]) -> impl Iterator<Item = usize> {
    let has_value = |word: &[u8]| {
        ["BY", "GET", "STORE"].iter().any(|it| word.eq_ignore_ascii_case(it.as_bytes()))
    };
    std::iter::successors(Some(2), move |&at| Some(at + 1 + usize::from(has_value(words.get(at)?))))
        .filter(move |&at| at + 1 < words.len() && words[at].eq_ignore_ascii_case(option))
        .map(|at| at + 1)
}
