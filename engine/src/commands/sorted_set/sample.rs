//! Members in no promised order: at random, or by a scan.

use super::{Listing, read};
use crate::commands::collection::{
    Draw, ScanOptions, empty_scan, read_cursor, reply_element, reply_element_or_null, reply_scan,
};
use crate::commands::prelude::*;
use crate::number::{print_17_digits, print_double};

pub const COMMANDS: &[Spec] = &[ZRANDMEMBER, ZSCAN];

const fn sampling(spec: Spec) -> Spec {
    spec.flags(&[Flag::ReadOnly]).key_at(1, KeyUse::READ).tips(tips::VARIES)
}

const ZRANDMEMBER: Spec = sampling(Spec::new("zrandmember", zrandmember))
    .arity(-2)
    .flags(&[Flag::Brief])
    .doc("6.2.0", "key [count:int [WITHSCORES]]", "Picks members of a sorted set at random.");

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

const ZSCAN: Spec = sampling(Spec::new("zscan", zscan)).arity(-3).doc(
    "2.8.0",
    "key cursor:int [MATCH glob:pattern] [COUNT count:int]",
    "Walks the members of a sorted set, with their scores, a few at a time.",
);

fn zscan(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (key, cursor) = (args.key()?, read_cursor(&mut args)?);
    let set = read(cx, key)?;
    if set.is_empty() {
        empty_scan(out);
        return Ok(());
    }
    let options = ScanOptions::read(args, |_| Ok(false))?;
    // Here alone, Redis prints the scores of a large set in another way.
    let print = if set.is_packed() { print_double } else { print_17_digits };
    reply_scan(
        out,
        &options,
        2,
        |count, visit| set.scan(cursor, count, visit),
        |out, member, score| {
            reply_element(out, member);
            out.bulk(print(score));
        },
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::transcript::check;

    #[test]
    fn a_scan_prints_the_scores_of_a_large_set_with_17_digits() {
        check(
            r"
            a> ZSCAN z 0 junk       | *2 $1 0 *0
            a> ZADD z 1.1 a 2 b     | :2
            a> ZSCAN z 7 COUNT 1    | *2 $1 0 *4 $1 a $3 1.1 $1 b $1 2
            a> CONFIG SET zset-max-listpack-entries 2 | +OK
            a> ZADD z 3 c           | :1
            a> ZSCAN z 0 MATCH a    | *2 $1 0 *2 $1 a $18 1.1000000000000001
            ",
        );
    }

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
