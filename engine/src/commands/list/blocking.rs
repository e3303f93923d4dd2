//! Pops and moves that wait for a list to have something.

use store_core::End;

use super::list_mut;
use super::pop::{ENDS, move_element, moving, pop_event, pop_from_any, pop_name};
use crate::client::{Need, Terms};
use crate::commands::collection::{MultiPop, reply_element, shrank};
use crate::commands::prelude::*;
use crate::commands::timeout;

pub const COMMANDS: &[Spec] = &[BLPOP, BRPOP, BLMPOP, BLMOVE, BRPOPLPUSH];

const fn popping(spec: Spec, summary: &'static str) -> Spec {
    spec.arity(-3)
        .flags(&[Flag::Write, Flag::Blocking, Flag::Brief])
        .keys(KeySpec::range(1, -2, KeyUse::TAKE))
        .doc("2.0.0", "key... timeout:float", summary)
}

const BLPOP: Spec = popping(
    Spec::new("blpop", |cx, args, out| pop(cx, args, out, End::Head)),
    "Takes the head of the first list that has one, or waits for one.",
);

const BRPOP: Spec = popping(
    Spec::new("brpop", |cx, args, out| pop(cx, args, out, End::Tail)),
    "Takes the tail of the first list that has one, or waits for one.",
);

fn pop(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf, end: End) -> Result<(), CmdError> {
    let request = MultiPop::parse_single(args, end, cx.now())?;
    let Some(key) = request.source(cx, Need::List, out)? else { return Ok(()) };
    let mut list = list_mut(cx, key)?;
    let is_emptied = list.view().len() == 1;
    out.array(2);
    out.bulk(key.name());
    list.pop(end, |element| reply_element(out, element));
    shrank(cx, key, pop_event(end), 1, is_emptied);
    cx.effect(effect![pop_name(end), key]);
    Ok(())
}

const BLMPOP: Spec = Spec::new("blmpop", blmpop)
    .arity(-5)
    .flags(&[Flag::Write, Flag::Blocking])
    .keys(KeySpec::counted(2, KeyUse::TAKE))
    .doc(
        "7.0.0",
        "timeout:float numkeys:int key... (LEFT | RIGHT) [COUNT count:int]",
        "Takes elements from the first of several lists that has any, or waits for some.",
    );

fn blmpop(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let request = MultiPop::parse_blocking(args, ENDS, cx.now())?;
    pop_from_any(cx, &request, out)
}

const BLMOVE: Spec = moving(Spec::new("blmove", blmove)).arity(6).flags(&[Flag::Blocking]).doc(
    "6.2.0",
    "source:key destination:key (LEFT | RIGHT) (LEFT | RIGHT) timeout:float",
    "Moves an element from an end of one list to an end of another, or waits for one.",
);

fn blmove(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let mut ends = args.clone();
    ends.take(2);
    let mut end = || ends.one_of(ENDS).ok_or(CmdError::SYNTAX);
    move_or_wait(cx, args, "LMOVE", (end()?, end()?), out)
}

const BRPOPLPUSH: Spec =
    moving(Spec::new("brpoplpush", brpoplpush)).arity(4).flags(&[Flag::Blocking]).doc(
        "2.2.0",
        "source:key destination:key timeout:float",
        "Moves an element from the tail of one list to the head of another, or waits for one.",
    );

fn brpoplpush(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    move_or_wait(cx, args, "RPOPLPUSH", (End::Tail, End::Head), out)
}

/// `plain` is the command that takes the same arguments but for the timeout.
fn move_or_wait(
    cx: &mut Cx<'_>,
    args: Args<'_>,
    plain: &str,
    (from, to): (End, End),
    out: &mut ReplyBuf,
) -> Result<(), CmdError> {
    let (time, plain_args) = args.rest().split_last().expect("the arity asks for a timeout");
    let deadline = timeout::after_seconds(time, cx.now())?;
    let mut keys = args.clone();
    let (source, destination) = (keys.key()?, keys.key()?);
    if cx.slot(source).exists() {
        move_element(cx, (source, from), (destination, to), out)?;
        cx.effect(effect![plain].into_iter().chain(plain_args.iter().map(|&word| word.into())));
    } else if cx.cannot_block() {
        out.null();
    } else {
        cx.block(&args, Terms { is_mover: true, ..Terms::new(Need::List, 0..1, deadline) }, out);
    }
    Ok(())
}
