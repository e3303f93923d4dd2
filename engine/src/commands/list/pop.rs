//! Taking from either end of a list, and moving from one list to another.

use smallvec::SmallVec;
use store_core::{End, ListMut};

use super::list_mut;
use super::push::push_event;
use crate::client::Need;
use crate::commands::collection::{MultiPop, pop_count, reply_element, shrank};
use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] = &[LPOP, RPOP, LMPOP, LMOVE, RPOPLPUSH];

pub(super) const ENDS: &[(&str, End)] = &[("LEFT", End::Head), ("RIGHT", End::Tail)];

const fn popping(spec: Spec, summary: &'static str) -> Spec {
    spec.arity(-2).flags(&[Flag::Write, Flag::Fast]).key_at(1, KeyUse::TAKE).doc(
        "1.0.0",
        "key [count:int]",
        summary,
    )
}

const LPOP: Spec = popping(
    Spec::new("lpop", |cx, args, out| pop(cx, args, out, End::Head)),
    "Takes elements from the head of a list.",
);

const RPOP: Spec = popping(
    Spec::new("rpop", |cx, args, out| pop(cx, args, out, End::Tail)),
    "Takes elements from the tail of a list.",
);

fn pop(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf, end: End) -> Result<(), CmdError> {
    if args.len() > 2 {
        return Err(args.wrong_arity());
    }
    let (key, count) = (args.key()?, pop_count(&mut args)?);
    let mut list = list_mut(cx, key)?;
    let len = list.view().len();
    let taken = match count {
        None => usize::from(list.pop(end, |element| reply_element(out, element))),
        Some(count) if len > 0 => take(&mut list, end, count, out),
        Some(_) => 0,
    };
    match count {
        None if len == 0 => out.null(),
        Some(_) if len == 0 => out.null_array(),
        Some(0) => {}
        _ => shrank(cx, key, pop_event(end), taken, taken == len),
    }
    Ok(())
}

const LMPOP: Spec = Spec::new("lmpop", lmpop)
    .arity(-4)
    .flags(&[Flag::Write])
    .keys(KeySpec::counted(1, KeyUse::TAKE))
    .doc(
        "7.0.0",
        "numkeys:int key... (LEFT | RIGHT) [COUNT count:int]",
        "Takes elements from the first of several lists that has any.",
    );

fn lmpop(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    pop_from_any(cx, &MultiPop::parse(args, ENDS)?, out)
}

/// Replies with the first key that exists, and with the elements taken from it.
pub(super) fn pop_from_any(
    cx: &mut Cx<'_>,
    request: &MultiPop<'_, End>,
    out: &mut ReplyBuf,
) -> Result<(), CmdError> {
    let Some(key) = request.source(cx, Need::List, out)? else { return Ok(()) };
    let mut list = list_mut(cx, key)?;
    let len = list.view().len();
    out.array(2);
    out.bulk(key.name());
    let taken = take(&mut list, request.end, request.count, out);
    shrank(cx, key, pop_event(request.end), taken, taken == len);
    cx.effect(effect![pop_name(request.end), key, taken as i64]);
    Ok(())
}

/// Moves up to `count` elements into an array, and says how many.
fn take(list: &mut ListMut<'_>, end: End, count: usize, out: &mut ReplyBuf) -> usize {
    let view = list.view();
    let count = count.min(view.len());
    out.array(count);
    match end {
        End::Head => view.iter().take(count).for_each(|element| reply_element(out, element)),
        End::Tail => view.iter_back().take(count).for_each(|element| reply_element(out, element)),
    }
    list.cut(end, count);
    count
}

pub(super) const fn moving(spec: Spec) -> Spec {
    spec.flags(&[Flag::Write, Flag::DenyOom, Flag::Brief])
        .key_at(1, KeyUse::TAKE)
        .key_at(2, KeyUse::INSERT)
}

const LMOVE: Spec = moving(Spec::new("lmove", lmove)).arity(5).doc(
    "6.2.0",
    "source:key destination:key (LEFT | RIGHT) (LEFT | RIGHT)",
    "Moves an element from an end of one list to an end of another.",
);

fn lmove(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (source, destination) = (args.key()?, args.key()?);
    let mut end = || args.one_of(ENDS).ok_or(CmdError::SYNTAX);
    move_element(cx, (source, end()?), (destination, end()?), out)
}

const RPOPLPUSH: Spec = moving(Spec::new("rpoplpush", rpoplpush)).arity(3).doc(
    "1.2.0",
    "source:key destination:key",
    "Moves an element from the tail of one list to the head of another.",
);

fn rpoplpush(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    move_element(cx, (args.key()?, End::Tail), (args.key()?, End::Head), out)
}

/// Replies with the element that moved, or with null if `source` is missing.
pub(super) fn move_element(
    cx: &mut Cx<'_>,
    (source, from): (Key<'_>, End),
    (destination, to): (Key<'_>, End),
    out: &mut ReplyBuf,
) -> Result<(), CmdError> {
    let destination_type = cx.slot(destination).list().map(drop);
    let mut list = list_mut(cx, source)?;
    let len = list.view().len();
    if len == 0 {
        out.null();
        return Ok(());
    }
    destination_type?;
    let mut text = SmallVec::<[u8; 256]>::new();
    let mut copy = |element: store_core::Element<'_>| {
        element.with_text(|bytes| text.extend_from_slice(bytes));
    };
    let is_rotation = source == destination;
    if is_rotation && len == 1 {
        // Popping would delete the key, and its deadline with it.
        list.view().iter().for_each(copy);
    } else {
        list.pop(from, &mut copy);
        list_mut(cx, destination).expect("its type was checked").push(to, &[&text]);
    }
    cx.changed(destination, push_event(to));
    // As in Redis, the move counts as one change.
    shrank(cx, source, pop_event(from), 0, len == 1 && !is_rotation);
    out.bulk(text);
    Ok(())
}

pub(super) fn pop_name(end: End) -> &'static str {
    if end == End::Head { "LPOP" } else { "RPOP" }
}

pub(super) fn pop_event(end: End) -> Event {
    if end == End::Head { Event::LPop } else { Event::RPop }
}
