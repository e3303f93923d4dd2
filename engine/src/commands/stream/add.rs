//! `XADD`, and `XSETID`, which moves the id that it goes on from.

use arrayvec::ArrayVec;
use persist::rdb::Version;
use store_core::stream::{Log, NodeLimits, StreamId};

use super::idempotence::{self, Message, MessageOption};
use super::ids::{self, NewId};
use super::trim::{self, TrimOptions};
use super::{FAST_ADD, reply_id};
use crate::EffectWord;
use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] = &[XADD, XSETID];

const ZERO_ID: CmdError = CmdError::new("ERR The ID specified in XADD must be greater than 0-0");
const LOW_ID: CmdError = CmdError::new(
    "ERR The ID specified in XADD is equal or smaller than the target stream top item",
);
const OUT_OF_IDS: CmdError =
    CmdError::new("ERR The stream has exhausted the last possible ID, unable to add more items");
const TOO_LARGE: CmdError = CmdError::new("ERR Elements are too large to be stored");
const CHOSEN_ID: CmdError =
    CmdError::new("ERR syntax error, IDMP/IDMPAUTO can be used only with auto-generated IDs");

const XADD: Spec = Spec::new("xadd", xadd)
    .arity(-5)
    .flags(FAST_ADD)
    .key_at(1, KeyUse::UPDATE)
    .tips(tips::VARIES)
    .doc(
        "5.0.0",
        "key [NOMKSTREAM] [KEEPREF | DELREF | ACKED] [IDMPAUTO pid | IDMP (pid iid)] \
         [(MAXLEN | MINID) [= | ~] threshold [LIMIT count:int]] (* | id) (field value)...",
        "Adds an entry to the end of a stream, and can trim its start.",
    );

fn xadd(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let key = args.key()?;
    let (mut trim, mut message, mut may_create) = (TrimOptions::default(), None, true);
    // Every option starts with a letter, and no id does.
    let is_word = |args: &Args<'_>| matches!(args.rest(), [[b'A'..=b'z', ..], ..]);
    while is_word(&args) {
        if trim.take(&mut args)? || MessageOption::take(&mut args, &mut message)? {
            continue;
        } else if !args.flag("NOMKSTREAM") {
            break;
        }
        may_create = false;
    }
    let new_id = args.bytes().ok().map(NewId::parse).transpose()?;
    let is_replay = cx.is_replay();
    if message.is_some() && !is_replay && new_id.is_some_and(|id| id != NewId::Auto) {
        return Err(CHOSEN_ID);
    }
    let trim = trim.finish(cx)?;
    let (Some(new_id), (fields @ [_, ..], [])) = (new_id, args.rest().as_chunks()) else {
        return Err(args.wrong_arity());
    };
    if new_id == NewId::Exact(StreamId::MIN) {
        return Err(ZERO_ID);
    } else if Log::text_bytes(fields) > Log::MAX_ENTRY_BYTES {
        return Err(TOO_LARGE);
    }
    let message = message.map(|option| option.identify(fields));
    if message.is_some() {
        // A repeat too leaves a count behind.
        cx.engine.note_rdb_version(Version::IDEMPOTENT_IDS);
    }

    let (now, settings) = (cx.now(), cx.settings());
    let node_limits = NodeLimits {
        entries: settings.stream_node_max_entries,
        bytes: settings.stream_node_max_bytes,
    };
    let token_limits = idempotence::default_limits(cx);
    let mut slot = cx.slot(key);
    if may_create {
        // Nothing below can fail on a new stream.
        slot.create_stream(token_limits);
    }
    let Some(stream) = slot.stream_mut()? else {
        out.null();
        return Ok(());
    };
    if let Some(Message { producer, token }) = &message
        && new_id == NewId::Auto
        // Redis journals a repeat too, and only then leaves its `*`. The token may be gone by now.
        && let Some(first_try) =
            stream.producers.find(producer, token, now).or(is_replay.then_some(StreamId::MIN))
    {
        stream.producers.count_repeat();
        reply_id(out, first_try);
        return Ok(());
    }
    let id = choose_id(&stream.log, new_id, now)?;
    stream.log.add(id, fields, node_limits);
    stream.producers.sweep(now);
    if let Some(Message { producer, token }) = &message {
        stream.producers.record(producer, token, id);
    }
    let trimmed = trim.map(|trim| (trim.references, stream.trim(trim), stream.log.len()));

    cx.changed(key, Event::XAdd);
    let trim = trimmed.and_then(|(refs, trimmed, len)| trim::record(cx, key, refs, trimmed, len));
    let add = |options: Option<ArrayVec<EffectWord<'static>, 4>>| {
        let start = effect!["XADD", key].into_iter().chain(options.into_iter().flatten());
        start.chain(effect![id]).chain(args.rest().iter().map(|&word| word.into()))
    };
    if let Some(Message { producer, token }) = message {
        // A token can be recorded only while its entry is there, so the trim comes last.
        cx.effect(add(None));
        cx.effect(effect!["XIDMPRECORD", key, producer, &token[..], id]);
        trim::journal(cx, key, trim);
    } else {
        cx.effect(add(trim));
    }
    reply_id(out, id);
    Ok(())
}

#[inline]
fn choose_id(log: &Log, asked: NewId, now: Millis) -> Result<StreamId, CmdError> {
    let (next, last) = (log.next_id(now).ok_or(OUT_OF_IDS)?, log.last_id());
    let id = match asked {
        NewId::Auto => next,
        NewId::NextIn(ms) if ms == last.ms => StreamId { ms, seq: last.seq.saturating_add(1) },
        NewId::NextIn(ms) => StreamId { ms, seq: 0 },
        NewId::Exact(id) => id,
    };
    if id > last { Ok(id) } else { Err(LOW_ID) }
}

const XSETID: Spec =
    Spec::new("xsetid", xsetid).arity(-3).flags(FAST_ADD).key_at(1, KeyUse::UPDATE).doc(
        "5.0.0",
        "key last-id [ENTRIESADDED entries-added:int] [MAXDELETEDID max-deleted-id]",
        "Sets a stream's last id, and what it remembers of removed entries.",
    );

fn xsetid(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    const NEGATIVE_COUNT: CmdError = CmdError::new("ERR entries_added must be positive");
    const LOW_COUNT: CmdError = CmdError::new(
        "ERR The entries_added specified in XSETID is smaller than the target stream length",
    );
    let below =
        |what: &str| Err(format!("ERR The ID specified in XSETID is smaller than {what}").into());

    let (key, id) = (args.key()?, ids::exact(args.bytes()?)?);
    let (mut entries_added, mut max_deleted_id) = (None, StreamId::MIN);
    while !args.is_empty() {
        if args.flag("ENTRIESADDED") {
            entries_added = Some(u64::try_from(args.int()?).or(Err(NEGATIVE_COUNT))?);
        } else if args.flag("MAXDELETEDID") {
            max_deleted_id = ids::exact(args.bytes()?)?;
            if id < max_deleted_id {
                return below("the provided max_deleted_entry_id");
            }
        } else {
            return Err(CmdError::SYNTAX);
        }
    }
    let mut slot = cx.slot(key);
    let log = &mut slot.stream_mut()?.ok_or(CmdError::NO_SUCH_KEY)?.log;
    if id < log.max_deleted_id {
        return below("current max_deleted_entry_id");
    } else if log.last().is_some_and(|last| id < last.id) {
        return below("the target stream top item");
    } else if entries_added.is_some_and(|added| added < log.len() as u64) {
        return Err(LOW_COUNT);
    }
    log.set_last_id(id);
    log.entries_added = entries_added.unwrap_or(log.entries_added);
    if max_deleted_id != StreamId::MIN {
        log.max_deleted_id = max_deleted_id;
    }
    cx.changed(key, Event::XSetId);
    out.ok();
    Ok(())
}
