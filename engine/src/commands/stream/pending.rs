//! A group's pending entries: listing them, acknowledging them and handing them back.

use persist::rdb::Version;
use store_core::stream::{Consumer, Group, Pending};

use super::{FAST_WRITE, group_of, ids, no_key_or_group, reply_each, reply_id, stream_of};
use crate::commands::collection::at_least;
use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] = &[XACK, XNACK, XPENDING];

const XACK: Spec = Spec::new("xack", xack)
    .arity(-4)
    .flags(FAST_WRITE)
    .key_at(1, KeyUse::UPDATE)
    .members(2, 1)
    .doc("5.0.0", "key group id...", "Takes entries out of a group's pending list.");

fn xack(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (key, name) = (args.key()?, args.bytes()?);
    let count = match group_of(&mut cx.slot_to_read(key), name)? {
        Some((group, _)) => {
            ids::all_exact(args.rest())?.iter().filter(|&&id| group.acknowledge(id)).count()
        }
        None => 0,
    };
    reply_changed(cx, key, count, out);
    Ok(())
}

#[inline]
fn reply_changed(cx: &mut Cx<'_>, key: Key<'_>, count: usize, out: &mut ReplyBuf) {
    if count > 0 {
        cx.changed_elements(key, Event::XBookkeeping, count);
    }
    out.count(count);
}

const XNACK: Spec = Spec::new("xnack", xnack)
    .arity(-7)
    .flags(FAST_WRITE)
    .key_at(1, KeyUse::UPDATE)
    .members(2, 1)
    .doc(
        "8.8.0",
        "key group (SILENT | FAIL | FATAL) IDS (numids:int id...) [RETRYCOUNT count:int] [FORCE]",
        "Hands pending entries back, so that any consumer can claim them at once.",
    );

fn xnack(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    const BAD_MODE: CmdError = CmdError::new("ERR mode must be SILENT, FAIL, or FATAL");
    const BAD_COUNT: CmdError = CmdError::new("ERR numids must be a positive integer");
    const TOO_FEW: CmdError = CmdError::new("ERR number of IDs doesn't match numids");
    const NO_IDS: CmdError = CmdError::new("ERR syntax error, expected IDS keyword");
    const BAD_RETRIES: CmdError = CmdError::new("ERR Invalid RETRYCOUNT value, must be >= 0");
    /// What each mode adds to the count of deliveries.
    const MODES: &[(&str, i64)] = &[("SILENT", -1), ("FAIL", 0), ("FATAL", i64::MAX)];

    let (key, name) = (args.key()?, args.bytes()?);
    let mut slot = cx.slot(key);
    let (group, log) = group_of(&mut slot, name)?.ok_or_else(|| no_key_or_group(key, name, ""))?;
    let step = args.one_of(MODES).ok_or(BAD_MODE)?;
    let (mut words, mut retry_count, mut is_forced) = (None, None, false);
    while let [word, values @ ..] = args.rest() {
        if !values.is_empty() && args.flag("IDS") {
            let count = at_least(&mut args, 1, BAD_COUNT)?;
            i32::try_from(count).or(Err(BAD_COUNT))?;
            words = Some(args.take(count).ok_or(TOO_FEW)?);
        } else if !values.is_empty() && args.flag("RETRYCOUNT") {
            retry_count = Some(Some(args.int()?).filter(|&count| count >= 0).ok_or(BAD_RETRIES)?);
        } else if args.flag("FORCE") {
            is_forced = true;
        } else {
            return Err(CmdError::quoting("ERR Unrecognized XNACK option '", word, "'"));
        }
    }
    let mut count = 0;
    for id in ids::all_exact(words.ok_or(NO_IDS)?)? {
        let deliveries = match group.pending(id) {
            Some(pending) => pending.deliveries,
            None if is_forced && log.get(id).is_some() => 0,
            None => continue,
        };
        group.hand_back(id, retry_count.unwrap_or(deliveries.saturating_add(step).max(0)));
        count += 1;
    }
    if count > 0 {
        cx.engine.note_rdb_version(Version::NEWEST);
    }
    reply_changed(cx, key, count, out);
    Ok(())
}

const XPENDING: Spec = Spec::new("xpending", xpending)
    .arity(-3)
    .flags(&[Flag::ReadOnly])
    .key_at(1, KeyUse::READ)
    .members(2, 1)
    .tips(tips::VARIES)
    .doc(
        "5.0.0",
        "key group [[IDLE min-idle-time:int] start end count:int [consumer]]",
        "Sums up or lists the entries that a group has delivered and nobody has acknowledged.",
    );

fn xpending(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (key, name, now) = (args.key()?, args.bytes()?, cx.now());
    if !matches!(args.len(), 0 | 3..=6) {
        return Err(CmdError::SYNTAX);
    }
    let min_idle_ms = if args.flag("IDLE") { args.int()? } else { 0 };
    let listing = match args.rest() {
        [] => None,
        _ => {
            let (start, end) = (args.bytes()?, args.bytes()?);
            let count = usize::try_from(args.int()?).unwrap_or(0);
            Some((ids::range_start(start)?, ids::range_end(end)?, count))
        }
    };
    let group = stream_of(cx.read(key))?.and_then(|stream| stream.groups.get(name));
    let group = group.ok_or_else(|| no_key_or_group(key, name, ""))?;
    let Some((first, last, count)) = listing else {
        reply_summary(out, group);
        return Ok(());
    };
    let mut list = |pending: &mut dyn Iterator<Item = Pending>| {
        let pending = pending.take_while(|it| it.id <= last);
        let pending = pending.filter(|it| it.has_idled(min_idle_ms, now)).take(count);
        reply_each(out, pending, |out, it| {
            out.array(4);
            reply_id(out, it.id);
            out.bulk(owner_name(group, it));
            out.int(if it.owner.is_some() { (now.0 - it.delivered.0).max(0) } else { -1 });
            out.int(it.deliveries);
        });
    };
    match args.bytes().map(|name| group.consumers.find(name)) {
        Err(_) => list(&mut group.pending_from(first)),
        Ok(Some(owner)) => list(&mut group.pending_of(&group.consumers[owner], first)),
        Ok(None) => out.array(0),
    }
    Ok(())
}

/// Empty for an entry that was handed back.
pub fn owner_name(group: &Group, pending: Pending) -> &[u8] {
    pending.owner.map_or(b"", |owner| group.consumers[owner].name())
}

fn reply_summary(out: &mut ReplyBuf, group: &Group) {
    out.array(4);
    out.count(group.pending_count());
    let Some(ids) = group.pending_ids() else {
        out.null();
        out.null();
        return out.null_array();
    };
    reply_id(out, *ids.start());
    reply_id(out, *ids.end());
    let owners = group.consumers.iter().filter(|consumer| consumer.pending_count() > 0);
    reply_each(out, owners, |out, consumer: &Consumer| {
        out.array(2);
        out.bulk(consumer.name());
        out.bulk(itoa::Buffer::new().format(consumer.pending_count()));
    });
}
