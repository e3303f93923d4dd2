//! Reading whole strings.

use store_core::Entry;

use super::reply_string;
use super::write::record_deletion;
use crate::commands::deadline::{Expiry, Lifetime};
use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] = &[GET, MGET, GETDEL, GETEX];

const GET: Spec = Spec::new("get", get)
    .arity(2)
    .flags(&[Flag::ReadOnly, Flag::Fast])
    .key_at(1, KeyUse::READ)
    .doc("1.0.0", "key", "Gives a string, or null.");

fn get(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    reply_string(out, cx.read(args.key()?).map(Entry::string).transpose()?);
    Ok(())
}

const MGET: Spec = Spec::new("mget", mget)
    .arity(-2)
    .flags(&[Flag::ReadOnly, Flag::Fast])
    .keys(KeySpec::range(1, -1, KeyUse::READ))
    .tips(&["request_policy:multi_shard"])
    .doc("1.0.0", "key...", "Gives several strings at one instant, with null for any other key.");

fn mget(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    out.array(args.len());
    for key in args.keys() {
        reply_string(out, cx.read(key).and_then(|entry| entry.string().ok()));
    }
    Ok(())
}

const GETDEL: Spec = Spec::new("getdel", getdel)
    .arity(2)
    .flags(&[Flag::Write, Flag::Fast])
    .key_at(1, KeyUse::TAKE)
    .doc("6.2.0", "key", "Gives a string and removes it.");

fn getdel(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let key = args.key()?;
    let mut slot = cx.slot_to_read(key);
    reply_string(out, slot.string()?);
    if slot.delete() {
        record_deletion(cx, key);
    }
    Ok(())
}

const GETEX: Spec = Spec::new("getex", getex)
    .arity(-2)
    .flags(&[Flag::Write, Flag::Fast])
    .key_at(1, KeyUse::READ_WRITE)
    .doc(
        "6.2.0",
        "key [EX seconds:int | PX milliseconds:int | EXAT unix-time-seconds:time \
         | PXAT unix-time-milliseconds:time | PERSIST]",
        "Gives a string, and sets or clears its deadline.",
    );

fn getex(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (key, now, mut expiry) = (args.key()?, cx.present(), None);
    while !args.is_empty() {
        expiry = Some(Expiry::take_after(expiry, &mut args, Expiry::Persist)?);
    }
    let mut slot = cx.slot_to_read(key);
    reply_string(out, slot.string()?);
    // A bad time is an error only for a key that exists.
    let Some(expiry) = expiry.filter(|_| slot.exists()) else { return Ok(()) };
    match expiry.lifetime(now, &args)? {
        Lifetime::Until(deadline) => {
            slot.set_deadline(Some(deadline));
            cx.effect(effect!["PEXPIREAT", key, deadline]);
            cx.changed(key, Event::Expire);
        }
        Lifetime::Endless if slot.deadline().is_some() => {
            slot.set_deadline(None);
            cx.effect(effect!["PERSIST", key]);
            cx.changed(key, Event::Persist);
        }
        Lifetime::Over => {
            slot.delete();
            record_deletion(cx, key);
        }
        Lifetime::Endless | Lifetime::Unchanged => {}
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::transcript::check;

    #[test]
    fn a_missing_key_is_null() {
        check(
            r"
            a> SET j v      | +OK
            a> GET k        | $-1
            a> MGET k j     | *2 $-1 $1 v
            a> GETDEL k     | $-1
            a> GETEX k EX 0 | $-1
            a> GET          | -ERR wrong number of arguments for 'get' command
            journal         | SELECT 0; SET j v
            ",
        );
    }

    #[test]
    fn getex_and_getdel_journal_only_what_they_change() {
        check(
            r"
            a> MSET k v j w         | +OK
            a> GETEX k              | $1 v
            a> GETEX k PERSIST      | $1 v
            a> GETEX k EX 1 EX 2    | $1 v
            journal                 | SELECT 0; MSET k v j w; PEXPIREAT k 1700000002000
            a> GETEX k EX 0         | -ERR invalid expire time in 'getex' command
            a> GETEX k KEEPTTL      | -ERR syntax error
            a> GETEX k EX 1 PERSIST | -ERR syntax error
            a> GETEX k PERSIST      | $1 v
            clock +5000ms
            a> GETEX k PXAT 1       | $1 v
            a> GETDEL j             | $1 w
            a> MGET k j             | *2 $-1 $-1
            journal                 | PERSIST k; DEL k; DEL j
            ",
        );
    }
}
