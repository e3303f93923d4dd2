//! Reading how long a command may wait. Each reader gives a deadline, or none for 0.

use resp_proto::parse_int;
use store_core::Millis;

use crate::CmdError;
use crate::long_double::LongDouble;

const OUT_OF_RANGE: CmdError = CmdError::new("ERR timeout is out of range");

/// From seconds, which may have a fraction. They are rounded up to a millisecond.
pub fn after_seconds(word: &[u8], now: Millis) -> Result<Option<Millis>, CmdError> {
    let ms = match parse_int(word) {
        Some(seconds @ 0..) => seconds.checked_mul(1000),
        _ => LongDouble::parse(word)
            .ok_or(CmdError::new("ERR timeout is not a float or out of range"))?
            .thousandths_rounded_up(),
    };
    after(ms.ok_or(OUT_OF_RANGE)?, now)
}

pub fn after_milliseconds(word: &[u8], now: Millis) -> Result<Option<Millis>, CmdError> {
    let bad = CmdError::new("ERR timeout is not an integer or out of range");
    after(parse_int(word).ok_or(bad)?, now)
}

fn after(ms: i64, now: Millis) -> Result<Option<Millis>, CmdError> {
    match ms {
        ..0 => Err(CmdError::new("ERR timeout is negative")),
        0 => Ok(None),
        1.. => now.0.checked_add(ms).map(|at| Some(Millis(at))).ok_or(OUT_OF_RANGE),
    }
}
