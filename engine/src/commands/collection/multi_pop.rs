//! The commands that pop from the first of several keys to exist, or wait for one.

use std::ops::Range;

use resp_proto::ReplyBuf;
use store_core::{Key, Millis};

use super::{at_least, key_count};
use crate::client::{Need, Terms};
use crate::commands::timeout;
use crate::{Args, CmdError, Cx};

const BAD_COUNT: CmdError = CmdError::new("ERR count should be greater than 0");

pub struct MultiPop<'a, End> {
    args: Args<'a>,
    /// The places of the keys among the arguments.
    keys: Range<usize>,
    /// `None` if the command never waits.
    deadline: Option<Option<Millis>>,
    pub end: End,
    pub count: usize,
}

impl<'a, End: Copy> MultiPop<'a, End> {
    /// `numkeys key... WHERE [COUNT count]`, where `ends` are the words that `WHERE` may be.
    pub fn parse(args: Args<'a>, ends: &[(&str, End)]) -> Result<Self, CmdError> {
        Self::parse_from(args, 0, ends)
    }

    /// The same after a timeout, which is checked last.
    pub fn parse_blocking(
        args: Args<'a>,
        ends: &[(&str, End)],
        now: Millis,
    ) -> Result<Self, CmdError> {
        let request = Self::parse_from(args, 1, ends)?;
        let deadline = timeout::after_seconds(request.args.rest()[0], now)?;
        Ok(Self { deadline: Some(deadline), ..request })
    }

    /// `key... timeout`, for one element.
    pub fn parse_single(args: Args<'a>, end: End, now: Millis) -> Result<Self, CmdError> {
        let keys = 0..args.len() - 1;
        let deadline = timeout::after_seconds(args.rest()[keys.end], now)?;
        Ok(Self { args, keys, deadline: Some(deadline), end, count: 1 })
    }

    fn parse_from(args: Args<'a>, skip: usize, ends: &[(&str, End)]) -> Result<Self, CmdError> {
        let mut rest = args.clone();
        rest.take(skip);
        let key_count = key_count(&mut rest)?;
        rest.take(key_count).ok_or(CmdError::SYNTAX)?;
        let end = rest.one_of(ends).ok_or(CmdError::SYNTAX)?;
        let count = if rest.flag("COUNT") { at_least(&mut rest, 1, BAD_COUNT)? } else { 1 };
        rest.end()?;
        Ok(Self { args, keys: skip + 1..skip + 1 + key_count, deadline: None, end, count })
    }

    /// The key to pop from. If there is none, the command has replied with null or has blocked.
    pub fn source(
        &self,
        cx: &mut Cx<'_>,
        need: Need,
        out: &mut ReplyBuf,
    ) -> Result<Option<Key<'a>>, CmdError> {
        let mut args = self.args.clone();
        args.take(self.keys.start);
        for key in args.keys().take(self.keys.len()) {
            if !cx.can_reach(key) {
                continue;
            }
            let found = cx.type_of(key);
            if need.may_be_met_by(found) {
                return Ok(Some(key));
            } else if found.is_some() && !cx.is_retry() {
                return Err(CmdError::WRONG_TYPE);
            }
        }
        match self.deadline {
            Some(deadline) => {
                cx.block(&self.args, Terms::new(need, self.keys.clone(), deadline), out);
            }
            None => out.null_array(),
        }
        Ok(None)
    }
}
