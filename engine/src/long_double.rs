//! The 80-bit floats in which Redis counts on x86-64, with the same digits on every platform.
//!
//! `rustc_apfloat` adds and rounds. Text is converted exactly, through big integers that stay on
//! the stack for everyday values; `rustc_apfloat`'s own parser divides one bit at a time.

use std::io::Write;
use std::ops::Neg;

use dashu_int::UBig;
use dashu_int::ops::{BitTest, DivRem};
use rustc_apfloat::ieee::X87DoubleExtended as X87;
use rustc_apfloat::{Float, Round};
use smallvec::SmallVec;

/// Redis takes no longer text for a number.
const MAX_TEXT_BYTES: usize = 5119;
/// How many decimal places are printed.
const PLACES: usize = 17;
/// The power of two that the smallest positive number is.
const MIN_POWER: i64 = -16445;

/// A printed number.
pub type Text = SmallVec<[u8; 48]>;

/// A number or an infinity, and never a NaN.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub struct LongDouble(X87);

impl LongDouble {
    pub const ZERO: Self = Self(X87::ZERO);

    /// The largest finite number.
    pub fn largest() -> Self {
        Self(X87::largest())
    }

    /// Reads a whole slice as C's `strtold` does. Like Redis, it refuses spaces, NaN, and a number
    /// that rounds to zero or infinity without being one.
    pub fn parse(text: &[u8]) -> Option<Self> {
        if text.len() > MAX_TEXT_BYTES {
            return None;
        }
        let (is_negative, text) = split_sign(text);
        let magnitude = match text {
            [b'0', b'x' | b'X', hex @ ..] => {
                let (digits, places, exponent) = read_number(hex, 16, b'p')?;
                nearest(digits, exponent - 4 * places, 0)?
            }
            _ if text.eq_ignore_ascii_case(b"inf") || text.eq_ignore_ascii_case(b"infinity") => {
                X87::INFINITY
            }
            decimal => {
                let (digits, places, exponent) = read_number(decimal, 10, b'e')?;
                nearest(digits, exponent - places, exponent - places)?
            }
        };
        Some(Self(if is_negative { -magnitude } else { magnitude }))
    }

    pub fn is_finite(self) -> bool {
        self.0.is_finite()
    }

    /// The sum, if it is finite.
    pub fn checked_add(self, other: Self) -> Option<Self> {
        Some(Self((self.0 + other.0).value)).filter(|sum| sum.is_finite())
    }

    /// A thousand times the number, unless that is too large. One too far below zero is the least.
    pub fn thousandths_rounded_up(self) -> Option<i64> {
        let scaled = (self.0 * X87::from_u128(1000).value).value;
        i64::try_from(scaled.to_i128_r(128, Round::TowardPositive, &mut false).value)
            .ok()
            .or(scaled.is_negative().then_some(i64::MIN))
    }

    /// A finite number as `%.17Lf` prints it, less trailing zeros and the sign of a zero.
    pub fn to_text(self) -> Text {
        debug_assert!(self.is_finite());
        let bits = self.0.to_bits();
        let (significand, biased_exponent) = (bits as u64, (bits >> 64) as i64 & 0x7fff);
        let power = MIN_POWER + (biased_exponent - 1).max(0);
        let scaled = UBig::from(u128::from(significand) * 10u128.pow(PLACES as u32));
        let digits = match power.unsigned_abs() as usize {
            shift if power >= 0 => scaled << shift,
            shift => shift_to_nearest_even(scaled, shift),
        };

        let mut text = Text::new();
        if self.0.is_negative() && !digits.is_zero() {
            text.push(b'-');
        }
        write!(text, "{digits:0width$}", width = PLACES + 1).expect("a vector takes any write");
        let point = text.len() - PLACES;
        match text[point..].iter().rposition(|&digit| digit != b'0') {
            Some(last) => {
                text.truncate(point + last + 1);
                text.insert(point, b'.');
            }
            None => text.truncate(point),
        }
        text
    }
}

impl Neg for LongDouble {
    type Output = Self;

    fn neg(self) -> Self {
        Self(-self.0)
    }
}

/// Whether `text` is negative, and what follows its sign.
fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [sign @ (b'-' | b'+'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, text),
    }
}

/// What stands before and after the first `mark`, in any case.
fn split_at_mark(text: &[u8], mark: u8) -> Option<(&[u8], &[u8])> {
    let at = text.iter().position(|byte| byte.eq_ignore_ascii_case(&mark))?;
    Some((&text[..at], &text[at + 1..]))
}

/// A number's digits as one integer, how many of them follow its point, and its exponent.
fn read_number(text: &[u8], radix: u32, exponent_mark: u8) -> Option<(UBig, i64, i64)> {
    /// This many digits of either radix fit in a word.
    const CHUNK_DIGITS: usize = 15;

    let (mantissa, exponent) = split_at_mark(text, exponent_mark).unwrap_or((text, b"0"));
    let (whole, fraction) = split_at_mark(mantissa, b'.').unwrap_or((mantissa, b""));
    let (is_negative, exponent) = split_sign(exponent);
    if exponent.is_empty() || (whole.is_empty() && fraction.is_empty()) {
        return None;
    }
    let mut digits = UBig::ZERO;
    for chunk in whole.chunks(CHUNK_DIGITS).chain(fraction.chunks(CHUNK_DIGITS)) {
        digits = digits * u64::from(radix).pow(chunk.len() as u32) + read_digits(chunk, radix)?;
    }
    let exponent = read_digits(exponent, 10)?.min(u32::MAX.into()) as i64;
    Some((digits, fraction.len() as i64, if is_negative { -exponent } else { exponent }))
}

/// Saturates.
fn read_digits(text: &[u8], radix: u32) -> Option<u64> {
    text.iter().try_fold(0u64, |value, &byte| {
        let digit = char::from(byte).to_digit(radix)?;
        Some(value.saturating_mul(radix.into()).saturating_add(digit.into()))
    })
}

/// The float nearest to `digits * 2^twos * 5^fives`, if that is in range.
fn nearest(digits: UBig, twos: i64, fives: i64) -> Option<X87> {
    /// Two bits more than are kept decide the rounding, if the last says whether any was lost.
    const GUARD_BITS: i64 = 2;

    if digits.is_zero() {
        return Some(X87::ZERO);
    }
    // Refusing what is far out of range, by a rough logarithm, keeps the integers small.
    if (digits.bit_len() as i64 + twos + fives * 7 / 3).abs() > 200 - MIN_POWER {
        return None;
    }
    let power_of_five = UBig::from(5u8).pow(fives.unsigned_abs() as usize);
    let (mut above, mut below) =
        if fives < 0 { (digits, power_of_five) } else { (digits * power_of_five, UBig::ONE) };
    let quotient_bits = above.bit_len() as i64 - below.bit_len() as i64;
    let shift = (X87::PRECISION as i64 - quotient_bits).min(twos - MIN_POWER) + GUARD_BITS;
    *(if shift < 0 { &mut below } else { &mut above }) <<= shift.unsigned_abs() as usize;
    let (quotient, remainder) = above.div_rem(below);
    let bits = u128::try_from(quotient).ok()? | u128::from(!remainder.is_zero());
    Some(X87::from_u128(bits).value.scalbn((twos - shift) as i32))
        .filter(|x| x.is_finite_non_zero())
}

/// `value / 2^shift`, for a positive `shift`.
fn shift_to_nearest_even(value: UBig, shift: usize) -> UBig {
    let is_tie = value.trailing_zeros() == Some(shift - 1);
    let rounds_up = value.bit(if is_tie { shift } else { shift - 1 });
    (value >> shift) + u8::from(rounds_up)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn printed(text: &str) -> Option<String> {
        let number = LongDouble::parse(text.as_bytes())?;
        Some(String::from_utf8(number.to_text().to_vec()).unwrap())
    }

    #[test]
    fn prints_what_redis_prints() {
        for (text, expected) in [
            ("1000.1", "1000.09999999999999998"),
            ("+.5", "0.5"),
            ("-5.", "-5"),
            ("1E20", "100000000000000000000"),
            ("-0", "0"),
            ("-1e-30", "0"),
            ("0x.8", "0.5"),
            ("0X1P+1", "2"),
            ("0x1p-18", "0.00000381469726562"),
            ("0x3p-18", "0.00001144409179688"),
            ("0e999999999999999999999", "0"),
            ("2e-4951", "0"),
            ("0x1.1p-16446", "0"),
        ] {
            assert_eq!(printed(text).as_deref(), Some(expected), "{text}");
        }
        let huge = printed("1e4932").unwrap();
        assert!(huge.len() == 4933 && huge.starts_with("100000000000000000000601894938796"));
    }

    #[test]
    fn refuses_what_redis_refuses() {
        let malformed = ["", " 1", "1 ", "1\0", ".", "1e", "1e+", "+-1", "1.2.3", "0x", "0x1p"];
        let no_number =
            ["nan", "infinit", "1e4933", "1e-4951", "0x1p-16446", "1e99999999999999999999"];
        for text in malformed.into_iter().chain(no_number) {
            assert_eq!(printed(text), None, "{text}");
        }
        assert_eq!(printed(&format!("{:0<5119}", "1.")).as_deref(), Some("1"));
        assert_eq!(printed(&format!("{:0<5120}", "1.")), None);
    }

    #[test]
    fn parses_as_apfloat_does() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let (prefix, radix, mark) = if rng.bool() { ("0x", 16, 'p') } else { ("", 10, 'e') };
            let mut digits = |most| (0..rng.usize(1..most)).map(|_| rng.digit(radix)).collect();
            let (whole, fraction): (String, String) = (digits(25), digits(40));
            let reach = if rng.u8(..20) == 0 { 4900 } else { 30 };
            let text = format!("{prefix}{whole}.{fraction}{mark}{}", rng.i32(-reach..reach));
            let expected = LongDouble(text.parse().unwrap());
            assert_eq!(LongDouble::parse(text.as_bytes()), Some(expected), "{text}");
        }
    }
}
