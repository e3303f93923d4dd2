//! `XGROUP`: creating and removing groups and their consumers.

use store_core::Slot;
use store_core::stream::{Group, Log, Stream, StreamId};

use super::{idempotence, ids, no_group};
use crate::commands::prelude::*;
use crate::error::until_nul;

pub const COMMANDS: &[Spec] = &[XGROUP];

const XGROUP: Spec = Spec::container(
    "xgroup",
    &[CREATE, SETID, DESTROY, CREATECONSUMER, DELCONSUMER, HELP],
)
.doc("5.0.0", "", "Manages the consumer groups of a stream.");

const NO_STREAM: CmdError = CmdError::new(
    "ERR The XGROUP subcommand requires the key to exist. Note that for CREATE you may want to use \
     the MKSTREAM option to create an empty stream automatically.",
);

fn existing<'s>(slot: &'s mut Slot<'_>) -> Result<&'s mut Stream, CmdError> {
    slot.stream_mut()?.ok_or(NO_STREAM)
}

fn existing_group<'s>(
    slot: &'s mut Slot<'_>,
    key: Key<'_>,
    name: &[u8],
) -> Result<(&'s mut Group, &'s Log), CmdError> {
    let stream = existing(slot)?;
    Ok((stream.groups.get_mut(name).ok_or_else(|| no_group(key, name))?, &stream.log))
}

/// Where a group is told to be.
struct Start<'a> {
    id: &'a [u8],
    entries_read: Option<u64>,
    may_create_stream: bool,
    option_words: usize,
}

impl<'a> Start<'a> {
    fn parse(args: &mut Args<'a>, is_for_create: bool) -> Result<Self, CmdError> {
        const BAD_COUNT: CmdError =
            CmdError::new("ERR value for ENTRIESREAD must be positive or -1");

        let (id, option_words) = (args.bytes()?, args.len());
        let mut start = Self { id, entries_read: None, may_create_stream: false, option_words };
        while !args.is_empty() {
            if is_for_create && args.flag("MKSTREAM") {
                start.may_create_stream = true;
            } else if args.len() >= 2 && args.flag("ENTRIESREAD") {
                let count = Some(args.int()?).filter(|&count| count >= -1).ok_or(BAD_COUNT)?;
                start.entries_read = count.try_into().ok();
            } else {
                return Err(args.bad_subcommand());
            }
        }
        Ok(start)
    }

    /// The id as `parse` reads it, or `None` for the end of the stream.
    fn id(
        &self,
        parse: fn(&[u8]) -> Result<StreamId, CmdError>,
    ) -> Result<Option<StreamId>, CmdError> {
        (until_nul(self.id) != b"$").then(|| parse(self.id)).transpose()
    }

    fn apply(&self, id: Option<StreamId>, group: &mut Group, log: &Log) {
        group.last_delivered_id = id.unwrap_or(log.last_id());
        group.entries_read = self.entries_read.map(|read| read.min(log.entries_added));
    }
}

const CREATE: Spec = Spec::new("create", create)
    .arity(-5)
    .flags(&[Flag::Write, Flag::DenyOom])
    .key_at(2, KeyUse::INSERT)
    .doc(
        "5.0.0",
        "key group (id | $) [MKSTREAM] [ENTRIESREAD entries-read:int]",
        "Creates a group, which will read the entries after an id.",
    );

fn create(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    const TAKEN: CmdError = CmdError::new("BUSYGROUP Consumer Group name already exists");

    let (key, name, start) = (args.key()?, args.bytes()?, Start::parse(&mut args, true)?);
    let limits = idempotence::default_limits(cx);
    let mut slot = cx.slot(key);
    let is_new = slot.stream_mut()?.is_none();
    if is_new && !start.may_create_stream {
        return Err(NO_STREAM);
    } else if start.option_words > 3 {
        return Err(args.bad_subcommand());
    }
    let id = start.id(ids::exact)?;
    slot.create_stream(limits);
    let stream = existing(&mut slot)?;
    start.apply(id, stream.groups.create(name).ok_or(TAKEN)?, &stream.log);
    if is_new {
        cx.changed(key, Event::Unannounced);
    }
    cx.changed(key, Event::XGroupCreate);
    out.ok();
    Ok(())
}

const SETID: Spec = Spec::new("setid", setid)
    .arity(-5)
    .flags(&[Flag::Write, Flag::Brief])
    .key_at(2, KeyUse::UPDATE)
    .members(3, 1)
    .doc(
        "5.0.0",
        "key group (id | $) [ENTRIESREAD entries-read:int]",
        "Moves a group, so that it will read the entries after an id.",
    );

fn setid(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (key, name, start) = (args.key()?, args.bytes()?, Start::parse(&mut args, false)?);
    let mut slot = cx.slot(key);
    let (group, log) = existing_group(&mut slot, key, name)?;
    if start.option_words > 2 {
        return Err(args.bad_subcommand());
    }
    start.apply(start.id(ids::exact_or_extreme)?, group, log);
    cx.changed(key, Event::XGroupSetId);
    out.ok();
    Ok(())
}

const DESTROY: Spec = Spec::new("destroy", destroy)
    .arity(4)
    .flags(&[Flag::Write])
    .key_at(2, KeyUse::REMOVE)
    .doc("5.0.0", "key group", "Removes a group, with its consumers and its pending list.");

fn destroy(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let key = args.key()?;
    let group = existing(&mut cx.slot(key))?.groups.remove(args.bytes()?);
    out.int(group.is_some().into());
    if let Some(group) = group {
        if group.is_heavy() {
            cx.engine.keyspace.reclaimer().free(group, 1);
        }
        cx.changed(key, Event::XGroupDestroy);
    }
    Ok(())
}

const CREATECONSUMER: Spec = Spec::new("createconsumer", createconsumer)
    .arity(5)
    .flags(&[Flag::Write, Flag::DenyOom])
    .flags(&[Flag::Brief])
    .key_at(2, KeyUse::INSERT)
    .members(3, 1)
    .doc("6.2.0", "key group consumer", "Adds a consumer to a group.");

fn createconsumer(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (key, name, consumer, now) = (args.key()?, args.bytes()?, args.bytes()?, cx.now());
    let mut slot = cx.slot(key);
    let (group, _) = existing_group(&mut slot, key, name)?;
    let is_new = group.consumers.find(consumer).is_none();
    if is_new {
        group.consumers.greet(consumer, now);
        cx.changed(key, Event::XGroupCreateConsumer);
    }
    out.int(is_new.into());
    Ok(())
}

const DELCONSUMER: Spec = Spec::new("delconsumer", delconsumer)
    .arity(5)
    .flags(&[Flag::Write])
    .key_at(2, KeyUse::REMOVE)
    .members(3, 1)
    .doc(
        "5.0.0",
        "key group consumer",
        "Removes a consumer from a group, and with it whatever it has pending.",
    );

fn delconsumer(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (key, name, consumer) = (args.key()?, args.bytes()?, args.bytes()?);
    let pending = existing_group(&mut cx.slot(key), key, name)?.0.remove_consumer(consumer);
    if pending.is_some() {
        cx.changed(key, Event::XGroupDelConsumer);
    }
    out.count(pending.unwrap_or(0));
    Ok(())
}
