//! Setting, reading and removing a key's deadline.

use store_core::Entry;

use crate::commands::deadline::{Condition, Lifetime, TimeForm};
use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] =
    &[EXPIRE, PEXPIRE, EXPIREAT, PEXPIREAT, TTL, PTTL, EXPIRETIME, PEXPIRETIME, PERSIST];

const fn setting(spec: Spec) -> Spec {
    spec.arity(-3).flags(&[Flag::Write, Flag::Fast]).key_at(1, KeyUse::UPDATE)
}

const EXPIRE: Spec =
    setting(Spec::new("expire", |cx, args, out| expire(cx, args, out, TimeForm::Seconds))).doc(
        "1.0.0",
        "key seconds:int [NX | XX | GT | LT]",
        "Makes a key expire after some seconds.",
    );

const PEXPIRE: Spec =
    setting(Spec::new("pexpire", |cx, args, out| expire(cx, args, out, TimeForm::Millis))).doc(
        "2.6.0",
        "key milliseconds:int [NX | XX | GT | LT]",
        "Makes a key expire after some milliseconds.",
    );

const EXPIREAT: Spec =
    setting(Spec::new("expireat", |cx, args, out| expire(cx, args, out, TimeForm::UnixSeconds)))
        .doc(
            "1.2.0",
            "key unix-time-seconds:time [NX | XX | GT | LT]",
            "Makes a key expire at a Unix time in seconds.",
        );

const PEXPIREAT: Spec =
    setting(Spec::new("pexpireat", |cx, args, out| expire(cx, args, out, TimeForm::UnixMillis)))
        .doc(
            "2.6.0",
            "key unix-time-milliseconds:time [NX | XX | GT | LT]",
            "Makes a key expire at a Unix time in milliseconds.",
        );

fn expire(
    cx: &mut Cx<'_>,
    mut args: Args<'_>,
    out: &mut ReplyBuf,
    form: TimeForm,
) -> Result<(), CmdError> {
    let (key, number) = (args.key()?, args.int());
    // Clients see this order: a bad option outranks a bad number.
    let conditions = Conditions::read(&mut args)?;
    let now = cx.present();
    let deadline = form.deadline(number?, now.time, &args)?;
    let mut slot = cx.slot(key);
    let applies = slot.exists() && conditions.allow(slot.deadline(), deadline);
    if applies && Lifetime::until(deadline, now) == Lifetime::Over {
        slot.delete();
        cx.changed(key, Event::Del);
        cx.effect(effect!["DEL", key]);
    } else if applies {
        slot.set_deadline(Some(deadline));
        cx.changed(key, Event::Expire);
        cx.effect(effect!["PEXPIREAT", key, deadline]);
    }
    out.int(applies.into());
    Ok(())
}

/// For each [`Condition`], itself if it was given. Unlike a field, a key may have several.
#[derive(Default)]
struct Conditions([Option<Condition>; Condition::WORDS.len()]);

impl Conditions {
    const NX_WITH_OTHERS: CmdError =
        CmdError::new("ERR NX and XX, GT or LT options at the same time are not compatible");
    const GT_WITH_LT: CmdError =
        CmdError::new("ERR GT and LT options at the same time are not compatible");

    fn read(args: &mut Args<'_>) -> Result<Self, CmdError> {
        let mut given = Self::default();
        while !args.is_empty() {
            let Some(condition) = args.one_of(Condition::WORDS) else {
                return Err(CmdError::quoting("ERR Unsupported option ", args.bytes()?, ""));
            };
            given.0[condition as usize] = Some(condition);
        }
        let has = |condition: Condition| given.0[condition as usize].is_some();
        if has(Condition::WithoutOne) && given.0.iter().flatten().count() > 1 {
            return Err(Self::NX_WITH_OTHERS);
        }
        if has(Condition::Later) && has(Condition::Earlier) {
            return Err(Self::GT_WITH_LT);
        }
        Ok(given)
    }

    fn allow(&self, old: Option<Millis>, new: Millis) -> bool {
        self.0.iter().flatten().all(|condition| condition.allows(old, new))
    }
}

const fn reading(spec: Spec) -> Spec {
    spec.arity(2).flags(&[Flag::ReadOnly, Flag::Fast]).key_at(1, KeyUse::READ)
}

const TTL: Spec = reading(Spec::new("ttl", |cx, args, out| ttl(cx, args, out, TimeForm::Seconds)))
    .tips(tips::VARIES)
    .doc("1.0.0", "key", "Gives the seconds that a key has left: -1 for ever, -2 if missing.");

const PTTL: Spec = reading(Spec::new("pttl", |cx, args, out| ttl(cx, args, out, TimeForm::Millis)))
    .tips(tips::VARIES)
    .doc("2.6.0", "key", "Gives the milliseconds that a key has left: -1 for ever, -2 if missing.");

const EXPIRETIME: Spec =
    reading(Spec::new("expiretime", |cx, args, out| ttl(cx, args, out, TimeForm::UnixSeconds)))
        .doc("7.0.0", "key", "Gives a key's deadline in Unix seconds: -1 if none, -2 if missing.");

const PEXPIRETIME: Spec =
    reading(Spec::new("pexpiretime", |cx, args, out| ttl(cx, args, out, TimeForm::UnixMillis)))
        .doc(
            "7.0.0",
            "key",
            "Gives a key's deadline in Unix milliseconds: -1 if none, -2 if missing.",
        );

fn ttl(
    cx: &mut Cx<'_>,
    mut args: Args<'_>,
    out: &mut ReplyBuf,
    form: TimeForm,
) -> Result<(), CmdError> {
    out.int(match cx.inspect(args.key()?).map(Entry::deadline) {
        None => -2,
        Some(None) => -1,
        Some(Some(deadline)) => form.number(deadline, cx.now()),
    });
    Ok(())
}

const PERSIST: Spec = setting(Spec::new("persist", persist)).arity(2).doc(
    "2.2.0",
    "key",
    "Removes a key's deadline.",
);

fn persist(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let key = args.key()?;
    let mut slot = cx.slot(key);
    let had_deadline = slot.deadline().is_some();
    if had_deadline {
        slot.set_deadline(None);
        cx.changed(key, Event::Persist);
    }
    out.int(had_deadline.into());
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::transcript::check;

    #[test]
    fn every_form_is_journalled_as_an_absolute_time() {
        check(
            r"
            a> EXPIRE k 10                | :0
            a> TTL k                      | :-2
            a> SET k v                    | +OK
            a> PEXPIRETIME k              | :-1
            a> PERSIST k                  | :0
            journal                       | SELECT 0; SET k v
            a> EXPIRE k 10                | :1
            a> PEXPIRE k 20 LT            | :1
            journal                       | PEXPIREAT k 1700000010000; PEXPIREAT k 1700000000020
            a> EXPIREAT k 1700000030      | :1
            a> PERSIST k                  | :1
            a> TTL k                      | :-1
            journal                       | PEXPIREAT k 1700000030000; PERSIST k
            ",
        );
    }

    #[test]
    fn seconds_are_rounded_and_a_key_lives_through_its_last_millisecond() {
        check(
            r"
            a> SET k v        | +OK
            a> PEXPIRE k 1500 | :1
            a> TTL k          | :2
            a> EXPIRETIME k   | :1700000002
            clock +1ms
            a> TTL k          | :1
            clock +1499ms
            a> PTTL k         | :0
            clock +1ms
            a> PERSIST k      | :0
            a> PTTL k         | :-2
            ",
        );
    }

    #[test]
    fn a_deadline_that_has_come_deletes_if_the_conditions_allow() {
        check(
            r"
            a> MSET j v k v    | +OK
            a> EXPIRE k -1 GT  | :0
            a> EXPIRE k -1 LT  | :1
            a> PEXPIRE j 0     | :1
            a> DBSIZE          | :0
            journal            | SELECT 0; MSET j v k v; DEL k; DEL j
            ",
        );
    }

    #[test]
    fn no_deadline_counts_as_the_latest() {
        check(
            r"
            a> SET k v            | +OK
            a> EXPIRE k 10 XX     | :0
            a> EXPIRE k 10 GT     | :0
            a> EXPIRE k 10 XX LT  | :0
            a> EXPIRE k 10 nx NX  | :1
            a> EXPIRE k 20 NX     | :0
            a> EXPIRE k 10 GT     | :0
            a> EXPIRE k 10 LT     | :0
            a> EXPIRE k 11 GT XX  | :1
            a> EXPIRE k 9 LT      | :1
            a> TTL k              | :9
            ",
        );
    }

    #[test]
    fn options_are_checked_before_the_number_and_that_before_the_key() {
        check(
            r#"
            a> EXPIRE k x NX XX what | -ERR Unsupported option what
            a> EXPIRE k x NX GT LT   | -ERR NX and XX, GT or LT options at the same time are not compatible
            a> EXPIRE k x GT LT      | -ERR GT and LT options at the same time are not compatible
            a> EXPIRE k x NX         | -ERR value is not an integer or out of range
            "#,
        );
    }

    #[test]
    fn a_far_deadline_is_kept_exactly_and_an_overflowing_one_is_refused() {
        check(
            r"
            a> SET k v                          | +OK
            a> EXPIRE k 9223372036854775807     | -ERR invalid expire time in 'expire' command
            a> EXPIREAT k -9223372036854775807  | -ERR invalid expire time in 'expireat' command
            a> PEXPIRE k 9223372036854775807    | -ERR invalid expire time in 'pexpire' command
            a> PEXPIREAT k 90000000000000123    | :1
            a> PEXPIRETIME k                    | :90000000000000123
            a> PERSIST k                        | :1
            a> PEXPIREAT k 9223372036854775807 LT | :1
            a> PEXPIRETIME k                    | :9223372036854775807
            a> EXPIRETIME k                     | :9223372036854776
            a> PEXPIRE k -9223372036854775808   | :1
            a> EXISTS k                         | :0
            ",
        );
    }
}
