//! Integer arguments with bounds, each with the error that Redis gives for it.

use crate::{Args, CmdError};

const NEGATIVE_COUNT: CmdError = CmdError::new("ERR value is out of range, must be positive");
const NEGATIVE_LIMIT: CmdError = CmdError::new("ERR LIMIT can't be negative");
const NO_KEYS: CmdError = CmdError::new("ERR numkeys should be greater than 0");
const NOT_NEGATABLE: CmdError = CmdError::new(
    "ERR value is out of range, value must between -9223372036854775807 and 9223372036854775807",
);

/// An integer of at least `min`. Any other word, integer or not, is `error`.
#[inline]
pub fn at_least(args: &mut Args<'_>, min: usize, error: CmdError) -> Result<usize, CmdError> {
    let value = resp_proto::parse_int(args.bytes()?).and_then(|value| value.try_into().ok());
    value.filter(|&value| value >= min).ok_or(error)
}

/// An integer whose sign is a choice, such as a direction.
pub fn negatable(args: &mut Args<'_>) -> Result<i64, CmdError> {
    Some(args.int()?).filter(|&value| value != i64::MIN).ok_or(NOT_NEGATABLE)
}

/// A count, which may be 0.
#[inline]
pub fn non_negative(args: &mut Args<'_>) -> Result<usize, CmdError> {
    at_least(args, 0, NEGATIVE_COUNT)
}

/// How many elements to pop, if an argument is left to say so.
#[inline]
pub fn pop_count(args: &mut Args<'_>) -> Result<Option<usize>, CmdError> {
    if args.is_empty() { Ok(None) } else { non_negative(args).map(Some) }
}

/// How many keys are said to follow.
pub fn key_count(args: &mut Args<'_>) -> Result<usize, CmdError> {
    at_least(args, 1, NO_KEYS)
}

/// Reads `[LIMIT limit]` to the end of the arguments, and gives how far an intersection is counted.
pub fn count_limit(mut args: Args<'_>) -> Result<usize, CmdError> {
    let mut limit = 0;
    while args.flag("LIMIT") {
        limit = at_least(&mut args, 0, NEGATIVE_LIMIT)?;
    }
    args.end()?;
    Ok(if limit == 0 { usize::MAX } else { limit })
}
