//! `SET` and its older, shorter forms.

use super::compare::Comparison;
use super::reply_string;
use super::write::{Presence, Write, overwrite};
use crate::commands::deadline::{Expiry, Lifetime, TimeForm};
use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] = &[SET, SETNX, SETEX, PSETEX, GETSET];

const SET: Spec = Spec::new("set", set)
    .arity(-3)
    .flags(&[Flag::Write, Flag::DenyOom, Flag::Brief])
    .keys(KeySpec::at(1, KeyUse::READ_WRITE).usage_by(set_usage))
    .doc(
        "1.0.0",
        "key value [NX | XX | IFEQ ifeq-value | IFNE ifne-value | IFDEQ ifdeq-digest \
         | IFDNE ifdne-digest] [GET] [EX seconds:int | PX milliseconds:int \
         | EXAT unix-time-seconds:time | PXAT unix-time-milliseconds:time | KEEPTTL]",
        "Stores a string in place of any value, perhaps with a deadline or on a condition.",
    );

/// Like Redis, this takes any word after the value for an option.
fn set_usage(words: &[&[u8]]) -> KeyUse {
    match &words[3..] {
        options if options.iter().any(|word| word.eq_ignore_ascii_case(b"GET")) => {
            KeyUse::READ_WRITE
        }
        options if Comparison::is_among(options) => KeyUse::UPDATE,
        _ => KeyUse::OVERWRITE,
    }
}

fn set(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (key, value) = (args.key()?, args.bytes()?);
    if args.is_empty() {
        overwrite(cx, key, value);
        out.ok();
        return Ok(());
    }
    let Options { presence, comparison, gives_old, expiry } = Options::parse(&mut args)?;
    let lifetime = expiry.unwrap_or(Expiry::Persist).lifetime(cx.present(), &args)?;

    let mut slot = if gives_old { cx.slot_to_read(key) } else { cx.slot(key) };
    if gives_old {
        reply_string(out, slot.string()?);
    }
    let mut is_allowed = presence.is_none_or(|presence| presence.holds(&slot));
    if let Some(comparison) = comparison.filter(|_| is_allowed) {
        if slot.exists() {
            // Comparing counts as a hit of its own, and never as a miss.
            slot = cx.slot_to_read(key);
        }
        is_allowed = comparison.holds(slot.string()?.as_deref())?;
    }
    if is_allowed {
        let write = Write { key, value, lifetime };
        let has_changed = write.apply(&mut slot);
        write.record(cx, has_changed, Event::Set);
    }
    match (gives_old, is_allowed) {
        (true, _) => {}
        (false, true) => out.ok(),
        (false, false) => out.null(),
    }
    Ok(())
}

#[derive(Default)]
struct Options<'a> {
    presence: Option<Presence>,
    comparison: Option<Comparison<'a>>,
    gives_old: bool,
    expiry: Option<Expiry<'a>>,
}

impl<'a> Options<'a> {
    #[inline]
    fn parse(args: &mut Args<'a>) -> Result<Self, CmdError> {
        let mut options = Self::default();
        while !args.is_empty() {
            if args.flag("GET") {
                options.gives_old = true;
            } else if let Some(new) = Comparison::take(args)? {
                // Redis lets NX and XX follow a comparison, though not precede it.
                let old = options.comparison.replace(new);
                if options.presence.is_some() || old.is_some_and(|old| old.test != new.test) {
                    return Err(CmdError::SYNTAX);
                }
            } else if !Presence::take(&mut options.presence, args)? {
                options.expiry = Some(Expiry::take_after(options.expiry, args, Expiry::KeepTtl)?);
            }
        }
        Ok(options)
    }
}

const SETNX: Spec = Spec::new("setnx", setnx)
    .arity(3)
    .flags(&[Flag::Write, Flag::DenyOom, Flag::Fast])
    .key_at(1, KeyUse::CREATE)
    .doc("1.0.0", "key value", "Stores a string unless the key exists.");

fn setnx(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (key, value) = (args.key()?, args.bytes()?);
    let mut slot = cx.slot(key);
    let is_new = !slot.exists();
    if is_new {
        slot.set_string(value, None);
        cx.changed(key, Event::Set);
    }
    out.int(is_new.into());
    Ok(())
}

const SETEX: Spec = Spec::new("setex", |cx, args, out| setex(cx, args, out, TimeForm::Seconds))
    .arity(4)
    .flags(&[Flag::Write, Flag::DenyOom, Flag::Brief])
    .key_at(1, KeyUse::OVERWRITE)
    .doc("2.0.0", "key seconds:int value", "Stores a string for a number of seconds.");

const PSETEX: Spec = Spec::new("psetex", |cx, args, out| setex(cx, args, out, TimeForm::Millis))
    .arity(4)
    .flags(&[Flag::Write, Flag::DenyOom, Flag::Brief])
    .key_at(1, KeyUse::OVERWRITE)
    .doc("2.6.0", "key milliseconds:int value", "Stores a string for a number of milliseconds.");

fn setex(
    cx: &mut Cx<'_>,
    mut args: Args<'_>,
    out: &mut ReplyBuf,
    form: TimeForm,
) -> Result<(), CmdError> {
    let key = args.key()?;
    let lifetime = Expiry::Time(form, args.bytes()?).lifetime(cx.present(), &args)?;
    Write { key, value: args.bytes()?, lifetime }.perform(cx, Event::Set);
    out.ok();
    Ok(())
}

const GETSET: Spec = Spec::new("getset", getset)
    .arity(3)
    .flags(&[Flag::Write, Flag::DenyOom, Flag::Fast])
    .key_at(1, KeyUse::READ_WRITE)
    .doc("1.0.0", "key value", "Stores a string and gives the one that it replaces.");

fn getset(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let write = Write { key: args.key()?, value: args.bytes()?, lifetime: Lifetime::Endless };
    let mut slot = cx.slot_to_read(write.key);
    reply_string(out, slot.string()?);
    let has_changed = write.apply(&mut slot);
    write.record(cx, has_changed, Event::Set);
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::transcript::check;

    #[test]
    fn a_deadline_is_journalled_as_a_unix_time() {
        check(
            r"
            a> SET k v EX x EX 2 | +OK
            journal              | SELECT 0; SET k v PXAT 1700000002000
            a> SETEX j 1 v       | +OK
            a> PSETEX j 5 v      | +OK
            journal              | SET j v PXAT 1700000001000; SET j v PXAT 1700000000005
            a> SET k w KEEPTTL   | +OK
            a> GETSET j w        | $1 v
            journal              | SET k w KEEPTTL; SET j w
            clock +2000ms
            a> GET k             | $1 w
            clock +1ms
            a> MGET k j          | *2 $-1 $1 w
            ",
        );
    }

    #[test]
    fn a_deadline_that_has_come_deletes() {
        check(
            r"
            a> SET k v                        | +OK
            a> SET k w GET PXAT 1700000000000 | $1 v
            a> SET k w EXAT 1                 | +OK
            a> GET k                          | $-1
            journal                           | SELECT 0; SET k v; DEL k
            a> INFO stats                     | $...expired_keys:2 ...
            ",
        );
    }

    #[test]
    fn conditions_are_not_journalled() {
        check(
            r"
            a> SET k v XX                     | $-1
            a> SET k v IFEQ v                 | $-1
            a> SET k v IFNE v GET             | $-1
            a> SET k w NX GET                 | $1 v
            a> SETNX k w                      | :0
            a> SET k w IFNE v                 | $-1
            a> SET k w IFDEQ F7042BE43FB80714 | +OK
            a> SET k x IFEQ w XX              | +OK
            a> SETNX j v                      | :1
            journal                           | SELECT 0; SET k v; SET k w; SET k x; SETNX j v
            a> INFO stats                     | $...keyspace_hits:4 keyspace_misses:1 ...
            ",
        );
    }

    #[test]
    fn bad_options_change_nothing() {
        check(
            r"
            a> SET k v                     | +OK
            a> SET k w NX XX               | -ERR syntax error
            a> SET k w XX IFEQ v           | -ERR syntax error
            a> SET k w IFEQ v IFNE x       | -ERR syntax error
            a> SET k w EX 1 PX 1           | -ERR syntax error
            a> SET k w KEEPTTL EX 1        | -ERR syntax error
            a> SET k w EX 0 PERSIST        | -ERR syntax error
            a> SET k w EX                  | -ERR syntax error
            a> SET k w EX 1.5              | -ERR value is not an integer or out of range
            a> SET k w NX EX -1            | -ERR invalid expire time in 'set' command
            a> SET k w EX 9223372036854775 | -ERR invalid expire time in 'set' command
            a> PSETEX k 0 w                | -ERR invalid expire time in 'psetex' command
            a> SET k w GET IFDNE abc       | -ERR must be exactly 16 hexadecimal characters
            journal                        | SELECT 0; SET k v
            ",
        );
    }
}
