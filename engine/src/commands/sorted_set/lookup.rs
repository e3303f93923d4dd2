//! Counts, scores and ranks.

use super::bounds::{Bounds, By};
use super::read;
use crate::commands::prelude::*;
use crate::number::reply_double;

pub const COMMANDS: &[Spec] = &[ZCARD, ZCOUNT, ZLEXCOUNT, ZSCORE, ZMSCORE, ZRANK, ZREVRANK];

const fn lookup(spec: Spec, arity: i32) -> Spec {
    spec.arity(arity).flags(&[Flag::ReadOnly, Flag::Fast]).key_at(1, KeyUse::READ)
}

const ZCARD: Spec = Spec::new("zcard", zcard)
    .arity(2)
    .flags(&[Flag::ReadOnly, Flag::Fast])
    .key_at(1, KeyUse::INSPECT)
    .doc("1.2.0", "key", "Counts the members of a sorted set.");

fn zcard(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    out.count(read(cx, args.key()?)?.len());
    Ok(())
}

const ZCOUNT: Spec = lookup(
    Spec::new("zcount", |cx, args, out| count(cx, args, By::Score, out)),
    4,
)
.doc("2.0.0", "key min:float max:float", "Counts the members in a range of scores.");

const ZLEXCOUNT: Spec = lookup(
    Spec::new("zlexcount", |cx, args, out| count(cx, args, By::Lex, out)),
    4,
)
.doc("2.8.9", "key min max", "Counts the members between two strings, where all scores are equal.");

fn count(cx: &mut Cx<'_>, mut args: Args<'_>, by: By, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (key, bounds) = (args.key()?, Bounds::read(&mut args, by)?);
    out.count(bounds.ranks(read(cx, key)?).len());
    Ok(())
}

const ZSCORE: Spec = lookup(Spec::new("zscore", scores), 3).members(2, 1).doc(
    "1.2.0",
    "key member",
    "Gives a member's score.",
);

const ZMSCORE: Spec = lookup(Spec::new("zmscore", zmscore), -3).members(2, 1).doc(
    "6.2.0",
    "key member...",
    "Gives the scores of several members.",
);

fn zmscore(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    out.array(args.len() - 1);
    scores(cx, args, out)
}

fn scores(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let set = read(cx, args.key()?)?;
    for &member in args.rest() {
        match set.score(member.into()) {
            Some(score) => reply_double(out, score),
            None => out.null(),
        }
    }
    Ok(())
}

const ZRANK: Spec = lookup(Spec::new("zrank", |cx, args, out| rank(cx, args, false, out)), -3)
    .members(2, 2)
    .doc("2.0.0", "key member [WITHSCORE]", "Gives a member's place, from the lowest score.");

const ZREVRANK: Spec = lookup(Spec::new("zrevrank", |cx, args, out| rank(cx, args, true, out)), -3)
    .members(2, 2)
    .doc("2.0.0", "key member [WITHSCORE]", "Gives a member's place, from the highest score.");

fn rank(
    cx: &mut Cx<'_>,
    mut args: Args<'_>,
    is_reversed: bool,
    out: &mut ReplyBuf,
) -> Result<(), CmdError> {
    let (key, member) = (args.key()?, args.bytes()?);
    if args.len() > 1 {
        return Err(args.wrong_arity());
    }
    let has_score = args.flag("WITHSCORE");
    args.end()?;
    let set = read(cx, key)?;
    let place = |rank| if is_reversed { set.len() - 1 - rank } else { rank };
    match set.rank(member.into()) {
        Some((rank, score)) if has_score => {
            out.array(2);
            out.count(place(rank));
            reply_double(out, score);
        }
        Some((rank, _)) => out.count(place(rank)),
        None if has_score => out.null_array(),
        None => out.null(),
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::transcript::check;

    #[test]
    fn equal_scores_rank_by_text_even_for_integers() {
        check(
            r"
            a> ZADD z 1 9 1 10 1 a 0.5 b | :4
            a> ZRANK z 9               | :2
            a> ZREVRANK z b WITHSCORE  | *2 :3 $3 0.5
            a> ZRANK z c WITHSCORE     | *-1
            a> ZRANK z c               | $-1
            a> ZRANK z a WITHSCORE x   | -ERR wrong number of arguments for 'zrank' command
            a> ZCOUNT z (0.5 +inf      | :3
            a> ZCOUNT z 2 1            | :0
            a> ZCOUNT z 0 nan          | -ERR min or max is not a float
            a> SET s v                 | +OK
            a> ZMSCORE s a             | -WRONGTYPE...
            a> HELLO 3                 | %...
            a> ZMSCORE z b c           | *2 ,0.5 _
            ",
        );
    }
}
