//! Adding at either end of a list.

use store_core::End;

use super::list_mut;
use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] = &[LPUSH, RPUSH, LPUSHX, RPUSHX];

const fn pushing(spec: Spec, since: &'static str, summary: &'static str) -> Spec {
    spec.arity(-3).flags(&[Flag::Write, Flag::DenyOom, Flag::Fast]).key_at(1, KeyUse::INSERT).doc(
        since,
        "key element...",
        summary,
    )
}

const LPUSH: Spec = pushing(
    Spec::new("lpush", |cx, args, out| push(cx, args, out, End::Head, true)),
    "1.0.0",
    "Adds elements at the head of a list, one after another.",
);

const RPUSH: Spec = pushing(
    Spec::new("rpush", |cx, args, out| push(cx, args, out, End::Tail, true)),
    "1.0.0",
    "Adds elements at the tail of a list.",
);

const LPUSHX: Spec = pushing(
    Spec::new("lpushx", |cx, args, out| push(cx, args, out, End::Head, false)),
    "2.2.0",
    "Is LPUSH for a list that already exists.",
);

const RPUSHX: Spec = pushing(
    Spec::new("rpushx", |cx, args, out| push(cx, args, out, End::Tail, false)),
    "2.2.0",
    "Is RPUSH for a list that already exists.",
);

fn push(
    cx: &mut Cx<'_>,
    mut args: Args<'_>,
    out: &mut ReplyBuf,
    end: End,
    may_create: bool,
) -> Result<(), CmdError> {
    let key = args.key()?;
    let mut list = list_mut(cx, key)?;
    if may_create || !list.view().is_empty() {
        out.count(list.push(end, args.rest()));
        cx.changed_elements(key, push_event(end), args.rest().len());
    } else {
        out.int(0);
    }
    Ok(())
}

pub(super) fn push_event(end: End) -> Event {
    if end == End::Head { Event::LPush } else { Event::RPush }
}
