//! Reading and copying ranges. The older commands are `ZRANGE` with some options already chosen.

use std::ops::Range;

use store_core::{NewSortedSet, SortedSet};

use super::bounds::{Bounds, By, part_of};
use super::{Listing, NO_MEMBER, limits, read, store};
use crate::commands::prelude::*;
use crate::table::Handler;

pub const COMMANDS: &[Spec] =
    &[ZRANGE, ZREVRANGE, ZRANGEBYSCORE, ZREVRANGEBYSCORE, ZRANGEBYLEX, ZREVRANGEBYLEX, ZRANGESTORE];

const LIMIT_BY_RANK: CmdError = CmdError::new(
    "ERR syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX",
);
const SCORES_BY_LEX: CmdError =
    CmdError::new("ERR syntax error, WITHSCORES not supported in combination with BYLEX");

/// What a command's name says of its range: what the bounds measure, and whether it is reversed.
type Preset = Option<(By, bool)>;

struct Query<'a> {
    bounds: Bounds<'a>,
    is_reversed: bool,
    /// Which of the members within the bounds are wanted.
    places: Range<usize>,
    has_scores: bool,
}

impl<'a> Query<'a> {
    #[inline]
    fn read(mut args: Args<'a>, preset: Preset, may_have_scores: bool) -> Result<Self, CmdError> {
        let ends = [args.bytes()?, args.bytes()?];
        let (mut by, mut is_reversed) = preset.unzip();
        let (mut offset, mut count, mut has_scores) = (0, -1, false);
        while !args.is_empty() {
            if may_have_scores && args.flag("WITHSCORES") {
                has_scores = true;
            } else if args.len() > 2 && args.flag("LIMIT") {
                (offset, count) = (args.int()?, args.int()?);
            } else if is_reversed.is_none() && args.flag("REV") {
                is_reversed = Some(true);
            } else {
                let chosen = args.one_of(&[("BYSCORE", By::Score), ("BYLEX", By::Lex)]);
                by = Some(chosen.filter(|_| by.is_none()).ok_or(CmdError::SYNTAX)?);
            }
        }
        let (by, is_reversed) = (by.unwrap_or(By::Rank), is_reversed.unwrap_or(false));
        let places = match (by, usize::try_from(offset)) {
            (By::Rank, _) if count != -1 => return Err(LIMIT_BY_RANK),
            (By::Lex, _) if has_scores => return Err(SCORES_BY_LEX),
            (By::Rank, _) => 0..usize::MAX,
            (_, Ok(offset)) => offset..usize::try_from(count).map_or(usize::MAX, |it| offset + it),
            (_, Err(_)) => 0..0,
        };
        Ok(Self { bounds: Bounds::parse(ends, by, is_reversed)?, is_reversed, places, has_scores })
    }

    #[inline]
    fn ranks(&self, set: SortedSet<'_>) -> Range<usize> {
        part_of(self.bounds.ranks(set), self.places.clone(), self.is_reversed)
    }
}

const fn reading(name: &'static str, handler: Handler) -> Spec {
    Spec::new(name, handler)
        .arity(-4)
        .flags(&[Flag::ReadOnly, Flag::Brief])
        .key_at(1, KeyUse::READ)
        .members(NO_MEMBER, 1)
}

const ZRANGE: Spec = reading("zrange", |cx, args, out| range(cx, args, None, out)).doc(
    "1.2.0",
    "key start stop [BYSCORE | BYLEX] [REV] [LIMIT offset:int count:int] [WITHSCORES]",
    "Lists the members in a range of ranks, scores or strings.",
);

const ZREVRANGE: Spec =
    reading("zrevrange", |cx, args, out| range(cx, args, Some((By::Rank, true)), out)).doc(
        "1.2.0",
        "key start:int stop:int [WITHSCORES]",
        "Does `ZRANGE` with `REV`.",
    );

const ZRANGEBYSCORE: Spec =
    reading("zrangebyscore", |cx, args, out| range(cx, args, Some((By::Score, false)), out)).doc(
        "1.0.5",
        "key min:float max:float [WITHSCORES] [LIMIT offset:int count:int]",
        "Does `ZRANGE` with `BYSCORE`.",
    );

const ZREVRANGEBYSCORE: Spec =
    reading("zrevrangebyscore", |cx, args, out| range(cx, args, Some((By::Score, true)), out)).doc(
        "2.2.0",
        "key max:float min:float [WITHSCORES] [LIMIT offset:int count:int]",
        "Does `ZRANGE` with `BYSCORE` and `REV`.",
    );

const ZRANGEBYLEX: Spec =
    reading("zrangebylex", |cx, args, out| range(cx, args, Some((By::Lex, false)), out)).doc(
        "2.8.9",
        "key min max [LIMIT offset:int count:int]",
        "Does `ZRANGE` with `BYLEX`.",
    );

const ZREVRANGEBYLEX: Spec =
    reading("zrevrangebylex", |cx, args, out| range(cx, args, Some((By::Lex, true)), out)).doc(
        "2.8.9",
        "key max min [LIMIT offset:int count:int]",
        "Does `ZRANGE` with `BYLEX` and `REV`.",
    );

fn range(
    cx: &mut Cx<'_>,
    mut args: Args<'_>,
    preset: Preset,
    out: &mut ReplyBuf,
) -> Result<(), CmdError> {
    let (key, query) = (args.key()?, Query::read(args, preset, true)?);
    let set = read(cx, key)?;
    Listing::new(query.has_scores, out).reply(out, set, query.ranks(set), query.is_reversed);
    Ok(())
}

const ZRANGESTORE: Spec = Spec::new("zrangestore", zrangestore)
    .arity(-5)
    .flags(&[Flag::Write, Flag::DenyOom])
    .key_at(1, KeyUse::OVERWRITE)
    .key_at(2, KeyUse::READ)
    .doc(
        "6.2.0",
        "destination:key source:key start stop [BYSCORE | BYLEX] [REV] [LIMIT offset:int count:int]",
        "Stores a range of one sorted set as another.",
    );

fn zrangestore(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (destination, source, limits) = (args.key()?, args.key()?, limits(cx));
    let query = Query::read(args, None, false)?;
    let set = read(cx, source)?;
    let result = NewSortedSet::new(&set.range(query.ranks(set)).collect::<Vec<_>>(), limits);
    store(cx, destination, result, Event::ZRangeStore, out);
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::transcript::check;

    #[test]
    fn ranges_run_either_way_and_limits_count_from_their_start() {
        check(
            r"
            a> ZADD z 1 a 2 b 3 c 4 d               | :4
            a> ZREVRANGE z 0 1                      | *2 $1 d $1 c
            a> ZRANGE z (4 -inf BYSCORE REV LIMIT 1 9223372036854775807 | *2 $1 b $1 a
            a> ZRANGEBYSCORE z 2 9 LIMIT 1 -7       | *2 $1 c $1 d
            a> ZRANGEBYSCORE z 2 9 LIMIT -1 5       | *0
            a> ZREVRANGEBYLEX z (c -                | *2 $1 b $1 a
            a> ZRANGEBYLEX z + +                    | *0
            a> ZRANGEBYLEX z a +                    | -ERR min or max not valid string range item
            a> ZRANGE z 0 1 LIMIT 0 1               | -ERR syntax error, LIMIT is only...
            a> ZRANGE z - + BYLEX WITHSCORES        | -ERR syntax error, WITHSCORES not...
            a> ZREVRANGE z 0 1 REV                  | -ERR syntax error
            a> HELLO 3                              | %...
            a> ZRANGE z -1 -1 WITHSCORES            | *1 *2 $1 d ,4
            ",
        );
    }

    #[test]
    fn storing_replaces_the_destination_or_deletes_it() {
        check(
            r"
            a> ZADD z 1 a 2 b 3 c       | :3
            a> SET d v PX 50            | +OK
            a> ZRANGESTORE d z 0 1 REV  | :2
            a> ZRANGE d 0 -1            | *2 $1 b $1 c
            a> PTTL d                   | :-1
            a> ZRANGESTORE d none 0 -1  | :0
            a> ZRANGESTORE d z 5 6      | :0
            a> EXISTS d                 | :0
            journal                     | ...; ZRANGESTORE d z 0 1 REV; ZRANGESTORE d none 0 -1
            ",
        );
    }
}
