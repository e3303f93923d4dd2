//! How commands state when something expires, and how that becomes a deadline.

use resp_proto::parse_int;

use crate::commands::prelude::*;

/// What the number that states a time means.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TimeForm {
    /// From now: `EX`, `EXPIRE`.
    Seconds,
    /// From now: `PX`, `PEXPIRE`.
    Millis,
    /// `EXAT`, `EXPIREAT`.
    UnixSeconds,
    /// `PXAT`, `PEXPIREAT`.
    UnixMillis,
}

impl TimeForm {
    /// The options that name each form.
    pub const WORDS: &[(&str, Self)] = &[
        ("EX", Self::Seconds),
        ("PX", Self::Millis),
        ("EXAT", Self::UnixSeconds),
        ("PXAT", Self::UnixMillis),
    ];

    /// The deadline that `number` states, which may have passed. `args` names the command in the
    /// error for a time that does not fit.
    #[inline(always)]
    pub fn deadline(self, number: i64, now: Millis, args: &Args<'_>) -> Result<Millis, CmdError> {
        let (unit, origin) = self.unit_and_origin(now);
        let deadline = number.checked_mul(unit).and_then(|span| span.checked_add(origin));
        deadline.map(Millis).ok_or_else(|| invalid_time(args))
    }

    /// The number that states `deadline`, which has not passed, to the nearest unit.
    #[inline]
    pub fn number(self, deadline: Millis, now: Millis) -> i64 {
        let (unit, origin) = self.unit_and_origin(now);
        let span = deadline.0 - origin;
        span / unit + i64::from(2 * (span % unit) >= unit)
    }

    /// Both in milliseconds.
    #[inline]
    pub fn unit_and_origin(self, now: Millis) -> (i64, i64) {
        match self {
            Self::Seconds => (1000, now.0),
            Self::Millis => (1, now.0),
            Self::UnixSeconds => (1000, 0),
            Self::UnixMillis => (1, 0),
        }
    }
}

#[cold]
pub fn invalid_time(args: &Args<'_>) -> CmdError {
    format!("ERR invalid expire time in '{}' command", args.command_name()).into()
}

/// An expiry option as it was sent. Its number is checked later, as other errors come first.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Expiry<'a> {
    KeepTtl,
    Persist,
    Time(TimeForm, &'a [u8]),
}

impl<'a> Expiry<'a> {
    /// Takes the next option if it is about expiry. No command has both `KEEPTTL` and `PERSIST`;
    /// `untimed` is the one that this command has.
    #[inline(always)]
    pub fn take(args: &mut Args<'a>, untimed: Self) -> Result<Option<Self>, CmdError> {
        if let Some(form) = args.one_of(TimeForm::WORDS) {
            return Ok(Some(Self::Time(form, args.bytes()?)));
        }
        let word = if untimed == Self::KeepTtl { "KEEPTTL" } else { "PERSIST" };
        Ok(args.flag(word).then_some(untimed))
    }

    /// Takes the next option, which must be about expiry. It may repeat the `earlier` one with
    /// another number, but not contradict it.
    #[inline(always)]
    pub fn take_after(
        earlier: Option<Self>,
        args: &mut Args<'a>,
        untimed: Self,
    ) -> Result<Self, CmdError> {
        match (earlier, Self::take(args, untimed)?) {
            (Some(Self::Time(old, _)), Some(new @ Self::Time(form, _))) if old == form => Ok(new),
            (old, Some(new)) if old.is_none_or(|old| old == new) => Ok(new),
            _ => Err(CmdError::SYNTAX),
        }
    }

    /// Checks the number, which must be positive.
    #[inline(always)]
    pub fn lifetime(self, now: Present, args: &Args<'_>) -> Result<Lifetime, CmdError> {
        match self {
            Self::KeepTtl => Ok(Lifetime::Unchanged),
            Self::Persist => Ok(Lifetime::Endless),
            Self::Time(form, number) => match parse_int(number).ok_or(CmdError::NOT_INT)? {
                ..=0 => Err(invalid_time(args)),
                number => Ok(Lifetime::until(form.deadline(number, now.time, args)?, now)),
            },
        }
    }
}

/// When a new deadline may replace the present one. Having none counts as the latest.
#[derive(Clone, Copy, PartialEq)]
pub enum Condition {
    WithoutOne,
    WithOne,
    Later,
    Earlier,
}

impl Condition {
    pub const WORDS: &[(&str, Self)] = &[
        ("NX", Self::WithoutOne),
        ("XX", Self::WithOne),
        ("GT", Self::Later),
        ("LT", Self::Earlier),
    ];

    pub fn allows(self, old: Option<Millis>, new: Millis) -> bool {
        match self {
            Self::WithoutOne => old.is_none(),
            Self::WithOne => old.is_some(),
            Self::Later => old.is_some_and(|old| new > old),
            Self::Earlier => old.is_none_or(|old| new < old),
        }
    }
}

/// The time of a command that sets a deadline.
#[derive(Debug, Clone, Copy)]
pub struct Present {
    pub time: Millis,
    /// A deadline that has passed is kept, as later commands of the journal found the key there.
    pub is_replay: bool,
}

impl Cx<'_> {
    #[inline]
    pub(crate) fn present(&self) -> Present {
        Present { time: self.now(), is_replay: self.is_replay() }
    }
}

/// How long a value is to live after a write.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lifetime {
    Unchanged,
    Endless,
    Until(Millis),
    /// The deadline has come already, so the write is a deletion.
    Over,
}

impl Lifetime {
    /// A key lives through the millisecond of its deadline, yet cannot be given that deadline then.
    #[inline]
    pub fn until(deadline: Millis, now: Present) -> Self {
        if deadline <= now.time && !now.is_replay { Self::Over } else { Self::Until(deadline) }
    }
}
