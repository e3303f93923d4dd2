//! Members in no promised order: at random, or by a scan.

use super::{Listing, read};
use crate::commands::collection::{Draw, reply_element_or_null};
use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] = &[ZRANDMEMBER];

const fn sampling(spec: Spec) -> Spec {
    spec.flags(&[Flag::ReadOnly]).key_at(1, KeyUse::READ).tips(&["nondeterministic_output"])
}

const ZRANDMEMBER: Spec = sampling(Spec::new("zrandmember", zrandmember)).arity(-2).doc(
    "6.2.0",
    "key [count:int [WITHSCORES]]",
    "Picks members of a sorted set at random.",
);

fn zrandmember(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let key = args.key()?;
    let draw = (!args.is_empty()).then(|| Draw::parse_with(&mut args, "WITHSCORES")).transpose()?;
    let set = read(cx, key)?;
    let random = || {
        let rank = fastrand::usize(..set.len());
        set.range(rank..rank + 1).next().expect("the rank is in the set")
    };
    let Some((draw, has_scores)) = draw else {
        reply_element_or_null(out, (!set.is_empty()).then(|| random().0));
        return Ok(());
    };
    let (listing, count) = (Listing::new(has_scores, out), draw.count(set.len())?);
    if matches!(draw, Draw::Distinct(_)) && count == set.len() {
        // Redis gives a whole set from its highest score down.
        listing.reply(out, set, 0..count, true);
    } else {
        listing.open(out, count);
        draw.reply(out, set.len(), set.iter(), random, |out, it, score| {
            listing.add(out, it, score)
        });
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::transcript::check;

    #[test]
    fn only_a_negative_count_repeats_members() {
        check(
            r"
            a> ZRANDMEMBER z                | $-1
            a> ZRANDMEMBER z -3             | *0
            a> ZADD z 1 a                   | :1
            a> ZRANDMEMBER z                | $1 a
            a> ZRANDMEMBER z -2 WITHSCORES  | *4 $1 a $1 1 $1 a $1 1
            a> ZRANDMEMBER z -1000000000000 | -ERR value is out of range
            a> ZADD z 2 b                   | :1
            a> ZRANDMEMBER z 3              | *2 $1 b $1 a
            ",
        );
    }
}
