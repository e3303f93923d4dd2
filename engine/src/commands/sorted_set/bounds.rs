//! The two words that bound a range of members, and the ranks that they come to.

use std::ops::{Bound, Range};

use resp_proto::parse_int;
use store_core::SortedSet;

use crate::commands::collection::index_range;
use crate::error::until_nul;
use crate::number::parse_double_leniently;
use crate::{Args, CmdError};

const BAD_SCORE: CmdError = CmdError::new("ERR min or max is not a float");
const BAD_TEXT: CmdError = CmdError::new("ERR min or max not valid string range item");

/// What the words of a range measure.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum By {
    Rank,
    Score,
    Lex,
}

#[derive(Debug, Clone, Copy)]
pub enum Bounds<'a> {
    Ranks {
        first: i64,
        last: i64,
        is_reversed: bool,
    },
    Scores(Bound<f64>, Bound<f64>),
    Texts(Bound<&'a [u8]>, Bound<&'a [u8]>),
    /// From `+`, or up to `-`.
    Nothing,
}

impl<'a> Bounds<'a> {
    /// Reads the next two arguments, lowest first.
    #[inline]
    pub fn read(args: &mut Args<'a>, by: By) -> Result<Self, CmdError> {
        Self::parse([args.bytes()?, args.bytes()?], by, false)
    }

    /// In reverse, the higher end comes first, and ranks count from the highest score.
    #[inline]
    pub fn parse([from, to]: [&'a [u8]; 2], by: By, is_reversed: bool) -> Result<Self, CmdError> {
        let (min, max) = if is_reversed { (to, from) } else { (from, to) };
        let rank = |word| parse_int(word).ok_or(CmdError::NOT_INT);
        Ok(match by {
            By::Rank => Self::Ranks { first: rank(from)?, last: rank(to)?, is_reversed },
            By::Score => Self::Scores(score_bound(min)?, score_bound(max)?),
            By::Lex => match (text_bound(min)?, text_bound(max)?) {
                _ if min[0] == b'+' || max[0] == b'-' => Self::Nothing,
                (min, max) => Self::Texts(min, max),
            },
        })
    }

    /// The ranks, from the lowest score, of the members within the bounds.
    #[inline]
    pub fn ranks(self, set: SortedSet<'_>) -> Range<usize> {
        match self {
            Self::Ranks { first, last, is_reversed } => {
                part_of(0..set.len(), index_range(first, last, set.len()), is_reversed)
            }
            Self::Scores(min, max) => set.ranks_by_score((min, max)),
            Self::Texts(min, max) => set.ranks_by_text(min, max),
            Self::Nothing => 0..0,
        }
    }
}

/// Those of `ranks` that are at `places`, counting from their start or, in reverse, their end.
#[inline]
pub fn part_of(ranks: Range<usize>, places: Range<usize>, is_reversed: bool) -> Range<usize> {
    let (start, end) = (places.start.min(ranks.len()), places.end.min(ranks.len()));
    if is_reversed {
        ranks.end - end..ranks.end - start
    } else {
        ranks.start + start..ranks.start + end
    }
}

#[inline]
fn score_bound(word: &[u8]) -> Result<Bound<f64>, CmdError> {
    match word {
        [b'(', score @ ..] => parse_double_leniently(score).map(Bound::Excluded),
        score => parse_double_leniently(score).map(Bound::Included),
    }
    .ok_or(BAD_SCORE)
}

fn text_bound(word: &[u8]) -> Result<Bound<&[u8]>, CmdError> {
    match word {
        [b'(', text @ ..] => Ok(Bound::Excluded(text)),
        [b'[', text @ ..] => Ok(Bound::Included(text)),
        _ if matches!(until_nul(word), b"-" | b"+") => Ok(Bound::Unbounded),
        _ => Err(BAD_TEXT),
    }
}
