//! Intersections, unions and differences.

use smallvec::SmallVec;
use store_core::{Combination, Entry, Set};

use super::{limits, set};
use crate::commands::collection::{count_limit, key_count, reply_element};
use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] =
    &[SINTER, SUNION, SDIFF, SINTERSTORE, SUNIONSTORE, SDIFFSTORE, SINTERCARD];

const TOO_FEW_KEYS: CmdError =
    CmdError::new("ERR Number of keys can't be greater than number of args");

#[derive(Clone, Copy)]
enum Operation {
    Intersection,
    Union,
    Difference,
}

const fn showing(spec: Spec, summary: &'static str) -> Spec {
    spec.arity(-2)
        .flags(&[Flag::ReadOnly])
        .keys(KeySpec::range(1, -1, KeyUse::READ))
        .tips(tips::ANY_ORDER)
        .doc("1.0.0", "key...", summary)
}

const SINTER: Spec = showing(
    Spec::new("sinter", |cx, args, out| show(cx, args, out, Operation::Intersection)),
    "Gives the members that are in all of some sets.",
);

const SUNION: Spec = showing(
    Spec::new("sunion", |cx, args, out| show(cx, args, out, Operation::Union)),
    "Gives the members that are in any of some sets.",
);

const SDIFF: Spec = showing(
    Spec::new("sdiff", |cx, args, out| show(cx, args, out, Operation::Difference)),
    "Gives the members of a set that are in none of some others.",
);

fn show(
    cx: &mut Cx<'_>,
    args: Args<'_>,
    out: &mut ReplyBuf,
    operation: Operation,
) -> Result<(), CmdError> {
    let outcome = combine(cx, args, operation)?;
    out.set(outcome.members().len());
    outcome.members().iter().for_each(|&member| reply_element(out, member));
    Ok(())
}

const fn storing(spec: Spec, summary: &'static str) -> Spec {
    spec.arity(-3)
        .flags(&[Flag::Write, Flag::DenyOom])
        .key_at(1, KeyUse::OVERWRITE)
        .keys(KeySpec::range(2, -1, KeyUse::READ))
        .doc("1.0.0", "destination:key key...", summary)
}

const SINTERSTORE: Spec = storing(
    Spec::new("sinterstore", |cx, args, out| store(cx, args, out, Operation::Intersection)),
    "Stores what SINTER would give.",
);

const SUNIONSTORE: Spec = storing(
    Spec::new("sunionstore", |cx, args, out| store(cx, args, out, Operation::Union)),
    "Stores what SUNION would give.",
);

const SDIFFSTORE: Spec = storing(
    Spec::new("sdiffstore", |cx, args, out| store(cx, args, out, Operation::Difference)),
    "Stores what SDIFF would give.",
);

fn store(
    cx: &mut Cx<'_>,
    mut args: Args<'_>,
    out: &mut ReplyBuf,
    operation: Operation,
) -> Result<(), CmdError> {
    let destination = args.key()?;
    let outcome = combine(cx, args, operation)?;
    out.count(outcome.members().len());
    if let Some(set) = outcome.into_set() {
        cx.slot(destination).store_set(set, None);
        let event = match operation {
            Operation::Intersection => Event::SInterStore,
            Operation::Union => Event::SUnionStore,
            Operation::Difference => Event::SDiffStore,
        };
        cx.changed(destination, event);
    } else if cx.slot(destination).delete() {
        cx.changed(destination, Event::Del);
    }
    Ok(())
}

const SINTERCARD: Spec = Spec::new("sintercard", sintercard)
    .arity(-3)
    .flags(&[Flag::ReadOnly])
    .keys(KeySpec::counted(1, KeyUse::READ))
    .doc(
        "7.0.0",
        "numkeys:int key... [LIMIT limit:int]",
        "Counts the members that are in all of some sets.",
    );

fn sintercard(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let count = key_count(&mut args)?;
    let keys = args.clone().keys().take(count);
    for _ in 0..count {
        args.bytes().or(Err(TOO_FEW_KEYS))?;
    }
    let limit = count_limit(args)?;
    out.count(Combination::intersection_len(&mut sets(cx, keys)?, limit));
    Ok(())
}

fn combine<'s>(
    cx: &'s mut Cx<'_>,
    keys: Args<'_>,
    operation: Operation,
) -> Result<Combination<'s>, CmdError> {
    let limits = limits(cx);
    let mut sets = sets(cx, keys.keys())?;
    Ok(match operation {
        Operation::Intersection => Combination::intersection(&mut sets, limits),
        Operation::Union => Combination::union(&sets, limits),
        Operation::Difference => Combination::difference(sets[0], &sets[1..], limits),
    })
}

/// Looks several sets up to read them together.
fn sets<'s, 'k>(
    cx: &'s mut Cx<'_>,
    keys: impl Iterator<Item = Key<'k>> + Clone,
) -> Result<SmallVec<[Set<'s>; 4]>, CmdError> {
    for key in keys.clone() {
        set(cx, key)?;
    }
    let cx = &*cx;
    Ok(keys
        .map(|key| cx.peek(key).map_or(Ok(Set::default()), Entry::set))
        .collect::<Result<_, _>>()?)
}
