//! Printing doubles.
//!
//! Redis finds its digits by Grisu2, which for about one double in a thousand gives others than the
//! shortest. `lexical`'s compact writer gives the same ones.

use std::io::Write;

use arrayvec::ArrayVec;
use lexical_write_float::compact::grisu;

use crate::{ReplyBuf, parse_int};

/// Whole numbers up to this size are printed with all their digits.
const WHOLE_MAX: u64 = 1 << 62;

/// A printed double.
pub type DoubleText = ArrayVec<u8, 32>;

/// Replies with a double, which is a string under RESP2.
#[inline]
pub fn reply_double(out: &mut ReplyBuf, value: f64) {
    match whole(value) {
        Some(int) => out.double_text(itoa::Buffer::new().format(int)),
        None => out.double_text(print_double(value)),
    }
}

/// The text of a score: few digits, which read back as the same double.
pub fn print_double(value: f64) -> DoubleText {
    if let Some(int) = whole(value) {
        return itoa::Buffer::new().format(int).bytes().collect();
    }
    print_shortest(value)
}

/// Like [`print_double`], but a large round number too gets an exponent.
pub fn print_shortest(value: f64) -> DoubleText {
    print_with(value, |text, magnitude| {
        let (mut few, mut many) = (itoa::Buffer::new(), [0; 32]);
        let (digits, power) = match as_scaled_integer(magnitude) {
            Some((int, power)) => (few.format(int).as_bytes(), power),
            None => {
                let (len, power) = grisu(magnitude, &mut many);
                (&many[..len], power)
            }
        };
        let exponent = power + digits.len() as i32 - 1;
        if (-6..8).contains(&power) || power < 0 && exponent.abs() < 4 {
            write_plain(text, digits, exponent);
        } else {
            write_scientific(text, digits, exponent, 1);
        }
    })
}

/// What C's `%.17g` prints.
pub fn print_17_digits(value: f64) -> DoubleText {
    print_digits(value, 17)
}

/// What C's `%.*g` prints, for a `precision` from 1 to 17.
pub fn print_digits(value: f64, precision: usize) -> DoubleText {
    let mut few = itoa::Buffer::new();
    if let Some(int) = whole(value).filter(|int| int.unsigned_abs() < 10u64.pow(precision as u32)) {
        return few.format(int).bytes().collect();
    }
    print_with(value, |text, magnitude| {
        let mut printed = DoubleText::new();
        // A double keeps any 15 digits, so rounding it to no more than those gives them back.
        let short =
            as_scaled_integer(magnitude).map(|(int, power)| (few.format(int).as_bytes(), power));
        let (digits, exponent) = match short {
            Some((digits, power)) if (digits.len()..=15).contains(&precision) => {
                (digits, power + digits.len() as i32 - 1)
            }
            _ => {
                write!(printed, "{magnitude:.*e}", precision - 1).expect("17 digits fit");
                printed.retain(|byte| *byte != b'.');
                let (digits, exponent) = printed.split_at(precision);
                let zeros = digits.iter().rev().take_while(|&&digit| digit == b'0').count();
                let exponent = parse_int(&exponent[1..]).expect("an exponent follows");
                (&digits[..precision - zeros], exponent as i32)
            }
        };
        if (-4..precision as i32).contains(&exponent) {
            write_plain(text, digits, exponent);
        } else {
            write_scientific(text, digits, exponent, 2);
        }
    })
}

/// `-0` is not whole, since an integer would lose its sign.
#[inline]
fn whole(value: f64) -> Option<i64> {
    let int = value as i64;
    ((int as f64).to_bits() == value.to_bits() && int.unsigned_abs() <= WHOLE_MAX).then_some(int)
}

/// Prices, ratings and times are whole numbers of millionths or thousandths. Gives that number
/// without its trailing zeros, and its power of ten, where Grisu2 is sure to find the same: it has
/// at most 15 digits, and lies well inside the interval that rounds to `magnitude`.
#[inline]
fn as_scaled_integer(magnitude: f64) -> Option<(u64, i32)> {
    let (scale, mut power) = match magnitude {
        1e-3..1e9 => (1_000_000, -6),
        1e9..1e12 => (1_000, -3),
        _ => return None,
    };
    // `magnitude` is `significand / 2^shift`, so `scale` is also its last place in `scaled`.
    let bits = magnitude.to_bits();
    let (significand, shift) = (bits & ((1 << 52) - 1) | 1 << 52, 1075 - (bits >> 52));
    let scaled = u128::from(significand) * scale;
    let nearest = (scaled + (1 << (shift - 1))) >> shift;
    if scaled.abs_diff(nearest << shift) > scale * 48 / 100 {
        return None;
    }
    let mut int = nearest as u64;
    while int.is_multiple_of(10) {
        (int, power) = (int / 10, power + 1);
    }
    Some((int, power))
}

/// Prints the sign and the special values, and leaves the rest to `write_magnitude`.
fn print_with(value: f64, write_magnitude: impl FnOnce(&mut DoubleText, f64)) -> DoubleText {
    let mut text = DoubleText::new();
    if value.is_sign_negative() && !value.is_nan() {
        text.push(b'-');
    }
    match value.abs() {
        0.0 => text.push(b'0'),
        f64::INFINITY => append(&mut text, b"inf"),
        magnitude if magnitude.is_nan() => append(&mut text, b"nan"),
        magnitude => write_magnitude(&mut text, magnitude),
    }
    text
}

/// `exponent` is the power of ten of the first digit.
fn write_plain(text: &mut DoubleText, digits: &[u8], exponent: i32) {
    let zeros = |count| std::iter::repeat_n(b'0', count);
    match usize::try_from(exponent) {
        Ok(last_whole) if last_whole + 1 < digits.len() => {
            append(text, &digits[..=last_whole]);
            text.push(b'.');
            append(text, &digits[last_whole + 1..]);
        }
        Ok(last_whole) => {
            append(text, digits);
            text.extend(zeros(last_whole + 1 - digits.len()));
        }
        Err(_) => {
            append(text, b"0.");
            text.extend(zeros(exponent.unsigned_abs() as usize - 1));
            append(text, digits);
        }
    }
}

fn write_scientific(text: &mut DoubleText, digits: &[u8], exponent: i32, exponent_digits: usize) {
    write_plain(text, digits, 0);
    append(text, if exponent < 0 { b"e-" } else { b"e+" });
    let mut buffer = itoa::Buffer::new();
    let exponent = buffer.format(exponent.unsigned_abs());
    text.extend((exponent.len()..exponent_digits).map(|_| b'0'));
    append(text, exponent.as_bytes());
}

#[inline]
fn append(text: &mut DoubleText, bytes: &[u8]) {
    text.try_extend_from_slice(bytes).expect("a double takes at most 26 bytes");
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[track_caller]
    fn check(print: fn(f64) -> DoubleText, texts: &str) {
        for text in texts.split_whitespace() {
            assert_eq!(str::from_utf8(&print(text.parse().unwrap())), Ok(text));
        }
    }

    #[test]
    fn prints_what_redis_prints() {
        check(
            print_double,
            "0 -0 -inf 0.1 -2.25 4611686018427387904 4611686018427389000 9e+18 0.000001 1e-7
            123456789012345670000000 1.2345678901234568e+24 0.000015 1.5e-6 0.00123456789 5e-324
            1.23456789e-4 1234.56789012 1.234567890123e+4 99999999999999990000000",
        );
        check(print_17_digits, "-0 inf 15 1.1000000000000001 1e+17 0.0001 1.0000000000000001e-05");
    }

    #[test]
    fn rounds_to_a_precision_as_c_does() {
        for (value, precision, text) in [
            (99999999999999.0, 14, "99999999999999"),
            (1e14, 14, "1e+14"),
            (123456789012345.0, 14, "1.2345678901234e+14"),
            (1.0 / 3.0, 14, "0.33333333333333"),
            (-19.99, 14, "-19.99"),
            (999.5, 3, "1e+03"),
            (1.005, 3, "1"),
            (1200.0, 2, "1.2e+03"),
            (2.5, 1, "2"),
        ] {
            assert_eq!(str::from_utf8(&print_digits(value, precision)), Ok(text));
        }
    }

    #[test]
    fn scaled_integers_have_the_digits_of_grisu() {
        let (mut rng, mut taken) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..100_000 {
            let value = (rng.u64(..1 << 53) >> rng.u32(..53)) as f64 / 10f64.powi(rng.i32(0..8));
            let Some((int, power)) = as_scaled_integer(value) else { continue };
            let mut digits = [0; 32];
            let (len, expected_power) = grisu(value, &mut digits);
            assert_eq!((int.to_string().as_bytes(), power), (&digits[..len], expected_power));
            taken += 1;
        }
        assert!(taken > 50_000, "{taken}");
    }

    proptest! {
        #[test]
        fn every_double_reads_back(bits: u64) {
            let value = f64::from_bits(bits);
            for text in [print_double(value), print_17_digits(value)] {
                let read: f64 = str::from_utf8(&text).unwrap().parse().unwrap();
                prop_assert!(read == value || read.is_nan() && value.is_nan());
            }
        }
    }
}
