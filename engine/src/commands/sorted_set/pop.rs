//! Taking the members with the lowest or highest scores.

use super::bounds::part_of;
use super::{Listing, NO_MEMBER, remove_with};
use crate::client::Need;
use crate::commands::collection::{MultiPop, pop_count};
use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] = &[ZPOPMIN, ZPOPMAX, ZMPOP, BZPOPMIN, BZPOPMAX, BZMPOP];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum End {
    Min,
    Max,
}

const ENDS: &[(&str, End)] = &[("MIN", End::Min), ("MAX", End::Max)];

impl End {
    fn command(self) -> &'static str {
        if self == Self::Min { "ZPOPMIN" } else { "ZPOPMAX" }
    }
}

const fn popping(spec: Spec) -> Spec {
    spec.arity(-2).flags(&[Flag::Write, Flag::Fast]).key_at(1, KeyUse::TAKE).members(NO_MEMBER, 1)
}

const ZPOPMIN: Spec = popping(Spec::new("zpopmin", |cx, args, out| zpop(cx, args, End::Min, out)))
    .doc("5.0.0", "key [count:int]", "Takes the members with the lowest scores.");

const ZPOPMAX: Spec = popping(Spec::new("zpopmax", |cx, args, out| zpop(cx, args, End::Max, out)))
    .doc("5.0.0", "key [count:int]", "Takes the members with the highest scores.");

fn zpop(cx: &mut Cx<'_>, mut args: Args<'_>, end: End, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let key = args.key()?;
    if args.len() > 1 {
        return Err(CmdError::SYNTAX);
    }
    let count = pop_count(&mut args)?;
    let listing = if count.is_some() { Listing::new(true, out) } else { Listing::Flat };
    pop(cx, key, end, count.unwrap_or(1), listing, out).map(drop)
}

const ZMPOP: Spec = Spec::new("zmpop", zmpop)
    .arity(-4)
    .flags(&[Flag::Write])
    .keys(KeySpec::counted(1, KeyUse::TAKE))
    .doc(
        "7.0.0",
        "numkeys:int key... (MIN | MAX) [COUNT count:int]",
        "Takes the lowest or highest members of the first sorted set that exists.",
    );

fn zmpop(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    pop_from_any(cx, &MultiPop::parse(args, ENDS)?, out)
}

const BZMPOP: Spec = Spec::new("bzmpop", bzmpop)
    .arity(-5)
    .flags(&[Flag::Write, Flag::Blocking])
    .keys(KeySpec::counted(2, KeyUse::TAKE))
    .doc(
        "7.0.0",
        "timeout:float numkeys:int key... (MIN | MAX) [COUNT count:int]",
        "Takes the lowest or highest members of the first sorted set that exists, or waits for one.",
    );

fn bzmpop(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let request = MultiPop::parse_blocking(args, ENDS, cx.now())?;
    pop_from_any(cx, &request, out)
}

fn pop_from_any(
    cx: &mut Cx<'_>,
    request: &MultiPop<'_, End>,
    out: &mut ReplyBuf,
) -> Result<(), CmdError> {
    let Some(key) = request.source(cx, Need::SortedSet, out)? else { return Ok(()) };
    out.array(2);
    out.bulk(key.name());
    let popped = pop(cx, key, request.end, request.count, Listing::Pairs, out)?;
    cx.effect(effect![request.end.command(), key, popped as i64]);
    Ok(())
}

const fn waiting(spec: Spec, summary: &'static str) -> Spec {
    spec.arity(-3)
        .flags(&[Flag::Write, Flag::Blocking, Flag::Fast])
        .keys(KeySpec::range(1, -2, KeyUse::TAKE))
        .doc("5.0.0", "key... timeout:float", summary)
}

const BZPOPMIN: Spec = waiting(
    Spec::new("bzpopmin", |cx, args, out| bzpop(cx, args, End::Min, out)),
    "Takes the lowest member of the first sorted set that exists, or waits for one.",
);

const BZPOPMAX: Spec = waiting(
    Spec::new("bzpopmax", |cx, args, out| bzpop(cx, args, End::Max, out)),
    "Takes the highest member of the first sorted set that exists, or waits for one.",
);

fn bzpop(cx: &mut Cx<'_>, args: Args<'_>, end: End, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let request = MultiPop::parse_single(args, end, cx.now())?;
    let Some(key) = request.source(cx, Need::SortedSet, out)? else { return Ok(()) };
    out.array(3);
    out.bulk(key.name());
    pop(cx, key, end, 1, Listing::Bare, out)?;
    cx.effect(effect![end.command(), key]);
    Ok(())
}

/// Removes up to `count` members and replies with them. Gives their number.
fn pop(
    cx: &mut Cx<'_>,
    key: Key<'_>,
    end: End,
    count: usize,
    listing: Listing,
    out: &mut ReplyBuf,
) -> Result<usize, CmdError> {
    let event = if end == End::Min { Event::ZPopMin } else { Event::ZPopMax };
    remove_with(cx, key, event, |set| {
        let ranks = part_of(0..set.view().len(), 0..count, end == End::Max);
        listing.reply(out, set.view(), ranks.clone(), end == End::Max);
        set.remove_ranks(ranks)
    })
}

#[cfg(test)]
mod tests {
    use crate::transcript::check;

    #[test]
    fn a_count_nests_the_reply_only_in_resp3() {
        check(
            r"
            a> ZADD z 1 a 2 b 3 c 4 d | :4
            a> ZPOPMAX z 2            | *4 $1 d $1 4 $1 c $1 3
            a> ZPOPMIN z 0            | *0
            a> ZPOPMIN z -1           | -ERR value is out of range, must be positive
            a> HELLO 3                | %...
            a> ZPOPMIN z              | *2 $1 a ,1
            a> ZPOPMIN z 5            | *1 *2 $1 b ,2
            a> EXISTS z               | :0
            ",
        );
    }

    #[test]
    fn zmpop_is_journalled_as_the_pop_that_it_made() {
        check(
            r"
            a> ZADD z 1 a 2 b             | :2
            a> SET s v                    | +OK
            a> ZMPOP 2 s z MIN            | -WRONGTYPE...
            a> ZMPOP 3 no z s MAX COUNT 9 | *2 $1 z *2 *2 $1 b $1 2 *2 $1 a $1 1
            a> ZMPOP 1 z MIN              | *-1
            journal                       | ...; SET s v; ZPOPMAX z 2
            ",
        );
    }
}
