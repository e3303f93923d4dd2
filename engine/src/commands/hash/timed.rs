//! Reading or setting fields, and changing their deadlines in the same step.

use store_core::FieldDeadline;

use super::expire::Retiming;
use super::fields_clause::{Clause, fields_among_options, read_deadline};
use super::hash_to_write;
use super::write::{adding, changing};
use crate::EffectWord;
use crate::commands::collection::reply_element_or_null;
use crate::commands::deadline::{Lifetime, Present, TimeForm};
use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] = &[HGETEX, HSETEX];

const MISSING_TIME: CmdError = CmdError::new("ERR missing expire time");
const SEVERAL_CONDITIONS: CmdError =
    CmdError::new("ERR Only one of FXX or FNX arguments can be specified");

/// The one option about expiry that a command may have.
struct LifetimeOption {
    /// The word that this command has beside those for times, and what it means.
    untimed: (&'static str, Lifetime),
    now: Present,
    given: Option<Lifetime>,
}

impl LifetimeOption {
    /// Takes the next option if it is about expiry, and says whether it did.
    #[inline]
    fn take(&mut self, args: &mut Args<'_>) -> Result<bool, CmdError> {
        let (form, (word, untimed)) = (args.one_of(TimeForm::WORDS), self.untimed);
        if form.is_none() && !args.flag(word) {
            return Ok(false);
        }
        if self.given.is_some() {
            let text =
                format!("ERR Only one of EX, PX, EXAT, PXAT or {word} arguments can be specified");
            return Err(text.into());
        }
        self.given = Some(match form {
            None => untimed,
            Some(_) if args.is_empty() => return Err(MISSING_TIME),
            Some(form) => Lifetime::until(read_deadline(args, form, self.now)?, self.now),
        });
        Ok(true)
    }
}

const HGETEX: Spec =
    changing(Spec::new("hgetex", hgetex), -5, KeyUse::READ_WRITE).members(6, 1).doc(
        "8.0.0",
        "key [EX seconds:int | PX milliseconds:int | EXAT unix-time-seconds:time | \
     PXAT unix-time-milliseconds:time | PERSIST] (FIELDS numfields:int field...)",
        "Gives the value of each field, or null, and can change its deadline.",
    );

fn hgetex(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (key, now) = (args.key()?, cx.present());
    // Here WRONGTYPE outranks a bad argument; HSETEX has it the other way.
    let mut hash = hash_to_write(cx, key, args.rest())?;
    let mut lifetime = LifetimeOption { untimed: ("PERSIST", Lifetime::Endless), now, given: None };
    let names = fields_among_options(args, Clause::GetEx, |args| lifetime.take(args))?;
    let mut retiming = Retiming::new(&mut hash, lifetime.given.unwrap_or(Lifetime::Unchanged));
    out.array(names.len());
    for &name in names {
        reply_element_or_null(out, hash.get(name.into()).map(|field| field.value));
        retiming.apply(&mut hash, name);
    }
    retiming.record(cx, key);
    Ok(())
}

const HSETEX: Spec = adding(Spec::new("hsetex", hsetex), -6, KeyUse::UPDATE).members(6, 2).doc(
    "8.0.0",
    "key [FNX | FXX] [EX seconds:int | PX milliseconds:int | EXAT unix-time-seconds:time | \
     PXAT unix-time-milliseconds:time | KEEPTTL] (FIELDS numfields:int (field value)...)",
    "Sets fields and their deadline, if asked only when none or all of them exist.",
);

fn hsetex(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (key, now, mut must_exist) = (args.key()?, cx.present(), None);
    let mut lifetime =
        LifetimeOption { untimed: ("KEEPTTL", Lifetime::Unchanged), now, given: None };
    let words = fields_among_options(args, Clause::SetEx, |args| {
        match args.one_of(&[("FNX", false), ("FXX", true)]) {
            Some(wanted) if must_exist.replace(wanted).is_some() => Err(SEVERAL_CONDITIONS),
            Some(_) => Ok(true),
            None => lifetime.take(args),
        }
    })?;
    let (pairs, lifetime) = (words.as_chunks().0, lifetime.given.unwrap_or(Lifetime::Endless));
    let mut hash = hash_to_write(cx, key, words)?;
    let exists = |&[name, _]: &[&[u8]; 2]| hash.get(name.into()).is_some();
    let applies = must_exist.is_none_or(|wanted| pairs.iter().all(|pair| exists(pair) == wanted));
    out.int(applies.into());
    if !applies {
        return Ok(());
    }
    let deadline = match lifetime {
        Lifetime::Unchanged | Lifetime::Over => FieldDeadline::Keep,
        Lifetime::Endless => FieldDeadline::Set(None),
        Lifetime::Until(deadline) => FieldDeadline::Set(Some(deadline)),
    };
    hash.set_all(pairs, deadline);
    let names = pairs.iter().map(|&[name, _]| name);
    if lifetime == Lifetime::Over {
        let mut retiming = Retiming::new(&mut hash, lifetime);
        names.clone().for_each(|name| retiming.apply(&mut hash, name));
        cx.changed_fields(key, Event::HSet, names);
        retiming.record(cx, key);
        return Ok(());
    }
    cx.changed_fields(key, Event::HSet, names.clone());
    if let Lifetime::Until(deadline) = lifetime {
        cx.changed_fields(key, Event::HExpire, names);
        let start = effect!["HSETEX", key, "PXAT", deadline, "FIELDS", pairs.len() as i64];
        cx.effect(start.into_iter().chain(words.iter().copied().map(EffectWord::from)));
    }
    Ok(())
}
