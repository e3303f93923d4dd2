//! Removing entries by id.

use store_core::stream::{Deletion, References, Stream, StreamId};

use super::trim::take_references;
use super::{FAST_WRITE, ids};
use crate::commands::collection::at_least;
use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] = &[XDEL, XDELEX, XACKDEL];

/// What `XDELEX` and `XACKDEL` say of each id.
const NOT_FOUND: i64 = -1;
const DELETED: i64 = 1;
const STILL_REFERENCED: i64 = 2;

const XDEL: Spec = Spec::new("xdel", xdel)
    .arity(-3)
    .flags(FAST_WRITE)
    .key_at(1, KeyUse::REMOVE)
    .doc("5.0.0", "key id...", "Removes entries from a stream.");

fn xdel(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let key = args.key()?;
    let deleted = match cx.slot(key).stream_mut()? {
        Some(stream) => {
            ids::all_exact(args.rest())?.into_iter().filter(|&id| stream.log.delete(id)).count()
        }
        None => 0,
    };
    if deleted > 0 {
        cx.changed_elements(key, Event::XDel, deleted);
    }
    out.count(deleted);
    Ok(())
}

const XDELEX: Spec =
    Spec::new("xdelex", xdelex).arity(-5).flags(FAST_WRITE).key_at(1, KeyUse::REMOVE).doc(
        "8.2.0",
        "key [KEEPREF | DELREF | ACKED] IDS (numids:int id...)",
        "Removes entries from a stream, with a say in what that means for its groups.",
    );

fn xdelex(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let key = args.key()?;
    let event =
        delete_each(cx.slot(key).stream_mut()?, args, out, |stream, id, references| match stream
            .delete(id, references)
        {
            Deletion::Done => (DELETED, Some(Event::XDel)),
            Deletion::Missing => (NOT_FOUND, None),
            Deletion::OnlyReferences => (NOT_FOUND, Some(Event::XBookkeeping)),
            Deletion::Referenced => (STILL_REFERENCED, None),
        })?;
    event.into_iter().for_each(|event| cx.changed(key, event));
    Ok(())
}

const XACKDEL: Spec = Spec::new("xackdel", xackdel)
    .arity(-6)
    .flags(FAST_WRITE)
    .key_at(1, KeyUse(&["RW", "update", "delete"]))
    .doc(
        "8.2.0",
        "key group [KEEPREF | DELREF | ACKED] IDS (numids:int id...)",
        "Acknowledges pending entries, and removes them from the stream.",
    );

fn xackdel(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (key, name) = (args.key()?, args.bytes()?);
    let mut slot = cx.slot_to_read(key);
    let stream = slot.stream_mut()?.filter(|stream| stream.groups.get(name).is_some());
    let event = delete_each(stream, args, out, |stream, id, references| {
        if !stream.groups.get_mut(name).is_some_and(|group| group.acknowledge(id)) {
            return (NOT_FOUND, None);
        }
        match stream.delete(id, references) {
            Deletion::Done => (DELETED, Some(Event::XDel)),
            Deletion::Missing | Deletion::OnlyReferences => (DELETED, Some(Event::XBookkeeping)),
            Deletion::Referenced => (STILL_REFERENCED, Some(Event::XBookkeeping)),
        }
    })?;
    event.into_iter().for_each(|event| cx.changed(key, event));
    Ok(())
}

/// Reads the options, and replies with the code that `delete` gives for each id. Gives the event
/// that sums up what changed.
fn delete_each(
    stream: Option<&mut Stream>,
    mut args: Args<'_>,
    out: &mut ReplyBuf,
    mut delete: impl FnMut(&mut Stream, StreamId, References) -> (i64, Option<Event>),
) -> Result<Option<Event>, CmdError> {
    const BAD_COUNT: CmdError = CmdError::new("ERR Number of IDs must be a positive integer");
    const TOO_FEW: CmdError =
        CmdError::new("ERR The `numids` parameter must match the number of arguments");

    let (mut references, mut words) = (None, None);
    while !args.is_empty() {
        if args.len() >= 2 && args.flag("IDS") {
            let count = at_least(&mut args, 1, BAD_COUNT)?;
            words = Some(args.take(count).ok_or(TOO_FEW)?);
        } else if !take_references(&mut args, &mut references) {
            return Err(CmdError::SYNTAX);
        }
    }
    let words = words.ok_or(CmdError::new("ERR IDS option is required"))?;
    out.array(words.len());
    let Some(stream) = stream else {
        words.iter().for_each(|_| out.int(NOT_FOUND));
        return Ok(None);
    };
    let mut summary = None;
    for id in ids::all_exact(words)? {
        let (code, event) = delete(stream, id, references.unwrap_or_default());
        if summary != Some(Event::XDel) {
            summary = event.or(summary);
        }
        out.int(code);
    }
    Ok(summary)
}
