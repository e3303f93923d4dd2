//! The commands for unions, intersections and differences: their arguments and replies.

use store_core::{NewSortedSet, Scored};

use super::combine::{Aggregate, Input, Operation, intersection};
use super::{Listing, limits, store};
use crate::commands::collection::count_limit;
use crate::commands::prelude::*;
use crate::number::parse_double;
use crate::table::Handler;

pub const COMMANDS: &[Spec] =
    &[ZUNION, ZINTER, ZDIFF, ZUNIONSTORE, ZINTERSTORE, ZDIFFSTORE, ZINTERCARD];

const BAD_WEIGHT: CmdError = CmdError::new("ERR weight value is not a float");

const AGGREGATES: &[(&str, Aggregate)] = &[
    ("SUM", Aggregate::Sum),
    ("MIN", Aggregate::Min),
    ("MAX", Aggregate::Max),
    ("COUNT", Aggregate::Count),
];

const fn reading(name: &'static str, handler: Handler) -> Spec {
    Spec::new(name, handler)
        .arity(-3)
        .flags(&[Flag::ReadOnly])
        .keys(KeySpec::counted(1, KeyUse::READ))
}

const fn storing(name: &'static str, handler: Handler) -> Spec {
    Spec::new(name, handler)
        .arity(-4)
        .flags(&[Flag::Write, Flag::DenyOom])
        .key_at(1, KeyUse::OVERWRITE)
        .keys(KeySpec::counted(2, KeyUse::READ))
}

const READING_SYNTAX: &str = "numkeys:int key... [WEIGHTS weight:float...] [AGGREGATE (SUM | MIN | MAX | COUNT)] [WITHSCORES]";
const STORING_SYNTAX: &str = "destination:key numkeys:int key... [WEIGHTS weight:float...] [AGGREGATE (SUM | MIN | MAX | COUNT)]";

const ZUNION: Spec = reading("zunion", |cx, args, out| list(cx, args, Operation::Union, out)).doc(
    "6.2.0",
    READING_SYNTAX,
    "Lists the members that are in any of the sets.",
);

const ZINTER: Spec =
    reading("zinter", |cx, args, out| list(cx, args, Operation::Intersection, out)).doc(
        "6.2.0",
        READING_SYNTAX,
        "Lists the members that are in all of the sets.",
    );

const ZDIFF: Spec = reading("zdiff", |cx, args, out| list(cx, args, Operation::Difference, out))
    .doc(
        "6.2.0",
        "numkeys:int key... [WITHSCORES]",
        "Lists the members that only the first set has.",
    );

fn list(
    cx: &mut Cx<'_>,
    args: Args<'_>,
    operation: Operation,
    out: &mut ReplyBuf,
) -> Result<(), CmdError> {
    let mut has_scores = false;
    let members = evaluate(cx, args, operation, |args| {
        let is_taken = args.flag("WITHSCORES");
        has_scores |= is_taken;
        is_taken
    })?;
    let listing = Listing::new(has_scores, out);
    listing.open(out, members.len());
    members.into_iter().for_each(|(member, score)| listing.add(out, member, score));
    Ok(())
}

const ZUNIONSTORE: Spec =
    storing("zunionstore", |cx, args, out| keep(cx, args, Operation::Union, out)).doc(
        "2.0.0",
        STORING_SYNTAX,
        "Stores the members that are in any of the sets.",
    );

const ZINTERSTORE: Spec =
    storing("zinterstore", |cx, args, out| keep(cx, args, Operation::Intersection, out)).doc(
        "2.0.0",
        STORING_SYNTAX,
        "Stores the members that are in all of the sets.",
    );

const ZDIFFSTORE: Spec =
    storing("zdiffstore", |cx, args, out| keep(cx, args, Operation::Difference, out)).doc(
        "6.2.0",
        "destination:key numkeys:int key...",
        "Stores the members that only the first set has.",
    );

fn keep(
    cx: &mut Cx<'_>,
    mut args: Args<'_>,
    operation: Operation,
    out: &mut ReplyBuf,
) -> Result<(), CmdError> {
    let (destination, limits) = (args.key()?, limits(cx));
    let result = NewSortedSet::new(&evaluate(cx, args, operation, |_| false)?, limits);
    let event = match operation {
        Operation::Union => Event::ZUnionStore,
        Operation::Intersection => Event::ZInterStore,
        Operation::Difference => Event::ZDiffStore,
    };
    store(cx, destination, result, event, out);
    Ok(())
}

const ZINTERCARD: Spec = reading("zintercard", zintercard).doc(
    "7.0.0",
    "numkeys:int key... [LIMIT limit:int]",
    "Counts the members that are in all of the sets.",
);

fn zintercard(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (mut inputs, limit) = (read_inputs(cx, &mut args)?, count_limit(args)?);
    out.count(intersection(&mut inputs, Aggregate::Sum).take(limit).count());
    Ok(())
}

/// Reads the keys and options, and gives the result in order. `own_option` takes an option that
/// only the calling command has, if one is next, and says whether it did.
fn evaluate<'s>(
    cx: &'s mut Cx<'_>,
    mut args: Args<'s>,
    operation: Operation,
    mut own_option: impl FnMut(&mut Args<'s>) -> bool,
) -> Result<Vec<Scored<'s>>, CmdError> {
    let (mut inputs, mut aggregate) = (read_inputs(cx, &mut args)?, Aggregate::Sum);
    let combines_scores = operation != Operation::Difference;
    while !args.is_empty() {
        if combines_scores && args.len() > inputs.len() && args.flag("WEIGHTS") {
            for input in &mut inputs {
                input.weight = parse_double(args.bytes()?).ok_or(BAD_WEIGHT)?;
            }
        } else if combines_scores && args.flag("AGGREGATE") {
            aggregate = args.one_of(AGGREGATES).ok_or(CmdError::SYNTAX)?;
        } else if !own_option(&mut args) {
            return Err(CmdError::SYNTAX);
        }
    }
    Ok(operation.apply(&mut inputs, aggregate))
}

/// Reads `numkeys key...`. A key of the wrong type outranks any fault in the options.
fn read_inputs<'s, 'a: 's>(
    cx: &'s mut Cx<'_>,
    args: &mut Args<'a>,
) -> Result<Vec<Input<'s>>, CmdError> {
    let Ok(count @ 1..) = usize::try_from(args.int()?) else {
        let name = args.command_name();
        return Err(format!("ERR at least 1 input key is needed for '{name}' command").into());
    };
    if count > args.len() {
        return Err(CmdError::SYNTAX);
    }
    let keys = args.clone().keys().take(count);
    for _ in 0..count {
        Input::new(cx.read(args.key()?))?;
    }
    keys.map(|key| Ok(Input::new(cx.peek(key))?)).collect()
}

#[cfg(test)]
mod tests {
    use crate::transcript::check;

    #[test]
    fn an_intersection_is_the_same_before_and_after_it_indexes_an_input() {
        let add = |key: &str, step: usize| {
            let members: String = (0..300).map(|n| format!(" {0} m{0}", n * step)).collect();
            format!("a> ZADD {key}{members} | :300")
        };
        let words = (0..600).step_by(6).flat_map(|n| [format!("m{n}"), (2 * n).to_string()]);
        let shared = words.map(|word| format!(" ${} {word}", word.len()));
        check(&format!(
            "{}\n{}\na> ZINTERCARD 2 a b | :100\na> ZINTER 2 a b WITHSCORES | *200{}",
            add("a", 2),
            add("b", 3),
            shared.collect::<String>()
        ));
    }

    #[test]
    fn scores_are_weighted_and_never_nan() {
        check(
            r"
            a> ZADD a 1 x 2 y inf z | :3
            a> ZADD b 5 x -inf z    | :2
            a> ZUNION 2 a b WITHSCORES                           | *6 $1 z $1 0 $1 y $1 2 $1 x $1 6
            a> ZUNION 2 a b WEIGHTS 2 3 AGGREGATE COUNT WITHSCORES | *6 $1 y $1 2 $1 x $1 5 $1 z $1 5
            a> ZINTER 2 b a WEIGHTS 1 0 WITHSCORES               | *4 $1 z $1 0 $1 x $1 5
            a> ZINTER 2 b a WEIGHTS 1 0 AGGREGATE MIN WITHSCORES | *4 $1 z $4 -inf $1 x $1 0
            a> ZDIFF 3 a none b WITHSCORES                       | *2 $1 y $1 2
            a> ZINTERCARD 2 a b LIMIT 1                          | :1
            a> ZINTERCARD 2 a none                               | :0
            ",
        );
    }

    #[test]
    fn members_of_plain_sets_score_one() {
        check(
            r"
            a> ZADD z 5 x 7 3              | :2
            a> SADD s 3 4                  | :2
            a> ZINTER 2 z s WITHSCORES     | *2 $1 3 $1 8
            a> ZDIFF 2 s z WITHSCORES      | *2 $1 4 $1 1
            a> ZUNIONSTORE s 1 s WEIGHTS 2 | :2
            a> ZSCORE s 4                  | $1 2
            ",
        );
    }

    #[test]
    fn sums_start_from_the_smallest_set() {
        check(
            r"
            a> ZADD a 0.1 x 0 p 0 q   | :3
            a> ZADD b 0.2 x 0 p       | :2
            a> ZADD c 0.3 x           | :1
            a> ZUNIONSTORE a 3 a b c  | :3
            a> ZSCORE a x             | $3 0.6
            ",
        );
    }

    #[test]
    fn errors_come_in_redis_order() {
        check(
            r"
            a> SET s v                 | +OK
            a> ZUNIONSTORE d 0 a       | -ERR at least 1 input key is needed for 'zunionstore' command
            a> ZUNION 2 s              | -ERR syntax error
            a> ZUNION 1 s junk         | -WRONGTYPE...
            a> ZINTER 1 a WEIGHTS nan  | -ERR weight value is not a float
            a> COMMAND GETKEYS ZUNIONSTORE d 2 a b | *3 $1 d $1 a $1 b
            a> ZDIFF 1 a WEIGHTS 1     | -ERR syntax error
            a> ZINTERCARD 1 a LIMIT -1 | -ERR LIMIT can't be negative
            ",
        );
    }
}
