//! `INCREX`: a counter with bounds and a deadline, as rate limiters want.

use resp_proto::parse_int;
use store_core::Slot;

use super::counter::{counter, stored_float, stored_int};
use super::write::Write;
use crate::commands::deadline::{Expiry, Lifetime};
use crate::commands::prelude::*;
use crate::long_double::{LongDouble, Text};

pub const COMMANDS: &[Spec] = &[INCREX];

const INFINITE_STEP: CmdError = CmdError::new("ERR BYFLOAT increment cannot be Infinity");
const INFINITE_VALUE: CmdError = CmdError::new("ERR value cannot be Infinity");
const CROSSED_BOUNDS: CmdError = CmdError::new("ERR LBOUND can't be greater than UBOUND");
const ENX_ALONE: CmdError = CmdError::new("ERR ENX flag requires an expiration");

const INCREX: Spec = counter(Spec::new("increx", increx)).arity(-2).doc(
    "8.8.0",
    "key [BYFLOAT float:float | BYINT integer:int] [SATURATE] [LBOUND lowerbound] \
     [UBOUND upperbound] [EX seconds:int | PX milliseconds:int | EXAT unix-time-seconds:time \
     | PXAT unix-time-milliseconds:time | PERSIST] [ENX]",
    "Adds to a number within bounds and sets its deadline; gives the number and what was added.",
);

fn increx(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let key = args.key()?;
    let options = Options::parse(&mut args)?;
    match options.step.unwrap_or(Step::Int(1)) {
        Step::Int(step) => add(cx, &args, out, key, step, &options),
        Step::Float(step) => add(cx, &args, out, key, step, &options),
    }
}

fn add<N: Number>(
    cx: &mut Cx<'_>,
    args: &Args<'_>,
    out: &mut ReplyBuf,
    key: Key<'_>,
    step: N,
    options: &Options<'_>,
) -> Result<(), CmdError> {
    let (lower, upper) = options.bounds::<N>()?;
    if options.keeps_deadline && options.expiry.is_none() {
        return Err(ENX_ALONE);
    }
    let mut lifetime = options.expiry.unwrap_or(Expiry::KeepTtl).lifetime(cx.present(), args)?;

    let mut slot = cx.slot(key);
    let old = N::stored(&slot)?;
    let (new, is_within_bounds) = match old.plus(step) {
        Some(sum) if sum < lower => (lower, false),
        Some(sum) if sum > upper => (upper, false),
        Some(sum) => (sum, true),
        None => (if step < N::ZERO { lower } else { upper }, false),
    };
    out.array(2);
    if !is_within_bounds && !options.saturates {
        old.reply(out);
        N::ZERO.reply(out);
        return Ok(());
    }
    let added = new.minus(old).ok_or(N::ADDED_TOO_MUCH)?;
    if options.keeps_deadline && slot.deadline().is_some() {
        lifetime = Lifetime::Unchanged;
    }
    let loses_deadline = lifetime == Lifetime::Endless && slot.deadline().is_some();
    let write = Write { key, value: &new.text(), lifetime };
    let has_changed = write.apply_with(&mut slot, N::store);
    write.record(cx, has_changed, N::EVENT);
    if loses_deadline {
        cx.also(key, Event::Persist);
    }
    new.reply(out);
    added.reply(out);
    Ok(())
}

#[derive(Clone, Copy)]
enum Step {
    Int(i64),
    Float(LongDouble),
}

#[derive(Default)]
struct Options<'a> {
    step: Option<Step>,
    /// The bounds stay text until the step has said which kind of number they are.
    lower: Option<&'a [u8]>,
    upper: Option<&'a [u8]>,
    saturates: bool,
    expiry: Option<Expiry<'a>>,
    /// `ENX`: a deadline that the key has already stays.
    keeps_deadline: bool,
}

impl<'a> Options<'a> {
    /// No option may repeat.
    fn parse(args: &mut Args<'a>) -> Result<Self, CmdError> {
        let mut options = Self::default();
        while !args.is_empty() {
            if options.step.is_none() && args.flag("BYINT") {
                options.step = Some(Step::Int(i64::read("Increment", args.bytes()?)?));
            } else if options.step.is_none() && args.flag("BYFLOAT") {
                let step = LongDouble::read("Increment", args.bytes()?)?;
                options.step =
                    Some(step.is_finite().then_some(Step::Float(step)).ok_or(INFINITE_STEP)?);
            } else if options.lower.is_none() && args.flag("LBOUND") {
                options.lower = Some(args.bytes()?);
            } else if options.upper.is_none() && args.flag("UBOUND") {
                options.upper = Some(args.bytes()?);
            } else if !options.saturates && args.flag("SATURATE") {
                options.saturates = true;
            } else if !options.keeps_deadline && args.flag("ENX") {
                options.keeps_deadline = true;
            } else if options.expiry.is_none() {
                options.expiry = Some(Expiry::take_after(None, args, Expiry::Persist)?);
            } else {
                return Err(CmdError::SYNTAX);
            }
            if options.keeps_deadline && options.expiry == Some(Expiry::Persist) {
                return Err(CmdError::SYNTAX);
            }
        }
        Ok(options)
    }

    fn bounds<N: Number>(&self) -> Result<(N, N), CmdError> {
        let (least, most) = N::limits();
        let lower = self.lower.map_or(Ok(least), |text| N::read("LBOUND", text))?;
        let upper = self.upper.map_or(Ok(most), |text| N::read("UBOUND", text))?;
        if lower > upper { Err(CROSSED_BOUNDS) } else { Ok((lower, upper)) }
    }
}

/// What differs between counting in integers and in floats.
trait Number: Copy + PartialOrd {
    const ZERO: Self;
    const EVENT: Event;
    const ADDED_TOO_MUCH: CmdError;

    fn limits() -> (Self, Self);
    /// Reads an argument, which an error calls `name`.
    fn read(name: &str, text: &[u8]) -> Result<Self, CmdError>;
    fn stored(slot: &Slot<'_>) -> Result<Self, CmdError>;
    fn plus(self, other: Self) -> Option<Self>;
    fn minus(self, other: Self) -> Option<Self>;
    fn text(self) -> Text;
    fn store(slot: &mut Slot<'_>, text: &[u8], deadline: Option<Millis>);
    fn reply(self, out: &mut ReplyBuf);
}

impl Number for i64 {
    const ZERO: Self = 0;
    const EVENT: Event = Event::IncrBy;
    const ADDED_TOO_MUCH: CmdError = CmdError::new("ERR applied increment would overflow");

    fn limits() -> (Self, Self) {
        (Self::MIN, Self::MAX)
    }

    fn read(name: &str, text: &[u8]) -> Result<Self, CmdError> {
        parse_int(text)
            .ok_or_else(|| format!("ERR {name} is not an integer or out of range").into())
    }

    fn stored(slot: &Slot<'_>) -> Result<Self, CmdError> {
        stored_int(slot)
    }

    fn plus(self, other: Self) -> Option<Self> {
        self.checked_add(other)
    }

    fn minus(self, other: Self) -> Option<Self> {
        self.checked_sub(other)
    }

    fn text(self) -> Text {
        Text::from_slice(itoa::Buffer::new().format(self).as_bytes())
    }

    fn store(slot: &mut Slot<'_>, text: &[u8], deadline: Option<Millis>) {
        slot.set_string(text, deadline);
    }

    fn reply(self, out: &mut ReplyBuf) {
        out.int(self);
    }
}

impl Number for LongDouble {
    const ZERO: Self = Self::ZERO;
    const EVENT: Event = Event::IncrByFloat;
    const ADDED_TOO_MUCH: CmdError = CmdError::new("ERR applied increment would be Infinity");

    fn limits() -> (Self, Self) {
        (-Self::largest(), Self::largest())
    }

    fn read(name: &str, text: &[u8]) -> Result<Self, CmdError> {
        Self::parse(text).ok_or_else(|| format!("ERR {name} is not a valid float").into())
    }

    fn stored(slot: &Slot<'_>) -> Result<Self, CmdError> {
        Some(stored_float(slot)?).filter(|value| value.is_finite()).ok_or(INFINITE_VALUE)
    }

    fn plus(self, other: Self) -> Option<Self> {
        self.checked_add(other)
    }

    fn minus(self, other: Self) -> Option<Self> {
        self.checked_add(-other)
    }

    fn text(self) -> Text {
        self.to_text()
    }

    fn store(slot: &mut Slot<'_>, text: &[u8], deadline: Option<Millis>) {
        slot.set_float_string(text, deadline);
    }

    fn reply(self, out: &mut ReplyBuf) {
        out.double_text(self.to_text());
    }
}

#[cfg(test)]
mod tests {
    use crate::transcript::check;

    #[test]
    fn a_step_out_of_bounds_is_refused_or_cut_short() {
        check(
            r"
            a> INCREX n UBOUND 0 EX 1                    | *2 :0 :0
            journal |
            a> INCREX n BYINT 5                          | *2 :5 :5
            a> INCREX n UBOUND 2 SATURATE                | *2 :2 :-3
            a> INCREX n LBOUND 10                        | *2 :2 :0
            journal | SELECT 0; SET n 5 KEEPTTL; SET n 2 KEEPTTL
            a> INCREX n BYFLOAT 0.1 UBOUND 2.05 SATURATE | *2 $4 2.05 $4 0.05
            a> INCREX n BYFLOAT 1 UBOUND 3               | *2 $4 2.05 $1 0
            ",
        );
    }

    #[test]
    fn overflow_is_out_of_bounds() {
        check(
            r"
            a> MSET n 9223372036854775806 x 1e4932 y inf   | +OK
            a> INCREX n BYINT 2                            | *2 :9223372036854775806 :0
            a> INCREX n BYINT 2 SATURATE                   | *2 :9223372036854775807 :1
            a> INCREX n SATURATE UBOUND -2                 | -ERR applied increment would overflow
            a> INCREX x BYFLOAT 1e4932 UBOUND inf          | *2 $4933 1000... $1 0
            a> INCREX x BYFLOAT 1e4932 UBOUND inf SATURATE | -ERR applied increment would be Infinity
            a> INCREX x BYFLOAT 1e4932 SATURATE            | *2 $4933 118973149535723176502...
            a> INCREX y BYFLOAT 1                          | -ERR value cannot be Infinity
            ",
        );
    }

    #[test]
    fn enx_sets_only_the_first_deadline() {
        check(
            r"
            a> INCREX n PX 5 ENX   | *2 :1 :1
            a> INCREX n PXAT 1 ENX | *2 :2 :1
            journal                | SELECT 0; SET n 1 PXAT 1700000000005; SET n 2 KEEPTTL
            a> INCREX n PERSIST    | *2 :3 :1
            a> INCREX n PXAT 1     | *2 :4 :1
            journal                | SET n 3; DEL n
            ",
        );
    }

    #[test]
    fn errors_come_in_the_order_of_redis() {
        check(
            r"
            a> INCREX n BYINT x WHAT | -ERR Increment is not an integer or out of range
            a> INCREX n BYFLOAT inf WHAT            | -ERR BYFLOAT increment cannot be Infinity
            a> INCREX n LBOUND x WHAT               | -ERR syntax error
            a> INCREX n EX 1 EX 1                   | -ERR syntax error
            a> INCREX n ENX PERSIST                 | -ERR syntax error
            a> INCREX n UBOUND x LBOUND x BYFLOAT 1 | -ERR LBOUND is not a valid float
            a> INCREX n LBOUND 2 UBOUND 1 ENX       | -ERR LBOUND can't be greater than UBOUND
            a> INCREX n ENX                         | -ERR ENX flag requires an expiration
            a> INCREX n EX 0                        | -ERR invalid expire time in 'increx' command
            ",
        );
    }
}
