//! Removing members by name and by range.

use super::bounds::{Bounds, By};
use super::{NO_MEMBER, remove_with};
use crate::commands::prelude::*;
use crate::table::Handler;

pub const COMMANDS: &[Spec] = &[ZREM, ZREMRANGEBYRANK, ZREMRANGEBYSCORE, ZREMRANGEBYLEX];

const fn removing(name: &'static str, handler: Handler) -> Spec {
    Spec::new(name, handler)
        .arity(4)
        .flags(&[Flag::Write])
        .key_at(1, KeyUse::REMOVE)
        .members(NO_MEMBER, 1)
}

const ZREM: Spec = removing("zrem", zrem).arity(-3).flags(&[Flag::Fast]).members(2, 1).doc(
    "1.2.0",
    "key member...",
    "Removes members from a sorted set.",
);

fn zrem(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (key, members) = (args.key()?, args.rest());
    out.count(remove_with(cx, key, Event::ZRem, |set| {
        members.iter().filter(|&&member| set.remove(member.into())).count()
    })?);
    Ok(())
}

const ZREMRANGEBYRANK: Spec =
    removing("zremrangebyrank", |cx, args, out| remove_range(cx, args, By::Rank, out)).doc(
        "2.0.0",
        "key start:int stop:int",
        "Removes the members in a range of ranks.",
    );

const ZREMRANGEBYSCORE: Spec =
    removing("zremrangebyscore", |cx, args, out| remove_range(cx, args, By::Score, out)).doc(
        "1.2.0",
        "key min:float max:float",
        "Removes the members in a range of scores.",
    );

const ZREMRANGEBYLEX: Spec =
    removing("zremrangebylex", |cx, args, out| remove_range(cx, args, By::Lex, out)).doc(
        "2.8.9",
        "key min max",
        "Removes the members between two strings, where all scores are equal.",
    );

fn remove_range(
    cx: &mut Cx<'_>,
    mut args: Args<'_>,
    by: By,
    out: &mut ReplyBuf,
) -> Result<(), CmdError> {
    let (key, bounds) = (args.key()?, Bounds::read(&mut args, by)?);
    let event = match by {
        By::Rank => Event::ZRemRangeByRank,
        By::Score => Event::ZRemRangeByScore,
        By::Lex => Event::ZRemRangeByLex,
    };
    out.count(remove_with(cx, key, event, |set| set.remove_ranks(bounds.ranks(set.view())))?);
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::transcript::check;

    #[test]
    fn the_key_goes_with_its_last_member() {
        check(
            r"
            a> ZADD z 1 a 2 b 3 c 4 d 5 e | :5
            a> ZREM z x                   | :0
            a> ZREMRANGEBYRANK z -1 -1    | :1
            a> ZREMRANGEBYSCORE z (1 2    | :1
            a> ZREMRANGEBYLEX z (a [c     | :1
            a> ZREM z a a d x             | :2
            a> EXISTS z                   | :0
            a> ZREMRANGEBYRANK z 0 -1     | :0
            journal | ... e; ZREMRANGEBYRANK z -1 -1; ...; ZREM z a a d x
            ",
        );
    }
}
