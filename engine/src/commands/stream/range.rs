//! Reading a stream by ranges of ids.

use super::{ids, reply_entries, stream_of};
use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] = &[XLEN, XRANGE, XREVRANGE];

const XLEN: Spec = Spec::new("xlen", xlen)
    .arity(2)
    .flags(&[Flag::ReadOnly, Flag::Fast])
    .key_at(1, KeyUse::INSPECT)
    .doc("5.0.0", "key", "Counts the entries of a stream.");

fn xlen(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    out.count(stream_of(cx.read(args.key()?))?.map_or(0, |stream| stream.log.len()));
    Ok(())
}

const fn ranged(spec: Spec) -> Spec {
    spec.arity(-4).flags(&[Flag::ReadOnly]).key_at(1, KeyUse::READ)
}

const XRANGE: Spec = ranged(Spec::new("xrange", range::<false>)).doc(
    "5.0.0",
    "key start end [COUNT count:int]",
    "Gives the entries of a stream between two ids.",
);

const XREVRANGE: Spec = ranged(Spec::new("xrevrange", range::<true>)).doc(
    "5.0.0",
    "key end start [COUNT count:int]",
    "Gives the entries of a stream between two ids, newest first.",
);

fn range<const IS_REVERSED: bool>(
    cx: &mut Cx<'_>,
    mut args: Args<'_>,
    out: &mut ReplyBuf,
) -> Result<(), CmdError> {
    let (key, from, to) = (args.key()?, args.bytes()?, args.bytes()?);
    let (start, end) = if IS_REVERSED { (to, from) } else { (from, to) };
    let (first, last) = (ids::range_start(start)?, ids::range_end(end)?);
    let mut count = usize::MAX;
    while args.flag("COUNT") {
        count = args.int()?.try_into().unwrap_or(0);
    }
    args.end()?;
    match stream_of(cx.read(key))?.map(|stream| &stream.log) {
        None => out.array(0),
        Some(_) if count == 0 => out.null_array(),
        Some(log) if IS_REVERSED => {
            let entries = log.entries_back_from(last).take_while(|entry| entry.id >= first);
            reply_entries(out, entries.take(count));
        }
        Some(log) => {
            let entries = log.entries_from(first).take_while(|entry| entry.id <= last);
            reply_entries(out, entries.take(count));
        }
    }
    Ok(())
}
