//! Setting, reading and removing the deadlines of fields.

use smallvec::SmallVec;
use store_core::{HashMut, Reach};

use super::fields_clause::{Clause, closing_fields, fields_among_options, read_deadline};
use super::read::reading;
use super::write::{changing, record_deletion};
use super::{hash_to_read, hash_to_write};
use crate::EffectWord;
use crate::commands::deadline::{Condition, Lifetime, TimeForm};
use crate::commands::prelude::*;
use crate::stats::Count;

pub const COMMANDS: &[Spec] =
    &[HEXPIRE, HPEXPIRE, HEXPIREAT, HPEXPIREAT, HPERSIST, HTTL, HPTTL, HEXPIRETIME, HPEXPIRETIME];

const SEVERAL_CONDITIONS: CmdError = CmdError::new("ERR Multiple condition flags specified");

/// What became of one field, as the number that the reply gives for it.
#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    NoField = -2,
    NoDeadline = -1,
    ConditionFailed = 0,
    Changed = 1,
    Deleted = 2,
}

/// Gives fields one new lifetime, and remembers which of them that changed.
pub struct Retiming<'a> {
    lifetime: Lifetime,
    changed: SmallVec<[&'a [u8]; 8]>,
}

impl<'a> Retiming<'a> {
    pub fn new(hash: &mut HashMut<'_>, lifetime: Lifetime) -> Self {
        if lifetime != Lifetime::Unchanged {
            hash.expect_deadlines();
        }
        Self { lifetime, changed: SmallVec::new() }
    }

    pub fn apply(&mut self, hash: &mut HashMut<'_>, name: &'a [u8]) {
        self.apply_if(hash, name, |_| true);
    }

    /// `allow` sees the field's present deadline.
    #[inline]
    fn apply_if(
        &mut self,
        hash: &mut HashMut<'_>,
        name: &'a [u8],
        allow: impl FnOnce(Option<Millis>) -> bool,
    ) -> Outcome {
        let (is_done, done, not_done) = match self.lifetime {
            Lifetime::Unchanged => return Outcome::ConditionFailed,
            Lifetime::Endless => {
                let is_done = hash.set_deadline_if(name.into(), None, |old| old.is_some());
                (is_done, Outcome::Changed, Outcome::NoDeadline)
            }
            Lifetime::Until(deadline) => {
                let is_done = hash.set_deadline_if(name.into(), Some(deadline), allow);
                (is_done, Outcome::Changed, Outcome::ConditionFailed)
            }
            Lifetime::Over => {
                let is_allowed = hash.get(name.into()).map(|field| allow(field.deadline));
                let remove = |allowed: bool| allowed && hash.remove(name.into(), |_| ()).is_some();
                (is_allowed.map(remove), Outcome::Deleted, Outcome::ConditionFailed)
            }
        };
        if is_done == Some(true) {
            self.changed.push(name);
        }
        is_done.map_or(Outcome::NoField, |is_done| if is_done { done } else { not_done })
    }

    /// Records the change, if there was any, in a form that depends on no condition and no clock.
    pub fn record(self, cx: &mut Cx<'_>, key: Key<'a>) {
        let (names, count) = (self.changed.iter().copied(), self.changed.len());
        let clause =
            effect!["FIELDS", count as i64].into_iter().chain(names.clone().map(EffectWord::from));
        match self.lifetime {
            _ if count == 0 => {}
            Lifetime::Unchanged => {}
            Lifetime::Endless => {
                cx.changed_fields(key, Event::HPersist, names);
                cx.effect(effect!["HPERSIST", key].into_iter().chain(clause));
            }
            Lifetime::Until(deadline) => {
                cx.changed_fields(key, Event::HExpire, names);
                cx.effect(effect!["HPEXPIREAT", key, deadline].into_iter().chain(clause));
            }
            Lifetime::Over => {
                cx.recorder.counts[Count::ExpiredFields] += count as u64;
                record_deletion(cx, key, names);
            }
        }
    }
}

const fn setting(spec: Spec, syntax: &'static str, summary: &'static str) -> Spec {
    changing(spec, -6, KeyUse::UPDATE).members(5, 1).doc("7.4.0", syntax, summary)
}

const HEXPIRE: Spec = setting(
    Spec::new("hexpire", |cx, args, out| expire(cx, args, out, TimeForm::Seconds)),
    "key seconds:int [NX | XX | GT | LT] (FIELDS numfields:int field...)",
    "Makes fields expire after some seconds.",
);

const HPEXPIRE: Spec = setting(
    Spec::new("hpexpire", |cx, args, out| expire(cx, args, out, TimeForm::Millis)),
    "key milliseconds:int [NX | XX | GT | LT] (FIELDS numfields:int field...)",
    "Makes fields expire after some milliseconds.",
);

const HEXPIREAT: Spec = setting(
    Spec::new("hexpireat", |cx, args, out| expire(cx, args, out, TimeForm::UnixSeconds)),
    "key unix-time-seconds:time [NX | XX | GT | LT] (FIELDS numfields:int field...)",
    "Makes fields expire at a Unix time in seconds.",
);

const HPEXPIREAT: Spec = setting(
    Spec::new("hpexpireat", |cx, args, out| expire(cx, args, out, TimeForm::UnixMillis)),
    "key unix-time-milliseconds:time [NX | XX | GT | LT] (FIELDS numfields:int field...)",
    "Makes fields expire at a Unix time in milliseconds.",
);

fn expire(
    cx: &mut Cx<'_>,
    mut args: Args<'_>,
    out: &mut ReplyBuf,
    form: TimeForm,
) -> Result<(), CmdError> {
    let (key, now) = (args.key()?, cx.present());
    // Clients see this order: WRONGTYPE outranks every bad argument.
    let mut hash = hash_to_write(cx, key, args.rest())?;
    let deadline = read_deadline(&mut args, form, now)?;
    let (mut condition, mut has_several) = (None, false);
    let names = fields_among_options(args, Clause::Expire, |args| {
        let Some(new) = args.one_of(Condition::WORDS) else { return Ok(false) };
        has_several |= condition.replace(new).is_some_and(|old| old != new);
        Ok(true)
    })?;
    if has_several {
        return Err(SEVERAL_CONDITIONS);
    }
    let allow = |old| condition.is_none_or(|condition| condition.allows(old, deadline));
    let mut retiming = Retiming::new(&mut hash, Lifetime::until(deadline, now));
    out.array(names.len());
    names.iter().for_each(|name| out.int(retiming.apply_if(&mut hash, name, allow) as i64));
    retiming.record(cx, key);
    Ok(())
}

const HPERSIST: Spec = changing(Spec::new("hpersist", hpersist), -5, KeyUse::UPDATE)
    .members(4, 1)
    .doc("7.4.0", "key (FIELDS numfields:int field...)", "Removes the deadlines of fields.");

fn hpersist(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let key = args.key()?;
    let mut hash = hash_to_write(cx, key, args.rest())?;
    let names = closing_fields(args)?;
    // Unlike `HGETEX PERSIST`, this leaves the encoding as it is.
    let mut retiming = Retiming { lifetime: Lifetime::Endless, changed: SmallVec::new() };
    out.array(names.len());
    names.iter().for_each(|name| out.int(retiming.apply_if(&mut hash, name, |_| true) as i64));
    retiming.record(cx, key);
    Ok(())
}

const fn telling(spec: Spec, summary: &'static str) -> Spec {
    reading(spec, -5, KeyUse::READ).members(4, 1).doc(
        "7.4.0",
        "key (FIELDS numfields:int field...)",
        summary,
    )
}

const HTTL: Spec = telling(
    Spec::new("httl", |cx, args, out| tell(cx, args, out, TimeForm::Seconds)),
    "Gives the seconds that each field has left.",
)
.tips(tips::VARIES);

const HPTTL: Spec = telling(
    Spec::new("hpttl", |cx, args, out| tell(cx, args, out, TimeForm::Millis)),
    "Gives the milliseconds that each field has left.",
)
.tips(tips::VARIES);

const HEXPIRETIME: Spec = telling(
    Spec::new("hexpiretime", |cx, args, out| tell(cx, args, out, TimeForm::UnixSeconds)),
    "Gives each field's deadline as a Unix time in seconds.",
);

const HPEXPIRETIME: Spec = telling(
    Spec::new("hpexpiretime", |cx, args, out| tell(cx, args, out, TimeForm::UnixMillis)),
    "Gives each field's deadline as a Unix time in milliseconds.",
);

fn tell(
    cx: &mut Cx<'_>,
    mut args: Args<'_>,
    out: &mut ReplyBuf,
    form: TimeForm,
) -> Result<(), CmdError> {
    let (unit, origin) = form.unit_and_origin(cx.now());
    let hash = hash_to_read(cx, args.key()?, Reach::Named(args.rest()))?;
    let names = closing_fields(args)?;
    out.array(names.len());
    for &name in names {
        out.int(match hash.and_then(|hash| hash.get(name.into())).map(|field| field.deadline) {
            None => Outcome::NoField as i64,
            Some(None) => Outcome::NoDeadline as i64,
            // Seconds round up here, and to the nearest for keys.
            Some(Some(deadline)) => (deadline.0 - origin + unit - 1) / unit,
        });
    }
    Ok(())
}
