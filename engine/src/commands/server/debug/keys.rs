//! Subcommands that describe a key, or make many.

use super::Subcommand;
use crate::commands::collection::non_negative;
use crate::commands::keyspace::encoding_name;
use crate::commands::prelude::*;
use crate::error::until_nul;

pub const OBJECT: Subcommand = Subcommand {
    name: "OBJECT",
    syntax: "key",
    summary: "Gives a key's address, its encoding and the time of its last use.",
    arguments: 1..=1,
    handler: object,
};

/// Redis shows the time of a use in seconds, on a clock that wraps here.
const USE_CLOCK_PERIOD: i64 = 1 << 24;

fn object(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (now, db, key) = (cx.now(), cx.db(), args.key()?);
    // This is how a test sees whether a key that is due has been removed yet.
    let entry = cx.everything().peek_even_if_due(db, key).ok_or(CmdError::NO_SUCH_KEY)?;
    let (address, encoding) = (entry.key().as_ptr(), encoding_name(entry)?);
    let idle = entry.stamp().idle_seconds(now);
    let used = (now.0 / 1000 - i64::from(idle)).rem_euclid(USE_CLOCK_PERIOD);
    out.status(format!(
        "Value at:{address:p} refcount:1 encoding:{encoding} lru:{used} lru_seconds_idle:{idle}"
    ));
    Ok(())
}

pub const POPULATE: Subcommand = Subcommand {
    name: "POPULATE",
    syntax: "count [prefix [size]]",
    summary: "Sets each missing key:N to value:N, cut or padded to the size. It is journalled.",
    arguments: 1..=3,
    handler: populate,
};

/// Redis cuts the names that it makes here.
const MAX_NAME_BYTES: usize = 127;

fn populate(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let count = non_negative(&mut args)?;
    let prefix = until_nul(args.bytes().unwrap_or(b"key"));
    let size = if args.is_empty() { 0 } else { non_negative(&mut args)? };
    if size > cx.settings().proto_max_bulk_len {
        return Err(CmdError::new("ERR string exceeds maximum allowed size (proto-max-bulk-len)"));
    }
    let (mut name, mut value, mut digits) = (Vec::new(), Vec::new(), itoa::Buffer::new());
    // Not being a write, it would find due keys hidden on a replica and in a pause.
    cx.everything().keep_due_keys(false);
    for number in 0..count {
        let number = digits.format(number).as_bytes();
        for (text, start) in [(&mut name, prefix), (&mut value, b"value")] {
            text.clear();
            [start, b":", number].iter().for_each(|part| text.extend_from_slice(part));
        }
        name.truncate(MAX_NAME_BYTES);
        if size > 0 {
            value.resize(size, 0);
        }
        let key = cx.engine.keyspace.key(&name);
        let mut slot = cx.slot(key);
        if !slot.exists() {
            slot.set_string(&value, None);
            cx.changed(key, Event::Unannounced);
            cx.effect(effect!["SET", key, &value[..]]);
        }
    }
    out.ok();
    Ok(())
}
