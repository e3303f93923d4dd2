//! Reading the options of the `RESERVE` and `INSERT` commands, as loosely as Redis does.

use std::ops::RangeInclusive;

use resp_proto::parse_int;

use crate::commands::prelude::*;

const UNKNOWN_OPTION: CmdError = CmdError::new("Unknown argument received");

pub const MAX_CAPACITY: i64 = 1 << 30;
pub const EXPANSIONS: RangeInclusive<i64> = 0..=32768;

/// The words after the first `option`. The `RESERVE` commands pass over words that they do not know.
pub fn after<'a>(words: &'a [&'a [u8]], option: &str) -> Option<&'a [&'a [u8]]> {
    let at = words.iter().position(|word| word.eq_ignore_ascii_case(option.as_bytes()))?;
    Some(&words[at + 1..])
}

/// The next word, which must be there.
pub fn next_word<'a>(args: &mut Args<'a>) -> Result<&'a [u8], CmdError> {
    args.bytes().map_err(|_| args.wrong_arity())
}

/// The next option of an `INSERT` command, which knows its options by their first letters.
pub fn next_option<T: Copy>(args: &mut Args<'_>, starts: &[(&str, T)]) -> Result<T, CmdError> {
    let word = next_word(args)?;
    let has = |start: &str| {
        word.get(..start.len()).is_some_and(|head| head.eq_ignore_ascii_case(start.as_bytes()))
    };
    starts.iter().find(|(start, _)| has(start)).map(|&(_, option)| option).ok_or(UNKNOWN_OPTION)
}

/// The items that end an `INSERT` command.
pub fn items<'a>(args: &Args<'a>) -> Result<&'a [&'a [u8]], CmdError> {
    if args.is_empty() { Err(args.wrong_arity()) } else { Ok(args.rest()) }
}

pub fn int_within(word: &[u8], range: RangeInclusive<i64>) -> Option<i64> {
    parse_int(word).filter(|value| range.contains(value))
}

/// Checks a `value`, of which an error speaks as `subject`.
pub fn in_range(value: i64, range: RangeInclusive<i64>, subject: &str) -> Result<i64, CmdError> {
    if range.contains(&value) {
        return Ok(value);
    }
    Err(format!("{subject} must be in the range [{}, {}]", range.start(), range.end()).into())
}
