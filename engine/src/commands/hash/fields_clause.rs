//! `FIELDS numfields field...`, and the times that go with it. Redis reads the clause in three
//! ways, each with its own errors.

use crate::commands::collection::at_least;
use crate::commands::deadline::{Present, TimeForm, invalid_time};
use crate::commands::prelude::*;

/// The latest deadline that Redis can store for a field.
const LAST_DEADLINE: Millis = Millis((1 << 46) - 1);

const NEGATIVE_TIME: CmdError = CmdError::new("ERR invalid expire time, must be >= 0");
const MISPLACED: CmdError =
    CmdError::new("ERR Mandatory argument FIELDS is missing or not at the right position");
const NOT_POSITIVE: CmdError = CmdError::new("ERR Number of fields must be a positive integer");
const MISCOUNTED: CmdError =
    CmdError::new("ERR The `numfields` parameter must match the number of arguments");
const REPEATED: CmdError = CmdError::new("ERR FIELDS keyword specified multiple times");
const MISSING: CmdError = CmdError::new("ERR missing FIELDS argument");
const TOO_FEW: CmdError = CmdError::new("ERR wrong number of arguments");
const CUT_SHORT: CmdError =
    CmdError::new("ERR FIELDS requires at least numfields and one field argument");
const NOT_ABOVE_ZERO: CmdError =
    CmdError::new("ERR Parameter `numFields` should be greater than 0");
const INVALID_COUNT: CmdError = CmdError::new("ERR invalid number of fields");

type Words<'a> = &'a [&'a [u8]];

/// Reads a time, and gives the deadline that it states, which may have passed.
#[inline]
pub fn read_deadline(
    args: &mut Args<'_>,
    form: TimeForm,
    now: Present,
) -> Result<Millis, CmdError> {
    let number @ 0.. = args.int()? else { return Err(NEGATIVE_TIME) };
    let deadline = form.deadline(number, now.time, args)?;
    // Valkey accepts later deadlines, and so journals them.
    let is_accepted = deadline <= LAST_DEADLINE || now.is_replay;
    if is_accepted { Ok(deadline.min(LAST_DEADLINE)) } else { Err(invalid_time(args)) }
}

/// Reads a clause that must be all that is left.
#[inline]
pub fn closing_fields(mut args: Args<'_>) -> Result<Words<'_>, CmdError> {
    if !args.flag("FIELDS") {
        return Err(MISPLACED);
    }
    let count = at_least(&mut args, 1, NOT_POSITIVE)?;
    if count == args.len() { Ok(args.rest()) } else { Err(MISCOUNTED) }
}

/// Whose clause it is, among the commands that take options on either side of it.
#[derive(Clone, Copy, PartialEq)]
pub enum Clause {
    /// `HEXPIRE` and its kin.
    Expire,
    GetEx,
    /// Each field is followed by a value.
    SetEx,
}

/// Reads all of `args`, and gives the words of the clause after its count. `option` takes an
/// option if one is next, and says whether it did.
#[inline]
pub fn fields_among_options<'a>(
    mut args: Args<'a>,
    clause: Clause,
    mut option: impl FnMut(&mut Args<'a>) -> Result<bool, CmdError>,
) -> Result<Words<'a>, CmdError> {
    let mut words = None;
    while !args.is_empty() {
        if args.flag("FIELDS") {
            if words.is_some() {
                return Err(REPEATED);
            }
            words = Some(counted_words(&mut args, clause)?);
        } else if !option(&mut args)? {
            return Err(CmdError::quoting("ERR unknown argument: ", args.bytes()?, ""));
        }
    }
    words.ok_or(MISSING)
}

#[inline]
fn counted_words<'a>(args: &mut Args<'a>, clause: Clause) -> Result<Words<'a>, CmdError> {
    let bad_count = match (clause, args.len()) {
        (Clause::Expire, ..2) => return Err(CUT_SHORT),
        (Clause::Expire, _) => NOT_ABOVE_ZERO,
        (_, 0) => return Err(args.wrong_arity()),
        _ => INVALID_COUNT,
    };
    let count = args.int().ok().filter(|count| (1..=i32::MAX.into()).contains(count));
    let len = count.ok_or(bad_count)? as usize * if clause == Clause::SetEx { 2 } else { 1 };
    args.take(len).ok_or(TOO_FEW)
}
