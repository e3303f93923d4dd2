//! Several random members at once, for `SRANDMEMBER`, `HRANDFIELD` and `ZRANDMEMBER`.

use ahash::AHashSet;
use resp_proto::ReplyBuf;
use store_core::Element;

use super::negatable;
use crate::{Args, CmdError};

/// The most members that a negative count may ask for.
const MAX_REPEATING: usize = 10_000_000;
/// One random pick costs about as much as walking past this many members.
const STEPS_PER_PICK: usize = 8;

const OUT_OF_RANGE: CmdError = CmdError::new("ERR value is out of range");

/// What a count asks for.
#[derive(Debug, Clone, Copy)]
pub enum Draw {
    /// No more than this many, all different.
    Distinct(usize),
    /// Just this many, each drawn from them all.
    Repeating(usize),
}

impl Draw {
    /// Reads the count.
    pub fn parse(args: &mut Args<'_>) -> Result<Self, CmdError> {
        let count = negatable(args)?;
        let kind = if count < 0 { Self::Repeating } else { Self::Distinct };
        Ok(kind(count.unsigned_abs() as usize))
    }

    /// Reads `count [option]` to the end of the arguments, and says whether `option` was there.
    pub fn parse_with(args: &mut Args<'_>, option: &str) -> Result<(Self, bool), CmdError> {
        let (draw, has_option) = (Self::parse(args)?, args.flag(option));
        args.end()?;
        let (Self::Distinct(count) | Self::Repeating(count)) = draw;
        if has_option && count > i64::MAX as usize / 2 {
            return Err(OUT_OF_RANGE);
        }
        Ok((draw, has_option))
    }

    /// How many members it takes from `len`, unless that is too many to send.
    pub fn count(self, len: usize) -> Result<usize, CmdError> {
        match self {
            Self::Distinct(count) => Ok(count.min(len)),
            Self::Repeating(_) if len == 0 => Ok(0),
            Self::Repeating(count @ ..=MAX_REPEATING) => Ok(count),
            Self::Repeating(_) => Err(OUT_OF_RANGE),
        }
    }

    /// Calls `reply` for each of [`Self::count`] members, with whatever is stored beside it.
    /// `all` walks the `len` members, and `random` picks any one of them.
    pub fn reply<'a, V: Copy>(
        self,
        out: &mut ReplyBuf,
        len: usize,
        all: impl Iterator<Item = (Element<'a>, V)>,
        random: impl FnMut() -> (Element<'a>, V),
        mut reply: impl FnMut(&mut ReplyBuf, Element<'a>, V),
    ) {
        let Ok(count @ 1..) = self.count(len) else { return };
        let mut send = |picks: &mut dyn Iterator<Item = (Element<'a>, V)>| {
            for (member, value) in picks.take(count) {
                reply(out, member, value);
                if out.overflowed() {
                    break;
                }
            }
        };
        let mut picks = std::iter::repeat_with(random);
        match (self, len / STEPS_PER_PICK < count) {
            (Self::Distinct(_), true) => send(&mut sample(all, len, count)),
            (Self::Distinct(_), false) => {
                let mut seen = AHashSet::with_capacity(count);
                send(&mut picks.filter(|(member, _)| seen.insert(*member)));
            }
            (Self::Repeating(_), true) => {
                let all: Vec<_> = all.collect();
                send(&mut std::iter::repeat_with(|| all[fastrand::usize(..all.len())]));
            }
            (Self::Repeating(_), false) => send(&mut picks),
        }
    }
}

/// Keeps `wanted` of the `left` items, in order, with the same chance for each.
fn sample<T>(
    items: impl Iterator<Item = T>,
    mut left: usize,
    mut wanted: usize,
) -> impl Iterator<Item = T> {
    items.filter(move |_| {
        let is_kept = fastrand::usize(..left) < wanted;
        left -= 1;
        wanted -= usize::from(is_kept);
        is_kept
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drawn(draw: Draw, len: usize) -> Vec<usize> {
        let member = |index: usize| (Element::Int(index as i64), index);
        let (all, random) = ((0..len).map(member), || member(fastrand::usize(..len)));
        let mut drawn = Vec::new();
        draw.reply(&mut ReplyBuf::default(), len, all, random, |_, _, index| drawn.push(index));
        assert_eq!(Ok(drawn.len()), draw.count(len));
        drawn
    }

    #[test]
    fn every_way_of_drawing_is_fair() {
        fastrand::seed(1);
        for count in [4, 20] {
            for draw in [Draw::Distinct(count), Draw::Repeating(count)] {
                let mut times = [0; 40];
                for _ in 0..12_000 / count {
                    drawn(draw, times.len()).into_iter().for_each(|index| times[index] += 1);
                }
                assert!(times.iter().all(|times| (230..370).contains(times)), "{times:?}");
            }
        }
    }

    #[test]
    fn a_positive_count_repeats_nothing_and_keeps_the_order_of_a_whole_collection() {
        let some = drawn(Draw::Distinct(100), 800);
        assert_eq!(some.iter().collect::<AHashSet<_>>().len(), 100);
        assert_eq!(drawn(Draw::Distinct(usize::MAX), 4), [0, 1, 2, 3]);
    }

    #[test]
    fn a_negative_count_has_a_limit_unless_there_is_nothing_to_draw() {
        assert_eq!(Draw::Repeating(MAX_REPEATING).count(1), Ok(MAX_REPEATING));
        assert_eq!(Draw::Repeating(MAX_REPEATING + 1).count(1), Err(OUT_OF_RANGE));
        assert_eq!(Draw::Repeating(usize::MAX).count(0), Ok(0));
    }
}
