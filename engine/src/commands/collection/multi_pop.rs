//! The arguments of the commands that pop from the first of several keys to exist.

use store_core::Key;

use super::{at_least, key_count};
use crate::{Args, CmdError};

const BAD_COUNT: CmdError = CmdError::new("ERR count should be greater than 0");

/// `numkeys key... WHERE [COUNT count]`.
pub struct MultiPop<'a, End> {
    from_first_key: Args<'a>,
    key_count: usize,
    pub end: End,
    pub count: usize,
}

impl<'a, End: Copy> MultiPop<'a, End> {
    /// `ends` are the words that `WHERE` may be.
    pub fn parse(mut args: Args<'a>, ends: &[(&str, End)]) -> Result<Self, CmdError> {
        let key_count = key_count(&mut args)?;
        let from_first_key = args.clone();
        for _ in 0..key_count {
            args.bytes()?;
        }
        let end = args.one_of(ends).ok_or(CmdError::SYNTAX)?;
        let count = if args.flag("COUNT") { at_least(&mut args, 1, BAD_COUNT)? } else { 1 };
        args.end()?;
        Ok(Self { from_first_key, key_count, end, count })
    }

    pub fn keys(&self) -> impl Iterator<Item = Key<'a>> + use<'a, End> {
        self.from_first_key.clone().keys().take(self.key_count)
    }
}
