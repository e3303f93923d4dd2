//! Taking over entries that another consumer has left pending.

use resp_proto::parse_int;
use store_core::stream::{Pending, StreamEntry, StreamId};

use super::ids::{self, Ids};
use super::visit::{Visit, position};
use super::{FAST_WRITE, group_of, no_key_or_group, reply_each, reply_entry, reply_id};
use crate::commands::collection::at_least;
use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] = &[XCLAIM, XAUTOCLAIM];

/// The next argument, as the integer that an error calls `what`.
fn number(args: &mut Args<'_>, what: &str) -> Result<i64, CmdError> {
    parse_int(args.bytes()?).ok_or_else(|| {
        format!("ERR Invalid {what} argument for {}", args.command_name().to_uppercase()).into()
    })
}

fn reply_claimed(out: &mut ReplyBuf, entry: StreamEntry<'_>, is_just_id: bool) {
    if is_just_id { reply_id(out, entry.id) } else { reply_entry(out, entry, 0) }
}

const XCLAIM: Spec = Spec::new("xclaim", xclaim)
    .arity(-6)
    .flags(FAST_WRITE)
    .key_at(1, KeyUse::UPDATE)
    .members(2, 1)
    .tips(tips::VARIES)
    .doc(
        "5.0.0",
        "key group consumer min-idle-time id... [IDLE ms:int] [TIME unix-time-milliseconds:time] \
         [RETRYCOUNT count:int] [FORCE] [JUSTID] [LASTID lastid]",
        "Gives pending entries to a consumer, if they have waited long enough.",
    );

fn xclaim(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (key, name, consumer, now) = (args.key()?, args.bytes()?, args.bytes()?, cx.now());
    let mut slot = cx.slot_to_read(key);
    let (group, log) = group_of(&mut slot, name)?.ok_or_else(|| no_key_or_group(key, name, ""))?;
    let min_idle_ms = number(&mut args, "min-idle-time")?;
    let ids: Ids = args.rest().iter().map_while(|word| ids::exact(word).ok()).collect();
    args.take(ids.len());
    let (mut is_forced, mut is_just_id) = (false, false);
    let (mut time, mut retry_count, mut last_id) = (now.0, -1, StreamId::MIN);
    while let [word, values @ ..] = args.rest() {
        let has_value = !values.is_empty();
        if args.flag("FORCE") {
            is_forced = true;
        } else if args.flag("JUSTID") {
            is_just_id = true;
        } else if has_value && args.flag("IDLE") {
            time = now.0.saturating_sub(number(&mut args, "IDLE option")?);
        } else if has_value && args.flag("TIME") {
            time = number(&mut args, "TIME option")?;
        } else if has_value && args.flag("RETRYCOUNT") {
            retry_count = number(&mut args, "RETRYCOUNT option")?;
        } else if has_value && args.flag("LASTID") {
            last_id = ids::exact(args.bytes()?)?;
        } else {
            return Err(CmdError::quoting("ERR Unrecognized XCLAIM option '", word, "'"));
        }
    }

    let mut visit = Visit::begin(group, consumer, now);
    // A client's clock may be ahead of ours, so an impossible time is no error.
    visit.time = if (0..now.0).contains(&time) { Millis(time) } else { now };
    group.last_delivered_id = group.last_delivered_id.max(last_id);
    let claimed = ids.into_iter().filter_map(|id| {
        let Some(entry) = log.get(id) else {
            visit.drop_pending(group, id);
            return None;
        };
        let deliveries = match group.pending(id) {
            Some(pending) => pending.has_idled(min_idle_ms, now).then_some(pending.deliveries)?,
            None => is_forced.then_some(1)?,
        };
        let counted = deliveries.saturating_add((!is_just_id).into());
        visit.deliver(group, id, if retry_count < 0 { counted } else { retry_count });
        Some(entry)
    });
    reply_each(out, claimed, |out, entry| reply_claimed(out, entry, is_just_id));
    visit.note_activity(group, now);
    let position = position(group);
    visit.end(cx, key, name, position);
    Ok(())
}

const XAUTOCLAIM: Spec = Spec::new("xautoclaim", xautoclaim)
    .arity(-6)
    .flags(FAST_WRITE)
    .key_at(1, KeyUse::REMOVE)
    .members(2, 1)
    .tips(tips::VARIES)
    .doc(
        "6.2.0",
        "key group consumer min-idle-time start [COUNT count:int] [JUSTID]",
        "Gives a consumer the next pending entries that have waited long enough.",
    );

fn xautoclaim(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    const BAD_COUNT: CmdError = CmdError::new("ERR COUNT must be > 0");
    const MAX_COUNT: usize = i64::MAX as usize / 16;
    /// How many pending entries it looks at, for each that it may claim.
    const EFFORT: usize = 10;

    let (key, name, consumer, now) = (args.key()?, args.bytes()?, args.bytes()?, cx.now());
    let mut slot = cx.slot_to_read(key);
    let min_idle_ms = number(&mut args, "min-idle-time")?;
    let first = ids::range_start(args.bytes()?)?;
    let (mut count, mut is_just_id) = (100, false);
    while !args.is_empty() {
        if args.flag("JUSTID") {
            is_just_id = true;
        } else if args.flag("COUNT") {
            count = at_least(&mut args, 1, BAD_COUNT)?;
            if count > MAX_COUNT {
                return Err(BAD_COUNT);
            }
        } else {
            return Err(CmdError::SYNTAX);
        }
    }
    let (group, log) = group_of(&mut slot, name)?.ok_or_else(|| no_key_or_group(key, name, ""))?;

    let mut candidates = group.pending_from(first);
    let found = candidates.by_ref().take(count * EFFORT).map(|it| (it, log.get(it.id)));
    let found = found.filter(|(it, entry)| entry.is_none() || it.has_idled(min_idle_ms, now));
    let found: Vec<_> = found.take(count).collect();
    out.array(3);
    reply_id(out, candidates.next().map_or(StreamId::MIN, |next| next.id));
    drop(candidates);

    let mut visit = Visit::begin(group, consumer, now);
    out.array(found.iter().filter(|(_, entry)| entry.is_some()).count());
    for (Pending { id, deliveries, .. }, entry) in found {
        if let Some(entry) = entry {
            visit.deliver(group, id, deliveries.saturating_add((!is_just_id).into()));
            reply_claimed(out, entry, is_just_id);
        } else {
            visit.drop_pending(group, id);
        }
    }
    reply_each(out, visit.dropped().iter().copied(), reply_id);
    visit.note_activity(group, now);
    let position = position(group);
    visit.end(cx, key, name, position);
    Ok(())
}
