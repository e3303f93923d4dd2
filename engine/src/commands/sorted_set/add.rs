//! Adding members and changing their scores.

use smallvec::SmallVec;

use super::limits;
use crate::commands::prelude::*;
use crate::commands::string::NOT_FLOAT;
use crate::number::{parse_double, reply_double};

pub const COMMANDS: &[Spec] = &[ZADD, ZINCRBY];

const NX_AND_XX: CmdError =
    CmdError::new("ERR XX and NX options at the same time are not compatible");
const GT_LT_OR_NX: CmdError =
    CmdError::new("ERR GT, LT, and/or NX options at the same time are not compatible");
const ONE_PAIR: CmdError =
    CmdError::new("ERR INCR option supports a single increment-element pair");
const NAN: CmdError = CmdError::new("ERR resulting score is not a number (NaN)");

/// The options of `ZADD`.
#[derive(Debug, Clone, Copy, Default)]
pub struct AddOptions {
    /// `NX`.
    pub only_new: bool,
    /// `XX`.
    pub only_existing: bool,
    /// `GT`.
    pub only_higher: bool,
    /// `LT`.
    pub only_lower: bool,
    /// `CH`: the reply counts changed scores too.
    pub counts_changes: bool,
    /// `INCR`: the one score is added to the old one, and the reply is their sum.
    pub increments: bool,
}

impl AddOptions {
    #[inline]
    fn read(mut self, args: &mut Args<'_>) -> Self {
        loop {
            let option = match args.rest().first() {
                // Most commands have none, and most scores start with a digit.
                Some([b'0'..=b'9', ..]) => return self,
                _ if args.flag("NX") => &mut self.only_new,
                _ if args.flag("XX") => &mut self.only_existing,
                _ if args.flag("GT") => &mut self.only_higher,
                _ if args.flag("LT") => &mut self.only_lower,
                _ if args.flag("CH") => &mut self.counts_changes,
                _ if args.flag("INCR") => &mut self.increments,
                _ => return self,
            };
            *option = true;
        }
    }

    /// The score that a member is to have, or `None` if the options leave it alone.
    #[inline]
    fn resolve(self, old: Option<f64>, given: f64) -> Option<f64> {
        let Some(old) = old else { return (!self.only_existing).then_some(given) };
        let new = if self.increments { old + given } else { given };
        let is_refused =
            self.only_new || self.only_higher && new <= old || self.only_lower && new >= old;
        (!is_refused).then_some(new)
    }
}

const ZADD: Spec = Spec::new("zadd", |cx, args, out| zadd(cx, args, AddOptions::default(), out))
    .arity(-4)
    .flags(&[Flag::Write, Flag::DenyOom, Flag::Fast])
    .key_at(1, KeyUse::UPDATE)
    .members(3, 2)
    .doc(
        "1.2.0",
        "key [NX | XX] [GT | LT] [CH] [INCR] (score:float member)...",
        "Gives members of a sorted set their scores, adding those that are new.",
    );

const ZINCRBY: Spec = Spec::new("zincrby", |cx, args, out| {
    zadd(cx, args, AddOptions { increments: true, ..AddOptions::default() }, out)
})
.arity(4)
.flags(&[Flag::Write, Flag::DenyOom, Flag::Fast])
.key_at(1, KeyUse::READ_WRITE)
.members(3, 1)
.doc("1.2.0", "key increment:float member", "Adds to a member's score, which starts at 0.");

fn zadd(
    cx: &mut Cx<'_>,
    mut args: Args<'_>,
    implied: AddOptions,
    out: &mut ReplyBuf,
) -> Result<(), CmdError> {
    let (key, options) = (args.key()?, implied.read(&mut args));
    let (pairs @ [_, ..], []) = args.rest().as_chunks() else { return Err(CmdError::SYNTAX) };
    if options.only_new && options.only_existing {
        return Err(NX_AND_XX);
    }
    if u8::from(options.only_new) + u8::from(options.only_higher) + u8::from(options.only_lower) > 1
    {
        return Err(GT_LT_OR_NX);
    }
    if options.increments && pairs.len() > 1 {
        return Err(ONE_PAIR);
    }
    let mut members = SmallVec::<[_; 16]>::new();
    for &[score, member] in pairs {
        members.push((member, parse_double(score).ok_or(NOT_FLOAT)?));
    }
    add_members(cx, key, options, &members, out)
}

/// Does the work of `ZADD` for one or more `members`, and replies as it does.
#[inline]
pub fn add_members(
    cx: &mut Cx<'_>,
    key: Key<'_>,
    options: AddOptions,
    members: &[(&[u8], f64)],
    out: &mut ReplyBuf,
) -> Result<(), CmdError> {
    let limits = limits(cx);
    let mut slot = cx.slot(key);
    let may_add = slot.exists() || !options.only_existing;
    let mut set = slot.edit_sorted_set()?;
    if may_add {
        set.expect(members.len(), limits);
    }
    let (mut added, mut changed, mut last_score) = (0, 0, None);
    for &(member, given) in members {
        set.update(member.into(), limits, |old| {
            last_score = options.resolve(old, given);
            let new = last_score.filter(|&new| Some(new) != old && !new.is_nan())?;
            *(if old.is_some() { &mut changed } else { &mut added }) += 1;
            Some(new)
        });
    }
    // Only an increment can come to this, and it has then changed nothing.
    if last_score.is_some_and(f64::is_nan) {
        return Err(NAN);
    }
    if added + changed > 0 {
        let event = if options.increments { Event::ZIncr } else { Event::ZAdd };
        cx.changed_elements(key, event, added + changed);
    }
    match last_score {
        _ if !options.increments => {
            out.count(added + if options.counts_changes { changed } else { 0 })
        }
        Some(score) => reply_double(out, score),
        None => out.null(),
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::transcript::check;

    #[test]
    fn options_decide_what_is_written_and_counted() {
        check(
            r"
            a> ZADD z XX 1 a           | :0
            a> EXISTS z                | :0
            a> ZADD z 1 a 2 b 3 a      | :2
            a> ZADD z NX 9 a           | :0
            a> ZADD z GT CH 1 a 5 b 0 c | :2
            a> ZADD z LT INCR 1 a      | $-1
            a> ZADD z CH 3 a           | :0
            a> ZINCRBY z 0.5 a         | $3 3.5
            a> ZRANGE z 0 -1 WITHSCORES | *6 $1 c $1 0 $1 a $3 3.5 $1 b $1 5
            journal | SELECT 0; ZADD z 1 a 2 b 3 a; ZADD z GT CH 1 a 5 b 0 c; ZINCRBY z 0.5 a
            ",
        );
    }

    #[test]
    fn an_error_changes_nothing() {
        check(
            r"
            a> ZADD z inf a          | :1
            a> ZADD z 1 b nan c      | -ERR value is not a valid float
            a> ZADD z GT INCR -inf a | -ERR resulting score is not a number (NaN)
            a> ZADD z NX XX 1 b      | -ERR XX and NX options at the same time are not compatible
            a> ZADD z NX LT 1 b      | -ERR GT, LT, and/or NX options...
            a> ZADD z INCR 1 b 2 c   | -ERR INCR option supports a single increment-element pair
            a> ZINCRBY z NX a        | -ERR syntax error
            a> ZRANGE z 0 -1 WITHSCORES | *2 $1 a $3 inf
            journal                  | SELECT 0; ZADD z inf a
            ",
        );
    }

    #[test]
    fn outgrowing_the_limits_is_for_good_and_keeps_the_deadline() {
        check(
            r"
            a> CONFIG SET zset-max-listpack-entries 2 zset-max-listpack-value 3 | +OK
            a> ZADD z -0 a 2 b   | :2
            a> PEXPIRE z 50      | :1
            a> OBJECT ENCODING z | $8 listpack
            a> ZADD z -0 c       | :1
            a> ZMSCORE z a c     | *2 $1 0 $2 -0
            a> ZREM z a b        | :2
            a> OBJECT ENCODING z | $8 skiplist
            a> PTTL z            | :50
            a> ZADD y 1 1000     | :1
            a> OBJECT ENCODING y | $8 skiplist
            a> TYPE y            | +zset
            ",
        );
    }
}
